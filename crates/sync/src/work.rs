//! The second step: each shard is fetched, parsed and encoded by one thread with its own consumer.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use kakehi_extract::{Outcome, Record};
use kakehi_job::Partition;
use kakehi_table::{Shard, Table};
use tokio::runtime::Handle;

use crate::dirty::store::{Entry, slot};
use crate::failpoint::Failpoint;
use crate::log::place_of;
use crate::order::Tickets;
use crate::pace::{Budget, Pace};
use crate::rules::{Counts, Divert, Fate, Route, Sorter, Tally, check_budget};
use crate::stage::{Door, Place, Stage};
use crate::tables::Tables;
use crate::{Engine, Error, Order, Rejected, Report, Result, Sink};

impl Engine {
    /// Runs those shards side by side. When one fails, the others stop.
    pub(crate) async fn run_shards(
        &self,
        order: &Arc<Order>,
        tables: &Tables,
        tickets: Tickets,
        shards: &[usize],
        budget: Budget,
    ) -> Result<Vec<Report>> {
        let offsets = shards.iter().map(|&shard| order.shards[shard].len());
        self.options.progress.expect(offsets.sum());
        let (engine, order, tables) = (self.clone(), Arc::clone(order), tables.clone());
        side_by_side(shards, move |shard, halt| {
            let place = Shard {
                index: shard as u32,
                count: order.shards.len() as u32,
            };
            let stage = Stage::new(
                &engine,
                &order.job,
                &order.schema,
                &tables,
                &tickets,
                place,
                budget,
            );
            let mut worker = Worker {
                order: &order,
                table: &*tables.main,
                sorter: Sorter::new(&order.plan, &order.job.source.topic),
                stage,
                ways: vec![None; order.plan.targets.len()],
                pace: Pace::new(budget, &engine.options.progress),
                halt,
                judges_budget: tickets.only.is_none(),
                worst: None,
            };
            engine
                .log
                .read(&order.shards[shard], budget.reader(), &mut worker)?;
            let (receipts, findings) = worker.stage.finish()?;
            Failpoint::Staged.pass();
            Ok(Report {
                run: order.run.clone(),
                shard,
                tally: worker.sorter.finish(),
                receipts,
                findings,
            })
        })
        .await
    }
}

/// Set when one worker has failed.
#[derive(Default)]
pub(crate) struct Halt(AtomicBool);

impl Halt {
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }
}

/// Returns only when every thread has ended, so that nothing is still being written.
pub(crate) async fn side_by_side<T: Send + 'static>(
    shards: &[usize],
    work: impl Fn(usize, &Halt) -> Result<T> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let shared = Arc::new((work, Halt::default()));
    let threads = shards.iter().map(|&shard| {
        let shared = Arc::clone(&shared);
        tokio::task::spawn_blocking(move || {
            let (work, halt) = &*shared;
            work(shard, halt).inspect_err(|_| halt.0.store(true, Relaxed))
        })
    });
    let ended = futures::future::join_all(threads).await;
    let mut results: Vec<Result<T>> = ended.into_iter().map(|result| result?).collect();
    // The worker that failed has the cause; the others only say that they were stopped.
    results.sort_by_key(|result| matches!(result, Err(Error::Cancelled)));
    results.into_iter().collect()
}

struct Worker<'a> {
    order: &'a Order,
    table: &'a dyn Table,
    sorter: Sorter<'a>,
    stage: Stage<'a>,
    /// For each target, once it has had a record.
    ways: Vec<Option<Way>>,
    pace: Pace<'a>,
    halt: &'a Halt,
    /// False when rows that were already accepted are staged again.
    judges_budget: bool,
    /// The own target with the most dirty records.
    worst: Option<(usize, Counts)>,
}

#[derive(Clone, Copy)]
struct Way {
    rows: Door,
    dirty: Place,
    divert: Option<Divert>,
}

