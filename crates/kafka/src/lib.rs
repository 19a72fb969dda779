//! Kafka clients: Java-style properties, key stores, the producer and the range reader.
#![allow(dead_code)]

mod connection;
mod ffi;
mod offset;
mod properties;
mod security;
mod trouble;

pub use connection::{Connection, ConnectionError};
pub use offset::{Extent, KafkaPartition, Offset, OffsetRange, TopicIdentity};
pub use properties::{ConfigError, Properties, Role, Setting, Settings};
pub use trouble::Trouble;
