//! What passes between the three steps. Neither value holds a secret.

use kakehi_extract::Findings;
use kakehi_job::{Job, TableSchema};
use kakehi_table::{Receipt, Ticket};
use serde::{Deserialize, Serialize};

use crate::Offsets;
use crate::rules::{Plan, Source, Tally};

/// A planned run: everything that a worker needs, and that staging the same rows again needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub run: String,
    pub job: Job,
    pub shards: Vec<Offsets>,
    pub(crate) schema: TableSchema,
    pub(crate) source: Source,
    /// The id of the table, if it existed.
    pub(crate) table: Option<String>,
    pub(crate) plan: Plan,
    pub(crate) tickets: Tickets,
}

/// A table with no ticket is not written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tickets {
    pub main: Option<Ticket>,
    pub dirty: Option<Ticket>,
    /// When a commit is staged again: the shards and partitions that it held.
    #[serde(skip)]
    pub only: Option<Vec<(u32, kakehi_job::Partition)>>,
}

/// What one shard staged and found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub run: String,
    pub shard: usize,
    pub(crate) tally: Tally,
    pub(crate) receipts: Receipts,
    pub(crate) findings: Findings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Receipts {
    pub main: Vec<Receipt>,
    pub dirty: Vec<Receipt>,
}

impl Report {
    pub fn records_read(&self) -> u64 {
        self.tally.records
    }
}

impl Receipts {
    pub fn absorb(&mut self, other: Self) {
        self.main.extend(other.main);
        self.dirty.extend(other.dirty);
    }
}
