use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{KafkaPartition, Offset, OffsetRange};

/// Why a topic could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Client(#[from] crate::ConnectionError),

    #[error(
        "no answer from Kafka at {brokers} in {:.0} s: {cause}. Check the address and the security settings",
        waited.as_secs_f64()
    )]
    Unreachable {
        brokers: String,
        waited: Duration,
        cause: String,
    },

    #[error("Kafka at {brokers} refused the connection: {cause}")]
    Refused { brokers: String, cause: String },

    #[error(
        "{0:?} is not a topic name: Kafka allows 1 to 249 ASCII letters, digits, dots, underscores and hyphens"
    )]
    InvalidName(String),

    #[error(
        "topic {topic} does not exist at {brokers}{}",
        nearest.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default()
    )]
    UnknownTopic {
        topic: String,
        brokers: String,
        nearest: Option<String>,
    },

    #[error("topic {topic} has no partition {partition}: it has {count}, numbered from 0")]
    UnknownPartition {
        topic: String,
        partition: KafkaPartition,
        count: usize,
    },

    #[error("this user may not read topic {topic}; it needs the Read and Describe ACLs on it")]
    Denied { topic: String },

    #[error("{topic}[{partition}]: offsets {range} {loss}")]
    Gone {
        topic: String,
        partition: KafkaPartition,
        range: OffsetRange,
        loss: Loss,
    },

    #[error(
        "topic {topic} was deleted, or replaced by another of that name, while it was being read"
    )]
    Replaced { topic: String },

    #[error("{topic}[{partition}]: the batch at offset {offset} cannot be decoded: {cause}")]
    Corrupt {
        topic: String,
        partition: KafkaPartition,
        offset: Offset,
        cause: String,
    },

    #[error(
        "{topic}[{partition}]: nothing arrived for {:.0} s, with offsets {unread} still to read: {cause}",
        waited.as_secs_f64()
    )]
    Stalled {
        topic: String,
        partition: KafkaPartition,
        unread: OffsetRange,
        waited: Duration,
        cause: String,
    },

    #[error("consumer group {group}: {cause}")]
    Group { group: String, cause: String },

    #[error("topic {topic}: {cause}")]
    Other { topic: String, cause: String },
}

/// Which end of the log lost offsets. Ledgers store it by these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    Expired,
    Truncated,
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Expired => "were deleted by retention before they were read",
            Self::Truncated => {
                "are gone: the log was truncated, as after an unclean leader election"
            }
        })
    }
}
