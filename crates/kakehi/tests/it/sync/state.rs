//! The ledger: where it lives, losing it, resetting it and sealing old windows.

use std::fs;

use kakehi_testkit::{Home, new_database};
use serde_json::json;

use super::scene::*;

/// Another folder that runs the same job into the same warehouse.
fn elsewhere(scene: &mut Scene, settings: &str) -> Home {
    let warehouse = scene.home.path().join("warehouse");
    let config = format!("{settings}\n[datasources.lake]\ntype = 'delta'\nurl = {warehouse:?}\n");
    scene
        .set("destination.datasource", "lake")
        .home
        .write("kakehi.toml", &config);
    let other = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    other.write("kakehi.toml", config);
    other.write(
        "job.toml",
        fs::read(scene.home.path().join("job.toml")).unwrap(),
    );
    other
}

#[test]
fn an_append_job_run_from_a_folder_with_empty_state_stops_and_says_where_state_comes_from() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest").send([event(0, "09:10")]);
    let other = elsewhere(&mut scene, "");
    scene.sync("");
    other.run("sync job.toml").exits_with(1).says("KAKEHI_HOME");
    assert_eq!(scene.ids(), [0]);
}

#[test]
fn two_folders_that_share_postgresql_state_finish_each_others_work() {
    let mut scene = Scene::new(1);
    scene.set("destination.mode", "append");
    let url = scene.home.write("state.url", new_database());
    let other = elsewhere(&mut scene, &format!("state = {{ file = {url:?} }}"));
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.crash("table-committed", &format!("sync job.toml {}", hour(9)));
    scene.send([event(2, "09:20")]);
    other.run(&format!("sync job.toml {}", hour(10))).success();
    assert_has(&scene.load(9), json!({ "rows": 0 }));
    assert_eq!(scene.rows(), "09: 0 2 | 10: 1");
    assert!(!other.path().join(".kakehi/state.db").exists());
}

#[test]
fn state_restored_from_an_old_backup_stops_the_run() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest").send([event(0, "09:10")]);
    scene.sync("");
    let state = scene.home.path().join(".kakehi");
    let files = || {
        state
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file())
    };
    let backup: Vec<_> = files()
        .map(|path| (fs::read(&path).unwrap(), path))
        .collect();
    scene.send([event(1, "09:10")]);
    scene.sync("");
    files().for_each(|path| fs::remove_file(path).unwrap());
    for (bytes, path) in backup {
        fs::write(path, bytes).unwrap();
    }
    scene.attempt("").exits_with(1).says("other state");
    assert_eq!(scene.ids(), [0, 1]);
}

#[test]
fn after_lost_state_a_reset_starts_afresh_and_repeats_nothing() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "append")
        .send([event(0, "09:10"), event(1, "10:10")]);
    scene.load(9);
    fs::remove_dir_all(scene.home.path().join(".kakehi")).unwrap();
    scene.attempt(&hour(10)).exits_with(1).says("jobs reset");
    scene
        .home
        .run(&format!("jobs reset job.toml --from {}", time(10)))
        .success();
    scene.load(10);
    scene.attempt(&hour(9)).exits_with(1);
    assert_eq!(scene.rows(), "09: 0 | 10: 1");
}

#[test]
fn a_reset_lets_a_job_change_its_cycle() {
    let scene = Scene::new(1);
    scene.send([event(0, "23:10"), event(1, "24:10"), event(2, "30:10")]);
    scene.load(23);
    scene
        .home
        .run(&format!("jobs reset job.toml --from {}", time(24)))
        .success();
    scene.sync(&span(24, 48, "day"));
    assert_eq!(scene.rows(), "23: 0 | day: 1 2");
}

#[test]
fn a_dropped_table_stops_the_run_until_the_job_is_reset() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.load(9);
    fs::remove_dir_all(scene.home.path().join("warehouse/events")).unwrap();
    scene.attempt(&hour(10)).exits_with(1).says("jobs reset");
    scene.home.run("jobs reset job.toml").success();
    scene.load(9);
    assert_eq!(scene.rows(), "09: 0");
}

