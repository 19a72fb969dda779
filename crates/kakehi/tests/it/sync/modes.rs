//! Rebuild, append, overwrite, and the trial run.

use kakehi_testkit::unique;
use serde_json::json;

use super::scene::*;

#[test]
fn a_rerun_replaces_the_partition_under_the_new_mapping() {
    let mut scene = Scene::new(1);
    scene.send([event(7, "09:10"), event(8, "10:10")]);
    scene.load(9);
    scene.load(10);
    scene.set("columns.id.from", "'42'");
    assert_has(&scene.load(9), json!({ "rows": 1 }));
    assert_eq!(scene.rows_in_python(), "09: 42 | 10: 8");
}

#[test]
fn a_rerun_of_one_hour_keeps_the_other_hours_of_a_daily_partition() {
    let scene = Scene::new(1);
    scene.send((9..13).map(|hour| event(hour, &format!("{hour}:10"))));
    for hour in [9, 10, 11] {
        scene.sync(&span(hour, hour + 1, "day"));
    }
    scene.send([event(90, "09:20"), event(100, "10:20")]);
    assert_has(
        &scene.sync(&span(10, 11, "day")),
        json!({ "rows": 2, "late": 1 }),
    );
    assert_eq!(scene.rows(), "day: 9 10 11 90 100");
}

#[test]
fn a_partition_that_another_tool_filled_is_refused_by_default() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.foreign_rows("09", &[77]);
    scene
        .attempt(&hour(9))
        .exits_with(1)
        .says("pt=09")
        .says("overwrite");
    scene.load(10);
    scene.foreign_rows("10", &[88]);
    scene.attempt(&hour(10)).exits_with(1).says("pt=10");
    assert_eq!(scene.rows(), "09: 77 | 10: 1 88");
}

#[test]
fn a_partition_that_a_second_job_filled_is_refused_by_default() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene
        .set("name", "rival")
        .attempt(&hour(9))
        .exits_with(1)
        .says("another job");
    assert_eq!(scene.rows(), "09: 0");
}

#[test]
fn a_window_that_overlaps_a_loaded_one_is_refused() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.load(9);
    for window in [
        span(9, 11, "09"),
        span(8, 10, "08"),
        span(9, 10, "elsewhere"),
    ] {
        scene.attempt(&window).exits_with(1).says("overlaps");
    }
    assert_eq!(scene.rows(), "09: 0");
}

#[test]
fn append_adds_only_what_is_new_beside_foreign_rows() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "append")
        .foreign_rows("day", &[77]);
    scene.send([event(0, "09:10"), event(1, "10:10"), event(2, "08:10")]);
    scene.sync(&span(9, 10, "day"));
    assert_has(&scene.sync(&span(9, 10, "day")), json!({ "rows": 0 }));
    scene.send([event(3, "09:20")]);
    scene.sync(&span(8, 11, "day"));
    scene.sync(&span(7, 12, "day"));
    assert_eq!(scene.rows(), "day: 0 1 2 3 77");
}

#[test]
fn overwrite_makes_the_partition_this_window_and_forgets_what_it_displaced() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "overwrite")
        .foreign_rows("day", &[77]);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.sync(&span(9, 10, "day"));
    assert_eq!(scene.rows(), "day: 0");
    let summary = scene.sync(&span(10, 11, "day"));
    assert_eq!(
        summary["displaced"].as_array().map(Vec::len),
        Some(1),
        "{summary}"
    );

    scene.send([event(2, "09:20")]);
    assert_has(
        &scene.sync(&span(10, 11, "day")),
        json!({ "rows": 1, "late": 0, "waiting": 2 }),
    );
    assert_eq!(scene.rows(), "day: 1");
}

#[test]
fn overwrite_with_an_empty_window_empties_the_partition() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "overwrite")
        .foreign_rows("09", &[77]);
    assert_has(&scene.load(9), json!({ "rows": 0 }));
    assert_eq!(scene.rows(), "");
}

#[test]
fn an_overwrite_job_without_a_ledger_needs_no_lasting_state() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "overwrite")
        .set("ledger", false);
    scene.set("dirty.max_records", "unlimited");
    scene.send([event(0, "09:10"), spoilt(1, "09:10"), event(2, "10:10")]);
    for hour in [9, 10, 9] {
        scene.load(hour);
        let _ = std::fs::remove_dir_all(scene.home.path().join(".kakehi"));
    }
    assert_eq!(scene.rows(), "09: 0 | 10: 2");
    assert_eq!(scene.dirty(), [1]);
}

#[test]
fn a_table_with_no_partitions_collects_its_windows() {
    let mut scene = Scene::new(1);
    scene.set("destination.partition", ());
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    for hour in [9, 10, 9] {
        scene.load(hour);
    }
    let table = scene.home.table("events");
    assert_eq!(
        (table.sorted("id"), table.partition_columns),
        (vec![json!(0), json!(1)], vec![])
    );
}

#[test]
fn a_trial_moves_neither_the_table_nor_the_ledger_nor_the_group() {
    let mut scene = Scene::new(1);
    let group = unique("group");
    scene.set("source.group", group.as_str());
    scene.send([event(0, "09:10")]);
    scene.load(9);
    let before = (scene.version("events"), scene.topic.group_offsets(&group));
    scene.send([event(1, "09:20"), event(2, "10:10")]);

    scene.sync(&format!("{} --trial", hour(9)));
    scene.set("destination.add_columns", true);
    scene
        .set("columns.more", "'x'")
        .sync(&format!("{} --trial", hour(10)));
    assert_eq!(scene.rows_of("events__trial"), "10: 2");
    assert_eq!(
        (scene.version("events"), scene.topic.group_offsets(&group)),
        before
    );
    assert_has(
        &scene.set("columns.more", ()).load(10),
        json!({ "rows": 1, "late": 1 }),
    );
}
