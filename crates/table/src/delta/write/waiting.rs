//! Rows that wait for their partition to have enough for a row group.
//!
//! A batch of two rows costs ten times its data in Arrow's bookkeeping, and 5,000 partitions make
//! nearly every batch that small. So small batches are packed together, whatever their partitions.

use std::collections::VecDeque;
use std::fs::File;
use std::mem::take;
use std::os::unix::fs::FileExt;

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::compute::{concat_batches, interleave_record_batch};
use arrow::datatypes::SchemaRef;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};

use crate::Result;
use crate::delta::layout::Layout;

/// A batch with fewer bytes than this in its average column is small.
const SMALL_COLUMN: usize = 2048;
/// Small batches are packed when they add up to this.
const PACK_BYTES: usize = 2 << 20;

/// The number of a pack, and of a row in it.
type PackedRow = (usize, usize);

#[derive(Default)]
struct Rows {
    /// Places in the spill file: offset and length.
    spilled: VecDeque<(u64, usize)>,
    spilled_bytes: usize,
    batches: Vec<RecordBatch>,
    batch_bytes: usize,
    packed: Vec<PackedRow>,
    packed_bytes: usize,
}

pub(super) struct Waiting {
    layout: Layout,
    schema: SchemaRef,
    memory: usize,
    /// By the partition's id.
    rows: Vec<Rows>,
    batch_bytes: usize,
    small: Vec<(usize, RecordBatch)>,
    small_bytes: usize,
    packs: Vec<RecordBatch>,
    pack_bytes: usize,
    /// The rows in `packs` that are still waiting.
    packed_rows: usize,
    spill: Option<File>,
    spill_end: u64,
    /// The bytes in `spill` that are still waiting.
    spilled_bytes: usize,
}

impl Waiting {
    pub fn new(layout: Layout, schema: SchemaRef, memory: usize) -> Self {
        Self {
            layout,
            schema,
            memory,
            rows: Vec::new(),
            batch_bytes: 0,
            small: Vec::new(),
            small_bytes: 0,
            packs: Vec::new(),
            pack_bytes: 0,
            packed_rows: 0,
            spill: None,
            spill_end: 0,
            spilled_bytes: 0,
        }
    }

    /// Returns the batch's size. Ids count up from 0.
    pub fn push(&mut self, id: usize, batch: RecordBatch) -> Result<usize> {
        if id >= self.rows.len() {
            self.rows.resize_with(id + 1, Rows::default);
        }
        let bytes = batch.get_array_memory_size();
        if bytes < SMALL_COLUMN * batch.num_columns() {
            self.small.push((id, batch));
            self.small_bytes += bytes;
            if self.small_bytes >= PACK_BYTES {
                self.pack()?;
            }
        } else {
            self.rows[id].batches.push(batch);
            self.rows[id].batch_bytes += bytes;
            self.batch_bytes += bytes;
        }
        Ok(bytes)
    }

    pub fn bytes_of(&self, id: usize) -> usize {
        let rows = &self.rows[id];
        rows.spilled_bytes + rows.batch_bytes + rows.packed_bytes
    }

    /// About `bytes` of the partition's rows, or `None` when it has no more.
    pub fn take(&mut self, id: usize, bytes: usize) -> Result<Option<Vec<RecordBatch>>> {
        let (mut group, mut taken) = (Vec::new(), 0);
        while taken < bytes
            && let Some((offset, length)) = self.rows[id].spilled.pop_front()
        {
            group.push(self.read_back(offset, length)?);
            self.rows[id].spilled_bytes -= length;
            taken += length;
        }
        if self.rows[id].spilled.is_empty() {
            group.extend(self.take_from_memory(id)?);
        }
        Ok((!group.is_empty()).then_some(group))
    }

    pub fn spill_if_full(&mut self) -> Result<()> {
        if self.batch_bytes + self.small_bytes + self.pack_bytes <= self.memory {
            return Ok(());
        }
        let mut encoded = Vec::new();
        let compact = IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?;
        for id in 0..self.rows.len() {
            for batch in self.take_from_memory(id)? {
                encoded.clear();
                let (schema, options) = (&self.schema, compact.clone());
                StreamWriter::try_new_with_options(&mut encoded, schema, options)?.write(&batch)?;
                let offset = self.write_out(&encoded);
                let offset = offset.map_err(self.layout.failed("set rows aside on disk"))?;
                self.rows[id].spilled.push_back((offset, encoded.len()));
                self.rows[id].spilled_bytes += encoded.len();
            }
        }
        Ok(())
    }

    fn pack(&mut self) -> Result<()> {
        if self.small.is_empty() {
            return Ok(());
        }
        let pack = concat_batches(&self.schema, self.small.iter().map(|(_, batch)| batch))?;
        let row_bytes = pack.get_array_memory_size().div_ceil(pack.num_rows());
        let (number, mut start) = (self.packs.len(), 0);
        for (id, batch) in self.small.drain(..) {
            let (rows, end) = (&mut self.rows[id], start + batch.num_rows());
            rows.packed.extend((start..end).map(|row| (number, row)));
            rows.packed_bytes += row_bytes * batch.num_rows();
            start = end;
        }
        self.small_bytes = 0;
        // The lists of packed rows grow by doubling.
        self.pack_bytes += (row_bytes + 2 * size_of::<PackedRow>()) * pack.num_rows();
        self.packed_rows += pack.num_rows();
        self.packs.push(pack);
        Ok(())
    }

    fn take_from_memory(&mut self, id: usize) -> Result<Vec<RecordBatch>> {
        self.pack()?;
        let rows = &mut self.rows[id];
        let mut batches = take(&mut rows.batches);
        self.batch_bytes -= take(&mut rows.batch_bytes);
        let packed = take(&mut rows.packed);
        rows.packed_bytes = 0;
        if !packed.is_empty() {
            let packs: Vec<&RecordBatch> = self.packs.iter().collect();
            batches.push(interleave_record_batch(&packs, &packed)?);
            self.packed_rows -= packed.len();
        }
        if self.packed_rows == 0 {
            self.packs.clear();
            self.pack_bytes = 0;
        }
        Ok(batches)
    }

    fn write_out(&mut self, bytes: &[u8]) -> std::io::Result<u64> {
        // It has no name, so it vanishes with the process. A local warehouse is preferred to the
        // temporary folder, which is often held in memory.
        let file = match (self.spill.take(), &self.layout.storage.folder) {
            (Some(file), _) => file,
            (None, Some(folder)) => {
                std::fs::create_dir_all(folder)?;
                tempfile::tempfile_in(folder)?
            }
            (None, None) => tempfile::tempfile()?,
        };
        let offset = self.spill_end;
        self.spill.insert(file).write_all_at(bytes, offset)?;
        self.spill_end += bytes.len() as u64;
        self.spilled_bytes += bytes.len();
        Ok(offset)
    }

    fn read_back(&mut self, offset: u64, length: usize) -> Result<RecordBatch> {
        let mut bytes = MutableBuffer::from_len_zeroed(length);
        if let Some(file) = &self.spill {
            let read = file.read_exact_at(&mut bytes, offset);
            read.map_err(self.layout.failed("read rows that were set aside"))?;
        }
        self.spilled_bytes -= length;
        if self.spilled_bytes == 0 {
            self.spill_end = 0;
        }
        let batch = StreamDecoder::new().decode(&mut Buffer::from(bytes))?;
        let lost = || self.layout.failed("read rows that were set aside")("they are cut short");
        batch.ok_or_else(lost)
    }
}
