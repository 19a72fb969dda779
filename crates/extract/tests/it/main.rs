//! Records through an extractor that a job file set up.
#![allow(clippy::panic, clippy::unwrap_used)]

mod avro;
mod fields;
mod inference;
mod loader;
mod manual;
mod nested;
mod protobuf;
mod scanner;
mod values;