impl Sink for Worker<'_> {
    fn record(&mut self, record: &Record<'_>) -> Result<()> {
        match self.sorter.route(record)? {
            Route::Pass => Ok(()),
            Route::Target(target) => self.load(target, record),
            Route::Untimed(Some(target)) => self.divert(target, record, Divert::NoTimestamp),
            Route::Untimed(None) => {
                let place = self.stage.place(&slot(&self.order.job.name, None));
                self.reject(place, None, record, None, Divert::NoTimestamp.reason())
            }
        }
    }

    fn pause(&mut self) -> Result<()> {
        let tally = &self.sorter.tally;
        if let Some((target, counts)) = self.worst.filter(|_| self.judges_budget) {
            let excused = self.order.plan.targets[target].excused();
            check_budget(&self.order.job, &counts, excused, tally, false)?;
        }
        self.halt.check()?;
        self.pace.keep(tally.records, tally.bytes)
    }
}

impl Worker<'_> {
    #[inline]
    fn load(&mut self, target: usize, record: &Record<'_>) -> Result<()> {
        let way = self.way(target)?;
        if let Some(divert) = way.divert {
            return self.divert(target, record, divert);
        }
        let reason = match self.stage.load(way.rows, record)? {
            Outcome::Rows(rows) => {
                self.sorter.count(target, Fate::Rows(rows));
                return Ok(());
            }
            Outcome::Filtered => {
                self.sorter.count(target, Fate::Filtered);
                return Ok(());
            }
            Outcome::Dirty(reason) => reason,
        };
        let counts = *self.sorter.count(target, Fate::Rejected);
        let of = &self.order.plan.targets[target];
        if of.own.is_some() {
            if self
                .worst
                .is_none_or(|(_, worst)| worst.rejected <= counts.rejected)
            {
                self.worst = Some((target, counts));
            }
            let shown = &mut self.sorter.tally.first_rejected;
            if shown.len() < Tally::SHOWN {
                let (partition, offset) = place_of(record);
                shown.push(Rejected {
                    partition,
                    offset,
                    column: reason.column.clone(),
                    reason: reason.message.clone(),
                });
            }
        }
        let column = reason.column.as_deref();
        self.reject(
            way.dirty,
            Some(&of.load.partition),
            record,
            column,
            &reason.message,
        )
    }

    fn divert(&mut self, target: usize, record: &Record<'_>, why: Divert) -> Result<()> {
        self.sorter.count(target, Fate::Diverted);
        let place = self.way(target)?.dirty;
        let partition = &self.order.plan.targets[target].load.partition;
        self.reject(place, Some(partition), record, None, why.reason())
    }

    fn reject(
        &mut self,
        place: Place,
        partition: Option<&Partition>,
        record: &Record<'_>,
        column: Option<&str>,
        reason: &str,
    ) -> Result<()> {
        let partition = partition.map(Partition::to_string);
        let entry = Entry {
            topic: &self.order.job.source.topic,
            record,
            partition: partition.as_deref(),
            column,
            reason,
            whole: true,
            stored_at: self.order.plan.now,
        };
        self.stage.reject(place, entry)
    }

    #[inline]
    fn way(&mut self, target: usize) -> Result<Way> {
        match self.ways[target] {
            Some(way) => Ok(way),
            None => self.find_way(target),
        }
    }

    #[cold]
    fn find_way(&mut self, index: usize) -> Result<Way> {
        let target = &self.order.plan.targets[index];
        let partition = &target.load.partition;
        let mut divert = target.divert;
        if divert.is_none()
            && target.expects_rows
            && Handle::current().block_on(self.table.rows(partition))? == 0
        {
            self.sorter.tally.vanished.insert(index);
            divert = Some(Divert::Vanished);
        }
        let way = Way {
            rows: self.stage.door(&target.load)?,
            dirty: self
                .stage
                .place(&slot(&self.order.job.name, Some(partition))),
            divert,
        };
        self.ways[index] = Some(way);
        Ok(way)
    }
}
