//! Retention, compaction, a new topic and a failing network stop the run or are ridden out.

use kakehi_testkit::{Proxy, Topic, cluster, old_cluster, wait_until};
use serde_json::json;

use super::scene::*;

const ACCEPT: &str = "--accept-data-loss";

#[test]
fn retention_past_the_frontier_is_named_and_passed_only_on_request() {
    let mut scene = Scene::new(1);
    scene
        .bounded("resume", "latest")
        .send((0..100).map(|id| event(id, "09:10")));
    scene.sync("");
    scene.send((100..400).map(|id| event(id, "09:10")));
    scene.topic.delete_records(0, 250);
    scene
        .attempt("")
        .exits_with(1)
        .says("100..250")
        .says(ACCEPT);
    assert_has(&scene.sync(ACCEPT), json!({ "rows": 150 }));
    assert_has(&scene.sync(""), json!({ "rows": 0 }));
    assert_eq!(scene.ids(), Vec::from_iter((0..100).chain(250..400)));
}

#[test]
fn unseen_offsets_that_expired_stop_a_window_job_too() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.send([event(1, "09:20"), event(2, "10:10"), event(3, "10:20")]);
    scene.topic.delete_records(0, 3);
    scene.attempt(&hour(10)).exits_with(1).says("1..3");
    let summary = scene.sync(&format!("{} {ACCEPT}", hour(10)));
    assert_has(&summary, json!({ "rows": 1, "complete": false }));
}

#[test]
fn records_that_expired_while_they_waited_are_named() {
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10"), event(2, "10:20")]);
    scene.load(9);
    scene.topic.delete_records(0, 2);
    scene.attempt(&hour(10)).exits_with(1).says("1..2");
}

#[test]
fn a_rerun_of_an_expired_window_keeps_its_rows_in_every_mode() {
    let mut scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.load(9);
    scene.topic.delete_records(0, 1);
    for mode in ["rebuild", "overwrite"] {
        scene
            .set("destination.mode", mode)
            .attempt(&hour(9))
            .exits_with(1)
            .says(ACCEPT);
    }
    scene.set("destination.mode", "append").load(9);
    assert_has(&scene.load(10), json!({ "rows": 1, "complete": true }));
    assert_eq!(scene.rows(), "09: 0 | 10: 1");
}

#[test]
fn a_window_older_than_the_log_replaces_no_rows_and_is_never_called_complete() {
    let mut scene = Scene::new(1);
    scene
        .set("destination.mode", "overwrite")
        .foreign_rows("08", &[77]);
    scene.send([event(0, "08:10"), event(1, "09:10"), event(2, "09:20")]);
    scene.topic.delete_records(0, 2);
    scene.attempt(&hour(8)).exits_with(1).says("retention");
    assert_has(&scene.load(9), json!({ "rows": 1, "complete": false }));
    assert_eq!(scene.rows(), "08: 77 | 09: 2");
}

#[test]
fn a_rerun_after_compaction_fails_and_leaves_the_table() {
    let topic = Topic::builder()
        .set("cleanup.policy", "compact")
        .set("min.cleanable.dirty.ratio", "0")
        .set("segment.ms", "3600000");
    let scene = Scene::on(topic.create());
    scene.send((0..100).map(|id| event(id, "09:10").key((id % 40).to_string())));
    scene.load(9);
    // A much later timestamp rolls the segment, and only closed segments are cleaned.
    scene.send([event(100, "20:00").key("roll")]);
    wait_until("compaction", || scene.topic.read().len() == 41);
    scene
        .attempt(&hour(9))
        .exits_with(1)
        .says("only 40")
        .says(ACCEPT);
    assert_eq!(scene.ids(), Vec::from_iter(0..100));
    assert_has(&scene.load(20), json!({ "rows": 1 }));
}

