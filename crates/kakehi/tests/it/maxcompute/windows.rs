//! Windows, late records, dirty records and markers.

use kakehi_testkit::Record;
use kakehi_testkit::maxcompute::Server;
use serde_json::json;

use super::{dirty, rows, scene_on};
use crate::sync::scene::*;

const CREATE: &str = "CREATE TABLE events (id bigint, kafka_partition int, kafka_offset bigint) \
                      PARTITIONED BY (pt string)";

#[test]
fn windows_load_top_up_rerun_and_verify() {
    for server in Server::both_ways() {
        let scene = scene_on(&server, 2);
        scene.send([
            event(0, "09:59"),
            event(1, "10:00"),
            event(2, "09:58").partition(1),
        ]);
        assert_has(&scene.load(9), json!({ "rows": 2, "waiting": 1 }));
        scene.send([event(3, "09:30"), event(4, "10:01").partition(1)]);
        assert_has(&scene.load(10), json!({ "rows": 2, "late": 1 }));
        assert_eq!(rows(&server), "09: 0 2 3 | 10: 1 4");

        scene.load(9);
        assert_eq!(rows(&server), "09: 0 2 3 | 10: 1 4");
        scene.verify(&hour(9)).success();
        server.sql("INSERT INTO events PARTITION (pt='09') VALUES (0, 0, 0)");
        scene.verify(&hour(9)).exits_with(1);
    }
}

#[test]
fn column_types_come_from_the_table() {
    let server = Server::start();
    server.sql(
        "CREATE TABLE events (unmapped string, price decimal(20,8), at datetime, fine timestamp, \
         tags array<string>, geo struct<lat:double>, counts map<string,int>, doc json) \
         PARTITIONED BY (pt string)",
    );
    let mut scene = scene_on(&server, 1);
    let names = ["price", "at", "fine", "tags", "geo", "counts", "doc"];
    scene.set(
        "columns",
        serde_json::Value::from_iter(names.map(|it| (it, it))),
    );
    let value = r#"{"price": 169299987.35345112, "at": "2025-01-01T18:10:00.5+09:00",
        "fine": "2025-01-01 09:10:00.123456789", "tags": ["a", null], "geo": {"lat": 35.5},
        "counts": {"x": 1}, "doc": {"any": [true]}}"#;
    scene.send([Record::new(value).at(at("09:10"))]);
    scene.load(9);
    let expected = json!({
        "unmapped": null, "price": "169299987.35345112", "at": "2025-01-01T09:10:00.500000",
        "fine": "2025-01-01T09:10:00.123456789", "tags": ["a", null], "geo": { "lat": 35.5 },
        "counts": [["x", 1]], "doc": { "any": [true] }, "pt": "09",
    });
    assert_eq!(server.rows("events"), [expected]);
}

