//! `docs/values.md`. Its tables of values are run by the tests of `kakehi-extract`.

use kakehi_testkit::Record;

use super::desk::{Desk, NINE};

pub fn each_field_fills_its_column(part: &str) {
    let desk = Desk::new();
    desk.write_job(part);
    let value = r#"{"order":{"id":7},"items":[{"sku":"a"}],"amount":1.005,"paid":1798859045}"#;
    let record = Record::new(value).header("trace-id", Some(b"abc"));
    desk.topic.send([record.at(NINE)]);
    desk.load();
    let row = "7,a,1.01,2027-01-02T03:04:05Z,20270102,abc,kafka";
    let columns = "order_id, first_sku, amount, paid_at, day, trace, origin";
    assert_eq!(desk.rows(columns), [row]);
}

pub fn a_reason_reads_as_shown(reason: &str) {
    let desk = Desk::new();
    desk.write_job("columns.amount = { from = 'amount', type = 'decimal(18,2)' }");
    let record = Record::new(r#"{"amount":1.005}"#);
    desk.topic.send([record.at(NINE)]);
    let sync = desk.attempt("kakehi sync orders.toml --at '2027-01-02 10:15'");
    sync.exits_with(1).says(reason);
}
