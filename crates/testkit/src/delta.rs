use std::ffi::OsStr;

use serde_json::Value;

use crate::{python, repository};

/// A Delta Lake table as Python's `deltalake` reads it.
#[derive(Debug)]
pub struct DeltaTable {
    pub version: u64,
    /// Names, and types as Delta Lake spells them.
    pub columns: Vec<(String, Value)>,
    pub partition_columns: Vec<String>,
    /// How many data files the version has.
    pub files: u64,
    /// One object a row, in no set order. Decimals, NaN and infinities are strings, dates and
    /// times ISO 8601, bytes hex, and maps lists of pairs.
    pub rows: Vec<Value>,
}

impl DeltaTable {
    /// One column, sorted by number or else by text.
    pub fn sorted(&self, column: &str) -> Vec<Value> {
        let mut values: Vec<Value> = self.rows.iter().map(|row| row[column].clone()).collect();
        values.sort_by_cached_key(|value| (value.as_i64(), value.to_string()));
        values
    }
}

/// Reads the table in a folder, or at an `s3://` URL on the tests' server.
#[track_caller]
pub fn read_delta(location: impl AsRef<OsStr>) -> DeltaTable {
    let script = repository("crates/testkit/python/read_delta.py");
    let mut table = python().arg(script).arg(location).run().success().json();
    DeltaTable {
        version: table["version"].as_u64().unwrap(),
        columns: serde_json::from_value(table["columns"].take()).unwrap(),
        partition_columns: serde_json::from_value(table["partition_columns"].take()).unwrap(),
        files: table["files"].as_u64().unwrap(),
        rows: serde_json::from_value(table["rows"].take()).unwrap(),
    }
}
