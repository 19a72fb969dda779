//! `docs/adapter.md`

use kakehi_testkit::{Running, Topic, unique};
use serde_json::Value;

use super::desk::{Desk, commands};
use super::library::say_hello;

/// Its topic has the partition 3, which the request message names.
fn desk() -> Desk {
    let topic = Topic::builder().name(&unique("orders")).partitions(4);
    Desk::on(topic.create())
}

fn start(desk: &mut Desk, command: &str) -> Running {
    let (server, url) = desk.start(command);
    desk.swap("http://127.0.0.1:8082", &url);
    server
}

fn values(desk: &Desk) -> Vec<String> {
    let values = desk.topic.read().into_iter().filter_map(|it| it.value);
    values.map(|it| String::from_utf8(it).unwrap()).collect()
}

pub fn the_command_and_the_server_each_send(block: &str, ack: &str) {
    let mut desk = desk();
    let [configure, send, serve, post] = commands(block);
    desk.run(&configure);
    let sent = desk.attempt(&send).success().json();
    let _server = start(&mut desk, &serve);
    let posted = desk.attempt(&post).success().json();

    assert_eq!(values(&desk), [r#"{"id": 1}"#, r#"{"id": 2}"#]);
    for (printed, record) in [sent, posted].into_iter().zip(desk.topic.read()) {
        let mut shown: Value = serde_json::from_str(ack).unwrap();
        *shown.get_mut("partition").unwrap() = record.partition.into();
        *shown.get_mut("offset").unwrap() = record.offset.into();
        *shown.get_mut("timestamp").unwrap() = record.timestamp.into();
        assert_eq!(printed, shown);
    }
}

pub fn a_request_message_is_sent(header: &str, post: &str) {
    let mut desk = desk();
    let _server = start(&mut desk, "kakehi adapter --brokers localhost:9092");
    desk.write("header.xml", header);
    desk.write("body.xml", "<order/>");
    let reply = desk.run(post);
    assert!(reply.contains("<kafka-send-response"), "{reply}");

    let [record] = desk.topic.read().try_into().unwrap();
    assert_eq!(record.partition, Some(3));
    assert_eq!(record.key.unwrap(), b"customer-17");
    assert_eq!(record.value.unwrap(), b"<order/>");
    assert_eq!(record.headers, [("trace".into(), Some("abc".into()))]);
}

pub fn the_library_sends(code: &str) {
    let compiled = include_str!("library.rs").split_once("\n\n").unwrap().1;
    assert_eq!(code, compiled);

    let desk = Desk::new();
    desk.write("client.properties", "bootstrap.servers=localhost:9092");
    let file = desk.home.path().join("client.properties");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let ack = runtime.block_on(say_hello(&file, desk.topic.name()));
    assert_eq!(ack.unwrap().offset, 0);
    assert_eq!(values(&desk), ["hello"]);
}
