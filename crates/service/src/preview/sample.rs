//! Which records a preview tries: the first ones inside the job's bounds.

use std::collections::BTreeMap;

use kakehi_job::{End, Job, Seek, Start};
use kakehi_kafka::{KafkaPartition, Offset, OffsetRange, OwnedRecord, Topic};

use crate::Result;

const READER_MEMORY: usize = 16 << 20;
/// Records outside the window are passed over, up to so many for each one that is wanted.
const PASSED_FOR_EACH: usize = 100;

type Ranges = BTreeMap<KafkaPartition, OffsetRange>;

/// None when the start depends on what earlier runs did.
pub(super) fn bounds(topic: &Topic, job: &Job) -> Result<Option<Ranges>> {
    let source = &job.source;
    let partitions = match &source.partitions {
        Some(numbers) => numbers.iter().copied().map(KafkaPartition).collect(),
        None => topic.partitions(),
    };
    let extents = topic.extents(&partitions)?;
    let everywhere = |offset| {
        partitions
            .iter()
            .map(|&it| (it, Some(Offset(offset))))
            .collect()
    };
    let at_time = |time, unsought| match source.seek {
        Seek::LookUp => topic.look_up(&partitions, time),
        Seek::Scan => Ok(everywhere(unsought)),
    };
    let starts = match source.start {
        Start::Time(time) => at_time(time, 0)?,
        Start::Offset(offset) => everywhere(offset),
        Start::Earliest => everywhere(0),
        Start::Resume | Start::Latest | Start::Group { .. } => return Ok(None),
    };
    let ends = match source.end {
        End::Time(time) => at_time(time, i64::MAX)?,
        End::Offset(offset) => everywhere(offset),
        End::Latest => everywhere(i64::MAX),
    };
    let ranges = extents.into_iter().map(|(partition, extent)| {
        let within = |found: &BTreeMap<_, Option<Offset>>| {
            let offset = found.get(&partition).copied().flatten();
            offset
                .unwrap_or(extent.stable)
                .max(extent.first)
                .min(extent.stable)
        };
        let start = within(&starts);
        (partition, OffsetRange::new(start, within(&ends).max(start)))
    });
    Ok(Some(ranges.collect()))
}

/// The first records inside the job's bounds, by the rule that time chooses the rows.
pub(super) fn first_records(
    topic: &Topic,
    job: &Job,
    ranges: &Ranges,
    count: usize,
) -> Result<Vec<OwnedRecord>> {
    let source = &job.source;
    let is_inside = |time: Option<i64>| {
        !matches!((&source.start, time), (&Start::Time(start), Some(time)) if time < start)
            && !matches!((source.end, time), (End::Time(end), Some(time)) if time >= end)
    };
    let partitions: Vec<KafkaPartition> = ranges.keys().copied().collect();
    let extents = topic.extents(&partitions)?;
    let to_read = ranges.iter().map(|(&partition, range)| {
        let end = match (source.end, extents.get(&partition)) {
            (End::Time(_), Some(extent)) => extent.stable,
            _ => range.end,
        };
        (partition, OffsetRange::new(range.start, end))
    });
    let mut reader = topic.reader(&to_read.collect::<Vec<_>>(), READER_MEMORY)?;
    let (mut records, mut passed) = (Vec::new(), 0);
    while records.len() < count && passed < count.saturating_mul(PASSED_FOR_EACH) {
        let Some(batch) = reader.next_batch()? else {
            break;
        };
        passed += batch.len();
        let inside = batch
            .iter()
            .filter(|message| is_inside(message.timestamp()));
        records.extend(inside.take(count - records.len()).map(OwnedRecord::from));
    }
    records.sort_by_key(|record| (record.timestamp, record.partition, record.offset));
    Ok(records)
}
