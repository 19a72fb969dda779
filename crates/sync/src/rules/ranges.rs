//! Plans a load whose bounds are not both times: offsets, earliest, latest, resume, a group.
//!
//! Such a load is a set of offsets, narrowed by whichever bound is a time. It has no late records:
//! what comes after it is the next load's.

use kakehi_job::{End, Job, Mode, Start, Window};
use kakehi_kafka::{KafkaPartition, Loss, Offset, OffsetRange};
use kakehi_table::Action;

use super::frontier::{expired, readable};
use super::{
    Asked, Coverage, Gap, Head, Load, Plan, Position, Refusal, Region, Sight, Situation, Takes,
    Target,
};
use crate::{ByPartition, Offsets};

/// The span of time and the offsets that the job's bounds come to.
pub(crate) fn bounds(
    job: &Job,
    head: &Head,
    sights: &ByPartition<Sight>,
) -> Result<(Window, ByPartition<OffsetRange>), Refusal> {
    let mut span = Region::ALL_TIME;
    if let Start::Time(start) = job.source.start {
        span.start = start;
    }
    if let End::Time(end) = job.source.end {
        span.end = end;
    }
    let mut ranges = ByPartition::new();
    for (&partition, sight) in sights {
        let end = match job.source.end {
            End::Offset(end) => Offset(end).min(sight.extent.stable),
            End::Time(_) | End::Latest => sight.extent.stable,
        };
        let start = start_of(&job.source.start, job, head, partition, sight)?;
        ranges.insert(partition, OffsetRange::new(start.min(end), end));
    }
    Ok((span, ranges))
}

fn start_of(
    start: &Start,
    job: &Job,
    head: &Head,
    partition: KafkaPartition,
    sight: &Sight,
) -> Result<Offset, Refusal> {
    let first = sight.extent.first;
    Ok(match start {
        Start::Offset(offset) => Offset(*offset),
        Start::Earliest => first,
        Start::Latest => sight.extent.stable,
        Start::Time(_) => sight.start.unwrap_or(first),
        Start::Resume => head
            .position(partition)
            .map_or(first, |position| position.frontier),
        Start::Group { fallback } => match (sight.start, fallback) {
            (Some(offset), _) => offset,
            (None, Some(fallback)) => start_of(fallback, job, head, partition, sight)?,
            (None, None) => {
                return Err(Refusal::NoGroupOffset {
                    group: job.source.group.clone().unwrap_or_default(),
                    topic: job.source.topic.clone(),
                    partition,
                });
            }
        },
    })
}

