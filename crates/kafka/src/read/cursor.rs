//! What is left to read of one partition.

use std::collections::{BTreeMap, VecDeque};

use crate::{KafkaPartition, Offset, OffsetRange};

/// Every wanted offset that is not in `ranges` was delivered, or is proven to hold no committed
/// record. The cursor only moves forward, so a fetch may be restarted at any time.
#[derive(Debug)]
pub(super) struct Cursor {
    pub partition: KafkaPartition,
    ranges: VecDeque<OffsetRange>,
    /// How far the running fetch is known to have come.
    pub fetched: Offset,
}

impl Cursor {
    /// One cursor for each partition that has anything to read.
    pub fn for_ranges(ranges: &[(KafkaPartition, OffsetRange)]) -> Vec<Self> {
        let mut sorted = ranges.to_vec();
        sorted.sort();
        let mut cursors = BTreeMap::new();
        for (partition, range) in sorted.into_iter().filter(|(_, range)| !range.is_empty()) {
            let cursor = cursors.entry(partition).or_insert_with(|| Self {
                partition,
                ranges: VecDeque::new(),
                fetched: range.start,
            });
            match cursor.ranges.back_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => cursor.ranges.push_back(range),
            }
        }
        cursors.into_values().collect()
    }

    /// The unread part of the range being read; `None` when the partition is finished.
    pub fn current(&self) -> Option<OffsetRange> {
        self.ranges.front().copied()
    }

    /// From the next unread offset to the end of the last range.
    pub fn span(&self) -> Option<OffsetRange> {
        Some(OffsetRange::new(
            self.current()?.start,
            self.ranges.back()?.end,
        ))
    }

    pub fn unread(&self) -> u64 {
        self.ranges.iter().map(OffsetRange::len).sum()
    }

    pub fn range_count(&self) -> usize {
        self.ranges.len()
    }

    /// The span of the unread offsets at or past `end`.
    pub fn unread_from(&self, end: Offset) -> Option<OffsetRange> {
        let first = self.ranges.iter().find(|range| range.end > end)?;
        Some(OffsetRange::new(
            first.start.max(end),
            self.ranges.back()?.end,
        ))
    }

    /// Notes that the fetch has passed everything below `position`.
    #[inline]
    pub fn advance(&mut self, position: Offset) {
        self.fetched = self.fetched.max(position);
        while let Some(range) = self.ranges.front_mut() {
            if position < range.end {
                range.start = range.start.max(position);
                return;
            }
            self.ranges.pop_front();
        }
    }

    /// Steps over the record at `offset`, and says whether it is wanted.
    #[inline]
    pub fn accept(&mut self, offset: Offset) -> bool {
        self.advance(offset);
        let wanted = self
            .ranges
            .front()
            .is_some_and(|range| range.start == offset);
        self.advance(Offset(offset.0 + 1));
        wanted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cursor(ranges: &[(i64, i64)]) -> Cursor {
        let ranges: Vec<_> = ranges
            .iter()
            .map(|&(start, end)| {
                (
                    KafkaPartition(0),
                    OffsetRange::new(Offset(start), Offset(end)),
                )
            })
            .collect();
        Cursor::for_ranges(&ranges).remove(0)
    }

    fn accepted(cursor: &mut Cursor, offsets: &[i64]) -> Vec<i64> {
        let offsets = offsets.iter().copied();
        offsets
            .filter(|&offset| cursor.accept(Offset(offset)))
            .collect()
    }

    #[test]
    fn records_between_ranges_and_repeats_are_dropped() {
        let mut cursor = cursor(&[(8, 10), (2, 4), (3, 5), (6, 6)]);
        let offsets = [0, 2, 3, 2, 3, 4, 5, 6, 9, 10];
        assert_eq!(accepted(&mut cursor, &offsets), [2, 3, 4, 9]);
        assert_eq!(cursor.current(), None);
    }

    #[test]
    fn a_record_past_a_compacted_range_finishes_it() {
        let mut cursor = cursor(&[(5, 15)]);
        assert_eq!(accepted(&mut cursor, &[3]), [0; 0]);
        assert_eq!(cursor.unread(), 10);
        assert_eq!(accepted(&mut cursor, &[20]), [0; 0]);
        assert_eq!(cursor.current(), None);
    }
}
