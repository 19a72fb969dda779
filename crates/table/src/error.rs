//! What can go wrong at a destination.

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is wrong for this table, and repeating it cannot help.
    #[error("table {table}: {reason}")]
    Refused { table: String, reason: String },

    /// The store or the service failed, or holds something that cannot be read.
    #[error("{place}: cannot {doing}: {cause}")]
    Failed {
        place: String,
        doing: String,
        cause: Cause,
    },

    #[error(
        "the saved load is in the form {found}, and this destination needs {expected}. \
         Point the job at the data source that began the load, with the release that began it."
    )]
    ForeignDetail { found: String, expected: String },

    #[error("the saved load is damaged: {0}")]
    Detail(serde_json::Error),

    #[error("cannot arrange the rows: {0}")]
    Arrow(#[from] arrow::error::ArrowError),
}

impl Error {
    pub fn refused(table: &str, reason: impl Into<String>) -> Self {
        Self::Refused {
            table: table.to_owned(),
            reason: reason.into(),
        }
    }

    /// Reads "`place`: cannot `doing`: `cause`".
    pub fn failed(place: impl ToString, doing: &str, cause: impl Into<Cause>) -> Self {
        Self::Failed {
            place: place.to_string(),
            doing: doing.to_owned(),
            cause: cause.into(),
        }
    }
}
