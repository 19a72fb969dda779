//! From an unknown topic to a loaded table: `init`, `preview`, `sync`.

use kakehi_testkit::{Home, Record, Topic, brokers};
use serde_json::{Value, json};

const ALL_TIME: &str = "-p startTime=20000101000000 -p endTime=21000101000000 -p partition=all";
/// 2027-01-02T09:00:00Z
const NINE: i64 = 1_798_880_400_000;

fn init(records: impl IntoIterator<Item = Record>, options: &str) -> (Home, Topic, String) {
    let (home, topic) = (Home::new(env!("CARGO_BIN_EXE_kakehi")), Topic::new(1));
    topic.send(records);
    let line = format!(
        "init --brokers {} --topic {} {options}",
        brokers(),
        topic.name()
    );
    let job = home.run(line.trim_end()).success().stdout;
    (home, topic, job)
}

/// Syncs a job that `init` printed, and gives its table's rows in the topic's order.
pub fn load(home: &Home, job: &str) -> Vec<Value> {
    home.write("job.toml", job);
    home.run(&format!("sync job.toml {ALL_TIME}")).success();
    let table = job.lines().find_map(|line| line.strip_prefix("table = "));
    let mut rows = home.table(table.unwrap().trim_matches('"')).rows;
    rows.sort_by_key(|row| (row["kafka_offset"].as_i64(), row["canal_row"].as_i64()));
    rows
}

fn pick(rows: &[Value], columns: &[&str]) -> Value {
    let row = |row: &Value| {
        columns
            .iter()
            .map(|name| row[name].clone())
            .collect::<Value>()
    };
    rows.iter().map(row).collect()
}

#[test]
fn awkward_json_loads_with_no_digit_changed() {
    let first = r#"{"id":123456789012345678901,"price":169299987.35345112,"createdAt":1798859045678,
        "items":[{"sku":"a","qty":1}],"mixed":1,"a.b":"dot","${x}\"\n#":"odd","名前":"佐藤"}"#;
    let records = [
        Record::new(first).key("k"),
        Record::new(r#"{"mixed":"x","price":0.1}"#),
        Record::tombstone(),
    ];
    let (home, _topic, job) = init(records, "");
    let columns = [
        "id",
        "price",
        "created_at",
        "items",
        "mixed",
        "a_b",
        "x",
        "名前",
        "kafka_key",
    ];
    assert_eq!(
        pick(&load(&home, &job), &columns),
        json!([
            [
                "123456789012345678901", "169299987.353451120000", "2027-01-02T03:04:05.678000+00:00",
                [{"sku": "a", "qty": 1}], "1", "dot", "odd", "佐藤", "k",
            ],
            [null, "0.100000000000", null, null, "x", null, null, null, null],
            [null, null, null, null, null, null, null, null, null],
        ])
    );
}

#[test]
fn debezium_gives_a_row_for_each_change() {
    let change = |op, before: Value, after: Value| {
        let source = json!({"table": "products"});
        Record::json(&json!({"before": before, "after": after, "source": source, "op": op}))
    };
    let row = json!({"id": 1, "weight": 0.75});
    let records = [
        change("c", Value::Null, row.clone()),
        change("d", row, Value::Null),
        Record::tombstone(),
    ];
    let (home, _topic, job) = init(records, "");
    assert_eq!(
        pick(&load(&home, &job), &["op", "id", "weight", "before_id"]),
        json!([["c", 1, "0.750000", null], ["d", null, null, 1]])
    );
}

#[test]
fn canal_gives_a_row_for_each_element_and_verify_counts_records() {
    let change = |data: Value| {
        Record::json(&json!({
            "data": data, "database": "d", "table": "t", "isDdl": data.is_null(), "type": "INSERT",
            "mysqlType": {"id": "int(11)", "type": "varchar(9)"},
        }))
    };
    let rows = json!([{"id": "1", "type": "a"}, {"id": "2", "type": null}]);
    let (home, _topic, job) = init([change(rows), change(Value::Null)], "");
    assert_eq!(
        pick(
            &load(&home, &job),
            &["id", "type", "canal_type", "canal_row"]
        ),
        json!([[1, "a", "INSERT", 0], [2, null, "INSERT", 1]])
    );
    home.run(&format!("verify job.toml {ALL_TIME}")).success();
}

#[test]
fn delimited_shift_jis_loads_under_the_names_given() {
    let records = [
        Record::new(b"1,\x95\x5c\r\n"),
        Record::new(b"2,\"a,b\"\r\n"),
    ];
    let (home, _topic, job) = init(records, "--encoding sjis --fields id,name");
    assert_eq!(
        pick(&load(&home, &job), &["id", "name"]),
        json!([[1, "表"], [2, "a,b"]])
    );
}

#[test]
fn init_names_what_stops_it() {
    let (home, topic) = (Home::new(env!("CARGO_BIN_EXE_kakehi")), Topic::new(1));
    let line = format!("init --brokers {} --topic {}", brokers(), topic.name());
    home.run(&line).exits_with(1).says("has no records");
    topic.send(["{\"a\":1}", "{\"a\":2}", "oops"].map(Record::new));
    home.run(&line)
        .success()
        .says("1 of the sampled records would be dirty");
    home.run(&format!("{line} --format avro --schema gone.avsc"))
        .exits_with(2)
        .says("gone.avsc");
}

#[test]
fn preview_shows_rows_and_reasons_and_writes_nothing() {
    let records = [
        (r#"{"n":1}"#, NINE - 1),
        (r#"{"n":2}"#, NINE + 1),
        (r#"{"n":3}"#, NINE),
    ];
    let (home, topic, job) = init(records.map(|(value, at)| Record::new(value).at(at)), "");
    topic.send([Record::new(r#"{"n":"\u001b[2J","new":1}"#).at(NINE + 2)]);
    home.write(
        "job.toml",
        job.replace("[columns]\n", "[columns]\ntypo = 'm'\n"),
    );

    let hour = "-p startTime=20270102090000 -p endTime=20270102100000 -p partition=09";
    let preview = home
        .run(&format!("preview job.toml {hour} --json"))
        .success()
        .json();
    assert_eq!(
        preview["counts"],
        json!({"records": 3, "rows": 2, "filtered": 0, "dirty": 1})
    );
    assert_eq!(preview["ranges"], json!({"0": {"start": 1, "end": 4}}));
    assert_eq!(
        (&preview["rows"][0][1], &preview["rows"][1][1]),
        (&json!("3"), &json!("2"))
    );
    assert_eq!(
        (
            &preview["dirty"][0]["offset"],
            &preview["dirty"][0]["column"]
        ),
        (&json!(3), &json!("n"))
    );

    let text = home.run("preview job.toml").success().stdout;
    for expected in [
        "its newest records",
        "Tried 4 records: 3 rows, 0 filtered, 1 dirty",
        "in `n` is not a number",
        "Paths that matched nothing: m",
        "Fields that are not mapped: new",
    ] {
        assert!(
            text.contains(expected) && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 1);
}
