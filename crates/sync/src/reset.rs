//! Changes to the ledger that users ask for: sealing old windows, and starting afresh.

use kakehi_extract::Record;
use kakehi_job::{Job, Mode, Window};
use kakehi_kafka::OffsetRange;
use kakehi_state::Store;
use serde::Serialize;

use crate::log::place_of;
use crate::offsets::only;
use crate::pace::Budget;
use crate::rules::{Fingerprint, Head, Position};
use crate::survey::survey;
use crate::{Engine, Error, Load, Offsets, Refusal, Result};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Reset {
    /// Loads whose rows stay, and that are never topped up or rerun.
    pub closed: usize,
    /// Loads that the ledger no longer knows. Their rows, if the table has them, stay too.
    pub forgotten: usize,
}

impl Engine {
    /// Ends reruns and top-ups of the windows that start before `before`. Returns how many of those
    /// are loaded.
    pub async fn seal(&self, store: &Store, job: &Job, before: i64) -> Result<usize> {
        self.with_ledger(store, job, async |book| {
            let sealed = &mut book.saved.head.sealed_before;
            *sealed = (*sealed).max(Some(before));
            book.save().await?;
            let loads = book.loads().await?;
            Ok(loads
                .iter()
                .filter(|load| book.saved.head.has_sealed(&load.region))
                .count())
        })
        .await
    }

    /// Forgets the topic and every offset. Windows before `from` are closed.
    pub async fn reset(&self, store: &Store, job: &Job, from: Option<i64>) -> Result<Reset> {
        self.locked(store, job, async |book| {
            match self.recover(book, job).await {
                Err(Error::Refused(Refusal::OtherTable(_))) => book.saved.intent = None,
                recovered => recovered?,
            }
            let before = book.saved.head.clone();
            let table = self.warehouse.open(&job.destination.table).await?;
            let in_table = match &table {
                Some(table) => table.commit_number(&job.name).await?,
                None => 0,
            };
            let appends = job.destination.mode == Mode::Append;
            if appends && from.is_none() && in_table > before.number {
                return Err(Refusal::ResetNeedsTime.into());
            }
            let mut head = Head {
                table: table.and_then(|table| table.id()),
                number: before.number.max(in_table),
                marked: in_table,
                ..before.afresh()
            };
            let same_table = head.table.is_some() && head.table == before.table;
            // The rows are all still there, and their records can be read again.
            let same_rows =
                same_table && in_table >= before.marked && self.is_same_log(job, &before).await?;
            let could_repeat = appends && same_rows;
            let by_range = job.window().is_none();
            let keeps_ranges = could_repeat && by_range && before.by_time == Some(false);

            let stays = |load: &Load| {
                let ended = |from| load.region.offsets.is_some() || load.region.span.end <= from;
                same_table && (load.closed || keeps_ranges || from.is_some_and(ended))
            };
            let (mut kept, forgotten): (Vec<Load>, Vec<Load>) =
                book.loads().await?.into_iter().partition(stays);
            let filled = forgotten.iter().filter(|load| load.found > 0).count();
            if could_repeat && filled > 0 {
                return Err(Refusal::WouldRepeat(filled).into());
            }
            for load in kept.iter_mut().filter(|load| !load.closed && !keeps_ranges) {
                load.closed = true;
                load.id = format!("{} closed after {}", load.id, before.number);
            }
            let windows = kept.iter().filter(|load| load.region.offsets.is_none());
            head.closed_before = windows.map(|load| load.region.span.end).chain(from).max();
            if let Some(from) = from.filter(|_| by_range) {
                self.resume_at(job, &mut head, from).await?;
            }
            if same_rows {
                let read = before
                    .positions
                    .iter()
                    .filter(|_| before.by_time == Some(true));
                let read = read
                    .map(|(&partition, at)| (partition, OffsetRange::new(at.floor, at.frontier)));
                head.swept = before.swept.iter().chain(read).collect();
            }
            if keeps_ranges {
                (head.source, head.by_time) = (before.source, before.by_time);
            }
            self.discard_staged(book, job).await?;
            let reset = Reset {
                closed: kept.len(),
                forgotten: forgotten.len(),
            };
            book.start_over(head, kept).await?;
            Ok(reset)
        })
        .await
    }

    /// Whether the topic is the one that was loaded, with every saved offset meaning what it did.
    async fn is_same_log(&self, job: &Job, head: &Head) -> Result<bool> {
        let now = self.expect_source(job, None).await?;
        if head
            .source
            .as_ref()
            .is_none_or(|saved| saved.differs_from(&now))
        {
            return Ok(false);
        }
        let (positions, budget) = (head.positions.clone(), Budget::new(&job.speed, 1, 1));
        self.ask(move |log| {
            let partitions = log.partitions()?;
            let extents = log.extents(&partitions)?;
            let mut same = positions.iter().all(|(partition, position)| {
                extents
                    .get(partition)
                    .is_some_and(|extent| position.frontier <= extent.end)
            });
            let witnesses = positions.iter().filter_map(|(&partition, position)| {
                Some((partition, only(position.fingerprint?.offset)))
            });
            let witnesses = witnesses
                .collect::<Offsets>()
                .within(&log.readable(&partitions)?);
            log.read(&witnesses, budget.reader(), &mut |record: &Record<'_>| {
                same &= positions[&place_of(record).0].fingerprint == Some(Fingerprint::of(record));
            })?;
            Ok(same)
        })
        .await
    }

    /// Puts the frontier where `resume` should go on.
    async fn resume_at(&self, job: &Job, head: &mut Head, from: i64) -> Result<()> {
        let (job, now) = (job.clone(), (self.clock)());
        let window = Some(Window {
            start: from,
            end: i64::MAX,
        });
        let sights = self
            .ask(move |log| survey(log, &job, &Head::default(), window, now))
            .await?;
        for (partition, sight) in sights {
            let start = sight.start.unwrap_or(sight.extent.first);
            head.positions.insert(partition, Position::at(start));
        }
        head.by_time = Some(false);
        Ok(())
    }
}
