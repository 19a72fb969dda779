//! Plans the load of time windows.

use std::collections::{BTreeMap, HashSet};

use kakehi_job::{Late, Mode, Partition, Window, describe_time};
use kakehi_table::Action;

use super::frontier::{Advance, expired, readable};
use super::notes::hull;
use super::{
    Asked, Coverage, Divert, Gap, Load, Note, Plan, Refusal, Region, Situation, Takes, Target,
    known_rows,
};
use crate::Offsets;

/// The span whose notes [`plan_windows`] needs.
pub(crate) fn reach(mode: Mode, asked: &[Asked], loads: &[Load]) -> Option<Window> {
    let spans: HashSet<Window> = asked.iter().map(|asked| asked.span).collect();
    let rebuilt: HashSet<&Partition> = loads
        .iter()
        .filter(|load| mode == Mode::Rebuild && spans.contains(&load.region.span))
        .map(|load| &load.partition)
        .collect();
    let sharing = loads
        .iter()
        .filter(|load| rebuilt.contains(&load.partition));
    sharing
        .map(|load| load.region.span)
        .chain(spans)
        .reduce(hull)
}

/// `asked` is in order, with no overlap. A window that cannot be loaded is left out of the plan
/// and returned with the reason, so that a backfill can go on with the others.
pub(crate) fn plan_windows(
    situation: &Situation<'_>,
    asked: &[Asked],
    notes: &[Note],
) -> Result<(Plan, Vec<(usize, Refusal)>), Refusal> {
    let mut read_before = situation.head.positions.keys();
    if let Some(&partition) = read_before.find(|read| !situation.sights.contains_key(read)) {
        let topic = situation.job.source.topic.clone();
        return Err(Refusal::PartitionLeftOut { topic, partition });
    }
    let from = asked.first().map_or(i64::MAX, |first| first.span.start);
    let planner = Planner {
        situation,
        asked,
        notes,
        advance: Advance::new(situation, from),
    };
    situation.tolerate(&planner.advance.gaps)?;

    let mut groups: BTreeMap<&Partition, Vec<usize>> = BTreeMap::new();
    for (index, window) in asked.iter().enumerate() {
        groups.entry(&window.partition).or_default().push(index);
    }
    let mut plan = Plan {
        asked: asked.to_vec(),
        by_time: true,
        swept: situation.head.swept.clone(),
        reads: planner.advance.fresh.clone(),
        fresh: planner.advance.fresh.clone(),
        positions: planner.advance.positions.clone(),
        accepted: planner.advance.gaps.clone(),
        now: situation.now,
        ..Plan::default()
    };
    let mut refused = Vec::new();
    for (partition, group) in groups {
        match planner.admit(partition, &group) {
            Ok(admitted) => {
                plan.actions.push((partition.clone(), admitted.action));
                plan.targets.extend(admitted.targets);
                plan.displaced
                    .extend(admitted.displaced.into_iter().cloned());
                plan.reads.extend(admitted.noted.iter());
                plan.accepted.extend(admitted.gaps);
            }
            Err(refusal) => refused.extend(group.into_iter().map(|index| (index, refusal.clone()))),
        }
    }
    planner.add_top_ups(&mut plan);
    plan.check_fingerprints(situation.sights);
    refused.sort_by_key(|(index, _)| *index);
    Ok((plan, refused))
}

struct Planner<'a> {
    situation: &'a Situation<'a>,
    asked: &'a [Asked],
    notes: &'a [Note],
    advance: Advance,
}

/// What the run does for the asked windows of one table partition.
struct Admitted<'a> {
    action: Action,
    targets: Vec<Target>,
    displaced: Vec<&'a Load>,
    noted: Offsets,
    gaps: Vec<Gap>,
}

