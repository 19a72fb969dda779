//! Which records a verdict is about.

use std::collections::HashSet;

use kakehi_extract::Record;
use kakehi_job::{Job, TableSchema};

use super::Verdict;
use crate::rules::Head;
use crate::{Load, Region};

/// What is recounted.
pub(super) struct Scope {
    pub job: Job,
    pub schema: TableSchema,
    pub loads: Vec<Load>,
    /// Loads whose rows lie in the same partition and are left out of the comparison.
    pub others: Vec<Load>,
    pub by_partition: bool,
    pub dirty: HashSet<(i32, i64)>,
    pub head: Head,
}

impl Scope {
    /// Keeps the loads that must be counted. Where rows do not say which record they came from,
    /// that is every load of the partition.
    pub fn narrow(&mut self, verdict: &mut Verdict) {
        let partition = &self.job.destination.partition;
        self.loads.retain(|load| load.partition == *partition);
        if let Some(window) = self.job.window() {
            let is_inside =
                |load: &Load| load.region.offsets.is_none() && window.covers(&load.region.span);
            let (inside, others): (Vec<Load>, _) = std::mem::take(&mut self.loads)
                .into_iter()
                .partition(is_inside);
            let mut own = Load::new(Region::window(window), partition, 0);
            own.purged = inside.iter().map(|load| load.purged).sum();
            self.loads.push(own);
            if self.by_partition {
                self.others = others;
            } else {
                verdict.other_windows = others.len();
                self.loads.extend(others);
            }
        }
        verdict.purged = self.loads.iter().map(|load| load.purged).sum();
        self.loads.sort_by_key(|load| load.region.span);
    }

    pub fn holds(&self, record: &Record<'_>) -> bool {
        any_holds(&self.loads, record)
    }

    pub fn partition_of(&self, kafka_partition: i32) -> i32 {
        if self.by_partition {
            kafka_partition
        } else {
            0
        }
    }
}

/// `loads` are in the order of their spans, so the latest to start is the likeliest.
pub(super) fn any_holds(loads: &[Load], record: &Record<'_>) -> bool {
    let begun = loads.partition_point(|load| {
        record
            .timestamp
            .is_none_or(|time| load.region.span.start <= time)
    });
    loads[..begun].iter().rev().any(|load| load.holds(record))
}
