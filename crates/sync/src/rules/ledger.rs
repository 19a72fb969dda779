//! What a job remembers about one destination.
//!
//! Later releases must read what this one saved: never rename a field, and give a new one a default.

use std::fmt;

use kakehi_extract::Record;
use kakehi_job::{Partition, Window};
use kakehi_kafka::{KafkaPartition, Loss, Offset, OffsetRange, TopicIdentity};
use serde::{Deserialize, Serialize};

use crate::log::place_of;
use crate::{ByPartition, Constants, Offsets};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Head {
    pub source: Option<Source>,
    /// The id of the table.
    pub table: Option<String>,
    /// Whether the job's bounds are both times.
    pub by_time: Option<bool>,
    /// Grows with each commit. The table keeps it too, which is how lost state shows.
    pub number: u64,
    /// The number that the table had after our last commit to it.
    pub marked: u64,
    pub positions: ByPartition<Position>,
    /// The records with a timestamp between the floors and the frontier.
    pub seen: u64,
    /// Windows that start before this are never loaded or topped up again.
    pub sealed_before: Option<i64>,
    /// The same, from the last reset. Unlike a seal, another reset can move it back.
    pub closed_before: Option<i64>,
    /// Offsets that were read before a reset. Their records with no timestamp are stored already.
    pub swept: Offsets,
    /// Losses that were accepted.
    pub gaps: Vec<Gap>,
    pub backfill: Option<Resumption>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub name: String,
    pub identity: TopicIdentity,
}

/// How much of one Kafka partition the job has seen: every record in `floor..frontier` is noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub floor: Offset,
    pub frontier: Offset,
    /// No record stamped this time or later lies below the floor, or expired unseen.
    pub since: i64,
    pub fingerprint: Option<Fingerprint>,
}

/// A record near the frontier. If its offset comes to hold another, the log is not the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub offset: Offset,
    pub checksum: u32,
}

/// An interrupted backfill of `span` has loaded the windows that start before `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resumption {
    pub span: Window,
    pub next: i64,
}

/// A set of records: those of a span of time, at some offsets or at any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub span: Window,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offsets: Option<Offsets>,
}

/// A region whose records are in a table partition. Most are time windows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    pub id: String,
    pub region: Region,
    /// For a range: the parts of its region that earlier loads had taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<Region>,
    pub partition: Partition,
    #[serde(default, skip_serializing_if = "Constants::is_empty")]
    pub constants: Constants,
    pub coverage: Coverage,
    /// When it was first loaded or last replaced, in epoch milliseconds.
    pub loaded_at: i64,
    /// The records met in Kafka, whatever became of them.
    pub found: u64,
    pub rows: u64,
    /// The records in the dirty store.
    pub dirty: u64,
    /// The records that later runs added.
    pub late: u64,
    /// The records that later runs found dirty. A rerun's budget does not pay for them.
    pub excused: u64,
    /// The records deleted from the dirty store.
    pub purged: u64,
    /// From before a reset: the ledger remembers only that the partition has these rows.
    pub closed: bool,
    /// To be made once the load is complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<Partition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    Complete,
    /// Loaded before its end.
    Early,
    /// Complete once the frontier reaches these offsets, which an open transaction held back.
    Behind(ByPartition<Offset>),
    /// Retention may have deleted some of its records first. No run can mend that.
    Lost,
}

/// Offsets that were needed and are gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub partition: KafkaPartition,
    pub range: OffsetRange,
    pub loss: Loss,
}

impl Head {
    /// Where the job stands in a Kafka partition. One that was added since the first run starts at 0.
    pub fn position(&self, partition: KafkaPartition) -> Option<Position> {
        let added = (!self.positions.is_empty()).then_some(Position {
            since: i64::MIN,
            ..Position::at(Offset(0))
        });
        self.positions.get(&partition).copied().or(added)
    }

    /// A head that has read nothing, for the same table.
    pub fn afresh(&self) -> Self {
        Self {
            table: self.table.clone(),
            number: self.number,
            marked: self.marked,
            sealed_before: self.sealed_before,
            closed_before: self.closed_before,
            ..Self::default()
        }
    }

    pub fn frontier(&self) -> ByPartition<Offset> {
        let positions = self.positions.iter();
        positions
            .map(|(&partition, position)| (partition, position.frontier))
            .collect()
    }

    pub fn open_from(&self) -> Option<i64> {
        self.sealed_before.max(self.closed_before)
    }

    pub fn has_sealed(&self, region: &Region) -> bool {
        region.offsets.is_none()
            && self
                .open_from()
                .is_some_and(|time| region.span.start < time)
    }
}

impl Source {
    /// Brokers before Kafka 2.8 give no topic id. There the fingerprints tell.
    pub fn differs_from(&self, other: &Self) -> bool {
        let differ = |left: &Option<String>, right: &Option<String>| {
            left.is_some() && right.is_some() && left != right
        };
        self.name != other.name
            || differ(&self.identity.cluster, &other.identity.cluster)
            || differ(&self.identity.topic, &other.identity.topic)
    }
}

