//! From a file and one run's parameters to a [`Job`].

use std::time::Duration;

use jiff::Timestamp;

use super::bounds::{PLACEHOLDER, Run};
use super::{JobFile, columns};
use crate::document::{Node, Value};
use crate::error::offer;
use crate::{
    Connect, DataSource, Destination, Dirty, DirtyLimit, End, Error, ErrorKind, Job, KafkaSource,
    LOCAL, Mode, Parameters, Source, Speed, Start,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Run,
    Definition,
    /// As a definition, but data sources need not exist yet.
    Check,
}

const CLUSTER_KEYS: [&str; 4] = ["brokers", "properties", "settings", "registry"];

const SOURCE_KEYS: [&str; 10] = [
    "datasource",
    "topic",
    "partitions",
    "start",
    "end",
    "group",
    "group_fallback",
    "seek",
    "max_lateness",
    "timeout",
];

const DESTINATION_KEYS: &[&str] = &[
    "datasource",
    "schema",
    "quota",
    "table",
    "partition",
    "mode",
    "late",
    "by_name",
    "by_position",
    "add_columns",
    "marker",
    "pre_sql",
    "post_sql",
];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

impl JobFile {
    pub(super) fn section(&self, name: &str) -> Result<&Node, Error> {
        let meaning = "a job has a [source] and a [destination]";
        let section = self.0.root.need(name, meaning)?;
        section.as_table().map(|_| section)
    }

    /// Finds wrong expressions in `[parameters]` at their own lines.
    pub(super) fn check_expressions(&self) -> Result<(), Error> {
        let none = Parameters::new();
        let run = Run::new(self, &none, None).lenient(true);
        let entries = self.0.root.get("parameters").map(Node::entries);
        let mut entries = entries.unwrap_or_default().iter();
        entries.try_for_each(|entry| run.fill(&entry.node, run.scope()).map(drop))
    }

    pub(super) fn build(
        &self,
        parameters: &Parameters,
        at: Option<Timestamp>,
        purpose: Purpose,
    ) -> Result<Job, Error> {
        let run = Run::new(self, parameters, at).lenient(purpose != Purpose::Run);
        let filled = |name| self.filled(name, &run);
        let (source, destination) = (filled("source")?, filled("destination")?);
        destination.check_keys(DESTINATION_KEYS)?;
        let source = self.source(&source, &run, purpose)?;
        let has_window = matches!((&source.start, source.end), (Start::Time(_), End::Time(_)));
        let target = self.destination(&destination, &run, has_window, purpose)?;
        let defaults = filled("column_defaults")?;
        let ledger = self.0.root.optional("ledger")?.unwrap_or(true);
        if !ledger && (target.mode != Mode::Overwrite || source.start == Start::Resume) {
            let message = "only a job with mode = \"overwrite\" that does not resume can do \
                           without its ledger; any other would repeat or lose records";
            return Err(self.0.root.need("ledger", "")?.error(message));
        }
        Ok(Job {
            name: self.name().to_owned(),
            timezone: self.timezone().clone(),
            ledger,
            source,
            columns: columns::read(&filled("columns")?, &defaults, &destination, &target)?,
            destination: target,
            dirty: dirty(&filled("dirty")?)?,
            speed: speed(&filled("speed")?)?,
        })
    }

    /// A section with its parameters filled in, but for the keys that [`Run`] reads itself.
    fn filled(&self, name: &str, run: &Run<'_>) -> Result<Node, Error> {
        let mut section = self.0.root.get(name).cloned().unwrap_or_else(Node::table);
        section.as_table()?;
        let Value::Table(entries) = &mut section.value else {
            return Ok(section);
        };
        for entry in entries {
            let may_stay_open = match (name, entry.key.as_str()) {
                ("source", "start" | "end") | ("destination", "partition" | "marker") => continue,
                ("columns", _) | ("destination", "by_position" | "pre_sql" | "post_sql") => true,
                _ => false,
            };
            entry.node.each_text(&entry.key, &mut |key, node| {
                let filled = run.fill(node, run.scope());
                node.value =
                    Value::Text(match filled.map_err(|error| discreet(error, key, node))? {
                        Some(text) => text,
                        None if may_stay_open => format!("'{PLACEHOLDER}'"),
                        None => {
                            let strict = node.parse(|text| run.scope().fill(text));
                            strict.map_err(|error| discreet(error, key, node))?
                        }
                    });
                Ok(())
            })?;
        }
        Ok(section)
    }

