//! The values that pass between the steps of a load.
//!
//! They are saved in plans and in the state, and a later release must be able to finish a load that
//! an earlier one began. So never rename a field, and give a new one a default. None holds a secret.

use kakehi_job::Partition;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a load does to a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Adds rows, whatever others do.
    Append,
    /// Adds rows; a conflict if another writer changed the partition since the table was opened.
    Claim,
    /// Swaps the rows; a conflict if another writer changed the partition since the table was opened.
    Replace,
    /// Swaps the rows, whatever the partition holds.
    Overwrite,
}

impl Action {
    /// Whether the partition's old rows go.
    pub fn clears(self) -> bool {
        matches!(self, Self::Replace | Self::Overwrite)
    }

    /// Whether another writer's change to the partition is a conflict.
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::Claim | Self::Replace)
    }
}

/// One of the `count` parts of a load, numbered from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

/// What a commit leaves in the table besides rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub job: String,
    /// The job's commit number, which grows with each load. 0 leaves no number (a job without a ledger).
    pub number: u64,
    /// An empty partition that tells readers downstream that the load is done.
    pub marker: Option<Partition>,
}

/// The part of a ticket, receipt or commit that only its own back end understands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// The back end and the version of its form, such as `delta/1`.
    format: String,
    body: serde_json::Value,
}

impl Detail {
    pub fn new(format: &str, body: &impl Serialize) -> Result<Self> {
        Ok(Self {
            format: format.to_owned(),
            body: serde_json::to_value(body).map_err(Error::Detail)?,
        })
    }

    pub fn read<T: DeserializeOwned>(&self, format: &str) -> Result<T> {
        if self.format != format {
            return Err(Error::ForeignDetail {
                found: self.format.clone(),
                expected: format.to_owned(),
            });
        }
        T::deserialize(&self.body).map_err(Error::Detail)
    }
}

/// Leave to stage rows for one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub run: String,
    pub targets: Vec<(Partition, Action)>,
    pub detail: Detail,
}

impl Ticket {
    pub fn new(run: &str, targets: &[(Partition, Action)], detail: Detail) -> Self {
        Self {
            run: run.to_owned(),
            targets: targets.to_vec(),
            detail,
        }
    }
}

/// What one writer staged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub shard: u32,
    /// The rows staged for each partition that got any.
    pub rows: Vec<(Partition, u64)>,
    pub detail: Detail,
}

/// One atomic change to a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// The shards and partitions whose staged rows it carries, to stage them again if it expires.
    pub holds: Vec<(u32, Partition)>,
    /// The ticket's targets that it carries out.
    pub targets: Vec<(Partition, Action)>,
    pub detail: Detail,
}
