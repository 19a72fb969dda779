//! `kakehi sync` and the commands around it, on Apache Kafka: a window loses nothing and repeats
//! nothing, whatever happens to the log, the table or the process.

mod bad_input;
mod bounds;
mod by_row;
mod crashes;
mod dirty;
mod edits;
mod effort;
mod histories;
mod log_changes;
mod modes;
pub mod scene;
mod shards;
mod state;
mod values;
mod verify;
mod windows;
