//! Every type with its edge values, as pyodps and Alibaba's Java SDK see them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use futures::TryStreamExt;
use kakehi_maxcompute::{Block, PartitionSpec};
use kakehi_testkit::maxcompute::Server;
use kakehi_testkit::{Program, deadline, repository, variable};
use serde_json::{Value, json};

use crate::{append, client};

/// Each column's name, its type, and its values in the spelling of [`Server::rows`]. Columns with fewer
/// values are NULL in the last rows, and all are in the very last.
fn columns() -> Vec<(&'static str, &'static str, Value)> {
    let nines = "9".repeat(38);
    vec![
        ("b", "boolean", json!([true, false])),
        ("ti", "tinyint", json!([i8::MIN, i8::MAX, 0, -1])),
        ("si", "smallint", json!([i16::MIN, i16::MAX, 64, -65])),
        ("i", "int", json!([i32::MIN, i32::MAX, 8192])),
        (
            "bi",
            "bigint",
            json!([-i64::MAX, i64::MAX, 1_i64 << 55, (1_i64 << 55) - 1]),
        ),
        (
            "f",
            "float",
            json!([
                f32::MAX as f64,
                -1.5,
                f32::MIN_POSITIVE as f64,
                "inf",
                "nan"
            ]),
        ),
        ("d", "double", json!([f64::MAX, 5e-324, 0.1, "-inf", "nan"])),
        (
            "money",
            "decimal(18,4)",
            json!([
                "-12.3400",
                "0.0001",
                "-0.0100",
                "0.0000",
                "99999999999999.9999"
            ]),
        ),
        (
            "wide",
            "decimal(38,0)",
            json!([nines, format!("-{nines}"), "0"]),
        ),
        (
            "fine",
            "decimal(38,18)",
            json!([
                "-99999999999999999999.999999999999999999",
                "0.000000000000000001"
            ]),
        ),
        (
            "s",
            "string",
            json!(["", "日本語 🎋", "a\0\n\\N", "x".repeat(70_000)]),
        ),
        ("vc", "varchar(3)", json!(["日本語", ""])),
        ("ch", "char(3)", json!(["abc"])),
        ("bin", "binary", json!(["00ff80", ""])),
        (
            "da",
            "date",
            json!(["0001-01-01", "9999-12-31", "1969-12-31", "1970-01-01"]),
        ),
        (
            "dt",
            "datetime",
            json!([
                "0001-01-02T00:00:00",
                "9999-12-30T23:59:59.999000",
                "1969-12-31T23:59:59.999000",
                "1927-01-01T00:00:00"
            ]),
        ),
        (
            "ts",
            "timestamp",
            json!([
                "1677-09-22T00:00:00.000000001",
                "2262-04-11T00:00:00.999999999",
                "1969-12-31T23:59:59.999999999",
                "1970-01-01T00:00:00"
            ]),
        ),
        (
            "ntz",
            "timestamp_ntz",
            json!([
                "2027-01-02T03:04:05.123456789",
                "1900-01-01T00:00:00.000000001"
            ]),
        ),
        ("j", "json", json!([{"a": [1, null, "é"]}, [], 1.5])),
        (
            "arr",
            "array<bigint>",
            json!([[1, null, -3], [], [null], Vec::from_iter(0..200)]),
        ),
        (
            "m",
            "map<string,double>",
            json!([[["", null], ["k", 1.5]], []]),
        ),
        (
            "st",
            "struct<a:int,b:string>",
            json!([{"a": 7, "b": null}, {"a": null, "b": null}]),
        ),
        (
            "deep",
            "array<struct<at:timestamp,tags:map<string,array<decimal(5,2)>>>>",
            json!([
                [{"at": "2027-01-02T03:04:05.000000006", "tags": [["x", ["1.50", null]], ["y", null]]}, null],
                [{"at": null, "tags": []}],
            ]),
        ),
    ]
}

