//! Proves a window from the data: recounts it in Kafka, and compares with the table and the dirty
//! store. The ledger is asked only which other windows share the partition.

mod census;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use futures::TryStreamExt;
use kakehi_extract::{Extractor, Outcome, Record};
use kakehi_job::{Field, Job, Partition, Start, TableSchema, Window};
use kakehi_kafka::OffsetRange;
use kakehi_state::Store;
use kakehi_table::Table;
use serde::Serialize;

use self::census::Census;
pub use self::census::Difference;
use crate::dirty::store;
use crate::log::{place_of, size_of_record};
use crate::pace::{Budget, Pace, shards_for};
use crate::rules::{Head, Sight, bounds};
use crate::survey::survey;
use crate::tables::{Tables, open_dirty};
use crate::work::{Halt, side_by_side};
use crate::{
    ByPartition, Engine, Load, Offsets, Refusal, Region, Result, Sink, Span, Status, book,
    ledger_key,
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

/// The columns that say where a row came from.
#[derive(Clone)]
struct Provenance {
    offset: String,
    /// Without it, rows of all Kafka partitions count as those of partition 0.
    partition: Option<String>,
}

/// What is recounted.
struct Scope {
    job: Job,
    schema: TableSchema,
    loads: Vec<Load>,
    /// Loads whose rows lie in the same partition and are left out of the comparison.
    others: Vec<Load>,
    by_partition: bool,
    dirty: HashSet<(i32, i64)>,
    head: Head,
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
        let readable: Offsets = sights
            .iter()
            .map(|(&partition, sight)| (partition, sight.readable()))
            .collect();
        verdict.trimmed = !reads.without(&readable).is_empty();
        for (&partition, sight) in sights.iter().filter(|_| from.is_some()) {
            let start = sight.start.unwrap_or(sight.extent.first);
            reads.add(partition, OffsetRange::new(start, sight.extent.stable));
            verdict.trimmed |= from.is_some_and(|from| from < sight.intact_since(now));
        }
        Ok(reads.within(&readable))
    }

    async fn recount(&self, scope: Arc<Scope>, reads: &Offsets) -> Result<Recount> {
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

impl Scope {
    /// Keeps the loads that must be counted. Where rows do not say which record they came from,
    /// that is every load of the partition.
    fn narrow(&mut self, verdict: &mut Verdict) {
        let partition = &self.job.destination.partition;
        self.loads.retain(|load| load.partition == *partition);
        if let Some(window) = self.job.window() {
            let is_inside =
                |load: &Load| load.region.offsets.is_none() && window.covers(&load.region.span);
            let (inside, others): (Vec<Load>, _) = std::mem::take(&mut self.loads)
                .into_iter()
                .partition(is_inside);
            let mut own = Load::new(Region::window(window), partition, 0);
            own.purged = inside.iter().map(|load| load.purged).sum();
            self.loads.push(own);
            if self.by_partition {
                self.others = others;
            } else {
                verdict.other_windows = others.len();
                self.loads.extend(others);
            }
        }
        verdict.purged = self.loads.iter().map(|load| load.purged).sum();
        self.loads.sort_by_key(|load| load.region.span);
    }

    fn holds(&self, record: &Record<'_>) -> bool {
        any_holds(&self.loads, record)
    }

    fn partition_of(&self, kafka_partition: i32) -> i32 {
        if self.by_partition {
            kafka_partition
        } else {
            0
        }
    }
}

/// `loads` are in the order of their spans, so the latest to start is the likeliest.
fn any_holds(loads: &[Load], record: &Record<'_>) -> bool {
    let begun = loads.partition_point(|load| {
        record
            .timestamp
            .is_none_or(|time| load.region.span.start <= time)
    });
    loads[..begun].iter().rev().any(|load| load.holds(record))
}

#[derive(Default)]
struct Recount {
    records: u64,
    rows: u64,
    pending: u64,
    expected: Census,
    others: Offsets,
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
                self.recount
                    .others
                    .add(partition, crate::offsets::only(offset));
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

fn provenance(job: &Job, schema: &TableSchema) -> Result<Option<Provenance>> {
    let widened = Tables::widened(job, schema.clone());
    let bound = job.bind(&widened)?;
    let column = |field: Field| {
        let mut data = bound.iter().take(schema.columns.len());
        data.find(|bound| bound.field.as_ref() == Some(&field))
            .map(|bound| bound.column.name.clone())
    };
    Ok(column(Field::Offset).map(|offset| Provenance {
        offset,
        partition: column(Field::Partition),
    }))
}

/// Returns the partition's rows. A row whose offset is NULL counts as offset -1.
async fn take_census(
    table: &dyn Table,
    partition: &Partition,
    provenance: Option<&Provenance>,
    census: &mut Census,
) -> Result<u64> {
    let rows = table.rows(partition).await?;
    let Some(provenance) = provenance.filter(|_| rows > 0) else {
        return Ok(rows);
    };
    let names: Vec<String> = [&provenance.offset]
        .into_iter()
        .chain(&provenance.partition)
        .cloned()
        .collect();
    let mut batches = table.scan(partition, &names).await?;
    while let Some(batch) = batches.try_next().await? {
        let numbers = |batch: &RecordBatch, name: &String| {
            batch
                .column_by_name(name)
                .map(|column| cast(column, &DataType::Int64))
                .transpose()
        };
        let offsets = numbers(&batch, &provenance.offset)?;
        let partitions = provenance
            .partition
            .as_ref()
            .map(|name| numbers(&batch, name))
            .transpose()?
            .flatten();
        let mut partitions = partitions
            .iter()
            .flat_map(|column| column.as_primitive::<Int64Type>());
        for offset in offsets
            .iter()
            .flat_map(|column| column.as_primitive::<Int64Type>())
        {
            let partition = partitions.next().flatten().unwrap_or(0);
            census.add(partition as i32, offset.unwrap_or(-1), 1);
        }
    }
    Ok(rows)
}
