//! How far a run moves in each Kafka partition, and what it finds missing there.

use kakehi_kafka::{Extent, KafkaPartition, Loss, Offset, OffsetRange};

use super::{Coverage, Gap, Position, Situation};
use crate::{ByPartition, Offsets};

/// What the brokers said about one Kafka partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sight {
    pub extent: Extent,
    /// No record before this is stamped the run's start or later; or the consumer group's offset.
    /// Asked only when needed.
    pub start: Option<Offset>,
    /// The timestamp of the oldest record of a trimmed log. Asked only when needed.
    pub oldest: Option<i64>,
    /// By `max_lateness`, no record from here on is stamped before the run's end.
    pub stop: Option<Offset>,
}

impl Sight {
    /// The time from which retention is taken to have deleted nothing.
    pub fn intact_since(&self, now: i64) -> i64 {
        if self.extent.first == Offset(0) {
            return i64::MIN;
        }
        self.oldest.map_or(now, |oldest| oldest.min(now))
    }

    /// Pulls a position back if the log now ends before `read_to`.
    pub(super) fn truncate(
        &self,
        partition: KafkaPartition,
        position: &mut Position,
        read_to: Offset,
    ) -> Option<Gap> {
        let range = OffsetRange::new(self.extent.end, read_to);
        if range.is_empty() {
            return None;
        }
        position.frontier = position.frontier.min(self.extent.end);
        position.floor = position.floor.min(position.frontier);
        position.fingerprint = None;
        Some(Gap {
            partition,
            range,
            loss: Loss::Truncated,
        })
    }
}

/// The offsets that can be read now.
pub(crate) fn readable(sights: &ByPartition<Sight>) -> Offsets {
    let range = |(&partition, sight): (_, &Sight)| (partition, sight.extent.readable());
    sights.iter().map(range).collect()
}

/// The part of `needed` that retention has deleted.
pub(super) fn expired(needed: &Offsets, sights: &ByPartition<Sight>) -> Vec<Gap> {
    let gap = |(partition, range): (KafkaPartition, OffsetRange)| {
        let end = range.end.min(sights.get(&partition)?.extent.first);
        (range.start < end).then_some(Gap {
            partition,
            range: OffsetRange::new(range.start, end),
            loss: Loss::Expired,
        })
    };
    needed.iter().filter_map(gap).collect()
}

/// One step of a job that loads time windows.
pub(super) struct Advance {
    pub positions: ByPartition<Position>,
    pub fresh: Offsets,
    pub gaps: Vec<Gap>,
    /// Windows that start before this may have lost records to retention.
    pub intact_since: i64,
    /// The high watermarks that open transactions keep the frontier from.
    held: ByPartition<Offset>,
    /// The high watermarks that `max_lateness` keeps it from.
    unread: ByPartition<Offset>,
}

impl Advance {
    /// Lowers each floor until it is below every record stamped `from` or later, and raises each
    /// frontier to the last stable offset.
    pub fn new(situation: &Situation<'_>, from: i64) -> Self {
        let mut advance = Self {
            positions: situation.head.positions.clone(),
            fresh: Offsets::default(),
            gaps: Vec::new(),
            intact_since: i64::MIN,
            held: ByPartition::new(),
            unread: ByPartition::new(),
        };
        for (&partition, sight) in situation.sights {
            advance.step(situation, partition, sight, from);
        }
        advance
    }

    fn step(
        &mut self,
        situation: &Situation<'_>,
        partition: KafkaPartition,
        sight: &Sight,
        from: i64,
    ) {
        let Extent { first, stable, end } = sight.extent;
        let start = sight.start.unwrap_or(first);
        let intact_since = sight.intact_since(situation.now);
        let mut position = situation
            .head
            .position(partition)
            .unwrap_or(Position::at(start));

        let read_to = position.frontier;
        self.gaps
            .extend(sight.truncate(partition, &mut position, read_to));
        if position.frontier < first {
            self.gaps.push(Gap {
                partition,
                range: OffsetRange::new(position.frontier, first),
                loss: Loss::Expired,
            });
            position.frontier = first;
            position.since = position.since.max(intact_since);
        }

        if from < position.since {
            self.fresh
                .add(partition, OffsetRange::new(start, position.floor));
            position.floor = position.floor.min(start);
            let below = if start == Offset(0) { i64::MIN } else { from };
            position.since = position.since.min(below.max(intact_since));
        }

        // A stop that is not ahead is no use: a record stamped in the future would pin it there.
        let stop = sight
            .stop
            .filter(|&stop| position.frontier < stop && stop < stable);
        let frontier = stop.unwrap_or(stable).max(position.frontier);
        self.fresh
            .add(partition, OffsetRange::new(position.frontier, frontier));
        position.frontier = frontier;
        if stop.is_some() {
            self.unread.insert(partition, end);
        } else if frontier < end {
            self.held.insert(partition, end);
        }

        self.intact_since = self.intact_since.max(position.since);
        self.positions.insert(partition, position);
    }

    /// The coverage of a window whose end has passed. `after_stop` is whether it ends later than
    /// the time by which the read was cut short.
    pub fn coverage(&self, after_stop: bool) -> Coverage {
        let mut marks = self.held.clone();
        if after_stop {
            marks.extend(&self.unread);
        }
        self.behind(marks)
    }

    pub fn behind(&self, mut marks: ByPartition<Offset>) -> Coverage {
        marks.retain(|partition, mark| {
            self.positions
                .get(partition)
                .is_some_and(|position| position.frontier < *mark)
        });
        if marks.is_empty() {
            return Coverage::Complete;
        }
        Coverage::Behind(marks)
    }
}
