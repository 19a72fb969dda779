//! Stages one shard: encodes on the caller's thread, and uploads blocks side by side meanwhile.
//!
//! A shard may be written twice, even at once, and Tunnel commits whatever blocks a session holds. Rows
//! that fit one block take the shard's first id, which is safe because every attempt sends the same rows.
//! Several blocks are cut differently by each attempt, so they take the shard's other ids at random and
//! end at a random row. The commit empties the blocks that no receipt names, and an id that two attempts
//! both drew shows in its count of rows.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use arrow::array::RecordBatch;
use kakehi_job::{Partition, TableSchema};
use kakehi_maxcompute::{BlockBuilder, PartitionSpec, Spool, Upload};
use rand::seq::SliceRandom;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::remote::Remote;
use super::schema;
use super::staged::{Basis, EMPTY_BLOCK, FORMAT, Sent};
use crate::{Detail, Error, Receipt, Result, Shard, Writer};

/// The size that Alibaba advises. A table takes only 500 blocks in five minutes.
const BLOCK_BYTES: u64 = 64 << 20;
/// At 10 MB/s each, about what one thread encodes.
const BLOCKS_AT_ONCE: usize = 8;
/// Bounds the temporary files when many partitions each hold less than a block.
const OPEN_BYTES: u64 = 16 * BLOCK_BYTES;

pub(super) struct TunnelWriter {
    partitions: BTreeMap<Partition, Part>,
    /// The sessions that all shards share.
    targets: HashMap<PartitionSpec, Upload>,
    shard: u32,
    /// The shard's ids in a shared session.
    ids: Range<u32>,
    /// Half of the memory is for records not yet compressed, and half is the spool's.
    buffer_limit: usize,
    buffered: usize,
    /// Of the blocks that are being built.
    open_bytes: u64,
    sender: Sender,
}

struct Part {
    spec: PartitionSpec,
    /// `None` until the first block, in a partition that is no target.
    upload: Option<Upload>,
    builder: BlockBuilder,
    ids: Range<u32>,
    /// Shuffled. `None` until the rows prove to need more than one block.
    spare_ids: Option<Vec<u32>>,
    blocks: Vec<(u32, u64)>,
}

struct Sender {
    remote: Remote,
    schema: TableSchema,
    spool: Spool,
    /// Starts small, so that uploading starts early, and doubles.
    block_bytes: u64,
    /// Dropping it stops them.
    uploads: JoinSet<kakehi_maxcompute::Result<()>>,
    runtime: Handle,
}

impl TunnelWriter {
    pub fn new(
        remote: Remote,
        basis: Basis,
        shard: Shard,
        memory: usize,
        runtime: Handle,
    ) -> Result<Self> {
        let share = EMPTY_BLOCK / shard.count.max(1);
        if share < 2 || shard.index >= shard.count {
            return Err(remote.refused(format!(
                "shard {} of {} has no block ids; a load has at most {} shards",
                shard.index,
                shard.count,
                EMPTY_BLOCK / 2
            )));
        }
        let targets = basis.targets.into_iter().map(|target| target.upload);
        Ok(Self {
            partitions: BTreeMap::new(),
            targets: targets.map(|it| (it.partition.clone(), it)).collect(),
            shard: shard.index,
            ids: shard.index * share..(shard.index + 1) * share,
            buffer_limit: memory / 2,
            buffered: 0,
            open_bytes: 0,
            sender: Sender {
                remote,
                schema: basis.schema,
                spool: Spool::new(memory / 2),
                block_bytes: (memory as u64 / 4).clamp(1 << 16, BLOCK_BYTES),
                uploads: JoinSet::new(),
                runtime,
            },
        })
    }

    fn part(&self, partition: &Partition) -> Result<Part> {
        let spec = schema::whole_spec(&self.sender.remote, &self.sender.schema, partition)?;
        Ok(Part {
            upload: self.targets.get(&spec).cloned(),
            spec,
            builder: BlockBuilder::default(),
            ids: self.ids.clone(),
            spare_ids: None,
            blocks: Vec::new(),
        })
    }

    fn make_room(&mut self) -> Result<()> {
        let parts = &mut self.partitions;
        if self.open_bytes > OPEN_BYTES
            && let Some(largest) = parts.values_mut().max_by_key(|it| it.builder.bytes())
        {
            self.sender.send(largest, false)?;
        }
        for part in parts.values_mut() {
            let released = part.builder.release(&mut self.sender.spool);
            released.map_err(self.sender.remote.failed("encode rows"))?;
        }
        self.buffered = 0;
        self.open_bytes = parts.values().map(|part| part.builder.bytes()).sum();
        Ok(())
    }
}

