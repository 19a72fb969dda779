//! What Python's `deltalake` reads back, value for value.

use kakehi_testkit::Record;
use serde_json::{Map, Value, json};

use super::scene::*;

/// Loads the records through columns of (name, source field, type), and returns the rows in order.
fn loaded(columns: &[(&str, &str, &str)], records: Vec<Record>) -> (Scene, Vec<Value>) {
    let mut scene = Scene::new(1);
    let own = [("kafka_offset", "__offset__", "bigint")];
    let column = |&(name, from, kind): &(&str, _, _)| {
        (name.to_owned(), json!({ "from": from, "type": kind }))
    };
    scene.set(
        "columns",
        Map::from_iter(own.iter().chain(columns).map(column)),
    );
    scene.set("dirty.max_records", "unlimited");
    scene.send(records.into_iter().map(|record| record.at(at("09:10"))));
    scene.load(9);
    let mut rows = scene.home.table("events").rows;
    rows.sort_by_key(|row| row["kafka_offset"].as_i64());
    (scene, rows)
}

#[test]
fn paths_reach_into_objects_and_arrays_but_never_a_dotted_key() {
    let document = json!({
        "a": { "a1": "hello" },
        "b": "world",
        "c": ["xxxxxxx", "yyyyyyy"],
        "d": [{ "AA": "this", "BB": "is_data" }, { "AA": "that", "BB": "is_also_data" }],
        "a.b": "unreachable",
    });
    let paths = [
        ("a1", "a.a1"),
        ("b", "b"),
        ("c1", "c[1]"),
        ("aa", "d[0].AA"),
        ("ab", "a.b"),
    ];
    let (_, rows) = loaded(
        &paths.map(|(name, path)| (name, path, "string")),
        vec![Record::json(&document)],
    );
    assert_has(
        &rows[0],
        json!({ "a1": "hello", "b": "world", "c1": "yyyyyyy", "aa": "this", "ab": null }),
    );
}

