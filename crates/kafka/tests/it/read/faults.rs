//! The log and the network change under a read. It delivers everything or says what is wrong.

use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

use kakehi_kafka::Loss;
use kakehi_testkit::{Proxy, deadline, wait_until};

use super::*;

/// So little that a read of a megabyte takes many fetches.
const TIGHT: usize = 1 << 20;

fn filled(count: i64) -> kakehi_testkit::Topic {
    let source = kakehi_testkit::Topic::new(1);
    source
        .producer(&[("batch.size", "16384")])
        .send(numbered(count, 1_000));
    source
}

#[track_caller]
fn gone(error: Option<ReadError>) -> (OffsetRange, Loss) {
    match error {
        Some(ReadError::Gone { range, loss, .. }) => (range, loss),
        other => panic!("expected a loss, got {other:?}"),
    }
}

#[test]
fn offsets_deleted_before_the_read_are_named_and_can_be_skipped() {
    let _deadline = deadline(120);
    let source = filled(400);
    source.delete_records(0, 250);
    let mut reader = open(&source)
        .reader(&[(P0, range(100, 400))], MEMORY)
        .unwrap();

    for _ in 0..2 {
        let (records, error) = drain(&mut reader);
        assert_eq!(records, []);
        let text = error.as_ref().unwrap().to_string();
        assert!(
            text.contains("[0]: offsets 100..250 were deleted"),
            "{text}"
        );
        assert_eq!(gone(error), (range(100, 250), Loss::Expired));
    }
    reader.skip(P0, Offset(250));
    assert_eq!(offsets(&drain(&mut reader).0), Vec::from_iter(250..400));
}

#[test]
fn offsets_deleted_in_mid_read_are_named_from_the_last_record_delivered() {
    let _deadline = deadline(120);
    let source = filled(2_000);
    let mut reader = open(&source)
        .reader(&[(P0, range(0, 2_000))], TIGHT)
        .unwrap();
    let mut records = first_records(&mut reader);
    source.delete_records(0, 1_500);

    let (rest, error) = drain(&mut reader);
    records.extend(rest);
    let delivered = records.len() as i64;
    assert_eq!(offsets(&records), Vec::from_iter(0..delivered));
    assert_eq!(gone(error), (range(delivered, 1_500), Loss::Expired));
}

#[test]
fn deleting_only_the_gap_between_two_ranges_is_no_loss() {
    let _deadline = deadline(120);
    let source = filled(2_000);
    let ranges = [(P0, range(0, 5)), (P0, range(1_500, 1_505))];
    let mut reader = open(&source).reader(&ranges, TIGHT).unwrap();
    assert_eq!(offsets(&first_records(&mut reader)), Vec::from_iter(0..5));
    source.delete_records(0, 1_500);
    assert_eq!(offsets(&drain(&mut reader).0), Vec::from_iter(1_500..1_505));
}

#[test]
fn a_log_shorter_than_the_plan_is_a_truncation_and_never_a_reset() {
    let _deadline = deadline(120);
    let source = filled(450);
    let topic = open(&source);

    let (records, error) = drain(&mut topic.reader(&[(P0, range(500, 600))], MEMORY).unwrap());
    assert_eq!(records, []);
    assert_eq!(gone(error), (range(500, 600), Loss::Truncated));

    let (records, error) = drain(&mut topic.reader(&[(P0, range(400, 600))], MEMORY).unwrap());
    assert_eq!(offsets(&records), Vec::from_iter(400..450));
    assert_eq!(gone(error), (range(450, 600), Loss::Truncated));
}

#[test]
fn a_topic_recreated_under_a_read_fails_it_although_the_offsets_fit() {
    let _deadline = deadline(120);
    let mut source = filled(100);
    let topic = open(&source);
    source.recreate();
    source.send(numbered(150, 1));

    let (_, error) = drain(&mut topic.reader(&[(P0, range(0, 100))], MEMORY).unwrap());
    assert!(
        matches!(error, Some(ReadError::Replaced { .. })),
        "{error:?}"
    );
    assert_ne!(open(&source).identity().unwrap(), topic.identity().unwrap());
}

