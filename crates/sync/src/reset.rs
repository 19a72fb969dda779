//! Changes to the ledger that users ask for: sealing old windows, and starting afresh.

use kakehi_job::{Job, Mode, Window};
use kakehi_state::Store;
use serde::Serialize;

use crate::rules::{Head, Position};
use crate::survey::survey;
use crate::{Engine, Error, Load, Refusal, Result};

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
            let mut head = before.afresh();
            head.table = table.as_ref().and_then(|table| table.id());
            if let Some(table) = &table {
                head.number = head.number.max(table.commit_number(&job.name).await?);
            }
            // A seal stays, even when the table is made anew: what was erased must not come back.
            head.sealed_before = head.sealed_before.max(from);

            let same_table = head.table.is_some() && head.table == before.table;
            let stays = |load: &Load| {
                let ended = |from| load.region.offsets.is_some() || load.region.span.end <= from;
                same_table && (load.closed || from.is_some_and(ended))
            };
            let (mut kept, forgotten): (Vec<Load>, Vec<Load>) =
                book.loads().await?.into_iter().partition(stays);
            let filled = forgotten.iter().filter(|load| load.found > 0).count();
            if same_table
                && filled > 0
                && job.destination.mode == Mode::Append
                && self.is_same_log(job, &before).await?
            {
                return Err(Refusal::WouldRepeat(filled).into());
            }
            for load in kept.iter_mut().filter(|load| !load.closed) {
                load.closed = true;
                load.id = format!("{} closed after {}", load.id, before.number);
            }
            if let Some(from) = from.filter(|_| job.window().is_none()) {
                self.resume_at(job, &mut head, from).await?;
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

    /// Whether the topic is known, by its id, to be the one that was loaded.
    async fn is_same_log(&self, job: &Job, head: &Head) -> Result<bool> {
        let now = self.expect_source(job, None).await?;
        Ok(now.identity.topic.is_some() && head.source == Some(now))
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
