//! What a shard found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kakehi_kafka::{KafkaPartition, Offset};
use serde::{Deserialize, Serialize};

use super::ledger::Fingerprint;
use super::{Note, notes};
use crate::ByPartition;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// By the index of the target, for those that got a record.
    pub targets: BTreeMap<usize, Counts>,
    /// The targets whose partition was found empty.
    pub vanished: BTreeSet<usize>,
    pub records: u64,
    pub bytes: u64,
    /// Fresh records with a timestamp.
    pub seen: u64,
    /// Fresh records with none, which belong to no target.
    pub untimed: u64,
    pub notes: Vec<Note>,
    pub fingerprints: ByPartition<Fingerprint>,
    /// For a range: the first records that are stamped after its end.
    pub first_waiting: ByPartition<Offset>,
    pub first_rejected: Vec<Rejected>,
}

/// What became of the records of one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub found: u64,
    pub rows: u64,
    pub filtered: u64,
    /// Parsed, and dirty.
    pub rejected: u64,
    /// Put in the dirty store unparsed.
    pub diverted: u64,
    /// Of `found`, those that an earlier run had seen.
    pub old: u64,
    /// Of the others, those that became rows.
    pub fresh_loaded: u64,
    pub fresh_rejected: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fate {
    Rows(usize),
    Filtered,
    Rejected,
    Diverted,
}

/// Where a dirty record is, and why it is dirty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rejected {
    pub partition: KafkaPartition,
    pub offset: Offset,
    pub column: Option<String>,
    pub reason: String,
}

impl Counts {
    #[inline]
    pub fn count(&mut self, fate: Fate, fresh: bool) {
        self.found += 1;
        self.old += u64::from(!fresh);
        match fate {
            Fate::Rows(rows) => {
                self.rows += rows as u64;
                self.fresh_loaded += u64::from(fresh);
            }
            Fate::Filtered => self.filtered += 1,
            Fate::Rejected => {
                self.rejected += 1;
                self.fresh_rejected += u64::from(fresh);
            }
            Fate::Diverted => self.diverted += 1,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.found += other.found;
        self.rows += other.rows;
        self.filtered += other.filtered;
        self.rejected += other.rejected;
        self.diverted += other.diverted;
        self.old += other.old;
        self.fresh_loaded += other.fresh_loaded;
        self.fresh_rejected += other.fresh_rejected;
    }

    pub fn dirty(&self) -> u64 {
        self.rejected + self.diverted
    }
}

impl Tally {
    /// How many dirty records a summary or an error shows.
    pub const SHOWN: usize = 5;

    pub fn of(&self, target: usize) -> Counts {
        self.targets.get(&target).copied().unwrap_or_default()
    }

    /// `shards` are in order, so that within a Kafka partition their offsets ascend.
    pub fn sum(shards: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for shard in shards {
            for (target, counts) in shard.targets {
                sum.targets.entry(target).or_default().add(&counts);
            }
            sum.vanished.extend(shard.vanished);
            sum.records += shard.records;
            sum.bytes += shard.bytes;
            sum.seen += shard.seen;
            sum.untimed += shard.untimed;
            sum.notes.extend(shard.notes);
            sum.fingerprints.extend(shard.fingerprints);
            for (partition, offset) in shard.first_waiting {
                sum.first_waiting.entry(partition).or_insert(offset);
            }
            sum.first_rejected.extend(shard.first_rejected);
        }
        sum.notes = notes::merged(sum.notes);
        sum.first_rejected.sort();
        sum.first_rejected.truncate(Self::SHOWN);
        sum
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {}, offset {}", self.partition, self.offset)?;
        if let Some(column) = &self.column {
            write!(f, ", column {column}")?;
        }
        write!(f, ": {}", self.reason)
    }
}