impl Writer for TunnelWriter {
    fn write(&mut self, partition: &Partition, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let (partition, mut part) = match self.partitions.remove_entry(partition) {
            Some(entry) => entry,
            None => (partition.clone(), self.part(partition)?),
        };
        self.buffered -= part.builder.buffered();
        self.open_bytes -= part.builder.bytes();
        let written = self.sender.write(&mut part, batch);
        self.buffered += part.builder.buffered();
        self.open_bytes += part.builder.bytes();
        self.partitions.insert(partition, part);
        written?;
        if self.buffered > self.buffer_limit || self.open_bytes > OPEN_BYTES {
            self.make_room()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        let (mut sent, mut rows) = (Vec::new(), Vec::new());
        for (partition, mut part) in self.partitions {
            if part.builder.rows() > 0 {
                self.sender.send(&mut part, true)?;
            }
            let total = part.blocks.iter().map(|(_, rows)| rows).sum();
            rows.push((partition.clone(), total));
            sent.extend(part.upload.map(|upload| Sent {
                partition,
                upload,
                blocks: part.blocks,
            }));
        }
        self.sender.wait_for(0)?;
        Ok(Receipt {
            shard: self.shard,
            rows,
            detail: Detail::new(FORMAT, &sent)?,
        })
    }
}

impl Sender {
    fn write(&mut self, part: &mut Part, mut batch: RecordBatch) -> Result<()> {
        let types = batch.columns().iter().map(|column| column.data_type());
        let is_ours = |(found, column): (_, &kakehi_job::TableColumn)| {
            let wanted = column.column_type.arrow(self.schema.cells);
            wanted.equals_datatype(found)
        };
        if types.len() != self.schema.columns.len() || !types.zip(&self.schema.columns).all(is_ours)
        {
            return Err(self.remote.refused("the rows do not have its columns"));
        }
        if part.builder.bytes() >= self.block_bytes {
            let cut = rand::random_range(0..batch.num_rows());
            self.encode(part, &batch.slice(0, cut))?;
            self.send(part, false)?;
            self.block_bytes = BLOCK_BYTES.min(2 * self.block_bytes);
            batch = batch.slice(cut, batch.num_rows() - cut);
        }
        self.encode(part, &batch)
    }

    fn encode(&mut self, part: &mut Part, batch: &RecordBatch) -> Result<()> {
        let encoded = part.builder.write(batch, &mut self.spool);
        encoded.map_err(|error| self.remote.failed("encode rows")(error))
    }

    fn send(&mut self, part: &mut Part, is_last: bool) -> Result<()> {
        let block = std::mem::take(&mut part.builder).finish(&mut self.spool);
        let block = block.map_err(self.remote.failed("encode rows"))?;
        let upload = match part.upload.clone() {
            Some(upload) => upload,
            None => {
                let begun = self.remote.begin(&self.schema, &part.spec, false);
                part.upload.insert(self.runtime.block_on(begun)?).clone()
            }
        };
        let id = match is_last && part.blocks.is_empty() {
            true => part.ids.start,
            false => self.spare_id(part, &upload)?,
        };
        part.blocks.push((id, block.rows()));
        self.wait_for(BLOCKS_AT_ONCE - 1)?;
        let client = self.remote.client.clone();
        let put = async move { client.put_block(&upload, id, &block).await };
        self.uploads.spawn_on(put, &self.runtime);
        Ok(())
    }

    fn spare_id(&self, part: &mut Part, upload: &Upload) -> Result<u32> {
        if part.spare_ids.is_none() {
            let session = self.runtime.block_on(self.remote.client.session(upload));
            let taken = session.map_err(self.remote.failed("ask about an upload"))?;
            let free = |id: &u32| !taken.blocks.contains_key(id);
            let mut ids: Vec<u32> = part.ids.clone().skip(1).filter(free).collect();
            ids.shuffle(&mut rand::rng());
            part.spare_ids = Some(ids);
        }
        let id = part.spare_ids.as_mut().and_then(Vec::pop);
        id.ok_or_else(|| {
            self.remote.refused(format!(
                "a shard has used all its {} block ids; load a shorter window",
                part.ids.len()
            ))
        })
    }

    /// Waits until no more than `most` blocks are under way, and reports any that has failed.
    fn wait_for(&mut self, most: usize) -> Result<()> {
        loop {
            let ended = match self.uploads.len() > most {
                true => self.runtime.block_on(self.uploads.join_next()),
                false => self.uploads.try_join_next(),
            };
            let Some(ended) = ended else {
                return Ok(());
            };
            ended
                .map_err(|error| Error::failed(&self.remote.name, "upload a block", error))?
                .map_err(self.remote.failed("upload a block"))?;
        }
    }
}