impl Position {
    pub fn at(offset: Offset) -> Self {
        Self {
            floor: offset,
            frontier: offset,
            since: i64::MAX,
            fingerprint: None,
        }
    }
}

impl Fingerprint {
    pub fn of(record: &Record<'_>) -> Self {
        let time = record.timestamp.unwrap_or(-1).to_be_bytes();
        let parts = [Some(&time[..]), record.key, record.value];
        Self {
            offset: Offset(record.offset),
            checksum: parts.into_iter().flatten().fold(0, crc32c::crc32c_append),
        }
    }
}

impl Region {
    pub(crate) const ALL_TIME: Window = Window {
        start: i64::MIN,
        end: i64::MAX,
    };

    pub(crate) fn window(span: Window) -> Self {
        Self {
            span,
            offsets: None,
        }
    }

    /// A record with no timestamp is in no window, but its offset can place it in a range.
    pub(crate) fn contains(&self, record: &Record<'_>) -> bool {
        let in_span = record.timestamp.map(|time| self.span.contains(time));
        let Some(offsets) = &self.offsets else {
            return in_span == Some(true);
        };
        let (partition, offset) = place_of(record);
        (in_span != Some(false) || self.span == Self::ALL_TIME)
            && offsets.contains(partition, offset)
    }
}

impl Load {
    pub(crate) fn new(region: Region, partition: &Partition, now: i64) -> Self {
        let Window { start, end } = region.span;
        Self {
            // Windows never overlap. Ranges of one span may, so each partition has its own.
            id: match region.offsets {
                None => format!("{start}..{end}"),
                Some(_) => format!("{start}..{end} {:?}", partition.0),
            },
            region,
            except: Vec::new(),
            partition: partition.clone(),
            constants: Constants::new(),
            coverage: Coverage::Early,
            loaded_at: now,
            found: 0,
            rows: 0,
            dirty: 0,
            late: 0,
            excused: 0,
            purged: 0,
            closed: false,
            marker: None,
        }
    }

    pub(crate) fn holds(&self, record: &Record<'_>) -> bool {
        self.region.contains(record) && !self.except.iter().any(|taken| taken.contains(record))
    }
}

impl Coverage {
    pub fn why_incomplete(&self) -> Option<&'static str> {
        match self {
            Self::Complete => None,
            Self::Early => Some("it was loaded before its end; later runs fill it"),
            Self::Behind(_) => {
                Some("an open transaction holds records back; later runs load them once it ends")
            }
            Self::Lost => Some(
                "retention had trimmed the log, so some of its records may have been deleted \
                 before they were read",
            ),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self.loss {
            Loss::Expired => "were deleted by retention",
            Loss::Truncated => "were truncated from the log",
        };
        write!(f, "[{}]: offsets {} {how}", self.partition, self.range)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TopicIdentity { cluster, topic } = &self.identity;
        let (topic, cluster) = (topic.as_deref(), cluster.as_deref());
        let (topic, cluster) = (topic.unwrap_or("unknown"), cluster.unwrap_or("unknown"));
        write!(f, "{} (id {topic}, cluster {cluster})", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_kept_whole<T: Serialize + for<'a> Deserialize<'a>>(stored: &str) {
        let read: T = serde_json::from_str(stored).unwrap();
        let stored: serde_json::Value = serde_json::from_str(stored).unwrap();
        let written = serde_json::to_value(read).unwrap();
        for (key, value) in stored.as_object().unwrap() {
            assert_eq!(written[key], *value, "{key}");
        }
    }

    #[test]
    fn what_release_0_1_stored_is_read_whole() {
        is_kept_whole::<Head>(
            r#"{"source": {"name": "orders", "identity": {"cluster": "c", "topic": "t"}},
                "table": "id", "by_time": true, "number": 3, "marked": 2, "seen": 9,
                "positions": {"0": {"floor": 1, "frontier": 9, "since": -5,
                                    "fingerprint": {"offset": 8, "checksum": 7}}},
                "sealed_before": 10, "closed_before": 5, "swept": {"0": [{"start": 0, "end": 1}]},
                "gaps": [{"partition": 0, "range": {"start": 2, "end": 3}, "loss": "expired"},
                         {"partition": 0, "range": {"start": 9, "end": 11}, "loss": "truncated"}],
                "backfill": {"span": {"start": 0, "end": 20}, "next": 10}}"#,
        );
        is_kept_whole::<Load>(
            r#"{"id": "0..10", "region": {"span": {"start": 0, "end": 10}},
                "partition": [["pt", "1"]], "coverage": {"behind": {"0": 12}}, "loaded_at": 11,
                "found": 6, "rows": 5, "dirty": 1, "late": 2, "excused": 1, "purged": 0,
                "closed": false, "marker": [["pt", "1.done"]]}"#,
        );
    }
}
