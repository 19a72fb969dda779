//! The benchmark's topics. The programs of `xtask/java/workload` fill them.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Bench;
use crate::shell::{JDK, Run, repository};

/// 2026-01-01T00:00:00Z, where every workload starts.
pub const START_MS: i64 = 1_767_225_600_000;
pub const HOUR_MS: i64 = 3_600_000;

#[derive(Clone, Hash, PartialEq, Serialize)]
pub struct Column {
    pub name: String,
    pub path: String,
    #[serde(rename = "type")]
    pub column_type: &'static str,
}

impl Column {
    pub fn new(path: &str, column_type: &'static str) -> Self {
        let words = path
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        Self {
            name: words.collect::<Vec<_>>().join("_"),
            path: path.into(),
            column_type,
        }
    }
}

#[derive(Clone, Copy, Hash, PartialEq)]
pub enum Size {
    /// So many records at scale 1.
    Scaled(u64),
    Fixed(u64),
}

#[derive(Clone, Hash, PartialEq)]
pub struct Workload {
    /// A kind of record that `Values.java` makes.
    pub kind: &'static str,
    pub size: Size,
    pub columns: Vec<Column>,
    pub format: &'static str,
    pub codec: &'static str,
    pub partitions: u32,
    pub hours: i64,
    pub dirty_percent: u32,
    /// Puts a record stamped a year ahead at the head of the log, which spoils every time look-up.
    pub future_record: bool,
}

/// A filled topic, and what a loader should get from it.
#[derive(Deserialize)]
pub struct Filled {
    #[serde(skip)]
    pub topic: String,
    #[serde(skip)]
    pub records: u64,
    /// The records that are not dirty.
    pub rows: u64,
    pub bytes: u64,
    pub checksum: u64,
    /// Of the values as they are.
    pub raw_checksum: u64,
}

impl Workload {
    pub fn standard() -> Self {
        let columns = [
            ("event_id", "string"),
            ("ts", "bigint"),
            ("type", "string"),
            ("user.id", "bigint"),
            ("user.name", "string"),
            ("user.premium", "boolean"),
            ("geo.lat", "double"),
            ("amount", "decimal(18,2)"),
            ("tags[1]", "string"),
            ("items[0].sku", "string"),
            ("items[0].qty", "int"),
            ("msg", "string"),
        ];
        Self {
            kind: "events",
            size: Size::Scaled(6_000_000),
            columns: columns
                .map(|(path, column_type)| Column::new(path, column_type))
                .into(),
            format: "json",
            codec: "lz4",
            partitions: 12,
            hours: 1,
            dirty_percent: 0,
            future_record: false,
        }
    }

    /// Fills the topic, unless the broker has it already.
    pub fn fill(&self, bench: &Bench) -> Result<Filled> {
        let records = self.records(bench);
        let topic = self.topic(bench);
        let paths: Vec<&str> = self
            .columns
            .iter()
            .map(|column| column.path.as_str())
            .collect();
        let last = bench.last_topic.replace(topic.clone());
        let disposable = bench.cluster.is_some() && last != Self::standard().topic(bench);
        let answer = generator(bench)?
            .arg(format!("brokers={}", bench.brokers))
            .arg(format!("topic={topic}"))
            .arg(format!("discard={}", if disposable { &last } else { "" }))
            .arg(format!("seed={}", bench.seed))
            .arg(format!("kind={}", self.kind))
            .arg(format!("records={records}"))
            .arg(format!("columns={}", paths.join(",")))
            .arg(format!("format={}", self.format))
            .arg(format!("codec={}", self.codec))
            .arg(format!("partitions={}", self.partitions))
            .arg(format!("start_ms={START_MS}"))
            .arg(format!("span_ms={}", self.hours * HOUR_MS))
            .arg(format!("dirty_percent={}", self.dirty_percent))
            .arg(format!("future={}", self.future_record))
            .read()?;
        // Or the kernel would write the topic to disk during somebody's run.
        rustix::fs::sync();
        Ok(Filled {
            topic,
            records,
            ..serde_json::from_str(&answer)?
        })
    }

    fn records(&self, bench: &Bench) -> u64 {
        match self.size {
            Size::Scaled(full) => ((full as f64 * bench.scale).round() as u64).max(1),
            Size::Fixed(records) => records,
        }
    }

    fn topic(&self, bench: &Bench) -> String {
        let mut hasher = DefaultHasher::new();
        (self, bench.seed).hash(&mut hasher);
        format!(
            "bench-{}-{}-{:08x}",
            self.kind,
            self.records(bench),
            hasher.finish() as u32
        )
    }
}

fn generator(bench: &Bench) -> Result<Command> {
    let jars = bench.cache.jars("kafka")?.join("*");
    let classes = bench.scratch.join("workload");
    if !classes.join("Workload.class").exists() {
        let sources = fs::read_dir(repository("xtask/java/workload"))?;
        JDK.command()?
            .args(["-encoding", "UTF-8", "-d"])
            .arg(&classes)
            .arg("-cp")
            .arg(&jars)
            .args(sources.flatten().map(|source| source.path()))
            .read()?;
    }
    let mut java = Command::new("java");
    java.args(["-XX:+UseParallelGC", "-Xmx1g", "-cp"])
        .arg(std::env::join_paths([jars, classes])?)
        .arg("Workload");
    Ok(java)
}
