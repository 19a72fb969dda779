//! One Parquet file, a row group at a time.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use kakehi_job::Compression;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedFileWriter;

use super::{properties, stats};

/// What a file begins with.
const MAGIC: &[u8] = b"PAR1";

pub(super) struct Encoder {
    schema: SchemaRef,
    file: SerializedFileWriter<Vec<u8>>,
    columns: ArrowRowGroupWriterFactory,
}

pub(super) struct Encoded {
    /// The bytes after those of the last row group.
    pub tail: Bytes,
    pub size: u64,
    /// As the Delta log wants them.
    pub stats: String,
}

impl Encoder {
    /// `sample` is the first row group.
    pub fn new(
        schema: SchemaRef,
        sample: &[RecordBatch],
        compression: Compression,
    ) -> Result<Self> {
        let options = ArrowWriterOptions::new()
            .with_properties(properties::choose(sample, compression))
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
        let (file, columns) = writer.into_serialized_writer()?;
        Ok(Self {
            schema,
            file,
            columns,
        })
    }

    pub fn size(&self) -> usize {
        self.file.bytes_written()
    }

    /// Returns the file's next bytes.
    ///
    /// Columns are encoded one after another. With zstd each has a compressor of its own, so hundreds of them
    /// at once would take more memory than the rows.
    pub fn row_group(&mut self, batches: Vec<RecordBatch>) -> Result<Bytes> {
        let mut columns: Vec<Vec<ArrayRef>> = vec![Vec::new(); self.schema.fields().len()];
        for batch in batches {
            for (column, array) in columns.iter_mut().zip(batch.into_parts().1) {
                column.push(array);
            }
        }
        let number = self.file.flushed_row_groups().len();
        let mut unused = self.columns.create_column_writers(number)?.into_iter();
        let mut chunks = Vec::new();
        for (field, arrays) in self.schema.fields().iter().zip(columns) {
            // A nested column has a writer for each of its leaves.
            let mut writers = Vec::new();
            for array in arrays {
                let leaves = compute_leaves(field, &array)?;
                writers.extend(unused.by_ref().take(leaves.len() - writers.len()));
                for (writer, leaf) in writers.iter_mut().zip(&leaves) {
                    writer.write(leaf)?;
                }
            }
            for writer in writers {
                chunks.push(writer.close()?);
            }
        }

        let size: u64 = chunks.iter().map(|it| it.close().bytes_written).sum();
        self.file
            .inner_mut()
            .reserve_exact(size as usize + MAGIC.len());
        let mut group = self.file.next_row_group()?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        self.drain()
    }

    pub fn finish(mut self) -> Result<Encoded> {
        let metadata = self.file.finish()?;
        Ok(Encoded {
            tail: self.drain()?,
            size: self.size() as u64,
            stats: stats::of_file(&self.schema, &metadata),
        })
    }

    fn drain(&mut self) -> Result<Bytes> {
        self.file.flush().map_err(ParquetError::from)?;
        Ok(std::mem::take(self.file.inner_mut()).into())
    }
}