#[test]
fn every_scalar_type_arrives_exactly() {
    let cases = [
        ("tinyint", "-128", json!(-128)),
        ("smallint", "\"32767\"", json!(32767)),
        ("int", "1e3", json!(1000)),
        (
            "bigint",
            "9007199254740993",
            json!(9_007_199_254_740_993_i64),
        ),
        ("float", "1.5", json!(1.5)),
        ("double", "0.1", json!(0.1)),
        (
            "decimal(20,8)",
            "169299987.35345112",
            json!("169299987.35345112"),
        ),
        (
            "decimal(38,0)",
            "123456789012345678901",
            json!("123456789012345678901"),
        ),
        (
            "string",
            "123456789012345678901",
            json!("123456789012345678901"),
        ),
        ("string", r#""佐藤\n\ud83d\ude00""#, json!("佐藤\n😀")),
        ("varchar(3)", "\"日本語\"", json!("日本語")),
        ("binary", "\"ab\"", json!("6162")),
        ("boolean", "\"TRUE\"", json!(true)),
        ("date", "\"2027/01/02\"", json!("2027-01-02")),
        (
            "datetime",
            "\"2027-01-02 03:04:05.678\"",
            json!("2027-01-02T03:04:05.678000+00:00"),
        ),
        (
            "timestamp",
            "\"2027-01-02T03:04:05+09:00\"",
            json!("2027-01-01T18:04:05+00:00"),
        ),
        (
            "timestamp_ntz",
            "\"2027-01-02T03:04:05\"",
            json!("2027-01-02T03:04:05"),
        ),
    ];
    let names: Vec<_> = (0..cases.len()).map(|index| format!("c{index}")).collect();
    let columns: Vec<_> = names
        .iter()
        .zip(&cases)
        .map(|(name, case)| (&**name, &**name, case.0))
        .collect();
    let members: Vec<_> = names
        .iter()
        .zip(&cases)
        .map(|(name, case)| format!("{name:?}:{}", case.1))
        .collect();
    let records = vec![
        Record::new(format!("{{{}}}", members.join(","))),
        Record::new("{}"),
    ];

    let (_, rows) = loaded(&columns, records);
    assert_eq!(rows.len(), 2);
    for (name, (kind, _, expected)) in names.iter().zip(&cases) {
        assert_eq!(
            (&rows[0][name], &rows[1][name]),
            (expected, &Value::Null),
            "{kind}"
        );
    }
}

#[test]
fn a_huge_integer_is_dirty_only_where_it_does_not_fit() {
    let records = [
        r#"{"id":1,"n":123456789012345678901}"#,
        r#"{"id":123456789012345678901}"#,
    ];
    let (scene, rows) = loaded(&[("id", "id", "bigint")], records.map(Record::new).into());
    assert_eq!(rows.len(), 1);
    let dirty = scene.home.sql("SELECT reason FROM events__dirty");
    assert!(
        dirty[0]["reason"].as_str().unwrap().contains("bigint"),
        "{dirty:?}"
    );
}

#[test]
fn tombstones_are_rows_and_zero_bytes_are_dirty() {
    let records = vec![
        Record::tombstone(),
        Record::new(""),
        Record::new("null"),
        Record::new("{}"),
    ];
    let (scene, rows) = loaded(
        &[("id", "id", "bigint"), ("raw", "__value__", "string")],
        records,
    );
    let pairs: Vec<_> = rows
        .iter()
        .map(|row| json!([row["id"], row["raw"]]))
        .collect();
    assert_eq!(
        pairs,
        [
            json!([null, null]),
            json!([null, "null"]),
            json!([null, "{}"])
        ]
    );
    assert_eq!(scene.dirty(), [1]);
}

#[test]
fn built_in_fields_keep_their_bytes_and_so_does_the_dirty_store() {
    let record = |value: &[u8]| {
        let record = Record::new(value)
            .key([0x00, 0x83, 0xFF])
            .header("h", Some(b"a"));
        record.header("h", Some(b"\xC3\x28")).header("h", None)
    };
    let columns = [
        ("k", "__key__", "binary"),
        ("v", "__value__", "string"),
        ("h", "__headers__", "string"),
        ("p", "__partition__", "int"),
        ("t", "__timestamp__", "bigint"),
        ("c", "'from ${partition}'", "string"),
    ];
    let (scene, rows) = loaded(&columns, vec![record(b"not JSON"), record(b"a\xFF")]);
    let headers =
        r#"[{"key":"h","value":"a"},{"key":"h","value_base64":"wyg="},{"key":"h","value":null}]"#;
    let expected = json!({ "k": "0083ff", "v": "not JSON", "h": headers, "p": 0, "t": at("09:10"), "c": "from 09" });
    assert_has(&rows[0], expected);
    let dirty = scene.home.table("events__dirty").rows;
    assert_has(
        &dirty[0],
        json!({ "kafka_offset": 1, "key": "0083ff", "value": "61ff", "headers": headers }),
    );
}

#[test]
fn json_nested_a_hundred_thousand_deep_is_dirty_and_no_crash() {
    let deep = format!(
        r#"{{"id":1,"x":{}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let (scene, rows) = loaded(
        &[("id", "id", "bigint")],
        vec![Record::new(deep), event(2, "09:10")],
    );
    assert_eq!((rows.len(), scene.dirty()), (1, vec![0]));
}

#[test]
fn an_existing_table_is_filled_by_name_or_by_position_and_the_rest_is_null() {
    let mut scene = Scene::new(1);
    scene.foreign_rows("08", &[77]);
    let record = |time| Record::new(r#"{"id":1,"kafka_offset":2,"n":3}"#).at(at(time));
    scene.send([record("09:10"), record("10:10")]);
    scene
        .set("columns", ())
        .set("destination.by_name", true)
        .load(9);
    scene
        .set("destination.by_name", ())
        .set("destination.by_position", json!(["n", "__partition__"]));
    scene.load(10);
    let rows = scene.home.sql(
        "SELECT id, kafka_partition p, kafka_offset o FROM events WHERE pt > '08' ORDER BY pt",
    );
    assert_eq!(
        rows,
        [
            json!({ "id": 1, "p": null, "o": 2 }),
            json!({ "id": 3, "p": 0, "o": null })
        ]
    );
}

#[test]
fn a_partition_is_queried_with_or_without_quotes() {
    let mut scene = Scene::new(1);
    scene
        .set("schedule.every", "1h")
        .send([event(0, "09:10"), event(1, "10:10")]);
    scene.sync("--at 20250101100000");
    scene.sync("--at 20250101110000");
    for value in ["'2025010109'", "2025010109"] {
        let rows = scene
            .home
            .sql(&format!("SELECT * FROM events WHERE pt={value} LIMIT 20"));
        assert_eq!(describe(&rows), "2025010109: 0");
    }
}
