//! The jobs' commit numbers, in the side table `<table>__commits`: one partition and one row a job.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use kakehi_job::{ColumnType, TableColumn, TableSchema};
use kakehi_maxcompute::{Block, PartitionSpec, Status};
use sha2::{Digest, Sha256};

use super::remote::Remote;
use crate::Result;

pub(super) const SUFFIX: &str = "__commits";

const NUMBER: &str = "commit_number";
const KEY: &str = "job_key";

fn schema() -> TableSchema {
    TableSchema {
        columns: vec![
            TableColumn::new("job", ColumnType::String),
            TableColumn::new(NUMBER, ColumnType::BigInt),
        ],
        partition_columns: vec![TableColumn::new(KEY, ColumnType::String)],
        ..TableSchema::default()
    }
}

/// A hash, since a job's name need not be fit for a partition. The table's id is in it, so that a table
/// which is made again starts from 0.
fn locate(table: &Remote, table_id: &str, job: &str) -> Result<(Remote, PartitionSpec)> {
    let side = Remote::new(&table.client, &format!("{}{SUFFIX}", table.name));
    let key = hex::encode(&Sha256::digest(format!("{table_id}\n{job}"))[..16]);
    let spec = PartitionSpec::new([(KEY, key.as_str())]).map_err(side.failed("name a job"))?;
    Ok((side, spec))
}

pub(super) async fn read(table: &Remote, table_id: &str, job: &str) -> Result<u64> {
    let (side, spec) = locate(table, table_id, job)?;
    if side.partitions(&schema(), &spec).await?.is_empty() {
        return Ok(0);
    }
    let batches = async {
        let download = side.client.download(&side.name, &spec).await?;
        let rows = download.read(Some(&[NUMBER.to_owned()]))?;
        rows.batches.try_collect::<Vec<_>>().await
    };
    let batches = batches.await.map_err(side.failed("read its rows"))?;
    let numbers = (batches.iter())
        .filter_map(|batch| arrow::compute::max(batch.column(0).as_primitive_opt::<Int64Type>()?));
    Ok(numbers.max().map_or(0, i64::unsigned_abs))
}

/// Never lowers the number, so an old commit may be made again.
pub(super) async fn raise(table: &Remote, table_id: &str, job: &str, number: u64) -> Result<()> {
    let (side, spec) = locate(table, table_id, job)?;
    if side.describe().await?.is_none() {
        side.create(&schema()).await?;
    } else if read(table, table_id, job).await? >= number {
        return Ok(());
    }
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from(vec![job])),
        Arc::new(Int64Array::from(vec![number as i64])),
    ];
    let row = RecordBatch::try_new(schema().arrow(), columns)?;
    let upload = side.begin(&schema(), &spec, true).await?;
    let committed = async {
        side.client
            .put_block(&upload, 0, &Block::of(&[row])?)
            .await?;
        match side.client.commit_upload(&upload).await?.status {
            Status::Committed => Ok(()),
            _ => Err(kakehi_maxcompute::Error::Unfinished(format!(
                "the upload {} ended without its commit; run the job again",
                upload.id
            ))),
        }
    };
    committed
        .await
        .map_err(side.failed("keep the commit number"))
}