impl<'a> Planner<'a> {
    fn admit(&self, partition: &Partition, group: &[usize]) -> Result<Admitted<'a>, Refusal> {
        let mut admitted = Admitted {
            action: Action::Append,
            targets: Vec::new(),
            displaced: Vec::new(),
            noted: Offsets::default(),
            gaps: Vec::new(),
        };
        for &index in group {
            self.refuse_sealed(&Region::window(self.asked[index].span))?;
        }
        match self.situation.job.destination.mode {
            Mode::Append => group
                .iter()
                .for_each(|&index| self.append(index, &mut admitted)),
            Mode::Rebuild => self.rebuild(partition, group, &mut admitted)?,
            Mode::Overwrite => self.overwrite(group[0], &mut admitted)?,
        }

        let readable = readable(self.situation.sights);
        for target in admitted
            .targets
            .iter_mut()
            .filter(|target| target.takes == Takes::All)
        {
            let span = target.load.region.span;
            let notes = self.notes.iter().filter(|note| note.span.overlaps(&span));
            let noted: Offsets = notes.flat_map(|note| note.offsets.iter()).collect();
            let gaps = expired(&noted, self.situation.sights);
            target.load.coverage = if gaps.is_empty() {
                self.coverage(span)
            } else {
                Coverage::Lost
            };
            admitted.gaps.extend(gaps);
            admitted.noted.extend(noted.within(&readable).iter());
        }
        self.situation.tolerate(&admitted.gaps)?;
        Ok(admitted)
    }

    /// The parts of the window that no load covers become loads of their own.
    fn append(&self, index: usize, admitted: &mut Admitted<'a>) {
        let asked = &self.asked[index];
        let mut covered: Vec<&Load> = self.overlapping(asked.span).collect();
        covered.sort_by_key(|load| load.region.span);
        let mut start = asked.span.start;
        let mut uncovered = |start, end| {
            if start < end {
                admitted
                    .targets
                    .push(self.first_load(index, Window { start, end }));
            }
        };
        for load in covered {
            uncovered(start, load.region.span.start);
            start = load.region.span.end;
        }
        uncovered(start, asked.span.end);
    }

    fn rebuild(
        &self,
        partition: &Partition,
        group: &[usize],
        admitted: &mut Admitted<'a>,
    ) -> Result<(), Refusal> {
        let sharing: Vec<&Load> = self.sharing(partition).collect();
        let known = sharing.iter().map(|load| load.rows).sum();
        admitted.action = Action::Claim;
        for &index in group {
            let asked = &self.asked[index];
            match self.overlapping(asked.span).next() {
                None => admitted.targets.push(self.first_load(index, asked.span)),
                Some(load) if is_rerun(asked, load) => admitted.action = Action::Replace,
                Some(load) => {
                    return Err(Refusal::Overlap {
                        asked: format!("the window {}", self.situation.describe(asked.span)),
                        loaded: self.situation.describe(load.region.span),
                        partition: load.partition.clone(),
                    });
                }
            }
            self.protect(asked, known)?;
        }
        self.situation.expect_only(partition, known)?;
        if admitted.action == Action::Claim {
            return Ok(());
        }
        for load in sharing {
            if load.closed {
                return Err(Refusal::Closed(partition.clone()));
            }
            self.refuse_sealed(&load.region)?;
            let own = group
                .iter()
                .copied()
                .find(|&index| is_rerun(&self.asked[index], load));
            admitted.targets.push(self.reload(load, own));
        }
        Ok(())
    }

    fn overwrite(&self, index: usize, admitted: &mut Admitted<'a>) -> Result<(), Refusal> {
        let asked = &self.asked[index];
        let earlier = self
            .overlapping(asked.span)
            .find(|load| is_rerun(asked, load));
        self.protect(asked, earlier.map_or(0, |load| load.rows))?;
        admitted.action = Action::Overwrite;
        admitted.targets.push(match earlier {
            Some(load) => self.reload(load, Some(index)),
            None => self.first_load(index, asked.span),
        });
        let elsewhere = self
            .overlapping(asked.span)
            .filter(|load| load.partition != asked.partition);
        let ended = self.sharing(&asked.partition).chain(elsewhere);
        admitted.displaced = ended.filter(|&load| Some(load) != earlier).collect();
        Ok(())
    }

    /// Every other loaded window takes the fresh records that belong to it.
    fn add_top_ups(&self, plan: &mut Plan) {
        let Situation {
            job, head, loads, ..
        } = self.situation;
        let reloaded = plan.targets.iter().map(|target| &target.load);
        let dealt_with: HashSet<String> = reloaded
            .chain(&plan.displaced)
            .map(|load| load.id.clone())
            .collect();
        let admitted: HashSet<&Partition> = plan
            .actions
            .iter()
            .map(|(partition, _)| partition)
            .collect();
        let known = known_rows(loads);
        for load in loads
            .iter()
            .filter(|load| !load.closed && !dealt_with.contains(&load.id))
        {
            let span = load.region.span;
            let own = admitted.contains(&load.partition).then(|| {
                let is_part =
                    |asked: &Asked| asked.partition == load.partition && asked.span.overlaps(&span);
                self.asked.iter().position(is_part)
            });
            let mut target = Target::new(load.clone(), Takes::Fresh, own.flatten());
            target.expects_rows = known[&load.partition] > 0;
            target.load.coverage = match &load.coverage {
                Coverage::Early => self.coverage(span),
                Coverage::Complete if target.own.is_some() => self.advance.coverage(false),
                Coverage::Behind(_) if span.start < self.advance.intact_since => Coverage::Lost,
                Coverage::Behind(marks) => self.advance.behind(marks.clone()),
                settled => settled.clone(),
            };
            target.changed = target.load.coverage != load.coverage;
            let was_finished = matches!(load.coverage, Coverage::Complete | Coverage::Lost);
            if head.has_sealed(&load.region) {
                target.divert = Some(Divert::Sealed);
            } else if job.destination.late == Late::Dirty && was_finished {
                target.divert = Some(Divert::Policy);
            }
            plan.targets.push(target);
        }
        plan.targets.sort_by_key(|target| target.load.region.span);
    }

    fn coverage(&self, span: Window) -> Coverage {
        if span.start < self.advance.intact_since {
            Coverage::Lost
        } else if span.end > self.situation.now {
            Coverage::Early
        } else {
            let after_stop = self
                .asked
                .last()
                .is_none_or(|last| span.end > last.span.end);
            self.advance.coverage(after_stop)
        }
    }

    fn first_load(&self, index: usize, span: Window) -> Target {
        let load = Load::new(
            Region::window(span),
            &self.asked[index].partition,
            self.situation.now,
        );
        self.reload(&load, Some(index))
    }

    fn reload(&self, load: &Load, own: Option<usize>) -> Target {
        let mut target = Target::new(load.clone(), Takes::All, own);
        if let Some(index) = own {
            self.asked[index].impose_on(&mut target.load);
        }
        target
    }

    fn protect(&self, asked: &Asked, known: u64) -> Result<(), Refusal> {
        if asked.span.start >= self.advance.intact_since {
            return Ok(());
        }
        self.situation.protect(asked, known)
    }

    fn refuse_sealed(&self, region: &Region) -> Result<(), Refusal> {
        let Situation { job, head, .. } = self.situation;
        match head.open_from() {
            Some(before) if head.has_sealed(region) => Err(Refusal::Sealed {
                window: self.situation.describe(region.span),
                before: describe_time(before, &job.timezone),
            }),
            _ => Ok(()),
        }
    }

    fn overlapping(&self, span: Window) -> impl Iterator<Item = &'a Load> + use<'a> {
        let loads = self.situation.loads.iter();
        loads.filter(move |load| !load.closed && load.region.span.overlaps(&span))
    }

    fn sharing(&self, partition: &Partition) -> impl Iterator<Item = &'a Load> {
        self.situation
            .loads
            .iter()
            .filter(move |load| load.partition == *partition)
    }
}

fn is_rerun(asked: &Asked, load: &Load) -> bool {
    asked.span == load.region.span && asked.partition == load.partition
}
