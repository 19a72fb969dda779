//! The faces that stand in for Confluent's REST Proxy and Strimzi's bridge.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use kakehi_testkit::{Topic, python, repository};
use serde_json::{Value, json};

use crate::support::{Served, adapter, assert_says, call, read_until, values};

fn records(records: Value) -> Value {
    json!({ "records": records })
}

type Field = Option<Vec<u8>>;

fn pairs(topic: &Topic) -> Vec<(Field, Field)> {
    topic.read().into_iter().map(|r| (r.key, r.value)).collect()
}

fn some(bytes: impl Into<Vec<u8>>) -> Option<Vec<u8>> {
    Some(bytes.into())
}

#[test]
fn kafka_bridge_client_works_unchanged() {
    let (topic, served) = (Topic::new(1), Served::new(adapter("")));
    let script = python().arg(repository("crates/adapter/tests/it/bridge_client.py"));
    let script = script.env("no_proxy", "127.0.0.1");
    script.args([&served.url, topic.name()]).run().success();
    let expected = [
        (some("\"鍵\""), some(r#"{"name":"値","n":[1,2]}"#)),
        (None, some("\"a\"")),
        (some("\"k\""), None),
        (some("k"), some([0, 255])),
    ];
    assert_eq!(pairs(&topic), expected);
}

#[test]
fn a_string_key_keeps_its_quotes_only_in_the_json_formats() {
    let (topic, served) = (Topic::new(12), Served::new(adapter("")));
    let name = topic.name();
    for (format, partition) in [("text", 7), ("json", 0)] {
        let body = records(json!([{ "key": "myKey1", "value": "v" }]));
        let reply = call(served.v2(name, format, body), 200).json();
        assert_eq!(reply["offsets"][0]["partition"], partition);
    }
    for (kind, partition, size) in [("STRING", 7, 6), ("JSON", 0, 8)] {
        let body = json!({ "key": { "type": kind, "data": "myKey1" } });
        let reply = call(served.v3(name, body), 200).json();
        assert_eq!(reply["partition_id"], partition);
        assert_eq!(reply["key"], json!({ "type": kind, "size": size }));
    }
}

#[test]
fn v2_takes_tombstones_headers_timestamps_and_a_partition_in_the_path() {
    let (topic, served) = (Topic::new(2), Served::new(adapter("")));
    let body = records(json!([
        { "key": "aWQxMjM=", "value": null },
        { "value": "", "timestamp": 5, "headers": [{ "key": "h", "value": "AP8=" }] },
    ]));
    let place = format!("{}/partitions/1", topic.name());
    let at =
        |offset| json!({ "partition": 1, "offset": offset, "error_code": null, "error": null });
    let reply = call(served.v2(&place, "binary", body), 200);
    assert_eq!(reply.json(), json!({ "offsets": [at(0), at(1)] }));
    assert_eq!(pairs(&topic), [(some("id123"), None), (None, some(""))]);
    let second = topic.read().remove(1);
    assert_eq!(second.timestamp, Some(5));
    assert_eq!(second.headers, [("h".into(), some([0, 255]))]);
    call(served.get("/topics"), 200).says(topic.name());
}

#[test]
fn one_bad_record_stops_a_v2_batch_before_anything_is_written() {
    let (topic, served) = (Topic::new(1), Served::new(adapter("")));
    let name = topic.name();
    for (bad, status, reason) in [
        (json!({ "valeu": "v" }), 422, "unknown field `valeu`"),
        (
            json!({ "value": "not base64!" }),
            422,
            "value must be base64",
        ),
        (json!({ "key": 7 }), 422, "key must be a string"),
        (json!(["a", "b"]), 422, "a record must be a JSON object"),
        (
            json!({ "value": "AAAA".repeat(400_000) }),
            413,
            "the record takes",
        ),
    ] {
        let body = records(json!([{ "value": "AA==" }, bad]));
        call(served.v2(name, "binary", body), status).says(&format!("records[1]: {reason}"));
    }
    call(served.v2(name, "json", "{"), 400).says("not JSON");
    call(served.v2(name, "json", records(json!([]))), 422);
    call(
        served.v2(name, "json", records(vec![json!({}); 10_001].into())),
        413,
    );
    for format in ["avro", "protobuf", "jsonschema"] {
        call(served.v2(name, format, "{}"), 415);
    }
    let avro = json!({ "value": { "type": "AVRO", "schema": "\"int\"", "data": 1 } });
    call(served.v3(name, avro), 415);
    call(
        served.v3(name, json!({ "value": { "schema_id": 1, "data": 1 } })),
        415,
    );
    assert_eq!(topic.end_offsets(), [0]);
}

#[test]
fn a_batch_that_partly_landed_is_500_and_says_which_part() {
    let (topic, served) = (Topic::new(1), Served::new(adapter("")));
    let body = records(json!([{ "value": 1, "partition": 5 }, { "value": 2 }]));
    let reply = call(served.v2(topic.name(), "json", body), 500).json();
    assert_eq!(reply["offsets"][0]["error_code"], 40402);
    assert_eq!(reply["offsets"][0]["outcome"], "not_written");
    assert_eq!(reply["offsets"][1]["offset"], 0);
    let two = r#"{"partition_id":5} {"value":{"data":3}}"#;
    call(served.v3(topic.name(), two), 500).says("\r\n{\"error_code\":200");

    let nowhere = format!("{}/partitions/5", topic.name());
    let reply = call(served.v2(&nowhere, "json", records(json!([{}, {}]))), 404).json();
    assert_eq!(
        (&reply["error_code"], &reply["outcome"]),
        (&json!(40402), &json!("not_written"))
    );
    assert_eq!(values(&topic), ["2", "3"]);
}

#[test]
fn v3_answers_one_record_in_confluents_form() {
    let (topic, served) = (Topic::new(2), Served::new(adapter("")));
    let body = json!({
        "partition_id": 1,
        "headers": [{ "name": "h", "value": "AP8=" }, { "name": "n" }],
        "key": { "type": "BINARY", "data": "AP8=" },
        "value": { "type": "JSON", "data": { "a": 1 } },
        "timestamp": "2021-02-05T19:14:42Z",
    });
    let expected = json!({
        "error_code": 200, "cluster_id": "c1", "topic_name": topic.name(), "partition_id": 1,
        "offset": 0, "timestamp": "2021-02-05T19:14:42Z",
        "key": { "type": "BINARY", "size": 2 }, "value": { "type": "JSON", "size": 7 },
    });
    assert_eq!(call(served.v3(topic.name(), body), 200).json(), expected);
    assert_eq!(pairs(&topic), [(some([0, 255]), some(r#"{"a":1}"#))]);
    let stored = topic.read().remove(0);
    assert_eq!(stored.timestamp, Some(1_612_552_482_000));
    assert_eq!(
        stored.headers,
        [("h".into(), some([0, 255])), ("n".into(), None)]
    );
}

fn open_stream(served: &Served, topic: &Topic, first: &str) -> TcpStream {
    served.raw(&format!(
        "POST /v3/clusters/c/topics/{}/records HTTP/1.1\r\ncontent-type: application/json\r\n\
         transfer-encoding: chunked\r\n\r\n{first}",
        topic.name()
    ))
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

/// Writes a chunk, and returns the next record's reply.
fn exchange(stream: &mut TcpStream, text: &str) -> String {
    if !text.is_empty() {
        stream.write_all(chunk(text).as_bytes()).unwrap();
    }
    read_until(stream, "}\r\n")
}

#[test]
fn a_v3_stream_answers_each_record_in_order_while_it_is_still_open() {
    let topic = Topic::new(1);
    // The limit is on each record, and not on the stream.
    let served = Served::with(adapter(""), |options| options.limits.body_bytes = 100);
    let mut stream = open_stream(&served, &topic, &chunk(r#"{"value":{"data":"}\"#));
    let first = exchange(&mut stream, r#""{"}} {"value":{"data":2}}{"val"#);
    assert_says(&first, "200 OK");
    assert_says(&first, "\"offset\":0");
    assert_says(exchange(&mut stream, ""), "\"offset\":1");
    assert_says(exchange(&mut stream, "ve\":1}\r\n"), "\"error_code\":400");
    assert_says(
        exchange(&mut stream, r#"{"partition_id":9}"#),
        "\"error_code\":404",
    );
    assert_says(
        exchange(&mut stream, r#"{"value":{"data":3}}"#),
        "\"offset\":2",
    );
    let endless = format!("{{\"value\":\"{}", "a".repeat(100));
    assert_says(exchange(&mut stream, &endless), "\"error_code\":413");
    read_until(&mut stream, "0\r\n\r\n");
    assert_eq!(values(&topic), [r#""}\"{""#, "2", "3"]);
}

#[test]
fn a_single_chunked_record_that_fails_gets_its_own_status() {
    let (topic, served) = (Topic::new(1), Served::new(adapter("")));
    let whole = chunk(r#"{"partition_id":9}"#) + &chunk("");
    assert_says(
        read_until(&mut open_stream(&served, &topic, &whole), "}"),
        "HTTP/1.1 404",
    );
}

#[test]
fn a_v3_stream_ends_when_a_record_stalls_or_the_server_stops() {
    let topic = Topic::new(1);
    let slow = Served::with(adapter(""), |o| o.limits.read_time = Duration::from_secs(2));
    let mut stream = open_stream(&slow, &topic, &chunk("{} {\"val"));
    assert_says(exchange(&mut stream, ""), "\"error_code\":200");
    assert_says(exchange(&mut stream, ""), "\"error_code\":408");

    let served = Served::new(adapter(""));
    let mut stream = open_stream(&served, &topic, "");
    assert_says(exchange(&mut stream, "{}"), "\"error_code\":200");
    served.stop.cancel();
    assert_says(exchange(&mut stream, ""), "the adapter is stopping");
    read_until(&mut stream, "0\r\n\r\n");
}
