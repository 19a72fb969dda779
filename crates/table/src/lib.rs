//! The destination contract, with Delta Lake and MaxCompute behind it.

mod contract;
mod error;
mod staging;

pub use contract::{Outcome, Table, Warehouse, Writer};
pub use error::{Error, Result};
pub use staging::{Action, Commit, Detail, Mark, Receipt, Shard, Ticket};
