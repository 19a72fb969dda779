//! One method for each command, over a home folder.
//!
//! Every method of [`Home`] returns plain values, so the commands and the console share them.

mod browse;
mod check;
mod convert;
mod ddl;
mod demo;
mod dirty;
mod error;
mod home;
mod init;
mod ledger;
mod maxcompute;
mod preview;
mod published;
mod registry;
mod scheduler;
mod schemas;
mod shards;
pub mod sql;
mod sync;
mod vacuum;
mod warehouse;

pub use browse::DataSourceName;
pub use check::{CheckOptions, CheckStep, Checkup};
pub use convert::{ConvertOptions, Converted, ConvertedFile};
pub use ddl::QueryEngine;
pub use demo::Demo;
pub use dirty::{DirtyList, DirtyRecord};
pub use error::{Error, Result};
pub use home::Home;
pub use init::{InitOptions, Proposal, SampledRecord};
pub use kakehi_sync::{
    Backfill, ChangedPartition, Difference, Options as SyncOptions, Progress, Purge, Purged,
    ReasonCount, Replayed, Reset, Skipped, Snapshot, Span, Status, Summary, Verdict,
};

pub use preview::{Preview, PreviewColumn, PreviewCounts, PreviewDirty, PreviewOptions};
pub use published::*;
pub use scheduler::{Scheduler, SchedulerOptions, follow_scheduler};
pub use shards::{PlanFiles, Planned, Worked};
pub use vacuum::{VacuumOptions, Vacuumed};
