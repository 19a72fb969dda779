//! The kit's own faults would pass for the product's, or hide them.

use kakehi_testkit::{Proxy, Record, Topic, brokers, python, read_delta, s3};
use serde_json::json;

#[test]
fn records_come_back_as_they_were_sent() {
    let topic = Topic::new(2);
    let first = Record::new("a").key([0, 0x83]).partition(1).at(1_000);
    let first = first.header("h", Some(b"x")).header("h", None);
    let places = topic.send([first.clone(), Record::tombstone().partition(1).at(-1)]);
    assert_eq!(places, [(1, 0), (1, 1)]);

    let read = topic.read();
    assert_eq!(
        read[0],
        Record {
            offset: Some(0),
            ..first
        }
    );
    assert_eq!((read[1].timestamp, &read[1].value), (None, &None));
}

#[test]
fn aborted_and_deleted_records_are_not_read() {
    let mut topic = Topic::new(1);
    topic.send([Record::new("deleted")]);
    let producer = topic.transactional_producer(&[("compression.type", "zstd")]);
    producer.begin();
    producer.send([Record::new("aborted")]);
    producer.abort();
    producer.begin();
    producer.send([Record::new("committed")]);
    producer.commit();
    topic.settle();
    topic.delete_records(0, 1);
    let values: Vec<_> = topic
        .read()
        .into_iter()
        .flat_map(|record| record.value)
        .collect();
    assert_eq!(values, [b"committed"]);

    topic.grow(2);
    assert_eq!(topic.end_offsets(), [5, 0]);
    topic.recreate();
    assert_eq!(topic.end_offsets(), [0, 0]);
}

#[test]
fn a_lost_reply_makes_a_plain_producer_write_twice() {
    let proxy = Proxy::kafka(&brokers());
    let topic = Topic::builder().on(&proxy.address()).create();
    proxy.lose_reply_to("needle");
    topic.send([Record::new("needle")]);
    assert_eq!((proxy.lost_replies(), proxy.kafka_requests(0)), (1, 2));
    assert_eq!(topic.end_offsets(), [2]);
    topic.delete();
}

#[test]
fn python_reads_a_table_on_s3() {
    let url = s3().url;
    let write = "import os, sys, deltalake, pyarrow
deltalake.write_deltalake(sys.argv[1], pyarrow.table({'n': [2, 1], 'b': [b'\\xff', None]}))
os._exit(0)";
    python().args(["-c", write, &url]).run().success();
    let table = read_delta(&url);
    assert_eq!(table.sorted("n"), [1, 2]);
    assert_eq!(table.rows[0], json!({"n": 2, "b": "ff"}));
}
