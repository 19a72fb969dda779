//! Publishing, the scheduler and backfills, on Apache Kafka. Jobs are published from a day in the
//! past, so their cycles are due at once and no test waits for the clock.

mod backfill;
mod examples;
mod live;
mod publish;
pub mod receiver;
mod serve;
mod webhooks;

use kakehi_testkit::{Running, wait_for};
use serde_json::{Value, json};

use crate::sync::scene::{Scene, time};

/// An hourly job whose schedule ends with the window of the hour `last`.
fn hourly(mut scene: Scene, last: i64) -> Scene {
    let schedule = json!({ "every": "1h", "valid_until": time(last + 2), "retry_pause": "0s" });
    scene
        .set("schedule", schedule)
        .set("destination.partition", "pt=${startHour}");
    scene
}

impl Scene {
    /// Publishes the job, to begin with the window of the hour `first`.
    #[track_caller]
    fn publish_from(&self, first: i64) {
        self.home
            .run(&format!("publish job.toml --from {}", time(first + 1)))
            .success();
    }

    fn serve(&self) -> Running {
        self.serve_with(&[])
    }

    fn serve_with(&self, variables: &[(&str, &str)]) -> Running {
        let program = self.program("serve --listen 127.0.0.1:0");
        let program = variables
            .iter()
            .fold(program, |program, (name, value)| program.env(name, value));
        let mut server = program.spawn();
        server.wait_for_line("the scheduler has started");
        server
    }

    #[track_caller]
    fn ask(&self, line: &str) -> Vec<Value> {
        self.home
            .run(&format!("{line} --json"))
            .success()
            .json_lines()
    }

    /// The oldest first.
    #[track_caller]
    fn runs(&self) -> Vec<Value> {
        self.ask("runs list --limit 1000")
            .into_iter()
            .rev()
            .collect()
    }

    /// Waits until the runs' statuses, the oldest first, read like `succeeded queued`.
    #[track_caller]
    fn until_runs(&self, statuses: &str) -> Vec<Value> {
        wait_for(statuses, || {
            let runs = self.runs();
            let found = column(&runs, "status");
            let surprise = found.matches("failed").count() > statuses.matches("failed").count();
            assert!(!surprise, "expected {statuses}: {runs:#?}");
            (found == statuses).then_some(runs)
        })
    }
}

/// One member of each object, separated by spaces.
fn column(objects: &[Value], key: &str) -> String {
    let values = objects
        .iter()
        .map(|object| object[key].to_string().replace('"', ""));
    values.collect::<Vec<_>>().join(" ")
}

/// Every file under the home's state folder, as text.
fn state_files(scene: &Scene) -> String {
    let entries = scene
        .home
        .path()
        .join(".kakehi")
        .read_dir()
        .into_iter()
        .flatten();
    let contents = entries.filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    contents
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect()
}
