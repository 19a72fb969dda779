//! Runs: their list, their detail, and stopping and repeating them.

use std::collections::HashMap;

use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use kakehi_job::describe_zone;
use kakehi_service::{Home, Run, RunDetail, RunFilter};
use serde::Serialize;

use super::Answer;

const MOST_RUNS: u32 = 500;

pub(super) fn routes() -> Router<Home> {
    Router::new()
        .route("/runs", get(all))
        .route("/runs/{id}", get(one))
        .route("/runs/{id}/stop", post(stop))
        .route("/runs/{id}/rerun", post(rerun))
        .route("/runs/{id}/dismiss", post(dismiss))
}

/// A run, with the zone that its times are shown in.
#[derive(Serialize)]
struct Zoned<T> {
    #[serde(flatten)]
    run: T,
    timezone: String,
}

/// That of the run's own text: a trial's job is not published, and a version may differ.
async fn zone_of(home: &Home, run: &Run) -> String {
    let text = match run.version {
        Some(number) => home
            .version(&run.job, number)
            .await
            .ok()
            .map(|version| version.text),
        None => home.run(run.id).await.ok().and_then(|detail| detail.draft),
    };
    let job = text.and_then(|text| home.parse_job(text, None).ok());
    job.map_or_else(
        || "UTC".to_owned(),
        |job| describe_zone(job.file.timezone()),
    )
}

async fn all(
    State(home): State<Home>,
    Query(mut filter): Query<RunFilter>,
) -> Answer<Vec<Zoned<Run>>> {
    filter.limit = filter.limit.min(MOST_RUNS);
    let mut zones: HashMap<_, String> = HashMap::new();
    let mut runs = Vec::new();
    for run in home.runs(&filter).await? {
        let text = (run.job.clone(), run.version.ok_or(run.id));
        let timezone = match zones.get(&text) {
            Some(known) => known.clone(),
            None => zone_of(&home, &run).await,
        };
        zones.insert(text, timezone.clone());
        runs.push(Zoned { run, timezone });
    }
    Ok(Json(runs))
}

async fn one(State(home): State<Home>, Path(id): Path<i64>) -> Answer<Zoned<RunDetail>> {
    let run = home.run(id).await?;
    let timezone = zone_of(&home, &run.run).await;
    Ok(Json(Zoned { run, timezone }))
}

async fn stop(State(home): State<Home>, Path(id): Path<i64>) -> Answer<()> {
    Ok(Json(home.stop_run(id).await?))
}

async fn rerun(State(home): State<Home>, Path(id): Path<i64>) -> Answer<i64> {
    Ok(Json(home.rerun(id).await?))
}

async fn dismiss(State(home): State<Home>, Path(id): Path<i64>) -> Answer<()> {
    Ok(Json(home.dismiss_run(id).await?))
}
