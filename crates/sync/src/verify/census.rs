//! How many rows each offset has, kept as runs so that millions of records take little memory.

use std::collections::BTreeMap;

use kakehi_kafka::{KafkaPartition, Offset, OffsetRange};
use serde::Serialize;

use crate::Offsets;

const MOST_NAMED: usize = 20;

#[derive(Default)]
pub(super) struct Census {
    /// For each Kafka partition: the first offset, the one past the last, and the rows of each.
    runs: BTreeMap<i32, Vec<(i64, i64, u64)>>,
}

/// Rows that differ, and the first offsets at which they do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub count: u64,
    pub first: Vec<(KafkaPartition, OffsetRange)>,
}

#[derive(Debug, Default)]
pub(super) struct Comparison {
    pub missing: Difference,
    pub repeated: Difference,
    pub extra: Difference,
    /// The rows found that were judged.
    pub judged: u64,
}

impl Census {
    pub fn add(&mut self, partition: i32, offset: i64, rows: u64) {
        let runs = self.runs.entry(partition).or_default();
        let next = offset.saturating_add(1);
        match runs.last_mut() {
            Some((_, end, each)) if *end == offset && *each == rows => *end = next,
            _ => runs.push((offset, next, rows)),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (partition, runs) in other.runs {
            self.runs.entry(partition).or_default().extend(runs);
        }
    }

    pub fn total(&self) -> u64 {
        let runs = self.runs.values().flatten();
        runs.map(|(start, end, rows)| (end - start) as u64 * rows)
            .sum()
    }

    /// With `judged`, unexpected rows at other offsets are taken to be another window's.
    pub fn compare(&self, found: &Self, judged: Option<&Offsets>) -> Comparison {
        let mut steps: Vec<(i32, i64, [i64; 2])> = Vec::new();
        for (census, side) in [(self, [1, 0]), (found, [0, 1])] {
            for (&partition, runs) in &census.runs {
                for &(start, end, rows) in runs {
                    steps.push((partition, start, side.map(|weight| weight * rows as i64)));
                    steps.push((partition, end, side.map(|weight| -weight * rows as i64)));
                }
            }
        }
        steps.sort_unstable();

        let mut comparison = Comparison::default();
        let (mut expected, mut present) = (0, 0);
        for pair in steps.windows(2) {
            let (partition, start, [more_expected, more_present]) = pair[0];
            expected += more_expected;
            present += more_present;
            let range = OffsetRange::new(Offset(start), Offset(pair[1].1));
            if pair[1].0 != partition || range.is_empty() {
                continue;
            }
            let partition = KafkaPartition(partition);
            if expected > 0 {
                comparison.judged += range.len() * present as u64;
                comparison.missing.add(partition, range, expected - present);
                comparison
                    .repeated
                    .add(partition, range, present - expected);
            } else if present > 0 {
                let mut unexpected = Offsets::from_iter([(partition, range)]);
                if let Some(judged) = judged {
                    unexpected = unexpected.within(judged);
                }
                for (_, range) in unexpected.iter() {
                    comparison.judged += range.len() * present as u64;
                    comparison.extra.add(partition, range, present);
                }
            }
        }
        comparison
    }
}

impl Difference {
    fn add(&mut self, partition: KafkaPartition, range: OffsetRange, rows_each: i64) {
        if rows_each <= 0 {
            return;
        }
        self.count += range.len() * rows_each as u64;
        let has_room = self.first.len() < MOST_NAMED;
        match self.first.last_mut() {
            Some((last, named)) if *last == partition && named.end == range.start => {
                named.end = range.end
            }
            _ if has_room => self.first.push((partition, range)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn census(offsets: &[i64]) -> Census {
        let mut census = Census::default();
        offsets.iter().for_each(|&offset| census.add(3, offset, 1));
        census
    }

    fn at(start: i64, end: i64) -> Vec<(KafkaPartition, OffsetRange)> {
        vec![(
            KafkaPartition(3),
            OffsetRange::new(Offset(start), Offset(end)),
        )]
    }

    #[test]
    fn a_loss_and_a_repeat_do_not_cancel_out() {
        let compared = census(&[0, 1, 2, 3, 4]).compare(&census(&[4, 0, 3, 4, 9]), None);
        assert_eq!(
            (compared.missing.count, compared.missing.first),
            (2, at(1, 3))
        );
        assert_eq!(
            (compared.repeated.count, compared.repeated.first),
            (1, at(4, 5))
        );
        assert_eq!((compared.extra.count, compared.extra.first), (1, at(9, 10)));
    }
}
