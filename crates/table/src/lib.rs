//! The destination contract, with Delta Lake and MaxCompute behind it.

mod by_row;
mod contract;
pub mod delta;
mod error;
pub mod maxcompute;
mod staging;

pub use by_row::by_row;
pub use contract::{Outcome, Table, Warehouse, Writer};
pub use error::{Error, Result};
pub use staging::{Action, Commit, Detail, Mark, Receipt, Shard, Ticket};
