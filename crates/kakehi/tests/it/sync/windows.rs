//! Time chooses the rows, in whatever order the records came.

use jiff::Timestamp;
use kakehi_testkit::{Record, Topic};
use serde_json::json;

use super::scene::*;

#[test]
fn records_out_of_order_across_the_edge_land_in_their_own_hours() {
    let scene = Scene::new(1);
    scene.send([
        event(0, "09:59"),
        event(1, "10:00"),
        event(2, "09:58"),
        event(3, "10:01"),
    ]);
    let summary = scene.load(9);
    assert_has(
        &summary,
        json!({ "rows": 2, "dirty": 0, "late": 0, "waiting": 2, "complete": true }),
    );
    for key in [
        "status",
        "records_read",
        "bytes_read",
        "seconds",
        "window",
        "ranges",
        "partitions",
    ] {
        assert!(!summary[key].is_null(), "no `{key}` in {summary}");
    }
    assert_has(
        &scene.load(10),
        json!({ "rows": 2, "late": 0, "waiting": 0 }),
    );
    assert_eq!(scene.rows_in_python(), "09: 0 2 | 10: 1 3");
}

#[test]
fn a_window_holds_its_first_millisecond_and_not_its_end() {
    let scene = Scene::new(1);
    let stamps = [at("09:00") - 1, at("09:00"), at("10:00") - 1, at("10:00")];
    scene.send(
        (0..)
            .zip(stamps)
            .map(|(id, stamp)| event(id, "00:00").at(stamp)),
    );
    scene.load(9);
    assert_eq!(scene.rows(), "09: 1 2");
}

#[test]
fn a_record_that_comes_after_its_window_is_loaded_once_as_late() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.send([event(1, "10:10"), event(2, "09:30")]);
    let summary = scene.load(10);
    assert_has(&summary, json!({ "rows": 1, "late": 1 }));
    assert!(
        summary["partitions"].to_string().contains("09"),
        "{summary}"
    );
    assert_has(&scene.load(11), json!({ "rows": 0, "late": 0 }));
    scene.load(9);
    assert_eq!(scene.rows(), "09: 0 2 | 10: 1");
}

#[test]
fn a_rerun_of_one_window_does_not_step_over_anothers_late_record() {
    let scene = Scene::new(1);
    scene.send([event(0, "08:10"), event(1, "09:10")]);
    scene.load(8);
    scene.load(9);
    scene.send([event(2, "09:20"), event(3, "08:20")]);
    assert_has(&scene.load(8), json!({ "rows": 2, "late": 1 }));
    assert_eq!(scene.rows(), "08: 0 3 | 09: 1 2");
}

#[test]
fn partitions_with_nothing_so_new_are_no_error_and_are_read_later() {
    let scene = Scene::new(3);
    scene.send([event(0, "10:30"), event(1, "08:00").partition(1)]);
    assert_has(&scene.load(10), json!({ "rows": 1, "complete": true }));
    scene.send([
        event(2, "10:40").partition(1),
        event(3, "10:50").partition(2),
    ]);
    assert_has(&scene.load(8), json!({ "rows": 1, "late": 2 }));
    assert_eq!(scene.rows(), "08: 1 | 10: 0 2 3");
}

#[test]
fn an_older_record_waits_and_is_loaded_once_with_its_own_window() {
    let scene = Scene::new(1);
    scene.send([
        event(0, "09:00"),
        event(1, "10:00"),
        event(2, "09:59"),
        event(3, "10:01"),
    ]);
    assert_has(&scene.load(10), json!({ "rows": 2, "waiting": 1 }));
    assert_eq!(scene.rows(), "10: 1 3");
    assert_has(
        &scene.load(9),
        json!({ "rows": 2, "late": 0, "waiting": 0 }),
    );
    assert_eq!(scene.rows(), "09: 0 2 | 10: 1 3");
}

#[test]
fn a_kafka_partition_added_later_is_read_from_its_start() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.topic.grow(2);
    scene.send([
        event(1, "09:20").partition(1),
        event(2, "10:20").partition(1),
    ]);
    assert_has(&scene.load(10), json!({ "rows": 1, "late": 1 }));
    assert_eq!(scene.rows(), "09: 0 1 | 10: 2");
}

#[test]
fn records_with_no_timestamp_go_to_the_dirty_store_once() {
    let scene = Scene::new(2);
    scene.send([event(0, "10:00")]);
    scene.send([event(1, "00:00").at(-1)]);
    scene.send([event(2, "10:01")]);
    scene.send([event(3, "00:00").at(-1).partition(1)]);
    for hour in [10, 10, 11, 9] {
        scene.load(hour);
    }
    assert_eq!(scene.rows(), "10: 0 2");
    assert_eq!(scene.dirty(), [0, 1]);
}

#[test]
fn a_window_loaded_before_its_end_is_incomplete_and_later_runs_fill_it() {
    let scene = Scene::new(1);
    let now = (Timestamp::now().as_millisecond() - MIDNIGHT) / HOUR;
    scene.send([event(0, &format!("{now}:00"))]);
    assert_has(
        &scene.sync(&span(now, now + 2, "now")),
        json!({ "rows": 1, "complete": false }),
    );
    scene.send([event(1, &format!("{now}:01"))]);
    scene.load(9);
    assert_eq!(scene.rows(), "now: 0 1");
}

