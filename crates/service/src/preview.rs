//! What a job would load, found without writing anything.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use kakehi_extract::{Extractor, Findings, Outcome, Reason, Record, Schemas};
use kakehi_job::{ColumnType, End, Field, Job, Mode, Seek, Start, TableSchema, Window};
use kakehi_kafka::{KafkaPartition, Offset, OffsetRange, OwnedRecord, Topic};
use kakehi_sql::Rows;
use serde::Serialize;

use crate::{Home, Result};

const READER_MEMORY: usize = 16 << 20;
/// Records outside the window are passed over, up to so many for each one that is wanted.
const PASSED_FOR_EACH: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct PreviewOptions {
    /// How many records to convert.
    pub records: usize,
    /// How many rows, and how many dirty records, to show.
    pub rows: usize,
    /// Takes the topic's newest records, for a job whose bounds have no values yet.
    pub newest: bool,
}

#[derive(Debug, Serialize)]
pub struct Preview {
    pub topic: String,
    pub window: Option<Window>,
    /// Where the bounds lie in each Kafka partition. None when the newest records were taken.
    /// A sync also reads on from there, for records that are out of order.
    pub ranges: Option<BTreeMap<KafkaPartition, OffsetRange>>,
    pub table: String,
    pub location: String,
    pub table_exists: bool,
    pub partition: Option<String>,
    pub mode: Mode,
    pub columns: Vec<PreviewColumn>,
    /// The first rows as text, in the order of `columns`.
    pub rows: Vec<Vec<Option<String>>>,
    /// The first dirty records.
    pub dirty: Vec<PreviewDirty>,
    pub counts: PreviewCounts,
    pub unmatched_paths: Vec<String>,
    pub unmapped_fields: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct PreviewColumn {
    pub name: String,
    pub column_type: ColumnType,
    /// None for a column that gets NULL.
    pub from: Option<Field>,
    /// Whether a sync would add it to a table that exists.
    pub added: bool,
}

#[derive(Debug, Serialize)]
pub struct PreviewDirty {
    pub partition: i32,
    pub offset: i64,
    #[serde(flatten)]
    pub reason: Reason,
}

/// Of the records that were converted.
#[derive(Debug, Serialize)]
pub struct PreviewCounts {
    pub records: usize,
    pub rows: usize,
    pub filtered: usize,
    pub dirty: usize,
}

impl Home {
    pub async fn preview(&self, job: &Job, options: PreviewOptions) -> Result<Preview> {
        let warehouse = self.warehouse(&job.destination.datasource)?;
        let table = warehouse.open(&job.destination.table).await?;
        let (job, schema) = kakehi_sync::shape(job, table.as_deref())?;
        let existing = table.as_ref().map(|table| table.schema().columns.len());
        let added = existing.unwrap_or(usize::MAX)..schema.columns.len();
        let columns = job.bind(&schema)?.into_iter().enumerate();
        let columns = columns.map(|(position, bound)| PreviewColumn {
            name: bound.column.name,
            column_type: bound.column.column_type,
            from: bound.field,
            added: added.contains(&position),
        });
        let columns = columns.collect();

        let (topic, schemas) = (self.topic(&job).await?, self.schemas(&job)?);
        let tried = job.clone();
        let (ranges, records, mut trial) = tokio::task::spawn_blocking(move || {
            let ranges = match options.newest {
                true => None,
                false => bounds(&topic, &tried)?,
            };
            let records = match &ranges {
                Some(ranges) => first_records(&topic, &tried, ranges, options.records)?,
                None => topic.sample(options.records)?,
            };
            let trial = Trial::run(&tried, &schema, schemas, &records)?;
            Result::<_>::Ok((ranges, records.len(), trial))
        })
        .await??;

        let counts = PreviewCounts {
            records,
            rows: trial.batch.num_rows(),
            filtered: trial.filtered,
            dirty: trial.dirty.len(),
        };
        trial.dirty.truncate(options.rows);
        let rows = Rows {
            schema: trial.batch.schema(),
            batches: stream::iter([Ok(trial.batch)]).boxed(),
        };
        let partition = &job.destination.partition;
        Ok(Preview {
            topic: job.source.topic.clone(),
            window: job.window().filter(|_| !options.newest),
            ranges,
            table: job.destination.table.clone(),
            location: warehouse.location(),
            table_exists: table.is_some(),
            partition: (!options.newest && !partition.is_empty()).then(|| partition.to_string()),
            mode: job.destination.mode,
            columns,
            rows: rows.page(options.rows).await?.rows,
            dirty: trial.dirty,
            counts,
            unmatched_paths: trial.findings.unmatched_paths(),
            unmapped_fields: trial.findings.unmapped_fields(),
        })
    }
}

/// What a job makes of some records.
pub(crate) struct Trial {
    batch: RecordBatch,
    filtered: usize,
    pub(crate) dirty: Vec<PreviewDirty>,
    findings: Findings,
}

impl Trial {
    pub(crate) fn run(
        job: &Job,
        schema: &TableSchema,
        schemas: Arc<dyn Schemas>,
        records: &[OwnedRecord],
    ) -> Result<Self> {
        let mut extractor = Extractor::new(job, schema, schemas)?;
        let (mut filtered, mut dirty) = (0, Vec::new());
        for record in records.iter().map(record) {
            match extractor.push(&record)? {
                Outcome::Rows(_) => {}
                Outcome::Filtered => filtered += 1,
                Outcome::Dirty(reason) => dirty.push(PreviewDirty {
                    partition: record.partition,
                    offset: record.offset,
                    reason,
                }),
            }
        }
        Ok(Self {
            batch: extractor.take()?,
            filtered,
            dirty,
            findings: extractor.findings(),
        })
    }
}

pub(crate) fn record(owned: &OwnedRecord) -> Record<'_> {
    Record {
        partition: owned.partition.0,
        offset: owned.offset.0,
        timestamp: owned.timestamp,
        key: owned.key.as_deref(),
        value: owned.value.as_deref(),
        headers: &owned.headers,
    }
}

