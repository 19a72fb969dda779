//! What a run reads, and where each record goes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kakehi_job::{Job, Partition, Window};
use kakehi_kafka::Offset;
use kakehi_table::Action;
use serde::{Deserialize, Serialize};

use super::{Gap, Head, Load, Position, Refusal, Region, Resumption, Sight};
use crate::constants::constants_of;
use crate::offsets::only;
use crate::{ByPartition, Constants, Offsets};

/// Everything that planning goes by.
pub(crate) struct Situation<'a> {
    pub job: &'a Job,
    pub head: &'a Head,
    pub loads: &'a [Load],
    pub sights: &'a ByPartition<Sight>,
    /// What the table holds in each partition that the run may replace.
    pub rows: &'a BTreeMap<Partition, u64>,
    /// Read before the last stable offsets were.
    pub now: i64,
    pub accept_loss: bool,
}

/// A window that the run was asked for. A backfill asks for many.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub span: Window,
    pub partition: Partition,
    pub marker: Option<Partition>,
    pub constants: Constants,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub asked: Vec<Asked>,
    pub by_time: bool,
    /// Windows are in order and do not overlap. Of ranges, the first that holds a record takes it.
    pub targets: Vec<Target>,
    /// Records that an earlier run loaded and this one reads past.
    pub except: Vec<Region>,
    pub reads: Offsets,
    /// The part of `reads` that no run has seen.
    pub fresh: Offsets,
    /// The part of `reads` that is there only to check fingerprints.
    pub witnesses: Offsets,
    /// As in the ledger's head.
    pub swept: Offsets,
    pub actions: Vec<(Partition, Action)>,
    /// Loads that an overwrite ends.
    pub displaced: Vec<Load>,
    /// Other ranges that lose the offsets which a truncation took.
    pub shortened: Vec<Load>,
    /// As they will be after the run, but for new fingerprints.
    pub positions: ByPartition<Position>,
    /// For a range: its ends, where the frontier goes unless a record before them is left waiting.
    pub ends: ByPartition<Offset>,
    pub accepted: Vec<Gap>,
    pub known: Known,
    /// How far a backfill has come after the run.
    pub backfill: Option<Resumption>,
    pub now: i64,
}

/// What the ledger and the table said before the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Known {
    /// The records of all the open loads.
    pub found: u64,
    /// Those of the asked partitions that the job had loaded before.
    pub partitions: BTreeSet<Partition>,
    /// The rows that the run's own partitions held, where it may replace them.
    pub rows: Vec<(Partition, u64)>,
}

/// A load that the run may add records to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    /// With the counts from before the run, and the region and coverage from after it.
    pub load: Load,
    pub takes: Takes,
    /// The asked window that it is part of. The fresh records of the other targets are late.
    pub own: Option<usize>,
    /// Whether the ledger's entry must be saved even if no record comes.
    pub changed: bool,
    pub divert: Option<Divert>,
    /// Whether its partition had rows, so that finding it empty means that it has vanished.
    pub expects_rows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Takes {
    /// Every record of its region, in place of any that it had.
    All,
    /// The records that no run has seen.
    Fresh,
}

/// Why records go to the dirty store without being parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Divert {
    NoTimestamp,
    Sealed,
    Vanished,
    Policy,
}

impl Divert {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoTimestamp => "it has no timestamp, so it belongs to no window",
            Self::Sealed => "it came late, and its window is sealed",
            Self::Vanished => "it came late, and its window's partition is gone from the table",
            Self::Policy => "it came late, and the job says late = \"dirty\"",
        }
    }
}

impl Target {
    pub fn new(load: Load, takes: Takes, own: Option<usize>) -> Self {
        Self {
            load,
            takes,
            own,
            changed: takes == Takes::All,
            divert: None,
            expects_rows: false,
        }
    }
}

impl Plan {
    /// Also reads the record that each fingerprint was taken from, where it is still in the log.
    pub(super) fn check_fingerprints(&mut self, sights: &ByPartition<Sight>) {
        for (&partition, sight) in sights {
            let saved = self.positions.get(&partition);
            if let Some(fingerprint) = saved.and_then(|position| position.fingerprint)
                && sight.extent.readable().contains(fingerprint.offset)
                && !self.reads.contains(partition, fingerprint.offset)
            {
                self.witnesses.add(partition, only(fingerprint.offset));
            }
        }
        self.reads.extend(self.witnesses.iter());
    }
}

/// The rows that the job has put into each partition.
pub(crate) fn known_rows(loads: &[Load]) -> HashMap<&Partition, u64> {
    let mut rows = HashMap::new();
    for load in loads {
        *rows.entry(&load.partition).or_default() += load.rows;
    }
    rows
}

impl Situation<'_> {
    pub fn known(&self, plan: &Plan) -> Known {
        let asked: BTreeSet<&Partition> = plan.asked.iter().map(|asked| &asked.partition).collect();
        let partitions = self.loads.iter().map(|load| &load.partition);
        Known {
            found: self
                .loads
                .iter()
                .filter(|load| !load.closed)
                .map(|load| load.found)
                .sum(),
            partitions: partitions
                .filter(|partition| asked.contains(partition))
                .cloned()
                .collect(),
            rows: self.rows.clone().into_iter().collect(),
        }
    }

    pub(super) fn describe(&self, span: Window) -> String {
        span.describe(&self.job.timezone)
    }

    pub(super) fn tolerate(&self, gaps: &[Gap]) -> Result<(), Refusal> {
        if gaps.is_empty() || self.accept_loss {
            return Ok(());
        }
        Err(Refusal::Gone {
            topic: self.job.source.topic.clone(),
            gaps: gaps.to_vec(),
        })
    }

    /// The rows of a partition that are not among those `known`, as a refusal.
    pub(super) fn expect_only(&self, partition: &Partition, known: u64) -> Result<(), Refusal> {
        match self.rows.get(partition) {
            Some(&rows) if rows > known => Err(Refusal::ForeignRows {
                partition: partition.clone(),
                rows,
                known,
            }),
            _ => Ok(()),
        }
    }

    /// For a window that reaches back past retention: rows other than those `known` to come from
    /// records still in the log must not be replaced.
    pub(super) fn protect(&self, asked: &Asked, known: u64) -> Result<(), Refusal> {
        match self.rows.get(&asked.partition) {
            Some(&rows) if rows > known && !self.accept_loss => Err(Refusal::BeforeRetention {
                topic: self.job.source.topic.clone(),
                window: self.describe(asked.span),
                partition: asked.partition.clone(),
                rows,
            }),
            _ => Ok(()),
        }
    }
}

impl Asked {
    /// The job's window, when both of its bounds are times.
    pub fn of(job: &Job) -> Option<Self> {
        job.window().map(|span| Self::over(span, job))
    }

    pub fn over(span: Window, job: &Job) -> Self {
        Self {
            span,
            partition: job.destination.partition.clone(),
            marker: job.destination.marker.clone(),
            constants: constants_of(job),
        }
    }

    pub(super) fn impose_on(&self, load: &mut Load) {
        load.marker.clone_from(&self.marker);
        load.constants.clone_from(&self.constants);
    }
}
