//! Proves a window from the data: recounts it in Kafka, and compares with the table and the dirty
//! store. The ledger is asked only which other windows share the partition.

mod census;
mod recount;
mod rows;
mod scope;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use futures::TryStreamExt;
use kakehi_job::{Job, Start, Window};
use kakehi_kafka::OffsetRange;
use kakehi_state::Store;
use serde::Serialize;

use self::census::Census;
pub use self::census::Difference;
use self::rows::{provenance, take_census};
use self::scope::{Scope, any_holds};
use crate::dirty::store;
use crate::rules::{Head, Sight, bounds};
use crate::survey::survey;
use crate::tables::open_dirty;
use crate::{
    ByPartition, Engine, Load, Offsets, Refusal, Region, Result, Span, Status, book, ledger_key,
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    pub status: Status,
    pub job: String,
    pub table: String,
    pub partition: String,
    pub window: Option<Span>,
    /// Whether each record's offset was compared, or only the counts.
    pub by_offset: bool,
    /// The other loads of the partition that had to be counted too.
    pub other_windows: usize,
    /// The records in Kafka.
    pub records: u64,
    /// The rows that those of them outside the dirty store give.
    pub expected_rows: u64,
    /// The rows in the table.
    pub rows: u64,
    pub dirty: u64,
    /// The records that `dirty purge` deleted, which are missing with good reason.
    pub purged: u64,
    /// Of the records in Kafka, those that arrived after the job's last run.
    pub pending: u64,
    pub missing: Difference,
    pub repeated: Difference,
    /// Rows of no committed record that belongs in the partition.
    pub extra: Difference,
    /// Whether retention may have deleted records of the window, so that Kafka cannot prove it.
    pub trimmed: bool,
    pub seconds: f64,
}

impl Engine {
    pub async fn verify(&self, state: &Store, job: &Job) -> Result<Verdict> {
        let began = Instant::now();
        let name = &job.destination.table;
        let table = self
            .warehouse
            .open(name)
            .await?
            .ok_or_else(|| Refusal::NoTable(name.clone()))?;
        let (job, schema) = crate::shape(job, Some(&*table))?;
        let partition = job.destination.partition.clone();
        let provenance = provenance(&job, &table.schema())?;
        let key = ledger_key(&job, &*self.warehouse);
        let mut scope = Scope {
            by_partition: provenance
                .as_ref()
                .is_some_and(|columns| columns.partition.is_some()),
            head: book::read(state, &key).await?.head,
            loads: book::loads(state, &key, None).await?,
            others: Vec::new(),
            dirty: HashSet::new(),
            schema,
            job,
        };
        let mut verdict = Verdict {
            job: scope.job.name.clone(),
            table: name.clone(),
            partition: partition.to_string(),
            window: scope
                .job
                .window()
                .map(|window| Span::new(window, &scope.job.timezone)),
            by_offset: provenance.is_some(),
            ..Verdict::default()
        };
        scope.narrow(&mut verdict);
        let reads = self.locate(&mut scope, &mut verdict).await?;

        let mut found = Census::default();
        let dirty_store = open_dirty(&*self.warehouse, &scope.job).await?;
        let mut batches = store::scan(
            &*dirty_store,
            &store::slot(&scope.job.name, Some(&partition)),
        )
        .await?;
        while let Some(records) = batches.try_next().await? {
            for stored in records
                .iter()
                .filter(|stored| any_holds(&scope.loads, &stored.record()))
            {
                scope
                    .dirty
                    .insert((stored.kafka_partition, stored.kafka_offset));
                found.add(
                    scope.partition_of(stored.kafka_partition),
                    stored.kafka_offset,
                    1,
                );
                verdict.dirty += 1;
            }
        }

        let has_others = !scope.others.is_empty();
        let (recount, rows) = futures::try_join!(
            self.recount(Arc::new(scope), &reads),
            take_census(&*table, &partition, provenance.as_ref(), &mut found),
        )?;
        verdict.records = recount.records;
        verdict.expected_rows = recount.rows;
        verdict.pending = recount.pending;
        verdict.rows = rows;
        if provenance.is_some() {
            let judged = has_others.then(|| reads.without(&recount.others));
            let compared = recount.expected.compare(&found, judged.as_ref());
            (verdict.missing, verdict.repeated, verdict.extra) =
                (compared.missing, compared.repeated, compared.extra);
            verdict.rows = compared.judged.saturating_sub(verdict.dirty);
        } else {
            let (expected, found) = (recount.expected.total(), rows + verdict.dirty);
            verdict.missing.count = expected.saturating_sub(found);
            verdict.extra.count = found.saturating_sub(expected);
        }
        let agrees = verdict.missing.count <= verdict.purged
            && verdict.repeated.count + verdict.extra.count == 0;
        verdict.status = if agrees {
            Status::Succeeded
        } else {
            Status::Failed
        };
        verdict.seconds = began.elapsed().as_secs_f64();
        Ok(verdict)
    }

    /// The offsets at which the scope's records can be, by the brokers' word alone.
    async fn locate(&self, scope: &mut Scope, verdict: &mut Verdict) -> Result<Offsets> {
        let (mut job, now) = (scope.job.clone(), (self.clock)());
        job.source.max_lateness = None;
        if !scope.loads.is_empty() {
            job.source.start = Start::Earliest;
        }
        let windows = scope
            .loads
            .iter()
            .filter(|load| load.region.offsets.is_none());
        let from = windows.map(|load| load.region.span.start).min();
        let window = from.map(|start| Window {
            start,
            end: i64::MAX,
        });
        let sights: ByPartition<Sight> = self
            .ask(move |log| survey(log, &job, &Head::default(), window, now))
            .await?;
        if scope.loads.is_empty() {
            let (span, ranges) = bounds(&scope.job, &Head::default(), &sights)?;
            let region = Region {
                span,
                offsets: Some(ranges.into_iter().collect()),
            };
            scope
                .loads
                .push(Load::new(region, &scope.job.destination.partition, now));
        }

        let ranges = scope
            .loads
            .iter()
            .flat_map(|load| load.region.offsets.iter().flat_map(Offsets::iter));
        let mut reads: Offsets = ranges.collect();
        let readable = crate::rules::readable(&sights);
        verdict.trimmed = !reads.without(&readable).is_empty();
        for (&partition, sight) in sights.iter().filter(|_| from.is_some()) {
            let start = sight.start.unwrap_or(sight.extent.first);
            reads.add(partition, OffsetRange::new(start, sight.extent.stable));
            verdict.trimmed |= from.is_some_and(|from| from < sight.intact_since(now));
        }
        Ok(reads.within(&readable))
    }
}
