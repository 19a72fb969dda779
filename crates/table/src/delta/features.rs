//! Which tables may be written.
//!
//! A Delta table can oblige its writers to do things, such as check a constraint. Rows that skip
//! them commit without complaint and break the table's promise, so such tables are refused.

use delta_kernel::Snapshot;
use delta_kernel::actions::Protocol;
use delta_kernel::schema::{DataType, StructField};
use serde_json::json;

const TIMESTAMP_NTZ: &str = "timestampNtz";

/// Features that ask nothing of a writer of whole files, or only do once a property or a column
/// puts them to use, which is checked apart.
const HARMLESS: &[&str] = &[
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "columnMapping",
    "deletionVectors",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "invariants",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    TIMESTAMP_NTZ,
];

/// The starts of the keys of field metadata that oblige a writer.
const COLUMN_RULES: &[(&str, &str)] = &[
    ("delta.invariants", "an invariant"),
    ("delta.generationExpression", "a generated value"),
    ("delta.identity.", "an identity"),
];

/// With column mapping, the names in the files are not the names of the columns.
pub(super) fn check_readable(snapshot: &Snapshot) -> Result<(), String> {
    let metadata = snapshot.table_configuration().metadata();
    match metadata.configuration().get("delta.columnMapping.mode") {
        Some(mode) if mode != "none" => Err(unsupported("it uses column mapping")),
        _ => Ok(()),
    }
}

pub(super) fn check_writable(snapshot: &Snapshot) -> Result<(), String> {
    let table = snapshot.table_configuration();
    let version = table.protocol().min_writer_version();
    if version > 7 {
        return Err(unsupported(&format!("it needs writer version {version}")));
    }
    let mut features = writer_features(table.protocol()).into_iter();
    if let Some(feature) = features.find(|feature| !HARMLESS.contains(&feature.as_str())) {
        return Err(unsupported(&format!("it has the feature {feature}")));
    }
    let mut properties = table.metadata().configuration().keys();
    if let Some(name) = properties.find_map(|key| key.strip_prefix("delta.constraints.")) {
        return Err(unsupported(&format!("it has the constraint `{name}`")));
    }
    for field in snapshot.schema().fields() {
        if let Some(rule) = rule_of(field) {
            let name = field.name();
            return Err(unsupported(&format!("its column `{name}` has {rule}")));
        }
    }
    Ok(())
}

fn unsupported(what: &str) -> String {
    format!("{what}, which kakehi does not support. Load into a table without it.")
}

fn rule_of(field: &StructField) -> Option<&'static str> {
    let has = |start: &str| field.metadata().keys().any(|key| key.starts_with(start));
    let own = COLUMN_RULES.iter().find(|(start, _)| has(start));
    own.map(|(_, rule)| *rule)
        .or_else(|| rule_inside(field.data_type()))
}

fn rule_inside(data_type: &DataType) -> Option<&'static str> {
    const NOT_NULL: Option<&str> = Some("a NOT NULL part");
    match data_type {
        DataType::Array(array) if !array.contains_null() => NOT_NULL,
        DataType::Array(array) => rule_inside(array.element_type()),
        DataType::Map(map) if !map.value_contains_null() => NOT_NULL,
        DataType::Map(map) => rule_inside(map.value_type()),
        DataType::Struct(members) if members.fields().any(|f| !f.is_nullable()) => NOT_NULL,
        DataType::Struct(members) => members.fields().find_map(rule_of),
        _ => None,
    }
}

fn writer_features(protocol: &Protocol) -> Vec<String> {
    let features = protocol.writer_features().unwrap_or_default();
    features.iter().map(ToString::to_string).collect()
}

/// The oldest protocol, and so the one with the most readers, for a table with these columns.
pub(super) fn protocol_for(has_ntz: bool) -> serde_json::Result<Protocol> {
    serde_json::from_value(if has_ntz {
        json!({
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": [TIMESTAMP_NTZ],
            "writerFeatures": [TIMESTAMP_NTZ, "appendOnly", "invariants"],
        })
    } else {
        json!({ "minReaderVersion": 1, "minWriterVersion": 2 })
    })
}

pub(super) fn allows_ntz(protocol: &Protocol) -> bool {
    writer_features(protocol).contains(&TIMESTAMP_NTZ.to_owned())
}
