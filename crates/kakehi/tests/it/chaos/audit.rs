//! Compares what Python's `deltalake` saw with what another Kafka client reads.

use std::collections::BTreeMap;

use kakehi_testkit::Record;
use serde_json::{Value, json};

use super::traffic::DIRTY;
use crate::sync::scene::{HOUR, MIDNIGHT, Scene};

fn is_dirty(record: &Record) -> bool {
    record.value.as_deref() == Some(DIRTY.as_bytes())
}

fn table_partition(record: &Record) -> String {
    format!("{:02}", (record.timestamp.unwrap() - MIDNIGHT) / HOUR)
}

/// Returns how many rows and dirty records there are.
pub fn final_tables(scene: &Scene, records: &[Record]) -> (usize, usize) {
    // Each record counts one up, and each row one down.
    let mut balance: BTreeMap<String, i64> = BTreeMap::new();
    let mut count = |place: Value, by| *balance.entry(place.to_string()).or_default() += by;
    for record in records {
        if is_dirty(record) {
            count(json!([record.partition, record.offset]), 1);
        } else {
            let value: Value = serde_json::from_slice(record.value.as_ref().unwrap()).unwrap();
            count(
                json!([
                    record.partition,
                    record.offset,
                    table_partition(record),
                    value["id"]
                ]),
                1,
            );
        }
    }
    let (rows, dirty) = (
        scene.home.table("events").rows,
        scene.home.table("events__dirty").rows,
    );
    for row in &rows {
        count(
            json!([
                row["kafka_partition"],
                row["kafka_offset"],
                row["pt"],
                row["id"]
            ]),
            -1,
        );
    }
    for row in &dirty {
        count(json!([row["kafka_partition"], row["kafka_offset"]]), -1);
    }
    balance.retain(|_, count| *count != 0);
    let first: Vec<_> = balance.iter().take(10).collect();
    assert!(
        balance.is_empty(),
        "{} records are lost (+) or repeated (-): {first:?}",
        balance.len()
    );
    (rows.len(), dirty.len())
}

/// In every version, a partition that has rows has all of its records up to one frontier, and
/// rows never get fewer. Returns how many versions there were.
pub fn every_version(versions: &[Value], records: &[Record]) -> usize {
    assert!(!versions.is_empty());
    let clean = records.iter().filter(|record| !is_dirty(record));
    let places: Vec<_> = clean
        .map(|it| {
            (
                table_partition(it),
                it.partition.unwrap(),
                it.offset.unwrap(),
            )
        })
        .collect();
    let mut rows_before = 0;
    for (number, version) in versions.iter().enumerate() {
        let groups: Vec<(String, i32, i64, i64, i64)> =
            serde_json::from_value(version.clone()).unwrap();
        let (mut seen, mut frontier) = (BTreeMap::new(), BTreeMap::new());
        for (table, kafka, count, sum, last) in &groups {
            seen.entry(table.as_str())
                .or_insert_with(BTreeMap::new)
                .insert(*kafka, (*count, *sum));
            let furthest = frontier.entry(*kafka).or_insert(*last);
            *furthest = *last.max(furthest);
        }
        let mut expected = BTreeMap::new();
        for (table, kafka, offset) in &places {
            if seen.contains_key(table.as_str())
                && frontier.get(kafka).is_some_and(|last| offset <= last)
            {
                let group = expected.entry(table.as_str()).or_insert_with(BTreeMap::new);
                let (count, sum) = group.entry(*kafka).or_insert((0, 0));
                (*count, *sum) = (*count + 1, *sum + offset);
            }
        }
        assert_eq!(seen, expected, "version {number}");
        let rows = groups.iter().map(|group| group.2).sum();
        assert!(rows >= rows_before, "version {number} has fewer rows");
        rows_before = rows;
    }
    versions.len()
}
