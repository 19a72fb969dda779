//! Where records go, and how sends fail, on a healthy broker.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use kakehi_adapter::{Adapter, Outcome, Properties, Record, SendError, SendErrorKind};
use kakehi_testkit::{Proxy, Topic, brokers, secure_cluster, unique, wait_until};

use crate::support::{
    RUNTIME, adapter, adapter_at, assert_says, keyed, record, send, values, wait,
};

const METADATA: i16 = 3;

#[track_caller]
fn assert_not_written(error: &SendError, kind: SendErrorKind, text: &str) {
    assert_eq!(
        (error.kind, error.outcome),
        (kind, Outcome::NotWritten),
        "{error}"
    );
    assert_says(error, text);
}

#[test]
fn keys_are_hashed_as_in_java_and_an_empty_key_is_a_key() {
    let (fifteen, twelve, adapter) = (Topic::new(15), Topic::new(12), adapter(""));
    assert_eq!(
        send(&adapter, keyed(&fifteen, "TT0124")).unwrap().partition,
        10
    );
    let mut spread = BTreeSet::new();
    wait_until("records with no key to spread", || {
        assert_eq!(send(&adapter, keyed(&twelve, "")).unwrap().partition, 9);
        spread.insert(send(&adapter, record(&twelve, "v")).unwrap().partition);
        spread.len() > 5
    });
}

#[test]
fn a_given_partition_wins_and_a_missing_one_works_once_it_is_added() {
    let (mut topic, adapter) = (Topic::new(2), adapter(""));
    let at = |topic: &Topic, partition| Record {
        partition: Some(partition),
        ..keyed(topic, "k")
    };
    for partition in [0, 1] {
        assert_eq!(
            send(&adapter, at(&topic, partition)).unwrap().partition,
            partition
        );
    }
    let error = send(&adapter, at(&topic, 2)).unwrap_err();
    assert_not_written(
        &error,
        SendErrorKind::UnknownPartition,
        "has no partition 2",
    );
    topic.grow(3);
    assert_eq!(send(&adapter, at(&topic, 2)).unwrap().partition, 2);
    assert_eq!(topic.end_offsets(), [1, 1, 1]);
}

#[test]
fn a_malformed_record_is_refused_with_no_broker_there() {
    let adapter = adapter_at("127.0.0.1:1", "compression.type=gzip");
    let refusal = |record| send(&adapter, record).unwrap_err();
    for topic in ["", "a b", "..", "注文", &"t".repeat(250)] {
        let error = refusal(Record::new(topic, "v"));
        assert_not_written(&error, SendErrorKind::Invalid, "name");
    }
    let error = refusal(Record {
        partition: Some(-1),
        ..Record::new("t", "v")
    });
    assert_not_written(&error, SendErrorKind::Invalid, "no partition -1");
    let error = refusal(Record {
        timestamp: Some(0),
        ..Record::new("t", "v")
    });
    assert_not_written(&error, SendErrorKind::Invalid, "timestamp");
    let error = refusal(Record::new("t", vec![b'a'; 4_000_000]));
    let text = "4000088 bytes before compression, and max.request.size is 1048576";
    assert_not_written(&error, SendErrorKind::TooLarge, text);
}

#[test]
fn a_compacted_topic_refuses_a_keyless_record_for_good() {
    let topic = Topic::builder().set("cleanup.policy", "compact").create();
    let adapter = adapter("linger.ms=200");
    let error = send(&adapter, record(&topic, "v")).unwrap_err();
    assert_not_written(&error, SendErrorKind::Invalid, "without key");

    // A record that only shared its batch is told that it may try again.
    let both = wait(adapter.send_all(vec![keyed(&topic, "k"), record(&topic, "v")]));
    assert_eq!(both[1].as_ref().unwrap_err().kind, SendErrorKind::Invalid);
    if let Err(error) = &both[0] {
        assert_not_written(error, SendErrorKind::Unavailable, "part of a batch");
    }
    assert_eq!(topic.read().len(), usize::from(both[0].is_ok()));
}

