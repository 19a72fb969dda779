//! Source fields: where in a record each one is found.

use encoding_rs::{Encoding, UTF_8};
use kakehi_job::{ColumnType, Decoding, Field, Format, Part, RawType, Step};

use crate::Record;
use crate::cell::{Cell, Span, Value};
use crate::document::{Document, decode};
use crate::json::PADDING;
use crate::moment::{Moment, Unit};
use crate::record::write_headers;
use crate::tree::{NodeId, ROOT, Wanted};

pub(crate) enum Input {
    /// A path into the value, or into the exploded element.
    Path(NodeId),
    /// The key of a column's name, or failing that, the same in another letter case.
    Named(NodeId, NodeId),
    KeyPath(NodeId),
    Key(Raw),
    Value(Raw),
    Header(String, Raw),
    Headers(&'static Encoding),
    Partition,
    Offset,
    TimestampMillis,
    Timestamp,
    Index,
    Constant(String),
    Null,
}

/// How bytes are read when no path leads into them.
#[derive(Clone, Copy)]
pub(crate) struct Raw {
    raw_type: RawType,
    encoding: &'static Encoding,
}

/// What has to be read before a field has a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Record,
    Key,
    Value,
    Element,
}

/// The array that gives the rows, and the root of the paths into one of its elements.
#[derive(Clone, Copy)]
pub(crate) struct Explode {
    pub(crate) array: NodeId,
    pub(crate) element: NodeId,
}

/// Gathers the paths that a job's fields need.
pub(crate) struct Inputs<'a> {
    decoding: &'a Decoding,
    pub(crate) key: Wanted,
    pub(crate) value: Wanted,
    pub(crate) explode: Option<Explode>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(decoding: &'a Decoding) -> Self {
        let mut value = Wanted::new();
        let explode = decoding.explode.as_ref().map(|path| {
            let array = value.path(ROOT, exploded_steps(path.steps()));
            let element = value.element_root(array);
            Explode { array, element }
        });
        Self {
            decoding,
            key: Wanted::new(),
            value,
            explode,
        }
    }

    /// `as_time` says that the column wants `__timestamp__` as an instant.
    pub(crate) fn add(
        &mut self,
        field: &Field,
        column_type: &ColumnType,
        as_time: bool,
    ) -> (Input, Stage) {
        let decoding = self.decoding;
        let raw = |raw_type, encoding| Raw {
            raw_type,
            encoding: match column_type {
                ColumnType::Binary => UTF_8,
                _ => encoding,
            },
        };
        let input = match field {
            Field::Path(path) => return self.value_path(path.steps()),
            Field::KeyPath(path) => return self.key_path(path.steps()),
            Field::Key if is_parsed(decoding.key(), column_type) => return self.key_path(&[]),
            Field::Value if is_parsed(decoding.value(), column_type) => {
                return self.value_path(&[]);
            }
            Field::Key => Input::Key(raw(decoding.key_type, decoding.encoding.0)),
            Field::Value => Input::Value(raw(decoding.value_type, decoding.encoding.0)),
            Field::Header(name) => Input::Header(
                name.clone(),
                raw(RawType::String, decoding.header_encoding.0),
            ),
            Field::Headers => Input::Headers(decoding.header_encoding.0),
            Field::Partition => Input::Partition,
            Field::Offset => Input::Offset,
            Field::Timestamp if as_time => Input::Timestamp,
            Field::Timestamp => Input::TimestampMillis,
            Field::Index => return (Input::Index, Stage::Element),
            Field::Constant(text) => Input::Constant(text.clone()),
        };
        (input, Stage::Record)
    }

    /// Widens a path for mapping by name: tables ignore letter case, and MaxCompute loses it.
    pub(crate) fn by_name(&mut self, input: Input) -> Input {
        match input {
            Input::Path(exact) => Input::Named(exact, self.value.in_another_case(exact)),
            other => other,
        }
    }

    fn key_path(&mut self, steps: &[Step]) -> (Input, Stage) {
        (Input::KeyPath(self.key.path(ROOT, steps)), Stage::Key)
    }

    fn value_path(&mut self, steps: &[Step]) -> (Input, Stage) {
        if let (Some(explode), Some(array)) = (self.explode, &self.decoding.explode)
            && let Some(rest) = steps.strip_prefix(exploded_steps(array.steps()))
        {
            let node = self.value.path(explode.element, rest);
            return (Input::Path(node), Stage::Element);
        }
        (Input::Path(self.value.path(ROOT, steps)), Stage::Value)
    }
}

/// `explode = "__value__"` is for a value that is itself the array.
fn exploded_steps(steps: &[Step]) -> &[Step] {
    match steps {
        [Step::Key(first), rest @ ..] if first.eq_ignore_ascii_case("__value__") => rest,
        _ => steps,
    }
}

