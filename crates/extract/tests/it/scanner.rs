//! The JSON scanner against serde_json. One extractor reads many documents in each case, since
//! what it learned from one must never mislead it about the next.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use kakehi_extract::Outcome;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::loader::Loader;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

const PATHS: [&str; 9] = [
    "a", "b", "a.a", "a.b.c", "b[0]", "b[1].a", "[0]", "[2][1]", "名.a",
];

fn document() -> impl Strategy<Value = String> {
    let space = || prop_oneof![8 => Just(""), 1 => Just(" "), 1 => Just("\r\n\t ")];
    let key = prop::sample::select(vec![
        "a",
        "b",
        "a",
        "b",
        "c",
        "名",
        r"\u0061",
        "",
        "a.a",
        "a key that is longer than one block",
    ]);
    let scalar = prop_oneof![
        "null|true|false",
        r"-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,18})?([eE][+-]?[0-9]{1,3})?",
        r#""([a-c ,:{}\]]{1,20}|日本|\\["\\/bfnrt]|\\u[0-9a-cA-C][0-9a-fA-F]{3}|\\ud83d\\ude00){0,6}""#,
    ];
    scalar.prop_recursive(4, 24, 4, move |value| {
        let element =
            (space(), value.clone(), space()).prop_map(|(a, it, b)| format!("{a}{it}{b}"));
        let member = (space(), key.clone(), space(), element.clone())
            .prop_map(|(a, key, b, value)| format!("{a}\"{key}\"{b}:{value}"));
        prop_oneof![
            1 => (prop::collection::vec(element, 0..4), space())
                .prop_map(|(all, end)| format!("[{}{end}]", all.join(","))),
            3 => (prop::collection::vec(member, 0..5), space())
                .prop_map(|(all, end)| format!("{{{}{end}}}", all.join(","))),
        ]
    })
}

/// What a string column should hold for the path.
fn expected(document: &str, path: &str) -> Option<String> {
    let mut value: &RawValue = serde_json::from_str(document).unwrap();
    for step in path.split(['.', '[']).filter(|step| !step.is_empty()) {
        value = match step.strip_suffix(']') {
            Some(index) => {
                let elements: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
                *elements.get(index.parse::<usize>().unwrap())?
            }
            None => *serde_json::from_str::<HashMap<String, &RawValue>>(value.get())
                .ok()?
                .get(step)?,
        };
    }
    serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().to_owned()))
}

fn loader(source: &str, prefix: &str) -> Loader {
    let column = |(number, path): (usize, &&str)| {
        let dot = if prefix.is_empty() || path.starts_with('[') {
            ""
        } else {
            "."
        };
        format!("c{number} = '{prefix}{dot}{path}'\n")
    };
    Loader::new(
        source,
        &PATHS.iter().enumerate().map(column).collect::<String>(),
    )
}

