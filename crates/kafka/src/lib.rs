//! Kafka clients: Java-style properties, key stores, the producer and the range reader.

mod connection;
mod ffi;
mod mock;
mod offset;
mod produce;
mod properties;
mod read;
mod security;
mod trouble;

pub use connection::{Connection, ConnectionError};
pub use ffi::message::Message;
pub use mock::{MockError, MockKafka};
pub use offset::{Extent, KafkaPartition, Offset, OffsetRange, TopicIdentity};
pub use produce::{Ack, Delivery, Outcome, Producer, Record, SendError, SendErrorKind};
pub use properties::{ConfigError, Properties, Role, Setting, Settings};
pub use read::{Batch, Loss, OwnedRecord, ReadError, Reader, Topic, list_topics};
pub use trouble::Trouble;
