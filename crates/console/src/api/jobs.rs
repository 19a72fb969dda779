//! Published jobs: looking at them and steering them.

use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use kakehi_job::{Connect, Job, Window};
use kakehi_service::{
    DirtyList, Home, JobStatus, Publication, Replayed, Result, SyncOptions, Verdict, Version,
    instant,
};
use serde::{Deserialize, Serialize};

use super::Answer;

const DIRTY_RECORDS_SHOWN: usize = 50;

pub(super) fn routes() -> Router<Home> {
    let job = Router::new()
        .route("/", get(one))
        .route("/versions", get(versions))
        .route("/difference", get(difference))
        .route("/dirty", get(dirty))
        .route("/pause", post(pause))
        .route("/resume", post(resume))
        .route("/remove", post(remove))
        .route("/rollback", post(roll_back))
        .route("/run", post(run))
        .route("/backfill", post(backfill))
        .route("/verify", post(verify))
        .route("/replay", post(replay));
    Router::new()
        .route("/jobs", get(all))
        .nest("/jobs/{name}", job)
}

type Name = Path<String>;

#[derive(Serialize)]
struct Detail {
    #[serde(flatten)]
    status: JobStatus,
    text: String,
    /// When its first version was published.
    published_at: Option<i64>,
    /// Where its table is, if that has a name.
    datasource: Option<String>,
}

#[derive(Deserialize)]
struct Cycle {
    at: i64,
}

#[derive(Deserialize)]
struct Between {
    from: i64,
    to: i64,
}

#[derive(Deserialize)]
struct Target {
    version: i64,
}

async fn all(State(home): State<Home>) -> Answer<Vec<JobStatus>> {
    Ok(Json(home.jobs().await?))
}

async fn one(State(home): State<Home>, Path(name): Name) -> Answer<Detail> {
    let status = home.job_status(&name).await?;
    let text = home.version(&name, status.job.version).await?.text.text;
    // A job that no longer fits kakehi.toml must still open, to be mended.
    let store = definition(&home, &name)
        .await
        .map(|job| job.destination.datasource);
    Ok(Json(Detail {
        status,
        text,
        published_at: home
            .version(&name, 1)
            .await
            .ok()
            .map(|first| first.created_at),
        datasource: match store {
            Ok(Connect::Named(name)) => Some(name),
            _ => None,
        },
    }))
}

async fn definition(home: &Home, name: &str) -> Result<Job> {
    let job = home.published(name).await?;
    Ok(job.file.definition(&job.text.parameters)?)
}

async fn versions(State(home): State<Home>, Path(name): Name) -> Answer<Vec<Version>> {
    Ok(Json(home.versions(&name).await?))
}

async fn difference(
    State(home): State<Home>,
    Path(name): Name,
    Query(between): Query<Between>,
) -> Answer<String> {
    Ok(Json(
        home.difference(&name, between.from, between.to).await?,
    ))
}

async fn dirty(State(home): State<Home>, Path(name): Name) -> Answer<DirtyList> {
    let job = definition(&home, &name).await?;
    Ok(Json(home.dirty_list(&job, DIRTY_RECORDS_SHOWN).await?))
}

async fn pause(State(home): State<Home>, Path(name): Name) -> Answer<()> {
    Ok(Json(home.pause(&name).await?))
}

async fn resume(State(home): State<Home>, Path(name): Name) -> Answer<()> {
    Ok(Json(home.resume(&name).await?))
}

async fn remove(State(home): State<Home>, Path(name): Name) -> Answer<()> {
    Ok(Json(home.remove(&name).await?))
}

async fn roll_back(
    State(home): State<Home>,
    Path(name): Name,
    Json(target): Json<Target>,
) -> Answer<Publication> {
    Ok(Json(home.roll_back(&name, Some(target.version)).await?))
}

async fn run(State(home): State<Home>, Path(name): Name, Json(cycle): Json<Cycle>) -> Answer<i64> {
    Ok(Json(home.start_run(&name, instant(cycle.at)?).await?))
}

async fn backfill(
    State(home): State<Home>,
    Path(name): Name,
    Json(span): Json<Window>,
) -> Answer<i64> {
    Ok(Json(home.start_backfill(&name, span).await?))
}

async fn verify(
    State(home): State<Home>,
    Path(name): Name,
    Json(cycle): Json<Cycle>,
) -> Answer<Verdict> {
    let job = home.published(&name).await?;
    let job = job
        .file
        .resolve(&job.text.parameters, Some(instant(cycle.at)?))?;
    Ok(Json(home.verify(&job, &SyncOptions::default()).await?))
}

async fn replay(State(home): State<Home>, Path(name): Name) -> Answer<Replayed> {
    let job = definition(&home, &name).await?;
    // In a task of its own, so that closing the page does not stop it between two commits.
    let replay = async move { home.dirty_replay(&job, &SyncOptions::default()).await };
    Ok(Json(tokio::spawn(replay).await??))
}
