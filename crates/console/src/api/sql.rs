//! Queries, always under the limits that make them fit to run inside the server.

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use kakehi_service::sql::{Format, Limits, Page, Rows};
use kakehi_service::{Home, Result};
use serde::Deserialize;

use super::{Answer, Failure};

const ROWS_SHOWN: usize = 500;

pub(super) fn routes() -> Router<Home> {
    Router::new()
        .route("/sql", post(page))
        .route("/sql/csv", post(csv))
}

#[derive(Deserialize)]
struct Question {
    query: String,
    datasource: Option<String>,
}

impl Question {
    async fn ask(&self, home: &Home) -> Result<Rows> {
        let limits = Some(Limits::default());
        home.sql(&self.query, self.datasource.as_deref(), limits)
            .await
    }
}

async fn page(State(home): State<Home>, Json(question): Json<Question>) -> Answer<Page> {
    Ok(Json(question.ask(&home).await?.page(ROWS_SHOWN).await?))
}

/// A query that fails part of the way breaks the connection, so a short file is never saved.
async fn csv(
    State(home): State<Home>,
    Json(question): Json<Question>,
) -> Result<impl IntoResponse, Failure> {
    let lines = question.ask(&home).await?.render(Format::Spreadsheet);
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"query.csv\""),
    ];
    Ok((headers, Body::from_stream(lines)))
}