pub(crate) fn plan_range(situation: &Situation<'_>) -> Result<Plan, Refusal> {
    let Situation {
        job, sights, now, ..
    } = *situation;
    let mut head = situation.head.clone();
    let mut truncated = Vec::new();
    // A load that ends at a time also takes records past the frontier.
    let open = situation.loads.iter().filter(|load| !load.closed);
    let loaded: Offsets = open.flat_map(offsets_of).collect();
    let ends: ByPartition<Offset> = loaded
        .iter()
        .map(|(partition, range)| (partition, range.end))
        .collect();
    for (partition, position) in &mut head.positions {
        let read_to = ends
            .get(partition)
            .map_or(position.frontier, |&end| end.max(position.frontier));
        let sight = sights.get(partition);
        truncated.extend(sight.and_then(|sight| sight.truncate(*partition, position, read_to)));
    }
    situation.tolerate(&truncated)?;

    let (span, ranges) = bounds(job, &head, sights)?;
    let asked = Asked::over(span, job);
    let offsets: Offsets = ranges.clone().into_iter().collect();
    let mut plan = Plan {
        asked: vec![asked.clone()],
        ends: ranges
            .iter()
            .map(|(&partition, range)| (partition, range.end))
            .collect(),
        positions: head.positions,
        now,
        ..Plan::default()
    };
    for (&partition, range) in &ranges {
        plan.positions
            .entry(partition)
            .or_insert(Position::at(range.start));
    }

    let loads = forget_truncated(situation.loads, &truncated);
    let mut own = Load::new(
        Region {
            span,
            offsets: Some(offsets),
        },
        &asked.partition,
        now,
    );
    asked.impose_on(&mut own);
    let action = match job.destination.mode {
        Mode::Append => append(&mut plan, own, &loads),
        Mode::Rebuild => rebuild(situation, &mut plan, own, &loads)?,
        Mode::Overwrite => overwrite(&mut plan, own, &loads),
    };
    plan.actions.push((asked.partition.clone(), action));
    // Offsets past a truncation will hold other records, so no load may go on claiming them.
    for (load, before) in loads.iter().zip(situation.loads) {
        let mut planned = plan
            .targets
            .iter()
            .map(|target| &target.load)
            .chain(&plan.displaced);
        if load != before && !planned.any(|other| other.id == load.id) {
            plan.shortened.push(load.clone());
        }
    }

    let gaps = expired(&plan.reads, sights);
    situation.tolerate(&gaps)?;
    let trimmed = matches!(job.source.start, Start::Time(_))
        && sights
            .values()
            .any(|sight| span.start < sight.intact_since(now));
    if trimmed && action == Action::Overwrite {
        situation.protect(&asked, 0)?;
    }
    let coverage = coverage(situation, span, trimmed || !gaps.is_empty());
    for target in plan
        .targets
        .iter_mut()
        .filter(|target| target.own.is_some())
    {
        target.load.coverage = coverage.clone();
    }
    plan.accepted = truncated.into_iter().chain(gaps).collect();
    plan.reads = plan.reads.within(&readable(situation.sights));
    plan.fresh = plan.fresh.within(&plan.reads);
    plan.check_fingerprints(sights);
    Ok(plan)
}

fn offsets_of(load: &Load) -> impl Iterator<Item = (KafkaPartition, OffsetRange)> + '_ {
    load.region.offsets.iter().flat_map(Offsets::iter)
}

fn forget_truncated(loads: &[Load], gaps: &[Gap]) -> Vec<Load> {
    let truncated = gaps.iter().filter(|gap| gap.loss == Loss::Truncated);
    let gone: Offsets = truncated
        .map(|gap| {
            (
                gap.partition,
                OffsetRange::new(gap.range.start, Offset(i64::MAX)),
            )
        })
        .collect();
    let mut loads = loads.to_vec();
    if !gone.is_empty() {
        for offsets in loads
            .iter_mut()
            .filter_map(|load| load.region.offsets.as_mut())
        {
            *offsets = offsets.without(&gone);
        }
    }
    loads
}

/// `own`, added to the ledger's entry for the same span and partition if there is one.
fn joined(own: Load, loads: &[Load]) -> Load {
    let Some(earlier) = loads.iter().find(|load| load.id == own.id) else {
        return own;
    };
    let mut load = earlier.clone();
    load.region.offsets = Some(offsets_of(earlier).chain(offsets_of(&own)).collect());
    // A later load's region may include this one's records, which it read past.
    let before: Offsets = offsets_of(earlier).collect();
    load.except
        .extend(own.except.into_iter().map(|taken| Region {
            offsets: taken.offsets.map(|offsets| offsets.without(&before)),
            ..taken
        }));
    load.except.retain(|taken| {
        taken
            .offsets
            .as_ref()
            .is_some_and(|offsets| !offsets.is_empty())
    });
    (load.marker, load.constants) = (own.marker, own.constants);
    load
}

