//! `kakehi verify` goes by the data, never by the ledger's counts.

use serde_json::json;

use super::scene::*;

#[test]
fn a_loaded_window_with_dirty_and_late_records_verifies() {
    let mut scene = Scene::new(2);
    scene.set("dirty.max_records", 1);
    scene.send([
        event(0, "09:10"),
        event(1, "10:10"),
        spoilt(2, "09:20").partition(1),
    ]);
    scene.load(9);
    scene.send([event(3, "09:30")]);
    scene.load(10);
    scene.verify(&hour(9)).success();
    scene.verify(&hour(10)).success();
}

#[test]
fn an_hour_of_a_daily_partition_verifies() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.sync(&span(9, 10, "day"));
    scene.sync(&span(10, 11, "day"));
    scene.verify(&span(10, 11, "day")).success();
}

#[test]
fn a_lost_row_and_a_repeated_one_are_found_although_the_counts_agree() {
    let scene = Scene::new(1);
    scene.send((0..10).map(|id| event(id, "09:10")));
    scene.load(9);
    scene.in_python("DeltaTable(table).delete('id = 3')");
    scene.foreign_rows("09", &[7]);
    let verdict = scene.verify(&hour(9)).exits_with(1).json();
    for (kind, offset) in [("missing", 3), ("repeated", 7)] {
        let place = json!([[0, { "start": offset, "end": offset + 1 }]]);
        assert_has(&verdict[kind], json!({ "count": 1, "first": place }));
    }
}

#[test]
fn a_table_without_offsets_is_verified_by_count() {
    let mut scene = Scene::new(1);
    scene
        .set("columns.kafka_offset", ())
        .set("columns.kafka_partition", ());
    scene.send((0..10).map(|id| event(id, "09:10")));
    scene.load(9);
    scene.verify(&hour(9)).success();
    scene.in_python("DeltaTable(table).delete('id = 3')");
    scene.verify(&hour(9)).exits_with(1);
}

#[test]
fn what_another_loader_lost_is_shown() {
    let scene = Scene::new(1);
    scene.send([
        event(0, "09:59"),
        event(1, "10:00"),
        event(2, "09:58"),
        event(3, "10:01"),
    ]);
    scene.foreign_rows("09", &[0]);
    scene.foreign_rows("10", &[1, 3]);
    assert_eq!(
        scene.verify(&hour(9)).exits_with(1).json()["missing"]["count"],
        1
    );
    scene.verify(&hour(10)).success();
}

#[test]
fn a_window_that_was_never_loaded_does_not_verify() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.verify(&hour(10)).exits_with(1);
    scene.load(9);
    scene.verify(&hour(10)).exits_with(1);
}
