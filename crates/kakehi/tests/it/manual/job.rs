//! `docs/job.md`

use kakehi_testkit::Record;
use serde_json::json;

use super::desk::{Desk, HOUR, NINE, commands, order};
use crate::sync::scene::assert_has;

pub fn both_commands_load_the_same_hour(job: &str, block: &str) {
    for command in commands::<2>(block) {
        let desk = Desk::new();
        desk.write("orders.toml", job);
        let times = [NINE - 1, NINE, NINE + HOUR];
        desk.topic
            .send((0..).zip(times).map(|(id, at)| order(id, at)));
        desk.run(&command);
        assert_eq!(desk.rows("*"), ["1,sku-1,1,2027010209"]);
    }
}

pub fn rows_choose_their_partition(part: &str) {
    let desk = Desk::with_orders();
    desk.write_job(part);
    let changed = json!({ "partition": "day=20270102,region=east", "rows": 3 });
    assert_has(&desk.load()["partitions"][0], changed);
}

pub fn columns_are_filled_by_name(part: &str) {
    let desk = Desk::new();
    desk.write_job(
        "name = 'maker'
         destination = { table = 'orders', partition = 'ds=0,hh=0' }
         [columns]
         id = { from = 'id', type = 'bigint' }
         note = 'note'
         kafka_offset = { from = '__offset__', type = 'bigint' }",
    );
    desk.load();
    desk.write_job(part);
    let record = Record::json(&json!({ "id": 7, "note": "" }));
    desk.topic.send([record.at(NINE)]);
    desk.load();
    let rows = desk.rows("id, note IS NULL, kafka_offset, ds, hh");
    assert_eq!(rows, ["7,true,0,20270102,09"]);
}

pub fn limits_let_a_dirty_record_pass(part: &str) {
    let desk = Desk::with_orders();
    desk.write_job(part);
    desk.topic.send([Record::new("no JSON").at(NINE)]);
    assert_has(&desk.load(), json!({ "rows": 3, "dirty": 1 }));
    let kept = desk.run("kakehi sql 'SELECT whole FROM orders__dirty' --format csv");
    assert_eq!(kept, "whole\nfalse\n");
}

pub fn cron_gives_the_same_window(part: &str) {
    let desk = Desk::with_orders();
    desk.write_job(part);
    desk.run("kakehi publish orders.toml --dry-run");
    let window = json!({ "start_ms": NINE, "end_ms": NINE + HOUR });
    assert_has(&desk.load()["window"], window);
    desk.assert_orders_are_loaded();
}

pub fn an_expression_has_the_value_shown(block: &str) {
    let (_, shown) = block.split_once(" # ").unwrap();
    assert_eq!(Desk::new().run(block), shown);
}
