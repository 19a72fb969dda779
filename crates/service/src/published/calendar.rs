//! The state of each of a job's windows. The ledger says what is loaded, by whatever means, and
//! the runs say what is being done about the rest.

use std::collections::HashMap;

use kakehi_job::Window;
use kakehi_state::{Run, RunKind, RunStatus, Tally};
use kakehi_sync::{Coverage, Load};
use serde::Serialize;

use super::{JobVersion, Occurrence, now};
use crate::{Error, Home, Result};

const MOST_WINDOWS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowState {
    Future,
    Unloaded,
    Queued,
    Running,
    Loaded,
    Incomplete,
    Empty,
    /// Not loaded, and its last run failed or was stopped.
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct CalendarWindow {
    #[serde(flatten)]
    pub cycle: Occurrence,
    pub state: WindowState,
    #[serde(flatten)]
    pub tally: Tally,
    /// Its newest run.
    pub run: Option<i64>,
    /// Why it failed, or why it can never be complete.
    pub problem: Option<String>,
}

impl Home {
    /// The windows of a published job that lie inside `span`, in order. For a job with no
    /// windows, the cycles that are scheduled in it.
    pub async fn calendar(&self, name: &str, span: Window) -> Result<Vec<CalendarWindow>> {
        let job = self.published(name).await?;
        let has_windows = job.cycle(now())?.window.is_some();
        let cycles = if has_windows {
            let slots = job.file.slots(&job.text.parameters, span)?;
            slots.into_iter().map(Occurrence::from).collect()
        } else {
            job.cycles_from(job.cycle_after(span.start.saturating_sub(1))?)
                .take_while(|cycle| !cycle.as_ref().is_ok_and(|cycle| cycle.at >= span.end))
                .take(MOST_WINDOWS + 1)
                .collect::<Result<Vec<_>>>()?
        };
        if cycles.len() > MOST_WINDOWS {
            return Err(Error::usage(format!(
                "that span holds more than {MOST_WINDOWS} windows of {name}; choose a shorter one"
            )));
        }
        self.window_states(&job, cycles).await
    }

    /// One for each of the cycles, which are in order.
    pub(crate) async fn window_states(
        &self,
        job: &JobVersion,
        cycles: Vec<Occurrence>,
    ) -> Result<Vec<CalendarWindow>> {
        let extent = |cycle: &Occurrence| {
            cycle.window.unwrap_or(Window {
                start: cycle.at,
                end: cycle.at + 1,
            })
        };
        let Some((first, last)) = cycles.first().zip(cycles.last()) else {
            return Ok(Vec::new());
        };
        let span = Window {
            start: extent(first).start,
            end: extent(last).end,
        };

        // Runs first: one that ends between the two reads is then seen in the ledger.
        let runs = self.store().await?.runs_in(job.name(), span).await?;
        let mut runs_of: HashMap<_, Vec<Run>> = HashMap::new();
        for run in runs {
            if !matches!(run.kind, RunKind::Trial | RunKind::Backfill) {
                let key = run.window.ok_or(run.scheduled_at);
                runs_of.entry(key).or_default().push(run);
            }
        }
        let resolved = job.resolve(Some(first.at))?;
        let has_ledger = resolved.ledger && first.window.is_some();
        let mut ledger = HashMap::new();
        if has_ledger {
            let loaded = self.loaded_windows(&resolved, span).await?;
            ledger.extend(
                loaded
                    .into_iter()
                    .map(|load| (Some(load.region.span), load)),
            );
        }

        let now = now();
        let states = cycles.into_iter().map(|cycle| {
            let runs = runs_of.get(&cycle.window.ok_or(Some(cycle.at)));
            let runs = runs.map_or(&[][..], Vec::as_slice);
            let loaded = if has_ledger {
                ledger.get(&cycle.window).map(from_ledger)
            } else {
                let run = runs.iter().rfind(|run| run.status == RunStatus::Succeeded);
                run.map(|run| (run.tally, None))
            };
            judge(cycle, loaded, runs.last(), now)
        });
        Ok(states.collect())
    }
}

/// With a reason when the window can never become complete.
fn from_ledger(load: &Load) -> (Tally, Option<String>) {
    let tally = Tally {
        rows: load.rows as i64,
        dirty: load.dirty as i64,
        late: load.late as i64,
        complete: load.coverage == Coverage::Complete,
    };
    let why = load.coverage.why_incomplete();
    let lost = why.filter(|_| load.coverage == Coverage::Lost);
    (tally, lost.map(str::to_owned))
}

fn judge(
    cycle: Occurrence,
    loaded: Option<(Tally, Option<String>)>,
    run: Option<&Run>,
    now: i64,
) -> CalendarWindow {
    let state = match (run.map(|run| run.status), &loaded) {
        (Some(RunStatus::Running), _) => WindowState::Running,
        (Some(RunStatus::Queued), _) => WindowState::Queued,
        (_, Some((tally, _))) if !tally.complete => WindowState::Incomplete,
        (_, Some((tally, _))) if tally.rows == 0 => WindowState::Empty,
        (_, Some(_)) => WindowState::Loaded,
        (Some(RunStatus::Failed | RunStatus::Stopped), None) => WindowState::Failed,
        _ if cycle.at > now => WindowState::Future,
        _ => WindowState::Unloaded,
    };
    let (tally, problem) =
        loaded.unwrap_or((Tally::default(), run.and_then(|run| run.error.clone())));
    CalendarWindow {
        cycle,
        state,
        tally,
        run: run.map(|run| run.id),
        problem,
    }
}
