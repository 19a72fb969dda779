//! The examples that run a sync on Spark and on Kubernetes.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use kakehi_testkit::{
    Home, Record, Topic, maxcompute, new_database, python, read_delta, repository, s3,
};
use serde_json::{Value, json};

const KAKEHI: &str = env!("CARGO_BIN_EXE_kakehi");
const HERE: &str = "crates/kakehi/tests/it/cluster";

/// 2027-01-02T09:00:00Z
const NINE: i64 = 1_798_880_400_000;
const ORDERS: i64 = 2_000;

/// Orders 0 to 1999 in the hour from nine, and one more on either side of it.
fn orders() -> Topic {
    let order = |id: i64, at| Record::json(&json!({ "order": { "id": id } })).at(at);
    let topic = Topic::new(3);
    topic.send((0..ORDERS).map(|id| order(id, NINE + id)));
    topic.send([order(-1, NINE - 1), order(-2, NINE + 3_600_000)]);
    topic
}

#[track_caller]
fn assert_each_order_once(rows: &[Value]) {
    let mut ids: Vec<_> = rows.iter().map(|row| row["order_id"].as_i64()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter((0..ORDERS).map(Some)));
    assert!(rows.iter().all(|row| row["pt"] == "2027010209"));
}

#[test]
fn spark_loads_a_window_once_though_an_executor_is_killed() {
    let (topic, lake, odps) = (orders(), s3(), maxcompute::Server::start());
    let home = Home::new(KAKEHI);
    let delta = format!(
        "type = 'delta'\nurl = '{}'\nendpoint = '{}'",
        lake.url, lake.endpoint
    );
    home.write(
        "kakehi.toml",
        format!("{}[datasources.lake]\n{delta}", odps.datasource("odps")),
    );
    let jobs = ["lake", "odps"].map(|datasource| {
        let job = format!(
            "[source]
             brokers = '{}'
             topic = '{}'
             start = '20270102090000'
             end = '20270102100000'
             [destination]
             datasource = '{datasource}'
             table = 'orders'
             partition = 'pt=2027010209'
             [columns]
             order_id = {{ from = 'order.id', type = 'bigint' }}",
            topic.brokers(),
            topic.name()
        );
        home.write(&format!("{datasource}.toml"), job)
    });
    let kills = tempfile::tempdir().unwrap();

    let output = python()
        .arg(repository(HERE).join("run_spark.py"))
        .arg(repository("examples/spark/kakehi_spark.py"))
        .arg(repository(HERE).join("kill_executor.sh"))
        .arg(format!("{}/orders", lake.url))
        .args(jobs)
        .env("REAL_KAKEHI", KAKEHI)
        .env("KILLS", kills.path())
        .current_dir(home.path())
        .limit(Duration::from_secs(600))
        .run()
        .success()
        .says("Lost executor");

    assert_eq!(fs::read_dir(kills.path()).unwrap().count(), 2);
    let [into_lake, into_odps, read_by_spark] = output.json_lines().try_into().unwrap();
    assert_eq!([&into_lake["rows"], &into_odps["rows"]], [ORDERS; 2]);
    assert_each_order_once(read_by_spark.as_array().unwrap());
    assert_each_order_once(&odps.rows("orders"));
}

/// No cluster is started. Each pod's arguments run in a new home that has what the pod mounts.
#[test]
fn the_kubernetes_jobs_fit_their_schema_and_load_a_window() {
    let items = python()
        .arg(repository(HERE).join("check_manifest.py"))
        .arg(repository("examples/kubernetes/sync.yaml"))
        .run()
        .success()
        .json();
    let items = items.as_array().unwrap();
    let (topic, lake, state) = (orders(), s3(), new_database());
    let volume = tempfile::tempdir().unwrap();

    let run_pod = |job: &Value, index: u64| {
        let home = Home::new(KAKEHI);
        for (name, text) in items[0]["data"].as_object().unwrap() {
            let text = text
                .as_str()
                .unwrap()
                .replace("kafka:9092", topic.brokers())
                .replace("topic = \"orders\"", &format!("topic = {:?}", topic.name()))
                .replace("s3://bucket/warehouse", &lake.url);
            home.write(name, text);
        }
        symlink(volume.path(), home.path().join("shared")).unwrap();
        let arguments = &job["spec"]["template"]["spec"]["containers"][0]["args"];
        let arguments = arguments.as_array().unwrap().iter().map(|argument| {
            let argument = argument
                .as_str()
                .unwrap()
                .replace("$(AT)", "2027-01-02 10:00");
            argument.replace("$(JOB_COMPLETION_INDEX)", &index.to_string())
        });
        home.kakehi(arguments)
            .env("KAKEHI_STATE_URL", &state)
            .run()
            .success();
    };
    for job in items.iter().filter(|item| item["kind"] == "Job") {
        for index in 0..job["spec"]["completions"].as_u64().unwrap_or(1) {
            run_pod(job, index);
        }
    }

    assert_each_order_once(&read_delta(format!("{}/orders", lake.url)).rows);
}
