//! Asks the brokers what planning needs to know.

use std::time::{Duration, Instant};

use kakehi_extract::Record;
use kakehi_job::{Job, Seek, Start, Window};
use kakehi_kafka::{Extent, KafkaPartition, Offset, OffsetRange};

use crate::log::place_of;
use crate::rules::{Head, Sight};
use crate::{ByPartition, Log, Offsets, Refusal, Result};

/// A busy transactional producer always has a transaction open, but not the same one for long.
const TRANSACTION_WAIT: Duration = Duration::from_secs(1);
const PROBE_OFFSETS: i64 = 16;
const PROBE_MEMORY: usize = 16 << 20;
/// How many offsets past a stop must bear it out.
const STOP_OFFSETS: i64 = 200;

/// `window` is that of a job with time bounds; a backfill gives the span of all its windows.
pub(crate) fn survey(
    log: &dyn Log,
    job: &Job,
    head: &Head,
    window: Option<Window>,
    now: i64,
) -> Result<ByPartition<Sight>> {
    let partitions = chosen_partitions(log, job)?;
    // These come first: a look-up with no answer then means that nothing below them is that new.
    let extents = settled_extents(log, &partitions)?;
    let unasked = |extent| Sight {
        extent,
        start: None,
        oldest: None,
        stop: None,
    };
    let mut survey = Survey {
        log,
        seek: job.source.seek,
        sights: extents
            .into_iter()
            .map(|(partition, extent)| (partition, unasked(extent)))
            .collect(),
    };

    match (window, &job.source.start) {
        (Some(window), _) => {
            let unknown = survey.those(|partition, sight| {
                head.position(partition).is_none_or(|position| {
                    window.start < position.since || position.frontier < sight.extent.first
                })
            });
            survey.find_start(&unknown, window.start)?;
            let lateness = job
                .source
                .max_lateness
                .map(|lateness| lateness.as_millis() as i64);
            if let Some(stop) = lateness.map(|lateness| window.end.saturating_add(lateness))
                && stop <= now
                && job.source.seek == Seek::LookUp
            {
                survey.find_stop(&partitions, stop, window.end)?;
            }
        }
        (None, &Start::Time(start)) => survey.find_start(&partitions, start)?,
        (None, Start::Group { .. }) => {
            let group = job.source.group.as_deref().unwrap_or_default();
            let offsets = log.group_offsets(group, &partitions)?;
            survey.fill(&offsets, |sight, &offset| sight.start = offset);
        }
        (None, _) => {}
    }
    Ok(survey.sights)
}

fn chosen_partitions(log: &dyn Log, job: &Job) -> Result<Vec<KafkaPartition>> {
    let all = log.partitions()?;
    let Some(chosen) = &job.source.partitions else {
        return Ok(all);
    };
    let chosen: Vec<KafkaPartition> = chosen.iter().copied().map(KafkaPartition).collect();
    match chosen.iter().find(|partition| !all.contains(partition)) {
        None => Ok(chosen),
        Some(&partition) => Err(Refusal::NoSuchPartition {
            topic: job.source.topic.clone(),
            partition,
            count: all.len(),
        }
        .into()),
    }
}

/// Gives the transactions that are open now a moment to end. `end` stays the high watermark first
/// seen, so that transactions begun later do not make the window look incomplete.
fn settled_extents(log: &dyn Log, partitions: &[KafkaPartition]) -> Result<ByPartition<Extent>> {
    let mut extents = log.extents(partitions)?;
    let began = Instant::now();
    loop {
        let held = extents
            .iter()
            .filter(|(_, extent)| extent.stable < extent.end);
        let held: Vec<KafkaPartition> = held.map(|(&partition, _)| partition).collect();
        if held.is_empty() || began.elapsed() >= log.patience().min(TRANSACTION_WAIT) {
            return Ok(extents);
        }
        std::thread::sleep(TRANSACTION_WAIT / 10);
        for (partition, newer) in log.extents(&held)? {
            extents.entry(partition).and_modify(|extent| {
                extent.stable = newer.stable;
                extent.end = extent.end.max(newer.stable);
            });
        }
    }
}

struct Survey<'a> {
    log: &'a dyn Log,
    seek: Seek,
    sights: ByPartition<Sight>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Oldest,
    Newest,
}

