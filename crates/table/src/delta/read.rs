//! Reading data files back, for counts, `verify` and merging.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use deltalake_core::kernel::cast_record_batch;
use deltalake_core::logstore::parquet_reader::ParquetObjectReader;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};

use super::layout::Layout;
use super::version::LiveFile;
use crate::Result;

const BATCH_ROWS: u64 = 8192;
/// Batches of wide rows are cut down to about this many bytes.
const BATCH_BYTES: u64 = 4 << 20;

async fn open(
    layout: &Layout,
    file: &LiveFile,
) -> Result<ParquetRecordBatchStreamBuilder<ParquetObjectReader>> {
    let reader = ParquetObjectReader::new(layout.files.clone(), file.whole(layout)?);
    let opened = ParquetRecordBatchStreamBuilder::new(reader.with_file_size(file.size)).await;
    opened.map_err(layout.failed("read a data file"))
}

pub(super) async fn count(layout: &Layout, file: &LiveFile) -> Result<u64> {
    file.whole(layout)?;
    match file.rows {
        Some(rows) => Ok(rows),
        None => {
            let opened = open(layout, file).await?;
            Ok(opened.metadata().file_metadata().num_rows() as u64)
        }
    }
}

/// The files' rows as `schema` has them. A column that is newer than a file is NULL there.
pub(super) fn rows(
    layout: &Layout,
    files: Vec<LiveFile>,
    schema: SchemaRef,
) -> BoxStream<'static, Result<RecordBatch>> {
    let layout = layout.clone();
    stream::iter(files)
        .then(move |file| rows_of(layout.clone(), file, schema.clone()))
        .try_flatten()
        .boxed()
}

async fn rows_of(
    layout: Layout,
    file: LiveFile,
    schema: SchemaRef,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let opened = open(&layout, &file).await?;
    let stored = opened.schema();
    let wanted = schema.fields().iter();
    let wanted = wanted.filter_map(|field| stored.index_of(field.name()).ok());
    let projection = ProjectionMask::roots(opened.parquet_schema(), wanted);
    let groups = opened.metadata().row_groups().iter();
    let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1));
    let batch_rows = BATCH_BYTES / row_bytes.max().unwrap_or(0).max(1) as u64;
    let batches = opened
        .with_projection(projection)
        .with_batch_size(batch_rows.clamp(1, BATCH_ROWS) as usize)
        .build()
        .map_err(layout.failed("read a data file"))?;
    let conform = move |batch: parquet::errors::Result<RecordBatch>| {
        let batch = batch.map_err(layout.failed("read a data file"))?;
        if batch.num_columns() > 0 {
            let cast = cast_record_batch(&batch, schema.clone(), false, true);
            return cast.map_err(layout.failed("read a data file"));
        }
        let rows = batch.num_rows();
        let nulls = schema.fields().iter();
        let nulls = nulls.map(|field| arrow::array::new_null_array(field.data_type(), rows));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            nulls.collect(),
            &options,
        )?)
    };
    Ok(batches.map(conform).boxed())
}
