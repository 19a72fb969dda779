//! What is sent, and what comes back.

use bytes::Bytes;
use serde::Serialize;

use super::{SendError, SendErrorKind};

/// One record to send. An absent key or value is not the same as an empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub topic: String,
    /// Without one, the key chooses as it does in Java; without a key, records are spread.
    pub partition: Option<i32>,
    pub key: Option<Bytes>,
    /// `None` makes a tombstone.
    pub value: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
    /// Milliseconds since 1970. Without one, the time of sending.
    pub timestamp: Option<i64>,
}

/// Where the broker put a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Ack {
    pub topic: String,
    pub partition: i32,
    /// -1 under `acks=0`, where the broker does not answer.
    pub offset: i64,
    pub timestamp: i64,
}

impl Record {
    pub fn new(topic: impl Into<String>, value: impl Into<Bytes>) -> Self {
        Self {
            topic: topic.into(),
            value: Some(value.into()),
            ..Self::default()
        }
    }

    pub(super) fn check(&self) -> Result<(), SendError> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let problem = if !(1..=249).contains(&self.topic.len()) {
            let length = self.topic.chars().count();
            format!("a topic's name has 1 to 249 characters, and this one has {length}")
        } else if !self.topic.bytes().all(legal) || matches!(self.topic.as_str(), "." | "..") {
            format!(
                "{:?} is no topic name: only A-Z a-z 0-9 . _ - may be used, and not . or .. alone",
                self.topic
            )
        } else if let Some(partition @ ..0) = self.partition {
            format!("partitions are numbered from 0, so there is no partition {partition}")
        } else if let Some(timestamp @ ..=0) = self.timestamp {
            // librdkafka would silently replace 0 by the present time.
            format!("a timestamp must be after the start of 1970, and {timestamp} ms is not")
        } else {
            return Ok(());
        };
        Err(SendError::not_written(SendErrorKind::Invalid, problem))
    }

    /// The size that Java holds against `max.request.size`: the upper bound for a batch of this
    /// one record, before compression (`AbstractRecords.estimateSizeInBytesUpperBound`).
    pub(super) fn size(&self) -> usize {
        const BATCH_AND_RECORD_OVERHEAD: usize = 61 + 21;
        let varint = |number: usize| ((number * 2) | 1).ilog2() as usize / 7 + 1;
        let field = |bytes: Option<&[u8]>| bytes.map_or(1, |b| varint(b.len()) + b.len());
        let header = |(name, value): &(String, Option<Bytes>)| {
            field(Some(name.as_bytes())) + field(value.as_deref())
        };
        BATCH_AND_RECORD_OVERHEAD
            + field(self.key.as_deref())
            + field(self.value.as_deref())
            + varint(self.headers.len())
            + self.headers.iter().map(header).sum::<usize>()
    }
}
