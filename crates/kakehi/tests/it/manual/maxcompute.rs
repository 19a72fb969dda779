//! `docs/maxcompute.md`, on the test server.

use kakehi_testkit::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET, PROJECT, Server};

use super::desk::Desk;

/// A server in place of the manual's endpoint and project.
pub fn stand_in(desk: &mut Desk) -> Server {
    let server = Server::start();
    let endpoint = "https://service.cn-hangzhou.maxcompute.aliyun.com/api";
    desk.swap(endpoint, &server.endpoint)
        .swap("project = \"shop\"", &format!("project = {PROJECT:?}"));
    server
}

pub fn a_project_is_checked_and_queried(settings: &str, block: &str) {
    let mut desk = Desk::new();
    let server = stand_in(&mut desk);
    for statement in [
        "CREATE TABLE orders (id bigint) PARTITIONED BY (pt string)",
        "INSERT INTO orders PARTITION (pt='2027010209') VALUES (7)",
    ] {
        server.sql(&desk.real(statement));
    }
    desk.swap("_ID=...", &format!("_ID={ACCESS_KEY_ID}"))
        .swap("_SECRET=...", &format!("_SECRET={ACCESS_KEY_SECRET}"))
        .write("kakehi.toml", settings);
    let printed = desk.run(block);
    assert!(printed.contains("takes uploads"), "{printed}");
    assert!(printed.contains("| 1 "), "{printed}");
}
