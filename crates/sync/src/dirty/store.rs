//! The layout of the dirty store.
//!
//! It is partitioned by *slot*: one for each job and table partition, so that a rerun replaces its
//! own dirty records in one step and touches no others.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, Int32Builder,
    Int64Builder, RecordBatch, StringBuilder,
};
use arrow::datatypes::{Int32Type, Int64Type, SchemaRef};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kakehi_extract::{Record, headers_from_json, headers_to_json};
use kakehi_job::{ColumnType, Partition, TableColumn, TableSchema};
use kakehi_table::Table;

use crate::{Error, Result};

const SLOT: &str = "slot";
const COLUMNS: [(&str, ColumnType); 13] = [
    ("job", ColumnType::String),
    ("topic", ColumnType::String),
    ("kafka_partition", ColumnType::Int),
    ("kafka_offset", ColumnType::BigInt),
    ("kafka_timestamp", ColumnType::BigInt),
    ("key", ColumnType::Binary),
    ("value", ColumnType::Binary),
    ("headers", ColumnType::String),
    ("whole", ColumnType::Boolean),
    ("table_partition", ColumnType::String),
    ("column_name", ColumnType::String),
    ("reason", ColumnType::String),
    ("stored_at", ColumnType::BigInt),
];

pub(crate) fn schema() -> TableSchema {
    TableSchema {
        columns: COLUMNS
            .map(|(name, kind)| TableColumn::new(name, kind))
            .to_vec(),
        partition_columns: vec![TableColumn::new(SLOT, ColumnType::String)],
        ..TableSchema::default()
    }
}

pub(crate) fn is_its_schema(found: &TableSchema) -> bool {
    let ours = schema();
    found.columns == ours.columns
        && found
            .partition_columns
            .iter()
            .map(|level| &level.name)
            .eq([SLOT])
}

/// Records with no timestamp have no partition. The name keeps to what MaxCompute allows in a value.
pub(crate) fn slot(job: &str, partition: Option<&Partition>) -> Partition {
    const MOST: usize = 80;
    let name = match partition {
        None => format!("{}untimed", prefix(job)),
        Some(partition) => {
            let text = partition.to_string().to_lowercase();
            let plain = text
                .chars()
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
            let plain: String = plain.take(MOST).collect();
            let values = partition
                .0
                .iter()
                .flat_map(|(_, value)| [value.as_deref().unwrap_or(""), "\0"]);
            let checksum = crc32c::crc32c(values.collect::<String>().as_bytes());
            format!("{}{plain}_{checksum:08x}", prefix(job))
        }
    };
    Partition::new([(SLOT, &*name)])
}

fn prefix(job: &str) -> String {
    format!("j{:08x}_", crc32c::crc32c(job.as_bytes()))
}

pub(crate) async fn slots(store: &dyn Table, job: &str) -> Result<Vec<Partition>> {
    if store.id().is_none() {
        return Ok(Vec::new());
    }
    let prefix = prefix(job);
    let mut slots = store.partitions().await?;
    slots.retain(|slot| {
        slot.0
            .iter()
            .flat_map(|(_, name)| name)
            .all(|name| name.starts_with(&prefix))
    });
    slots.sort();
    Ok(slots)
}

/// A dirty record on its way in.
pub(crate) struct Entry<'a> {
    pub topic: &'a str,
    pub record: &'a Record<'a>,
    pub partition: Option<&'a str>,
    pub column: Option<&'a str>,
    pub reason: &'a str,
    /// Whether the key, value and headers are to be kept.
    pub whole: bool,
    pub stored_at: i64,
}

/// A dirty record, read back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirtyRecord {
    pub topic: String,
    pub kafka_partition: i32,
    pub kafka_offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    /// False when only its position was kept.
    pub whole: bool,
    pub table_partition: Option<String>,
    pub column: Option<String>,
    pub reason: String,
    pub stored_at: i64,
}

impl DirtyRecord {
    pub(crate) fn record(&self) -> Record<'_> {
        Record {
            partition: self.kafka_partition,
            offset: self.kafka_offset,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: &self.headers,
        }
    }

    pub(crate) fn entry<'a>(&'a self, record: &'a Record<'a>) -> Entry<'a> {
        Entry {
            topic: &self.topic,
            record,
            partition: self.table_partition.as_deref(),
            column: self.column.as_deref(),
            reason: &self.reason,
            whole: self.whole,
            stored_at: self.stored_at,
        }
    }
}

/// The batch being built.
pub(crate) struct Rows {
    job_name: String,
    schema: SchemaRef,
    most_in_cell: usize,
    bytes: usize,
    job: StringBuilder,
    topic: StringBuilder,
    kafka_partition: Int32Builder,
    kafka_offset: Int64Builder,
    timestamp: Int64Builder,
    key: BinaryBuilder,
    value: BinaryBuilder,
    headers: StringBuilder,
    whole: BooleanBuilder,
    partition: StringBuilder,
    column: StringBuilder,
    reason: StringBuilder,
    stored_at: Int64Builder,
}

