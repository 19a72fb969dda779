//! DataWorks and DataX job files, run as they are.

use kakehi_testkit::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET, PROJECT, Server};
use kakehi_testkit::{Home, Record, Topic};
use serde_json::{Value, json};

use super::rows;
use crate::sync::scene::{at, event, time};

fn home_with(job: &Value) -> Home {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    home.write("job.json", job.to_string());
    home
}

#[test]
fn a_dataworks_job_overwrites_a_maxcompute_table_or_a_local_one_alike() {
    let topic = Topic::new(1);
    let value = |n| format!(r#"{{"order":{{"id":{n}}}}}"#);
    topic.send((0..4).map(|n| Record::new(value(n)).key("k").at(at("09:10"))));
    let home = home_with(&json!({
        "type": "job",
        "version": "2.0",
        "steps": [
            { "stepType": "kafka", "category": "reader", "parameter": {
                "server": topic.brokers(), "topic": topic.name(),
                "keyType": "ByteArray", "valueType": "ByteArray",
                "column": ["__key__", "__offset__", "'web'", "order.id"],
                "beginOffset": "0", "endOffset": "2",
            }},
            { "stepType": "odps", "category": "writer", "parameter": {
                "datasource": "odps_first", "table": "orders", "partition": "", "truncate": true,
                "column": ["key", "offset", "channel", "id"],
            }},
        ],
        "setting": { "errorLimit": { "record": "" }, "speed": { "concurrent": 1 } },
    }));

    let server = Server::start();
    server.sql("CREATE TABLE orders (id bigint, channel string, `offset` bigint, key string)");
    server.sql("INSERT INTO orders VALUES (777, 'old', 0, 'old')");
    home.write("kakehi.toml", server.datasource("odps_first"));
    for _ in 0..2 {
        home.run("sync job.json").success();
    }
    let row = |n| json!({ "id": n, "channel": "web", "offset": n, "key": "k" });
    assert_eq!(server.rows("orders"), [row(0), row(1)]);

    let local = "[datasources.odps_first]\ntype = \"delta\"\nurl = \"warehouse\"\n";
    home.write("kakehi.toml", local);
    home.run("sync job.json").success();
    assert_eq!(home.table("orders").sorted("id"), ["0", "1"]);
}

#[test]
fn a_datax_job_brings_its_own_keys_parameters_and_sql() {
    let (topic, server) = (Topic::new(1), Server::start());
    topic.send([event(0, "09:10"), event(1, "10:10")]);
    server.sql("CREATE TABLE events (id bigint) PARTITIONED BY (pt string)");
    server.sql("INSERT INTO events PARTITION (pt='09') VALUES (777)");
    let home = home_with(&json!({ "job": { "content": [{
        "reader": { "name": "kafkareader", "parameter": {
            "server": topic.brokers(), "topic": topic.name(), "column": ["id"],
            "beginDateTime": "${from}", "endDateTime": "${to}", "timeZone": "UTC",
        }},
        "writer": { "name": "odpswriter", "parameter": {
            "odpsServer": server.endpoint, "project": PROJECT,
            "accessId": ACCESS_KEY_ID, "accessKey": ACCESS_KEY_SECRET,
            "table": "EVENTS", "partition": "pt=${pt}", "column": ["*"], "truncate": false,
            "preSql": ["ALTER TABLE events DROP PARTITION (pt='${pt}')"],
            "postSql": ["INSERT INTO events PARTITION (pt='log') VALUES (9)"],
        }},
    }]}}));
    let parameters = format!("-Dfrom={} -Dto={} -Dpt=09", time(9), time(10));
    let run = home.kakehi(["sync", "job.json", "-p", &parameters]).run();
    let run = run.success();
    assert_eq!(rows(&server), "09: 0 | log: 9");

    let state = home.path().join(".kakehi").read_dir().unwrap();
    let mut written = Vec::from_iter(state.flat_map(|file| std::fs::read(file.unwrap().path())));
    written.push(run.to_string().into_bytes());
    let leaks = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains(ACCESS_KEY_SECRET);
    assert!(!written.iter().any(leaks));
}
