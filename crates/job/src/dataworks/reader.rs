//! The Kafka reader to `[source]`.

use super::{copy, named_datasource, typed};
use crate::document::{Node, Value};
use crate::{Config, Error, Format};

/// Keys that only change their name.
const RENAMED: [(&str, &str); 7] = [
    ("topic", "topic"),
    ("keyType", "key_type"),
    ("valueType", "value_type"),
    ("encoding", "encoding"),
    ("headerEncoding", "header_encoding"),
    ("dataFormat", "format"),
    ("fieldDelimiter", "delimiter"),
];

const CLIENT_SETTINGS: [(&str, &str); 3] = [
    ("fetchMinBytes", "fetch.min.bytes"),
    ("fetchMaxWaitMs", "fetch.max.wait.ms"),
    ("sessionTimeoutMs", "session.timeout.ms"),
];

const TRANSLATED: &[&str] = &[
    "datasource",
    "server",
    "partition",
    "groupId",
    "column",
    "beginType",
    "endType",
    "beginDateTime",
    "endDateTime",
    "timeZone",
    "beginTimestampMillis",
    "endTimestampMillis",
    "beginOffset",
    "endOffset",
    "autoOffsetReset",
    "kafkaConfig",
];

/// DataWorks' ways to guess the end, which the frontier makes needless, and its own bookkeeping.
const WITHOUT_EFFECT: &[&str] = &[
    "stopWhenPollEmpty",
    "stopWhenReachEndOffset",
    "waitTime",
    "skipExceedRecord",
    "envType",
    "guid",
];

pub(super) fn source(reader: &Node, config: &Config) -> Result<Node, Error> {
    let renamed = RENAMED.iter().chain(&CLIENT_SETTINGS).map(|(key, _)| *key);
    let known = renamed.chain(TRANSLATED.iter().chain(WITHOUT_EFFECT).copied());
    reader.check_keys(&known.collect::<Vec<_>>())?;

    let none = Node::table();
    let client = reader.get("kafkaConfig").unwrap_or(&none);
    let mut source = reader.becomes(Node::table());
    match named_datasource(reader, &["server"], config) {
        Some(name) => source.push("datasource", name.clone()),
        None => {
            let servers = reader.need("server", "the brokers, or else a `datasource`");
            let servers = servers.or_else(|error| client.get("bootstrap.servers").ok_or(error));
            source.push("brokers", servers?.clone());
        }
    }
    copy(reader, &mut source, &RENAMED);
    if let Some(partition) = reader.get("partition") {
        source.push(
            "partitions",
            partition.becomes(Value::List(vec![typed(partition)])),
        );
    }

    let group = reader.get("groupId").or(client.get("group.id"));
    let (start, end) = (start(reader)?, end(reader)?);
    let from_group = start.read::<String>().is_ok_and(|word| word == "group");
    if from_group && group.is_none() {
        return Err(
            start.error("this start is the consumer group's offset, but `groupId` is missing")
        );
    }
    source.push("start", start);
    source.push("end", end);
    if let Some(group) = group {
        source.push("group", group.clone());
    }
    if let Some(reset) = reader
        .get("autoOffsetReset")
        .or(client.get("auto.offset.reset"))
    {
        let choices = [
            ("none", None),
            ("earliest", Some("earliest")),
            ("latest", Some("latest")),
        ];
        if let Some(word) = reset.choose(&choices)?.filter(|_| from_group) {
            source.push("group_fallback", reset.becomes(word));
        }
    }

    let mut settings = client.becomes(Node::table());
    for entry in client.as_table()? {
        if !["group.id", "auto.offset.reset", "bootstrap.servers"].contains(&entry.key.as_str()) {
            settings.push(&entry.key, entry.node.clone());
        }
    }
    copy(reader, &mut settings, &CLIENT_SETTINGS);
    if !settings.entries().is_empty() {
        source.push("settings", settings);
    }
    Ok(source)
}

fn start(reader: &Node) -> Result<Node, Error> {
    let kinds = [
        ("specific", None),
        ("earliest", Some("earliest")),
        ("current", Some("group")),
    ];
    let offsets = [
        ("seekToBeginning", "earliest"),
        ("seekToLast", "group"),
        ("seekToEnd", "latest"),
    ];
    bound(reader, "begin", &kinds, &offsets)
}

fn end(reader: &Node) -> Result<Node, Error> {
    let kinds = [("specific", None), ("latest", Some("latest"))];
    bound(reader, "end", &kinds, &[("seekToEnd", "latest")])
}

/// `kinds` are the values of `beginType` or `endType`, and `offsets` the words for an offset.
fn bound(
    reader: &Node,
    side: &str,
    kinds: &[(&str, Option<&str>)],
    offsets: &[(&str, &str)],
) -> Result<Node, Error> {
    let [kind, time, millis, offset] =
        ["Type", "DateTime", "TimestampMillis", "Offset"].map(|key| format!("{side}{key}"));
    if let Some(kind) = reader.get(&kind)
        && let Some(word) = kind.choose(kinds)?
    {
        return Ok(kind.becomes(word));
    }
    reader.check_exclusive(&[&time, &millis, &offset])?;
    let counted = |key: &str, number: &Node| {
        let mut table = number.becomes(Node::table());
        table.push(key, typed(number));
        table
    };
    if let Some(millis) = reader.get(&millis) {
        return Ok(counted("epoch_ms", millis));
    }
    match reader.get(&offset) {
        Some(offset)
            if offset
                .read::<String>()?
                .trim()
                .starts_with(char::is_alphabetic) =>
        {
            Ok(offset.becomes(offset.choose(offsets)?))
        }
        Some(offset) => Ok(counted("offset", offset)),
        None => (reader.need(
            &time,
            &format!("give it, `{millis}`, `{offset}` or `{kind}`"),
        ))
        .cloned(),
    }
}

/// The source fields, in order.
pub(super) fn fields(reader: &Node) -> Result<Vec<Node>, Error> {
    let is_delimited = reader.optional("dataFormat")? == Some(Format::Delimited);
    let field = |column: &Node| {
        let text: String = column.read().map_err(|_| {
            column.error("a reader's column is a string: a path, a built-in field or a 'constant'")
        })?;
        Ok(match text.parse::<usize>() {
            Ok(index) if is_delimited => column.becomes(format!("[{index}]").as_str()),
            _ => column.becomes(text.as_str()),
        })
    };
    let columns = reader.need("column", "the source fields")?;
    columns.items().iter().map(field).collect()
}