fn refuses_a_recreated_topic_until_reset(mut scene: Scene) {
    scene.send((0..100).map(|id| event(id, "09:10")));
    scene.load(9);
    scene.topic.recreate();
    scene.send((100..250).map(|id| event(id, "10:10")));
    for arguments in [hour(10), format!("{} {ACCEPT}", hour(10))] {
        scene
            .attempt(&arguments)
            .exits_with(1)
            .says("recreated")
            .says("jobs reset");
    }
    scene
        .home
        .run(&format!("jobs reset job.toml --from {}", time(10)))
        .success();
    assert_has(&scene.load(10), json!({ "rows": 150 }));
    scene.attempt(&hour(9)).exits_with(1);
    assert_eq!(scene.ids(), Vec::from_iter(0..250));
}

#[test]
fn a_recreated_topic_stops_the_run_until_the_job_is_reset() {
    refuses_a_recreated_topic_until_reset(Scene::new(1));
}

#[test]
fn an_unclean_election_is_named_and_the_offsets_that_it_frees_are_loaded_again() {
    let mut cluster = cluster().brokers(3).start().unwrap();
    let topic = Topic::builder().on(&cluster.brokers()).replicas(2);
    let topic = topic.set("unclean.leader.election.enable", "true").create();
    let scene = Scene::on(topic);
    scene.send([event(0, "09:10"), event(1, "09:20")]);
    let behind = scene.topic.leader(0);
    cluster.stop(behind).unwrap();
    wait_until("another leader", || scene.topic.leader(0) != behind);
    scene.send([event(2, "09:30"), event(3, "09:40")]);
    scene.load(9);

    cluster.kill(scene.topic.leader(0)).unwrap();
    cluster.restart(behind).unwrap();
    wait_until("the election", || scene.topic.leader(0) == behind);
    let refused = scene.attempt(&hour(10));
    refused.exits_with(1).says("2..4 were truncated");
    scene.sync(&format!("{} {ACCEPT}", hour(10)));
    scene.send([event(4, "09:50"), event(5, "10:10")]);
    assert_has(&scene.load(10), json!({ "rows": 1, "late": 1 }));
    assert_eq!(scene.ids(), Vec::from_iter(0..6));
}

#[test]
fn kafka_2_6_is_loaded_and_its_recreated_topic_is_caught_without_an_id() {
    let cluster = old_cluster().start().unwrap();
    refuses_a_recreated_topic_until_reset(Scene::on(
        Topic::builder().on(&cluster.brokers()).create(),
    ));
}

/// A run of 6 MB that is stuck at the proxy after the first megabyte.
fn stalled(timeout: &str) -> (Scene, Proxy, kakehi_testkit::Running) {
    let mut scene = Scene::new(1);
    let proxy = Proxy::kafka(scene.topic.brokers());
    scene
        .set("source.brokers", proxy.address())
        .set("source.timeout", timeout);
    scene.set("speed.concurrency", 1);
    let producer = scene.topic.producer(&[("batch.size", "16384")]);
    producer.send((0..6_000).map(|id| bulky(id, "09:10")));
    proxy.stall_replies_after(1_000_000);
    let run = scene
        .program(&format!("sync job.toml --json {}", hour(9)))
        .spawn();
    wait_until("the stall", || proxy.is_stalled());
    (scene, proxy, run)
}

#[test]
fn a_broker_that_falls_silent_fails_the_run_and_commits_nothing() {
    let (scene, _proxy, run) = stalled("6s");
    run.finish().exits_with(1).says("still to read");
    assert_eq!(scene.version("events"), None);
}

#[test]
fn a_stall_and_a_cut_connection_are_ridden_out() {
    let (scene, proxy, run) = stalled("2m");
    proxy.cut();
    proxy.heal();
    run.finish().success();
    assert_eq!(scene.ids(), Vec::from_iter(0..6_000));
}

#[test]
fn retention_in_mid_read_fails_the_run_and_names_the_range() {
    let (scene, proxy, run) = stalled("2m");
    scene.topic.delete_records(0, 5_500);
    proxy.heal();
    run.finish().exits_with(1).says("..5500").says("retention");
    assert_eq!(scene.version("events"), None);
}
