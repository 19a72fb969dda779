//! Delta Lake tables, in a folder or on an object store.
//!
//! The Delta kernel reads the log and writes checkpoints. Commits are made here, because delta-rs's
//! own retry misses a rival overwrite of one partition and accepts a repeated app transaction.

mod checkpoint;
mod commit;
mod compact;
mod define;
mod features;
mod layout;
mod log;
mod queryable;
mod read;
mod schema;
mod store;
mod table;
mod upkeep;
mod version;
mod warehouse;
mod write;

pub use queryable::{Queryable, session_config};
pub use store::{Keys, Location, S3Options};
pub use upkeep::{Vacuum, Vacuumed};
pub use warehouse::{DeltaWarehouse, Settings};
