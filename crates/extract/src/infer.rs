//! From a sample of records to the columns of a job.

mod columns;
mod envelope;
mod numbers;
mod shape;

use std::sync::Arc;

use kakehi_job::{ColumnType, Decoding, Field, Format, TimeFormat};
use serde::Serialize;

use crate::cell::Value;
use crate::error::Failure;
use crate::format::{Reader, Side, unframe};
use crate::tree::{ROOT, Wanted};
use crate::{Error, Record, Schemas, json};
use columns::Columns;
pub use columns::snake_case;
pub use envelope::Envelope;
use shape::Shape;

/// Delimiters that are tried on text that is not JSON.
const DELIMITERS: [&str; 5] = ["\u{1}", "\t", "|", ",", ";"];

pub struct Inference {
    /// What was given, with the format, `explode` and `where` that the records call for.
    pub decoding: Decoding,
    pub envelope: Option<Envelope>,
    pub columns: Vec<InferredColumn>,
    /// What the user should know before loading.
    pub notes: Vec<String>,
    /// Each record's value as JSON, where it could be read.
    pub values: Vec<Option<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct InferredColumn {
    pub name: String,
    pub from: Field,
    pub column_type: ColumnType,
    pub format: Option<TimeFormat>,
    /// The start of one value.
    pub example: Option<String>,
    /// Why the type is not a closer one.
    pub note: Option<&'static str>,
}

/// Chooses types that hold every sampled value unchanged. With `detect`, the records decide the
/// format, and `given.format` counts for nothing.
pub fn infer(
    records: &[Record],
    given: &Decoding,
    detect: bool,
    schemas: &Arc<dyn Schemas>,
) -> Result<Inference, Error> {
    let values: Vec<&[u8]> = records.iter().filter_map(|record| record.value).collect();
    let mut decoding = given.clone();
    if detect {
        decoding.format = registered_format(&values, &**schemas)?.unwrap_or(Format::Json);
    }
    let mut sample = Sample::read(records, &decoding, schemas)?;
    let is_text = detect && decoding.format == Format::Json && !is_most(sample.read, values.len());
    if (is_text || decoding.format == Format::Delimited)
        && let Some(delimiter) = given.delimiter.as_deref().or_else(|| delimiter(&values))
    {
        decoding.format = Format::Delimited;
        decoding.delimiter = Some(delimiter.to_owned());
        sample = Sample::read(records, &decoding, schemas)?;
    }

    let mut columns = Columns::new(decoding.format);
    let mut notes = Vec::new();
    let mut envelope = None;
    if is_most(sample.read, values.len()) {
        envelope = envelope::add_columns(&mut sample.shape, &mut decoding, &mut columns);
        if envelope.is_none() {
            columns.add_document(&sample.shape, &decoding);
        }
    } else if let Some(problem) = sample.first_problem.as_ref().filter(|_| !detect) {
        let format = decoding.format;
        return Err(Error::Mapping(format!(
            "most sampled records are not {format}: {problem}"
        )));
    } else {
        decoding = given.clone();
        let column_type = raw_type(&values, &decoding);
        if column_type == ColumnType::Binary {
            notes.push(format!(
                "The values are not {} text, so they are kept as bytes. If they are text, give \
                 --encoding (Shift_JIS, GBK); if Avro or Protobuf, give --schema.",
                decoding.encoding
            ));
        }
        columns.add_built_in("value", Field::Value, column_type);
    }
    if columns.is_cut_short() {
        notes.push("There are too many fields for a column each; `value` has them all.".into());
        columns.add_built_in("value", Field::Value, ColumnType::String);
    }
    add_key(records, &mut decoding, &mut columns, schemas)?;
    Ok(Inference {
        decoding,
        envelope,
        columns: columns.finish(),
        notes,
        values: sample.values,
    })
}

struct Sample {
    shape: Shape,
    read: usize,
    values: Vec<Option<String>>,
    first_problem: Option<String>,
}

impl Sample {
    fn read(
        records: &[Record],
        decoding: &Decoding,
        schemas: &Arc<dyn Schemas>,
    ) -> Result<Self, Error> {
        let mut everything = Wanted::new();
        everything.path(ROOT, &[]);
        let mut reader = Reader::new(Side::Value, everything, decoding, schemas)?;
        let mut sample = Self {
            shape: Shape::default(),
            read: 0,
            values: Vec::new(),
            first_problem: None,
        };
        for record in records {
            let text = match reader.read(record.value) {
                Ok(false) => None,
                Ok(true) => Some(sample.add(reader.document.value(ROOT))),
                Err(Failure::Dirty(reason)) => {
                    sample.first_problem.get_or_insert(reason.message);
                    None
                }
                Err(Failure::Fatal(error)) => return Err(*error),
            };
            sample.values.push(text);
        }
        Ok(sample)
    }

