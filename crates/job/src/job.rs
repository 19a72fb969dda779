//! One run's worth of a job: every parameter filled and every default applied.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{Connect, DataSource, Decoding, KafkaSource, Mapping, Partition, Window};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    #[serde(with = "jiff::fmt::serde::tz::required")]
    pub timezone: TimeZone,
    /// False only for an `overwrite` job that runs where no state lasts.
    pub ledger: bool,
    pub source: Source,
    pub destination: Destination,
    pub columns: Mapping,
    pub dirty: Dirty,
    pub speed: Speed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub cluster: Connect<KafkaSource>,
    pub topic: String,
    /// The Kafka partitions to read; all of them when not given.
    pub partitions: Option<Vec<i32>>,
    pub start: Start,
    pub end: End,
    /// The consumer group whose offsets move after each commit.
    pub group: Option<String>,
    pub seek: Seek,
    /// How far behind its neighbours a record's timestamp can be.
    pub max_lateness: Option<Duration>,
    /// How long the brokers may make no progress.
    pub timeout: Duration,
    pub decoding: Decoding,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Epoch milliseconds.
    Time(i64),
    Offset(i64),
    Earliest,
    /// The ledger's frontier; on a first run, the earliest offset.
    Resume,
    Latest,
    /// The consumer group's offset. With none and no fallback, the run fails.
    Group {
        fallback: Option<Box<Start>>,
    },
}

/// Never included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// Epoch milliseconds.
    Time(i64),
    Offset(i64),
    Latest,
}

/// How to find where a window starts in log that no run has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Seek {
    #[default]
    LookUp,
    Scan,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub datasource: Connect<DataSource>,
    pub table: String,
    /// The leading levels, which the job fixes.
    pub partition: Partition,
    /// The levels after those, which each row chooses.
    pub row_levels: Vec<String>,
    pub mode: Mode,
    pub late: Late,
    /// Whether mapped columns that the table lacks are added to it.
    pub add_columns: bool,
    /// An empty partition made after the commit, for downstream jobs to wait on.
    pub marker: Option<Partition>,
    pub pre_sql: Vec<String>,
    pub post_sql: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Rebuild,
    Append,
    Overwrite,
}

/// Where a record goes when its window is already loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Late {
    #[default]
    Append,
    Dirty,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dirty {
    pub limit: DirtyLimit,
    pub keep: Keep,
}

/// A run fails above the limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DirtyLimit {
    Records(u64),
    Fraction(f64),
    Unlimited,
}

impl Default for DirtyLimit {
    fn default() -> Self {
        Self::Records(0)
    }
}

/// How much of a dirty record is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    #[default]
    Whole,
    Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    pub concurrency: Option<usize>,
    pub max_mb_per_second: Option<f64>,
    pub max_records_per_second: Option<f64>,
    pub memory_mb: Option<u64>,
}

impl Job {
    /// The job's window, when both of its bounds are times.
    pub fn window(&self) -> Option<Window> {
        match (&self.source.start, self.source.end) {
            (&Start::Time(start), End::Time(end)) => Some(Window { start, end }),
            _ => None,
        }
    }

    /// Whether the job holds a credential as text. Such a job loses it when serialized.
    pub fn has_inline_secrets(&self) -> bool {
        matches!(&self.source.cluster, Connect::Inline(kafka) if kafka.has_inline_secrets())
            || matches!(&self.destination.datasource, Connect::Inline(store) if store.has_inline_secrets())
    }
}
