//! `docs/formats.md`

use kakehi_testkit::Record;
use serde_json::json;

use super::desk::{Desk, NINE, NINE_UTC, commands};
use super::registry::{self, Registry};

/// Loads the records with that part in the job, and gives those columns.
#[track_caller]
fn load(
    desk: &Desk,
    part: &str,
    records: impl IntoIterator<Item = Record>,
    columns: &str,
) -> Vec<String> {
    desk.write_job(part);
    let records = records.into_iter().map(|record| record.at(NINE));
    desk.topic.send(records);
    desk.load();
    desk.rows(columns)
}

pub fn an_unknown_topic_is_previewed_and_loaded(block: &str) {
    let desk = Desk::new();
    desk.send_orders(NINE_UTC);
    let [_, preview, _] = commands(block).map(|command| desk.run(&command));
    assert!(preview.contains("3 rows, 0 filtered, 0 dirty"), "{preview}");
    desk.assert_orders_are_loaded();
}

pub fn delimited_text_is_loaded(part: &str) {
    let line = Record::new(*b"7\tSato\t\x93\x8c\x8b\x9e\n");
    assert_eq!(load(&Desk::new(), part, [line], "id, note"), ["7,東京"]);
}

pub fn avro_is_loaded_through_a_registry(part: &str) {
    let mut desk = Desk::new();
    let registry = Registry::start(&mut desk, "https://registry.example:8081", "kakehi");
    desk.export("REGISTRY_PASSWORD", registry::PASSWORD);
    let rows = load(&desk, part, registry.avro_records(), "id, city");
    assert_eq!(rows, ["1,", "2,大阪"]);
}

pub fn protobuf_is_loaded_with_a_schema_file(part: &str) {
    let desk = Desk::new();
    let schema = "syntax = 'proto3'; message Other {} message Order { int64 id = 1; }";
    desk.write("protos/order.proto", schema);
    assert_eq!(load(&desk, part, [Record::new([0x08, 7])], "id"), ["7"]);
}

pub fn each_element_gives_a_row(part: &str) {
    let order = Record::json(&json!({ "id": 7, "items": [{ "sku": "a" }, { "sku": "b" }] }));
    let rows = load(&Desk::new(), part, [order], "order_id, line, sku");
    assert_eq!(rows, ["7,0,a", "7,1,b"]);
}

pub fn each_condition_filters(part: &str) {
    let changes = [
        ("order", json!({ "op": "c", "after": { "id": 1 } })),
        ("order", json!({ "op": "u", "after": { "id": 2 } })),
        ("refund", json!({ "op": "c", "after": { "id": 3 } })),
        ("order", json!({ "op": "r", "after": { "id": 4 } })),
        ("order", json!({ "op": "c", "after": null })),
        (
            "order",
            json!({ "op": "c", "after": { "id": 5 }, "source": { "snapshot": true } }),
        ),
    ];
    let records =
        changes.map(|(kind, value)| Record::json(&value).header("kind", Some(kind.as_bytes())));
    assert_eq!(load(&Desk::new(), part, records, "id"), ["1", "2"]);
}
