//! A few recent records, to look at.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{ReadError, Topic};
use crate::{KafkaPartition, Message, Offset, OffsetRange};

const MEMORY: usize = 32 << 20;

/// A record that has left the reader's buffers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedRecord {
    pub partition: KafkaPartition,
    pub offset: Offset,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl From<Message<'_>> for OwnedRecord {
    fn from(message: Message<'_>) -> Self {
        let mut headers = Vec::new();
        message.each_header(|name, value| headers.push((name.to_vec(), value.map(Vec::from))));
        Self {
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp(),
            key: message.key().map(Vec::from),
            value: message.value().map(Vec::from),
            headers,
        }
    }
}

impl Topic {
    /// Up to `count` of the last committed records, taken evenly from the partitions, oldest first.
    pub fn sample(&self, count: usize) -> Result<Vec<OwnedRecord>, ReadError> {
        let mut extents = self.extents(&self.partitions())?;
        extents.retain(|_, extent| extent.first < extent.stable);
        let share = count.div_ceil(extents.len().max(1));
        let mut depth = i64::try_from(share).unwrap_or(i64::MAX);
        let mut records = Vec::new();
        // Markers, aborted records and short partitions leave a sample short: look further back.
        for _ in 0..5 {
            let mut ranges = Vec::new();
            for (&partition, extent) in &mut extents {
                let start = Offset(extent.stable.0 - depth).max(extent.first);
                ranges.push((partition, OffsetRange::new(start, extent.stable)));
                extent.stable = start;
            }
            if records.len() >= count || ranges.iter().all(|(_, range)| range.is_empty()) {
                break;
            }
            let mut reader = self.reader(&ranges, MEMORY)?;
            while let Some(batch) = reader.next_batch()? {
                records.extend(batch.iter().map(OwnedRecord::from));
            }
            depth = depth.saturating_mul(4);
        }
        Ok(last_of_each_partition(records, count))
    }
}

fn last_of_each_partition(mut records: Vec<OwnedRecord>, count: usize) -> Vec<OwnedRecord> {
    records.sort_by_key(|record| Reverse(record.offset));
    let mut seen = BTreeMap::new();
    let mut ranked = Vec::new();
    for record in records {
        let rank = seen.entry(record.partition).or_insert(0_usize);
        *rank += 1;
        ranked.push((*rank, record));
    }
    ranked.sort_by_key(|(rank, record)| (*rank, Reverse(record.timestamp)));
    let mut kept: Vec<_> = ranked
        .into_iter()
        .take(count)
        .map(|(_, record)| record)
        .collect();
    kept.sort_by_key(|record| (record.timestamp, record.partition, record.offset));
    kept
}
