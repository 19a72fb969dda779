//! Arrays, maps and structs, and a row for each element.

use crate::loader::{Loader, column};

#[test]
fn parts_follow_the_rules_of_their_own_types() {
    column(
        "type = 'array<int>'",
        &[
            (r#"[1, "2" ,null]"#, "[1, 2, NULL]"),
            ("[ ]", "[]"),
            ("null", "NULL"),
            ("[1,1.5]", "dirty: 1.5 in `v` has a fraction"),
            (r#""[1]""#, "dirty: is not an array"),
        ],
    );
    column(
        "type = 'struct<a:date,b:array<struct<c:string>>>', format = 'epoch_days'",
        &[
            (
                r#"{"b":[{"c":{"]":"}"}},null,{}],"other":1,"a":1}"#,
                r#"{a: 1970-01-02, b: [{c: {"]":"}"}}, NULL, {c: NULL}]}"#,
            ),
            (r#"{"a":"replaced","\u0061":2}"#, "{a: 1970-01-03, b: NULL}"),
            ("null", "NULL"),
            (
                r#"{"A":3,"B":[],"b":null,"B":[]}"#,
                "{a: 1970-01-04, b: NULL}",
            ),
            ("[]", "dirty: is not an object"),
        ],
    );
}

#[test]
fn a_map_keeps_the_last_of_keys_that_are_stored_alike() {
    column(
        "type = 'map<int,boolean>'",
        &[
            (
                r#"{"2":true,"1":"replaced","01":false,"3":null}"#,
                "{2: true, 1: false, 3: NULL}",
            ),
            ("{}", "{}"),
            (r#"{"x":true}"#, "dirty: is not a number"),
        ],
    );
    column(
        "type = 'map<string,string>', empty_as_null = true",
        &[(r#"{"":""}"#, "{: NULL}")],
    );
}

#[test]
fn explode_gives_all_of_a_records_rows_or_none() {
    let columns = "id = { from = 'order.items.id', type = 'int' }\nat = '__index__'\nshop = 'shop'";
    let mut loader = Loader::new("explode = 'order.items'", columns);
    loader.expect(
        r#"{"order":{"items":[{"id":1,"qty":1},{},7]},"shop":"s"}"#,
        "1|0|s\nNULL|1|s\nNULL|2|s",
    );
    loader.expect(
        r#"{"order":{"items":[{"id":1},{"id":"x"}]}}"#,
        "dirty: id: ",
    );
    loader.expect(r#"{"order":{"items":[]}}"#, "filtered");
    loader.expect("{}", "filtered");
    loader.expect(r#"{"order":{"items":{"id":1}}}"#, "dirty: is not an array");
    assert_eq!(loader.0.findings().unmapped_fields(), ["order.items.qty"]);
    Loader::new("explode = '__value__'", "a = 'a'").expect(r#"[{"a":1},{"a":2}]"#, "1\n2");
}

#[test]
fn where_on_the_element_keeps_rows() {
    let mut loader = Loader::new("explode = 'd'\nwhere = { 'd.ok' = true }", "n = 'd.n'");
    loader.expect(
        r#"{"d":[{"n":1,"ok":true},{"n":2},{"n":3,"ok":true}]}"#,
        "1\n3",
    );
    loader.expect(r#"{"d":[{"n":2}]}"#, "filtered");
}

#[test]
fn rows_that_would_fill_the_memory_are_dirty() {
    let mut loader = Loader::new(
        "explode = 'd'",
        "all = { from = '__value__', type = 'binary' }",
    );
    loader.expect(
        format!(r#"{{"d":[{}0]}}"#, "0,".repeat(50_000)),
        "dirty: larger than 256 MB",
    );
}
