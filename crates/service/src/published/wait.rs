//! Waiting for a window, on behalf of the jobs downstream.

use std::time::Duration;

use jiff::Timestamp;
use kakehi_job::duration;
use tokio::time::Instant;

use super::{CalendarWindow, JobVersion, Occurrence, WindowState, now};
use crate::{Error, Home, Result};

const ASK_EVERY: Duration = Duration::from_millis(500);

impl Home {
    /// Returns once the cycle scheduled for `at`, or else the newest that is due, is loaded and
    /// complete. Fails as soon as that cannot come about without somebody's help.
    pub async fn wait(
        &self,
        job: &JobVersion,
        at: Option<Timestamp>,
        timeout: Option<Duration>,
    ) -> Result<CalendarWindow> {
        let began = Instant::now();
        let at = at.map(Timestamp::as_millisecond);
        let newest = || job.cycle_up_to(now()).ok().flatten().map(|cycle| cycle.at);
        let at = at.or_else(newest).unwrap_or_else(now);
        let resolved = job.resolve(Some(at))?;
        let cycle = Occurrence {
            at,
            window: resolved.window(),
            partition: resolved.destination.partition.to_string(),
        };
        let subject = format!("{}: {}", job.name(), job.describe(Some(at), cycle.window));
        loop {
            let window = self
                .window_states(job, vec![cycle.clone()])
                .await?
                .remove(0);
            if window.tally.complete {
                return Ok(window);
            }
            match (window.state, window.problem, window.run) {
                (WindowState::Incomplete, Some(doubt), _) => {
                    return Err(Error::failed(format!("{subject} is not complete: {doubt}")));
                }
                (WindowState::Failed, error, Some(run)) => {
                    let end =
                        error.map_or("was stopped".to_owned(), |error| format!("failed: {error}"));
                    return Err(Error::failed(format!(
                        "{subject} is not loaded, and waits for `kakehi runs rerun {run}`. That run {end}"
                    )));
                }
                _ => {}
            }
            if let Some(timeout) = timeout.filter(|timeout| began.elapsed() >= *timeout) {
                return Err(Error::failed(format!(
                    "{subject} is not complete after {}: {}",
                    duration::describe(timeout),
                    standing(window.state)
                )));
            }
            tokio::time::sleep(ASK_EVERY).await;
        }
    }
}

fn standing(state: WindowState) -> &'static str {
    match state {
        WindowState::Future => "its scheduled time has not come",
        WindowState::Queued => "its run is queued",
        WindowState::Running => "its run is under way",
        WindowState::Incomplete => {
            "it was loaded before its end or behind an open transaction, and a later run fills it"
        }
        _ => "nothing has loaded it; see that `kakehi serve` is running and the job is not paused",
    }
}