#[test]
fn an_open_transaction_leaves_the_window_incomplete_until_the_next_run() {
    let scene = Scene::new(1);
    scene.send((0..5).map(|id| event(id, "09:10")));
    let slow = scene.topic.transactional_producer(&[]);
    slow.begin();
    slow.send([event(5, "09:20")]);
    scene.send((6..10).map(|id| event(id, "09:30")));

    let summary = scene.load(9);
    assert_has(&summary, json!({ "rows": 5, "complete": false }));
    assert!(summary.to_string().contains("transaction"), "{summary}");
    slow.commit();
    scene.topic.settle();
    assert_has(&scene.load(10), json!({ "late": 5, "complete": true }));
    assert_eq!(scene.ids(), Vec::from_iter(0..10));
}

#[test]
fn a_window_that_begins_behind_an_open_transaction_loses_nothing() {
    let scene = Scene::new(1);
    let slow = scene.topic.transactional_producer(&[]);
    slow.begin();
    slow.send([event(0, "08:50")]);
    scene.send([event(1, "09:30")]);
    assert_has(&scene.load(9), json!({ "rows": 0, "complete": false }));
    slow.commit();
    scene.topic.settle();
    scene.load(8);
    assert_eq!(scene.rows(), "08: 0 | 09: 1");
}

#[test]
fn aborted_records_are_never_rows_and_a_marker_at_the_end_is_no_hang() {
    let scene = Scene::new(1);
    let producer = scene
        .topic
        .transactional_producer(&[("compression.type", "lz4")]);
    for id in 0..4 {
        producer.begin();
        producer.send([bulky(id, "09:10")]);
        if id % 2 == 0 {
            producer.commit()
        } else {
            producer.abort()
        }
    }
    scene.topic.settle();
    for _ in 0..2 {
        assert_has(&scene.load(9), json!({ "rows": 2, "complete": true }));
    }
    assert_eq!(scene.rows(), "09: 0 2");
}

#[test]
fn daylight_saving_days_have_25_and_23_rows_and_the_repeated_hour_keeps_its_twin() {
    let mut scene = Scene::new(1);
    scene
        .set("timezone", "America/New_York")
        .set("schedule.every", "1h");
    let instant = |text: &str| text.parse::<Timestamp>().unwrap().as_millisecond();
    for first in [instant("2024-03-10T00:00Z"), instant("2024-11-03T00:00Z")] {
        scene.send((0..48).map(|id| event(id, "00:00").at(first + id * HOUR)));
    }
    // The runs for 01:00 EDT and 01:00 EST.
    scene.sync("--at 2024-11-03T06:00:00Z");
    scene.sync("--at 2024-11-03T07:00:00Z");
    assert_eq!(scene.ids(), [5, 6]);

    scene
        .set("schedule.every", "1d")
        .set("name", "daily")
        .set("destination.table", "daily");
    assert_has(&scene.sync("--at 20241104000000"), json!({ "rows": 25 }));
    assert_has(&scene.sync("--at 20240311000000"), json!({ "rows": 23 }));
}

#[test]
fn partition_names_follow_the_jobs_zone_and_never_the_hosts() {
    let mut scene = Scene::new(1);
    scene
        .set("timezone", "Asia/Shanghai")
        .set("schedule.every", "1d");
    scene.send([event(0, "16:30")]);
    for zone in ["America/Los_Angeles", "Pacific/Kiritimati"] {
        let run = scene
            .program("sync job.toml --at 20250103000000")
            .env("TZ", zone);
        run.run().success();
        assert_eq!(scene.rows(), "20250102: 0");
    }
}

#[test]
fn a_week_produced_newest_first_loads_with_every_event_in_its_own_day() {
    let scene = Scene::new(3);
    let stamped = |id: i64| event(id, &format!("{id}:30")).partition((id % 3) as i32);
    scene.send((0..7 * 24).rev().map(stamped));
    for day in [3, 0, 6, 1, 2, 5, 4] {
        scene.sync(&span(day * 24, day * 24 + 24, &day.to_string()));
    }
    assert_eq!(scene.ids(), Vec::from_iter(0..7 * 24));
    let strays = scene
        .home
        .sql("SELECT id FROM events WHERE id / 24 <> CAST(pt AS BIGINT)");
    assert_eq!(strays, [] as [serde_json::Value; 0]);
}

#[test]
fn max_lateness_stops_the_read_early_and_the_rest_comes_as_late() {
    let mut scene = Scene::new(1);
    scene.set("source.max_lateness", "10m");
    scene.send([
        event(0, "09:10"),
        event(1, "10:05"),
        event(2, "09:58"),
        event(3, "11:30"),
    ]);
    scene.send(
        (4..500)
            .map(|id| event(id, "12:00"))
            .chain([event(500, "09:59")]),
    );
    let summary = scene.load(9);
    assert_has(&summary, json!({ "rows": 2 }));
    assert!(summary["records_read"].as_u64().unwrap() < 100, "{summary}");
    for hour in 10..13 {
        scene.load(hour);
    }
    assert_eq!(scene.ids(), Vec::from_iter(0..=500));
}

#[test]
fn log_append_time_is_the_time_that_counts() {
    let topic = Topic::builder().set("message.timestamp.type", "LogAppendTime");
    let scene = Scene::on(topic.create());
    scene.send([Record::new(r#"{"id":1}"#).at(at("09:10"))]);
    assert_has(&scene.load(9), json!({ "rows": 0 }));
    let now = (Timestamp::now().as_millisecond() - MIDNIGHT) / HOUR;
    assert_has(
        &scene.sync(&span(now - 1, now + 1, "now")),
        json!({ "rows": 1 }),
    );
}
