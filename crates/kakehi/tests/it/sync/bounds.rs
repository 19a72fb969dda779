//! Runs bounded by offsets, the ends of the log, the frontier or a consumer group.

use kakehi_testkit::unique;
use serde_json::{Value, json};

use super::scene::*;

fn offset(offset: i64) -> Value {
    json!({ "offset": offset })
}

#[test]
fn an_end_past_a_short_or_empty_partition_is_clamped_and_the_rest_comes_later() {
    let mut scene = Scene::new(3);
    scene.bounded(offset(0), offset(2));
    scene.send([event(0, "09:00"), event(1, "09:00")]);
    assert_has(&scene.sync(""), json!({ "rows": 2 }));
    scene.send([event(2, "09:00"), event(3, "09:00").partition(1)]);
    assert_has(&scene.sync(""), json!({ "rows": 1 }));
    assert_eq!(scene.ids(), [0, 1, 3]);
}

#[test]
fn overlapping_ranges_are_appended_once() {
    let mut scene = Scene::new(1);
    scene.send((0..10).map(|id| event(id, "09:00")));
    assert_has(
        &scene.bounded(offset(2), offset(5)).sync(""),
        json!({ "rows": 3 }),
    );
    assert_has(
        &scene.bounded(offset(4), offset(7)).sync(""),
        json!({ "rows": 2 }),
    );
    assert_eq!(scene.ids(), [2, 3, 4, 5, 6]);
    assert_has(
        &scene.bounded("earliest", "latest").sync(""),
        json!({ "rows": 5 }),
    );
    assert_has(&scene.sync(""), json!({ "rows": 0 }));
    assert_eq!(scene.ids(), Vec::from_iter(0..10));
}

#[test]
fn a_range_appended_to_one_partition_is_not_appended_to_the_next() {
    let mut scene = Scene::new(1);
    scene
        .bounded("earliest", "latest")
        .set("destination.partition", "pt=${day}");
    scene.send([event(0, "09:00")]);
    scene.sync("-p day=a");
    scene.send([event(1, "09:00")]);
    scene.sync("-p day=b");
    assert_eq!(scene.rows(), "a: 0 | b: 1");
}

#[test]
fn resume_begins_at_the_earliest_offset_and_then_where_it_stopped() {
    let mut scene = Scene::new(2);
    scene.bounded("resume", "latest");
    scene.send((0..4).map(|id| event(id, "09:00")));
    scene.topic.delete_records(0, 2);
    assert_has(&scene.sync(""), json!({ "rows": 2 }));
    scene.send([event(4, "01:00"), event(5, "01:00").partition(1)]);
    assert_has(&scene.sync(""), json!({ "rows": 2 }));
    assert_has(&scene.sync(""), json!({ "rows": 0 }));
    assert_eq!(scene.ids(), [2, 3, 4, 5]);
}

#[test]
fn resume_up_to_a_time_neither_loses_nor_repeats_records_out_of_order() {
    let mut scene = Scene::new(1);
    scene
        .bounded("resume", "${endTime}")
        .set("destination.partition", "pt=${partition}");
    scene.send([
        event(0, "09:59"),
        event(1, "10:00"),
        event(2, "09:58"),
        event(3, "11:01"),
    ]);
    scene.load(9);
    scene.send([event(4, "09:57"), event(5, "10:30")]);
    for hour in [10, 10, 11] {
        scene.load(hour);
    }
    assert_eq!(scene.rows(), "09: 0 2 | 10: 1 4 5 | 11: 3");
}

#[test]
fn from_a_time_to_the_latest_offset_leaves_older_records_out() {
    let mut scene = Scene::new(1);
    scene.bounded(time(10), "latest");
    scene.send([
        event(0, "09:59"),
        event(1, "10:00"),
        event(2, "09:58"),
        event(3, "11:01"),
    ]);
    scene.sync("");
    scene.send([event(4, "10:01")]);
    scene.sync("");
    assert_eq!(scene.ids(), [1, 3, 4]);
}

#[test]
fn a_job_bounded_by_offsets_loads_a_record_with_no_timestamp_with_a_null_time() {
    let mut scene = Scene::new(1);
    scene.bounded("earliest", "latest");
    scene.set(
        "columns.stamp",
        json!({ "from": "__timestamp__", "type": "timestamp" }),
    );
    scene.send([event(0, "00:00").at(-1)]);
    scene.send([event(1, "10:00")]);
    assert_has(&scene.sync(""), json!({ "rows": 2, "dirty": 0 }));
    assert_eq!(
        scene.home.sql("SELECT id FROM events WHERE stamp IS NULL"),
        [json!({ "id": 0 })]
    );
}

#[test]
fn only_the_named_kafka_partitions_are_read() {
    let mut scene = Scene::new(3);
    scene.set("source.partitions", json!([0, 2]));
    scene.send((0..3).map(|id| event(id, "09:00").partition(id as i32)));
    scene.load(9);
    assert_eq!(scene.rows(), "09: 0 2");
}

#[test]
fn a_consumer_group_moves_after_the_table_commit_and_never_before() {
    let mut scene = Scene::new(1);
    let group = unique("group");
    scene
        .bounded("resume", "latest")
        .set("source.group", group.as_str());
    scene.send([event(0, "09:00"), event(1, "09:00")]);
    scene.crash("intent-saved", "sync job.toml");
    assert_eq!(scene.topic.group_offsets(&group), [None]);
    scene.sync("");
    assert_eq!(scene.topic.group_offsets(&group), [Some(2)]);

    scene.send([spoilt(2, "09:00")]);
    scene.attempt("").exits_with(1);
    assert_eq!(scene.topic.group_offsets(&group), [Some(2)]);
}

#[test]
fn a_crash_before_the_group_moves_repeats_nothing_for_a_job_that_starts_there() {
    let mut scene = Scene::new(1);
    let group = unique("group");
    scene
        .bounded("group", "latest")
        .set("source.group", group.as_str());
    scene.send([event(0, "09:00"), event(1, "09:00")]);
    scene.attempt("").exits_with(1).says("has no offset");
    scene.set("source.group_fallback", "earliest");
    scene.crash("ledger-saved", "sync job.toml");
    scene.send([event(2, "09:00")]);
    scene.sync("");
    assert_eq!(scene.ids(), [0, 1, 2]);
    assert_eq!(scene.topic.group_offsets(&group), [Some(3)]);
}

#[test]
fn resume_stops_at_an_open_transaction_and_goes_on_from_there() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest").send([event(0, "09:00")]);
    let slow = scene.topic.transactional_producer(&[]);
    slow.begin();
    slow.send([event(1, "09:00")]);
    scene.send([event(2, "09:00")]);
    assert_has(&scene.sync(""), json!({ "rows": 1, "complete": false }));
    slow.commit();
    scene.topic.settle();
    scene.sync("");
    assert_eq!(scene.ids(), [0, 1, 2]);
}
