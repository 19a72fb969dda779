use std::path::PathBuf;

/// Why the state could not be read or changed. No message holds the URL's password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the state URL is not valid: {0}. Write postgres://USER:PASSWORD@HOST/DATABASE, with \
         characters such as / # ? in the password percent-encoded, or sqlite:PATH"
    )]
    Url(String),

    #[error("cannot make the state folder {}: {cause}", path.display())]
    Folder {
        path: PathBuf,
        cause: std::io::Error,
    },

    #[error("cannot open the state at {location}: {cause}")]
    Open { location: String, cause: String },

    #[error(
        "the state at {location} was written by a newer kakehi (its layout is {found}, and this \
         release knows up to {known}); nothing was changed. Upgrade kakehi"
    )]
    Newer {
        location: String,
        found: i64,
        known: i64,
    },

    #[error("{name} is in use by {holder}; try again when that has finished")]
    Held { name: String, holder: String },

    #[error(
        "the lock on {name} ran out and another process took it; this one saves nothing more. \
         The process was suspended, or could not reach the state, for too long"
    )]
    LeaseLost { name: String },

    #[error("the state holds a value that this release cannot read: {0}")]
    Malformed(String),

    #[error("the state database failed: {0}")]
    Database(sqlx::Error),
}

// Not `#[from]`: sqlx repeats its own source in its message, and a chain would print it thrice.
impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        Self::Database(cause)
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::Malformed(cause.to_string())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
