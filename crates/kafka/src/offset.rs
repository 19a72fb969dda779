//! Places in a topic. Every range is half-open.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A partition of a topic, as opposed to a partition of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KafkaPartition(pub i32);

/// A position in one Kafka partition. Not every offset holds a record: transaction markers
/// take one each, and compaction leaves gaps.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Offset(pub i64);

/// The offsets from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OffsetRange {
    pub start: Offset,
    pub end: Offset,
}

impl OffsetRange {
    pub fn new(start: Offset, end: Offset) -> Self {
        Self { start, end }
    }

    /// The number of offsets, which is an upper bound on the number of records.
    pub fn len(&self) -> u64 {
        u64::try_from(self.end.0.saturating_sub(self.start.0)).unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    pub fn contains(&self, offset: Offset) -> bool {
        self.start <= offset && offset < self.end
    }
}

/// What one Kafka partition holds at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The oldest offset that retention has left.
    pub first: Offset,
    /// The last stable offset: every transaction below it is committed or aborted.
    pub stable: Offset,
    /// The high watermark. It is past `stable` while a transaction is open.
    pub end: Offset,
}

impl Extent {
    /// The offsets that can be read now.
    pub fn readable(&self) -> OffsetRange {
        OffsetRange::new(self.first, self.stable)
    }
}

/// Tells a topic from another of the same name. Brokers before Kafka 2.8 give no topic id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicIdentity {
    pub cluster: Option<String>,
    pub topic: Option<String>,
}

impl fmt::Display for KafkaPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for OffsetRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}..{}", self.start, self.end)
    }
}
