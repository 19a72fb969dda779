//! The promise, as pure functions: no broker, table, store or clock is touched here.
//!
//! Between commits, every committed record below the frontier whose window is loaded is in that
//! window's partition or in the dirty store, exactly once. The other records wait in Kafka.
//!
//! A run turns a [`Situation`] into a [`Plan`], passes each record through a [`Sorter`], and gives
//! the [`Tally`] to [`settle`], which says how the ledger changes.

mod frontier;
mod ledger;
mod notes;
mod plan;
mod ranges;
mod refusal;
mod route;
mod settle;
mod tally;
mod windows;

pub(crate) use frontier::{Sight, readable};
pub use ledger::{Coverage, Gap, Load, Region};
pub(crate) use ledger::{Fingerprint, Head, Position, Resumption, Source};
pub(crate) use notes::Note;
pub(crate) use plan::{Asked, Divert, Plan, Situation, Takes, Target, known_rows};
pub(crate) use ranges::{bounds, plan_range};
pub use refusal::Refusal;
pub(crate) use route::{Route, Sorter};
pub(crate) use settle::{Change, check_budget, settle};
pub use tally::Rejected;
pub(crate) use tally::{Counts, Fate, Tally};
pub(crate) use windows::{plan_windows, reach};
