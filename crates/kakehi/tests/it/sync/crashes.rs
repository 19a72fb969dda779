//! A run dies, is stopped or meets a rival. The next one loses nothing and repeats nothing.

use std::path::Path;

use kakehi_testkit::{Running, Signal, unique, wait_until};
use serde_json::json;

use super::scene::*;

const POINTS: [&str; 7] = [
    "planned",
    "staged",
    "intent-saved",
    "table-committed",
    "dirty-committed",
    "ledger-saved",
    "group-committed",
];

fn sync(number: i64) -> String {
    format!("sync job.toml --json {}", hour(number))
}

fn data_files(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let count = |entry: std::fs::DirEntry| match entry.file_name().to_str().unwrap() {
        "_delta_log" => 0,
        _ if entry.path().is_dir() => data_files(&entry.path()),
        _ => 1,
    };
    entries.map(count).sum()
}

/// The killed run tops up hour 09, loads hour 10, and has dirty records of both.
fn recovers_at_every_point(mode: &str, next_hour: i64) {
    for point in POINTS {
        let mut scene = Scene::new(1);
        scene
            .set("destination.mode", mode)
            .set("dirty.max_records", "unlimited");
        scene
            .set("source.group", unique("group"))
            .send([event(0, "09:10")]);
        scene.load(9);
        scene.send([
            event(1, "09:20"),
            event(2, "10:10"),
            spoilt(3, "10:20"),
            spoilt(4, "09:30"),
        ]);
        scene.crash(point, &sync(10));
        let seen = scene.rows();
        assert!(
            ["09: 0", "09: 0 1 | 10: 2"].contains(&seen.as_str()),
            "{point}: {seen}"
        );

        scene.send([event(5, "10:30"), event(6, "09:40")]);
        scene.load(next_hour);
        if next_hour != 10 {
            scene.load(10);
        }
        assert_eq!(scene.rows(), "09: 0 1 6 | 10: 2 5", "{point}");
        assert_eq!(scene.dirty(), [3, 4], "{point}");
    }
}

#[test]
fn a_rebuild_killed_at_any_point_is_made_good_by_a_run_of_another_window() {
    recovers_at_every_point("rebuild", 11);
}

#[test]
fn an_append_killed_at_any_point_is_made_good_by_its_retry() {
    recovers_at_every_point("append", 10);
}

#[test]
fn a_first_run_killed_twice_makes_its_table_once_and_leaves_no_stray_file() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest");
    for (id, point) in (0..).zip(["staged", "intent-saved", "table-committed", "staged"]) {
        scene.send([event(id, "09:10")]);
        scene.crash(point, "sync job.toml");
    }
    scene.sync("");
    let table = scene.home.table("events");
    assert_eq!(describe(&table.rows), "all: 0 1 2 3");
    assert_eq!(
        data_files(&scene.home.path().join("warehouse/events")),
        table.files
    );
}

#[test]
fn an_interrupted_commit_is_finished_even_after_kafka_has_lost_its_records() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "09:20")]);
    scene.crash("intent-saved", &sync(9));
    scene.topic.delete_records(0, 2);
    scene.load(10);
    assert_eq!(scene.rows(), "09: 0 1");
}

#[test]
fn staged_files_that_vanished_are_staged_again_under_the_job_as_it_was() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "08:10"), event(1, "09:10")]);
    scene.load(8);
    let table = scene.home.path().join("warehouse/events");
    let entries = || Vec::from_iter(table.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    let before = entries();
    scene.crash("intent-saved", &sync(9));
    for staged in entries().iter().filter(|path| !before.contains(path)) {
        std::fs::remove_dir_all(staged).unwrap();
    }
    scene
        .set("columns.id.from", "'42'")
        .send([event(2, "09:20")]);
    scene.crash("restaged", &sync(10));
    scene.load(10);
    assert_eq!(scene.rows_in_python(), "08: 0 | 09: 1 42");
}

#[test]
fn a_vacuum_between_the_crash_and_the_next_run_loses_nothing() {
    let scene = Scene::new(1);
    scene.send([event(0, "08:10"), event(1, "09:10")]);
    scene.load(8);
    scene.crash("intent-saved", &sync(9));
    scene.in_python(
        "DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)",
    );
    scene.load(10);
    assert_eq!(scene.rows_in_python(), "08: 0 | 09: 1");
}

/// Hour 09 is loaded, and a slow rerun of it is well under way.
fn in_mid_run() -> (Scene, Running) {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.send((1..2_000).map(|id| bulky(id, "09:10")));
    scene.set("speed.max_records_per_second", 5);
    let run = scene
        .program(&format!("{} --progress json", sync(9)))
        .spawn();
    wait_until("the read to begin", || {
        run.stderr().contains("\"total\":2000")
    });
    scene.set("speed", ());
    (scene, run)
}

#[test]
fn ctrl_c_leaves_the_table_as_it_was() {
    let (scene, mut run) = in_mid_run();
    run.signal(Signal::INT);
    run.finish().exits_with(1).says("stopped");
    assert_eq!(scene.rows(), "09: 0");
    assert_eq!(data_files(&scene.home.path().join("warehouse/events")), 1);
}

#[test]
fn a_second_run_is_refused_while_the_first_lives_and_not_after_it_is_killed() {
    let (scene, mut run) = in_mid_run();
    scene
        .attempt(&format!("{} --wait 0s", hour(10)))
        .exits_with(1)
        .says("in use");
    run.signal(Signal::KILL);
    run.finish();
    assert_has(
        &scene.sync(&format!("{} --wait 0s", hour(10))),
        json!({ "late": 1_999 }),
    );
    assert_eq!(scene.ids(), Vec::from_iter(0..2_000));
}

#[test]
fn runs_started_together_on_an_empty_home_load_each_record_once() {
    let mut scene = Scene::new(2);
    scene.set("destination.mode", "append");
    scene.send((0..200).map(|id| event(id, ["09:10", "10:10"][id as usize % 2])));
    let start = |hour| scene.program(&format!("{} --wait 2m", sync(hour))).spawn();
    for run in [9, 9, 10, 10].map(start) {
        run.finish().success();
    }
    assert_eq!(scene.ids(), Vec::from_iter(0..200));
}

#[test]
fn two_jobs_that_create_one_table_at_once_both_land() {
    let mut scene = Scene::new(1);
    scene
        .set("dirty.max_records", "unlimited")
        .send([event(0, "09:10"), spoilt(1, "09:10")]);
    scene.crash(
        "intent-saved",
        &format!("sync job.toml {}", span(9, 10, "a")),
    );
    scene.set("name", "second").sync(&span(9, 10, "b"));
    scene.set("name", "events").sync(&span(9, 10, "a"));
    assert_eq!(
        (scene.rows().as_str(), scene.dirty()),
        ("a: 0 | b: 0", vec![1, 1])
    );
}
