//! Why a run failed.

use crate::Refusal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The job does not fit its table.
    #[error(transparent)]
    Job(#[from] kakehi_job::Error),
    /// Going on would lose or repeat records.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Kafka(#[from] kakehi_kafka::ReadError),
    #[error(transparent)]
    Extract(#[from] kakehi_extract::Error),
    #[error(transparent)]
    Table(#[from] kakehi_table::Error),
    #[error(transparent)]
    State(#[from] kakehi_state::Error),
    #[error("cannot arrange the rows: {0}")]
    Arrow(#[from] arrow::error::ArrowError),
    #[error("a worker stopped: {0}")]
    Worker(#[from] tokio::task::JoinError),

    #[error("stopped on request; the table is as it was")]
    Cancelled,

    #[error(
        "{cause}\nThe commit may have been made in part. The next run of this job finishes it \
         first, and loads nothing twice."
    )]
    Unfinished { cause: Box<Error> },

    #[error("the rows are committed, but a `post_sql` statement failed: {0}")]
    PostSql(kakehi_table::Error),
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::State(cause.into())
    }
}
