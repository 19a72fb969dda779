//! The destination contract on every back end, and what is particular to each.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[macro_use]
mod contract;
mod delta_commits;
mod delta_upkeep;
mod delta_values;
mod delta_writer;
mod gateway;
mod loading;
mod maxcompute;
mod stores;
