//! `kakehi check`, for each kind of data source.

use kakehi_testkit::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET, Fault, PROJECT, Server};
use kakehi_testkit::{Home, Output, Record, Topic, free_port, s3};
use serde_json::json;

fn home_with(config: impl AsRef<[u8]>) -> Home {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    home.write("kakehi.toml", config);
    home
}

/// The names of the steps, with `!` before one that failed.
fn steps(output: &Output) -> String {
    let step = |step: &serde_json::Value| {
        let mark = if step["ok"] == true { "" } else { "!" };
        format!("{mark}{}", step["name"].as_str().unwrap())
    };
    Vec::from_iter(output.json()["steps"].as_array().unwrap().iter().map(step)).join(" ")
}

#[test]
fn maxcompute_is_tried_up_to_an_upload_and_left_as_it_was() {
    let server = Server::start();
    server.sql("CREATE TABLE t (id bigint) PARTITIONED BY (pt string)");
    server.sql("INSERT INTO t PARTITION (pt='1') VALUES (7)");
    let home = home_with(server.datasource("odps"));
    let check = || home.run("check odps --table t --json");
    assert_eq!(steps(&check().success()), "project tunnel sql table");
    assert_eq!(server.rows("t"), [json!({ "id": 7, "pt": "1" })]);
    assert_eq!(server.report().tables, ["t"]);

    server.fail("sql", Fault::Refuse(403, "NoPermission"));
    server.fail("create", Fault::Refuse(403, "NoPermission"));
    let denied = check().exits_with(1).says("Grant that permission");
    assert_eq!(steps(&denied), "project tunnel !sql !table");

    let missing = home.run("check odps --table other").exits_with(1);
    missing.says("Table not found").says("request id req-");
    home.run("check odps --topic t")
        .exits_with(2)
        .says("use --table");
    home.run("check odsp").exits_with(2).says("odps");
}

#[test]
fn keys_from_the_environment_go_over_https_to_a_server_that_is_trusted() {
    let settings = json!({ "tls": true, "signatures": ["v4"], "security_token": "token" });
    let server = Server::with(settings);
    let home = home_with(format!(
        "[datasources.odps]\ntype = \"maxcompute\"\nendpoint = \"{}\"\nproject = \"{PROJECT}\"\n\
         region = \"cn-hangzhou\"\n",
        server.endpoint
    ));
    let roots = home.write("roots.pem", server.certificate.as_ref().unwrap());
    let check = |secret: &str| {
        home.kakehi(["check", "odps"])
            .env("ALIBABA_CLOUD_ACCESS_KEY_ID", ACCESS_KEY_ID)
            .env("ALIBABA_CLOUD_ACCESS_KEY_SECRET", secret)
            .env("ALIBABA_CLOUD_SECURITY_TOKEN", "token")
    };
    home.run("check odps")
        .exits_with(2)
        .says("ALIBABA_CLOUD_ACCESS_KEY_ID is not set");
    check(ACCESS_KEY_SECRET)
        .run()
        .exits_with(1)
        .says("certificate");

    let pasted = format!("{ACCESS_KEY_SECRET} \r\n");
    let passed = check(&pasted).env("SSL_CERT_FILE", &roots).run().success();
    assert!(passed.stdout.contains("https://127.0.0.1"), "{passed}");

    let wrong = check("hunter2").env("SSL_CERT_FILE", &roots).run();
    let wrong = wrong
        .exits_with(1)
        .says("secret is wrong")
        .says("request id req-");
    assert!(!wrong.to_string().contains("hunter2"), "{wrong}");
}

#[test]
fn kafka_is_tried_up_to_reading_a_record() {
    let topic = Topic::new(2);
    topic.send([Record::new("x")]);
    let source = |name: &str, brokers: &str| {
        format!("[datasources.{name}]\ntype = \"kafka\"\nbrokers = \"{brokers}\"\n")
    };
    let nowhere = format!("127.0.0.1:{}", free_port());
    let home = home_with(source("events", topic.brokers()) + &source("dead", &nowhere));

    let passed = home
        .run(&format!("check events --topic {}", topic.name()))
        .success();
    assert!(
        passed
            .stdout
            .contains("2 partitions, and a record was read"),
        "{passed}"
    );
    let missing = home.run("check events --topic no_such_topic --json");
    assert_eq!(
        steps(&missing.exits_with(1).says("no_such_topic")),
        "brokers !topic"
    );
    home.run("check dead").exits_with(1).says(&nowhere);
}

#[test]
fn delta_lake_is_tried_up_to_a_write_that_leaves_no_table() {
    let store = s3();
    let source = |name: &str, secret: &str| {
        format!(
            "[datasources.{name}]\ntype = \"delta\"\nurl = \"{}\"\nendpoint = \"{}\"\n\
             region = \"{}\"\naccess_key_id = \"{}\"\nsecret_access_key = \"{secret}\"\n",
            store.url, store.endpoint, store.region, store.access_key_id
        )
    };
    let home = home_with(source("lake", store.secret_access_key) + &source("locked", "wrong"));
    for name in ["local", "lake"] {
        let passed = home.run(&format!("check {name} --json")).success();
        assert_eq!(steps(&passed), "list write");
        let missing = home.run(&format!("check {name} --table t")).exits_with(1);
        assert!(missing.says("no table t").stdout.contains("holds 0 tables"));
    }
    assert_eq!(
        steps(&home.run("check locked --json").exits_with(1)),
        "!list"
    );
}