fn append(plan: &mut Plan, mut own: Load, loads: &[Load]) -> Action {
    let span = own.region.span;
    let asked: Offsets = offsets_of(&own).collect();
    let mut done = Offsets::default();
    for load in loads.iter().filter(|load| !load.closed) {
        let shared = offsets_of(load).collect::<Offsets>().within(&asked);
        // A load that ends at a time is read again: the frontier must stop at what it left waiting.
        if load.region.span.covers(&span) && load.region.span.end == i64::MAX {
            done.extend(shared.iter());
        } else if !shared.is_empty() {
            let taken = Region {
                span: load.region.span,
                offsets: Some(shared),
            };
            if load.id != own.id {
                own.except.push(taken.clone());
            }
            plan.except.push(taken);
        }
    }
    plan.reads = asked.without(&done);
    plan.fresh = plan.reads.clone();
    own.region.offsets = Some(plan.reads.clone());
    let mut target = Target::new(joined(own, loads), Takes::Fresh, Some(0));
    target.changed = true;
    plan.targets.push(target);
    Action::Append
}

fn rebuild(
    situation: &Situation<'_>,
    plan: &mut Plan,
    own: Load,
    loads: &[Load],
) -> Result<Action, Refusal> {
    let partition = own.partition.clone();
    let asked: Offsets = offsets_of(&own).collect();
    let (sharing, elsewhere): (Vec<&Load>, _) =
        loads.iter().partition(|load| load.partition == partition);
    let shared_with = |load: &Load| {
        let meets = !load.closed && load.region.span.overlaps(&own.region.span);
        let shared = offsets_of(load).collect::<Offsets>().within(&asked);
        shared.iter().next().filter(|_| meets)
    };
    for load in elsewhere {
        if let Some((kafka_partition, range)) = shared_with(load) {
            return Err(Refusal::Overlap {
                asked: "this run".to_owned(),
                loaded: format!(
                    "{}[{kafka_partition}] at offsets {range}",
                    situation.job.source.topic
                ),
                partition: load.partition.clone(),
            });
        }
    }
    situation.expect_only(&partition, sharing.iter().map(|load| load.rows).sum())?;
    if !sharing.iter().any(|load| shared_with(load).is_some()) {
        append(plan, own, loads);
        return Ok(Action::Claim);
    }
    if sharing.iter().any(|load| load.closed) {
        return Err(Refusal::Closed(partition));
    }

    let before: Offsets = sharing.iter().flat_map(|load| offsets_of(load)).collect();
    plan.fresh = asked.without(&before);
    plan.reads = before.iter().chain(asked.iter()).collect();
    let others = sharing.iter().filter(|load| load.id != own.id);
    plan.targets = others
        .map(|&load| Target::new(load.clone(), Takes::All, None))
        .collect();
    plan.targets
        .push(Target::new(joined(own, loads), Takes::All, Some(0)));
    Ok(Action::Replace)
}

fn overwrite(plan: &mut Plan, mut own: Load, loads: &[Load]) -> Action {
    plan.reads = offsets_of(&own).collect();
    plan.fresh = plan.reads.clone();
    for load in loads.iter().filter(|load| load.partition == own.partition) {
        if !load.closed && load.region == own.region {
            own.found = load.found;
            plan.fresh = Offsets::default();
        } else {
            plan.displaced.push(load.clone());
        }
    }
    plan.targets.push(Target::new(own, Takes::All, Some(0)));
    Action::Overwrite
}

fn coverage(situation: &Situation<'_>, span: Window, lost: bool) -> Coverage {
    let held: ByPartition<Offset> = situation
        .sights
        .iter()
        .filter_map(|(&partition, sight)| {
            let wanted = match situation.job.source.end {
                End::Offset(end) => Offset(end).min(sight.extent.end),
                End::Time(_) | End::Latest => sight.extent.end,
            };
            (sight.extent.stable < wanted).then_some((partition, wanted))
        })
        .collect();
    if lost {
        Coverage::Lost
    } else if span.end != i64::MAX && span.end > situation.now {
        Coverage::Early
    } else if held.is_empty() {
        Coverage::Complete
    } else {
        Coverage::Behind(held)
    }
}
