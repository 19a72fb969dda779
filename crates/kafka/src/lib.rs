//! Kafka clients: Java-style properties, key stores, the producer and the range reader.

mod offset;

pub use offset::{Extent, KafkaPartition, Offset, OffsetRange, TopicIdentity};
