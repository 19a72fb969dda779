//! Opening a topic and asking about it.

use std::collections::BTreeMap;
use std::time::Duration;

use kakehi_kafka::{MockKafka, list_topics};
use kakehi_testkit::{Proxy, brokers, deadline, free_port, unique};

use super::*;

fn refusal(brokers: &str, name: &str) -> String {
    let opened = Topic::open(&Connection::plain(brokers), name, PATIENCE);
    opened.err().unwrap().to_string()
}

#[test]
fn a_misspelt_topic_is_refused_with_the_nearest_name_and_not_created() {
    let _deadline = deadline(100);
    let source = kakehi_testkit::Topic::new(1);
    let misspelt = source.name().replace("topic", "topci");
    let text = refusal(&brokers(), &misspelt);
    assert!(
        text.ends_with(&format!("did you mean {}?", source.name())),
        "{text}"
    );

    let names = list_topics(&Connection::plain(&brokers())).unwrap();
    assert!(names.iter().any(|name| name == source.name()) && !names.contains(&misspelt));
    assert!(refusal(&brokers(), "a b").contains("not a topic name"));
}

#[test]
fn a_dead_broker_is_named_long_before_the_timeout() {
    let _deadline = deadline(100);
    let address = format!("127.0.0.1:{}", free_port());
    let text = refusal(&address, "orders");
    assert!(
        text.contains(&address) && text.contains("refused"),
        "{text}"
    );
}

#[test]
fn a_partition_that_the_topic_lacks_is_refused() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(2);
    for partition in [2, -1] {
        let text = open(&source)
            .extents(&[KafkaPartition(partition)])
            .unwrap_err()
            .to_string();
        assert!(
            text.contains(&format!("no partition {partition}: it has 2")),
            "{text}"
        );
    }
}

#[test]
fn a_time_that_no_record_reaches_has_no_offset() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(3);
    let stamps = [(0, 900), (0, 1_030), (0, 950), (1, 800)];
    source.send(stamps.map(|(partition, time)| Record::new("v").partition(partition).at(time)));
    let topic = open(&source);
    let found = |time| {
        Vec::from_iter(
            topic
                .look_up(&topic.partitions(), time)
                .unwrap()
                .into_values(),
        )
    };
    assert_eq!(found(1_000), [Some(Offset(1)), None, None]);
    assert_eq!(found(-1), [Some(Offset(0)), Some(Offset(0)), None]);
}

#[test]
fn group_offsets_are_what_another_client_sees() {
    let _deadline = deadline(240);
    let source = kakehi_testkit::Topic::new(2);
    let (topic, group) = (open(&source), unique("group"));
    let saved = || {
        Vec::from_iter(
            topic
                .group_offsets(&group, &topic.partitions())
                .unwrap()
                .into_values(),
        )
    };
    assert_eq!(saved(), [None, None]);
    topic
        .commit_group(&group, &BTreeMap::from([(P0, Offset(7))]))
        .unwrap();
    assert_eq!(saved(), [Some(Offset(7)), None]);
    assert_eq!(source.group_offsets(&group), [Some(7), None]);
}

#[test]
fn reading_never_asks_about_a_consumer_group() {
    const FIND_COORDINATOR: i16 = 10;
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(1);
    source.send(numbered(10, 1));
    let proxy = Proxy::kafka(source.brokers());
    let topic = Topic::open(
        &Connection::plain(&proxy.address()),
        source.name(),
        PATIENCE,
    )
    .unwrap();
    assert_eq!(topic.sample(100).unwrap().len(), 10);
    assert_eq!(proxy.kafka_requests(FIND_COORDINATOR), 0);
}

#[test]
fn a_sample_is_the_last_records_of_every_partition_however_skewed() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(4);
    source.send(
        numbered(100, 1)
            .zip(1..)
            .map(|(record, time)| record.at(time)),
    );
    source.send([Record::new("lone").partition(1).at(1)]);
    assert_eq!(
        texts(&open(&source).sample(6).unwrap()),
        ["lone", "95", "96", "97", "98", "99"]
    );
    assert_eq!(open(&source).sample(0).unwrap(), []);
}

#[test]
fn retention_counts_only_where_records_are_deleted_for_their_age() {
    let _deadline = deadline(120);
    let retention = |policy, milliseconds| {
        let builder = kakehi_testkit::Topic::builder().set("cleanup.policy", policy);
        let source = builder.set("retention.ms", milliseconds).create();
        open(&source).retention().unwrap()
    };
    assert_eq!(
        retention("compact,delete", "60000"),
        Some(Duration::from_secs(60))
    );
    assert_eq!(retention("compact", "60000"), None);
    assert_eq!(retention("delete", "-1"), None);
}

#[test]
fn the_stand_in_broker_can_be_read_like_a_real_one() {
    let _deadline = deadline(120);
    let mock = MockKafka::start("orders", 3).unwrap();
    let topic = Topic::open(&Connection::plain(mock.brokers()), "orders", PATIENCE).unwrap();
    assert_eq!(topic.partitions().len(), 3);
    assert_eq!(topic.sample(5).unwrap(), []);
    assert_eq!(topic.retention().unwrap(), None);
}
