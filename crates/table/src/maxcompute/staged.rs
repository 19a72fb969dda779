//! The details of tickets, receipts and commits. They are saved, so never rename a field.

use kakehi_job::{Partition, TableSchema};
use kakehi_maxcompute::{BLOCK_IDS, PartitionSpec, Upload};
use serde::{Deserialize, Serialize};

use crate::Action;

pub(super) const FORMAT: &str = "maxcompute/1";

/// The id of the block with no rows that an empty overwrite sends. Shards share the ids below it.
pub(super) const EMPTY_BLOCK: u32 = BLOCK_IDS - 1;

/// A ticket's detail.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Basis {
    pub table_id: String,
    pub schema: TableSchema,
    pub targets: Vec<Target>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Target {
    pub partition: Partition,
    pub action: Action,
    pub upload: Upload,
    /// The rows that an exclusive action found there.
    pub rows: Option<u64>,
}

/// What one shard sent to one partition. A receipt's detail is a list of these.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Sent {
    pub partition: Partition,
    pub upload: Upload,
    /// Each block's id and rows.
    pub blocks: Vec<(u32, u64)>,
}

/// A commit's detail.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Rows(Landing),
    Mark {
        table_id: String,
        job: String,
        number: u64,
        marker: Option<PartitionSpec>,
    },
}

/// The commit of one session.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Landing {
    pub table_id: String,
    pub upload: Upload,
    pub action: Action,
    pub blocks: Vec<(u32, u64)>,
    /// The partition's rows before this commit, and before each earlier one of the load. With `after`,
    /// they tell whether it landed once the service has forgotten the session.
    pub before: Vec<u64>,
    /// Its rows after this commit, and after each later one of the load.
    pub after: Vec<u64>,
}

impl Step {
    pub fn table_id(&self) -> &str {
        match self {
            Self::Rows(Landing { table_id, .. }) | Self::Mark { table_id, .. } => table_id,
        }
    }
}