type Ranges = BTreeMap<KafkaPartition, OffsetRange>;

/// None when the start depends on what earlier runs did.
fn bounds(topic: &Topic, job: &Job) -> Result<Option<Ranges>> {
    let source = &job.source;
    let partitions = match &source.partitions {
        Some(numbers) => numbers.iter().copied().map(KafkaPartition).collect(),
        None => topic.partitions(),
    };
    let extents = topic.extents(&partitions)?;
    let everywhere = |offset| {
        partitions
            .iter()
            .map(|&it| (it, Some(Offset(offset))))
            .collect()
    };
    let at_time = |time, unsought| match source.seek {
        Seek::LookUp => topic.look_up(&partitions, time),
        Seek::Scan => Ok(everywhere(unsought)),
    };
    let starts = match source.start {
        Start::Time(time) => at_time(time, 0)?,
        Start::Offset(offset) => everywhere(offset),
        Start::Earliest => everywhere(0),
        Start::Resume | Start::Latest | Start::Group { .. } => return Ok(None),
    };
    let ends = match source.end {
        End::Time(time) => at_time(time, i64::MAX)?,
        End::Offset(offset) => everywhere(offset),
        End::Latest => everywhere(i64::MAX),
    };
    let ranges = extents.into_iter().map(|(partition, extent)| {
        let within = |found: &BTreeMap<_, Option<Offset>>| {
            let offset = found.get(&partition).copied().flatten();
            offset
                .unwrap_or(extent.stable)
                .max(extent.first)
                .min(extent.stable)
        };
        let start = within(&starts);
        (partition, OffsetRange::new(start, within(&ends).max(start)))
    });
    Ok(Some(ranges.collect()))
}

/// The first records inside the job's bounds, by the rule that time chooses the rows.
fn first_records(
    topic: &Topic,
    job: &Job,
    ranges: &Ranges,
    count: usize,
) -> Result<Vec<OwnedRecord>> {
    let source = &job.source;
    let is_inside = |time: Option<i64>| {
        !matches!((&source.start, time), (&Start::Time(start), Some(time)) if time < start)
            && !matches!((source.end, time), (End::Time(end), Some(time)) if time >= end)
    };
    let partitions: Vec<KafkaPartition> = ranges.keys().copied().collect();
    let extents = topic.extents(&partitions)?;
    let to_read = ranges.iter().map(|(&partition, range)| {
        let end = match (source.end, extents.get(&partition)) {
            (End::Time(_), Some(extent)) => extent.stable,
            _ => range.end,
        };
        (partition, OffsetRange::new(range.start, end))
    });
    let mut reader = topic.reader(&to_read.collect::<Vec<_>>(), READER_MEMORY)?;
    let (mut records, mut passed) = (Vec::new(), 0);
    while records.len() < count && passed < count.saturating_mul(PASSED_FOR_EACH) {
        let Some(batch) = reader.next_batch()? else {
            break;
        };
        passed += batch.len();
        let inside = batch
            .iter()
            .filter(|message| is_inside(message.timestamp()));
        records.extend(inside.take(count - records.len()).map(OwnedRecord::from));
    }
    records.sort_by_key(|record| (record.timestamp, record.partition, record.offset));
    Ok(records)
}