impl Rows {
    pub fn new(job: &str, schema: &TableSchema) -> Self {
        Self {
            job_name: job.to_owned(),
            schema: schema.arrow(),
            most_in_cell: schema.cells.max_bytes.unwrap_or(usize::MAX),
            bytes: 0,
            job: StringBuilder::new(),
            topic: StringBuilder::new(),
            kafka_partition: Int32Builder::new(),
            kafka_offset: Int64Builder::new(),
            timestamp: Int64Builder::new(),
            key: BinaryBuilder::new(),
            value: BinaryBuilder::new(),
            headers: StringBuilder::new(),
            whole: BooleanBuilder::new(),
            partition: StringBuilder::new(),
            column: StringBuilder::new(),
            reason: StringBuilder::new(),
            stored_at: Int64Builder::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.job.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Of a record that no cell of the destination can hold, only the position is kept.
    pub fn push(&mut self, entry: &Entry<'_>) {
        let record = entry.record;
        let headers = entry.whole.then(|| headers_to_json(record.headers));
        let sizes = [
            record.key,
            record.value,
            headers.as_ref().map(String::as_bytes),
        ];
        let sizes = sizes.map(|part| part.map_or(0, <[u8]>::len));
        let whole = entry.whole && sizes.iter().all(|&size| size <= self.most_in_cell);
        self.bytes += sizes.iter().sum::<usize>() + entry.reason.len();

        self.job.append_value(&self.job_name);
        self.topic.append_value(entry.topic);
        self.kafka_partition.append_value(record.partition);
        self.kafka_offset.append_value(record.offset);
        self.timestamp.append_option(record.timestamp);
        self.key.append_option(record.key.filter(|_| whole));
        self.value.append_option(record.value.filter(|_| whole));
        self.headers.append_option(headers.filter(|_| whole));
        self.whole.append_value(whole);
        self.partition.append_option(entry.partition);
        self.column.append_option(entry.column);
        self.reason.append_value(entry.reason);
        self.stored_at.append_value(entry.stored_at);
    }

    pub fn take(&mut self) -> Result<RecordBatch> {
        self.bytes = 0;
        let builders: [&mut dyn ArrayBuilder; COLUMNS.len()] = [
            &mut self.job,
            &mut self.topic,
            &mut self.kafka_partition,
            &mut self.kafka_offset,
            &mut self.timestamp,
            &mut self.key,
            &mut self.value,
            &mut self.headers,
            &mut self.whole,
            &mut self.partition,
            &mut self.column,
            &mut self.reason,
            &mut self.stored_at,
        ];
        let columns = builders.map(|builder| builder.finish()).to_vec();
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }
}

/// A slot's records, a batch at a time.
pub(crate) async fn scan(
    store: &dyn Table,
    slot: &Partition,
) -> Result<BoxStream<'static, Result<Vec<DirtyRecord>>>> {
    if store.rows(slot).await? == 0 {
        return Ok(futures::stream::empty().boxed());
    }
    let batches = store
        .scan(slot, &COLUMNS.map(|(name, _)| name.to_owned()))
        .await?;
    let decode = |batch: Result<RecordBatch>| {
        let batch = batch?;
        (0..batch.num_rows())
            .map(|row| decode(batch.columns(), row))
            .collect()
    };
    Ok(batches.map_err(Error::from).map(decode).boxed())
}

/// The columns are those of [`COLUMNS`], which opening the store has checked.
fn decode(columns: &[ArrayRef], row: usize) -> Result<DirtyRecord> {
    let cell = |index: usize| Some(&columns[index]).filter(|column| column.is_valid(row));
    let text = |index| cell(index).map(|column| column.as_string::<i32>().value(row).to_owned());
    let bytes = |index| cell(index).map(|column| column.as_binary::<i32>().value(row).to_vec());
    let long = |index| cell(index).map(|column| column.as_primitive::<Int64Type>().value(row));
    Ok(DirtyRecord {
        topic: text(1).unwrap_or_default(),
        kafka_partition: columns[2].as_primitive::<Int32Type>().value(row),
        kafka_offset: long(3).unwrap_or_default(),
        timestamp: long(4),
        key: bytes(5),
        value: bytes(6),
        headers: text(7)
            .as_deref()
            .map(headers_from_json)
            .transpose()?
            .unwrap_or_default(),
        whole: columns[8].as_boolean().value(row),
        table_partition: text(9),
        column: text(10),
        reason: text(11).unwrap_or_default(),
        stored_at: long(12).unwrap_or_default(),
    })
}
