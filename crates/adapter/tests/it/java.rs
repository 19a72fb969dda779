//! Java's own consumer and producer as the judges.

use bytes::Bytes;
use kakehi_adapter::{Record, SendErrorKind};
use kakehi_testkit::{Topic, java, repository};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::{adapter, assert_says, record, send, wait};

fn oracle(command: &str, topic: &Topic, input: String) -> Vec<String> {
    let program = java().arg(repository("crates/adapter/tests/it/Oracle.java"));
    let program = program.args([command, topic.brokers(), topic.name()]);
    let output = program.stdin(input).run().success();
    output.stdout.lines().map(str::to_owned).collect()
}

fn hex(bytes: &Option<Bytes>) -> String {
    bytes.as_ref().map_or("-".to_owned(), hex::encode)
}

#[test]
fn javas_consumer_reads_back_every_byte_under_each_codec() {
    // The large value fits this limit only if it really was compressed.
    let topic = Topic::builder().set("max.message.bytes", "20000").create();
    let every_byte = Some(Bytes::from_iter(0..=255));
    let shapes = [None, Some(Bytes::new()), Some("鍵".into()), every_byte];
    let mut expected = Vec::new();
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        let adapter = adapter(&format!("compression.type={codec}"));
        let mut records = Vec::new();
        for (key, value) in shapes
            .iter()
            .flat_map(|k| shapes.iter().map(move |v| (k, v)))
        {
            let headers = [("h", key), ("h", value), ("名前", key), ("", value)];
            records.push(Record {
                key: key.clone(),
                value: value.clone(),
                headers: headers
                    .map(|(name, value)| (name.into(), value.clone()))
                    .into(),
                timestamp: Some(1_700_000_000_000 + records.len() as i64),
                ..record(&topic, "")
            });
        }
        let large = record(&topic, &"compressible ".repeat(5000));
        if codec == "none" {
            let error = send(&adapter, large).unwrap_err();
            assert_eq!(error.kind, SendErrorKind::TooLarge);
            assert_says(error, "not written");
        } else {
            records.push(large);
        }
        for (record, ack) in records.iter().zip(wait(adapter.send_all(records.clone()))) {
            let (ack, key, value) = (ack.unwrap(), hex(&record.key), hex(&record.value));
            assert_eq!(record.timestamp.unwrap_or(ack.timestamp), ack.timestamp);
            let mut line = format!("{} {} {key} {value}", ack.offset, ack.timestamp);
            for (name, value) in &record.headers {
                line += &format!(" {name}={}", hex(value));
            }
            expected.push(line);
        }
    }
    assert_eq!(oracle("read", &topic, String::new()), expected);
}

#[test]
fn ten_thousand_keys_land_where_javas_producer_puts_them_and_sizes_agree() {
    let (topic, adapter) = (Topic::new(13), adapter(""));
    let mut random = StdRng::seed_from_u64(4);
    let with_key = |key: Vec<u8>, size: usize| Record {
        key: Some(key.into()),
        ..Record::new(topic.name(), vec![0; size])
    };
    let mut records: Vec<_> = (0..10_000)
        .map(|index| with_key((0..index % 40).map(|_| random.random()).collect(), 1))
        .collect();
    // The largest record that Java sends, and the smallest that it refuses.
    records.extend([1_048_488, 1_048_489].map(|size| with_key(vec![7], size)));
    let line = |r: &Record| format!("{} {}\n", hex(&r.key), r.value.as_ref().unwrap().len());
    let mut theirs = oracle("produce", &topic, records.iter().map(line).collect());
    let mut ours = wait(adapter.send_all(records));

    assert_says(theirs.pop().unwrap(), "is 1048577 bytes");
    assert_says(ours.pop().unwrap().unwrap_err(), "takes 1048577 bytes");
    let ours = ours
        .into_iter()
        .map(|ack| ack.unwrap().partition.to_string());
    assert_eq!(ours.collect::<Vec<_>>(), theirs);
}
