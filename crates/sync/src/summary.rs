//! What a run tells its user.

use std::collections::{BTreeMap, HashMap};

use jiff::tz::TimeZone;
use kakehi_extract::Findings;
use kakehi_job::{Partition, Window, describe_time};
use kakehi_kafka::{KafkaPartition, Offset};
use kakehi_table::Action;
use serde::{Deserialize, Serialize};

use crate::order::Receipts;
use crate::rules::{Change, Counts, Takes, Tally, Target};
use crate::{Gap, Order, Region, Rejected};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub status: Status,
    pub job: String,
    pub table: String,
    pub trial: bool,
    /// Absent unless both bounds are times.
    pub window: Option<Span>,
    /// The partition that was asked for.
    pub partition: String,
    pub complete: bool,
    /// Why it is not complete.
    pub incomplete: Option<String>,
    /// The rows of the run's own window.
    pub rows: u64,
    /// The records of its own window, whatever became of them.
    pub records: u64,
    pub filtered: u64,
    /// Its own window's dirty records, and any others that the run was the first to meet.
    pub dirty: u64,
    /// The records added to windows that were loaded earlier.
    pub late: u64,
    /// The records that the job has seen, and whose window is not loaded.
    pub waiting: u64,
    pub records_read: u64,
    /// Of keys and values, uncompressed.
    pub bytes_read: u64,
    pub seconds: f64,
    pub ranges: Vec<ReadRange>,
    pub partitions: Vec<ChangedPartition>,
    pub displaced: Vec<Displaced>,
    /// What `--accept-data-loss` let pass.
    pub lost: Vec<Gap>,
    pub first_dirty: Vec<Rejected>,
    pub unmatched_paths: Vec<String>,
    pub unmapped_fields: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Succeeded,
    Failed,
}

/// A window, in ISO 8601 with the job's zone and in epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: String,
    pub end: String,
    pub start_ms: i64,
    pub end_ms: i64,
}

/// From the first offset that the run read in a Kafka partition to just past the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadRange {
    pub partition: KafkaPartition,
    pub start: Offset,
    pub end: Offset,
    pub frontier: Offset,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedPartition {
    /// Empty for a table with no partitions.
    pub partition: String,
    /// The rows written.
    pub rows: u64,
    /// Given when those replaced the partition's rows: how many it had.
    pub replaced: Option<u64>,
    /// How many of its new records came late.
    pub late: u64,
}

/// A load that an overwrite ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Displaced {
    pub window: Option<Span>,
    pub partition: String,
    pub rows: u64,
}

impl Span {
    pub fn new(window: Window, zone: &TimeZone) -> Self {
        Self {
            start: describe_time(window.start, zone),
            end: describe_time(window.end, zone),
            start_ms: window.start,
            end_ms: window.end,
        }
    }

    pub(crate) fn of(region: &Region, zone: &TimeZone) -> Option<Self> {
        region
            .offsets
            .is_none()
            .then(|| Self::new(region.span, zone))
    }

    pub fn window(&self) -> Window {
        Window {
            start: self.start_ms,
            end: self.end_ms,
        }
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{}, {})", self.start, self.end)
    }
}

/// Adds up a run.
pub(crate) struct Account<'a> {
    order: &'a Order,
    tally: &'a Tally,
    change: &'a Change,
    changed: BTreeMap<&'a Partition, ChangedPartition>,
}

impl<'a> Account<'a> {
    pub fn new(
        order: &'a Order,
        tally: &'a Tally,
        change: &'a Change,
        receipts: &'a Receipts,
    ) -> Self {
        let plan = &order.plan;
        let unchanged = |partition: &Partition| ChangedPartition {
            partition: partition.to_string(),
            rows: 0,
            replaced: None,
            late: 0,
        };
        let mut changed = BTreeMap::new();
        for (partition, rows) in receipts.main.iter().flat_map(|receipt| &receipt.rows) {
            changed
                .entry(partition)
                .or_insert_with(|| unchanged(partition))
                .rows += rows;
        }
        let clears = |partition: &Partition| {
            let action =
                |(target, action): &(Partition, Action)| target == partition && action.clears();
            plan.actions.iter().any(action)
        };
        for (partition, rows) in plan
            .known
            .rows
            .iter()
            .filter(|(partition, rows)| *rows > 0 && clears(partition))
        {
            changed
                .entry(partition)
                .or_insert_with(|| unchanged(partition))
                .replaced = Some(*rows);
        }
        for (&index, counts) in &tally.targets {
            let target = &plan.targets[index];
            if let Some(partition) = changed
                .get_mut(&target.load.partition)
                .filter(|_| target.own.is_none())
            {
                partition.late += counts.fresh_loaded;
            }
        }
        Self {
            order,
            tally,
            change,
            changed,
        }
    }

