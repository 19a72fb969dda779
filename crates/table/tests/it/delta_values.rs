//! Every type and any partition value, read back by Python's `deltalake`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int32Array, RecordBatch, StringArray};
use arrow::array::{BooleanArray, Decimal128Array, TimestampMicrosecondArray};
use arrow::compute::concat_batches;
use arrow::json::ReaderBuilder;
use futures::TryStreamExt;
use kakehi_job::{Partition, TableSchema};
use kakehi_table::Action::{Append, Replace};
use kakehi_table::{Warehouse, by_row};
use kakehi_testkit::{deadline, read_delta};
use serde_json::{Map, Value, json};

use crate::loading::*;

/// Each type with two values, as Arrow's JSON reader takes them and as the outside reader prints them.
fn samples() -> Vec<(&'static str, Value, Value)> {
    let same = |name, values: Value| (name, values.clone(), values);
    let digits = "9".repeat(38);
    vec![
        same("boolean", json!([true, false])),
        same("tinyint", json!([-128, 127])),
        same("smallint", json!([-32768, 32767])),
        same("int", json!([i32::MIN, i32::MAX])),
        same("bigint", json!([i64::MIN, 9007199254740993_i64])),
        ("float", json!([0.5, "-inf"]), json!([0.5, "-inf"])),
        ("double", json!([0.1, "NaN"]), json!([0.1, "nan"])),
        same("decimal(5,2)", json!(["-999.99", "0.01"])),
        same("decimal(18,8)", json!(["169299987.35345112", "0.00000000"])),
        same("decimal(38,0)", json!([digits, format!("-{digits}")])),
        same("string", json!(["", "佐藤 \u{0} 😀 \"\n"])),
        same("varchar(3)", json!(["あいう", "a"])),
        same("char(2)", json!(["ab", "cd"])),
        same("json", json!(["{\"a\":1}", "null"])),
        same("binary", json!(["0083ff", ""])),
        same("date", json!(["0001-01-01", "9999-12-31"])),
        same(
            "datetime",
            json!([
                "1969-12-31T23:59:59.999000+00:00",
                "2027-01-02T09:00:00+00:00"
            ]),
        ),
        same(
            "timestamp",
            json!([
                "2027-01-02T09:00:00.000001+00:00",
                "9999-12-31T23:59:59.999999+00:00"
            ]),
        ),
        same(
            "timestamp_ntz",
            json!(["2027-01-02T09:00:00.123456", "1900-01-01T00:00:00"]),
        ),
        same("array<array<int>>", json!([[[1, null], null, []], []])),
        (
            "map<string,decimal(3,1)>",
            json!([{ "a": "1.5", "b": null }, {}]),
            json!([[["a", "1.5"], ["b", null]], []]),
        ),
        same(
            "struct<sku:string,`a b`:array<date>>",
            json!([{ "sku": "x", "a b": ["2027-01-02"] }, { "sku": null, "a b": null }]),
        ),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn every_type_is_read_back_value_for_value() {
    let _deadline = deadline(120);
    let samples = samples();
    let names: Vec<String> = (0..samples.len()).map(|it| format!("c{it}")).collect();
    let typed = names
        .iter()
        .zip(&samples)
        .map(|(name, it)| (name.as_str(), it.0));
    let schema = TableSchema {
        columns: columns(&typed.collect::<Vec<_>>()),
        ..TableSchema::default()
    };
    // The third row is all NULL.
    let three_rows = |values: Vec<&Value>| -> Vec<Value> {
        let cell = |row: usize| {
            names
                .iter()
                .cloned()
                .zip(values.iter().map(move |it| it[row].clone()))
        };
        (0..3)
            .map(|row| cell(row).collect::<Map<_, _>>().into())
            .collect()
    };
    let mut decoder = ReaderBuilder::new(schema.arrow()).build_decoder().unwrap();
    decoder
        .serialize(&three_rows(samples.iter().map(|it| &it.1).collect()))
        .unwrap();
    let batch = decoder.flush().unwrap().unwrap();

    let (local, whole) = (Local::new(), Partition::default());
    let table = local.warehouse.draft(TABLE, &schema).await.unwrap();
    load_into(&*table, Append, 0, vec![(whole.clone(), batch.clone())]).await;
    let expected = three_rows(samples.iter().map(|it| &it.2).collect());
    assert_eq!(read_delta(local.table_folder()).rows, expected);

    let table = open(&local.warehouse).await;
    assert_eq!(table.schema(), schema);
    let scanned = table.scan(&whole, &names).await.unwrap();
    let scanned: Vec<RecordBatch> = scanned.try_collect().await.unwrap();
    assert_eq!(concat_batches(&schema.arrow(), &scanned).unwrap(), batch);

    // A reader that trusts the statistics in the log must still find each value.
    let missed = local.python(
        "import pyarrow.dataset as ds
rows = deltalake.DeltaTable(path).to_pyarrow_table()
files = deltalake.DeltaTable(path).to_pyarrow_dataset()
for field in rows.schema:
    if not pa.types.is_nested(field.type):
        found = files.to_table(filter=ds.field(field.name) == rows[field.name][0])
        nulls = files.to_table(filter=ds.field(field.name).is_null())
        if (found.num_rows, nulls.num_rows) != (1, 1):
            print(field, found.num_rows, nulls.num_rows)",
    );
    assert_eq!(missed, "");
}

/// `rows(0..n)` with those levels after the data columns.
fn choosing(levels: Vec<ArrayRef>) -> RecordBatch {
    let data = rows(0..levels[0].len() as i64);
    let arrays = data.columns().iter().cloned().chain(levels).enumerate();
    RecordBatch::try_from_iter(arrays.map(|(index, array)| (format!("c{index}"), array))).unwrap()
}

fn by_id(mut rows: Vec<Value>) -> Vec<Value> {
    rows.sort_by_key(|row| row["id"].as_i64());
    rows
}

#[tokio::test(flavor = "multi_thread")]
async fn no_partition_value_can_break_or_escape_a_path() {
    let _deadline = deadline(120);
    let long = "長".repeat(2000);
    let hostile = [
        "../../escaped",
        "/etc/passwd",
        "..",
        "a\\b",
        "a=b/c=d",
        "%2e%2e%2f",
        "100%",
        " ?#*:|\"'",
        "line\nbreak\u{0}",
        "_delta_log",
        "NULL",
        "Case",
        "case",
        &long,
    ];
    let values = hostile
        .iter()
        .map(|&text| Some(text))
        .chain([None, Some("")]);
    let batch = choosing(vec![Arc::new(values.collect::<StringArray>())]);

    let (local, schema) = (
        Local::new(),
        schema(&[("pt", "string"), ("city", "string")]),
    );
    let table = local.warehouse.draft(TABLE, &schema).await.unwrap();
    load_into(
        &*table,
        Append,
        0,
        by_row(batch, &schema, &pt("09")).unwrap(),
    )
    .await;

    let read = by_id(read_delta(local.table_folder()).rows);
    let cities: Vec<Option<&str>> = read.iter().map(|row| row["city"].as_str()).collect();
    assert_eq!(cities[..hostile.len()], hostile.map(Some));
    assert_eq!(cities[hostile.len()..], [None, None]);
    for file in local.data_files() {
        assert_eq!(file.ancestors().nth(2).unwrap(), local.table_folder());
    }
    let null = Partition(vec![pt("09").0.remove(0), ("city".to_owned(), None)]);
    assert_eq!(ids(&local.warehouse, &null).await, [14, 15]);
}

#[tokio::test(flavor = "multi_thread")]
async fn partition_values_keep_their_types() {
    let _deadline = deadline(120);
    let schema = schema(&[
        ("hh", "int"),
        ("day", "date"),
        ("at", "timestamp"),
        ("ok", "boolean"),
        ("price", "decimal(5,2)"),
        ("n", "int"),
    ]);
    let at = TimestampMicrosecondArray::from(vec![Some(1_000_001), None]).with_timezone("UTC");
    let price = Decimal128Array::from(vec![Some(150), None]).with_precision_and_scale(5, 2);
    let batch = choosing(vec![
        Arc::new(Date32Array::from(vec![Some(1), None])),
        Arc::new(at),
        Arc::new(BooleanArray::from(vec![Some(true), None])),
        Arc::new(price.unwrap()),
        Arc::new(Int32Array::from(vec![Some(-7), None])),
    ]);
    let (local, hour) = (Local::new(), |text| Partition::new([("hh", text)]));
    let table = local.warehouse.draft(TABLE, &schema).await.unwrap();
    load_into(
        &*table,
        Append,
        0,
        by_row(batch, &schema, &hour("09")).unwrap(),
    )
    .await;

    let expected = json!([
        { "id": 0, "note": "注文 0", "hh": 9, "day": "1970-01-02", "ok": true, "price": "1.50",
          "at": "1970-01-01T00:00:01.000001+00:00", "n": -7 },
        { "id": 1, "note": "注文 1", "hh": 9, "day": null, "ok": null, "price": null,
          "at": null, "n": null },
    ]);
    assert_eq!(
        json!(by_id(read_delta(local.table_folder()).rows)),
        expected
    );
    assert_eq!(ids(&local.warehouse, &hour("9")).await, [0, 1]);
    let error = table
        .begin("run", &[(hour("nine"), Replace)])
        .await
        .unwrap_err();
    assert!(error.to_string().contains("`hh` is of type int"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wall_clock_column_can_be_added_later() {
    let _deadline = deadline(120);
    let local = Local::new();
    load(&local.warehouse, Append, "09", 0..1).await;
    let table = open(&local.warehouse).await;
    let added = columns(&[("seen", "timestamp_ntz")]);
    table.add_columns(&added).await.unwrap();
    table.add_columns(&added).await.unwrap();
    let error = table.add_columns(&columns(&[("SEEN", "int")])).await;
    assert!(error.unwrap_err().to_string().contains("already has"));
    let read = read_delta(local.table_folder());
    assert_eq!((read.version, read.sorted("seen")), (1, vec![Value::Null]));
}
