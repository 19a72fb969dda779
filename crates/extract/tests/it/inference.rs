//! The columns that a sample suggests.

use std::sync::Arc;

use kakehi_extract::{Envelope, Inference, Record, Schemas, infer};
use kakehi_job::{Decoding, Format};

use crate::loader::{Library, framed, record};

fn inferred(values: &[impl AsRef<[u8]>]) -> Inference {
    let avro = r#"{"type":"record","name":"R","fields":[{"name":"day","type":{"type":"int","logicalType":"date"}}]}"#;
    let schemas: Arc<dyn Schemas> = Arc::new(Library::default().id(1, Format::Avro, avro, &[]));
    let records: Vec<Record> = values.iter().map(|value| record(value.as_ref())).collect();
    infer(&records, &Decoding::default(), true, &schemas).unwrap()
}

/// `name=from:type`, without the three columns that every job gets.
fn columns(inference: &Inference) -> Vec<String> {
    let own = &inference.columns[..inference.columns.len() - 3];
    own.iter()
        .map(|it| format!("{}={}:{}", it.name, it.from, it.column_type))
        .collect()
}

#[test]
fn types_lose_nothing_and_leave_room() {
    for (name, values, expected) in [
        ("v", &["1", "null", "-7"][..], "bigint"),
        ("v", &["1", "123456789012345678901"], "decimal(38,0)"),
        ("v", &["2", "59.09"], "decimal(38,6)"),
        ("v", &["-118.6671667"], "decimal(38,12)"),
        ("v", &["1", "0.10000000149011612", "1e-30"], "double"),
        ("v", &["169299987.35345112123"], "decimal(38,18)"),
        ("v", &["0.12345678901234567890123"], "string"),
        ("v", &["1e999"], "string"),
        ("v", &["true"], "boolean"),
        ("v", &["1", r#""1""#], "string"),
        ("v", &[r#""007""#, r#""12""#], "string"),
        ("v", &[r#""20270102""#], "string"),
        ("v", &[r#""2027-01-02""#], "date"),
        ("v", &[r#""2027-01-02""#, r#""""#], "string"),
        ("v", &[r#""2027-01-02T03:04:05Z""#], "timestamp"),
        ("v", &[r#""2027/01/02 03:04:05""#], "timestamp_ntz"),
        ("v", &[r#""2027-01-02T03:04:05.123456789Z""#], "string"),
        ("v", &["1798859045678"], "bigint"),
        ("created_at", &["1798859045678", "0"], "timestamp"),
        ("response_time", &["120"], "bigint"),
        ("v", &["[1]", "[]", "[2.5]"], "array<decimal(38,6)>"),
        (
            "v",
            &[r#"[{"a":1},{"b":"x"}]"#],
            "array<struct<a:bigint,b:string>>",
        ),
        ("v", &[r#"[{"a":1,"A":2}]"#], "string"),
        ("v", &[r#"[1,"x"]"#], "string"),
        ("v", &[r#"{"a":1}"#, "1"], "string"),
        ("v", &["null"], "string"),
    ] {
        let records: Vec<_> = values
            .iter()
            .map(|it| format!(r#"{{"{name}":{it}}}"#))
            .collect();
        assert_eq!(
            columns(&inferred(&records)),
            [format!("{name}={name}:{expected}")],
            "{values:?}"
        );
    }
}

#[test]
fn names_are_plain_and_never_collide() {
    let record = r#"{"user":{"ID":1},"userId":1,"user.id":1,"HTTPStatus":1,"pt":1,"kafka_offset":1,"1st":1,"":1,"名 前":1}"#;
    let names: Vec<_> = inferred(&[record])
        .columns
        .into_iter()
        .map(|it| it.name)
        .collect();
    assert_eq!(
        names.join(" "),
        "user_id user_id_2 user_id_3 http_status pt_2 kafka_offset_2 field_1st field 名_前 \
         kafka_partition kafka_offset kafka_timestamp"
    );
}

#[test]
fn keys_that_are_data_make_no_columns() {
    let records: Vec<_> = (0..200)
        .map(|id| format!(r#"{{"by_user":{{"u{id}":1}}}}"#))
        .collect();
    assert_eq!(columns(&inferred(&records)), ["by_user=by_user:string"]);
}

#[test]
fn the_records_decide_the_format() {
    let stray = inferred(&[r#"{"a":1}"#, "oops", r#"{"a":2}"#]);
    assert_eq!(columns(&stray), ["a=a:bigint"]);
    let lines = inferred(&["1\tAnn, Jr.\t007", "2\tBo\t12"]);
    assert_eq!(lines.decoding.delimiter.as_deref(), Some("\t"));
    assert_eq!(
        columns(&lines),
        [
            "field_0=[0]:bigint",
            "field_1=[1]:string",
            "field_2=[2]:string"
        ]
    );
    let avro = inferred(&[framed(1, &[2])]);
    assert_eq!(avro.decoding.format, Format::Avro);
    assert_eq!(columns(&avro), ["day=day:date"]);
    assert_eq!(
        columns(&inferred(&["a log line", "another, longer"])),
        ["value=__value__:string"]
    );
    let bytes = inferred(&[b"\x95\x5c"]);
    assert_eq!(columns(&bytes), ["value=__value__:binary"]);
    assert!(bytes.notes[0].contains("--encoding"));
}

#[test]
fn debeziums_two_images_share_their_types() {
    let change = r#"{"before":null,"after":{"id":1,"op":"x"},"source":{"table":"t"},"op":"c"}"#;
    let inference = inferred(&[format!(
        r#"{{"schema":{{"type":"struct"}},"payload":{change}}}"#
    )]);
    assert_eq!(inference.envelope, Some(Envelope::Debezium));
    assert_eq!(
        columns(&inference),
        [
            "id=payload.after.id:bigint",
            "op=payload.after.op:string",
            "before_id=payload.before.id:bigint",
            "before_op=payload.before.op:string",
            "source_table=payload.source.table:string",
            "op_2=payload.op:string",
        ]
    );
}

#[test]
fn canals_strings_get_the_types_that_mysql_declared() {
    let inference = inferred(&[
        r#"{"data":[{"id":"1","zip":"12345"}],"database":"d","table":"t","isDdl":false,"type":"INSERT","mysqlType":{"id":"INT(11)","zip":"char(5)"}}"#,
    ]);
    assert_eq!(
        inference.decoding.explode.as_ref().unwrap().to_string(),
        "data"
    );
    assert_eq!(
        columns(&inference)[..2],
        ["id=data.id:bigint", "zip=data.zip:string"]
    );
}
