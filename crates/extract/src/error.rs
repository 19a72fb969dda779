//! The two ways to fail: a record is dirty, or the run cannot go on.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Far above what brokers accept, and low enough that positions fit 32 bits after decoding.
pub(crate) const MAX_RECORD_BYTES: usize = 256 << 20;

/// Stops the run. What is wrong with one record is a [`Reason`] instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Job(#[from] kakehi_job::Error),
    /// The job asks for something that no record could satisfy.
    #[error("{0}")]
    Mapping(String),
    /// A schema is missing or cannot be understood.
    #[error("{0}")]
    Schema(String),
    /// The registry gave no answer. A later run may succeed.
    #[error("{0}")]
    Registry(String),
    #[error("the stored headers of a record cannot be read: {0}")]
    Headers(String),
    #[error("the columns do not make a batch: {0}")]
    Arrow(#[from] arrow::error::ArrowError),
}

impl Error {
    /// Whether the job has to be mended before a run can succeed.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Job(_) | Self::Mapping(_))
    }
}

/// Why a record is dirty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    /// None when the record as a whole cannot be read.
    pub column: Option<String>,
    pub message: String,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(f, "{column}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Boxed, so that a result on the hot path fits a register.
#[derive(Debug)]
pub(crate) enum Failure {
    Dirty(Box<Reason>),
    Fatal(Box<Error>),
}

impl Failure {
    #[cold]
    pub(crate) fn dirty(message: impl fmt::Display) -> Self {
        Self::Dirty(Box::new(Reason {
            column: None,
            message: message.to_string(),
        }))
    }

    pub(crate) fn too_large(subject: &str) -> Self {
        let megabytes = MAX_RECORD_BYTES >> 20;
        Self::dirty(format_args!("{subject} larger than {megabytes} MB"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(Box::new(error))
    }
}