#[test]
fn a_home_folder_that_is_moved_keeps_its_ledger() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest").send([event(0, "09:10")]);
    scene.sync("--home before");
    fs::rename(
        scene.home.path().join("before"),
        scene.home.path().join("after"),
    )
    .unwrap();
    scene.send([event(1, "09:10")]);
    assert_has(&scene.sync("--home after"), json!({ "rows": 1 }));
}

#[test]
fn rows_erased_from_a_sealed_window_stay_erased() {
    let mut scene = Scene::new(1);
    scene.set("dirty.max_records", "unlimited");
    scene.send([event(0, "09:10"), event(1, "09:20"), event(2, "10:10")]);
    scene.load(9);
    scene.load(10);
    scene
        .home
        .run(&format!("jobs seal job.toml --before {}", time(10)))
        .success();
    scene.in_python("DeltaTable(table).delete('id = 0')");
    scene.send([event(3, "09:30"), event(4, "10:30")]);

    for mode in ["overwrite", "append", "rebuild"] {
        scene
            .set("destination.mode", mode)
            .attempt(&hour(9))
            .exits_with(1)
            .says("sealed");
    }
    scene.load(11);
    scene.home.run("dirty replay job.toml").success();
    assert_eq!(
        (scene.rows().as_str(), scene.dirty()),
        ("09: 1 | 10: 2 4", vec![3])
    );
}

#[test]
fn a_reset_after_lost_state_does_not_let_an_append_job_repeat_everything() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest").send([event(0, "09:10")]);
    scene.sync("");
    fs::remove_dir_all(scene.home.path().join(".kakehi")).unwrap();
    scene
        .home
        .run("jobs reset job.toml")
        .exits_with(1)
        .says("--from");
}

#[test]
fn a_table_restored_from_an_old_backup_stops_the_run() {
    let mut scene = Scene::new(1);
    scene.bounded("resume", "latest");
    for id in 0..2 {
        scene.send([event(id, "09:10")]);
        scene.sync("");
    }
    let last = format!(
        "warehouse/events/_delta_log/{:020}.json",
        scene.version("events").unwrap()
    );
    fs::remove_file(scene.home.path().join(last)).unwrap();
    scene.send([event(2, "09:10")]);
    scene.attempt("").exits_with(1).says("jobs reset");
}

#[test]
fn a_reset_never_makes_an_append_job_repeat_its_rows() {
    for (start, end) in [("${startTime}", "${endTime}"), ("resume", "latest")] {
        let mut scene = Scene::new(1);
        scene
            .bounded(start, end)
            .set("destination.mode", "append")
            .send([event(0, "09:10")]);
        scene.load(9);
        for from in [
            String::new(),
            format!("--from {}", time(9)),
            format!("--from {}", time(10)),
        ] {
            scene.home.run(&format!("jobs reset job.toml {from}"));
            scene.attempt(&hour(9));
            assert_eq!(scene.ids(), [0], "{start} {from}");
        }
    }
}

#[test]
fn a_detour_through_overwrite_does_not_make_an_append_job_forget_its_rows() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "append")
        .send([event(0, "09:10")]);
    scene.load(9);
    scene
        .bounded("earliest", "latest")
        .set("destination.mode", "overwrite")
        .attempt("");
    scene
        .bounded("${startTime}", "${endTime}")
        .set("destination.partition", "pt=${partition}");
    scene.attempt(&hour(10));
    scene.set("destination.mode", "append").attempt(&hour(9));
    assert_eq!(
        scene
            .home
            .sql("SELECT id FROM events WHERE pt = '09'")
            .len(),
        1
    );
}

#[test]
fn a_record_with_no_timestamp_is_stored_once_across_a_reset() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.send([event(1, "00:00").at(-1)]);
    scene.load(9);
    scene.home.run("jobs reset job.toml").success();
    scene.in_python("DeltaTable(table).delete()");
    scene.load(9);
    assert_eq!((scene.rows().as_str(), scene.dirty()), ("09: 0", vec![1]));
}

#[test]
fn seal_and_reset_print_json_when_asked() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    let ask = |line: String| scene.home.run(&line).success().json();
    assert_eq!(
        ask(format!("jobs seal job.toml --before {} --json", time(10))),
        json!({ "job": "events", "sealed": 1 })
    );
    assert_eq!(
        ask(format!("jobs reset job.toml --from {} --json", time(10))),
        json!({ "job": "events", "closed": 1, "forgotten": 0 })
    );
}
