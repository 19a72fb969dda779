//! Delta Lake tables from the command line: on S3, and with `sql`, `vacuum` and `ddl`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use kakehi_testkit::{Proxy, S3, deadline, free_port, read_delta, s3};
use serde_json::json;

use crate::sync::scene::{Scene, assert_has, describe, event, hour, spoilt};

/// A job whose table is in the data source `lake`, reached at that endpoint.
fn into_lake(store: &S3, endpoint: &str) -> Scene {
    let mut scene = Scene::new(2);
    let settings = format!(
        "[datasources.lake]\ntype = 'delta'\nurl = '{}'\nendpoint = '{endpoint}'\n\
         access_key_id = '{}'\nsecret_access_key = {{ file = 'secret' }}\n",
        store.url, store.access_key_id
    );
    scene.home.write("kakehi.toml", settings);
    scene.home.write("secret", store.secret_access_key);
    scene.set("destination.datasource", "lake");
    scene
}

fn rows_in(store: &S3) -> String {
    describe(&read_delta(format!("{}/events", store.url)).rows)
}

fn data_files(scene: &Scene) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let folders = entries(scene.home.path().join("warehouse/events"));
    let runs = folders.filter(|folder| !folder.ends_with("_delta_log"));
    runs.flat_map(entries).collect()
}

#[test]
fn windows_late_records_crashes_and_queries_work_on_s3() {
    let _deadline = deadline(400);
    let store = s3();
    let mut scene = into_lake(&store, &store.endpoint);
    scene.set("dirty.max_records", 1);
    scene.send([event(0, "09:10"), spoilt(1, "09:20"), event(2, "10:05")]);
    assert_has(&scene.load(9), json!({ "rows": 1, "dirty": 1 }));

    scene.send([event(3, "09:30")]);
    scene.crash("table-committed", &format!("sync job.toml {}", hour(10)));
    scene.load(10);
    scene.load(9);
    assert_eq!(rows_in(&store), "09: 0 3 | 10: 2");
    scene.verify(&hour(9)).success();

    let query = "SELECT id FROM events WHERE pt = 9 ORDER BY id";
    let query = ["sql", query, "--datasource", "lake", "--format", "csv"];
    assert_eq!(
        scene.home.kakehi(query).run().success().stdout,
        "id\n0\n3\n"
    );
    let vacuum = "vacuum events --datasource lake --retention 0s --json";
    let report = scene.home.run(vacuum).success().json();
    assert!(report["replaced_files"].as_u64().unwrap() >= 2, "{report}");
    assert_eq!(rows_in(&store), "09: 0 3 | 10: 2");

    let ddl = scene.home.run("ddl job.toml --for athena").success().stdout;
    assert!(ddl.contains(&format!("LOCATION '{}/events/'", store.url)));
    assert!(!scene.home.path().join("warehouse").exists());
}

#[test]
fn a_sync_whose_commit_gets_no_reply_loads_once() {
    let _deadline = deadline(300);
    let store = s3();
    let proxy = Proxy::tcp(&store.endpoint);
    let scene = into_lake(&store, &format!("http://{}", proxy.address()));
    scene.send([event(0, "09:10"), event(1, "09:20")]);
    proxy.lose_reply_to(format!(
        "PUT /{}/{}/events/_delta_log/",
        store.bucket, store.prefix
    ));
    assert_has(&scene.load(9), json!({ "rows": 2 }));
    assert_eq!(proxy.lost_replies(), 1);
    assert_eq!(rows_in(&store), "09: 0 1");
}

#[test]
fn a_store_that_cannot_be_used_is_named_and_its_secret_is_not() {
    let _deadline = deadline(300);
    let store = s3();
    let wrong_key = into_lake(&store, &store.endpoint);
    wrong_key.home.write("secret", "hunter2");
    let down = into_lake(&store, &format!("http://127.0.0.1:{}", free_port()));
    for scene in [wrong_key, down] {
        let output = scene.attempt(&hour(9)).exits_with(1).says(&store.url);
        assert!(!output.stderr.contains("hunter2"), "{output}");
    }
}

#[test]
fn vacuum_spares_a_load_that_is_waiting_to_be_finished() {
    let _deadline = deadline(300);
    let scene = Scene::new(1);
    scene.send([event(0, "09:10"), event(1, "10:10")]);
    scene.load(9);
    scene.crash("intent-saved", &format!("sync job.toml {}", hour(10)));
    let dead = format!("warehouse/events/run-dead/part-00000-{:032x}.parquet", 1);
    let dead = scene.home.write(&dead, "half a file");
    assert_has(
        &scene.home.run("vacuum events --json").json(),
        json!({ "abandoned_files": 0 }),
    );

    let long_ago = SystemTime::now() - Duration::from_secs(3 * 86_400);
    for file in data_files(&scene) {
        std::fs::File::open(file)
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
    }
    let said = scene.home.run("vacuum").success().stdout;
    assert!(
        said.contains("events: deleted 0 replaced and 1 abandoned"),
        "{said}"
    );
    assert!(!dead.exists());
    assert_eq!(data_files(&scene).len(), 2);
    scene.load(11);
    assert_eq!(scene.rows(), "09: 0 | 10: 1");
    scene
        .home
        .run("vacuum evnts")
        .exits_with(2)
        .says("did you mean `events`");
}

#[test]
fn a_wrong_query_exits_with_2_and_a_closed_pipe_ends_a_query() {
    let _deadline = deadline(300);
    let scene = Scene::new(1);
    let wrong = scene.home.kakehi(["sql", "SELECT * FROM events"]).run();
    wrong.exits_with(2).says("has no tables yet");
    let pipeline = r#""$0" sql "SELECT * FROM range(1000000000000)" --format csv | head -n 2"#;
    let shell = kakehi_testkit::Program::new("sh").current_dir(scene.home.path());
    let output = shell
        .args(["-c", pipeline, env!("CARGO_BIN_EXE_kakehi")])
        .run();
    assert_eq!(
        (output.stdout.as_str(), output.stderr.as_str()),
        ("value\n0\n", "")
    );
}

#[test]
fn ddl_says_why_it_cannot_register_a_table() {
    let _deadline = deadline(300);
    let scene = Scene::new(1);
    let ddl = |engine: &str| scene.home.run(&format!("ddl job.toml --for {engine}"));
    ddl("spark").exits_with(1).says("run the job once");
    scene.send([event(7, "09:10")]);
    scene.load(9);
    ddl("athena").exits_with(2).says("only Amazon S3");
}

#[test]
fn oss_is_sent_the_token_that_goes_with_the_environments_keys() {
    let _deadline = deadline(120);
    let (scene, store) = (Scene::new(1), TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoint = store.local_addr().unwrap();
    let settings = format!(
        "[datasources.oss]\ntype = 'delta'\nurl = 'oss://bucket/w'\nendpoint = 'http://{endpoint}'"
    );
    scene.home.write("kakehi.toml", settings);
    let _query = (scene
        .home
        .kakehi(["sql", "SHOW TABLES", "--datasource", "oss"]))
    .env("ALIBABA_CLOUD_ACCESS_KEY_ID", "id")
    .env("ALIBABA_CLOUD_ACCESS_KEY_SECRET", "secret")
    .env("ALIBABA_CLOUD_SECURITY_TOKEN", "dummy")
    .spawn();
    let request = BufReader::new(store.accept().unwrap().0).lines();
    let mut head = request.map(Result::unwrap).take_while(|it| !it.is_empty());
    assert!(head.any(|line| line == "x-amz-security-token: dummy"));
}
