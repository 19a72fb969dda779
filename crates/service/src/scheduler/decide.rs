//! The scheduler's decisions. Nothing here reads the clock or the state.

use std::collections::HashSet;
use std::sync::Arc;

use kakehi_job::Schedule;
use kakehi_state::{Advance, Cursor, JobRecord, Run, RunKind, Waiting};

use crate::published::millis;
use crate::{JobVersion, Occurrence, Result};

/// How many runs of one job wait at most. Further cycles stay behind the cursor, so a month of
/// downtime is not a month of rows, and an outage cannot use up the retries of every cycle.
pub(super) const BACKLOG: i64 = 8;

/// Queues the cycles that are due at `now`, as far as the backlog has room.
pub(super) fn advance(job: &JobVersion, record: &JobRecord, now: i64) -> Result<Advance> {
    let mut next = job.cycle_past(record.cursor)?;
    if !job.schedule()?.catch_up && next.as_ref().is_some_and(|cycle| cycle.at <= now) {
        next = job.cycle_up_to(now)?;
    }

    let mut to = record.cursor;
    let mut runs = Vec::new();
    while record.queued + (runs.len() as i64) < BACKLOG
        && let Some(cycle) = next.take_if(|cycle| cycle.at <= now)
    {
        runs.push(job.run(RunKind::Scheduled, Some(cycle.at), cycle.window));
        to = cycle.cursor();
        next = job.cycle_after(cycle.at)?;
    }
    Ok(Advance {
        job: record.name.clone(),
        version: record.version,
        from: record.cursor,
        to,
        next_at: next.map(|cycle| cycle.at),
        runs,
    })
}

/// A queued run, with the current version of its job if it has one.
pub(super) type Candidate = (Waiting, Option<Arc<JobVersion>>);

/// Up to `free` runs to start: at most one of each job, first those that a person waits for, then
/// the oldest cycles.
pub(super) fn pick(mut queue: Vec<Candidate>, free: usize) -> Vec<Run> {
    queue.retain(|(waiting, job)| {
        let schedule = job.as_ref().and_then(|job| job.file.schedule());
        let in_order = schedule.is_some_and(|schedule| schedule.wait_for_previous);
        let is_earlier = |owed| Some(owed) < waiting.run.scheduled_at;
        let behind = in_order && waiting.oldest_owed.is_some_and(is_earlier);
        let held = waiting.run.kind == RunKind::Scheduled && (waiting.paused || behind);
        !held && !waiting.busy
    });
    queue.sort_by_key(|(Waiting { run, .. }, _)| {
        let scheduled = run.scheduled_at.filter(|_| run.kind == RunKind::Scheduled);
        (scheduled, run.id)
    });
    let mut lanes = HashSet::new();
    queue
        .into_iter()
        .filter(|(Waiting { run, .. }, _)| {
            lanes.insert((run.job.clone(), run.kind == RunKind::Trial))
        })
        .take(free)
        .map(|(waiting, job)| with_current_version(waiting.run, job.as_deref()))
        .collect()
}

/// A mended job should mend the runs that wait, unless the new version would give a run another
/// window than the one that it was queued for.
fn with_current_version(mut run: Run, current: Option<&JobVersion>) -> Run {
    let Some(job) = current.filter(|job| run.version.is_some() && run.version != job.version)
    else {
        return run;
    };
    let cycle = run.scheduled_at.map(|at| job.cycle(at));
    if cycle.is_none_or(|cycle| cycle.is_ok_and(|cycle| cycle.window == run.window)) {
        run.version = job.version;
        run.parameters = job.text.parameters.clone();
    }
    run
}

/// When to try again after a failed attempt. A run that a person asked for fails at once, since
/// that person is watching.
pub(super) fn retry_at(run: &Run, schedule: &Schedule, now: i64) -> Option<i64> {
    let again = run.kind == RunKind::Scheduled && run.failures < i64::from(schedule.retries);
    again.then(|| now + millis(schedule.retry_pause))
}

/// Cycles that were still not loaded some time after they were due.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Behind {
    pub(super) oldest: Occurrence,
    pub(super) count: usize,
}

/// The cycles scheduled in `(told_until, deadline]` that are owed, or past the cursor.
pub(super) fn behind(
    job: &JobVersion,
    cursor: Cursor,
    owed: &[Run],
    told_until: Option<i64>,
    deadline: i64,
) -> Result<Option<Behind>> {
    /// The count is for people, and a long pause has no end of cycles.
    const MOST_COUNTED: usize = 1000;
    let is_news = |at: i64| told_until < Some(at) && at <= deadline;
    let mut cycles = Vec::new();
    for run in owed {
        if let Some(at) = run.scheduled_at.filter(|at| is_news(*at)) {
            cycles.push(Occurrence {
                window: run.window,
                ..job.cycle(at)?
            });
        }
    }
    let first = match (job.cycle_past(cursor)?, told_until) {
        (Some(cycle), Some(told)) if cycle.at <= told => job.cycle_after(told)?,
        (first, _) => first,
    };
    for cycle in job.cycles_from(first).take(MOST_COUNTED) {
        let cycle = cycle?;
        if !is_news(cycle.at) {
            break;
        }
        cycles.push(cycle);
    }
    let count = cycles.len();
    Ok(cycles
        .into_iter()
        .next()
        .map(|oldest| Behind { oldest, count }))
}
