//! How far a run has come, for whoever watches it from another thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Progress {
    total: AtomicU64,
    records: AtomicU64,
    bytes: AtomicU64,
    cancelled: AtomicBool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The offsets to read, which is an upper bound on the records.
    pub total: u64,
    pub records: u64,
    pub bytes: u64,
}

impl Progress {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            total: self.total.load(Relaxed),
            records: self.records.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
        }
    }

    /// Stops the run with nothing changed, unless it has begun to commit: then it finishes.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    pub(crate) fn expect(&self, offsets: u64) {
        self.total.fetch_add(offsets, Relaxed);
    }

    pub(crate) fn advance(&self, records: u64, bytes: u64) {
        self.records.fetch_add(records, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }
}
