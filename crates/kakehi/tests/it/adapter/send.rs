//! `kakehi send`

use std::io::Write;

use kakehi_testkit::{Home, Output, Program, Signal, Topic, brokers, free_port, wait_until};
use serde_json::json;

use super::{home_for, values};

fn send(home: &Home, arguments: &str) -> Program {
    let start = ["send", "--properties", "client.properties"];
    home.kakehi(start.into_iter().chain(arguments.split_whitespace()))
}

fn send_lines(topic: &Topic, arguments: &str, input: impl Into<Vec<u8>>) -> Output {
    let home = home_for(&brokers());
    let arguments = format!("--topic {} {arguments}", topic.name());
    send(&home, &arguments).stdin(input).run()
}

#[test]
fn flags_make_one_record_and_its_ack_is_printed() {
    let (topic, home) = (Topic::new(3), home_for(&brokers()));
    let place = format!("--topic {} --partition 2 --key k", topic.name());
    let ack = send(
        &home,
        &format!("{place} --value -1 --header a=b --timestamp 5"),
    )
    .run();
    let expected = json!({ "topic": topic.name(), "partition": 2, "offset": 0, "timestamp": 5 });
    assert_eq!(ack.success().json(), expected);
    home.write("value.bin", [0, 255]);
    for content in ["--body value.bin", "--value=", "--tombstone"] {
        send(&home, &format!("{place} {content}")).run().success();
    }
    let records = topic.read();
    assert_eq!(records[0].headers, [("a".into(), Some("b".into()))]);
    let stored: Vec<_> = records.into_iter().map(|record| record.value).collect();
    assert_eq!(
        stored,
        [Some("-1".into()), Some(vec![0, 255]), Some(vec![]), None]
    );
}

#[test]
fn a_request_message_is_sent_under_several_properties_files() {
    let (topic, home) = (Topic::new(1), home_for(&brokers()));
    home.write(
        "definition.properties",
        "adpkafka.xml2json=true\ngroup.id=g",
    );
    let header = format!(
        "<kafka-header-send-request><record><topic>{}</topic><key>k</key></record>\
         </kafka-header-send-request>",
        topic.name()
    );
    home.write("header.xml", header);
    home.write(
        "body.xml",
        "<csc-object><id type='number'>1</id></csc-object>",
    );
    let request = "definition.properties --request header.xml";
    let sent = send(&home, &format!("{request} --body body.xml")).run();
    sent.success().says("`group.id` has no effect");
    assert_eq!(values(&topic), [r#"{"id":1}"#]);

    // A body that was forgotten must not delete the key.
    send(&home, request).run().exits_with(2);
    let wrong = send(&home, "--request body.xml --tombstone").run();
    wrong.exits_with(2).says("body.xml, line 1");
}

#[test]
fn a_wrong_file_exits_with_2_and_a_failed_send_with_1() {
    let home = home_for(&format!("127.0.0.1:{}", free_port()));
    home.write("wrong.properties", "\nproducer.compresion.type=lz4");
    let wrong = send(&home, "wrong.properties --topic t --value v").run();
    let wrong = wrong.exits_with(2).says("wrong.properties:2");
    wrong.says("`producer.compression.type`");

    home.write("quick.properties", "max.block.ms=300");
    let failed = send(&home, "quick.properties --topic t --value v").run();
    let failed = failed.exits_with(1).says("the record was not written");
    assert_eq!(failed.json()["outcome"], "not_written");
}

#[test]
fn lines_are_sent_in_order_however_the_file_was_saved() {
    let topic = Topic::new(1);
    let lines: Vec<_> = (0..20_000).map(|n| format!("{{\"n\": {n}}}")).collect();
    let input = format!("\u{feff}\r\n{}\r\n \r\n", lines.join("\r\n"));
    let answers = send_lines(&topic, "", input).success().json_lines();
    assert_eq!(values(&topic), lines);
    assert_eq!(answers.len(), lines.len());
    assert_eq!(
        (&answers[9]["line"], &answers[9]["offset"]),
        (&json!(11), &json!(9))
    );
}

#[test]
fn many_lines_fit_a_topic_that_takes_only_small_batches() {
    let topic = Topic::builder().set("max.message.bytes", "20000").create();
    let lines: Vec<_> = (0..5_000).map(|n| format!("{n:0500}")).collect();
    send_lines(&topic, "", lines.join("\n")).success();
    assert_eq!(values(&topic), lines);
}

#[test]
fn lines_may_carry_keys_or_be_whole_records() {
    let topic = Topic::new(1);
    send_lines(&topic, "--key-separator :", "k:a:b").success();
    let records = r#"{"key": "k", "value": {"a": 1.0}, "headers": {"h": "v"}, "timestamp": 5}
                     {"value": "text"}
                     {"key": "k", "value": null}"#;
    send_lines(&topic, "--records", records).success();
    assert_eq!(values(&topic), ["a:b", r#"{"a":1.0}"#, "text"]);
    let stored = topic.read();
    let keys: Vec<_> = stored.iter().map(|record| record.key.is_some()).collect();
    assert_eq!(keys, [true, true, false, true]);
    assert_eq!(stored[1].headers, [("h".into(), Some("v".into()))]);
}

#[test]
fn a_bad_line_stops_the_sending_and_says_how_far_it_came() {
    let long = [b"{\"value\":1}\n", &[b'a'; 7 << 20][..]].concat();
    for (input, reason) in [
        (
            &b"{\"value\":1}\n{\"vale\":2}\n{\"value\":3}"[..],
            "unknown field `vale`",
        ),
        (b"{\"value\":1}\n{\"value\":\"caf\xe9\"}", "not UTF-8"),
        (
            b"{\"value\":1}\n{\"value\":2}\r{\"value\":3}",
            "carriage return",
        ),
        (&long, "max.request.size"),
    ] {
        let topic = Topic::new(1);
        let output = send_lines(&topic, "--records", input).exits_with(1);
        let output = output.says("line 2: ").says(reason);
        let output = output.says("Records written: 1. Nothing after line 2 was sent");
        assert_eq!(output.json_lines()[1]["outcome"], "not_written");
        assert_eq!(values(&topic), ["1"]);
    }
}

#[test]
fn each_line_of_an_open_pipe_is_answered_at_once_and_a_signal_ends_it() {
    let (topic, home) = (Topic::new(1), home_for(&brokers()));
    let mut running = send(&home, &format!("--topic {}", topic.name())).spawn();
    running.stdin().write_all(b"one\n").unwrap();
    wait_until("the ack", || running.stdout().contains("\"offset\":0"));
    running.signal(Signal::TERM);
    wait_until("the end", || !running.is_running());
    running.finish().exits_with(1).says("Records written: 1");
}
