//! Runs that die, replies that are lost and sessions that expire.

use kakehi_testkit::maxcompute::{Fault, Server};
use serde_json::json;

use super::{dirty, rows, scene_on};
use crate::sync::scene::*;

/// Hour 09 is loaded. The next run tops it up, loads hour 10 and has dirty records of both.
fn busy_scene(server: &Server, mode: &str) -> Scene {
    let mut scene = scene_on(server, 1);
    scene
        .set("destination.mode", mode)
        .set("dirty.max_records", "unlimited");
    scene.send([event(0, "09:10")]);
    scene.load(9);
    scene.send([
        event(1, "09:20"),
        event(2, "10:10"),
        spoilt(3, "10:20"),
        spoilt(4, "09:30"),
    ]);
    scene
}

#[track_caller]
fn assert_each_once(server: &Server, context: impl std::fmt::Debug) {
    let found = (rows(server), dirty(server));
    assert_eq!(
        found,
        ("09: 0 1 | 10: 2".to_owned(), vec![3, 4]),
        "{context:?}"
    );
}

fn sync_ten() -> String {
    format!("sync job.toml {}", hour(10))
}

#[test]
fn a_run_killed_after_any_commit_is_finished_also_once_its_sessions_have_expired() {
    for point in [
        "staged",
        "intent-saved",
        "table-committed",
        "dirty-committed",
    ] {
        for (server, mode, a_day_later) in [
            (Server::start(), "rebuild", false),
            (Server::start(), "append", true),
            (Server::contrary(), "rebuild", true),
        ] {
            let scene = busy_scene(&server, mode);
            scene.crash(point, &sync_ten());
            if a_day_later {
                server.expire_sessions();
            }
            scene.load(if point == "staged" { 10 } else { 11 });
            assert_each_once(&server, (point, mode, a_day_later));
        }
    }
}

#[test]
fn no_unclear_reply_to_a_commit_doubles_an_append() {
    for fault in [
        Fault::LoseReply,
        Fault::TimeOut,
        Fault::TimeOutAndRunLater,
        Fault::Expire,
    ] {
        for server in Server::both_ways() {
            let scene = busy_scene(&server, "append");
            server.fail_some("commit", Some("events"), 0..2, fault);
            scene.load(10);
            assert_eq!(server.report().faults_due, 0);
            assert_each_once(&server, fault);
        }
    }
}

#[test]
fn a_run_that_cannot_learn_what_became_of_its_commit_is_finished_by_the_next() {
    let server = Server::start();
    let scene = busy_scene(&server, "append");
    server.fail("commit", Fault::LoseReply);
    server.fail_some("status", None, 1..2, Fault::Refuse(403, "AccessDenied"));
    scene.attempt(&hour(10)).exits_with(1).says("AccessDenied");
    assert_eq!(rows(&server), "09: 0 1");
    scene.load(10);
    assert_each_once(&server, ());
}

#[test]
fn throttling_and_cut_connections_are_ridden_out() {
    let server = Server::contrary();
    let scene = busy_scene(&server, "rebuild");
    for call in ["table", "create", "block", "status", "commit"] {
        server.fail(call, Fault::Throttle);
        server.fail(call, Fault::Refuse(503, "ServiceUnavailable"));
        server.fail(call, Fault::Cut);
    }
    scene.load(10);
    assert_eq!(server.report().faults_due, 0);
    assert_each_once(&server, ());
}

#[test]
fn a_session_that_expires_during_the_upload_fails_the_run_and_changes_nothing() {
    let server = Server::start();
    let scene = busy_scene(&server, "rebuild");
    server.fail("block", Fault::Expire);
    scene.attempt(&hour(10)).exits_with(1).says("expired");
    assert_eq!((rows(&server).as_str(), dirty(&server)), ("09: 0", vec![]));
    scene.load(10);
    assert_each_once(&server, ());
}

#[test]
fn four_workers_of_which_one_dies_overwrite_with_one_commit() {
    for server in Server::both_ways() {
        let mut scene = scene_on(&server, 2);
        server.sql(
            "CREATE TABLE events (id bigint, kafka_partition int, kafka_offset bigint) \
             PARTITIONED BY (pt string)",
        );
        server.sql("INSERT INTO events PARTITION (pt='09') VALUES (777, 0, 0)");
        scene
            .set("destination.mode", "overwrite")
            .set("ledger", false);
        scene.send((0..8).map(|id| event(id, "09:10").partition(id as i32 % 2)));
        let plan = format!("plan job.toml {} --shards 4 --out plan", hour(9));
        scene.home.run(&plan).success();
        scene.crash("staged", "work plan --shard 1");
        let start = |shard| scene.program(&format!("work plan --shard {shard}")).spawn();
        for run in [0, 1, 2, 3, 3].map(start) {
            run.finish().success();
        }
        assert_eq!(rows(&server), "09: 777");

        scene.home.run("commit plan").success();
        assert_eq!(rows(&server), "09: 0 1 2 3 4 5 6 7");
        assert_eq!(server.report().calls("commit"), 1);
    }
}

#[test]
fn a_rival_between_the_plan_and_the_commit_is_a_conflict_and_nothing_lands() {
    let server = Server::start();
    let scene = busy_scene(&server, "rebuild");
    let plan = format!("plan job.toml {} --shards 1 --out plan", hour(10));
    scene.home.run(&plan).success();
    scene.home.run("work plan --shard 0").success();
    server.sql("INSERT INTO events PARTITION (pt='10') VALUES (777, 0, 0)");
    scene
        .home
        .run("commit plan")
        .exits_with(1)
        .says("changed the partition pt=10");
    assert_eq!(rows(&server), "09: 0 | 10: 777");
}

#[test]
fn an_append_from_a_home_with_no_state_stops_at_the_commit_number() {
    let server = Server::start();
    let mut scene = scene_on(&server, 1);
    scene.bounded("resume", "latest").send([event(0, "09:10")]);
    assert_has(&scene.sync(""), json!({ "rows": 1 }));
    std::fs::remove_dir_all(scene.home.path().join(".kakehi")).unwrap();
    scene.attempt("").exits_with(1).says("state");
    assert_eq!(rows(&server), "all: 0");
}
