//! Staging rows as Parquet files, in a fixed amount of memory however many partitions there are.
//!
//! Rows wait as Arrow until their partition has enough for a row group, which is then encoded on the
//! calling thread while the runtime stores the one before. Rows that must wait longer than memory
//! allows wait on disk, so that small partitions still get one file each.

mod encode;
mod properties;
mod stats;
mod upload;
mod waiting;

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use deltalake_core::kernel::{Action, Add};
use jiff::Timestamp;
use kakehi_job::{Partition, TableSchema};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use self::encode::Encoder;
use self::upload::{Upload, Uploads};
use self::waiting::Waiting;
use super::commit::FORMAT;
use super::layout::{Layout, new_path};
use super::schema::writable;
use super::version::partition_values;
use crate::{Detail, Receipt, Result, Writer};

/// A file is closed once it is this large.
const FILE_BYTES: usize = 128 << 20;
/// The bounds of a row group, in bytes of Arrow.
const GROUP_BYTES: (usize, usize) = (1 << 20, 32 << 20);
/// An open file holds parts of its upload, so each takes this much of the budget.
const MEMORY_PER_FILE: usize = 32 << 20;
/// A partition that finds no file free takes one from another once it has this many row groups.
const PATIENCE: usize = 8;

/// A finished file that no commit names yet. It is saved in plans and in the state.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct StagedFile {
    path: String,
    /// Canonical.
    pub partition: Partition,
    pub size: u64,
    stats: String,
}

impl StagedFile {
    pub fn path(&self) -> Path {
        Path::from(self.path.as_str())
    }

    pub fn addition(&self, data_change: bool) -> Action {
        Action::Add(Add {
            path: self.path.clone(),
            partition_values: partition_values(&self.partition),
            size: self.size as i64,
            modification_time: Timestamp::now().as_millisecond(),
            data_change,
            stats: Some(self.stats.clone()),
            ..Add::default()
        })
    }
}

pub(super) async fn empty_file(
    layout: &Layout,
    schema: &TableSchema,
    run: &str,
    partition: &Partition,
) -> Result<StagedFile> {
    let partition = writable(schema, partition).map_err(|reason| layout.refused(reason))?;
    let encoded =
        Encoder::new(schema.arrow(), &[], layout.settings.compression).and_then(Encoder::finish);
    let encoded = encoded.map_err(layout.failed("encode Parquet"))?;
    let file = StagedFile {
        path: new_path(run, 0),
        partition,
        size: encoded.size,
        stats: encoded.stats,
    };
    let stored = layout.files.put(&file.path(), encoded.tail.into()).await;
    stored.map_err(layout.failed("write a data file"))?;
    Ok(file)
}

/// A partition that this writer has seen. Its place in the list is its id.
struct Seen {
    canonical: Partition,
    rows: u64,
    /// The value of `DeltaWriter::received` when it last got rows.
    last_written: usize,
}

struct OpenFile {
    id: usize,
    path: String,
    encoder: Encoder,
    upload: Upload,
}

pub(super) struct DeltaWriter {
    layout: Layout,
    schema: TableSchema,
    arrow: SchemaRef,
    run: String,
    shard: u32,
    group_bytes: usize,
    most_open: usize,
    ids: HashMap<Partition, usize>,
    seen: Vec<Seen>,
    /// Bytes so far, which serve as a clock.
    received: usize,
    waiting: Waiting,
    staged: Vec<StagedFile>,
    // Dropped before `uploads`, which waits for the uploads of open files to give up.
    open: Vec<OpenFile>,
    uploads: Uploads,
}

impl DeltaWriter {
    /// Half of `memory` is for waiting rows, a quarter for a row group that is read back from disk,
    /// and a quarter for encoded bytes on their way out.
    pub fn new(
        layout: Layout,
        schema: TableSchema,
        run: &str,
        shard: u32,
        memory: usize,
        runtime: Handle,
    ) -> Self {
        let group_bytes = (memory / 4).clamp(GROUP_BYTES.0, GROUP_BYTES.1);
        let waiting_bytes = (memory / 2).max(2 * group_bytes);
        Self {
            arrow: schema.arrow(),
            run: run.to_owned(),
            shard,
            group_bytes,
            most_open: (memory / MEMORY_PER_FILE).max(1),
            ids: HashMap::new(),
            seen: Vec::new(),
            received: 0,
            waiting: Waiting::new(layout.clone(), schema.arrow(), waiting_bytes),
            staged: Vec::new(),
            open: Vec::new(),
            uploads: Uploads::new(layout.clone(), runtime, group_bytes),
            layout,
            schema,
        }
    }

