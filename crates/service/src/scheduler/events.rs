//! What webhooks are told.

use kakehi_job::{Event, Window};
use kakehi_state::{Ending, Run, RunKind, Tally};
use serde::Serialize;
use serde_json::Value;

use crate::JobVersion;

/// The body of a webhook with no template, and the values for one with.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Announcement {
    pub(super) event: Event,
    job: String,
    message: String,
    scheduled: Option<String>,
    window: Option<String>,
    partition: Option<String>,
    run: Option<i64>,
    #[serde(flatten)]
    tally: Tally,
}

impl Announcement {
    /// For trying a template.
    pub(super) fn example() -> Self {
        Self {
            event: Event::Success,
            job: "job".to_owned(),
            message: "message".to_owned(),
            scheduled: Some("time".to_owned()),
            window: Some("window".to_owned()),
            partition: Some("partition".to_owned()),
            run: None,
            tally: Tally::default(),
        }
    }

    /// `predicate` ends a sentence that starts with the job and its window.
    pub(super) fn new(
        event: Event,
        job: &JobVersion,
        (at, window): (Option<i64>, Option<Window>),
        predicate: &str,
    ) -> Self {
        let cycle = at.and_then(|at| job.cycle(at).ok());
        Self {
            event,
            job: job.name().to_owned(),
            message: format!("{}: {} {predicate}", job.name(), job.describe(at, window)),
            scheduled: at.map(|at| job.describe_time(at)),
            window: window.map(|window| window.describe(job.file.timezone())),
            partition: cycle.map(|cycle| cycle.partition),
            run: None,
            tally: Tally::default(),
        }
    }
}

/// `last_rows` is the size of the job's cycle before.
pub(super) fn of_ending(
    job: &JobVersion,
    run: &Run,
    ending: &Ending,
    summary: Option<&Value>,
    last_rows: Option<i64>,
) -> Vec<Announcement> {
    let announce = |event, tally, predicate: &str| Announcement {
        run: Some(run.id),
        tally,
        ..Announcement::new(event, job, (run.scheduled_at, run.window), predicate)
    };
    let tally = match ending {
        Ending::Succeeded(tally) => *tally,
        Ending::Failed {
            error,
            retry_at: None,
        } => {
            let predicate = format!("failed in run {}: {error}", run.id);
            return vec![announce(Event::Failure, Tally::default(), &predicate)];
        }
        _ => return Vec::new(),
    };

    let Tally {
        rows,
        dirty,
        late,
        complete,
    } = tally;
    let state = if complete {
        "is loaded"
    } else {
        "is loaded but not complete"
    };
    let loaded = format!("{state}: {rows} rows, {dirty} dirty");
    let mut events = vec![announce(Event::Success, tally, &loaded)];
    if late > 0 {
        let partitions = summary.map(topped_up).unwrap_or_default();
        let predicate = format!("came with {late} late records of earlier windows{partitions}");
        events.push(announce(Event::Late, tally, &predicate));
    }
    // A topic that has gone quiet is news once, not at every cycle.
    let expected = job
        .file
        .schedule()
        .is_some_and(|schedule| schedule.allow_empty);
    if rows == 0 && !expected && last_rows != Some(0) && run.kind == RunKind::Scheduled {
        let before = last_rows.map(|rows| format!(", and the one before had {rows} rows"));
        let predicate = format!("is empty{}", before.unwrap_or_default());
        events.push(announce(Event::Empty, tally, &predicate));
    }
    events
}

/// Names the partitions that gained late records, for those who have read them already.
fn topped_up(summary: &Value) -> String {
    let changed = summary["partitions"].as_array().into_iter().flatten();
    let names: Vec<&str> = changed
        .filter(|partition| partition["late"].as_u64() > Some(0))
        .filter_map(|partition| partition["partition"].as_str())
        .collect();
    if names.is_empty() {
        return String::new();
    }
    format!(", which were added to {}", names.join("; "))
}
