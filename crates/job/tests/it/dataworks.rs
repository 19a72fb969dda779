use kakehi_job::{
    Config, Connect, DataSource, DirtyLimit, End, Error, Job, JobFile, Mode, OverLength, Rest,
    Start,
};
use serde_json::{Value, json};

use crate::{assert_refused, hour_nine, plain};

/// The three parts of a job, which tests change before giving them a shape.
struct Parts {
    reader: Value,
    writer: Value,
    setting: Value,
}

fn parts(reader: Value, writer: Value, setting: Value) -> Parts {
    let over = |mut base: Value, changes: Value| {
        base.as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        base
    };
    let base_reader = json!({
        "server": "localhost:9092", "topic": "orders", "keyType": "BYTEARRAY", "waitTime": "10",
        "column": ["__key__", "'1'", "tag.desc"], "timeZone": "Asia/Shanghai",
        "beginDateTime": "${startTime}", "endDateTime": "${endTime}", "beginOffset": "",
    });
    let base_writer = json!({
        "datasource": "odps_first", "table": "orders", "partition": "pt=${partition}",
        "truncate": "true", "compress": false, "column": ["key", "one", "tag"],
    });
    Parts {
        reader: over(base_reader, reader),
        writer: over(base_writer, writer),
        setting,
    }
}

fn read(name: &str, text: &str) -> Result<JobFile, Error> {
    let config = "[datasources.odps_first]\ntype = 'delta'\nurl = 'lake'";
    JobFile::parse(
        name,
        text.as_bytes(),
        &Config::parse("kakehi.toml", config.as_bytes())?,
    )
}

impl Parts {
    fn shapes(&self) -> [Value; 3] {
        let Self {
            reader,
            writer,
            setting,
        } = self;
        [
            json!({ "type": "job", "version": "2.0", "setting": setting, "steps": [
                { "stepType": "odps", "parameter": writer, "category": "writer" },
                { "stepType": "kafka", "parameter": reader, "category": "reader" },
            ]}),
            json!({ "type": "job", "version": "1.0", "configuration": {
                "reader": { "plugin": "kafka", "parameter": reader },
                "writer": { "plugin": "odps", "parameter": writer },
                "setting": setting,
            }}),
            json!({ "job": { "setting": setting, "content": [{
                "reader": { "name": "kafkareader", "parameter": reader },
                "writer": { "name": "odpswriter", "parameter": writer },
            }]}}),
        ]
    }

    fn file(&self) -> Result<JobFile, Error> {
        read("jobs/my orders.json", &format!("{:#}", self.shapes()[0]))
    }

    /// The job, which must be the same in every shape and after conversion to TOML.
    fn job(&self) -> Result<Job, Error> {
        let job = self.file()?.resolve(&hour_nine(), None)?;
        let others = self.shapes().map(|shape| format!("// 注释\n{shape}"));
        let others = others.iter().map(|text| read("my orders.json", text));
        for other in others.chain([read("other.toml", &self.file()?.to_toml())]) {
            assert_eq!(plain(&other?.resolve(&hour_nine(), None)?), plain(&job));
        }
        Ok(job)
    }
}

fn with_reader(changes: Value) -> Parts {
    parts(changes, json!({}), json!({}))
}

fn with_writer(changes: Value) -> Parts {
    parts(json!({}), changes, json!({}))
}

fn with_setting(setting: Value) -> Job {
    parts(json!({}), json!({}), setting).job().unwrap()
}

#[test]
fn columns_pair_by_position_under_dataworks_defaults() {
    let job = with_writer(json!({ "overLengthRule": "setNull", "emptyAsNull": "true" }))
        .job()
        .unwrap();
    assert_eq!(
        (job.name.as_str(), job.destination.mode),
        ("my_orders", Mode::Overwrite)
    );
    assert_eq!(job.dirty.limit, DirtyLimit::Unlimited);
    let tag = &job.columns.by_hand[2];
    assert_eq!(
        (tag.name.as_str(), tag.reading.field.to_string()),
        ("tag", "tag.desc".into())
    );
    let options = &tag.reading.options;
    assert!(options.round && options.empty_as_null && options.too_long == OverLength::Null);

    let all = with_writer(json!({ "column": ["*"], "truncate": false }))
        .job()
        .unwrap();
    assert!(matches!(all.columns.rest, Rest::ByPosition(fields) if fields.len() == 3));
    assert_eq!(all.destination.mode, Mode::Append);
}

#[test]
fn each_way_to_bound_a_read_is_translated() {
    let group = |fallback: Option<Start>| Start::Group {
        fallback: fallback.map(Box::new),
    };
    for (mut changes, start, end) in [
        (
            json!({ "beginOffset": "0", "endOffset": 3 }),
            Start::Offset(0),
            End::Offset(3),
        ),
        (
            json!({ "beginOffset": "seekToBeginning", "endOffset": "seekToEnd" }),
            Start::Earliest,
            End::Latest,
        ),
        (
            json!({ "beginTimestampMillis": 5, "endTimestampMillis": "9" }),
            Start::Time(5),
            End::Time(9),
        ),
        (
            json!({ "beginType": "current", "endType": "latest", "groupId": "g" }),
            group(None),
            End::Latest,
        ),
        (
            json!({ "beginOffset": "seekToLast", "endOffset": 3, "kafkaConfig": { "group.id": "g", "auto.offset.reset": "earliest" } }),
            group(Some(Start::Earliest)),
            End::Offset(3),
        ),
    ] {
        (changes["beginDateTime"], changes["endDateTime"]) = (Value::Null, json!(""));
        let source = with_reader(changes).job().unwrap().source;
        assert_eq!((source.start, source.end), (start, end));
    }
}

