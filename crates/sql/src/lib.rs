//! SQL queries over the tables. They only read: rows get into a table through a sync.

mod cells;
mod error;
mod pruning;
mod query;
mod render;
mod rows;
mod statement;

pub use error::{Error, Result};
pub use query::query;
pub use render::Format;
pub use rows::{Column, Limits, Page, Rows};
pub use statement::check_restricted;
