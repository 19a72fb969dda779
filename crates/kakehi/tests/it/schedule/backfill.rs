use jiff::Timestamp;
use serde_json::json;

use super::{column, hourly};
use crate::sync::scene::{HOUR, Scene, assert_has, event, time};

fn hours(from: i64, to: i64) -> String {
    format!("backfill job.toml --from {} --to {}", time(from), time(to))
}

fn every(cycle: &str) -> Scene {
    let mut scene = Scene::new(1);
    scene.set("schedule", json!({ "every": cycle }));
    scene
}

#[test]
fn a_week_is_read_once_and_each_window_is_a_run() {
    let scene = every("1h");
    scene.send((0..168).map(|id| event(id, &format!("{}:30", id * 5 % 168))));
    scene.ask("publish job.toml");
    let summary = scene.ask(&hours(0, 168)).remove(0);
    let expected = json!({ "windows": 168, "rows": 168, "records_read": 168, "complete": true });
    assert_has(&summary, expected);
    assert_eq!(scene.ids(), Vec::from_iter(0..168));

    let runs = scene.runs();
    assert_eq!(runs.len(), 168);
    for run in &runs {
        assert_has(
            run,
            json!({ "kind": "backfilled", "status": "succeeded", "version": 1, "rows": 1 }),
        );
        assert_eq!(run["scheduled_at"], run["window"]["end"]);
    }
    scene
        .home
        .run(&format!("wait events --at {} --timeout 0s", time(168)))
        .success();
    scene.verify(&format!("--at {}", time(100))).success();
}

#[test]
fn a_record_waits_until_its_hour_is_backfilled() {
    let scene = hourly(Scene::new(1), 10);
    scene.send([event(0, "10:00"), event(1, "09:59"), event(2, "10:30")]);
    assert_eq!(scene.sync(&format!("--at {}", time(11)))["waiting"], 1);
    for _ in 0..2 {
        assert_has(
            &scene.ask(&hours(8, 10))[0],
            json!({ "rows": 1, "waiting": 0 }),
        );
        assert_eq!(scene.rows(), "09: 1 | 10: 0 2");
    }
}

#[test]
fn days_that_retention_has_taken_are_left_as_they_are() {
    let scene = every("1d");
    scene.send((0..30).map(|day| event(day, &format!("{}:00", day * 24))));
    scene.ask(&hours(0, 30 * 24));
    scene.topic.delete_records(0, 23);

    let refusal = scene
        .home
        .run(&format!("{} --json", hours(0, 30 * 24)))
        .exits_with(1);
    let summary = refusal.says("--accept-data-loss").json();
    let skipped = summary["skipped"].as_array().unwrap();
    assert_eq!(skipped[0]["partition"], "pt=20250101");
    assert_eq!(
        (skipped.len(), &summary["windows"]),
        (23, &json!(7)),
        "{summary}"
    );
    assert_eq!(scene.ids(), Vec::from_iter(0..30));
}

#[test]
fn waiting_for_a_window_that_retention_has_cut_fails_and_says_why() {
    let scene = hourly(Scene::new(1), 10);
    scene.send([event(0, "09:00"), event(1, "09:30"), event(2, "10:30")]);
    scene.topic.delete_records(0, 1);
    assert_eq!(scene.ask(&hours(9, 11))[0]["complete"], false);
    scene
        .home
        .run(&format!("wait job.toml --at {}", time(10)))
        .exits_with(1)
        .says("not complete");
    scene
        .home
        .run(&format!("wait job.toml --at {}", time(11)))
        .success();
}

#[test]
fn days_of_25_and_23_hours_keep_every_hour() {
    for (day, next, first_hour, length) in [
        ("2025-11-02", "2025-11-03", "2025-11-02T04:30Z", 25),
        ("2025-03-09", "2025-03-10", "2025-03-09T05:30Z", 23),
    ] {
        let mut scene = every("1h");
        scene
            .set("timezone", "America/New_York")
            .set("destination.mode", "overwrite");
        let first = first_hour.parse::<Timestamp>().unwrap().as_millisecond();
        scene.send((0..length).map(|id| event(id, "00:00").at(first + id * HOUR)));
        scene.ask(&format!(
            "backfill job.toml --from {day}T00:00 --to {next}T00:00"
        ));
        let counts = scene
            .home
            .sql("SELECT COUNT(*) AS n, COUNT(DISTINCT pt) AS hours FROM events");
        assert_eq!(counts, [json!({ "n": length, "hours": length })]);
    }
}

#[test]
fn a_backfill_that_is_killed_goes_on_where_it_stopped() {
    let scene = every("1h");
    scene.send((0..30).map(|id| event(id, &format!("{}:00", id * 10))));
    scene.crash("table-committed", &hours(0, 300));
    let summary = scene.ask(&hours(0, 300)).remove(0);
    assert!(summary["resumed"].as_u64() > Some(0), "{summary}");
    assert_eq!(scene.ids(), Vec::from_iter(0..30));
    assert_eq!(
        scene.runs().len(),
        300,
        "what the killed call committed is recorded too"
    );
}

#[test]
fn the_scheduler_makes_a_queued_backfill() {
    let scene = hourly(Scene::new(1), 10);
    scene.send([event(0, "09:00"), event(1, "10:00")]);
    scene
        .home
        .run(&format!("{} --queue", hours(9, 11)))
        .exits_with(2)
        .says("publish it first");
    scene.ask("publish job.toml");
    scene.ask(&format!("{} --queue", hours(9, 11)));
    let _server = scene.serve();
    let runs = scene.until_runs("succeeded succeeded succeeded");
    assert_eq!(column(&runs, "kind"), "backfill backfilled backfilled");
    assert_eq!(
        (column(&runs, "rows"), column(&runs, "version")),
        ("2 1 1".into(), "1 1 1".into())
    );
    assert_eq!(scene.rows(), "09: 0 | 10: 1");
}

#[test]
fn a_span_with_no_whole_window_is_refused() {
    let scene = every("1d");
    scene
        .home
        .run(&hours(1, 5))
        .exits_with(2)
        .says("no whole window");
    scene
        .home
        .run(&hours(5, 1))
        .exits_with(2)
        .says("--to must be later");
}
