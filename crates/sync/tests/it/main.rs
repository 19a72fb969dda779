//! The engine against a topic and a warehouse in memory, through random histories.
#![allow(clippy::unwrap_used, clippy::panic)]

mod model;
mod topic;
mod warehouse;
