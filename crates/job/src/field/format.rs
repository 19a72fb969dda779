//! How the bytes of a key or a value are read.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{FieldError, Filter, Path, keyword, name_of};

/// The keys of `[source]` that say how records become rows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decoding {
    pub key_type: RawType,
    pub key_format: Format,
    pub key_schema: Option<PathBuf>,
    pub key_message: Option<String>,
    pub value_type: RawType,
    pub format: Format,
    pub schema: Option<PathBuf>,
    pub message: Option<String>,
    /// Of the key and the value.
    pub encoding: Encoding,
    pub header_encoding: Encoding,
    /// Between the fields of delimited text; a comma when not given.
    pub delimiter: Option<String>,
    /// Names for the fields of delimited text, which are otherwise `[0]`, `[1]` and so on.
    pub fields: Vec<String>,
    /// An array in the value that gives a row for each element. In `[columns]` this path then
    /// stands for the element.
    pub explode: Option<Path>,
    #[serde(rename = "where")]
    pub filter: Filter,
}

/// How to read one of a record's two parts, the key or the value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part<'a> {
    /// What `__key__` or `__value__` is.
    pub raw: RawType,
    /// What paths lead into.
    pub format: Format,
    /// An `.avsc` or `.proto` file, for records that are not in a schema registry's framing.
    pub schema: Option<&'a std::path::Path>,
    /// Which message of the `.proto` file; the first when not given.
    pub message: Option<&'a str>,
}

impl Decoding {
    pub fn key(&self) -> Part<'_> {
        Part {
            raw: self.key_type,
            format: self.key_format,
            schema: self.key_schema.as_deref(),
            message: self.key_message.as_deref(),
        }
    }

    pub fn value(&self) -> Part<'_> {
        Part {
            raw: self.value_type,
            format: self.format,
            schema: self.schema.as_deref(),
            message: self.message.as_deref(),
        }
    }
}

/// The types of Kafka's own serializers. Numbers are big-endian.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RawType {
    #[default]
    String,
    Bytes,
    Short,
    Integer,
    Long,
    Float,
    Double,
}

const RAW_TYPES: [(&str, RawType); 9] = [
    ("string", RawType::String),
    ("bytes", RawType::Bytes),
    ("short", RawType::Short),
    ("integer", RawType::Integer),
    ("long", RawType::Long),
    ("float", RawType::Float),
    ("double", RawType::Double),
    ("bytearray", RawType::Bytes),
    ("int", RawType::Integer),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Json,
    /// JSON behind a schema registry's five bytes.
    JsonSchema,
    Delimited,
    Avro,
    Protobuf,
}

const FORMATS: [(&str, Format); 7] = [
    ("json", Format::Json),
    ("json_schema", Format::JsonSchema),
    ("delimited", Format::Delimited),
    ("avro", Format::Avro),
    ("protobuf", Format::Protobuf),
    ("csv", Format::Delimited),
    ("text", Format::Delimited),
];

impl FromStr for RawType {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        keyword(text, "a key or value type", &RAW_TYPES)
    }
}

impl fmt::Display for RawType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(self, &RAW_TYPES))
    }
}

impl FromStr for Format {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        keyword(text, "a record format", &FORMATS)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(self, &FORMATS))
    }
}

/// A character encoding, by any of its WHATWG labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub &'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(encoding_rs::UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        let found = encoding_rs::Encoding::for_label_no_replacement(text.as_bytes());
        found.map(Self).ok_or_else(|| {
            let names = "use a name such as UTF-8, Shift_JIS, EUC-JP, GBK, GB18030 or ISO-8859-1";
            FieldError::new(text, "an encoding", names)
        })
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}
