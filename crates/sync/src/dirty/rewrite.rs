//! Takes records out of the dirty store: into their partitions (replay), or for good (purge).
//!
//! Both rewrite whole slots, under an intent like any run's. The table is committed first, so
//! until a slot is replaced, doing the same work again gives the same rows.

use std::collections::{BTreeMap, HashMap};

use futures::TryStreamExt;
use kakehi_extract::{Outcome, Record};
use kakehi_job::{Job, Partition, TableSchema};
use kakehi_table::{Action, Shard, Table};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::store::{self, DirtyRecord, Entry};
use crate::book::Book;
use crate::intent::{Intent, Origin};
use crate::log::place_of;
use crate::offsets::only;
use crate::order::{Receipts, Tickets};
use crate::pace::Budget;
use crate::rules::{Change, Source};
use crate::stage::Stage;
use crate::tables::Tables;
use crate::{Engine, Load, Offsets, Result};

/// Which records to delete. A record must meet every condition that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Purge {
    /// Stamped before this time; with no timestamp, stored before it.
    pub before: Option<i64>,
    pub key: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rewrite {
    pub job: Job,
    pub schema: TableSchema,
    slots: Vec<Partition>,
    /// The loads that records may leave for, or whose counts a purge changes.
    loads: Vec<Load>,
    /// A replay when not given.
    purge: Option<Purge>,
    source: Option<Source>,
}

/// For each of the rewrite's loads, by index, the records and rows that left the dirty store.
#[derive(Default)]
pub(crate) struct Moved {
    pub by_load: BTreeMap<usize, (u64, u64)>,
    pub records: u64,
    pub still_dirty: u64,
}

impl Purge {
    fn takes(&self, record: &DirtyRecord) -> bool {
        let time = record.timestamp.unwrap_or(record.stored_at);
        self.before.is_none_or(|before| time < before)
            && (self.key.is_none() || self.key == record.key)
    }

    pub(super) async fn takes_any(&self, table: &dyn Table, slot: &Partition) -> Result<bool> {
        let takes = |records: Vec<DirtyRecord>| {
            std::future::ready(records.iter().any(|record| self.takes(record)))
        };
        store::scan(table, slot).await?.try_any(takes).await
    }
}

impl Engine {
    pub(super) async fn commit_rewrite(
        &self,
        book: &mut Book,
        tables: &Tables,
        job: Job,
        slots: Vec<Partition>,
        loads: Vec<Load>,
        purge: Option<Purge>,
    ) -> Result<Moved> {
        if slots.is_empty() {
            return Ok(Moved::default());
        }
        let (schema, source) = (tables.main.schema(), book.saved.head.source.clone());
        let rewrite = Rewrite {
            job,
            schema,
            slots,
            loads,
            purge,
            source,
        };
        let run = self.announce(book).await?;
        let mut head = book.saved.head.clone();
        head.number += 1;
        let prepared = async {
            let cleared: Vec<_> = rewrite
                .slots
                .iter()
                .map(|slot| (slot.clone(), Action::Overwrite))
                .collect();
            let tickets = Tickets {
                main: Some(tables.main.begin(&run, &[]).await?),
                dirty: Some(tables.dirty.begin(&run, &cleared).await?),
                only: None,
            };
            let (receipts, moved) = self.rewrite(&rewrite, tables, &tickets).await?;
            let change = Change {
                head,
                loads: rewrite.loads_after(&moved),
                ..Change::default()
            };
            let written = receipts.main.iter().flat_map(|receipt| &receipt.rows);
            let topped_up = written.map(|(partition, _)| partition.clone()).collect();
            let origin = Origin::DirtyStore(Box::new(rewrite));
            let mut intent = Intent::prepare(tables, origin, &tickets, receipts, change).await?;
            intent.topped_up = topped_up;
            Ok((intent, moved))
        };
        let (intent, moved) = self.or_abandon(book, tables, prepared.await).await?;
        self.carry_out(book, tables, intent).await?;
        Ok(moved)
    }

    /// Stages the rows that leave the slots, and the records that stay.
    pub(crate) async fn rewrite(
        &self,
        rewrite: &Rewrite,
        tables: &Tables,
        tickets: &Tickets,
    ) -> Result<(Receipts, Moved)> {
        let (engine, rewrite, tables, tickets) = (
            self.clone(),
            rewrite.clone(),
            tables.clone(),
            tickets.clone(),
        );
        tokio::task::spawn_blocking(move || {
            let Rewrite { job, schema, .. } = &rewrite;
            let (shard, budget) = (Shard { index: 0, count: 1 }, Budget::new(&job.speed, 1, 1));
            let mut mover = Mover {
                rewrite: &rewrite,
                stage: Stage::new(&engine, job, schema, &tables, &tickets, shard, budget),
                moved: Moved::default(),
            };
            let loads = loads_by_slot(job, &rewrite.loads);
            let runtime = Handle::current();
            for slot in &rewrite.slots {
                let loads = loads.get(slot).map_or(&[][..], Vec::as_slice);
                let mut batches = runtime.block_on(store::scan(&*tables.dirty, slot))?;
                while let Some(records) = runtime.block_on(batches.try_next())? {
                    engine.options.progress.check()?;
                    let fetched = engine.fetch_missing(&rewrite, &records, budget)?;
                    for stored in &records {
                        let fetched = fetched.get(&(stored.kafka_partition, stored.kafka_offset));
                        mover.handle(slot, loads, stored, fetched)?;
                    }
                }
            }
            Ok((mover.stage.finish()?.0, mover.moved))
        })
        .await?
    }

