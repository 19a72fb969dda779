//! A failure, whichever face it is to be told in, and the status that it goes out under.

use axum::http::StatusCode;
use kakehi_server::Refusal;
use serde::Serialize;

use crate::{Outcome, SendError, SendErrorKind};

#[derive(Clone, Debug, Serialize)]
pub(super) struct Fault {
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(rename = "error")]
    pub code: &'static str,
    pub message: String,
    pub outcome: Outcome,
}

impl Fault {
    pub fn invalid(message: impl Into<String>) -> Self {
        Refusal::invalid(message).into()
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported", message).into()
    }

    /// Logs the fault. The message of a bad request is left out, as it may quote the payload.
    pub fn logged(&self) -> &Self {
        let (status, outcome) = (self.status.as_u16(), self.outcome.as_str());
        match self.code {
            "invalid" => tracing::info!(status, error = self.code, outcome, "refused a request"),
            error => tracing::warn!(status, error, outcome, "{}", self.message),
        }
        self
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self {
            status: refusal.status,
            code: refusal.code,
            message: refusal.message,
            outcome: Outcome::NotWritten,
        }
    }
}

impl From<SendError> for Fault {
    fn from(error: SendError) -> Self {
        let status = match (error.outcome, error.kind) {
            (Outcome::Unknown, _) => StatusCode::INTERNAL_SERVER_ERROR,
            (_, SendErrorKind::Invalid) => StatusCode::BAD_REQUEST,
            (_, SendErrorKind::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
            (_, SendErrorKind::Forbidden) => StatusCode::FORBIDDEN,
            (_, SendErrorKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
            (_, SendErrorKind::UnknownTopic | SendErrorKind::UnknownPartition) => {
                StatusCode::NOT_FOUND
            }
        };
        Self {
            status,
            code: error.kind.as_str(),
            message: error.message,
            outcome: error.outcome,
        }
    }
}

/// The fault that stands for a batch, if any record failed. Its status is 500 unless nothing at
/// all was written, because every other failure status invites a resend of the whole batch.
pub(super) fn of_batch<T>(results: &[Result<T, Fault>]) -> Option<Fault> {
    let faults = || results.iter().filter_map(|result| result.as_ref().err());
    let mut fault = faults().next()?.clone();
    let unwritten = faults().filter(|f| f.outcome == Outcome::NotWritten);
    if unwritten.count() < results.len() {
        fault.status = StatusCode::INTERNAL_SERVER_ERROR;
        fault.outcome = Outcome::Unknown;
    }
    fault.logged();
    Some(fault)
}
