//! Judges what the shards found, and says how the ledger changes once it is committed.

use std::collections::BTreeMap;

use kakehi_job::{DirtyLimit, Job, Partition};
use serde::{Deserialize, Serialize};

use super::{Counts, Coverage, Head, Load, Note, Plan, Refusal, Takes, Tally, Target};

/// The ledger after a commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Change {
    pub head: Head,
    /// The ids of loads that end. They go first.
    pub ended: Vec<String>,
    /// New or changed.
    pub loads: Vec<Load>,
    pub notes: Vec<Note>,
    /// Those of the loads that are complete now.
    pub markers: Vec<Partition>,
}

pub(crate) fn settle(
    job: &Job,
    head: &Head,
    plan: &Plan,
    tally: &Tally,
    accept_loss: bool,
) -> Result<Change, Refusal> {
    let shrunk = shrunk(job, plan, tally);
    if let Some(refusal) = shrunk.values().next().filter(|_| !accept_loss) {
        return Err(refusal.clone());
    }
    let mut own = vec![(Counts::default(), 0); plan.asked.len()];
    for (index, target) in plan.targets.iter().enumerate() {
        if let Some(asked) = target.own {
            own[asked].0.add(&tally.of(index));
            own[asked].1 += target.excused();
        }
    }
    for (counts, excused) in own {
        check_budget(job, &counts, excused, tally, true)?;
    }

    let mut change = Change {
        head: advanced(head, plan, tally),
        ended: plan.displaced.iter().map(|load| load.id.clone()).collect(),
        loads: plan.shortened.clone(),
        notes: tally.notes.clone(),
        markers: Vec::new(),
    };
    for (index, target) in plan.targets.iter().enumerate() {
        let counts = tally.of(index);
        if !target.changed && counts.found == 0 {
            continue;
        }
        let mut load = updated(target, &counts, plan.now);
        if shrunk.contains_key(&load.partition) && counts.old < target.load.found {
            load.coverage = Coverage::Lost;
        }
        if load.coverage == Coverage::Complete {
            change.markers.extend(load.marker.take());
        }
        change.loads.push(load);
    }
    Ok(change)
}

impl Change {
    /// Accounts for rows of those partitions that were staged once and are gone for good.
    pub fn lose(&mut self, partitions: &[&Partition], mut rows: u64) {
        self.markers.clear();
        // With no row left, the commit may not be made at all.
        self.head.marked = 0;
        for load in &mut self.loads {
            if partitions
                .iter()
                .any(|partition| partition.starts_with(&load.partition))
            {
                let lost = rows.min(load.rows);
                load.rows -= lost;
                rows -= lost;
                load.coverage = Coverage::Lost;
            }
        }
    }
}

impl Target {
    /// How many of its dirty records the budget does not pay for.
    pub fn excused(&self) -> u64 {
        match self.takes {
            Takes::All => self.load.excused,
            Takes::Fresh => 0,
        }
    }
}

/// Until the read is `finished`, only a limit by count can be judged.
pub(crate) fn check_budget(
    job: &Job,
    counts: &Counts,
    excused: u64,
    tally: &Tally,
    finished: bool,
) -> Result<(), Refusal> {
    let dirty = counts.rejected.saturating_sub(excused);
    let limit = match job.dirty.limit {
        DirtyLimit::Records(most) if dirty > most => most.to_string(),
        DirtyLimit::Fraction(most) if finished && dirty as f64 / counts.found as f64 > most => {
            format!("a fraction of {most}")
        }
        _ => return Ok(()),
    };
    Err(Refusal::TooDirty {
        dirty,
        found: counts.found,
        limit,
        stopped_early: !finished,
        first: tally.first_rejected.clone(),
    })
}

/// The partitions being replaced for which Kafka holds fewer of the records than were loaded.
fn shrunk<'a>(job: &Job, plan: &'a Plan, tally: &Tally) -> BTreeMap<&'a Partition, Refusal> {
    let mut sums: BTreeMap<&Partition, (u64, u64)> = BTreeMap::new();
    for (index, target) in plan.targets.iter().enumerate() {
        if target.takes == Takes::All && target.load.found > 0 {
            let (loaded, found) = sums.entry(&target.load.partition).or_default();
            *loaded += target.load.found;
            *found += tally.of(index).old;
        }
    }
    let fewer = sums
        .into_iter()
        .filter(|(_, (loaded, found))| found < loaded);
    fewer
        .map(|(partition, (loaded, found))| {
            let refusal = Refusal::Fewer {
                topic: job.source.topic.clone(),
                partition: partition.clone(),
                loaded,
                found,
            };
            (partition, refusal)
        })
        .collect()
}

fn advanced(before: &Head, plan: &Plan, tally: &Tally) -> Head {
    let mut head = before.clone();
    head.number += 1;
    head.by_time = Some(plan.by_time);
    head.backfill = plan.backfill;
    head.seen += tally.seen;
    head.gaps.extend(plan.accepted.iter().cloned());
    head.positions = plan.positions.clone();
    for (partition, position) in &mut head.positions {
        if let Some(&end) = plan.ends.get(partition) {
            let reached = tally
                .first_waiting
                .get(partition)
                .map_or(end, |&waiting| waiting.min(end));
            position.frontier = position.frontier.max(reached);
        }
        let fingerprints = [
            position.fingerprint,
            tally.fingerprints.get(partition).copied(),
        ];
        position.fingerprint = fingerprints
            .into_iter()
            .flatten()
            .max_by_key(|print| print.offset);
    }
    head
}

fn updated(target: &Target, counts: &Counts, now: i64) -> Load {
    let mut load = target.load.clone();
    if target.takes == Takes::All {
        (load.found, load.rows, load.dirty, load.purged) = (0, 0, 0, 0);
        load.loaded_at = now;
    }
    load.found += counts.found;
    load.rows += counts.rows;
    load.dirty += counts.dirty();
    if target.own.is_none() {
        load.late += counts.fresh_loaded;
        load.excused += counts.fresh_rejected;
    }
    load.excused = (load.excused + counts.diverted).min(load.dirty + load.purged);
    load
}
