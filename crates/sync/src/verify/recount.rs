//! Counts what Kafka holds.

use std::sync::Arc;

use kakehi_extract::{Extractor, Outcome, Record};

use super::census::Census;
use super::scope::{Scope, any_holds};
use crate::log::{place_of, size_of_record};
use crate::offsets::only;
use crate::pace::{Budget, Pace, shards_for};
use crate::work::{Halt, side_by_side};
use crate::{Engine, Offsets, Result, Sink};

impl Engine {
    pub(super) async fn recount(&self, scope: Arc<Scope>, reads: &Offsets) -> Result<Recount> {
        let count = shards_for(&scope.job.speed, reads.len());
        let (shards, budget) = (
            reads.cut(count),
            Budget::new(&scope.job.speed, count, count),
        );
        self.options.progress.expect(reads.len());
        let engine = self.clone();
        let numbers = Vec::from_iter(0..count);
        let recounts = side_by_side(&numbers, move |shard, halt| {
            let decoding = &scope.job.source.decoding;
            let rows_vary = decoding.explode.is_some() || decoding.filter != Default::default();
            let extractor =
                || Extractor::new(&scope.job, &scope.schema, Arc::clone(&engine.schemas));
            let mut counter = Counter {
                scope: &scope,
                extractor: rows_vary.then(extractor).transpose()?,
                recount: Recount::default(),
                read: (0, 0),
                pace: Pace::new(budget, &engine.options.progress),
                halt,
            };
            engine
                .log
                .read(&shards[shard], budget.reader(), &mut counter)?;
            Ok(counter.recount)
        });
        let mut sum = Recount::default();
        for recount in recounts.await? {
            sum.records += recount.records;
            sum.rows += recount.rows;
            sum.pending += recount.pending;
            sum.expected.absorb(recount.expected);
            sum.others.extend(recount.others.iter());
        }
        Ok(sum)
    }
}

#[derive(Default)]
pub(super) struct Recount {
    pub records: u64,
    pub rows: u64,
    pub pending: u64,
    pub expected: Census,
    pub others: Offsets,
}

struct Counter<'a> {
    scope: &'a Scope,
    /// Given when a record can make any number of rows.
    extractor: Option<Extractor>,
    recount: Recount,
    read: (u64, u64),
    pace: Pace<'a>,
    halt: &'a Halt,
}

impl Sink for Counter<'_> {
    fn record(&mut self, record: &Record<'_>) -> Result<()> {
        let scope = self.scope;
        let (partition, offset) = place_of(record);
        self.read = (self.read.0 + 1, self.read.1 + size_of_record(record) as u64);
        if !scope.holds(record) {
            if any_holds(&scope.others, record) {
                self.recount.others.add(partition, only(offset));
            }
            return Ok(());
        }
        let is_dirty =
            !scope.dirty.is_empty() && scope.dirty.contains(&(record.partition, record.offset));
        let copies = match self.extractor.as_mut().filter(|_| !is_dirty) {
            None => 1,
            Some(extractor) => match extractor.push(record)? {
                Outcome::Rows(rows) => rows as u64,
                Outcome::Filtered => 0,
                Outcome::Dirty(_) => 1,
            },
        };
        self.recount.records += 1;
        self.recount.rows += if is_dirty { 0 } else { copies };
        self.recount.pending += u64::from(
            scope
                .head
                .position(partition)
                .is_some_and(|at| at.frontier <= offset),
        );
        self.recount
            .expected
            .add(scope.partition_of(record.partition), record.offset, copies);
        Ok(())
    }

    fn pause(&mut self) -> Result<()> {
        if let Some(extractor) = self
            .extractor
            .as_mut()
            .filter(|extractor| extractor.rows() > 0)
        {
            extractor.take()?;
        }
        self.halt.check()?;
        self.pace.keep(self.read.0, self.read.1)
    }
}