    /// The records of which only the position was kept, as far as the same topic still has them.
    fn fetch_missing(
        &self,
        rewrite: &Rewrite,
        records: &[DirtyRecord],
        budget: Budget,
    ) -> Result<HashMap<(i32, i64), DirtyRecord>> {
        let missing = records
            .iter()
            .filter(|record| !record.whole && rewrite.purge.is_none());
        let mut missing: HashMap<_, _> = missing
            .map(|record| {
                (
                    (record.kafka_partition, record.kafka_offset),
                    record.clone(),
                )
            })
            .collect();
        if missing.is_empty() {
            return Ok(missing);
        }
        let source = Source {
            name: rewrite.job.source.topic.clone(),
            identity: self.log.identity()?,
        };
        if rewrite
            .source
            .as_ref()
            .is_some_and(|saved| !saved.differs_from(&source))
        {
            let places = missing.values().map(|record| place_of(&record.record()));
            let offsets: Offsets = places
                .map(|(partition, offset)| (partition, only(offset)))
                .collect();
            let offsets = offsets.within(&self.log.readable(&self.log.partitions()?)?);
            self.log
                .read(&offsets, budget.reader(), &mut |record: &Record<'_>| {
                    let stored = missing.get_mut(&(record.partition, record.offset));
                    if let Some(stored) =
                        stored.filter(|stored| stored.timestamp == record.timestamp)
                    {
                        stored.key = record.key.map(<[u8]>::to_vec);
                        stored.value = record.value.map(<[u8]>::to_vec);
                        record.headers.each(&mut |key, value| {
                            stored
                                .headers
                                .push((key.to_vec(), value.map(<[u8]>::to_vec)));
                        });
                        stored.whole = true;
                    }
                })?;
        }
        missing.retain(|_, record| record.whole);
        Ok(missing)
    }
}

pub(super) fn loads_by_slot(job: &Job, loads: &[Load]) -> HashMap<Partition, Vec<usize>> {
    let mut by_slot: HashMap<Partition, Vec<usize>> = HashMap::new();
    for (index, load) in loads.iter().enumerate() {
        by_slot
            .entry(store::slot(&job.name, Some(&load.partition)))
            .or_default()
            .push(index);
    }
    by_slot
}

impl Rewrite {
    fn loads_after(&self, moved: &Moved) -> Vec<Load> {
        let after = |(&index, &(records, rows)): (&usize, &(u64, u64))| {
            let mut load = self.loads[index].clone();
            load.dirty = load.dirty.saturating_sub(records);
            load.rows += rows;
            load.purged += if self.purge.is_some() { records } else { 0 };
            load
        };
        moved.by_load.iter().map(after).collect()
    }
}

struct Mover<'a> {
    rewrite: &'a Rewrite,
    stage: Stage<'a>,
    moved: Moved,
}

impl Mover<'_> {
    fn handle(
        &mut self,
        slot: &Partition,
        loads: &[usize],
        stored: &DirtyRecord,
        fetched: Option<&DirtyRecord>,
    ) -> Result<()> {
        let record = fetched.unwrap_or(stored).record();
        // A record from before its load began is from a ledger that was reset, and was met anew.
        let owner = loads.iter().copied().find(|&index| {
            let load = &self.rewrite.loads[index];
            load.holds(&record) && stored.stored_at >= load.loaded_at
        });
        let is_placeable = |&index: &usize| {
            let bounded = self.rewrite.loads[index].region.span != crate::Region::ALL_TIME;
            (stored.whole || fetched.is_some()) && !(bounded && record.timestamp.is_none())
        };
        let slot = self.stage.place(slot);
        let rows = match (&self.rewrite.purge, owner.filter(is_placeable)) {
            (Some(purge), _) if purge.takes(stored) => 0,
            (Some(_), _) | (None, None) => {
                return self.stage.keep_as_it_is(slot, &stored.entry(&record));
            }
            (None, Some(index)) => {
                let door = self.stage.door(&self.rewrite.loads[index])?;
                match self.stage.load(door, &record)? {
                    Outcome::Rows(rows) => rows as u64,
                    Outcome::Filtered => 0,
                    Outcome::Dirty(reason) => {
                        self.moved.still_dirty += 1;
                        let entry = Entry {
                            column: reason.column.as_deref(),
                            reason: &reason.message,
                            ..stored.entry(&record)
                        };
                        return self.stage.keep_as_it_is(slot, &entry);
                    }
                }
            }
        };
        self.moved.records += 1;
        if let Some(index) = owner {
            let moved = self.moved.by_load.entry(index).or_default();
            *moved = (moved.0 + 1, moved.1 + rows);
        }
        Ok(())
    }
}
