//! Why a command failed.

use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Each crate below explains its own failures in full; this type adds whose fault it is, which
/// decides the exit code and whether trying again can help.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The call, the job file or the configuration is wrong.
    #[error("{0}")]
    Usage(Cause),
    /// The run failed or was refused.
    #[error("{0}")]
    Failed(Cause),
}

impl Error {
    pub fn usage(cause: impl Into<Cause>) -> Self {
        Self::Usage(cause.into())
    }

    pub fn failed(cause: impl Into<Cause>) -> Self {
        Self::Failed(cause.into())
    }

    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_))
    }

    /// A file that the user named cannot be read.
    pub(crate) fn unreadable(path: impl Into<PathBuf>, cause: &std::io::Error) -> Self {
        Self::usage(format!("cannot read {}: {cause}", path.into().display()))
    }
}

impl From<kakehi_job::Error> for Error {
    fn from(cause: kakehi_job::Error) -> Self {
        Self::usage(cause)
    }
}

impl From<kakehi_state::Error> for Error {
    fn from(cause: kakehi_state::Error) -> Self {
        Self::failed(cause)
    }
}

impl From<kakehi_table::Error> for Error {
    fn from(cause: kakehi_table::Error) -> Self {
        Self::failed(cause)
    }
}

impl From<kakehi_kafka::ConfigError> for Error {
    fn from(cause: kakehi_kafka::ConfigError) -> Self {
        Self::usage(cause)
    }
}

impl From<kakehi_kafka::ReadError> for Error {
    fn from(cause: kakehi_kafka::ReadError) -> Self {
        Self::failed(cause)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::failed(cause)
    }
}
