//! The configured data sources, with their topics and tables. Only names come in.

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use kakehi_job::{Connect, Format, TableSchema, describe_zone};
use kakehi_service::{DataSourceName, Home, InitOptions, Proposal};
use serde::{Deserialize, Serialize};

use super::Answer;

pub(super) fn routes() -> Router<Home> {
    Router::new()
        .route("/home", get(settings))
        .route("/sources/{source}/topics", get(topics))
        .route("/sources/{source}/topics/{topic}", get(sample))
        .route("/sources/{source}/tables", get(tables))
        .route("/sources/{source}/tables/{table}", get(table))
}

#[derive(Serialize)]
struct Settings {
    /// What a new job starts with.
    timezone: String,
    sources: Vec<DataSourceName>,
}

#[derive(Deserialize)]
struct Reading {
    /// Found from the records when not given.
    format: Option<Format>,
}

async fn settings(State(home): State<Home>) -> Json<Settings> {
    Json(Settings {
        timezone: describe_zone(&home.config().zone()),
        sources: home.datasources(),
    })
}

async fn topics(State(home): State<Home>, Path(source): Path<String>) -> Answer<Vec<String>> {
    Ok(Json(home.topics(&source).await?))
}

async fn sample(
    State(home): State<Home>,
    Path((source, topic)): Path<(String, String)>,
    Query(reading): Query<Reading>,
) -> Answer<Proposal> {
    let mut options = InitOptions::new(Connect::Named(source), topic);
    options.format = reading.format;
    Ok(Json(home.init(options).await?))
}

async fn tables(State(home): State<Home>, Path(source): Path<String>) -> Answer<Vec<String>> {
    Ok(Json(home.tables(Some(&source)).await?))
}

async fn table(
    State(home): State<Home>,
    Path((source, table)): Path<(String, String)>,
) -> Answer<Option<TableSchema>> {
    Ok(Json(home.table_schema(&source, &table).await?))
}
