//! A block: rows, encoded and compressed, that one request uploads.

use std::io;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::Stream;

use crate::Result;
use crate::record::Encoder;
use crate::spool::{Chunk, STREAM_START, Spool};

/// The faster of the two compressions that all of Alibaba's SDKs send.
pub(crate) const ENCODING: &str = "x-snappy-framed";
/// Records are compressed once there are this many bytes, while they are still in the cache.
const CHUNK_BYTES: usize = 256 << 10;
const ROWS_AT_A_TIME: usize = 1024;

#[derive(Default)]
pub struct BlockBuilder {
    encoder: Encoder,
    pending: Vec<u8>,
    chunks: Vec<Chunk>,
    bytes: u64,
}

impl BlockBuilder {
    /// Columns go by position, and must have the types that [`crate::arrow_type`] gives for the
    /// table's. Columns that the batch lacks at the end are NULL.
    pub fn write(&mut self, batch: &RecordBatch, spool: &mut Spool) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(ROWS_AT_A_TIME) {
            let rows = batch.slice(start, ROWS_AT_A_TIME.min(batch.num_rows() - start));
            self.encoder.write(&rows, &mut self.pending)?;
            if self.pending.len() >= CHUNK_BYTES {
                self.compress(spool)?;
            }
        }
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.encoder.rows()
    }

    /// The compressed size so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The memory that it holds outside the spool.
    pub fn buffered(&self) -> usize {
        self.pending.capacity()
    }

    /// Moves that memory into the spool.
    pub fn release(&mut self, spool: &mut Spool) -> Result<()> {
        self.compress(spool)?;
        self.pending = Vec::new();
        Ok(())
    }

    pub fn finish(mut self, spool: &mut Spool) -> Result<Block> {
        self.encoder.finish(&mut self.pending);
        self.compress(spool)?;
        Ok(Block {
            rows: self.encoder.rows(),
            bytes: self.bytes,
            chunks: self.chunks.into(),
        })
    }

    fn compress(&mut self, spool: &mut Spool) -> Result<()> {
        for raw in self.pending.chunks(4 * CHUNK_BYTES) {
            let chunk = spool.compress(raw)?;
            self.bytes += chunk.len() as u64;
            self.chunks.push(chunk);
        }
        self.pending.clear();
        Ok(())
    }
}

pub struct Block {
    rows: u64,
    bytes: u64,
    chunks: Arc<[Chunk]>,
}

impl Block {
    /// A block of these rows, held in memory.
    pub fn of(batches: &[RecordBatch]) -> Result<Self> {
        let (mut builder, mut spool) = (BlockBuilder::default(), Spool::new(usize::MAX));
        for batch in batches {
            builder.write(batch, &mut spool)?;
        }
        builder.finish(&mut spool)
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The compressed size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// A spilled chunk is read on the runtime's thread: it is small, and was written moments ago.
    pub(crate) fn stream(&self) -> impl Stream<Item = io::Result<Bytes>> + use<> {
        let chunks = self.chunks.clone();
        let frames = (0..chunks.len()).map(move |index| chunks[index].read());
        let start = Ok(Bytes::from_static(STREAM_START));
        futures::stream::iter([start].into_iter().chain(frames))
    }
}
