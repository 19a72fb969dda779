//! The dirty store: the table `<table>__dirty`, and what users do with it.

mod commands;
mod list;
mod rewrite;
pub(crate) mod store;

pub use commands::{Purged, Replayed};
pub use list::{DirtyList, ReasonCount};
pub use rewrite::Purge;
pub(crate) use rewrite::Rewrite;
pub use store::DirtyRecord;