#[test]
fn names_that_maxcompute_keeps_in_lower_case_load_alike_in_every_run() {
    let server = Server::start();
    let mut scene = scene_on(&server, 1);
    let buyer = json!({ "from": "buyer", "type": "struct<userId:int>" });
    scene.set("columns", json!({ "Buyer": buyer }));
    scene
        .set("destination.table", "Events")
        .set("destination.partition", "PT=${partition}");
    let order = |time| Record::new(r#"{"buyer": {"userId": 7}}"#).at(at(time));
    scene.send([order("09:10")]);
    scene.load(9);
    scene.send([order("09:20"), order("10:10")]);
    assert_has(&scene.load(10), json!({ "rows": 1, "late": 1 }));
    let row = |pt| json!({ "buyer": { "userid": 7 }, "pt": pt });
    assert_eq!(server.rows("events"), ["09", "09", "10"].map(row));
}

#[test]
fn a_partition_that_another_tool_filled_is_refused_unless_it_is_overwritten() {
    for server in Server::both_ways() {
        server.sql(CREATE);
        for partition in ["09", "10"] {
            server.sql(&format!(
                "INSERT INTO events PARTITION (pt='{partition}') VALUES (777, 0, 0)"
            ));
        }
        let mut scene = scene_on(&server, 1);
        scene.send([event(0, "09:10")]);
        scene.attempt(&hour(9)).exits_with(1).says("overwrite");
        assert_eq!(rows(&server), "09: 777 | 10: 777");

        scene.set("destination.mode", "overwrite").load(9);
        // An empty window empties its partition, whether or not Tunnel does that.
        scene.load(10);
        assert_eq!(rows(&server), "09: 0");
        assert_eq!(server.partitions("events"), ["pt=09", "pt=10"]);
    }
}

#[test]
fn dirty_records_are_kept_replayed_once_and_purged() {
    for server in Server::both_ways() {
        let mut scene = scene_on(&server, 1);
        scene.send([event(0, "09:10"), spoilt(1, "09:20")]);
        scene.send([Record::new("{").key("ann").at(at("09:30"))]);
        scene.attempt(&hour(9)).exits_with(1).says("dirty");
        assert_eq!((rows(&server).as_str(), dirty(&server)), ("", vec![]));

        scene.set("dirty.max_records", "unlimited");
        for _ in 0..2 {
            assert_has(&scene.load(9), json!({ "rows": 1, "dirty": 2 }));
        }
        assert_eq!(
            (rows(&server).as_str(), dirty(&server)),
            ("09: 0", vec![1, 2])
        );

        scene.set("columns.id.from", "spare");
        for _ in 0..2 {
            scene.home.run("dirty replay job.toml").success();
        }
        assert_eq!(
            (rows(&server).as_str(), dirty(&server)),
            ("09: 0 1", vec![2])
        );
        scene.verify(&hour(9)).success();
        scene.home.run("dirty purge job.toml --key ann").success();
        assert_eq!(dirty(&server), [0; 0]);
    }
}

#[test]
fn a_late_record_does_not_bring_back_a_partition_that_expired() {
    let server = Server::start();
    let scene = scene_on(&server, 1);
    scene.send([event(0, "09:10")]);
    scene.load(9);
    server.sql("ALTER TABLE events DROP PARTITION (pt='09')");
    scene.send([event(1, "09:20"), event(2, "10:10")]);
    scene.load(10);
    assert_eq!(server.partitions("events"), ["pt=10"]);
    assert_eq!(dirty(&server), [1]);
}

#[test]
fn the_marker_comes_only_after_the_rows() {
    let server = Server::start();
    let mut scene = scene_on(&server, 1);
    scene.set("destination.marker", "pt=${partition}.done");
    scene.send([event(0, "09:10")]);
    scene.crash("intent-saved", &format!("sync job.toml {}", hour(9)));
    assert_eq!(server.partitions("events"), ["pt=09"]);
    assert_eq!(rows(&server), "");

    scene.load(9);
    assert_eq!(server.partitions("events"), ["pt=09", "pt=09.done"]);
    assert_eq!(rows(&server), "09: 0");
}

#[test]
fn rows_choose_their_partitions_and_one_that_maxcompute_cannot_name_is_dirty() {
    for server in Server::both_ways() {
        let mut scene = scene_on(&server, 1);
        scene
            .set("columns.pt", "region")
            .set("destination.partition", "pt");
        scene.set("dirty.max_records", "unlimited");
        let regions = [
            "east", "a b:#1", "east", "a,b=c", "東京", "it's", " east", "",
        ];
        let record = |(id, region)| Record::json(&json!({ "id": id, "region": region }));
        scene.send(
            (0..)
                .zip(regions)
                .map(|it: (i64, _)| record(it).at(at("09:10"))),
        );
        scene.send([event(8, "09:10")]);
        scene.crash("table-committed", &format!("sync job.toml {}", hour(9)));
        scene.load(9);
        assert_eq!(rows(&server), "a b:#1: 1 | east: 0 2");
        assert_eq!(dirty(&server), [3, 4, 5, 6, 7, 8]);
        scene.verify(&hour(9)).success();
    }
}

#[test]
fn a_backfill_makes_each_partition_with_one_commit() {
    let server = Server::start();
    let mut scene = scene_on(&server, 2);
    scene.set("schedule.every", "1h");
    scene.send((0..6).map(|id| event(id, &format!("{}:10", id / 2)).partition(id as i32 % 2)));
    let line = format!("backfill job.toml --from {} --to {}", time(0), time(4));
    scene.home.run(&line).success();
    assert_eq!(
        rows(&server),
        "2025010100: 0 1 | 2025010101: 2 3 | 2025010102: 4 5"
    );
    assert_eq!(server.partitions("events").len(), 4);
    // The fourth is of the commit number.
    assert_eq!(server.report().calls("commit"), 4);
}

#[test]
fn a_trial_leaves_the_table_alone_and_runs_no_sql_of_the_job() {
    let server = Server::start();
    server.sql(CREATE);
    server.sql("INSERT INTO events PARTITION (pt='09') VALUES (777, 0, 0)");
    let mut scene = scene_on(&server, 1);
    scene.set(
        "destination.pre_sql",
        json!(["TRUNCATE TABLE events PARTITION (pt='09')"]),
    );
    scene.send([event(0, "09:10")]);
    for _ in 0..2 {
        scene.sync(&format!("{} --trial", hour(9)));
    }
    assert_eq!(rows(&server), "09: 777");
    assert_eq!(describe(&server.rows("events__trial")), "09: 0");
}

#[test]
fn sql_runs_in_maxcompute() {
    let server = Server::start();
    let scene = scene_on(&server, 1);
    scene.send([event(5, "09:10"), event(6, "09:20")]);
    scene.load(9);
    let sql = |query| {
        let arguments = ["sql", query, "--datasource", "odps", "--format", "json"];
        scene.home.kakehi(arguments).run()
    };
    let query = "SELECT pt, sum(id) AS total FROM events GROUP BY pt";
    assert_eq!(
        sql(query).success().json(),
        json!({ "pt": "09", "total": 11 })
    );
    assert!(
        server
            .report()
            .statements
            .last()
            .unwrap()
            .starts_with(query)
    );
    sql("SELECT id FROM other")
        .exits_with(1)
        .says("Table not found")
        .says("request id req-");
}

#[test]
fn bad_destinations_are_named_and_nothing_is_loaded() {
    let server = Server::start();
    server.sql("CREATE VIEW v (id bigint)");
    server.sql("CREATE EXTERNAL TABLE e (id bigint)");
    server.sql(&CREATE.replace("(pt string", "(region string, pt string"));
    let mut scene = scene_on(&server, 1);
    scene.send([event(0, "09:10")]);
    scene
        .attempt(&hour(9))
        .exits_with(2)
        .says("skips the level `region`");
    for (table, cause) in [("v", "it is a view"), ("e", "it is an external table")] {
        let refused = scene.set("destination.table", table).attempt(&hour(9));
        refused.exits_with(1).says(cause).says("request id req-");
    }
    server.set(json!({ "clock_ahead": 7200 }));
    scene
        .attempt(&hour(9))
        .exits_with(1)
        .says("clock")
        .says("request id req-");
    assert_eq!(server.report().tables, ["e", "events", "v"]);
    assert_eq!(server.report().calls("create"), 0);
}
