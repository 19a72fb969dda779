//! A proposal as a commented job file.

use kakehi_extract::{Envelope, InferredColumn};
use kakehi_job::{Config, Connect, Decoding};
use serde::Serialize;
use toml::{Table, Value};

use super::{InitOptions, Proposal};

const DEBEZIUM: &str = "\
# Debezium change events, one row each. `op` is c (create), u (update), d (delete) or r (snapshot);
# a deleted row is in the before_ columns. The tombstones that follow deletes are filtered.
";
const CANAL: &str = "\
# Canal changes, with a row for each element of `data`. Records with none, such as DDL, are filtered.
";

pub(super) fn job(proposal: &Proposal, options: &InitOptions, config: &Config) -> String {
    let topic = &options.topic;
    let name = Value::from(proposal.name.as_str());
    let sampled = proposal.sampled;
    let notes: String = proposal.notes.iter().map(|note| comment(note)).collect();
    let zone = match config.timezone {
        Some(_) => "The default is kakehi.toml's",
        None => "The default is UTC",
    };
    let cluster = match &options.cluster {
        Connect::Named(name) => format!("datasource = {}\n", Value::from(name.as_str())),
        Connect::Inline(source) => changed_keys(source),
    };
    let envelope = match proposal.envelope {
        Some(Envelope::Debezium) => DEBEZIUM,
        Some(Envelope::Canal) => CANAL,
        None => "",
    };
    let decoding = changed_keys::<Decoding>(&proposal.decoding);
    let columns: String = proposal.columns.iter().map(column).collect();
    format!(
        r#"# Made by `kakehi init` from the newest {sampled} records of {topic}. Check it, then load an hour:
#   kakehi preview JOB
#   kakehi sync JOB -p startTime=20270102090000 -p endTime=20270102100000 -p partition=2027010209
{notes}
name = {name}
# The zone of windows, and of times that have no offset. {zone}.
# timezone = "Asia/Tokyo"

[source]
{cluster}topic = "{topic}"
start = "${{startTime}}"
end = "${{endTime}}"
{envelope}{decoding}
[destination]
table = {name}
partition = "pt=${{partition}}"

# A field that is not listed is not loaded. A value that does not fit makes its record dirty.
[columns]
{columns}
# One dirty record fails a run. To set some aside and go on:
# [dirty]
# max_records = 100

# For `kakehi publish`, which then fills the three parameters by itself:
# [schedule]
# every = "1h"
# delay = "15m"
"#
    )
}

/// A line for each key that is not at its default.
fn changed_keys<T: Serialize + Default>(settings: &T) -> String {
    let table = |settings: &T| Table::try_from(settings).unwrap_or_default();
    let defaults = table(&T::default());
    let keys = table(settings).into_iter();
    keys.filter(|(key, value)| defaults.get(key) != Some(value))
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect()
}

fn column(column: &InferredColumn) -> String {
    let mut reading = Table::new();
    reading.insert("from".into(), column.from.to_string().into());
    reading.insert("type".into(), column.column_type.to_string().into());
    if let Some(format) = &column.format {
        reading.insert("format".into(), format.to_string().into());
    }
    let name = match column.name.is_ascii() {
        true => column.name.clone(),
        false => Value::from(column.name.as_str()).to_string(),
    };
    let note = column.note.map(|note| format!("  # {note}"));
    format!(
        "{name} = {}{}\n",
        Value::from(reading),
        note.unwrap_or_default()
    )
}

/// A note may quote a record, which must not end the comment.
fn comment(note: &str) -> String {
    format!("# {}\n", note.replace(char::is_control, " "))
}
