//! `where`: which records a job keeps.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Field;

/// A record is kept when every condition holds.
pub type Filter = BTreeMap<Field, Condition>;

/// Fields are compared by their text, so `1` and `"1"` are the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a condition is a string, a whole number, a boolean, a list of those, \
                 { not = ... } or { exists = true }; put a field with dots in quotes"
)]
pub enum Condition {
    /// `type = "INSERT"`
    Is(Literal),
    /// `op = ["c", "u"]`
    AnyOf(Vec<Literal>),
    /// `op = { not = "d" }`, which also keeps records without the field.
    Not { not: Box<Condition> },
    /// `after = { exists = true }`: present and not null.
    Exists { exists: bool },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Literal {
    Text(String),
    Integer(i64),
    Boolean(bool),
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Boolean(truth) => truth.fmt(f),
        }
    }
}
