//! The scheduler's decisions, under a clock that the tests move.

use std::collections::HashSet;
use std::sync::Arc;

use kakehi_job::{Config, Event, JobFile, Window};
use kakehi_state::{
    Cursor, Ending, JobRecord, JobText, NewRun, Outline, Run, RunKind, Tally, Totals, Waiting,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::decide::{self, BACKLOG, Candidate};
use super::events;
use crate::JobVersion;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// 2026-01-01T00:00:00Z
const NEW_YEAR: i64 = 1_767_225_600_000;

fn job_in(zone: &str, schedule: &str) -> JobVersion {
    let text = format!(
        r#"timezone = "{zone}"
        source = {{ brokers = "k:1", topic = "t", start = "${{startTime}}", end = "${{endTime}}" }}
        destination = {{ table = "t", partition = "pt=${{partition}}" }}
        columns = {{ id = "id" }}
        [schedule]
        {schedule}"#
    );
    JobVersion {
        version: Some(1),
        file: JobFile::parse("orders.toml", text.as_bytes(), &Config::default()).unwrap(),
        text: JobText {
            text,
            ..JobText::default()
        },
    }
}

fn job(schedule: &str) -> JobVersion {
    job_in("UTC", schedule)
}

/// The part of the state that [`decide::advance`] moves.
struct Published(JobRecord);

impl Published {
    fn at(time: i64) -> Self {
        Self(JobRecord {
            name: "orders".to_owned(),
            version: 1,
            paused: false,
            outline: Outline::default(),
            cursor: Cursor {
                at: time,
                until: None,
            },
            next_at: Some(time),
            loaded_until: None,
            last_rows: None,
            queued: 0,
            running: 0,
            missing: 0,
            totals: Totals::default(),
        })
    }

    /// Takes turns until nothing is due, as if every run ended at once.
    fn run_until(&mut self, job: &JobVersion, now: i64) -> Vec<NewRun> {
        let mut runs = Vec::new();
        while self.0.next_at.is_some_and(|next| next <= now) {
            let step = decide::advance(job, &self.0, now).unwrap();
            assert!(step.runs.len() as i64 <= BACKLOG);
            assert!(step.runs.iter().all(|run| run.scheduled_at <= Some(now)));
            (self.0.cursor, self.0.next_at) = (step.to, step.next_at);
            runs.extend(step.runs);
        }
        runs
    }

    /// The hours, counted from the new year, at which the windows that came due start.
    fn hours_until(&mut self, job: &JobVersion, now: i64) -> Vec<i64> {
        self.0.next_at = Some(now);
        let runs = self.run_until(job, now);
        runs.iter()
            .map(|run| (run.window.unwrap().start - NEW_YEAR) / HOUR)
            .collect()
    }
}

/// The clock moves in uneven steps, with an outage of days now and then.
fn a_year_is_tiled(zone: &str) {
    let mut random = StdRng::seed_from_u64(7);
    for every in ["5m", "1h", "2h", "1d", "1w", "1mo"] {
        let job = job_in(zone, &format!("every = '{every}'\ndelay = '3m'"));
        let mut published = Published::at(NEW_YEAR);
        let (mut now, mut covered, mut partitions) = (NEW_YEAR, None::<Window>, HashSet::new());
        let year = Window {
            start: NEW_YEAR,
            end: NEW_YEAR + 365 * DAY,
        };
        while covered.is_none_or(|covered| covered.end < year.end) {
            assert!(now < year.end + 40 * DAY, "{every} in {zone} has stalled");
            let longest = if random.random_ratio(1, 200) {
                5 * DAY
            } else {
                2 * HOUR
            };
            now += random.random_range(1..longest);
            for run in published.run_until(&job, now) {
                let (at, window) = (run.scheduled_at.unwrap(), run.window.unwrap());
                let span = covered.get_or_insert(Window {
                    end: window.start,
                    ..window
                });
                assert_eq!(window.start, span.end, "{every} in {zone} at {at}");
                assert!(window.start < window.end && window.end + 3 * MINUTE == at);
                span.end = window.end;
                assert!(
                    partitions.insert(job.cycle(at).unwrap().partition),
                    "{every} at {at}"
                );
            }
        }
        assert!(covered.unwrap().covers(&year), "{every} in {zone}");
    }
}

#[test]
fn a_year_in_tokyo_is_tiled() {
    a_year_is_tiled("Asia/Tokyo");
}

#[test]
fn a_year_in_new_york_is_tiled() {
    a_year_is_tiled("America/New_York");
}

#[test]
fn a_year_on_lord_howe_is_tiled() {
    a_year_is_tiled("Australia/Lord_Howe");
}

#[test]
fn only_the_valid_range_runs() {
    let job = job("every = '1h'\nvalid_from = '20260101030000'\nvalid_until = '20260101060000'");
    let mut published = Published::at(NEW_YEAR);
    assert_eq!(published.hours_until(&job, NEW_YEAR + DAY), [2, 3, 4]);
    assert_eq!(published.0.next_at, None);
}

#[test]
fn without_catch_up_only_the_newest_cycle_runs() {
    let job = job("every = '1h'\ncatch_up = false");
    let mut published = Published::at(NEW_YEAR);
    assert_eq!(published.hours_until(&job, NEW_YEAR + 10 * HOUR + 1), [9]);
    assert_eq!(published.hours_until(&job, NEW_YEAR + 11 * HOUR), [10]);
}

#[test]
fn a_clock_that_goes_back_repeats_nothing() {
    let job = job("every = '1h'");
    let mut published = Published::at(NEW_YEAR);
    assert_eq!(published.hours_until(&job, NEW_YEAR + 2 * HOUR), [0, 1]);
    assert_eq!(published.hours_until(&job, NEW_YEAR + HOUR), [0; 0]);
    assert_eq!(published.hours_until(&job, NEW_YEAR + 3 * HOUR), [2]);
}

#[test]
fn a_changed_delay_neither_skips_nor_repeats_a_window() {
    let (slow, quick) = (
        job("every = '1h'\ndelay = '3h'"),
        job("every = '1h'\ndelay = '5m'"),
    );
    let mut published = Published::at(NEW_YEAR + 3 * HOUR);
    assert_eq!(published.hours_until(&slow, NEW_YEAR + 5 * HOUR), [0, 1]);
    assert_eq!(
        published.hours_until(&quick, NEW_YEAR + 6 * HOUR),
        [2, 3, 4]
    );
    assert_eq!(published.hours_until(&slow, NEW_YEAR + 8 * HOUR), [0; 0]);
    assert_eq!(published.hours_until(&slow, NEW_YEAR + 9 * HOUR), [5]);
}

fn queued(id: i64, name: &str, hour: i64, job: &JobVersion) -> Candidate {
    let at = NEW_YEAR + hour * HOUR;
    let run = Run {
        id,
        job: name.to_owned(),
        version: Some(1),
        scheduled_at: Some(at),
        window: Some(Window {
            start: at - HOUR,
            end: at,
        }),
        ..Run::default()
    };
    let waiting = Waiting {
        run,
        oldest_owed: Some(NEW_YEAR + HOUR),
        ..Waiting::default()
    };
    (waiting, Some(Arc::new(job.clone())))
}

fn picked(queue: &[Candidate], free: usize) -> Vec<i64> {
    decide::pick(queue.to_vec(), free)
        .iter()
        .map(|run| run.id)
        .collect()
}

#[test]
fn people_go_first_then_the_oldest_cycle_of_each_job() {
    let job = job("every = '1h'");
    let runs = [
        (1, "a", 3),
        (2, "a", 2),
        (3, "b", 1),
        (4, "c", 9),
        (5, "d", 1),
        (6, "e", 1),
    ];
    let mut queue = runs.map(|(id, name, hour)| queued(id, name, hour, &job));
    (queue[3].0.run.kind, queue[3].0.paused) = (RunKind::Manual, true);
    queue[4].0.paused = true;
    queue[5].0.busy = true;
    assert_eq!(picked(&queue, 9), [4, 3, 2]);
    assert_eq!(picked(&queue, 2), [4, 3]);
}

#[test]
fn a_job_may_wait_for_its_previous_cycle() {
    let job = job("every = '1h'\nwait_for_previous = true");
    assert_eq!(
        picked(&[queued(1, "a", 1, &job), queued(2, "b", 2, &job)], 9),
        [1]
    );
}

#[test]
fn a_run_whose_cycle_was_loaded_meanwhile_waits_for_nothing() {
    let mut run = queued(1, "a", 1, &job("every = '1h'\nwait_for_previous = true"));
    run.0.oldest_owed = None;
    assert_eq!(picked(&[run], 1), [1]);
}

#[test]
fn a_waiting_run_takes_a_new_version_that_keeps_its_window() {
    let version = |schedule| {
        let newer = JobVersion {
            version: Some(2),
            ..job(schedule)
        };
        decide::pick(vec![queued(1, "a", 1, &newer)], 1)[0].version
    };
    assert_eq!(version("every = '1h'\nretries = 9"), Some(2));
    assert_eq!(version("every = '1h'\ndelay = '5m'"), Some(1));
}

#[test]
fn retries_run_out() {
    let job = job("every = '1h'\nretries = 2\nretry_pause = '10s'");
    let after = |failures, kind| {
        let run = Run {
            failures,
            kind,
            ..Run::default()
        };
        decide::retry_at(&run, job.schedule().unwrap(), 0)
    };
    assert_eq!(after(1, RunKind::Scheduled), Some(10_000));
    assert_eq!(after(2, RunKind::Scheduled), None);
    assert_eq!(after(0, RunKind::Manual), None);
}

#[test]
fn each_overdue_cycle_is_counted_once() {
    let job = job("every = '1h'");
    let hour = |hour| NEW_YEAR + hour * HOUR;
    let owed = [queued(1, "a", 2, &job).0.run];
    let cursor = job.cycle(hour(4)).unwrap().cursor();
    let behind = |told: Option<i64>, deadline| {
        let behind = decide::behind(&job, cursor, &owed, told.map(hour), hour(deadline));
        behind
            .unwrap()
            .map(|behind| (behind.oldest.at, behind.count))
    };
    assert_eq!(behind(None, 1), None);
    assert_eq!(behind(None, 6), Some((hour(2), 3)));
    assert_eq!(behind(Some(2), 4), None);
    assert_eq!(behind(Some(6), 8), Some((hour(7), 2)));
}

#[test]
fn an_empty_window_is_news_once() {
    let told = |schedule, last_rows| {
        let job = job(schedule);
        let (run, ending) = (
            queued(1, "a", 1, &job).0.run,
            Ending::Succeeded(Tally::default()),
        );
        let events = events::of_ending(&job, &run, &ending, None, last_rows);
        events
            .iter()
            .any(|announcement| announcement.event == Event::Empty)
    };
    assert!(told("every = '1h'", Some(5)) && told("every = '1h'", None));
    assert!(!told("every = '1h'", Some(0)));
    assert!(!told("every = '1h'\nallow_empty = true", Some(5)));
}
