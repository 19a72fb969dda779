//! Why a query failed.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The query is wrong, or not allowed.
    #[error("{0}")]
    Query(String),

    #[error("the query was stopped: {0}. Narrow it, or run it with `kakehi sql`.")]
    Limit(String),

    /// The query met a value that it cannot work with, such as a divisor of 0.
    #[error("the query failed: {0}")]
    Value(String),

    #[error("the query failed: {0}")]
    Failed(Box<dyn std::error::Error + Send + Sync>),

    #[error(transparent)]
    Table(#[from] kakehi_table::Error),
}

impl Error {
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Query(_))
    }

    /// For what goes wrong before any row is read.
    pub(crate) fn in_query(error: impl Into<DataFusionError>) -> Self {
        Self::Query(error.into().find_root().message().into_owned())
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => {
                Self::Limit("it needs more memory than it may use".to_owned())
            }
            DataFusionError::Plan(_)
            | DataFusionError::SchemaError(..)
            | DataFusionError::NotImplemented(_) => Self::in_query(error),
            root @ DataFusionError::ArrowError(cause, _) if is_about_a_value(cause) => {
                Self::Value(root.message().into_owned())
            }
            root @ DataFusionError::Execution(_) => Self::Value(root.message().into_owned()),
            root => Self::Failed(root.message().into()),
        }
    }
}

fn is_about_a_value(error: &ArrowError) -> bool {
    use ArrowError::{ArithmeticOverflow, CastError, DivideByZero, ParseError};
    matches!(
        error,
        ArithmeticOverflow(_) | CastError(_) | DivideByZero | ParseError(_)
    )
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Failed(error.into())
    }
}
