//! Counts what the table holds.

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use futures::TryStreamExt;
use kakehi_job::{Field, Job, Partition, TableSchema};
use kakehi_table::Table;

use super::census::Census;
use crate::Result;
use crate::tables::Tables;

/// The columns that say where a row came from.
#[derive(Clone)]
pub(super) struct Provenance {
    pub offset: String,
    /// Without it, rows of all Kafka partitions count as those of partition 0.
    pub partition: Option<String>,
}

pub(super) fn provenance(job: &Job, schema: &TableSchema) -> Result<Option<Provenance>> {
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
pub(super) async fn take_census(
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