/// Whether `__key__` or `__value__` means what its format says, and not its bytes.
fn is_parsed(part: Part, column_type: &ColumnType) -> bool {
    match (column_type, part.format) {
        (ColumnType::Binary, _) => false,
        (_, Format::JsonSchema | Format::Avro | Format::Protobuf) => true,
        _ => column_type.is_nested() || *column_type == ColumnType::Json,
    }
}

/// A record with what has been read of it.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) record: &'a Record<'a>,
    pub(crate) key: &'a Document,
    pub(crate) value: &'a Document,
    pub(crate) index: usize,
}

impl Input {
    /// The error follows "the value".
    #[inline(always)]
    pub(crate) fn read<'a>(
        &'a self,
        row: &Row<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Value<'a>, String> {
        match self {
            Self::Path(node) => Ok(row.value.value(*node)),
            Self::Named(exact, other) => Ok(row.value.value_of_either(*exact, *other)),
            _ => self.read_other(row, scratch),
        }
    }

    fn read_other<'a>(
        &'a self,
        row: &Row<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Value<'a>, String> {
        let record = row.record;
        scratch.clear();
        Ok(Value::plain(match self {
            Self::Path(node) => return Ok(row.value.value(*node)),
            Self::Named(exact, other) => return Ok(row.value.value_of_either(*exact, *other)),
            Self::KeyPath(node) => return Ok(row.key.value(*node)),
            Self::Key(raw) => return raw.read(record.key, scratch),
            Self::Value(raw) => return raw.read(record.value, scratch),
            Self::Header(name, raw) => return raw.read_header(record, name, scratch),
            Self::Constant(text) => return Ok(Value::whole(Cell::Text, text.as_bytes())),
            Self::Headers(encoding) => {
                write_headers(record.headers, encoding, scratch);
                let cell = Cell::JsonArray(Span::new(0, scratch.len()));
                scratch.extend_from_slice(&[0; PADDING]);
                return Ok(Value::whole(Cell::Bytes, scratch).with(cell));
            }
            Self::Partition => Cell::Integer(record.partition.into()),
            Self::Offset => Cell::Integer(record.offset),
            Self::Index => Cell::Integer(row.index as i64),
            Self::TimestampMillis => record.timestamp.map_or(Cell::Null, Cell::Integer),
            Self::Timestamp => record.timestamp.map_or(Cell::Null, |millis| {
                Cell::time(Moment::from_count(millis, Unit::Millis), Unit::Millis)
            }),
            Self::Null => Cell::Null,
        }))
    }
}

impl Raw {
    fn read<'a>(
        self,
        bytes: Option<&'a [u8]>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Value<'a>, String> {
        let Some(bytes) = bytes else {
            return Ok(Value::plain(Cell::Null));
        };
        Ok(Value::plain(match self.raw_type {
            RawType::String | RawType::Bytes if self.encoding == UTF_8 => {
                return Ok(Value::whole(Cell::Bytes, bytes));
            }
            RawType::String | RawType::Bytes => {
                decode(bytes, self.encoding, scratch).ok_or_else(|| self.not_text())?;
                return Ok(Value::whole(Cell::Text, scratch));
            }
            RawType::Short => Cell::Integer(i16::from_be_bytes(self.sized(bytes)?).into()),
            RawType::Integer => Cell::Integer(i32::from_be_bytes(self.sized(bytes)?).into()),
            RawType::Long => Cell::Integer(i64::from_be_bytes(self.sized(bytes)?)),
            RawType::Float => Cell::Float(f32::from_be_bytes(self.sized(bytes)?)),
            RawType::Double => Cell::Double(f64::from_be_bytes(self.sized(bytes)?)),
        }))
    }

    fn read_header<'a>(
        self,
        record: &Record,
        name: &str,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Value<'a>, String> {
        // Some(false) once the last header of that name is not valid in its encoding.
        let mut found = None;
        record.headers.each(&mut |key, bytes| {
            if key == name.as_bytes() {
                scratch.clear();
                found = bytes.map(|bytes| decode(bytes, self.encoding, scratch).is_some());
            }
        });
        match found {
            None => Ok(Value::plain(Cell::Null)),
            Some(true) => Ok(Value::whole(Cell::Text, scratch)),
            Some(false) if self.encoding == UTF_8 => Ok(Value::whole(Cell::Bytes, scratch)),
            Some(false) => Err(self.not_text()),
        }
    }

    fn not_text(self) -> String {
        let encoding = self.encoding.name();
        format!("is not valid {encoding}; a binary column keeps any bytes")
    }

    fn sized<const N: usize>(self, bytes: &[u8]) -> Result<[u8; N], String> {
        let (length, raw_type) = (bytes.len(), self.raw_type);
        let wrong = |_| format!("has {length} bytes, and Kafka's {raw_type} has {N}");
        bytes.try_into().map_err(wrong)
    }
}
