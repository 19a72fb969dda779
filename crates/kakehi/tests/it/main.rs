//! The commands as users run them, against real servers.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod adapter;
mod chaos;
mod cluster;
mod completions;
mod console;
mod convert;
mod demo;
mod formats;
mod init;
mod manual;
mod maxcompute;
mod schedule;
mod sync;
mod tables;
