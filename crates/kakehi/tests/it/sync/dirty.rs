//! Records that cannot be rows: limits, the dirty store, replay and purge.

use kakehi_testkit::Record;
use serde_json::json;

use super::scene::*;

fn tolerant() -> Scene {
    let mut scene = Scene::new(1);
    scene.set("dirty.max_records", "unlimited");
    scene
}

/// Makes spoilt events load, and whole ones dirty no more than before.
fn mend(scene: &mut Scene) {
    scene
        .set("columns.id.from", "__offset__")
        .set("columns.kafka_offset", ());
}

#[test]
fn by_default_one_dirty_record_fails_the_run_and_is_shown() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), spoilt(1, "09:20")]);
    scene
        .attempt(&hour(9))
        .exits_with(1)
        .says("offset 1")
        .says("column id");
    assert_eq!(
        (scene.version("events"), scene.version("events__dirty")),
        (None, None)
    );
}

#[test]
fn limits_by_count_and_fraction_fail_only_above_the_limit() {
    let mut scene = Scene::new(1);
    scene.send(
        (0..8)
            .map(|id| event(id, "09:10"))
            .chain([spoilt(8, "09:10"), spoilt(9, "09:10")]),
    );
    for (tight, enough) in [
        (json!({ "max_records": 1 }), json!({ "max_records": 2 })),
        (
            json!({ "max_fraction": 0.19 }),
            json!({ "max_fraction": 0.2 }),
        ),
    ] {
        scene
            .set("dirty", tight)
            .attempt(&hour(9))
            .exits_with(1)
            .says("dirty");
        assert_has(
            &scene.set("dirty", enough).load(9),
            json!({ "rows": 8, "dirty": 2 }),
        );
    }
    assert_eq!(scene.dirty(), [8, 9]);
}

#[test]
fn a_dirty_record_of_a_window_that_is_not_loaded_is_not_parsed() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), spoilt(1, "10:10")]);
    assert_has(
        &scene.load(9),
        json!({ "rows": 1, "dirty": 0, "waiting": 1 }),
    );
}

#[test]
fn a_late_dirty_record_is_stored_and_fails_no_run_under_a_budget_of_zero() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.send([spoilt(1, "09:20"), event(2, "10:10")]);
    for hour in [10, 11, 9] {
        scene.load(hour);
    }
    assert_eq!(
        (scene.rows().as_str(), scene.dirty()),
        ("09: 0 | 10: 2", vec![1])
    );
}

#[test]
fn late_records_go_to_the_dirty_store_when_the_job_says_so() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.late", "dirty")
        .send([event(0, "09:10")]);
    scene.load(9);
    scene.send([event(1, "09:20")]);
    scene.load(10);
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("09: 0", vec![1]));
    // A rerun takes the whole window, and the record must not be in both places.
    scene.load(9);
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("09: 0 1", vec![]));
}

#[test]
fn a_late_record_does_not_bring_a_dropped_partition_back() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.in_python("DeltaTable(table).delete(\"pt = '09'\")");
    scene.send([event(1, "09:20"), event(2, "10:10")]);
    scene.load(10);
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("10: 2", vec![1]));
}

#[test]
fn a_rerun_replaces_only_its_own_dirty_records() {
    let mut scene = tolerant();
    scene.send([spoilt(0, "09:10"), spoilt(1, "10:10")]);
    for hour in [9, 10, 9] {
        scene.load(hour);
    }
    assert_eq!(scene.dirty(), [0, 1]);
    mend(&mut scene);
    scene.load(9);
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("09: 0", vec![1]));
}

#[test]
fn two_jobs_on_one_table_keep_their_dirty_records_apart() {
    let mut scene = tolerant();
    scene.send([spoilt(0, "09:10")]);
    scene.sync(&span(9, 10, "a"));
    scene.set("name", "second").sync(&span(9, 10, "b"));
    mend(&mut scene);
    scene.home.run("dirty replay job.toml").success();
    scene.sync(&span(9, 10, "b"));
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("b: 0", vec![0]));
}