    fn source(&self, node: &Node, run: &Run<'_>, purpose: Purpose) -> Result<Source, Error> {
        self.section("source")?;
        let decoding = node.read_besides(&[&SOURCE_KEYS[..], &CLUSTER_KEYS].concat())?;
        let cluster = self.cluster(node, purpose)?;
        let topic = node
            .need("topic", "the Kafka topic to read")?
            .parse(topic)?;
        let (start, end) = run.ordered_bounds()?;
        if matches!(start, Start::Group { .. }) {
            node.need("group", "the consumer group whose offset is the start")?;
        }
        let named = node.optional::<String>("datasource")?;
        let usual_seek = match named.and_then(|name| self.0.config.datasources.get(&name)) {
            Some(DataSource::Kafka(kafka)) => kafka.seek,
            _ => None,
        };
        Ok(Source {
            cluster,
            topic,
            partitions: node.get("partitions").map(kafka_partitions).transpose()?,
            start,
            end,
            group: node.optional("group")?,
            seek: node.optional("seek")?.or(usual_seek).unwrap_or_default(),
            max_lateness: node.duration("max_lateness")?,
            timeout: node
                .positive_duration("timeout")?
                .unwrap_or(DEFAULT_TIMEOUT),
            decoding,
        })
    }

    /// Keys given beside `datasource` are laid over that data source's.
    fn cluster(&self, node: &Node, purpose: Purpose) -> Result<Connect<KafkaSource>, Error> {
        node.check_exclusive(&["datasource", "brokers"])?;
        let mut own = node.becomes(Node::table());
        for key in CLUSTER_KEYS {
            if let Some(value) = node.get(key) {
                own.push(key, value.clone());
            }
        }
        let kafka: KafkaSource = own.read()?;
        let Some(name) = node.get("datasource") else {
            if kafka.properties.is_empty() && !kafka.settings.contains_key("bootstrap.servers") {
                node.need("brokers", "give brokers = \"host:9092\", or a `datasource`")?;
            }
            return Ok(Connect::Inline(kafka));
        };
        match self.named_source(name, purpose)? {
            Some(DataSource::Kafka(base)) if !own.entries().is_empty() => {
                let mut merged = base.clone();
                merged.properties.extend(kafka.properties);
                merged.settings.extend(kafka.settings);
                merged.registry = kafka.registry.or(merged.registry);
                Ok(Connect::Inline(merged))
            }
            Some(DataSource::Kafka(_)) => name.read().map(Connect::Named),
            None if purpose == Purpose::Check => name.read().map(Connect::Named),
            _ => Err(name.error("this data source holds tables; [source] needs one of type kafka")),
        }
    }

    /// `None` for the built-in `local`, and for any name while the file is only checked.
    fn named_source(&self, node: &Node, purpose: Purpose) -> Result<Option<&DataSource>, Error> {
        let name: String = node.read()?;
        let sources = &self.0.config.datasources;
        match sources.get(&name) {
            _ if purpose == Purpose::Check => Ok(None),
            None if name != LOCAL => Err(node.error(format!(
                "kakehi.toml has no data source `{name}` ({}); add [datasources.{name}] to it",
                offer(&name, sources.keys().map(String::as_str).chain([LOCAL]))
            ))),
            found => Ok(found),
        }
    }

    fn store(&self, node: &Node, purpose: Purpose) -> Result<Connect<DataSource>, Error> {
        let local = Node::from(LOCAL);
        let written = node.get("datasource").unwrap_or(&local);
        let (as_written, source) = if written.is_table() {
            let source = DataSource::read(written)?;
            (Connect::Inline(source.clone()), Some(source))
        } else {
            let source = self.named_source(written, purpose)?.cloned();
            (Connect::Named(written.read()?), source)
        };
        let (schema, quota) = (node.optional("schema")?, node.optional("quota")?);
        match source {
            Some(DataSource::Kafka(_)) => Err(written.error(
                "this data source is a Kafka cluster; [destination] needs delta or maxcompute",
            )),
            Some(DataSource::MaxCompute(mut project)) if schema.is_some() || quota.is_some() => {
                project.schema = schema.or(project.schema);
                project.quota = quota.or(project.quota);
                Ok(Connect::Inline(DataSource::MaxCompute(project)))
            }
            _ => Ok(as_written),
        }
    }