fn rows() -> Vec<Value> {
    let columns = columns();
    let row = |n: usize| {
        let cells = columns.iter().map(|(name, _, all)| (*name, all[n].clone()));
        Value::from_iter(cells)
    };
    (0..6).map(row).collect()
}

fn create(server: &Server, table: &str) {
    let columns = columns();
    let columns = columns
        .iter()
        .map(|(name, kind, _)| format!("{name} {kind}"));
    let columns = columns.collect::<Vec<_>>().join(", ");
    server.sql(&format!("CREATE TABLE {table} ({columns})"));
}

/// The rows in the spelling of Arrow's JSON reader, which takes maps as objects and JSON as text.
fn for_arrow(rows: Vec<Value>) -> String {
    fn object(pairs: &mut Value) {
        if let Some(list) = pairs.as_array() {
            let pair = |it: &Value| (it[0].as_str().unwrap().to_owned(), it[1].clone());
            *pairs = list.iter().map(pair).collect();
        }
    }
    let line = |mut row: Value| {
        object(&mut row["m"]);
        row.pointer_mut("/deep/0/tags").map(object);
        if !row["j"].is_null() {
            row["j"] = row["j"].to_string().into();
        }
        format!("{row}\n")
    };
    rows.into_iter().map(line).collect()
}

async fn load(server: &Server) -> RecordBatch {
    create(server, "t");
    let client = client(server);
    let columns = client.table("t").await.unwrap().schema.columns;
    let fields: Vec<_> = columns.iter().map(|it| it.arrow().unwrap()).collect();
    let reader = arrow::json::ReaderBuilder::new(Arc::new(arrow::datatypes::Schema::new(fields)));
    let text = for_arrow(rows());
    let batch = reader.build(text.as_bytes()).unwrap().next();
    let batch = batch.unwrap().unwrap();
    // A slice starts inside its arrays, as the batches of a sync do.
    let block = Block::of(&[batch.slice(0, 1), batch.slice(1, 5)]).unwrap();
    append(&client, &PartitionSpec::default(), &block).await;
    batch
}

async fn download(server: &Server, table: &str, columns: Option<&[String]>) -> RecordBatch {
    let whole = PartitionSpec::default();
    let download = client(server).download(table, &whole).await.unwrap();
    let rows = download.read(columns).unwrap();
    let batches: Vec<_> = rows.batches.try_collect().await.unwrap();
    concat_batches(&rows.schema, &batches).unwrap()
}

#[tokio::test]
async fn pyodps_and_our_own_download_read_back_every_type_as_it_was_written() {
    let _deadline = deadline(120);
    for server in Server::both_ways() {
        let batch = load(&server).await;
        for (read, written) in server.rows("t").iter().zip(rows()) {
            for (name, ..) in columns() {
                assert_eq!(read[name], written[name], "{name}");
            }
        }
        assert_eq!(server.rows("t").len(), 6);
        assert_eq!(download(&server, "t", None).await, batch);

        let some = ["DEEP".to_owned(), "ti".to_owned()];
        let expected = batch.project(&[22, 1]).unwrap();
        assert_eq!(download(&server, "t", Some(&some)).await, expected);
    }
}

#[tokio::test]
async fn our_blocks_and_those_of_the_java_sdk_decode_alike() {
    let _deadline = deadline(240);
    let server = Server::start();
    let batch = load(&server).await;
    create(&server, "by_java");
    Program::new("java")
        .args([
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Dfile.encoding=UTF-8",
            "-cp",
        ])
        .arg(format!("{}/*", variable("KAKEHI_TEST_ODPS_JARS")))
        .arg(repository("crates/maxcompute/tests/it/UploadRows.java"))
        .args([&server.endpoint, "by_java"])
        .stdin(Value::from(rows()).to_string())
        .run()
        .success();
    assert_eq!(server.rows("by_java"), server.rows("t"));
    assert_eq!(download(&server, "by_java", None).await, batch);
}
