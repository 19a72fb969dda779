//! Chooses the slots and loads that a replay or a purge works on.

use kakehi_job::{Job, Partition};
use kakehi_state::Store;
use serde::Serialize;

use super::rewrite::{Purge, loads_by_slot};
use super::store;
use crate::book::Book;
use crate::constants::constants_of;
use crate::planning::count_rows;
use crate::rules::known_rows;
use crate::tables::Tables;
use crate::{Engine, Refusal, Result};

/// What a job that is read for no one window has in place of a constant with a parameter.
const UNFILLED: &str = "?";

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Purged {
    pub purged: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Replayed {
    /// The records that left the dirty store.
    pub replayed: u64,
    pub rows: u64,
    /// The records that the job still rejects.
    pub dirty: u64,
    /// The records that have nowhere to go: no timestamp, a sealed or vanished partition, or only
    /// a position that Kafka no longer has.
    pub skipped: u64,
}

impl Engine {
    /// Loads the dirty records that the job, as it is now, accepts.
    pub async fn replay(&self, store: &Store, job: &Job) -> Result<Replayed> {
        self.with_ledger(store, job, async |book| {
            let (job, tables) = self.existing_tables(book, job).await?;
            let mut loads = book.loads().await?;
            let filled = known_rows(&loads).into_iter().filter(|(_, rows)| *rows > 0);
            let filled: Vec<Partition> = filled.map(|(partition, _)| partition.clone()).collect();
            loads.retain(|load| {
                load.dirty > 0 && !load.closed && !book.saved.head.has_sealed(&load.region)
            });
            let expected = filled
                .into_iter()
                .filter(|filled| loads.iter().any(|load| load.partition == *filled));
            let rows = count_rows(&*tables.main, expected.collect()).await?;
            loads.retain(|load| rows.get(&load.partition) != Some(&0));

            let unfilled = constants_of(&job)
                .into_iter()
                .filter(|(_, value)| value == UNFILLED);
            for (column, _) in unfilled {
                if loads
                    .iter()
                    .any(|load| !load.constants.contains_key(&column))
                {
                    return Err(Refusal::UnfilledConstant(column).into());
                }
            }

            let mut slots = store::slots(&*tables.dirty, &job.name).await?;
            let total: u64 = count_rows(&*tables.dirty, slots.clone())
                .await?
                .values()
                .sum();
            let open = loads_by_slot(&job, &loads);
            slots.retain(|slot| open.contains_key(slot));
            let moved = self
                .commit_rewrite(book, &tables, job, slots, loads, None)
                .await?;
            Ok(Replayed {
                replayed: moved.records,
                rows: moved.by_load.values().map(|(_, rows)| rows).sum(),
                dirty: moved.still_dirty,
                skipped: total.saturating_sub(moved.records + moved.still_dirty),
            })
        })
        .await
    }

    pub async fn purge(&self, store: &Store, job: &Job, purge: Purge) -> Result<Purged> {
        self.with_ledger(store, job, async |book| {
            let (job, tables) = self.existing_tables(book, job).await?;
            let mut slots = Vec::new();
            for slot in store::slots(&*tables.dirty, &job.name).await? {
                if purge.takes_any(&*tables.dirty, &slot).await? {
                    slots.push(slot);
                }
            }
            let mut loads = book.loads().await?;
            loads.retain(|load| load.dirty > 0);
            let moved = self
                .commit_rewrite(book, &tables, job, slots, loads, Some(purge))
                .await?;
            Ok(Purged {
                purged: moved.records,
            })
        })
        .await
    }

    async fn existing_tables(&self, book: &Book, job: &Job) -> Result<(Job, Tables)> {
        let (mut job, tables) = Tables::prepare(&*self.warehouse, job).await?;
        if tables.main.id().is_none() {
            return Err(Refusal::NoTable(job.destination.table).into());
        }
        tables
            .expect_ledger(&job, &book.saved.head, book.location())
            .await?;
        // These belong to the load of a window.
        job.destination.pre_sql.clear();
        job.destination.post_sql.clear();
        job.source.group = None;
        Ok((job, tables))
    }
}
