//! A file's statistics for the Delta log, by which readers skip it.
//!
//! Bounds are kept for integers, dates and times, where they are cheap and every reader agrees on
//! them. A wrong bound loses rows from a query, while a missing one only costs time.

use arrow::datatypes::{DataType, Schema};
use jiff::Timestamp;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use serde_json::{Map, Value, json};

/// Delta Lake's default for `delta.dataSkippingNumIndexedCols`.
const MOST_COLUMNS: usize = 32;

pub(super) fn is_kept_for(data_type: &DataType) -> bool {
    data_type.is_signed_integer() || data_type.is_temporal()
}

pub(super) fn of_file(schema: &Schema, file: &ParquetMetaData) -> String {
    let (mut least, mut greatest, mut nulls) = (Map::new(), Map::new(), Map::new());
    let leaves = file.file_metadata().schema_descr();
    for leaf in 0..leaves.num_columns() {
        let column = leaves.get_column_root_idx(leaf);
        let field = schema.field(column);
        if column >= MOST_COLUMNS || !is_kept_for(field.data_type()) {
            continue;
        }
        let groups = file.row_groups().iter();
        let chunks = groups.map(|group| group.column(leaf).statistics());
        let Some(chunks) = chunks.collect::<Option<Vec<_>>>() else {
            continue;
        };
        let null_count: Option<u64> = chunks.iter().map(|it| it.null_count_opt()).sum();
        nulls.extend(null_count.map(|count| (field.name().clone(), count.into())));
        let bounds = chunks.into_iter().filter_map(bounds);
        let bounds = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        if let Some((low, high)) = bounds.and_then(|it| spell(field.data_type(), it)) {
            least.insert(field.name().clone(), low);
            greatest.insert(field.name().clone(), high);
        }
    }
    json!({
        "numRecords": file.file_metadata().num_rows(),
        "minValues": least,
        "maxValues": greatest,
        "nullCount": nulls,
    })
    .to_string()
}

/// `None` for a chunk of NULLs.
fn bounds(chunk: &Statistics) -> Option<(i64, i64)> {
    match chunk {
        Statistics::Int32(it) => Some(((*it.min_opt()?).into(), (*it.max_opt()?).into())),
        Statistics::Int64(it) => Some((*it.min_opt()?, *it.max_opt()?)),
        _ => None,
    }
}

fn spell(data_type: &DataType, (low, high): (i64, i64)) -> Option<(Value, Value)> {
    // The log keeps milliseconds, so times are rounded outwards.
    let outwards = (
        low.div_euclid(1000),
        high.saturating_add(999).div_euclid(1000),
    );
    let (format, (low, high)) = match data_type {
        DataType::Date32 => ("%F", (low * 86_400_000, high * 86_400_000)),
        DataType::Timestamp(_, Some(_)) => ("%FT%T%.3fZ", outwards),
        DataType::Timestamp(_, None) => ("%FT%T%.3f", outwards),
        _ => return Some((low.into(), high.into())),
    };
    let time = |milliseconds| {
        let text = Timestamp::from_millisecond(milliseconds)
            .ok()?
            .strftime(format);
        // Readers differ over the calendar before 1583.
        Some(text.to_string()).filter(|text| text.as_str() >= "1583")
    };
    Some((time(low)?.into(), time(high)?.into()))
}
