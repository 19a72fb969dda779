//! Queries over tables that the Delta Lake back end wrote.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod formats;
mod queries;
mod restrictions;
mod shop;