    /// Returns when every file is safely stored.
    pub fn close(&mut self) -> Result<Vec<StagedFile>> {
        let open_first = self.open.iter().map(|file| file.id);
        for id in open_first.chain(0..self.seen.len()).collect::<Vec<_>>() {
            self.encode(id)?;
            self.close_file(id)?;
        }
        self.uploads.wait_for_all()?;
        Ok(std::mem::take(&mut self.staged))
    }

    fn id_of(&mut self, partition: &Partition) -> Result<usize> {
        if let Some(&id) = self.ids.get(partition) {
            return Ok(id);
        }
        let canonical = writable(&self.schema, partition).map_err(|it| self.layout.refused(it))?;
        self.ids.insert(partition.clone(), self.seen.len());
        self.seen.push(Seen {
            canonical,
            rows: 0,
            last_written: 0,
        });
        Ok(self.seen.len() - 1)
    }

    /// Whether the partition has a file or may open one, for which another may be closed.
    fn make_room(&mut self, id: usize) -> Result<bool> {
        if self.open.len() < self.most_open || self.open.iter().any(|file| file.id == id) {
            return Ok(true);
        }
        let others = self.open.iter().map(|file| file.id);
        let Some(stalest) = others.min_by_key(|&id| self.seen[id].last_written) else {
            return Ok(true);
        };
        let is_idle = self.received - self.seen[stalest].last_written >= self.group_bytes / 2;
        if !is_idle && self.waiting.bytes_of(id) < PATIENCE * self.group_bytes {
            return Ok(false);
        }
        self.encode(stalest)?;
        self.close_file(stalest)?;
        Ok(true)
    }

    /// Encodes all of the partition's waiting rows.
    fn encode(&mut self, id: usize) -> Result<()> {
        while let Some(group) = self.waiting.take(id, self.group_bytes)? {
            let place = match self.open.iter().position(|file| file.id == id) {
                Some(place) => place,
                None => self.open_file(id, &group)?,
            };
            let file = &mut self.open[place];
            let bytes = file.encoder.row_group(group);
            let bytes = bytes.map_err(self.layout.failed("encode Parquet"))?;
            self.uploads.send(&mut file.upload, bytes)?;
            if file.encoder.size() >= FILE_BYTES {
                self.close_file(id)?;
            }
        }
        Ok(())
    }

    fn open_file(&mut self, id: usize, sample: &[RecordBatch]) -> Result<usize> {
        let encoder = Encoder::new(self.arrow.clone(), sample, self.layout.settings.compression);
        let path = new_path(&self.run, self.shard);
        self.open.push(OpenFile {
            id,
            encoder: encoder.map_err(self.layout.failed("encode Parquet"))?,
            upload: self.uploads.start(Path::from(path.as_str())),
            path,
        });
        Ok(self.open.len() - 1)
    }

    fn close_file(&mut self, id: usize) -> Result<()> {
        let Some(place) = self.open.iter().position(|file| file.id == id) else {
            return Ok(());
        };
        let file = self.open.swap_remove(place);
        let encoded = file.encoder.finish();
        let encoded = encoded.map_err(self.layout.failed("encode Parquet"))?;
        self.uploads.finish(file.upload, encoded.tail)?;
        self.staged.push(StagedFile {
            path: file.path,
            partition: self.seen[id].canonical.clone(),
            size: encoded.size,
            stats: encoded.stats,
        });
        Ok(())
    }
}

impl Writer for DeltaWriter {
    fn write(&mut self, partition: &Partition, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        // This checks the types, and that no NULL is in a NOT NULL column.
        let batch = RecordBatch::try_new(self.arrow.clone(), batch.into_parts().1)
            .map_err(|cause| self.layout.refused(cause.to_string()))?;
        let id = self.id_of(partition)?;
        self.seen[id].rows += batch.num_rows() as u64;
        self.received += self.waiting.push(id, batch)?;
        self.seen[id].last_written = self.received;
        if self.waiting.bytes_of(id) >= self.group_bytes && self.make_room(id)? {
            self.encode(id)?;
        }
        self.waiting.spill_if_full()
    }

    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        let files = self.close()?;
        let counted = self.ids.drain().map(|(it, id)| (it, self.seen[id].rows));
        let mut rows: Vec<_> = counted.collect();
        rows.sort();
        Ok(Receipt {
            shard: self.shard,
            rows,
            detail: Detail::new(FORMAT, &files)?,
        })
    }
}
