//! The adapter against Apache Kafka, as a library and over HTTP.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod faces;
mod faults;
mod guards;
mod java;
mod messages;
mod properties;
mod sasl;
mod sending;
mod support;
mod tls;
mod vendors;
