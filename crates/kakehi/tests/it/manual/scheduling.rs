//! `docs/scheduling.md`

use kakehi_testkit::{Record, Signal};
use serde_json::Value;

use super::desk::{Desk, HOUR, NINE, commands, order};
use crate::schedule::receiver::{Call, Receiver};

/// The usual window is due at once, is tried once, and is the job's last.
const ONE_CYCLE: &str =
    "schedule = { every = '1h', delay = '15m', retries = 0, valid_until = '2027-01-02 11:00' }";

/// Has `kakehi serve` run the usual window, and gives the first call that holds `text`.
#[track_caller]
fn announce(desk: &Desk, webhook: &str, receiver: &Receiver, text: &str) -> Call {
    desk.write_job(&format!("{ONE_CYCLE}\n{webhook}"));
    desk.run("kakehi publish orders.toml --from 2027-01-02T10:15");
    let _server = desk.start("kakehi serve");
    // The window is long overdue, and that may be announced first.
    let mut calls = (1..).map(|count| receiver.until_calls(count).remove(count - 1));
    let found = calls.find(|call| call.body.to_string().contains(text));
    found.unwrap()
}

pub fn a_published_job_is_run_and_waited_for(block: &str) {
    let desk = Desk::with_orders();
    let [publish, serve, wait, jobs] = commands(block);
    desk.run(&publish);
    let (mut server, _) = desk.start(&serve);
    desk.run(&wait);
    let jobs = desk.run(&jobs);
    assert!(jobs.contains("orders"), "{jobs}");
    server.signal(Signal::TERM);
    server.finish().success();
    desk.assert_orders_are_loaded();
}

pub fn a_backfill_loads_each_hour(block: &str) {
    let desk = Desk::new();
    desk.write_job("");
    let start = NINE - 33 * HOUR;
    let times = [start - 1, start, start + 48 * HOUR - 1, start + 48 * HOUR];
    desk.topic
        .send((0..).zip(times).map(|(id, at)| order(id, at)));
    desk.run(block);
    assert_eq!(desk.rows("order_id, pt"), ["1,2027010100", "2,2027010223"]);
}

pub fn a_webhook_fills_its_template(webhook: &str) {
    let (mut desk, receiver) = (Desk::new(), Receiver::start(&[]));
    desk.export("DINGTALK_WEBHOOK", &receiver.url)
        .export("HOOK_LOGIN", "Bearer word");
    desk.topic.send([Record::new("no JSON").at(NINE)]);
    let call = announce(&desk, webhook, &receiver, "failed in run 1");
    assert!(call.head.contains("authorization: bearer word"), "{call:?}");
    let content = desk.shown(call.body["text"]["content"].as_str().unwrap());
    assert!(
        content.starts_with("kakehi orders: the window"),
        "{content}"
    );
}

pub fn a_plain_webhook_gets_the_object_shown(object: &str) {
    let (desk, receiver) = (Desk::with_orders(), Receiver::start(&[]));
    let webhook = format!("[[webhooks]]\nurl = '{}'\non = ['success']", receiver.url);
    let call = announce(&desk, &webhook, &receiver, "success");
    let shown: Value = serde_json::from_str(&desk.real(object)).unwrap();
    assert_eq!(call.body, shown);
}
