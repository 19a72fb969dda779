//! Sets of offsets, across the partitions of one topic.

use std::collections::BTreeMap;

use kakehi_kafka::{KafkaPartition, Offset, OffsetRange};
use serde::{Deserialize, Serialize};

/// For each Kafka partition, ranges that are in order, not empty and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Offsets(BTreeMap<KafkaPartition, Vec<OffsetRange>>);

/// The range that holds just this offset.
pub(crate) fn only(offset: Offset) -> OffsetRange {
    OffsetRange::new(offset, Offset(offset.0 + 1))
}

impl Offsets {
    pub fn add(&mut self, partition: KafkaPartition, mut range: OffsetRange) {
        if range.is_empty() {
            return;
        }
        let ranges = self.0.entry(partition).or_default();
        let from = ranges.partition_point(|other| other.end < range.start);
        let to = ranges.partition_point(|other| other.start <= range.end);
        if from < to {
            range.start = range.start.min(ranges[from].start);
            range.end = range.end.max(ranges[to - 1].end);
        }
        ranges.splice(from..to, [range]);
    }

    pub fn iter(&self) -> impl Iterator<Item = (KafkaPartition, OffsetRange)> + '_ {
        self.0
            .iter()
            .flat_map(|(&partition, ranges)| ranges.iter().map(move |&range| (partition, range)))
    }

    /// An upper bound on the number of records.
    pub fn len(&self) -> u64 {
        self.iter().map(|(_, range)| range.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, partition: KafkaPartition, offset: Offset) -> bool {
        self.stretch(partition, offset).1
    }

    /// The offsets from this one on that are all inside the set or all outside, and which it is.
    pub(crate) fn stretch(&self, partition: KafkaPartition, from: Offset) -> (OffsetRange, bool) {
        let ranges = self.0.get(&partition).map_or(&[][..], Vec::as_slice);
        let (end, inside) = match ranges.get(ranges.partition_point(|range| range.end <= from)) {
            Some(range) if range.start <= from => (range.end, true),
            Some(range) => (range.start, false),
            None => (Offset(i64::MAX), false),
        };
        (OffsetRange::new(from, end), inside)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.part(other, false)
    }

    pub fn within(&self, other: &Self) -> Self {
        self.part(other, true)
    }

    fn part(&self, other: &Self, inside: bool) -> Self {
        let mut part = Self::default();
        for (partition, mut rest) in self.iter() {
            while !rest.is_empty() {
                let (mut stretch, is_inside) = other.stretch(partition, rest.start);
                stretch.end = stretch.end.min(rest.end);
                if is_inside == inside {
                    part.add(partition, stretch);
                }
                rest.start = stretch.end;
            }
        }
        part
    }

    /// Cuts the set into `count` shards whose sizes differ by one offset at most. Shards take
    /// whole stretches, so each meets few Kafka partitions, and a large partition is split.
    pub(crate) fn cut(&self, count: usize) -> Vec<Self> {
        let mut left = self.len();
        let mut ranges = self.iter();
        let mut current = ranges.next();
        let mut shards = Vec::with_capacity(count);
        for index in 0..count {
            let mut wanted = left.div_ceil((count - index) as u64);
            left -= wanted;
            let mut shard = Self::default();
            while wanted > 0
                && let Some((partition, range)) = &mut current
            {
                let taken = wanted.min(range.len());
                let end = Offset(range.start.0 + taken as i64);
                shard.add(*partition, OffsetRange::new(range.start, end));
                wanted -= taken;
                range.start = end;
                if range.is_empty() {
                    current = ranges.next();
                }
            }
            shards.push(shard);
        }
        shards
    }
}

impl Extend<(KafkaPartition, OffsetRange)> for Offsets {
    fn extend<I: IntoIterator<Item = (KafkaPartition, OffsetRange)>>(&mut self, ranges: I) {
        for (partition, range) in ranges {
            self.add(partition, range);
        }
    }
}

impl FromIterator<(KafkaPartition, OffsetRange)> for Offsets {
    fn from_iter<I: IntoIterator<Item = (KafkaPartition, OffsetRange)>>(ranges: I) -> Self {
        let mut offsets = Self::default();
        offsets.extend(ranges);
        offsets
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn range(partition: i32, start: i64, end: i64) -> (KafkaPartition, OffsetRange) {
        let range = OffsetRange::new(Offset(start), Offset(end));
        (KafkaPartition(partition), range)
    }

    fn members(offsets: &Offsets) -> BTreeSet<(i32, i64)> {
        let each = |(partition, range): (KafkaPartition, OffsetRange)| {
            (range.start.0..range.end.0).map(move |offset| (partition.0, offset))
        };
        offsets.iter().flat_map(each).collect()
    }

    #[test]
    fn set_operations_agree_with_plain_sets() {
        let mut random = StdRng::seed_from_u64(1);
        let mut any = || -> Offsets {
            (0..6)
                .map(|_| {
                    let start = random.random_range(0..40);
                    let end = start + random.random_range(0..9);
                    range(random.random_range(0..2), start, end)
                })
                .collect()
        };
        for count in (1..9).cycle().take(300) {
            let (left, right) = (any(), any());
            let (ours, theirs) = (members(&left), members(&right));
            assert_eq!(left.len(), ours.len() as u64);
            assert_eq!(members(&left.without(&right)), &ours - &theirs);
            assert_eq!(members(&left.within(&right)), &ours & &theirs);
            let shards = left.cut(count);
            assert_eq!(shards.iter().map(Offsets::len).sum::<u64>(), left.len());
            assert_eq!(
                shards.iter().flat_map(Offsets::iter).collect::<Offsets>(),
                left
            );
        }
    }

    #[test]
    fn shards_are_even_when_one_partition_holds_nearly_everything() {
        let skewed = [range(0, 7, 9_000_007), range(1, 0, 999_999), range(2, 0, 4)];
        let shards = skewed.into_iter().collect::<Offsets>().cut(10_000);
        let sizes: BTreeSet<u64> = shards.iter().map(Offsets::len).collect();
        assert_eq!(sizes, BTreeSet::from([1000, 1001]));
    }
}
