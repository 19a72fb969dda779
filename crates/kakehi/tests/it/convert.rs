//! `kakehi convert` and `kakehi param`.

use kakehi_testkit::Home;
use serde_json::json;

fn home() -> Home {
    Home::new(env!("CARGO_BIN_EXE_kakehi"))
}

fn datax_job(reader: &str) -> String {
    let reader = json!({ "name": reader, "parameter": {
        "server": "localhost:9092", "topic": "orders", "column": ["id"],
        "beginDateTime": "${startTime}", "endDateTime": "${endTime}",
    }});
    let writer = json!({ "name": "odpswriter", "parameter": {
        "odpsServer": "http://localhost/api", "project": "shop", "accessKey": "hunter2",
        "table": "orders", "partition": "pt=${bizdate}", "truncate": true, "column": ["id"],
    }});
    json!({ "job": { "content": [{ "reader": reader, "writer": writer }] } }).to_string()
}

#[test]
fn param_computes_in_the_homes_zone_and_never_the_hosts() {
    let home = home();
    home.write("kakehi.toml", "timezone = 'Asia/Shanghai'");
    for host_zone in ["UTC", "America/New_York"] {
        let command = home.kakehi(["param", "ds=$[yyyymmdd]", "--at", "2026-01-01T16:30Z"]);
        assert_eq!(
            command.env("TZ", host_zone).run().success().stdout,
            "ds=20260102\n"
        );
    }
    home.run("param ${yyyymmdd-1/24} --at 20260101000000")
        .exits_with(2)
        .says("$[...]");
}

#[test]
fn convert_adds_the_schedule_and_says_what_is_left_to_do() {
    let home = home();
    home.write("orders.json", datax_job("kafkareader"));
    home.run("convert orders.json")
        .exits_with(2)
        .says("has no zone");
    let window = "startTime=$[yyyymmdd-1]000000 endTime=$[yyyymmdd]000000";
    let convert = |cron| {
        let arguments = [
            "convert",
            "orders.json",
            "--timezone",
            "Asia/Tokyo",
            "--param",
            window,
        ];
        home.kakehi(arguments)
            .args(["--cron", cron])
            .run()
            .success()
    };
    let daily = convert("00 15 00 * * ?").says("ALIBABA_CLOUD_ACCESS_KEY_SECRET");
    assert!(daily.stdout.contains("cron = \"00 15 00 * * ?\""));
    assert!(!daily.stdout.contains("hunter2") && !daily.stderr.contains("published"));
    convert("00 15 00 * * 1").says("leave out");
}

#[test]
fn a_folder_is_converted_past_a_bad_job_and_no_file_is_replaced() {
    let home = home();
    home.write("old/a.json", datax_job("mysqlreader"));
    home.write("old/b.json", datax_job("kafkareader"));
    home.write("old/shop/c.JSON", datax_job("kafkareader"));
    let mine = home.write("new/b.toml", "mine");
    let output = home
        .run("convert old --out new --timezone UTC")
        .exits_with(2);
    output.says("reads only Kafka").says("2 of 3 jobs");
    assert_eq!(std::fs::read_to_string(mine).unwrap(), "mine");
    let converted = std::fs::read_to_string(home.path().join("new/shop/c.toml")).unwrap();
    assert!(converted.starts_with("name = \"c\""), "{converted}");
}