fn assert_rows(loader: &mut Loader, documents: &[String]) {
    let batch = loader.0.take().unwrap();
    assert_eq!(batch.num_rows(), documents.len());
    for (row, document) in documents.iter().enumerate() {
        for (column, path) in batch.columns().iter().zip(PATHS) {
            let actual = column
                .is_valid(row)
                .then(|| column.as_string::<i32>().value(row));
            assert_eq!(
                actual,
                expected(document, path).as_deref(),
                "{path} of {document}"
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_value_is_the_one_that_serde_json_finds(
        documents in prop::collection::vec(document(), 1..12),
    ) {
        let mut plain = loader("", "");
        for document in &documents {
            prop_assert_eq!(plain.push(document), Outcome::Rows(1), "{}", document);
        }
        assert_rows(&mut plain, &documents);

        let mut exploding = loader("explode = 'all'", "all");
        exploding.push(format!(r#"{{"all":[{}]}}"#, documents.join(",")));
        assert_rows(&mut exploding, &documents);
    }

    #[test]
    fn a_damaged_document_is_dirty_when_serde_json_refuses_it(
        document in document(),
        edits in prop::collection::vec((
            any::<prop::sample::Index>(),
            0..3_usize,
            prop::option::of(prop::sample::select(&b"\"\\{}[],:01-+.eutfn \0\n\x1f\x7f\x80\xe6\xff"[..])),
        ), 60),
    ) {
        let mut loader = Loader::new("", "c = 'x.y'");
        for (place, removed, inserted) in edits {
            loader.push(&document);
            let mut bytes = document.clone().into_bytes();
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(document.len()), inserted);
            let is_json = str::from_utf8(&bytes)
                .is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
            let loaded = loader.push(&bytes) == Outcome::Rows(1);
            prop_assert_eq!(loaded, is_json, "{}", bytes.escape_ascii());
        }
    }
}

#[test]
fn a_document_cut_at_any_byte_is_dirty() {
    let document =
        r#"{"a":{"b":[true,false,null,-1.5e+3,"x\u00e9\n"]},"a long key, past a block's end":{}}"#;
    let mut loader = Loader::new("", "c = 'a.b[4]'");
    for length in 1..document.len() {
        loader.expect(document, "xé\n");
        loader.expect(&document[..length], "dirty: the value is not JSON");
    }
}

#[test]
fn tokens_of_every_length_end_where_they_should() {
    let mut loader = Loader::new("", "a = '[0]'\nb = '[1]'");
    for length in (1..140).rev() {
        let digits = "7".repeat(length);
        for number in [format!("-{digits}"), format!("{digits}.{digits}e-{digits}")] {
            loader.expect(
                format!(r#"[{number},"{digits}\\{digits}"]"#),
                &format!(r"{number}|{digits}\{digits}"),
            );
            loader.expect(&number, "NULL|NULL");
            loader.expect(format!("{number}."), "dirty: not JSON");
        }
    }
}

#[test]
fn nesting_past_the_limit_is_dirty() {
    let nested = |depth| format!("{}1{}", r#"[{"a":"#.repeat(depth), "}]".repeat(depth));
    let mut loader = Loader::new("", "c = 'a'");
    loader.expect(nested(64), "NULL");
    loader.expect(nested(65), "dirty: nests deeper than 128 levels");
    loader.expect("[".repeat(1_000_000), "dirty: nests deeper");
}

#[test]
fn keys_without_end_do_not_hide_the_wanted_ones() {
    let mut loader = Loader::new("", "a = 'a.x'\nb = 'b.x'");
    for round in 0..10 {
        let keys = (0..2000).map(|key| format!(r#""k{round}-{key}":{{"k{key}":[{{"x":0}}]}},"#));
        let keys: String = keys.collect();
        let document = format!(r#"{{"a":{{{keys}"x":1}},"b":{{{keys}"x":2}}}}"#);
        loader.expect(document, "1|2");
    }
    assert_eq!(loader.0.findings().unmapped_fields().len(), 100);
}

#[test]
fn clean_records_allocate_nothing() {
    let mut loader = Loader::new(
        "where = { kind = { not = 'x' } }",
        "id = { from = 'user.id', type = 'bigint' }\nname = 'user.name'\n\
         amount = { from = 'amount', type = 'decimal(18,2)' }\n\
         lat = { from = 'lat', type = 'double' }\nat = { from = 'at', type = 'timestamp' }\n\
         tags = { from = 'tags', type = 'array<string>' }\nsku = 'items[0].sku'\n\
         counts = { from = 'counts', type = 'map<string,int>' }\n\
         raw = '__value__'\nheaders = '__headers__'\noffset = '__offset__'",
    );
    let records = [
        r#"{"user":{"id":1,"name":"佐藤\n"},"amount":59.09,"lat":37.6,"at":"2027-01-02 03:04:05","tags":["a"],"items":[{"sku":"s"}],"counts":{"a":1,"b":2}}"#,
        r#"{"kind": "y", "at": 1798859045678, "us\u0065r": {"name": null, "age": 3}, "items": []}"#,
    ];
    let push_all = |loader: &mut Loader| {
        for record in records.iter().cycle().take(1000) {
            assert_eq!(loader.push(record), Outcome::Rows(1));
        }
    };
    push_all(&mut loader);
    loader.0.take().unwrap();
    assert_eq!(
        allocation_counter::measure(|| push_all(&mut loader)).count_total,
        0
    );
}
