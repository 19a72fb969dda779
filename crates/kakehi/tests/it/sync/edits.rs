//! The job is edited between runs. The rows stay right, or the run is refused.

use serde_json::json;

use super::scene::*;

#[test]
fn changing_the_mode_between_runs_of_a_window_repeats_nothing() {
    let mut scene = Scene::new(1);
    scene.set("dirty.max_records", "unlimited");
    for (step, mode) in (0..).zip([
        "append",
        "rebuild",
        "overwrite",
        "append",
        "overwrite",
        "rebuild",
    ]) {
        scene.send([event(step, "09:10"), spoilt(step, "09:10")]);
        scene.set("destination.mode", mode).load(9);
    }
    assert_eq!(scene.rows(), "09: 0 1 2 3 4 5");
    assert_eq!(scene.dirty(), [1, 3, 5, 7, 9, 11]);
}

#[test]
fn switching_between_windows_and_offsets_is_refused() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene
        .bounded("earliest", "latest")
        .attempt("")
        .exits_with(1)
        .says("other bounds");
}

#[test]
fn the_tables_name_in_another_letter_case_is_the_same_destination() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest").send([event(0, "09:10")]);
    scene.sync("");
    assert_has(
        &scene.set("destination.table", "EVENTS").sync(""),
        json!({ "rows": 0 }),
    );
    assert_eq!(scene.ids(), [0]);
}

#[test]
fn a_job_pointed_at_another_topic_is_refused() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    let other = kakehi_testkit::Topic::new(1);
    scene
        .set("source.topic", other.name())
        .attempt(&hour(10))
        .exits_with(1)
        .says("another topic");
}

#[test]
fn an_append_job_whose_start_moves_back_adds_only_the_older_records() {
    let mut scene = Scene::new(1);
    scene.send([
        event(0, "08:10"),
        event(1, "10:10"),
        event(2, "09:10"),
        event(3, "11:10"),
    ]);
    for start in [11, 10, 11, 8, 9] {
        scene.bounded(time(start), "latest").sync("");
    }
    scene.bounded("earliest", time(11)).sync("");
    scene.bounded("resume", "latest").sync("");
    assert_eq!(scene.ids(), [0, 1, 2, 3]);
}

#[test]
fn a_job_may_read_more_kafka_partitions_but_never_fewer() {
    let mut scene = Scene::new(2);
    scene.send([
        event(0, "09:10"),
        event(1, "09:10").partition(1),
        event(2, "11:10").partition(1),
    ]);
    scene.set("source.partitions", json!([0])).load(9);
    assert_has(
        &scene.set("source.partitions", ()).load(10),
        json!({ "late": 1 }),
    );
    scene
        .set("source.partitions", json!([0]))
        .attempt(&hour(11))
        .exits_with(1)
        .says("leaves it out");
    scene.set("source.partitions", ()).load(11);
    assert_eq!(scene.rows(), "09: 0 1 | 11: 2");
}
