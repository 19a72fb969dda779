//! The MaxCompute writer to `[destination]`, `[columns]` and `[column_defaults]`.

use super::{copy, named_datasource, typed};
use crate::document::{Node, Value};
use crate::{Config, Error};

const CONNECTION: [(&str, &str); 7] = [
    ("odpsServer", "endpoint"),
    ("endpoint", "endpoint"),
    ("project", "project"),
    ("tunnelServer", "tunnel_endpoint"),
    ("accessId", "access_key_id"),
    ("accessKey", "access_key_secret"),
    ("securityToken", "security_token"),
];

const RENAMED: [(&str, &str); 5] = [
    ("schema", "schema"),
    ("table", "table"),
    ("partition", "partition"),
    ("preSql", "pre_sql"),
    ("postSql", "post_sql"),
];

const COLUMN_OPTIONS: [(&str, &str); 3] = [
    ("emptyAsNull", "empty_as_null"),
    ("overLengthRule", "too_long"),
    ("maxOdpsFieldLength", "max_bytes"),
];

const TRANSLATED: &[&str] = &["datasource", "column", "truncate", "tunnelQuota"];

/// How the upload is done, not what it gives, and DataWorks' own bookkeeping.
const WITHOUT_EFFECT: &[&str] = &[
    "compress",
    "isCompress",
    "consistencyCommit",
    "blockSizeInMB",
    "maxRetryTime",
    "accountType",
    "isSupportThreeModel",
    "envType",
    "guid",
];

pub(super) fn translate(
    writer: &Node,
    fields: Vec<Node>,
    config: &Config,
    job: &mut Node,
) -> Result<(), Error> {
    let renamed = CONNECTION.iter().chain(&RENAMED).chain(&COLUMN_OPTIONS);
    let known = renamed
        .map(|(key, _)| key)
        .chain(TRANSLATED)
        .chain(WITHOUT_EFFECT);
    writer.check_keys(&known.copied().collect::<Vec<_>>())?;

    let mut destination = writer.becomes(Node::table());
    destination.push("datasource", datasource(writer, config)?);
    copy(writer, &mut destination, &RENAMED);
    if writer
        .optional::<String>("tunnelQuota")?
        .is_some_and(|quota| quota != "default")
    {
        copy(writer, &mut destination, &[("tunnelQuota", "quota")]);
    }
    let truncate = writer.need(
        "truncate",
        "true to replace the partition, false to add to it",
    )?;
    let mode = if truncate.read()? {
        "overwrite"
    } else {
        "append"
    };
    destination.push("mode", truncate.becomes(mode));

    let names = writer.need("column", "the table's columns, or [\"*\"] for all")?;
    let mut columns = names.becomes(Node::table());
    match names.items() {
        [all] if all.read::<String>()?.trim() == "*" => {
            destination.push("by_position", all.becomes(Value::List(fields)));
        }
        listed if listed.len() == fields.len() => {
            for (name, field) in listed.iter().zip(fields) {
                columns.push(name.read::<String>()?.trim().trim_matches('`'), field);
            }
        }
        listed => {
            return Err(names.error(format!(
                "the reader has {} columns and the writer has {}; they pair by position",
                fields.len(),
                listed.len()
            )));
        }
    }

    // DataWorks rounds decimals to the column's scale.
    let mut defaults = writer.becomes(Node::table());
    defaults.push("round", Value::Switch(true));
    for (json, toml) in COLUMN_OPTIONS {
        if let Some(value) = writer.get(json) {
            defaults.push(toml, typed(value));
        }
    }
    job.push("destination", destination);
    job.push("columns", columns);
    job.push("column_defaults", defaults);
    Ok(())
}

fn datasource(writer: &Node, config: &Config) -> Result<Node, Error> {
    const ADDRESS: &[&str] = &["odpsServer", "endpoint"];
    if let Some(name) = named_datasource(writer, ADDRESS, config) {
        return Ok(name.clone());
    }
    if writer.get("endpoint").is_none() {
        writer.need(
            "odpsServer",
            "MaxCompute's endpoint, or else a `datasource`",
        )?;
    }
    let mut connection = writer.becomes(Node::table());
    connection.push("type", "maxcompute");
    copy(writer, &mut connection, &CONNECTION);
    Ok(connection)
}