#[test]
fn a_missing_topic_fails_alone_and_is_then_no_longer_asked_after() {
    let (topic, proxy) = (Topic::new(1), Proxy::kafka(&brokers()));
    // This limit is never reached: the broker's denials are believed long before.
    let adapter = adapter_at(&proxy.address(), "max.block.ms=600000");
    let missing = RUNTIME.spawn({
        let records = vec![Record::new(unique("missing"), "v"); 100];
        let adapter = adapter.clone();
        async move { adapter.send_all(records).await }
    });
    send(&adapter, record(&topic, "unaffected")).unwrap();
    for result in wait(missing).unwrap() {
        assert_not_written(
            &result.unwrap_err(),
            SendErrorKind::UnknownTopic,
            "does not exist",
        );
    }
    // librdkafka would ask about once a second.
    wait_until("the asking to stop", || {
        let before = proxy.kafka_requests(METADATA);
        sleep(Duration::from_secs(3));
        proxy.kafka_requests(METADATA) == before
    });
}

#[test]
fn a_send_that_is_just_ahead_of_its_topic_succeeds() {
    let (name, proxy) = (unique("late"), Proxy::kafka(&brokers()));
    let adapter = adapter_at(&proxy.address(), "");
    let record = Record::new(&name, "early");
    let sending = RUNTIME.spawn(async move { adapter.send(record).await });
    wait_until("a denial", || proxy.kafka_requests(METADATA) > 2);
    // However slowly the topic is created here, the adapter hears no more denials meanwhile.
    proxy.stall();
    let topic = Topic::builder().name(&name).create();
    proxy.heal();
    wait(sending).unwrap().unwrap();
    assert_eq!(values(&topic), ["early"]);
}

#[test]
fn a_broker_that_creates_topics_creates_a_missing_one() {
    let adapter = adapter_at(&secure_cluster().brokers(), "");
    let ack = send(&adapter, Record::new(unique("new"), "v")).unwrap();
    assert_eq!((ack.partition, ack.offset), (0, 0));
}

#[test]
fn a_deleted_topic_fails_and_works_again_once_it_is_back() {
    let (topic, adapter) = (Topic::new(1), adapter(""));
    send(&adapter, record(&topic, "before")).unwrap();
    topic.delete();
    let error = send(&adapter, record(&topic, "between")).unwrap_err();
    assert_eq!(error.kind, SendErrorKind::UnknownTopic, "{error}");
    let again = Topic::builder().name(topic.name()).create();
    send(&adapter, record(&again, "after")).unwrap();
    assert_eq!(values(&again), ["after"]);
}

#[test]
fn acks_0_answers_with_no_offset() {
    let (topic, adapter) = (Topic::new(1), adapter("acks=0"));
    assert_eq!(send(&adapter, record(&topic, "v")).unwrap().offset, -1);
    wait_until("the record", || topic.end_offsets() == [1]);
}

#[test]
fn the_ack_has_the_brokers_time_where_the_broker_stamps_records() {
    let topic = Topic::builder().set("message.timestamp.type", "LogAppendTime");
    let topic = topic.create();
    let stamped = Record {
        timestamp: Some(5),
        ..record(&topic, "v")
    };
    let ack = send(&adapter(""), stamped).unwrap();
    assert_eq!(topic.read()[0].timestamp, Some(ack.timestamp));
    assert_ne!(ack.timestamp, 5);
}

#[test]
fn bulk_batches_suit_their_topic_unless_the_user_chose_a_size() {
    let batch_size = |brokers: &str, topic: &str, chosen: Option<&str>| {
        let mut properties = Properties::default();
        properties.set("bootstrap.servers", brokers, "the test");
        if let Some(chosen) = chosen {
            properties.set("batch.size", chosen, "the test");
        }
        let adapter = Adapter::for_bulk(&properties, topic).unwrap();
        adapter.producer().batch_size()
    };
    let (usual, strict) = (
        Topic::new(1),
        Topic::builder().set("max.message.bytes", "20000").create(),
    );
    for (topic, expected) in [(&usual, 262_144), (&strict, 10_000)] {
        // A broker that is too busy to answer in time leaves Java's default.
        wait_until("the topic's limit to be heeded", || {
            batch_size(&brokers(), topic.name(), None) == expected
        });
    }
    assert_eq!(batch_size(&brokers(), usual.name(), Some("100")), 100);
    assert_eq!(batch_size(&brokers(), &unique("missing"), None), 16_384);
    assert_eq!(batch_size("127.0.0.1:1", "t", None), 16_384);
}
