//! One page of a job's calendar.

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use jiff::{SignedDuration, Timestamp};
use kakehi_job::Window;
use kakehi_service::{CalendarWindow, Error, Home, instant};
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::pages::Unit;

pub(super) fn routes() -> Router<Home> {
    Router::new().route("/jobs/{name}/calendar", get(calendar))
}

#[derive(Deserialize)]
struct Wanted {
    /// A time in the page's last row; now, when not given.
    time: Option<i64>,
}

#[derive(Default, Serialize)]
struct Calendar {
    unit: Option<Unit>,
    rows: Vec<Row>,
    /// The `time` of the neighbouring pages.
    earlier: Option<i64>,
    later: Option<i64>,
}

#[derive(Serialize)]
struct Row {
    start: i64,
    windows: Vec<CalendarWindow>,
}

async fn calendar(
    State(home): State<Home>,
    Path(name): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Answer<Calendar> {
    let job = home.published(&name).await?;
    let now = Timestamp::now();
    let latest = job.file.previous_slot(&job.text.parameters, now)?;
    let Some(sample) = latest.and_then(|slot| slot.window) else {
        return Ok(Json(Calendar::default()));
    };
    let length = sample.end - sample.start;
    let unit = Unit::for_windows_of(SignedDuration::from_millis(length));
    let time = wanted
        .time
        .map(instant)
        .transpose()?
        .unwrap_or(now)
        .min(now);
    let edges = unit.page(time, job.file.timezone()).map_err(Error::usage)?;
    let edges: Vec<i64> = edges.into_iter().map(Timestamp::as_millisecond).collect();
    let (start, end) = (edges[0], edges[edges.len() - 1]);

    // A window is shown in the row where it starts, and may end after the page.
    let span = Window {
        start,
        end: end + 2 * length,
    };
    let mut windows = home.calendar(&name, span).await?.into_iter().peekable();
    let mut row = |edges: &[i64]| {
        let starts_here =
            |next: &CalendarWindow| next.cycle.window.is_some_and(|next| next.start < edges[1]);
        Row {
            start: edges[0],
            windows: std::iter::from_fn(|| windows.next_if(starts_here)).collect(),
        }
    };
    let last_row = end - edges[edges.len() - 2];
    Ok(Json(Calendar {
        unit: Some(unit),
        rows: edges.windows(2).map(&mut row).collect(),
        earlier: Some(start - 1),
        later: (end <= now.as_millisecond()).then_some(end + (end - start) - last_row / 2),
    }))
}
