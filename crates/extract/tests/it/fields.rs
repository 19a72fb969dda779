//! Where values come from: paths, built-in fields, encodings, delimited text and `where`.

use std::sync::Arc;

use kakehi_extract::{
    Extractor, NoSchemas, OwnedHeaders, Record, headers_from_json, headers_to_json,
};
use kakehi_job::{Cells, Rest};

use crate::loader::{Library, Loader, framed, job, record};

#[test]
fn paths_lead_through_objects_and_arrays() {
    let mut loader = Loader::new(
        "",
        "a = 'a.a1'\nb = 'b'\nc = 'c[1]'\nd = 'd[0].AA'\nplain = 'a.b'\nquoted = '[\"a.b\"]'\n\
         past = 'c[2]'\nthrough = 'b.x'",
    );
    loader.expect(
        r#"{"a":{"a1":"hello"},"b":"world","c":["xxxxxxx","yyyyyyy"],"d":[{"AA":"this","BB":"is_data"}],"a.b":"unreachable"}"#,
        "hello|world|yyyyyyy|this|NULL|unreachable|NULL|NULL",
    );
}

#[test]
fn the_last_of_a_repeated_key_wins_as_a_whole() {
    let mut loader = Loader::new("", "x = 'a.x'\ny = 'a.y[0]'");
    loader.expect(r#"{"a":{"x":1,"y":[2]},"a":{"y":[]}}"#, "NULL|NULL");
    loader.expect(r#"{"a":{"x":1},"a":5}"#, "NULL|NULL");
    loader.expect(r#"{"a":{"x":1,"x":3}}"#, "3|NULL");
}

#[test]
fn mapping_by_name_takes_another_letter_case_when_it_must() {
    let mut job = job("", "exact = 'code'\nuserid = 'unused'");
    let schema = job.new_table().unwrap();
    job.columns.by_hand.pop();
    job.columns.rest = Rest::ByName;
    let mut loader = Loader(Extractor::new(&job, &schema, Arc::new(NoSchemas)).unwrap());
    loader.expect(r#"{"CODE":1,"userId":2}"#, "NULL|2");
    assert_eq!(loader.0.findings().unmatched_paths(), ["code"]);
    loader.expect(r#"{"code":1,"userid":2,"USERID":3}"#, "1|2");
}

#[test]
fn tombstones_are_rows_and_zero_bytes_are_not_json() {
    let tombstone = Record {
        value: None,
        ..record(b"")
    };
    let mut loader = Loader::new("", "a = 'a'\nraw = '__value__'");
    loader.expect("\u{feff}{\"a\":1}\r\n", "1|\u{feff}{\"a\":1}\r\n");
    assert_eq!(loader.load_record(&tombstone), "NULL|NULL");
    loader.expect("null", "NULL|null");
    loader.expect("{}", "NULL|{}");
    loader.expect("", "dirty: the value is empty");
    loader.expect(framed(1, b"{}"), "dirty: set `format`");
    Loader::new("", "raw = '__value__'").expect("{not parsed", "{not parsed");
}

#[test]
fn a_records_place_and_time_fill_any_fitting_type() {
    let columns = "p = '__partition__'\no = { from = '__offset__', type = 'int' }\nc = \"'x'\"\n";
    Loader::new("", columns).expect("", "3|7|x");
    for (options, expected) in [
        ("type = 'string'", "1798859045678"),
        ("type = 'bigint'", "1798859045678"),
        ("type = 'datetime'", "2027-01-02T03:04:05.678Z"),
        ("type = 'date'", "2027-01-02"),
        ("format = 'yyyyMMddHH'", "2027010212"),
    ] {
        let mut loader = Loader::new("", &format!("t = {{ from = '__timestamp__', {options} }}"));
        loader.expect("", expected);
        assert_eq!(
            loader.load_record(&Record {
                timestamp: None,
                ..record(b"")
            }),
            "NULL"
        );
    }
}

#[test]
fn kafkas_numbers_are_big_endian() {
    for (value_type, bytes, expected) in [
        ("short", &(-2_i16).to_be_bytes()[..], "-2"),
        ("integer", &70_000_i32.to_be_bytes(), "70000"),
        ("long", &i64::MAX.to_be_bytes(), "9223372036854775807"),
        ("float", &0.1_f32.to_be_bytes(), "0.1"),
        ("double", &f64::NEG_INFINITY.to_be_bytes(), "-Infinity"),
        ("long", b"123", "dirty: has 3 bytes, and Kafka's long has 8"),
    ] {
        let source = format!("value_type = '{value_type}'");
        Loader::new(&source, "v = '__value__'").expect(bytes, expected);
    }
}

#[test]
fn bytes_that_are_not_text_are_dirty_in_a_string_and_kept_in_binary() {
    let keyed = Record {
        key: Some(b"\x00\x83\xff"),
        ..record(b"{}")
    };
    let mut binary = Loader::new("", "k = { from = '__key__', type = 'binary' }");
    assert_eq!(binary.load_record(&keyed), "0083ff");
    let reason = Loader::new("", "k = '__key__'").load_record(&keyed);
    assert!(
        reason.starts_with("dirty: k: `__key__` is not valid UTF-8"),
        "{reason}"
    );
    let reason = Loader::new("", "k = '__key__.id'").load_record(&keyed);
    assert_eq!(reason, "dirty: the key is not valid UTF-8");
    Loader::new("", "a = 'a'").expect(b"{\"a\":1,\"b\":\"\xc3\x28\"}", "dirty: not valid UTF-8");
}

#[test]
fn every_header_survives() {
    let headers: OwnedHeaders = vec![
        (b"h".into(), Some(b"a\"".into())),
        (b"h".into(), Some(b"\xc3\x28".into())),
        (b"h".into(), None),
        (b"\xff".into(), Some(vec![])),
        (b"n".into(), Some(b"12".into())),
    ];
    let json = headers_to_json(&headers);
    assert_eq!(
        json,
        r#"[{"key":"h","value":"a\""},{"key":"h","value_base64":"wyg="},{"key":"h","value":null},{"key_base64":"/w==","value":""},{"key":"n","value":"12"}]"#
    );
    assert_eq!(headers_from_json(&json).unwrap(), headers);
    let columns =
        "all = '__headers__'\nh = '__headers__.h'\nn = { from = '__headers__.n', type = 'int' }";
    let row = Loader::new("", columns).load_record(&Record {
        headers: &headers,
        ..record(b"")
    });
    assert_eq!(row, format!("{json}|NULL|12"));
}

#[test]
fn shift_jis_and_gbk_are_decoded_before_they_are_parsed() {
    // The second byte of 表 and of 昞 is a backslash.
    let mut japanese = Loader::new("encoding = 'Shift_JIS'", "a = '名'\nraw = '__value__'");
    japanese.expect(b"{\"\x96\xbc\":\"\x95\x5c\"}", r#"表|{"名":"表"}"#);
    japanese.expect(b"{\"a\":\"\x81\"}", "dirty: not valid Shift_JIS");
    let columns = "a = '[1]'\nraw = { from = '__value__', type = 'binary' }";
    let mut chinese = Loader::new("encoding = 'GBK'\nformat = 'delimited'", columns);
    chinese.expect(b"\x95\x5c,\xd6\xd0", "中|955c2cd6d0");
}

#[test]
fn delimited_text_is_split_as_spreadsheets_write_it() {
    let source = "format = 'delimited'\nfields = ['id', 'name', 'note']";
    let columns = "id = { from = 'id', type = 'int' }\nname = 'name'\nnote = '[2]'";
    let mut loader = Loader::new(source, columns);
    loader.expect("\u{feff}1,Ann,x\r\n", "1|Ann|x");
    loader.expect("\"2\",\"say \"\"a,b\"\"\n\",", "2|say \"a,b\"\n|");
    loader.expect("3,5\" nail", "3|5\" nail|NULL");
    loader.expect("4,a,b,c", "dirty: has 4 fields, and `fields` names 3");
    loader.expect("5,\"open,x", "dirty: number 2");
    loader.expect("6,\"a\"b,x", "dirty: number 2");
    let columns = "b = '[1]'\nall = { from = '__value__', type = 'array<string>' }";
    Loader::new("format = 'delimited'\ndelimiter = '||'", columns).expect("a|b||c", "c|[a|b, c]");
    Loader::new(source, "all = { from = '__value__', type = 'json' }")
        .expect("1,a", r#"{"id":"1","name":"a"}"#);
}

#[test]
fn json_in_a_registrys_framing_needs_no_registry() {
    let mut loader = Loader::new("format = 'json_schema'", "a = 'a'\nall = '__value__'");
    loader.expect(framed(Library::UNREACHABLE, br#"{"a":1}"#), r#"1|{"a":1}"#);
    loader.expect(r#"{"a":1}"#, "dirty: zero byte");
}

#[test]
fn where_keeps_the_records_that_meet_every_condition() {
    let source = "where = { op = ['c', 1], 'a.gone' = { not = true }, id = { exists = true } }";
    let mut loader = Loader::new(source, "id = { from = 'id', type = 'int' }");
    loader.expect(r#"{"op":"\u0063","id":1}"#, "1");
    loader.expect(r#"{"op":"1","id":2,"a":{"gone":false}}"#, "2");
    loader.expect(r#"{"op":"d","id":"never converted"}"#, "filtered");
    loader.expect(r#"{"op":"c","id":3,"a":{"gone":true}}"#, "filtered");
    loader.expect(r#"{"op":"c","id":null}"#, "filtered");
    loader.expect("{", "dirty: not JSON");
    Loader::new("where = { '__headers__.kind' = 'order' }", "a = 'a'").expect("<xml/>", "filtered");
}

#[test]
fn a_value_that_cannot_name_a_partition_is_dirty() {
    let mut job = job("", "a = 'a'\nregion = 'region'");
    job.destination.row_levels = vec!["region".into()];
    let mut delta = Loader::with(&job, Cells::default(), Library::default()).unwrap();
    delta.expect(r#"{"a":1,"region":"東京"}"#, "1|東京");
    delta.expect(r#"{"a":1}"#, "1|NULL");
    delta.expect(r#"{"region":""}"#, "dirty: cannot name a partition");
    let cells = Cells {
        maxcompute_ranges: true,
        ..Cells::default()
    };
    let mut maxcompute = Loader::with(&job, cells, Library::default()).unwrap();
    maxcompute.expect(r#"{"region":"cn-east"}"#, "NULL|cn-east");
    maxcompute.expect(r#"{"region":"東京"}"#, "dirty: MaxCompute partition");
    maxcompute.expect("{}", "dirty: NULL is not allowed");
}

#[test]
fn findings_name_paths_that_matched_nothing_and_fields_left_out() {
    let columns = "a = 'user.id'\nb = 'user.nmae'\nc = 'geo'\nd = 'rare'\ne = 'items[0].sku'";
    let (mut one, mut other) = (Loader::new("", columns), Loader::new("", columns));
    assert!(one.0.findings().unmatched_paths().is_empty());
    one.push(r#"{"user":{"id":1,"name":"a"},"geo":{"lat":1},"device":{"os":"x"},"items":[{"sku":1,"qty":2}]}"#);
    other.push(r#"{"rare":null,"a.b":1}"#);
    let mut findings = one.0.findings();
    assert_eq!(findings.unmatched_paths(), ["rare", "user.nmae"]);
    findings.merge(other.0.findings());
    assert_eq!(findings.unmatched_paths(), ["user.nmae"]);
    assert_eq!(
        findings.unmapped_fields(),
        [r#"["a.b"]"#, "device", "items[0].qty", "user.name"]
    );
}
