//! Protobuf, spelt out byte by byte. Records of other people's serializers are tested end to end.

use kakehi_job::{Cells, Format};

use crate::loader::{Library, Loader, framed, job};

fn number(field: u8, value: u64) -> Vec<u8> {
    let mut bytes = vec![field << 3];
    prost::encoding::encode_varint(value, &mut bytes);
    bytes
}

fn sized(field: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = number(field, content.as_ref().len() as u64);
    bytes[0] |= 2;
    [&bytes, content.as_ref()].concat()
}

const ORDER: &str = r#"
    syntax = "proto3";
    package shop;
    import "common/user.proto";
    import "confluent/meta.proto";
    import "confluent/type/decimal.proto";
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "google/type/date.proto";
    message Order {
        enum State { NEW = 0; PAID = 1; }
        uint64 id = 1;
        optional int32 maybe = 2;
        State state = 3;
        User user = 4;
        repeated Line lines = 5;
        map<int32, State> history = 6;
        google.protobuf.Timestamp at = 7;
        google.protobuf.StringValue note = 8;
        confluent.type.Decimal price = 9 [(confluent.field_meta) = { doc: "net" }];
        google.type.Date day = 10;
        google.protobuf.Struct extra = 11;
        Order parent = 12;
        message Line { string sku = 1; }
    }
    message Refund { oneof what { int32 code = 3; string sku = 2; } }"#;
const USER: &str = r#"syntax = "proto3"; package shop; message User { string name = 1; }"#;

fn loader(source: &str, columns: &str) -> Result<Loader, kakehi_extract::Error> {
    let library = Library::default()
        .id(1, Format::Protobuf, ORDER, &[("common/user.proto", USER)])
        .file("protos/shop/order.proto", ORDER)
        .file("protos/common/user.proto", format!("\u{feff}{USER}"))
        .file(
            "broken.proto",
            "syntax = \"proto3\";\nmessage A { int32 a = ; }",
        );
    let job = job(&format!("format = 'protobuf'\n{source}"), columns);
    Loader::with(&job, Cells::default(), library)
}

fn orders(columns: &str) -> Loader {
    loader("schema = 'protos/shop/order.proto'", columns).unwrap()
}

#[test]
fn a_field_that_was_not_sent_is_zero_unless_it_can_tell() {
    let mut loader = orders(
        "id = 'id'\nmaybe = 'maybe'\nstate = 'state'\nname = 'user.name'\nlines = 'lines'\nnote = 'note'",
    );
    loader.expect("", "0|NULL|NEW|NULL|[]|NULL");
    let zeros = [number(2, 0), sized(4, ""), sized(8, "")].concat();
    loader.expect(zeros, "0|0|NEW||[]|");
    let unusual = [number(1, u64::MAX), number(3, 9), number(15, 1)].concat();
    loader.expect(unusual, "18446744073709551615|NULL|9|NULL|[]|NULL");
    loader.expect(
        &sized(4, "cut")[..3],
        "dirty: is not Protobuf of its schema",
    );
    orders("user = 'user.name'\nall = 'parent'").expect(
        (0..200).fold(vec![], |inner, _| sized(12, inner)),
        "dirty: recursion limit",
    );
}

#[test]
fn well_known_messages_are_plain_values() {
    let mut loader = orders(
        "at = { from = 'at', type = 'timestamp' }\nday = { from = 'day', type = 'date' }\n\
         price = { from = 'price', type = 'decimal(9,2)' }\ncolour = 'extra.colour'",
    );
    let bytes = [
        sized(
            7,
            [number(1, 1_798_859_045), number(2, 678_000_000)].concat(),
        ),
        sized(10, [number(1, 2027), number(2, 1), number(3, 2)].concat()),
        sized(9, [sized(1, [0x17, 0x15]), number(3, 2)].concat()),
        sized(
            11,
            sized(1, [sized(1, "colour"), sized(2, sized(3, "red"))].concat()),
        ),
    ];
    loader.expect(
        bytes.concat(),
        "2027-01-02T03:04:05.678Z|2027-01-02|59.09|red",
    );
    loader.expect(sized(10, number(1, 2027)), "dirty: day: ");
}

#[test]
fn lists_and_maps_serve_paths_columns_and_explode() {
    let entry = |key, value| sized(6, [number(1, key), number(2, value)].concat());
    let bytes = [
        sized(5, sized(1, "a")),
        sized(5, sized(1, "b")),
        entry(2, 1),
        entry(1, 0),
    ]
    .concat();
    orders("a = 'lines[1].sku'\nb = 'lines[2].sku'\nc = 'history.2'").expect(&bytes, "b|NULL|PAID");
    orders("a = { from = 'lines', type = 'array<struct<sku:string>>' }\nb = 'history'")
        .expect(&bytes, r#"[{sku: a}, {sku: b}]|{"1":"NEW","2":"PAID"}"#);
    orders("a = 'lines[0].sku'").expect(&bytes, "a");
    let mut exploded = loader("explode = 'lines'", "sku = 'lines.sku'").unwrap();
    exploded.expect(framed(1, &[&[0], &bytes[..]].concat()), "a\nb");
}

#[test]
fn the_frame_says_which_message_it_is() {
    let mut loader = loader("", "sku = 'sku'").unwrap();
    let fields = [sized(1, "line"), sized(2, "refund")].concat();
    let with = |indexes: &[u8]| framed(1, &[indexes, &fields].concat());
    loader.expect(with(&[2, 2]), "refund");
    loader.expect([with(&[2, 2]), number(3, 1)].concat(), "NULL");
    loader.expect(with(&[4, 0, 0]), "line");
    loader.expect(with(&[2, 4]), "dirty: names no message");
    loader.expect(framed(1, b""), "dirty: names no message");
}

#[test]
fn a_wrong_schema_file_is_refused_before_any_record() {
    for (source, cause) in [
        ("schema = 'broken.proto'", "broken.proto:2:"),
        (
            "schema = 'protos/shop/order.proto'\nmessage = 'Ordr'",
            "but Order, Refund",
        ),
    ] {
        let error = loader(source, "a = 'a'").err().unwrap();
        assert!(
            error.is_usage() && error.to_string().contains(cause),
            "{error}"
        );
    }
    let source = "schema = 'protos/shop/order.proto'\nmessage = 'Refund'";
    loader(source, "a = 'sku'")
        .unwrap()
        .expect(sized(2, "x"), "x");
    orders("a = 'id'").expect(framed(1, &[0]), "dirty: give the `registry`");
}
