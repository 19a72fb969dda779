//! What a run reads and writes stays in proportion to its window.

use kakehi_testkit::Proxy;
use serde_json::{Value, json};

use super::scene::*;

fn bytes(summary: &Value) -> u64 {
    summary["bytes_read"].as_u64().unwrap()
}

/// A log whose first record is stamped a year ahead, so that every time look-up answers 0.
/// Returns the bytes of one hour.
fn fill(scene: &Scene, hours: i64, each: i64) -> u64 {
    let producer = scene.topic.producer(&[("batch.size", "16384")]);
    producer.send([event(-1, "8760:00")]);
    let stamped = |id| bulky(id, "00:00").at(MIDNIGHT + id * HOUR / each);
    producer.send((0..hours * each).map(stamped));
    (0..each)
        .map(|id| stamped(id).value.unwrap().len() as u64)
        .sum()
}

#[test]
fn a_rerun_of_an_old_window_reads_at_most_one_and_a_half_times_its_bytes() {
    let mut scene = Scene::new(1);
    let window = fill(&scene, 12, 2_000);
    scene.load(0);
    scene.load(5);
    let proxy = Proxy::kafka(scene.topic.brokers());
    let summary = scene.set("source.brokers", proxy.address()).load(5);
    assert_has(&summary, json!({ "rows": 2_000 }));
    // On the wire too, and not only by the run's own account.
    for read in [bytes(&summary), proxy.replied_bytes()] {
        assert!(read * 2 <= window * 3, "{read} for a window of {window}");
    }
}

#[test]
fn catching_up_168_windows_reads_each_record_at_most_two_and_a_half_times() {
    let scene = Scene::new(1);
    let window = fill(&scene, 168, 10);
    let read: u64 = (0..168).map(|hour| bytes(&scene.load(hour))).sum();
    assert!(
        read * 2 <= 168 * window * 5,
        "{read} for a log of {}",
        168 * window
    );
    assert_eq!(scene.ids(), Vec::from_iter(0..1_680));
}

#[test]
fn files_follow_the_size_of_the_data_and_not_the_number_of_kafka_partitions() {
    let mut scene = Scene::new(200);
    scene.set("speed.concurrency", 16);
    scene.send((0..2_000).map(|id| event(id, "09:10").partition((id % 200) as i32)));
    scene.load(9);
    let table = scene.home.table("events");
    assert_eq!(table.rows.len(), 2_000);
    assert!(table.files <= 2, "{} files", table.files);
}

#[test]
fn top_ups_do_not_pile_up_small_files() {
    let scene = Scene::new(1);
    scene.load(9);
    for id in 0..20 {
        scene.send([event(id, "09:10")]);
        scene.load(10);
    }
    let table = scene.home.table("events");
    assert_eq!(
        table.sorted("id"),
        Vec::from_iter((0..20).map(|id| json!(id)))
    );
    assert!(table.files <= 10, "{} files", table.files);
    assert_has(&scene.load(9), json!({ "rows": 20 }));
}

#[test]
fn a_rate_limit_holds_for_all_workers_together() {
    let mut scene = Scene::new(4);
    scene.set("speed", json!({ "max_mb_per_second": 1, "concurrency": 4 }));
    scene.send((0..3_000).map(|id| bulky(id, "09:10").partition((id % 4) as i32)));
    let summary = scene.load(9);
    // A lower bound, which no load on the machine can break.
    assert!(summary["seconds"].as_f64().unwrap() >= 2.0, "{summary}");
}