#[test]
fn a_topic_deleted_under_a_read_fails_it_before_the_timeout() {
    let _deadline = deadline(100);
    let source = filled(2_000);
    let mut reader = open(&source)
        .reader(&[(P0, range(0, 2_000))], TIGHT)
        .unwrap();
    first_records(&mut reader);
    source.delete();
    let (_, error) = drain(&mut reader);
    assert!(
        matches!(error, Some(ReadError::Replaced { .. })),
        "{error:?}"
    );
}

#[test]
fn silence_is_never_the_end() {
    let _deadline = deadline(120);
    let source = filled(2_000);
    let proxy = Proxy::kafka(source.brokers());
    let connection = Connection::plain(&proxy.address());
    let topic = Topic::open(&connection, source.name(), Duration::from_secs(6)).unwrap();
    let mut reader = topic.reader(&[(P0, range(0, 2_000))], TIGHT).unwrap();
    let mut records = first_records(&mut reader);
    proxy.stall();

    let (rest, error) = drain(&mut reader);
    records.extend(rest);
    let Some(ReadError::Stalled { unread, .. }) = error else {
        panic!("{error:?}");
    };
    assert_eq!(unread, range(records.len() as i64, 2_000));
}

#[test]
fn stalls_cuts_and_refusals_are_ridden_out() {
    let _deadline = deadline(240);
    let source = filled(3_000);
    let proxy = Proxy::kafka(source.brokers());
    let topic = Topic::open(
        &Connection::plain(&proxy.address()),
        source.name(),
        PATIENCE,
    )
    .unwrap();
    proxy.stall_replies_after(500_000);
    thread::scope(|scope| {
        let reading =
            scope.spawn(|| drain(&mut topic.reader(&[(P0, range(0, 3_000))], TIGHT).unwrap()));
        wait_until("the stall", || proxy.is_stalled());
        proxy.cut();
        proxy.stall_replies_after(500_000);
        wait_until("the second stall", || proxy.is_stalled());
        proxy.refuse();
        thread::sleep(Duration::from_millis(1_500));
        proxy.heal();
        let (records, error) = reading.join().unwrap();
        assert!(error.is_none(), "{error:?}");
        assert_eq!(offsets(&records), Vec::from_iter(0..3_000));
    });
}

#[test]
fn kafka_2_6_is_read_across_a_restart_and_a_flipped_byte_on_its_disk_is_caught() {
    let _deadline = deadline(300);
    let folder = tempfile::tempdir().unwrap();
    let mut cluster = kakehi_testkit::old_cluster()
        .keep_in(folder.path())
        .start()
        .unwrap();
    let source = kakehi_testkit::Topic::builder()
        .on(&cluster.brokers())
        .create();
    let stamped = numbered(2_000, 1_000)
        .zip(1..)
        .map(|(record, time)| record.at(time));
    source.producer(&[("batch.size", "16384")]).send(stamped);
    let topic = open(&source);
    let identity = topic.identity().unwrap();
    assert!(
        identity.cluster.is_some() && identity.topic.is_none(),
        "{identity:?}"
    );
    assert_eq!(topic.look_up(&[P0], 501).unwrap()[&P0], Some(Offset(500)));

    let mut reader = topic.reader(&[(P0, range(0, 2_000))], TIGHT).unwrap();
    let mut records = first_records(&mut reader);
    cluster.stop(1).unwrap();
    let reading = thread::spawn(move || drain(&mut reader));
    cluster.restart(1).unwrap();
    let (rest, error) = reading.join().unwrap();
    records.extend(rest);
    assert!(error.is_none(), "{error:?}");
    assert_eq!(offsets(&records), Vec::from_iter(0..2_000));
    assert_eq!(topic.extents(&[P0]).unwrap()[&P0].stable, Offset(2_000));

    let segment = format!("broker-1/data/{}-0/{:020}.log", source.name(), 0);
    let segment = folder.path().join(segment);
    let bytes = std::fs::read(&segment).unwrap();
    let value = bytes
        .windows(8)
        .position(|text| text == b"1000    ")
        .unwrap();
    let file = std::fs::File::options().write(true).open(segment).unwrap();
    file.write_all_at(b"7", value as u64).unwrap();
    let (records, error) = drain(&mut topic.reader(&[(P0, range(0, 2_000))], MEMORY).unwrap());
    let Some(ReadError::Corrupt { offset, .. }) = error else {
        panic!("{error:?}");
    };
    assert!((980..=1_000).contains(&offset.0), "{offset}");
    assert_eq!(offsets(&records), Vec::from_iter(0..offset.0));
}
