//! Records that Confluent's own Python serializers wrote, through a schema registry.

use kakehi_testkit::{Home, Record, Running, Topic, brokers, python, repository};
use serde_json::{Value, json};

const COLUMNS: &str = r#"
    id = { from = "id", type = "bigint" }
    name = "user.name"
    city = "user.city.name"
    state = "state"
    amount = { from = "amount", type = "decimal(38,6)" }
    at = { from = "at", type = "timestamp" }
    ratio = { from = "ratio", type = "double" }
    raw = { from = "raw", type = "binary" }
    tags = { from = "tags", type = "array<string>" }
    counts = { from = "counts", type = "map<string,int>" }
"#;

struct Scene {
    home: Home,
    topic: Topic,
    registry: Running,
    described: Value,
}

impl Scene {
    fn new(format: &str) -> Self {
        let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
        home.write("password", "s3cret-word\r\n");
        let script = repository("crates/kakehi/tests/it/formats/confluent.py");
        let mut registry = python().arg(script).arg(home.path().join("ca.pem")).spawn();
        let described: Value = serde_json::from_str(&registry.wait_for_line("tls_url")).unwrap();
        let bytes = |hex: &Value| hex.as_str().map(|hex| hex::decode(hex).unwrap());
        let topic = Topic::new(1);
        topic.send(
            described[format]
                .as_array()
                .unwrap()
                .iter()
                .map(|pair| Record {
                    key: bytes(&pair[0]),
                    ..Record::new(bytes(&pair[1]).unwrap())
                }),
        );
        Self {
            home,
            topic,
            registry,
            described,
        }
    }

    fn guarded_registry(&self) -> String {
        format!(
            "registry = {{ url = {}, ca_file = 'ca.pem', username = 'reader', \
             password = {{ file = 'password' }} }}",
            self.described["tls_url"]
        )
    }

    fn write_job(&self, source: &str, columns: &str) {
        let (brokers, topic) = (brokers(), self.topic.name());
        self.home.write(
            "job.toml",
            format!(
                "[source]\nbrokers = '{brokers}'\ntopic = '{topic}'\nstart = 'earliest'\n\
                 end = 'latest'\n{source}\n[destination]\ntable = 'orders'\n\
                 [dirty]\nmax_records = 'unlimited'\n[columns]\n{columns}"
            ),
        );
    }

    fn rows(&self, table: &str) -> Vec<Value> {
        let mut rows = self.home.table(table).rows;
        rows.sort_by_key(|row| row["id"].as_i64());
        rows
    }
}

#[test]
fn avro_and_protobuf_of_mixed_versions_load_value_for_value() {
    for format in ["avro", "protobuf"] {
        let scene = Scene::new(format);
        scene.topic.send([Record::new([0, 0, 0, 9, 9, 0])]);
        scene.write_job(
            &format!("format = '{format}'\n{}", scene.guarded_registry()),
            COLUMNS,
        );
        let summary = scene.home.run("sync job.toml --json").success().json();
        assert_eq!(
            (&summary["rows"], &summary["dirty"]),
            (&json!(2), &json!(1))
        );
        let old = json!({
            "id": 1, "name": null, "city": null, "state": "NEW", "amount": null, "at": null,
            "ratio": null, "raw": null, "tags": null, "counts": null,
        });
        let new = json!({
            "id": 9_007_199_254_740_993_i64, "name": "佐藤", "city": "大阪", "state": "PAID",
            "amount": "-12345678901234567890123456789012.345678",
            "at": "2027-01-02T03:04:05.678901+00:00", "ratio": 0.1, "raw": "00ff",
            "tags": ["a", "セール"], "counts": [["x", -1]],
        });
        assert_eq!(scene.rows("orders"), [old, new], "{format}");
    }
}

#[test]
fn init_finds_the_format_through_the_registry() {
    for (format, key, state) in [
        ("avro", json!("1"), "NEW"),
        ("protobuf", Value::Null, "NEW"),
        ("json_schema", Value::Null, "済"),
    ] {
        let scene = Scene::new(format);
        let init = format!(
            "init --brokers {} --topic {}",
            brokers(),
            scene.topic.name()
        );
        scene.home.run(&init).exits_with(2).says("registry");
        let url = scene.described["url"].as_str().unwrap();
        let job = scene
            .home
            .run(&format!("{init} --registry {url}"))
            .success()
            .stdout;
        assert!(job.contains(&format!("\nformat = \"{format}\"")), "{job}");
        let first = &crate::init::load(&scene.home, &job)[0];
        assert_eq!(
            (&first["kafka_key"], &first["state"]),
            (&key, &json!(state))
        );
    }
}

#[test]
fn a_registry_that_gives_no_schema_fails_the_run_and_makes_nothing_dirty() {
    let scene = Scene::new("avro");
    let good = scene.guarded_registry();
    let wrong_path = format!(
        "registry = {{ url = '{}/x' }}",
        scene.described["url"].as_str().unwrap()
    );
    let fails = |registry: &str, cause: &str| {
        scene.write_job(&format!("format = 'avro'\n{registry}"), COLUMNS);
        let output = scene.home.run("sync job.toml").exits_with(1).says(cause);
        assert!(!output.stderr.contains("s3cret"), "{}", output.stderr);
    };
    fails(
        &good.replace("reader", "nobody"),
        "401 Unauthorized; check its `username`",
    );
    fails(&good.replace("ca_file = 'ca.pem', ", ""), "certificate");
    fails(&wrong_path, "404 Not Found; check its `url`");

    scene.write_job(&format!("format = 'avro'\n{good}"), COLUMNS);
    scene.registry.finish();
    scene
        .home
        .run("sync job.toml")
        .exits_with(1)
        .says("cannot be reached");
    for table in ["orders", "orders__dirty"] {
        assert!(
            !scene
                .home
                .path()
                .join("warehouse")
                .join(table)
                .join("_delta_log")
                .exists()
        );
    }
}
