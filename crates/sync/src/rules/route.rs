//! Decides where each record goes. This runs once for every record, and parses none.

use kakehi_extract::Record;
use kakehi_job::Window;
use kakehi_kafka::{KafkaPartition, Offset, OffsetRange};

use super::ledger::Fingerprint;
use super::notes::Notebook;
use super::{Counts, Fate, Plan, Refusal, Region, Takes, Tally};
use crate::log::{place_of, size_of_record};

/// The last offsets of a log may be transaction markers, so any of this many may be its last record.
const TAIL: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// It waits in Kafka, or an earlier run has dealt with it.
    Pass,
    /// To the target of this index. The caller reports its fate with [`Sorter::count`].
    Target(usize),
    /// To the dirty store, because it has no timestamp. In a range it still has a target.
    Untimed(Option<usize>),
}

pub(crate) struct Sorter<'a> {
    plan: &'a Plan,
    topic: &'a str,
    pub tally: Tally,
    counts: Vec<Counts>,
    notebook: Notebook,
    stretch: Stretch,
    /// The last record's span of time, and the target that has it, if any.
    window: (Window, Option<usize>),
}

/// Offsets around the last record that are all fresh or all not.
struct Stretch {
    partition: KafkaPartition,
    range: OffsetRange,
    fresh: bool,
    fingerprint: Option<Fingerprint>,
}

impl<'a> Sorter<'a> {
    pub fn new(plan: &'a Plan, topic: &'a str) -> Self {
        let no_time = Window { start: 0, end: 0 };
        Self {
            plan,
            topic,
            tally: Tally::default(),
            counts: vec![Counts::default(); plan.targets.len()],
            notebook: Notebook::new(plan.asked.first().map_or(no_time, |asked| asked.span)),
            stretch: Stretch {
                partition: KafkaPartition(-1),
                range: OffsetRange::new(Offset(0), Offset(0)),
                fresh: false,
                fingerprint: None,
            },
            window: (no_time, None),
        }
    }

    #[inline]
    pub fn route(&mut self, record: &Record<'_>) -> Result<Route, Refusal> {
        let (partition, offset) = place_of(record);
        if self.stretch.partition != partition || !self.stretch.range.contains(offset) {
            self.enter(partition, offset);
        }
        let is_witness = self
            .stretch
            .fingerprint
            .is_some_and(|saved| saved.offset == offset);
        if is_witness && self.stretch.fingerprint != Some(Fingerprint::of(record)) {
            return Err(Refusal::Rewritten {
                topic: self.topic.to_owned(),
                partition,
                offset,
            });
        }
        if is_witness && self.plan.witnesses.contains(partition, offset) {
            return Ok(Route::Pass);
        }
        if self.stretch.fresh && self.stretch.range.end.0 - offset.0 <= TAIL {
            self.tally
                .fingerprints
                .insert(partition, Fingerprint::of(record));
        }

        self.tally.records += 1;
        self.tally.bytes += size_of_record(record) as u64;
        Ok(if self.plan.by_time {
            self.route_by_time(record)
        } else {
            self.route_by_offset(record)
        })
    }

    /// Counts the record that was routed last.
    #[inline]
    pub fn count(&mut self, target: usize, fate: Fate) -> &Counts {
        let counts = &mut self.counts[target];
        counts.count(fate, self.stretch.fresh);
        counts
    }

    pub fn finish(mut self) -> Tally {
        let counts = self.counts.into_iter().enumerate();
        self.tally.targets = counts.filter(|(_, counts)| counts.found > 0).collect();
        self.tally.notes = self.notebook.close();
        self.tally
    }

    fn enter(&mut self, partition: KafkaPartition, offset: Offset) {
        let (range, fresh) = self.plan.fresh.stretch(partition, offset);
        let position = self.plan.positions.get(&partition);
        self.stretch = Stretch {
            partition,
            range,
            fresh,
            fingerprint: position.and_then(|position| position.fingerprint),
        };
    }

    #[inline]
    fn route_by_time(&mut self, record: &Record<'_>) -> Route {
        let fresh = self.stretch.fresh;
        let Some(time) = record.timestamp else {
            let (partition, offset) = place_of(record);
            let is_new = fresh && !self.plan.swept.contains(partition, offset);
            self.tally.untimed += u64::from(is_new);
            return if is_new {
                Route::Untimed(None)
            } else {
                Route::Pass
            };
        };
        if fresh {
            self.tally.seen += 1;
            self.notebook
                .note(self.stretch.partition, Offset(record.offset), time);
        }
        if !self.window.0.contains(time) {
            self.window = self.window_at(time);
        }
        match self.window.1 {
            Some(target) if self.wants(target) => Route::Target(target),
            _ => Route::Pass,
        }
    }

    /// The target's window that holds `time`, or the gap between two windows that does.
    fn window_at(&self, time: i64) -> (Window, Option<usize>) {
        let targets = &self.plan.targets;
        let span = |index: usize| targets.get(index).map(|target| target.load.region.span);
        let next = targets.partition_point(|target| target.load.region.span.end <= time);
        match span(next) {
            Some(span) if span.contains(time) => (span, Some(next)),
            after => {
                let before = next.checked_sub(1).and_then(span);
                let gap = Window {
                    start: before.map_or(i64::MIN, |span| span.end),
                    end: after.map_or(i64::MAX, |span| span.start),
                };
                (gap, None)
            }
        }
    }

    fn route_by_offset(&mut self, record: &Record<'_>) -> Route {
        let plan = self.plan;
        if plan.except.iter().any(|region| region.contains(record)) {
            return Route::Pass;
        }
        let takes = |&index: &usize| self.wants(index) && plan.targets[index].load.holds(record);
        match (0..plan.targets.len()).find(takes) {
            Some(target) => {
                let bounded = plan.targets[target].load.region.span != Region::ALL_TIME;
                if bounded && record.timestamp.is_none() {
                    return Route::Untimed(Some(target));
                }
                Route::Target(target)
            }
            None => {
                let end = plan.asked.first().map_or(i64::MAX, |asked| asked.span.end);
                if record.timestamp.is_some_and(|time| time >= end) {
                    let (partition, offset) = place_of(record);
                    self.tally.first_waiting.entry(partition).or_insert(offset);
                }
                Route::Pass
            }
        }
    }

    fn wants(&self, target: usize) -> bool {
        self.stretch.fresh || self.plan.targets[target].takes == Takes::All
    }
}