#[test]
fn client_settings_and_the_group_are_carried_over() {
    let changes = json!({
        "groupId": "wins", "partition": "2", "fetchMinBytes": 64,
        "kafkaConfig": { "group.id": "loses", "security.protocol": "SSL" },
    });
    let source = with_reader(changes).job().unwrap().source;
    assert_eq!(
        (source.group.as_deref(), source.partitions),
        (Some("wins"), Some(vec![2]))
    );
    let Connect::Inline(kafka) = source.cluster else {
        panic!("not inline")
    };
    assert_eq!(
        kafka.settings.keys().collect::<Vec<_>>(),
        ["fetch.min.bytes", "security.protocol"]
    );
}

#[test]
fn limits_are_translated() {
    for (limit, expected) in [
        (json!({ "record": "" }), DirtyLimit::Unlimited),
        (
            json!({ "record": "7", "percentage": 0.5 }),
            DirtyLimit::Records(7),
        ),
        (json!({ "percentage": "0.02" }), DirtyLimit::Fraction(0.02)),
        (
            json!({ "strategy": "ZeroTolerance" }),
            DirtyLimit::Records(0),
        ),
        (
            json!({ "strategy": "ignore", "record": 0 }),
            DirtyLimit::Unlimited,
        ),
    ] {
        assert_eq!(
            with_setting(json!({ "errorLimit": limit })).dirty.limit,
            expected
        );
    }
    for (speed, concurrency, rate) in [
        (
            json!({ "throttle": false, "mbps": "12", "concurrent": "3", "dmu": 1 }),
            Some(3),
            None,
        ),
        (json!({ "throttle": true, "mbps": "12" }), None, Some(12.0)),
        (
            json!({ "channel": 2, "byte": 524288, "record": -1 }),
            Some(2),
            Some(0.5),
        ),
    ] {
        let speed = with_setting(json!({ "speed": speed })).speed;
        assert_eq!(
            (speed.concurrency, speed.max_mb_per_second),
            (concurrency, rate)
        );
    }
}

#[test]
fn keys_in_a_datax_job_run_but_are_not_converted() {
    let changes = json!({
        "datasource": "", "odpsServer": "http://localhost/api", "project": "shop",
        "accessId": "my-id", "accessKey": "hunter2",
    });
    let file = with_writer(changes).file().unwrap();
    let store = file
        .resolve(&hour_nine(), None)
        .unwrap()
        .destination
        .datasource;
    assert!(
        matches!(store, Connect::Inline(source @ DataSource::MaxCompute(_)) if source.has_inline_secrets())
    );
    let toml = file.to_toml();
    assert!(
        toml.contains(r#"access_key_secret = { env = "ALIBABA_CLOUD_ACCESS_KEY_SECRET" }"#),
        "{toml}"
    );
    assert!(!toml.contains("hunter2") && !toml.contains("my-id"));
    assert!(!read("orders.toml", &toml).unwrap().has_inline_secrets());
}

#[test]
fn what_cannot_be_honoured_is_refused_at_its_line_in_the_json() {
    for (parts, cause, line_holds) in [
        (
            with_reader(json!({ "topik": "x" })),
            "did you mean `topic`?",
            "topik",
        ),
        (
            with_reader(json!({ "timeZone": "" })),
            "has no zone",
            "beginDateTime",
        ),
        (
            with_reader(json!({ "beginOffset": 1 })),
            "not both",
            "beginOffset",
        ),
        (
            with_reader(json!({ "beginType": "current" })),
            "`groupId` is missing",
            "beginType",
        ),
        (
            with_reader(json!({ "keyType": "UUID" })),
            "key or value type",
            "keyType",
        ),
        (
            with_reader(json!({ "column": ["a", "b[", "c"] })),
            "no closing ]",
            "b[",
        ),
        (
            with_writer(json!({ "column": ["a"] })),
            "pair by position",
            "column",
        ),
        (
            with_writer(json!({ "column": ["a", "b", "A"] })),
            "mapped twice",
            "tag.desc",
        ),
        (
            with_writer(json!({ "truncate": "" })),
            "`truncate` is missing",
            "parameter",
        ),
    ] {
        let line = assert_refused(parts.job(), cause).line().unwrap();
        let text = format!("{:#}", parts.shapes()[0]);
        assert!(
            text.lines().nth(line - 1).unwrap().contains(line_holds),
            "{cause}: line {line}"
        );
    }
    let other_reader = with_reader(json!({})).shapes()[2]
        .to_string()
        .replace("kafkareader", "mysqlreader");
    assert_refused(read("a.json", &other_reader), "reads only Kafka");
    assert_refused(
        read("a.json", r#"{ "stepType": "kafka" }"#),
        "not a whole job",
    );
    assert_refused(read("a.json", r#"{ "job": 1, "job": 2 }"#), "twice");
}
