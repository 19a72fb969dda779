//! Column types, under MaxCompute's names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::did_you_mean;

/// Both MaxCompute and Delta Lake stop at 38 digits, which is what fits 128 bits.
const MAX_PRECISION: u32 = 38;
/// MaxCompute's own limit for complex types. It also bounds the parser's recursion.
const MAX_DEPTH: usize = 20;

const NAMES: &[&str] = &[
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "string",
    "varchar",
    "char",
    "binary",
    "json",
    "date",
    "datetime",
    "timestamp",
    "timestamp_ntz",
    "array",
    "map",
    "struct",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ColumnType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Varchar(u32),
    Char(u32),
    Binary,
    Json,
    Date,
    /// An instant in whole milliseconds.
    DateTime,
    /// An instant, as fine as the destination keeps it.
    Timestamp,
    /// A wall-clock time with no zone.
    TimestampNtz,
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Struct(Vec<(String, Self)>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a column type: {reason}")]
pub struct ColumnTypeError {
    text: String,
    reason: String,
}

impl ColumnType {
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("boolean"),
            Self::TinyInt => f.write_str("tinyint"),
            Self::SmallInt => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::BigInt => f.write_str("bigint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::String => f.write_str("string"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Binary => f.write_str("binary"),
            Self::Json => f.write_str("json"),
            Self::Date => f.write_str("date"),
            Self::DateTime => f.write_str("datetime"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::TimestampNtz => f.write_str("timestamp_ntz"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(members) => {
                f.write_str("struct<")?;
                for (index, (name, member)) in members.iter().enumerate() {
                    if index > 0 {
                        f.write_str(",")?;
                    }
                    if name.chars().all(is_word) {
                        write!(f, "{name}:{member}")?;
                    } else {
                        write!(f, "`{}`:{member}", name.replace('`', "``"))?;
                    }
                }
                f.write_str(">")
            }
        }
    }
}

impl FromStr for ColumnType {
    type Err = ColumnTypeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parser = Parser { rest: text };
        parser
            .column_type(0)
            .and_then(|parsed| match parser.rest.trim() {
                "" => Ok(parsed),
                extra => Err(format!("unexpected `{extra}`")),
            })
            .map_err(|reason| ColumnTypeError {
                text: text.to_owned(),
                reason,
            })
    }
}

impl TryFrom<String> for ColumnType {
    type Error = ColumnTypeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ColumnType> for String {
    fn from(column_type: ColumnType) -> Self {
        column_type.to_string()
    }
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn column_type(&mut self, depth: usize) -> Result<ColumnType, String> {
        if depth > MAX_DEPTH {
            return Err(format!("types nest at most {MAX_DEPTH} deep"));
        }
        Ok(match self.word().to_ascii_lowercase().as_str() {
            "boolean" => ColumnType::Boolean,
            "tinyint" => ColumnType::TinyInt,
            "smallint" => ColumnType::SmallInt,
            "int" | "integer" => ColumnType::Int,
            "bigint" => ColumnType::BigInt,
            "float" => ColumnType::Float,
            "double" => ColumnType::Double,
            "decimal" => self.decimal()?,
            "string" => ColumnType::String,
            "varchar" => ColumnType::Varchar(self.length(65_535)?),
            "char" => ColumnType::Char(self.length(255)?),
            "binary" => ColumnType::Binary,
            "json" => ColumnType::Json,
            "date" => ColumnType::Date,
            "datetime" => ColumnType::DateTime,
            "timestamp" => ColumnType::Timestamp,
            "timestamp_ntz" => ColumnType::TimestampNtz,
            "array" => {
                self.expect('<')?;
                let element = self.column_type(depth + 1)?;
                self.expect('>')?;
                ColumnType::Array(Box::new(element))
            }
            "map" => self.map(depth + 1)?,
            "struct" => self.members(depth + 1)?,
            other => {
                return Err(did_you_mean(other, NAMES.iter().copied())
                    .unwrap_or_else(|| format!("the types are {}", NAMES.join(", "))));
            }
        })
    }

    fn decimal(&mut self) -> Result<ColumnType, String> {
        // What MaxCompute means by a bare `decimal`.
        let (mut precision, mut scale) = (MAX_PRECISION, 18);
        if self.eat('(') {
            precision = self.number()?;
            scale = if self.eat(',') { self.number()? } else { 0 };
            self.expect(')')?;
        }
        if !(1..=MAX_PRECISION).contains(&precision) || scale > precision {
            return Err(format!(
                "the precision is 1 to {MAX_PRECISION}, and the scale is at most the precision"
            ));
        }
        Ok(ColumnType::Decimal {
            precision: precision as u8,
            scale: scale as u8,
        })
    }

    fn length(&mut self, most: u32) -> Result<u32, String> {
        self.expect('(')?;
        let length = self.number()?;
        self.expect(')')?;
        if !(1..=most).contains(&length) {
            return Err(format!("the length is 1 to {most}"));
        }
        Ok(length)
    }

    fn map(&mut self, depth: usize) -> Result<ColumnType, String> {
        self.expect('<')?;
        let key = self.column_type(depth)?;
        if key.is_nested() {
            return Err("the key of a map must be a scalar".to_owned());
        }
        self.expect(',')?;
        let value = self.column_type(depth)?;
        self.expect('>')?;
        Ok(ColumnType::Map(Box::new(key), Box::new(value)))
    }

    fn members(&mut self, depth: usize) -> Result<ColumnType, String> {
        self.expect('<')?;
        let mut members = Vec::new();
        let mut seen = std::collections::HashSet::new();
        loop {
            let name = self.member_name()?;
            if !seen.insert(name.to_lowercase()) {
                return Err(format!("the member `{name}` appears twice"));
            }
            self.expect(':')?;
            members.push((name, self.column_type(depth)?));
            if !self.eat(',') {
                self.expect('>')?;
                return Ok(ColumnType::Struct(members));
            }
        }
    }

    fn member_name(&mut self) -> Result<String, String> {
        let mut name = String::new();
        if self.eat('`') {
            loop {
                let (part, rest) = self
                    .rest
                    .split_once('`')
                    .ok_or("a backquote is not closed")?;
                name.push_str(part);
                self.rest = rest;
                let Some(after_doubled) = rest.strip_prefix('`') else {
                    break;
                };
                name.push('`');
                self.rest = after_doubled;
            }
        } else {
            name.push_str(self.word());
        }
        if name.is_empty() {
            return Err("a struct member is written name:type".to_owned());
        }
        Ok(name)
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn number(&mut self) -> Result<u32, String> {
        self.word()
            .parse()
            .map_err(|_| "expected a number".to_owned())
    }

    fn eat(&mut self, symbol: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(symbol);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<(), String> {
        if self.eat(symbol) {
            Ok(())
        } else {
            Err(format!("expected `{symbol}`"))
        }
    }
}
