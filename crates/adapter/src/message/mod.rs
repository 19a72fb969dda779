//! The request message of Hitachi's Kafka adapter: an XML header, and a body.

mod header;
mod to_json;
mod xml;

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use encoding_rs::Encoding;

use crate::charset::Charset;
use crate::serializers::{self, Serializer, Serializers};
use crate::{Record, SendError, invalid};

/// A header message or a body message.
#[derive(Clone, Debug)]
pub struct Part {
    /// What errors call it, such as the path of its file.
    pub name: String,
    pub bytes: Bytes,
    /// From the part's `Content-Type`. A byte order mark or an XML declaration overrules it.
    pub charset: Option<String>,
}

impl Part {
    pub fn new(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self {
            name: name.into(),
            bytes: bytes.into(),
            charset: None,
        }
    }

    fn text(&self) -> Result<Cow<'_, str>, SendError> {
        let wrong = |problem: String| invalid(format!("{}: {problem}", self.name));
        let declared = declared_encoding(&self.bytes)
            .map(|label| String::from_utf8_lossy(&self.bytes[label]))
            // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
            .filter(|label| !label.to_ascii_lowercase().starts_with("utf-16"));
        let label = declared.as_deref().or(self.charset.as_deref());
        let (charset, mark) = match (Encoding::for_bom(&self.bytes), label) {
            (Some((encoding, mark)), _) => (Charset::Other(encoding), mark),
            (None, None) => (Charset::UTF_8, 0),
            (None, Some(label)) => {
                let unknown = || wrong(format!("the encoding {label:?} is unknown"));
                (Charset::named(label).ok_or_else(unknown)?, 0)
            }
        };
        charset.decode(&self.bytes[mark..]).ok_or_else(|| {
            wrong(format!(
                "it is not {} text; declare its encoding, or for a binary body set \
                 value.serializer to ByteArraySerializer",
                charset.name()
            ))
        })
    }

    /// Parses the part as XML, and gives `read` the root element.
    fn read<T>(
        &self,
        read: impl FnOnce(&xml::Element) -> Result<T, xml::Flaw>,
    ) -> Result<T, SendError> {
        let text = self.text()?;
        let result = xml::parse(&text).and_then(|root| read(&root));
        result.map_err(|xml::Flaw { offset, problem }| {
            let line = text.bytes().take(offset).filter(|b| *b == b'\n').count() + 1;
            invalid(format!("{}, line {line}: {problem}", self.name))
        })
    }
}

pub(crate) fn to_record(
    header: &Part,
    body: Option<&Part>,
    serializers: &Serializers,
) -> Result<Record, SendError> {
    Ok(Record {
        value: body.map(|body| value(body, serializers)).transpose()?,
        ..header.read(|root| header::read(root, serializers))?
    })
}

fn value(body: &Part, serializers: &Serializers) -> Result<Bytes, SendError> {
    if serializers.xml_to_json {
        return body.read(to_json::convert).map(Bytes::from);
    }
    let Serializer::String(charset) = serializers.value else {
        return Ok(body.bytes.clone());
    };
    let mut text = body.text()?;
    // A document that changes its encoding must not go on declaring the old one.
    if let Some(label) = declared_encoding(text.as_bytes())
        && Charset::named(&text[label.clone()]) != Some(charset)
    {
        text.to_mut().replace_range(label, charset.name());
    }
    serializers::encode(&text, charset, "body")
}

/// Where the name stands in `<?xml ... encoding="NAME"?>`.
fn declared_encoding(bytes: &[u8]) -> Option<Range<usize>> {
    let declaration = bytes.starts_with(b"<?xml").then_some(bytes)?;
    let declaration = &declaration[..memchr::memchr(b'>', declaration)?];
    let quote_after =
        |from: usize| Some(from + memchr::memchr2(b'"', b'\'', &declaration[from..])?);
    let start = quote_after(memchr::memmem::find(declaration, b"encoding")?)? + 1;
    Some(start..quote_after(start)?)
}
