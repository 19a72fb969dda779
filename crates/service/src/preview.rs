//! What a job would load, found without writing anything.

mod sample;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use kakehi_extract::{Extractor, Findings, Outcome, Reason, Record, Schemas};
use kakehi_job::{ColumnType, Field, Job, Mode, TableSchema, Window};
use kakehi_kafka::{KafkaPartition, OffsetRange, OwnedRecord};
use kakehi_sql::Rows;
use serde::Serialize;

use crate::{Home, Result};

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
                false => sample::bounds(&topic, &tried)?,
            };
            let records = match &ranges {
                Some(ranges) => sample::first_records(&topic, &tried, ranges, options.records)?,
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
                    reason: *reason,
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