    fn destination(
        &self,
        node: &Node,
        run: &Run<'_>,
        has_window: bool,
        purpose: Purpose,
    ) -> Result<Destination, Error> {
        self.section("destination")?;
        let (partition, row_levels) = run.levels("partition")?;
        let mode = match (node.optional("mode")?, has_window, row_levels.is_empty()) {
            (None, true, true) => Mode::Rebuild,
            (None | Some(Mode::Append), ..) => Mode::Append,
            (Some(_), _, false) => {
                let message = "partitions that rows choose work only with mode = \"append\"";
                return Err(node.need("mode", "")?.error(message));
            }
            (Some(Mode::Rebuild), false, _) => {
                let message = "mode = \"rebuild\" needs times for `start` and `end`";
                return Err(node.need("mode", "")?.error(message));
            }
            (Some(mode), ..) => mode,
        };
        let (marker, open_levels) = run.levels("marker")?;
        if !open_levels.is_empty()
            || (!marker.is_empty() && marker == partition && purpose == Purpose::Run)
        {
            let message = "the marker is another partition than the rows', with a value for each \
                           level, such as pt=${partition}.done";
            return Err(node.need("marker", "")?.error(message));
        }
        let table = node.need("table", "the table to load")?;
        Ok(Destination {
            datasource: self.store(node, purpose)?,
            table: table.parse(|name| match name.trim() {
                "" => Err(Error::invalid("the table's name is empty")),
                name => Ok(name.to_owned()),
            })?,
            partition,
            row_levels,
            mode,
            late: node.or_default("late")?,
            add_columns: node.or_default("add_columns")?,
            marker: Some(marker).filter(|marker| !marker.is_empty()),
            pre_sql: node.or_default("pre_sql")?,
            post_sql: node.or_default("post_sql")?,
        })
    }
}

/// Errors about parameters quote their text, which under these keys may be part of a password.
fn discreet(error: Error, key: &str, node: &Node) -> Error {
    if !node.is_credential(key) {
        return error;
    }
    let message = format!(
        "`{key}` holds a `${{` or `$[` that has no value; for the text itself, double the `$`"
    );
    Error::new(ErrorKind::MissingParameter, message).at(node.place.clone())
}

/// Kafka's own rule for names.
fn topic(name: &str) -> Result<String, Error> {
    let name = name.trim();
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if (1..=249).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(name.to_owned());
    }
    Err(Error::invalid(format!(
        "`{name}` is not a topic: a name is 1 to 249 ASCII letters, digits, `.`, `_` and `-`"
    )))
}

fn kafka_partitions(node: &Node) -> Result<Vec<i32>, Error> {
    let mut numbers: Vec<i32> = node.read()?;
    numbers.sort_unstable();
    numbers.dedup();
    match numbers.first() {
        Some(0..) => Ok(numbers),
        _ => Err(node.error("list Kafka partitions by their numbers, from 0")),
    }
}

fn dirty(node: &Node) -> Result<Dirty, Error> {
    node.check_keys(&["max_records", "max_fraction", "keep"])?;
    node.check_exclusive(&["max_records", "max_fraction"])?;
    let limit = if let Some(fraction) = node.get("max_fraction") {
        match fraction.read()? {
            share @ 0.0..=1.0 => DirtyLimit::Fraction(share),
            _ => return Err(fraction.error("a fraction is from 0 to 1: write 0.05 for 5%")),
        }
    } else if let Some(count) = node.get("max_records") {
        (count.read().map(DirtyLimit::Records))
            .or_else(|_| count.choose(&[("unlimited", DirtyLimit::Unlimited)]))
            .map_err(|_| count.error("expected a whole number, 0 or more, or \"unlimited\""))?
    } else {
        DirtyLimit::default()
    };
    let keep = node.or_default("keep")?;
    Ok(Dirty { limit, keep })
}

fn speed(node: &Node) -> Result<Speed, Error> {
    const KEYS: &[&str] = &[
        "concurrency",
        "max_mb_per_second",
        "max_records_per_second",
        "memory_mb",
    ];
    node.check_keys(KEYS)?;
    for entry in node.entries() {
        let number: f64 = entry.node.read()?;
        if !number.is_finite() || number <= 0.0 {
            let message = format!(
                "`{}` must be above 0; leave it out for the default",
                entry.key
            );
            return Err(entry.node.error(message));
        }
    }
    Ok(Speed {
        concurrency: node.optional("concurrency")?,
        max_mb_per_second: node.optional("max_mb_per_second")?,
        max_records_per_second: node.optional("max_records_per_second")?,
        memory_mb: node.optional("memory_mb")?,
    })
}
