//! Our own two faces, and what holds for all four.

use kakehi_testkit::{Proxy, Topic, brokers, free_port, python, repository, unique, wait_until};
use serde_json::json;

use crate::support::{Served, adapter, adapter_at, assert_says, call, header, read_until, values};

#[test]
fn the_plain_face_stores_the_body_byte_for_byte() {
    let (topic, served) = (Topic::new(3), Served::new(adapter("")));
    let body: Vec<u8> = (0..=255).collect();
    let query = "key=%E9%8D%B5+1%2B&partition=2&timestamp=1700000000000&header=a=b=c&header=n";
    let reply = call(served.plain(topic.name(), query).body(body.clone()), 200);
    let ack = json!({
        "topic": topic.name(), "partition": 2, "offset": 0, "timestamp": 1_700_000_000_000_i64
    });
    assert_eq!(reply.json(), ack);
    call(
        served.plain(topic.name(), "partition=2&key=&async=false"),
        200,
    );
    call(
        served.plain(topic.name(), "partition=2&key=k&tombstone=true"),
        200,
    );

    let [full, empty, tombstone] = topic.read().try_into().unwrap();
    assert_eq!((full.key, full.value), (Some("鍵 1+".into()), Some(body)));
    assert_eq!(
        full.headers,
        [("a".into(), Some("b=c".into())), ("n".into(), None)]
    );
    assert_eq!((empty.key, empty.value), (Some(vec![]), Some(vec![])));
    assert_eq!(tombstone.value, None);
}

#[test]
fn the_plain_face_refuses_what_it_would_have_to_guess_at() {
    let (topic, served) = (Topic::new(1), Served::new(adapter("")));
    for (query, status, reason) in [
        ("keys=a", 400, "`keys` is none of"),
        ("key=a&key=b", 400, "given twice"),
        ("key=%FF", 400, "not UTF-8"),
        ("partition=one", 400, "`partition` cannot be"),
        ("tombstone=true", 400, "a tombstone has no body"),
        ("partition=1", 404, "has no partition 1"),
    ] {
        let reply = call(served.plain(topic.name(), query).body("v"), status).says(reason);
        assert_eq!(reply.json()["outcome"], "not_written");
    }
    call(
        served
            .plain(topic.name(), "")
            .header("content-encoding", "gzip"),
        415,
    );
    call(served.plain("a%20b", ""), 400).says("no topic name");
    call(served.plain("%FF", ""), 400).says("not_written");
    call(
        served.get(&format!("/topics/{}/records", topic.name())),
        405,
    );
    call(served.get("/nowhere"), 404).says("openapi.json");
    let large = served.plain(topic.name(), "").body(vec![b'a'; 4_000_000]);
    call(large, 413).says("4000088 bytes").says("1048576");
    assert_eq!(topic.end_offsets(), [0]);
}

#[test]
fn a_request_message_is_answered_in_xml() {
    let (topic, served) = (Topic::new(2), Served::new(adapter("")));
    let header = |more| header(topic.name(), more);
    let place = "<partition>1</partition><key>k</key>";
    call(served.message(header(place), Some(b"<a/>")), 200)
        .says(&format!("<topic>{}</topic>", topic.name()))
        .says("<partition>1</partition><offset>0</offset><timestamp>");
    call(served.message(header(place), None), 200);
    let stored: Vec<_> = topic.read().into_iter().map(|r| r.value).collect();
    assert_eq!(stored, [Some("<a/>".into()), None]);

    call(served.message(header("<x/>"), None), 400)
        .says("<code>Client</code>")
        .says("&lt;x&gt; does not belong")
        .says("<outcome>not_written</outcome>");
    call(served.post("/send").body(header("")), 415).says("multipart/form-data");
    let misspelt = reqwest::blocking::multipart::Form::new().text("header", header(""));
    call(
        served.post("/send").multipart(misspelt.text("bdy", "v")),
        400,
    );
}

#[test]
fn every_face_refuses_an_asynchronous_call() {
    let (topic, served) = (Topic::new(1), Served::new(adapter("")));
    for request in served.each_face(topic.name()) {
        call(request.query(&[("async", "true")]), 400).says("asynchronous");
    }
    assert_eq!(topic.end_offsets(), [0]);
}

#[test]
fn every_face_answers_503_while_the_brokers_are_down() {
    let brokers = format!("127.0.0.1:{}", free_port());
    let served = Served::new(adapter_at(&brokers, "max.block.ms=300"));
    let [message, plain, v2, v3] = served
        .each_face("t")
        .map(|r| call(r, 503).says("not_written"));
    message.says("<code>Server</code>");
    assert_eq!(plain.json()["error"], "unavailable");
    assert_eq!(v2.json()["offsets"][0]["error_code"], 50003);
    assert_eq!(v3.json()["error_code"], 503);
    call(served.get("/healthz"), 200);
    call(served.get("/readyz"), 503);
}

#[test]
fn every_face_answers_500_when_the_outcome_is_unknown() {
    let (topic, proxy) = (Topic::new(1), Proxy::kafka(&brokers()));
    let served = Served::new(adapter_at(&proxy.address(), "retries=0"));
    for request in served.each_face(topic.name()) {
        let warm = || served.plain(topic.name(), "").body("warm").send().unwrap();
        wait_until("a connection", || warm().status() == 200);
        proxy.lose_reply_to(topic.name());
        call(request, 500).says("unknown");
    }
    assert_eq!(values(&topic).iter().filter(|v| *v == "1").count(), 4);
}

#[test]
fn every_face_answers_404_for_a_missing_topic() {
    let served = Served::new(adapter(""));
    std::thread::scope(|scope| {
        for request in served.each_face(&unique("missing")) {
            scope.spawn(|| call(request, 404).says("does not exist"));
        }
    });
}

#[test]
fn a_thousand_short_connections_share_one_producer() {
    let (topic, proxy) = (Topic::new(1), Proxy::kafka(&brokers()));
    let served = Served::new(adapter_at(&proxy.address(), ""));
    let request = format!(
        "POST /topics/{}/records HTTP/1.1\r\nconnection: close\r\ncontent-length: 1\r\n\r\nv",
        topic.name()
    );
    let send = || assert_says(read_until(&mut served.raw(&request), "}"), "200 OK");
    let metrics = || call(served.get("/metrics"), 200);
    metrics();
    send();
    let before = (proxy.connections(), metrics().text.lines().count());
    (1..1000).for_each(|_| send());
    let after = metrics().says("kakehi_records_written_total 1000\n");
    assert_eq!((proxy.connections(), after.text.lines().count()), before);
}

#[test]
fn the_openapi_file_is_valid_and_describes_real_calls_and_their_replies() {
    let (topic, served) = (Topic::new(4), Served::new(adapter("")));
    let script = python().arg(repository("crates/adapter/tests/it/check_openapi.py"));
    script.args([&served.url, topic.name()]).run().success();
    assert_eq!(topic.read().len(), 9);
}
