//! The JSON API. Times are epoch milliseconds, and a failure is `{ "message": ... }`.

mod calendar;
mod draft;
mod jobs;
mod runs;
mod sources;
mod sql;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};

use kakehi_service::{Error, Home};
use serde_json::json;

pub(crate) fn routes() -> Router<Home> {
    Router::new()
        .merge(calendar::routes())
        .merge(draft::routes())
        .merge(jobs::routes())
        .merge(runs::routes())
        .merge(sources::routes())
        .merge(sql::routes())
}

type Answer<T> = Result<Json<T>, Failure>;

struct Failure(Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Error::Usage(_) => StatusCode::BAD_REQUEST,
            Error::Refused(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(json!({ "message": self.0.to_string() }))).into_response()
    }
}