    pub fn whole(&self, findings: &Findings, trial: bool) -> Summary {
        let plan = &self.order.plan;
        let mut summary = self.own(|target| target.own.is_some());
        for (target, counts) in self.counted().filter(|(target, _)| target.own.is_none()) {
            summary.late += counts.fresh_loaded;
            summary.dirty += counts.fresh_rejected;
            summary.dirty += if target.takes == Takes::Fresh {
                counts.diverted
            } else {
                0
            };
        }
        let displaced = plan.displaced.iter().map(|load| Displaced {
            window: Span::of(&load.region, &self.order.job.timezone),
            partition: load.partition.to_string(),
            rows: load.rows,
        });
        if let [asked] = &plan.asked[..] {
            summary.window = plan
                .by_time
                .then(|| Span::new(asked.span, &self.order.job.timezone));
            summary.partition = asked.partition.to_string();
            let elsewhere = plan
                .targets
                .iter()
                .map(|target| &target.load)
                .filter(|load| {
                    plan.by_time
                        && load.region.span.overlaps(&asked.span)
                        && load.partition != asked.partition
                });
            summary
                .notices
                .extend(elsewhere.take(Tally::SHOWN).map(|load| {
                    let window = load.region.span.describe(&self.order.job.timezone);
                    format!(
                        "{window} is already loaded into {}, and was not loaded again.",
                        load.partition
                    )
                }));
        }
        Summary {
            trial,
            dirty: summary.dirty + self.tally.untimed,
            records_read: self.tally.records,
            bytes_read: self.tally.bytes,
            ranges: self.ranges(),
            partitions: self.changed.values().cloned().collect(),
            displaced: displaced.collect(),
            lost: plan.accepted.clone(),
            first_dirty: self.tally.first_rejected.clone(),
            unmatched_paths: findings.unmatched_paths(),
            unmapped_fields: findings.unmapped_fields(),
            ..summary
        }
    }

    /// Each admitted window's own share.
    pub fn windows(&self) -> Vec<Summary> {
        let plan = &self.order.plan;
        let admitted =
            |partition: &Partition| plan.actions.iter().any(|(target, _)| target == partition);
        let asked = plan.asked.iter().enumerate();
        asked
            .filter(|(_, asked)| plan.by_time && admitted(&asked.partition))
            .map(|(index, asked)| Summary {
                window: Some(Span::new(asked.span, &self.order.job.timezone)),
                partition: asked.partition.to_string(),
                partitions: self
                    .changed
                    .get(&asked.partition)
                    .cloned()
                    .into_iter()
                    .collect(),
                ..self.own(|target| target.own == Some(index))
            })
            .collect()
    }

    fn counted(&self) -> impl Iterator<Item = (&Target, &Counts)> {
        let targets = &self.order.plan.targets;
        self.tally
            .targets
            .iter()
            .map(|(&index, counts)| (&targets[index], counts))
    }

    fn own(&self, is_own: impl Fn(&Target) -> bool) -> Summary {
        let mut counts = Counts::default();
        self.counted()
            .filter(|(target, _)| is_own(target))
            .for_each(|(_, own)| counts.add(own));
        let settled: HashMap<&str, _> = self
            .change
            .loads
            .iter()
            .map(|load| (&*load.id, load))
            .collect();
        let incomplete = self
            .order
            .plan
            .targets
            .iter()
            .filter(|target| is_own(target))
            .find_map(|target| {
                let load = settled
                    .get(&*target.load.id)
                    .copied()
                    .unwrap_or(&target.load);
                load.coverage.why_incomplete()
            });
        Summary {
            job: self.order.job.name.clone(),
            table: self.order.job.destination.table.clone(),
            complete: incomplete.is_none(),
            incomplete: incomplete.map(str::to_owned),
            rows: counts.rows,
            records: counts.found,
            filtered: counts.filtered,
            dirty: counts.dirty(),
            waiting: self.waiting(),
            ..Summary::default()
        }
    }

    fn waiting(&self) -> u64 {
        let plan = &self.order.plan;
        let replaced = plan
            .targets
            .iter()
            .filter(|target| target.takes == Takes::All);
        let ended = replaced.map(|target| &target.load).chain(&plan.displaced);
        let lost: u64 = ended
            .filter(|load| !load.closed)
            .map(|load| load.found)
            .sum();
        let gained: u64 = self.tally.targets.values().map(|counts| counts.found).sum();
        self.change
            .head
            .seen
            .saturating_sub((plan.known.found + gained).saturating_sub(lost))
    }

    fn ranges(&self) -> Vec<ReadRange> {
        let plan = &self.order.plan;
        let mut ranges: BTreeMap<KafkaPartition, ReadRange> = BTreeMap::new();
        for (partition, frontier) in self.change.head.frontier() {
            let end = plan.ends.get(&partition).copied().unwrap_or(frontier);
            ranges.insert(
                partition,
                ReadRange {
                    partition,
                    start: end,
                    end,
                    frontier,
                },
            );
        }
        for (partition, range) in plan.reads.without(&plan.witnesses).iter() {
            if let Some(read) = ranges.get_mut(&partition) {
                read.start = if read.start == read.end {
                    range.start
                } else {
                    read.start
                };
                read.end = range.end;
            }
        }
        ranges.into_values().collect()
    }
}
