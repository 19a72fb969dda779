//! What kakehi remembers between runs: ledgers, locks, published jobs and their runs.
//!
//! The same SQL runs on SQLite, the default, and on PostgreSQL, which lets several machines share
//! the state. Times are epoch milliseconds, and but for leases they are passed in.

mod error;
mod history;
mod jobs;
mod lease;
mod ledger;
mod migrate;
mod notices;
mod presence;
mod queue;
mod run;
mod store;
mod versions;
mod work;

pub use error::Error;
pub use history::{RunDetail, RunFilter};
pub use jobs::{Cursor, JobRecord, Totals};
pub use lease::{LEASE_TERM, Lease, this_process};
pub use ledger::{EntryChange, EntryKind, LedgerKey};
pub use notices::Notice;
pub use queue::{Advance, Waiting};
pub use run::{NewRun, Run, RunKind, RunStatus, Tally};
pub use store::Store;
pub use versions::{JobText, NewVersion, Outline, Version};
pub use work::{Directive, Ending, Report};
