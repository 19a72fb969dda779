//! How each column of a file is encoded, chosen from the file's first rows.
//!
//! Compression is most of the cost of writing, so the choices keep bytes away from the compressor.

use std::collections::HashSet;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use kakehi_job::Compression;
use parquet::basic::{Compression as Codec, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;

use super::stats;

const SAMPLE_VALUES: usize = 1024;
const SAMPLE_BYTES: usize = 32 << 10;
/// A page of this size is still in the processor's cache when it is compressed.
const PAGE_BYTES: usize = 256 << 10;
/// Parquet keeps a decimal of up to this many digits as an integer.
const INTEGER_DIGITS: u8 = 18;

pub(super) fn choose(first_rows: &[RecordBatch], compression: Compression) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(match compression {
            Compression::Snappy => Codec::SNAPPY,
            Compression::Zstd => Codec::ZSTD(ZstdLevel::default()),
        })
        .set_data_page_size_limit(PAGE_BYTES)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    let Some(sample) = first_rows.iter().max_by_key(|batch| batch.num_rows()) else {
        return builder.build();
    };
    for (field, column) in sample.schema().fields().iter().zip(sample.columns()) {
        let path = ColumnPath::from(field.name().as_str());
        if stats::is_kept_for(field.data_type()) {
            builder = builder.set_column_statistics_enabled(path.clone(), EnabledStatistics::Chunk);
        }
        builder = match column.as_string_opt() {
            Some(text) if has_few_values(text) => builder.set_column_dictionary_enabled(path, true),
            Some(text) if compression == Compression::Snappy && defies_snappy(text) => {
                builder.set_column_compression(path, Codec::UNCOMPRESSED)
            }
            None if is_stored_as_integer(field.data_type()) => {
                builder.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
            }
            _ => builder,
        };
    }
    builder.build()
}

fn is_stored_as_integer(data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal128(precision, _) => *precision <= INTEGER_DIGITS,
        other => other.is_signed_integer() || other.is_temporal(),
    }
}

/// A dictionary costs a hash for each value, which pays only where values repeat.
fn has_few_values(column: &StringArray) -> bool {
    let sample: Vec<&str> = column.iter().flatten().take(SAMPLE_VALUES).collect();
    sample.iter().collect::<HashSet<_>>().len() * 4 <= sample.len()
}

/// Snappy is at its slowest on ids and hashes, and saves next to nothing on them.
fn defies_snappy(column: &StringArray) -> bool {
    let start = column.value_offsets()[0] as usize;
    let Some(sample) = column.value_data().get(start..start + SAMPLE_BYTES) else {
        return false;
    };
    let compressed = snap::raw::Encoder::new().compress_vec(sample);
    compressed.is_ok_and(|compressed| compressed.len() > SAMPLE_BYTES / 10 * 9)
}
