//! The clients, against Apache Kafka.
#![allow(clippy::panic, clippy::unwrap_used)]

mod read;
mod resends;
