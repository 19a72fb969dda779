//! Avro, spelt out byte by byte. Records of other people's serializers are tested end to end.

use kakehi_extract::Outcome;
use kakehi_job::{Cells, Format};

use crate::loader::{Library, Loader, framed, job, record};

fn long(number: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(((number << 1) ^ (number >> 63)) as u64, &mut bytes);
    bytes
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

fn record_of(fields: &str) -> String {
    format!(r#"{{"type":"record","name":"R","fields":[{fields}]}}"#)
}

fn loader(library: Library, source: &str, columns: &str) -> Loader {
    let job = job(&format!("format = 'avro'\n{source}"), columns);
    Loader::with(&job, Cells::default(), library).unwrap()
}

/// For a record with the one field `v`, from a schema file.
fn with_field(avro_type: &str, columns: &str) -> Loader {
    let schema = record_of(&format!(r#"{{"name":"v","type":{avro_type}}}"#));
    let library = Library::default().file("r.avsc", format!("\u{feff}{schema}\r\n"));
    loader(library, "schema = 'r.avsc'", columns)
}

#[test]
fn logical_types_keep_their_meaning() {
    let logical = |base: &str, name: &str| format!(r#"{{"type":"{base}","logicalType":{name}}}"#);
    let micros = logical("long", r#""timestamp-micros""#);
    let huge = sized((1 - 10_i128.pow(38)).to_be_bytes());
    for (avro_type, column_type, bytes, expected) in [
        (
            micros.clone(),
            "timestamp",
            long(-1),
            "1969-12-31T23:59:59.999999Z",
        ),
        (micros.clone(), "bigint", long(-1), "-1"),
        (
            micros.clone(),
            "string",
            long(1_500_000),
            "1970-01-01T00:00:01.5Z",
        ),
        (
            micros,
            "timestamp",
            long(i64::MAX),
            "dirty: years 1 to 9999",
        ),
        (
            logical("long", r#""local-timestamp-millis""#),
            "timestamp",
            long(0),
            "1969-12-31T15:00:00Z",
        ),
        (
            logical("int", r#""date""#),
            "date",
            long(20_820),
            "2027-01-02",
        ),
        (
            logical("bytes", r#""decimal","precision":9,"scale":4"#),
            "string",
            sized([0xfb]),
            "-0.0005",
        ),
        (
            logical("bytes", r#""decimal","precision":9"#),
            "int",
            sized([1, 0]),
            "256",
        ),
        (
            logical("bytes", r#""decimal","precision":38,"scale":2"#),
            "decimal(38,2)",
            huge,
            "-999999999999999999999999999999999999.99",
        ),
        (
            r#""double""#.into(),
            "decimal(9,2)",
            59.09_f64.to_le_bytes().into(),
            "59.09",
        ),
        (
            r#""float""#.into(),
            "double",
            f32::NAN.to_le_bytes().into(),
            "NaN",
        ),
        (r#""bytes""#.into(), "binary", sized([0xff]), "ff"),
        (
            r#""string""#.into(),
            "string",
            sized([0xff]),
            "dirty: not valid UTF-8",
        ),
    ] {
        let columns = format!("c = {{ from = 'v', type = '{column_type}' }}");
        with_field(&avro_type, &columns).expect(bytes, expected);
    }
}

#[test]
fn a_union_is_whichever_branch_was_written() {
    let union = r#"["null","string","bytes",{"type":"enum","name":"E","symbols":["ON"]},
        {"type":"record","name":"A","fields":[{"name":"x","type":"int"},{"name":"y","type":"int"}]},
        {"type":"record","name":"n.B","fields":[{"name":"y","type":["null",".R"]}]}]"#;
    let mut whole = with_field(union, "c = { from = 'v', type = 'json' }");
    let mut part = with_field(union, "c = 'v.y'");
    for (bytes, json, y) in [
        (long(0), "NULL", "NULL"),
        ([long(1), sized("a")].concat(), r#""a""#, "NULL"),
        ([long(2), sized("a")].concat(), r#""YQ==""#, "NULL"),
        ([3, 0].map(long).concat(), r#""ON""#, "NULL"),
        ([4, 1, 2].map(long).concat(), r#"{"x":1,"y":2}"#, "2"),
        (
            [5, 1, 0].map(long).concat(),
            r#"{"y":{"v":null}}"#,
            r#"{"v":null}"#,
        ),
        ([4, 3, 4].map(long).concat(), r#"{"x":3,"y":4}"#, "4"),
        (long(6), "dirty: is not Avro", "dirty: is not Avro"),
        (
            [5, 1].map(long).concat().repeat(100_000),
            "dirty: is not Avro",
            "dirty: is not Avro",
        ),
    ] {
        whole.expect(&bytes, json);
        part.expect(&bytes, y);
    }
}

#[test]
fn paths_and_nested_columns_reach_into_arrays_and_maps() {
    let avro_type = r#"{"type":"map","values":{"type":"array","items":"long"}}"#;
    let bytes = [
        long(2),
        sized("a"),
        [2, 5, 6, 0].map(long).concat(),
        sized("b"),
        long(0),
        long(0),
    ]
    .concat();
    with_field(avro_type, "x = 'v.a[1]'\ny = 'v.b[0]'").expect(&bytes, "6|NULL");
    let columns = "x = 'v.a[1]'\nall = { from = 'v', type = 'map<string,array<int>>' }";
    with_field(avro_type, columns).expect(&bytes, "6|{a: [5, 6], b: []}");
    with_field(avro_type, "all = '__value__'").expect(&bytes, r#"{"v":{"a":[5,6],"b":[]}}"#);
}

#[test]
fn a_few_bytes_cannot_claim_billions_of_elements() {
    let nested = r#"{"type":"array","items":{"type":"array","items":"null"}}"#;
    let bomb = [
        long(50_000),
        [long(200_000), long(0)].concat().repeat(50_000),
        long(0),
    ]
    .concat();
    with_field(nested, "c = 'other'").expect(bomb, "dirty: too many elements");
    with_field(r#"{"type":"array","items":"int"}"#, "c = 'v'")
        .expect(long(1 << 40), "dirty: is not Avro");
}

#[test]
fn versions_mix_and_references_are_followed() {
    let old = record_of(r#"{"name":"id","type":"int"},{"name":"gone","type":"string"}"#);
    let new = record_of(r#"{"name":"user","type":"shop.User"},{"name":"id","type":"long"}"#);
    let user = r#"{"type":"record","name":"shop.User","fields":[{"name":"name","type":"string"}]}"#;
    let library = Library::default()
        .id(1, Format::Avro, &old, &[])
        .id(2, Format::Avro, &new, &[("shop.User", user)])
        .id(3, Format::Protobuf, "", &[])
        .id(4, Format::Avro, "{", &[]);
    let mut loader = loader(library, "", "id = 'id'\nname = 'user.name'");
    let first = framed(1, &[long(1), sized("x")].concat());
    let second = framed(2, &[sized("佐藤"), long(2)].concat());
    for _ in 0..2 {
        loader.expect(&first, "1|NULL");
        loader.expect(&second, "2|佐藤");
    }
    loader.expect(&first[..7], "dirty: is not Avro of its schema");
    loader.expect([&first[..], &[0]].concat(), "dirty: bytes are left");
    loader.expect(framed(9, b""), "dirty: the registry does not know");
    loader.expect(framed(3, b""), "dirty: is protobuf and not avro");
    for fatal in [4, Library::UNREACHABLE] {
        assert!(loader.0.push(&record(&framed(fatal, b""))).is_err());
    }
    assert_eq!(loader.0.findings().unmapped_fields(), ["gone"]);

    (0..200).for_each(|_| assert_eq!(loader.push(&second), Outcome::Rows(1)));
    loader.0.take().unwrap();
    let pushes = || (0..100).for_each(|_| assert_eq!(loader.push(&second), Outcome::Rows(1)));
    assert_eq!(allocation_counter::measure(pushes).count_total, 0);
}
