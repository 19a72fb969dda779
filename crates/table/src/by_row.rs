//! Partitions that each row chooses for itself.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use kakehi_job::{Partition, TableSchema};

use crate::Result;

/// How Delta Lake spells times in partition values. Arrow's other spellings are already its own.
const SPELLING: FormatOptions = FormatOptions::new()
    .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.6f"))
    .with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M:%S%.6fZ"))
    .with_display_error(false);

/// Splits a batch of the data columns, followed by the levels that `fixed` leaves open, into a
/// batch of the data columns for each partition. Rows keep their order.
pub fn by_row(
    batch: RecordBatch,
    schema: &TableSchema,
    fixed: &Partition,
) -> Result<Vec<(Partition, RecordBatch)>> {
    let names = schema.partition_columns.iter().skip(fixed.0.len());
    let data_columns: Vec<usize> = (0..schema.columns.len()).collect();
    let data = batch.project(&data_columns)?;
    let levels = &batch.columns()[data_columns.len()..];
    if levels.len() != names.len() {
        let (found, expected) = (levels.len(), names.len());
        let reason = format!("the rows choose {found} partition levels, not {expected}");
        return Err(ArrowError::SchemaError(reason).into());
    }
    if levels.is_empty() {
        return Ok(vec![(fixed.clone(), data)]);
    }

    let split = |rows: Vec<u32>| {
        let mut partition = fixed.clone();
        for (column, level) in names.clone().zip(levels) {
            let value = level_text(level, rows[0] as usize)?;
            partition.0.push((column.name.clone(), value));
        }
        // A copy, because a slice would keep the whole batch alive, unseen by the writer's budget.
        let rows = if rows.len() == data.num_rows() {
            data.clone()
        } else {
            take_record_batch(&data, &UInt32Array::from(rows))?
        };
        Ok((partition, rows))
    };
    equal_rows(levels)?.into_iter().map(split).collect()
}

/// One value as a partition spells it.
pub(crate) fn level_text(level: &dyn Array, row: usize) -> Result<Option<String>, ArrowError> {
    if level.is_null(row) {
        return Ok(None);
    }
    let formatter = ArrayFormatter::try_new(level, &SPELLING)?;
    formatter.value(row).try_to_string().map(Some)
}

/// The numbers of the rows that share each set of values, in order of first appearance.
fn equal_rows(levels: &[ArrayRef]) -> Result<Vec<Vec<u32>>, ArrowError> {
    let fields = levels
        .iter()
        .map(|level| SortField::new(level.data_type().clone()));
    let keys = RowConverter::new(fields.collect())?.convert_columns(levels)?;
    let mut groups: Vec<Vec<u32>> = Vec::new();
    let mut group_of = HashMap::new();
    let mut previous = None;
    for (row, key) in (0..).zip(&keys) {
        let group = match previous {
            Some((previous_key, group)) if previous_key == key => group,
            _ => *group_of.entry(key).or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            }),
        };
        groups[group].push(row);
        previous = Some((key, group));
    }
    Ok(groups)
}
