//! The record formats. Each reads one key or value into a [`Document`].

mod avro;
mod delimited;
mod protobuf;
mod versions;

use std::sync::Arc;

use encoding_rs::Encoding;
use kakehi_job::{Decoding, Format, Part};

use crate::document::Document;
use crate::error::Failure;
use crate::tree::Wanted;
use crate::{Error, Schemas, json};
use avro::Avro;
use delimited::Delimited;
use protobuf::Protobuf;
use versions::Versions;
pub(crate) use versions::unframe;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Key,
    Value,
}

/// Reads one side of each record.
pub(crate) struct Reader {
    pub(crate) document: Document,
    /// None when no path is wanted: then the bytes are never parsed.
    parser: Option<Parser>,
    encoding: &'static Encoding,
    side: Side,
}

enum Parser {
    Json(json::Scanner),
    FramedJson(json::Scanner),
    Delimited(Box<Delimited>),
    Avro(Box<Versions<Avro>>),
    Protobuf(Box<Versions<Protobuf>>),
}

impl Reader {
    pub(crate) fn new(
        side: Side,
        wanted: Wanted,
        decoding: &Decoding,
        schemas: &Arc<dyn Schemas>,
    ) -> Result<Self, Error> {
        let is_needed = !wanted.is_empty();
        let mut document = Document::new(wanted);
        let part: Part = match side {
            Side::Key => decoding.key(),
            Side::Value => decoding.value(),
        };
        if part.schema.is_some() && !matches!(part.format, Format::Avro | Format::Protobuf) {
            let problem = "a schema file needs the format \"avro\" or \"protobuf\" beside it";
            return Err(Error::Mapping(problem.into()));
        }
        let parser = match part.format {
            _ if !is_needed => None,
            Format::Json => Some(Parser::Json(json::Scanner::default())),
            Format::JsonSchema => Some(Parser::FramedJson(json::Scanner::default())),
            Format::Delimited => {
                let names = match side {
                    Side::Key => &[][..],
                    Side::Value => &decoding.fields,
                };
                let delimiter = decoding.delimiter.as_deref().unwrap_or(",");
                let delimited = Delimited::new(delimiter, names, &mut document.tree)?;
                Some(Parser::Delimited(Box::new(delimited)))
            }
            Format::Avro => Some(Parser::Avro(Box::new(Versions::new(part, schemas)?))),
            Format::Protobuf => Some(Parser::Protobuf(Box::new(Versions::new(part, schemas)?))),
        };
        Ok(Self {
            document,
            parser,
            encoding: decoding.encoding.0,
            side,
        })
    }

    /// Whether there was anything to read. In a tombstone every path is missing.
    #[inline]
    pub(crate) fn read(&mut self, bytes: Option<&[u8]>) -> Result<bool, Failure> {
        let Some(parser) = &mut self.parser else {
            return Ok(false);
        };
        self.document.clear();
        let Some(bytes) = bytes else {
            return Ok(false);
        };
        match parser.read(bytes, self.encoding, &mut self.document) {
            Ok(()) => Ok(true),
            Err(Failure::Dirty(mut reason)) => {
                let subject = match self.side {
                    Side::Key => "the key ",
                    Side::Value => "the value ",
                };
                reason.message.insert_str(0, subject);
                Err(Failure::Dirty(reason))
            }
            Err(fatal) => Err(fatal),
        }
    }
}

impl Parser {
    /// A dirty record's message follows "the value".
    #[inline]
    fn read(
        &mut self,
        bytes: &[u8],
        encoding: &'static Encoding,
        document: &mut Document,
    ) -> Result<(), Failure> {
        let mut load = |text| {
            let length = document.load_text(text, encoding);
            length.ok_or_else(|| Failure::dirty(format_args!("is not valid {}", encoding.name())))
        };
        match self {
            Self::Json(_) if unframe(bytes).is_ok() && encoding.is_ascii_compatible() => {
                Err(Failure::dirty(
                    "is not JSON: it starts like a schema registry's record; set `format` to \
                     avro, protobuf or json_schema",
                ))
            }
            Self::Json(scanner) => {
                let length = load(bytes)?;
                scanner.scan(document, length).map_err(Failure::dirty)
            }
            Self::FramedJson(scanner) => {
                let length = load(unframe(bytes).map_err(Failure::dirty)?.1)?;
                scanner.scan(document, length).map_err(Failure::dirty)
            }
            Self::Delimited(delimited) => {
                let length = load(bytes)?;
                delimited.read(document, length)
            }
            Self::Avro(versions) => versions.read(bytes, document),
            Self::Protobuf(versions) => versions.read(bytes, document),
        }
    }
}
