//! A read delivers exactly its ranges, and knows when it is done.

use kakehi_testkit::{Proxy, deadline, wait_until};

use super::*;

#[test]
fn every_part_of_a_record_arrives_as_it_was_sent() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(1);
    let binary = Record::new("").key([0x00, 0x83, 0xFF]).at(1_000);
    let binary = binary
        .header("h", Some(b"a"))
        .header("h", Some(b"\xC3\x28"))
        .header("h", None);
    source.send([binary]);
    source.send([Record::tombstone().at(-1)]);

    let records = read(&open(&source), &[(P0, range(0, 2))]);
    let header = |value: Option<&[u8]>| (b"h".to_vec(), value.map(Vec::from));
    let expected = [
        OwnedRecord {
            partition: P0,
            offset: Offset(0),
            timestamp: Some(1_000),
            key: Some(vec![0x00, 0x83, 0xFF]),
            value: Some(Vec::new()),
            headers: vec![header(Some(b"a")), header(Some(b"\xC3\x28")), header(None)],
        },
        OwnedRecord {
            partition: P0,
            offset: Offset(1),
            timestamp: None,
            key: None,
            value: None,
            headers: Vec::new(),
        },
    ];
    assert_eq!(records, expected);
}

#[test]
fn a_transaction_marker_as_the_last_offset_ends_the_read() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(1);
    let producer = source.transactional_producer(&[]);
    producer.begin();
    producer.send(numbered(100, 1));
    producer.commit();
    source.settle();

    let topic = open(&source);
    assert_eq!(topic.extents(&[P0]).unwrap()[&P0].stable, Offset(101));
    assert_eq!(
        offsets(&read(&topic, &[(P0, range(0, 101))])),
        Vec::from_iter(0..100)
    );
    assert_eq!(read(&topic, &[(P0, range(100, 101))]), []);
}

#[test]
fn an_open_transaction_holds_the_stable_offset_back() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(1);
    source.send(numbered(5, 1));
    let slow = source.transactional_producer(&[]);
    slow.begin();
    slow.send([Record::new("slow")]);
    source.send(numbered(4, 1));

    let topic = open(&source);
    let extent = topic.extents(&[P0]).unwrap()[&P0];
    assert_eq!(
        [extent.first, extent.stable, extent.end],
        [0, 5, 10].map(Offset)
    );
    assert_eq!(read(&topic, &[(P0, range(0, 5))]).len(), 5);

    slow.commit();
    source.settle();
    assert_eq!(
        texts(&read(&topic, &[(P0, range(5, 11))])),
        ["slow", "0", "1", "2", "3"]
    );
}

#[test]
fn aborted_records_never_arrive_under_any_codec_from_any_start() {
    let _deadline = deadline(240);
    let source = kakehi_testkit::Topic::new(1);
    let topic = open(&source);
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        let producer = source.transactional_producer(&[("compression.type", codec)]);
        let mut sent = Vec::new();
        for (text, count, commit) in [
            ("A", 3, true),
            ("", 0, false),
            ("B", 3, false),
            ("C", 3, true),
        ] {
            producer.begin();
            let places = producer.send(vec![Record::new(text.repeat(500)); count]);
            sent.extend(places.into_iter().map(|(_, offset)| (offset, commit)));
            if commit {
                producer.commit()
            } else {
                producer.abort()
            }
        }
        source.settle();
        let end = source.end_offsets()[0];
        // From the start, from inside A, from inside B, and ending inside B.
        for (start, end) in [
            (sent[0].0, end),
            (sent[1].0, end),
            (sent[4].0, end),
            (sent[0].0, sent[5].0),
        ] {
            let committed = sent
                .iter()
                .filter(|&&(at, commit)| commit && (start..end).contains(&at));
            let expected: Vec<_> = committed.map(|(at, _)| *at).collect();
            assert_eq!(
                offsets(&read(&topic, &[(P0, range(start, end))])),
                expected,
                "{codec}"
            );
        }
    }
}

