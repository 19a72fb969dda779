//! The dirty store: the table `<table>__dirty`, and what users do with it.

mod list;
mod rewrite;
pub(crate) mod store;

pub use list::{DirtyList, ReasonCount};
pub(crate) use rewrite::Rewrite;
pub use rewrite::{Purge, Purged, Replayed};
pub use store::DirtyRecord;
