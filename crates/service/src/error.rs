//! Why a command failed.

use std::fmt::Display;
use std::path::Path;

use kakehi_kafka::ReadError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Each crate below explains its own failures in full; this type adds whose fault it is, which
/// decides the exit code, the HTTP status and whether trying again can help.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The call, the job file or the configuration is wrong.
    #[error("{0}")]
    Usage(Cause),
    /// The call is well formed, but the topic, the table or the run that it names does not allow it.
    #[error("{0}")]
    Refused(Cause),
    /// Something broke, or gave no answer.
    #[error("{0}")]
    Failed(Cause),
}

impl Error {
    pub fn usage(cause: impl Into<Cause>) -> Self {
        Self::Usage(cause.into())
    }

    pub fn refused(cause: impl Into<Cause>) -> Self {
        Self::Refused(cause.into())
    }

    pub fn failed(cause: impl Into<Cause>) -> Self {
        Self::Failed(cause.into())
    }

    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_))
    }

    /// The same kind of error, with `context` before its message.
    pub(crate) fn context(self, context: impl Display) -> Self {
        let message = format!("{context}: {self}");
        match self {
            Self::Usage(_) => Self::usage(message),
            Self::Refused(_) => Self::refused(message),
            Self::Failed(_) => Self::failed(message),
        }
    }

    /// A file that the user named cannot be read.
    pub fn unreadable(path: &Path, cause: &std::io::Error) -> Self {
        Self::usage(format!("cannot read {}: {cause}", path.display()))
    }

    pub(crate) fn unwritable(path: &Path, cause: &std::io::Error) -> Self {
        Self::failed(format!("cannot write {}: {cause}", path.display()))
    }
}

/// The innermost cause says the most: "connection refused", "unknown issuer".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().unwrap_or(error).to_string()
}

impl From<kakehi_job::Error> for Error {
    fn from(cause: kakehi_job::Error) -> Self {
        Self::usage(cause)
    }
}

impl From<kakehi_state::Error> for Error {
    fn from(cause: kakehi_state::Error) -> Self {
        match cause {
            kakehi_state::Error::Held { .. } => Self::refused(cause),
            _ => Self::failed(cause),
        }
    }
}

impl From<kakehi_table::Error> for Error {
    fn from(cause: kakehi_table::Error) -> Self {
        match cause {
            kakehi_table::Error::Refused { .. } => Self::refused(cause),
            _ => Self::failed(cause),
        }
    }
}

impl From<kakehi_kafka::ConfigError> for Error {
    fn from(cause: kakehi_kafka::ConfigError) -> Self {
        Self::usage(cause)
    }
}

impl From<ReadError> for Error {
    fn from(cause: ReadError) -> Self {
        match cause {
            ReadError::InvalidName(_)
            | ReadError::UnknownTopic { .. }
            | ReadError::UnknownPartition { .. }
            | ReadError::Denied { .. } => Self::refused(cause),
            _ => Self::failed(cause),
        }
    }
}

impl From<kakehi_extract::Error> for Error {
    fn from(cause: kakehi_extract::Error) -> Self {
        match cause {
            _ if cause.is_usage() => Self::usage(cause),
            kakehi_extract::Error::Schema(_) => Self::refused(cause),
            _ => Self::failed(cause),
        }
    }
}

impl From<kakehi_sql::Error> for Error {
    fn from(cause: kakehi_sql::Error) -> Self {
        use kakehi_maxcompute::Error::{Invalid, Sql};
        match cause {
            _ if cause.is_usage() => Self::usage(cause),
            kakehi_sql::Error::Table(cause) => cause.into(),
            kakehi_sql::Error::Limit(_) | kakehi_sql::Error::Value(_) => Self::refused(cause),
            kakehi_sql::Error::Failed(ref inner)
                if matches!(inner.downcast_ref(), Some(Sql { .. } | Invalid(_))) =>
            {
                Self::refused(cause)
            }
            _ => Self::failed(cause),
        }
    }
}

impl From<kakehi_sync::Error> for Error {
    fn from(cause: kakehi_sync::Error) -> Self {
        match cause {
            kakehi_sync::Error::Job(cause) => cause.into(),
            kakehi_sync::Error::Extract(cause) => cause.into(),
            kakehi_sync::Error::Kafka(cause) => cause.into(),
            kakehi_sync::Error::Table(cause) => cause.into(),
            kakehi_sync::Error::State(cause) => cause.into(),
            kakehi_sync::Error::Refused(_) => Self::refused(cause),
            _ => Self::failed(cause),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::failed(cause)
    }
}
