//! The three steps of a sync, as commands of their own.

use kakehi_testkit::Output;
use serde_json::json;

use super::scene::*;

fn plan(scene: &Scene, number: i64, shards: usize) {
    let line = format!(
        "plan job.toml {} --shards {shards} --out plan",
        hour(number)
    );
    scene.home.run(&line).success();
}

fn work(scene: &Scene, shard: usize) -> Output {
    scene.home.run(&format!("work plan --shard {shard} --json"))
}

#[test]
fn shards_that_die_repeat_or_run_twice_at_once_land_once_and_together() {
    let mut scene = Scene::new(2);
    scene
        .set("destination.mode", "overwrite")
        .foreign_rows("09", &[777]);
    scene.send((0..400).map(|id| event(id, "09:10").partition(i32::from(id < 40))));
    plan(&scene, 9, 4);
    scene.crash("staged", "work plan --shard 1");
    let start = |shard| scene.program(&format!("work plan --shard {shard}")).spawn();
    for run in [0, 0, 1].map(start) {
        run.finish().success();
    }
    // Nine records in ten are on one Kafka partition, and the shards are even.
    for shard in [2, 2] {
        assert_has(
            &work(&scene, shard).success().json(),
            json!({ "records_read": 100 }),
        );
    }
    scene.home.run("commit plan").exits_with(1).says("shard 3");
    assert_eq!(scene.rows(), "09: 777");

    work(&scene, 3).success();
    scene.home.run("commit plan").success();
    // A straggler, and a driver that did not hear the answer.
    work(&scene, 0);
    scene.home.run("commit plan");
    assert_eq!(
        scene.home.table("events").sorted("id"),
        Vec::from_iter((0..400).map(|id| json!(id)))
    );
}

#[test]
fn a_plan_is_stale_once_another_run_has_topped_up_its_partition() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    plan(&scene, 9, 1);
    work(&scene, 0).success();
    scene.send([event(1, "09:20")]);
    scene.load(10);
    scene.home.run("commit plan").exits_with(1).says("stale");
    assert_eq!(scene.rows(), "09: 0 1");
}

#[test]
fn a_new_plan_in_the_same_place_does_not_take_the_old_plans_receipts() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "09:10")]);
    plan(&scene, 9, 2);
    work(&scene, 0).success();
    scene.send([event(2, "09:10"), event(3, "09:10")]);
    plan(&scene, 9, 2);
    work(&scene, 1).success();
    scene.home.run("commit plan").exits_with(1).says("shard 0");
    work(&scene, 0).success();
    scene.home.run("commit plan").success();
    assert_eq!(scene.rows(), "09: 0 1 2 3");
}

#[test]
fn a_commit_that_was_killed_can_be_run_again() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    plan(&scene, 9, 3);
    work(&scene, 3).exits_with(2);
    for shard in 0..3 {
        work(&scene, shard).success();
    }
    scene.crash("table-committed", "commit plan");
    scene.home.run("commit plan").success();
    assert_eq!(scene.rows(), "09: 0");
}

#[test]
fn another_writer_between_work_and_commit_is_not_overwritten() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    plan(&scene, 9, 1);
    work(&scene, 0).success();
    scene.foreign_rows("09", &[77]);
    scene.home.run("commit plan").exits_with(1);
    assert_eq!(scene.rows(), "09: 0 77");
    scene.load(10);
}

#[test]
fn a_topic_recreated_between_plan_and_work_is_refused() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    plan(&scene, 9, 1);
    scene.topic.recreate();
    scene.send([event(1, "09:10"), event(2, "09:10")]);
    work(&scene, 0).exits_with(1);
}

#[test]
fn a_plan_that_cannot_be_put_in_place_leaves_no_part_of_itself() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    let folder = scene.home.path().join("plans");
    std::fs::create_dir_all(folder.join("taken")).unwrap();
    let line = format!("plan job.toml {} --shards 1 --out plans/taken", hour(9));
    scene.home.run(&line).exits_with(1).says("plans/taken");
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 1);
}
