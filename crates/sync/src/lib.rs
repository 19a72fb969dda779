//! Loads a window of a topic into a table partition.
//!
//! A sync is always three steps. *Plan* decides what to read and cuts it into shards. *Work* loads
//! one shard into staged files that no reader sees. *Commit* saves an intent, makes the shards
//! visible, and updates the ledger. What must hold throughout is in `rules`, as pure functions.

mod backfill;
mod book;
mod commit;
mod constants;
mod dirty;
mod engine;
mod error;
mod failpoint;
mod intent;
mod log;
mod offsets;
mod order;
mod pace;
mod planning;
mod progress;
mod reset;
mod rules;
mod stage;
mod summary;
mod survey;
mod tables;
mod verify;
mod work;

pub use backfill::{Backfill, Skipped};
pub use book::{ledger_key, loads, pending_runs};
pub use constants::Constants;
pub use dirty::{DirtyList, DirtyRecord, Purge, Purged, ReasonCount, Replayed};
pub use engine::{Engine, Options};
pub use error::{Error, Result};
pub use log::{ByPartition, KafkaLog, Log, Sink};
pub use offsets::Offsets;
pub use order::{Order, Report};
pub use progress::{Progress, Snapshot};
pub use reset::Reset;
pub use rules::{Coverage, Gap, Load, Refusal, Region, Rejected};
pub use summary::{ChangedPartition, Displaced, ReadRange, Span, Status, Summary};
pub use tables::shape;
pub use verify::{Difference, Verdict};