    fn add(&mut self, value: Value) -> String {
        self.read += 1;
        self.shape.observe(value);
        let mut text = Vec::new();
        json::write_value(value, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// A few stray records should not hide what a topic holds.
fn is_most(some: usize, all: usize) -> bool {
    some > 0 && some * 2 >= all
}

/// The format of the commonest schema id, when most of `parts` are in a registry's framing.
fn registered_format(parts: &[&[u8]], schemas: &dyn Schemas) -> Result<Option<Format>, Error> {
    // Kafka's own long and integer also start with zero bytes.
    let is_number = [2, 4, 8].map(|size| parts.iter().all(|part| part.len() == size));
    let ids = parts.iter().filter_map(|part| unframe(part).ok());
    let mut ids: Vec<u32> = ids.map(|(id, _)| id).filter(|id| *id > 0).collect();
    if is_number.contains(&true) || !is_most(ids.len(), parts.len()) {
        return Ok(None);
    }
    ids.sort_unstable();
    let commonest = ids.chunk_by(PartialEq::eq).max_by_key(|same| same.len());
    let id = commonest.map_or(0, |same| same[0]);
    let unknown = || {
        Error::Schema(format!(
            "the registry does not know the records' schema {id}"
        ))
    };
    Ok(Some(schemas.by_id(id)?.ok_or_else(unknown)?.format))
}

/// A delimiter that nearly every line has equally often outside quotes.
fn delimiter(values: &[&[u8]]) -> Option<&'static str> {
    DELIMITERS.into_iter().find(|delimiter| {
        let count = |line: &&[u8]| {
            let unquoted = line.split(|byte| *byte == b'"').step_by(2).flatten();
            unquoted
                .filter(|byte| [**byte] == delimiter.as_bytes())
                .count()
        };
        let mut counts: Vec<usize> = values.iter().map(count).collect();
        counts.sort_unstable();
        let mut runs = counts.chunk_by(PartialEq::eq);
        runs.any(|same| same[0] > 0 && same.len() * 10 >= values.len() * 9)
    })
}

fn raw_type(parts: &[&[u8]], decoding: &Decoding) -> ColumnType {
    let encoding = decoding.encoding.0;
    let is_text = |part: &&[u8]| {
        let text = encoding.decode_without_bom_handling_and_without_replacement(part);
        text.is_some_and(|text| !text.contains('\0'))
    };
    match parts.iter().all(is_text) {
        true => ColumnType::String,
        false => ColumnType::Binary,
    }
}

fn add_key(
    records: &[Record],
    decoding: &mut Decoding,
    columns: &mut Columns,
    schemas: &Arc<dyn Schemas>,
) -> Result<(), Error> {
    let keys: Vec<&[u8]> = records.iter().filter_map(|record| record.key).collect();
    if keys.is_empty() {
        return Ok(());
    }
    let mut column_type = raw_type(&keys, decoding);
    let is_registered = matches!(
        decoding.format,
        Format::Avro | Format::Protobuf | Format::JsonSchema
    ) && decoding.schema.is_none();
    // Keys of any other kind are kept as bytes, which loses nothing.
    if is_registered && let Ok(Some(format)) = registered_format(&keys, &**schemas) {
        decoding.key_format = format;
        column_type = ColumnType::String;
    }
    columns.add_built_in("kafka_key", Field::Key, column_type);
    Ok(())
}
