//! `kakehi serve`

use std::num::NonZeroUsize;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use kakehi_job::duration;
use kakehi_server::{Metrics, Purpose, Site};
use kakehi_service::{Error, Home, Result, Scheduler, SchedulerOptions};

use crate::context::Context;
use crate::listen::ListenArgs;

const USUAL_PORT: u16 = 8470;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi serve
  kakehi serve --max-runs 16 --listen 0.0.0.0:8470 --tokens tokens.toml

It listens on 127.0.0.1:8470 unless told otherwise. On SIGTERM it stops its runs, and the next \
start makes them again.")]
pub struct Args {
    /// How many runs may be under way at once
    #[arg(long, value_name = "N", default_value = "4")]
    max_runs: NonZeroUsize,

    /// How long a run's record and log are kept
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = duration::parse)]
    keep_runs: Duration,

    #[command(flatten)]
    listen: ListenArgs,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let options = SchedulerOptions {
        slots: args.max_runs.get(),
        keep_runs: args.keep_runs,
    };
    let stop = kakehi_server::stop_on_signal().map_err(Error::failed)?;
    home.store().await?;
    let server = args.listen.bind(USUAL_PORT, Purpose::Operating).await?;
    let router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state((home.clone(), server.metrics().clone()))
        .merge(kakehi_console::router(home.clone()));

    let scheduler = async {
        let _stop_the_listener_too = stop.drop_guard_ref();
        Scheduler::new(home, options).run(stop.clone()).await
    };
    let (scheduled, ()) = tokio::join!(scheduler, server.serve(Site::new(router), stop.clone()));
    scheduled
}

/// Anybody may ask, so the answer does not say what is wrong; the log does.
async fn ready(State((home, _)): State<(Home, Metrics)>) -> impl IntoResponse {
    match home.reach_state().await {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the state cannot be reached\n",
        ),
    }
}

async fn metrics(State((home, listener)): State<(Home, Metrics)>) -> impl IntoResponse {
    match home.metrics().await {
        Ok(jobs) => Ok((
            [(CONTENT_TYPE, Metrics::CONTENT_TYPE)],
            jobs + &listener.encode(),
        )),
        Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
    }
}
