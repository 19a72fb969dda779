//! The read side, on Apache Kafka.

mod faults;
mod ranges;
mod topic;

use kakehi_kafka::{
    Connection, KafkaPartition, Offset, OffsetRange, OwnedRecord, ReadError, Reader, Topic,
};
use kakehi_testkit::{PATIENCE, Record};

const MEMORY: usize = 48 << 20;
const P0: KafkaPartition = KafkaPartition(0);

fn open(topic: &kakehi_testkit::Topic) -> Topic {
    Topic::open(&Connection::plain(topic.brokers()), topic.name(), PATIENCE).unwrap()
}

fn range(start: i64, end: i64) -> OffsetRange {
    OffsetRange::new(Offset(start), Offset(end))
}

/// Records of partition 0 whose values are their numbers, padded to `size` bytes.
fn numbered(count: i64, size: usize) -> impl Iterator<Item = Record> {
    (0..count).map(move |number| Record::new(format!("{number:<size$}")).partition(0))
}

/// Everything up to the end or the first error.
fn drain(reader: &mut Reader) -> (Vec<OwnedRecord>, Option<ReadError>) {
    let mut records = Vec::new();
    loop {
        match reader.next_batch() {
            Ok(Some(batch)) => records.extend(batch.iter().map(OwnedRecord::from)),
            end => return (records, end.err()),
        }
    }
}

fn read(topic: &Topic, ranges: &[(KafkaPartition, OffsetRange)]) -> Vec<OwnedRecord> {
    let (records, error) = drain(&mut topic.reader(ranges, MEMORY).unwrap());
    assert!(error.is_none(), "{error:?}");
    records
}

fn first_records(reader: &mut Reader) -> Vec<OwnedRecord> {
    loop {
        let batch = reader.next_batch().unwrap().unwrap();
        if !batch.is_empty() {
            return batch.iter().map(OwnedRecord::from).collect();
        }
    }
}

fn offsets(records: &[OwnedRecord]) -> Vec<i64> {
    records.iter().map(|record| record.offset.0).collect()
}

fn texts(records: &[OwnedRecord]) -> Vec<&str> {
    let values = records.iter().map(|record| record.value.as_ref().unwrap());
    values.map(|value| str::from_utf8(value).unwrap()).collect()
}
