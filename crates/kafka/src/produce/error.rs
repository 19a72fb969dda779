//! Why a send failed, and whether the record may be in the log all the same.

use std::fmt;

use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr};
use serde::Serialize;

/// The fate of a record whose send failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It is not in the log and never will be, so sending it again makes no duplicate.
    NotWritten,
    /// It reached a broker, or may have, and no answer says that it was dropped.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendErrorKind {
    /// The record is malformed, or its topic does not take such records.
    Invalid,
    TooLarge,
    UnknownTopic,
    UnknownPartition,
    /// An ACL forbids the write.
    Forbidden,
    /// The fault is not the record's, and a later send may succeed.
    Unavailable,
}

/// It never holds any of the record's key, value or headers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {outcome}")]
pub struct SendError {
    pub kind: SendErrorKind,
    pub outcome: Outcome,
    pub message: String,
}

impl SendError {
    pub fn not_written(kind: SendErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            outcome: Outcome::NotWritten,
            message: message.into(),
        }
    }
}

impl SendErrorKind {
    pub(super) fn of(code: RDKafkaRespErr) -> Self {
        match code.into() {
            Code::UnknownTopic | Code::UnknownTopicOrPartition => Self::UnknownTopic,
            Code::UnknownPartition => Self::UnknownPartition,
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Self::TooLarge,
            Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => Self::Forbidden,
            Code::InvalidRecord
            | Code::InvalidTimestamp
            | Code::InvalidTopic
            | Code::InvalidRequiredAcks
            | Code::PolicyViolation
            | Code::UnsupportedCompressionType
            | Code::UnsupportedForMessageFormat => Self::Invalid,
            _ => Self::Unavailable,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::TooLarge => "too_large",
            Self::UnknownTopic => "unknown_topic",
            Self::UnknownPartition => "unknown_partition",
            Self::Forbidden => "forbidden",
            Self::Unavailable => "unavailable",
        }
    }
}

impl Outcome {
    /// The fate of a record whose last attempt ended in `code`, and that librdkafka believes was
    /// not persisted. It believes that of every error it has no rule for, and of NOT_LEADER,
    /// which a broker also answers when it loses the lead after the append.
    pub(super) fn after(code: RDKafkaRespErr) -> Self {
        let before_any_append = SendErrorKind::of(code) != SendErrorKind::Unavailable
            || code == RDKafkaRespErr::RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD
            || matches!(
                code.into(),
                Code::BrokerTransportFailure
                    | Code::Fatal
                    | Code::InvalidMessage
                    | Code::MessageTimedOut
                    | Code::NotEnoughReplicas
                    | Code::QueueFull
            );
        if before_any_append {
            Self::NotWritten
        } else {
            Self::Unknown
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotWritten => "not_written",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotWritten => "the record was not written",
            Self::Unknown => "the outcome is unknown: the record may have been written",
        })
    }
}