#[test]
fn replay_moves_records_into_their_partitions_once_even_when_kafka_has_lost_them() {
    let mut scene = tolerant();
    scene.send([event(0, "09:10"), spoilt(1, "09:20"), spoilt(2, "10:10")]);
    scene.send([Record::new("{").at(at("10:20"))]);
    scene.load(9);
    scene.load(10);
    let listed = scene.home.run("dirty list job.toml").success();
    assert!(listed.stdout.contains("not a"), "{listed}");

    scene.topic.delete();
    scene.set("columns.id.from", "spare");
    for _ in 0..2 {
        scene.home.run("dirty replay job.toml").success();
        assert_eq!(
            (scene.rows().as_str(), scene.dirty()),
            ("09: 0 1 | 10: 2", vec![3])
        );
    }
}

#[test]
fn a_replayed_window_verifies_and_reruns_with_nothing_twice() {
    let mut scene = tolerant();
    scene.send([event(0, "09:10"), spoilt(1, "09:20")]);
    scene.load(9);
    mend(&mut scene);
    scene.home.run("dirty replay job.toml").success();
    scene.verify(&hour(9)).success();
    scene.load(9);
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("09: 0 1", vec![]));
}

#[test]
fn a_replay_killed_between_its_commits_is_finished_by_the_next_command() {
    for point in ["intent-saved", "table-committed", "dirty-committed"] {
        let mut scene = tolerant();
        scene.send([event(0, "09:10"), spoilt(1, "09:20")]);
        scene.load(9);
        mend(&mut scene);
        scene.crash(point, "dirty replay job.toml");
        scene.home.run("dirty replay job.toml").success();
        assert_eq!(
            (scene.rows().as_str(), scene.dirty()),
            ("09: 0 1", vec![]),
            "{point}"
        );
    }
}

#[test]
fn purge_deletes_by_key_or_by_age_and_nothing_else() {
    let scene = tolerant();
    scene.send([
        spoilt(0, "09:10"),
        spoilt(1, "10:10").key("ann"),
        spoilt(2, "10:20").key("anna"),
    ]);
    scene.load(9);
    scene.load(10);
    scene.home.run("dirty purge job.toml").exits_with(2);
    scene.home.run("dirty purge job.toml --key ann").success();
    assert_eq!(scene.dirty(), [0, 2]);
    scene
        .home
        .run(&format!("dirty purge job.toml --before {}", time(10)))
        .success();
    assert_eq!(scene.dirty(), [2]);
}

#[test]
fn keeping_only_the_position_stores_no_byte_of_the_record() {
    let mut scene = tolerant();
    scene.set("dirty.keep", "position");
    let secret = Record::new(r#"{"id":"hunter2"}"#)
        .key("hunter2")
        .header("h", Some(b"hunter2"));
    scene.send([secret.at(at("09:10"))]);
    scene.load(9);
    let stored = serde_json::to_string(&scene.home.table("events__dirty").rows).unwrap();
    assert!(stored.contains("kafka_offset"), "{stored}");
    assert!(
        !stored.contains("hunter2") && !stored.contains("68756e74657232"),
        "{stored}"
    );

    // With nothing to load them from, a replay must not turn them into rows of NULLs.
    scene.home.run("dirty replay job.toml");
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("", vec![0]));
}

#[test]
fn dirty_records_of_a_displaced_window_are_not_replayed_into_its_successor() {
    let mut scene = tolerant();
    scene
        .set("destination.mode", "overwrite")
        .send([spoilt(0, "09:10"), event(1, "10:10")]);
    scene.sync(&span(9, 10, "day"));
    scene.sync(&span(10, 11, "day"));
    mend(&mut scene);
    scene.home.run("dirty replay job.toml").success();
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("day: 1", vec![]));
}

#[test]
fn a_window_overwritten_into_a_second_partition_replays_only_there() {
    let mut scene = tolerant();
    scene
        .set("destination.mode", "overwrite")
        .send([spoilt(0, "09:10")]);
    scene.sync(&span(9, 10, "a"));
    scene.sync(&span(9, 10, "b"));
    mend(&mut scene);
    scene.home.run("dirty replay job.toml").success();
    scene.verify(&span(9, 10, "b")).success();
    assert_eq!(scene.rows(), "b: 0");
}