#[test]
fn gaps_left_by_compaction_are_passed_and_are_no_loss() {
    let _deadline = deadline(240);
    let source = kakehi_testkit::Topic::builder()
        .set("cleanup.policy", "compact")
        .set("min.cleanable.dirty.ratio", "0")
        .set("segment.ms", "1000")
        .create();
    // An idempotent producer's last batch is kept even when it is empty.
    let producer = source.producer(&[("enable.idempotence", "true"), ("linger.ms", "100")]);
    let keyed = |offset| {
        Record::new("v")
            .key(if offset == 3 { "kept" } else { "old" })
            .at(1_000)
    };
    producer.send((0..10).map(keyed));
    producer.send((10..20).map(keyed));
    source.send([keyed(20)]);
    // A much later timestamp rolls the segment, and only closed segments are cleaned.
    source.send([Record::new("v").key("roll").at(1_000_000)]);
    wait_until("compaction", || source.read().len() == 3);

    let topic = open(&source);
    assert_eq!(offsets(&read(&topic, &[(P0, range(0, 21))])), [3, 20]);
    assert_eq!(read(&topic, &[(P0, range(5, 15))]), []);
}

#[test]
fn three_hundred_partitions_are_each_read_in_order() {
    let _deadline = deadline(240);
    let source = kakehi_testkit::Topic::new(300);
    source.send((0..3_000).map(|number| Record::new("v").partition(number % 299)));
    let topic = open(&source);
    let extents = topic.extents(&topic.partitions()).unwrap();
    let ranges: Vec<_> = extents
        .iter()
        .map(|(&at, it)| (at, range(0, it.stable.0)))
        .collect();

    let mut next = vec![0; 300];
    for record in read(&topic, &ranges) {
        assert_eq!(record.offset.0, next[record.partition.0 as usize]);
        next[record.partition.0 as usize] += 1;
    }
    assert_eq!(next, source.end_offsets());
}

#[test]
fn small_ranges_far_apart_do_not_fetch_the_log_between_them() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::new(1);
    source
        .producer(&[("batch.size", "16384")])
        .send(numbered(30_000, 1_000));
    let proxy = Proxy::kafka(source.brokers());
    let topic = Topic::open(
        &Connection::plain(&proxy.address()),
        source.name(),
        PATIENCE,
    )
    .unwrap();

    let starts = (0..10).flat_map(|step| [step * 3_000, step * 3_000 + 25]);
    let ranges: Vec<_> = starts
        .clone()
        .map(|start| (P0, range(start, start + 20)))
        .collect();
    let expected: Vec<_> = starts.flat_map(|start| start..start + 20).collect();
    assert_eq!(offsets(&read(&topic, &ranges)), expected);
    assert!(
        proxy.replied_bytes() < 3_000_000,
        "{} of 30 MB",
        proxy.replied_bytes()
    );
}

#[test]
fn batches_stay_inside_the_memory_limit_as_the_data_changes() {
    let _deadline = deadline(240);
    let source = kakehi_testkit::Topic::new(1);
    // Plain records invite large fetches, and the rest then unpack fiftyfold.
    source
        .producer(&[("batch.size", "16384")])
        .send(numbered(8_000, 1_000));
    let packing = [("batch.size", "100000"), ("compression.type", "zstd")];
    source.producer(&packing).send(numbered(100_000, 1_000));

    let memory = 24 << 20;
    let mut reader = open(&source)
        .reader(&[(P0, range(0, 108_000))], memory)
        .unwrap();
    let (mut next, mut sizes) = (0, Vec::new());
    while let Some(batch) = reader.next_batch().unwrap() {
        for message in batch.iter() {
            assert_eq!(message.offset(), Offset(next));
            next += 1;
        }
        sizes.push(batch.len() * 1_000);
    }
    assert_eq!(next, 108_000);
    // Nothing can foretell the first fetch after the change.
    let over = sizes.iter().filter(|&&size| size > memory / 2).count();
    assert!(over <= 1, "{sizes:?}");
}

#[test]
fn a_record_larger_than_a_fetch_arrives_whole() {
    let _deadline = deadline(120);
    let source = kakehi_testkit::Topic::builder()
        .partitions(2)
        .set("max.message.bytes", "20000000")
        .create();
    let large = vec![b'x'; 9_000_000];
    source.send([0, 1].map(|partition| Record::new(large.clone()).partition(partition)));
    let records = read(
        &open(&source),
        &[(P0, range(0, 1)), (KafkaPartition(1), range(0, 1))],
    );
    assert_eq!(
        records
            .iter()
            .filter(|it| it.value.as_ref() == Some(&large))
            .count(),
        2
    );
}