impl Survey<'_> {
    fn those(&self, test: impl Fn(KafkaPartition, &Sight) -> bool) -> Vec<KafkaPartition> {
        let passing = self
            .sights
            .iter()
            .filter(|&(&partition, sight)| test(partition, sight));
        passing.map(|(&partition, _)| partition).collect()
    }

    fn fill<T>(&mut self, answers: &ByPartition<T>, set: impl Fn(&mut Sight, &T)) {
        for (partition, answer) in answers {
            self.sights
                .entry(*partition)
                .and_modify(|sight| set(sight, answer));
        }
    }

    fn find_start(&mut self, partitions: &[KafkaPartition], time: i64) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        if self.seek == Seek::LookUp {
            let answers = self.log.look_up(partitions, time)?;
            self.fill(&answers, |sight, answer| {
                let Extent { first, stable, .. } = sight.extent;
                sight.start = Some(answer.unwrap_or(stable).min(stable).max(first));
            });
            // The brokers also have no answer for records that carry no timestamp.
            let unanswered = self.those(|partition, _| answers.get(&partition) == Some(&None));
            let newest = self.edge(unanswered, Edge::Newest)?;
            self.fill(&newest, |sight, time| {
                sight.start = sight.start.filter(|_| time.is_some())
            });
        }
        let is_trimmed = |partition: &KafkaPartition| {
            self.sights
                .get(partition)
                .is_some_and(|sight| sight.extent.first > Offset(0))
        };
        let trimmed = partitions.iter().copied().filter(is_trimmed).collect();
        let oldest = self.edge(trimmed, Edge::Oldest)?;
        self.fill(&oldest, |sight, &time| sight.oldest = time);
        Ok(())
    }

    /// The first record stamped `time` or later ends the read, unless the records after it show
    /// that its own stamp is the odd one.
    fn find_stop(&mut self, partitions: &[KafkaPartition], time: i64, end: i64) -> Result<()> {
        let answers = self.log.look_up(partitions, time)?;
        self.fill(&answers, |sight, &answer| sight.stop = answer);
        let after_stop = |(&partition, sight): (&KafkaPartition, &Sight)| {
            let stop = sight.stop?;
            let end = Offset(stop.0 + STOP_OFFSETS).min(sight.extent.stable);
            Some((partition, OffsetRange::new(stop, end)))
        };
        let offsets: Offsets = self.sights.iter().filter_map(after_stop).collect();
        let mut doubtful = ByPartition::new();
        self.log
            .read(&offsets, PROBE_MEMORY, &mut |record: &Record<'_>| {
                if record.timestamp.is_some_and(|time| time < end) {
                    doubtful.insert(place_of(record).0, ());
                }
            })?;
        self.fill(&doubtful, |sight, ()| sight.stop = None);
        Ok(())
    }

    /// The timestamp of the record at that edge of each partition that has any record.
    fn edge(
        &self,
        mut partitions: Vec<KafkaPartition>,
        edge: Edge,
    ) -> Result<ByPartition<Option<i64>>> {
        let mut times = ByPartition::new();
        let mut reach = PROBE_OFFSETS;
        while !partitions.is_empty() {
            let near_edge = |partition: &KafkaPartition| {
                let OffsetRange { start, end } = self.sights.get(partition)?.extent.readable();
                let range = match edge {
                    Edge::Oldest => {
                        OffsetRange::new(start, Offset(start.0.saturating_add(reach)).min(end))
                    }
                    Edge::Newest => OffsetRange::new(Offset(end.0 - reach).max(start), end),
                };
                Some((*partition, range))
            };
            let offsets: Offsets = partitions.iter().filter_map(near_edge).collect();
            self.log
                .read(&offsets, PROBE_MEMORY, &mut |record: &Record<'_>| {
                    let time = times.entry(place_of(record).0).or_insert(record.timestamp);
                    if edge == Edge::Newest {
                        *time = record.timestamp;
                    }
                })?;
            // Markers, aborted records and compaction can fill any number of offsets.
            partitions.retain(|partition| {
                let sight = self.sights.get(partition);
                !times.contains_key(partition)
                    && sight.is_some_and(|sight| sight.extent.readable().len() > reach as u64)
            });
            reach = reach.saturating_mul(64);
        }
        Ok(times)
    }
}
