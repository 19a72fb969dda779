//! Tables in memory that commit one partition at a time, as MaxCompute does, and fail on cue.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use kakehi_job::{Partition, TableColumn, TableSchema};
use kakehi_table::{
    Action, Commit, Detail, Error, Mark, Outcome, Receipt, Result, Shard, Table, Ticket, Warehouse,
    Writer,
};
use tokio::runtime::Handle;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    DieBefore,
    DieAfter,
    Expire,
}

#[derive(Clone, Default)]
pub struct Contents {
    schemas: HashMap<String, TableSchema>,
    live: BTreeMap<(String, Partition), Vec<RecordBatch>>,
    /// By run, table, partition and shard.
    staged: BTreeMap<(String, String, Partition, u32), Vec<RecordBatch>>,
    begun: HashSet<String>,
    landed: HashSet<(String, String, Partition)>,
    pub numbers: HashMap<String, u64>,
    /// Gives the tables other ids.
    pub recreated: bool,
    /// Strikes after that many commits.
    pub fault: Option<(usize, Fault)>,
}

#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Contents>>);

#[derive(Clone)]
struct MemoryTable {
    name: String,
    memory: Memory,
}

impl Contents {
    /// Every row's Kafka partition and offset, with its table and partition.
    pub fn rows(&self) -> Vec<((usize, usize), String, Partition)> {
        let mut rows = Vec::new();
        for ((table, partition), batches) in &self.live {
            for batch in batches {
                let numbers = |name| {
                    let column =
                        arrow::compute::cast(&batch[name], &arrow::datatypes::DataType::Int64);
                    column
                        .unwrap()
                        .as_primitive::<Int64Type>()
                        .values()
                        .to_vec()
                };
                for (shard, offset) in numbers("kafka_partition")
                    .into_iter()
                    .zip(numbers("kafka_offset"))
                {
                    rows.push((
                        (shard as usize, offset as usize),
                        table.clone(),
                        partition.clone(),
                    ));
                }
            }
        }
        rows.sort();
        rows
    }

    /// As another loader would.
    pub fn add_foreign_row(&mut self, partition: &Partition) {
        let zero: ArrayRef = Arc::new(Int64Array::from(vec![0]));
        let row = [("kafka_partition", zero.clone()), ("kafka_offset", zero)];
        let live = self.live.entry(("rows".to_owned(), partition.clone()));
        live.or_default()
            .push(RecordBatch::try_from_iter(row).unwrap());
    }

    pub fn drop_partition(&mut self, partition: &Partition) {
        self.live.remove(&("rows".to_owned(), partition.clone()));
    }

    pub fn has_staged(&self) -> bool {
        !self.staged.is_empty()
    }

    /// Everything staged so far can no longer be committed.
    pub fn expire(&mut self) {
        self.staged.clear();
        self.begun.clear();
    }
}

impl Memory {
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    fn table(&self, name: &str) -> Arc<dyn Table> {
        Arc::new(MemoryTable {
            name: name.to_owned(),
            memory: self.clone(),
        })
    }
}

#[async_trait]
impl Warehouse for Memory {
    fn location(&self) -> String {
        "memory".to_owned()
    }

    async fn tables(&self) -> Result<Vec<String>> {
        unreachable!()
    }

    async fn open(&self, name: &str) -> Result<Option<Arc<dyn Table>>> {
        let exists = self.contents().schemas.contains_key(name);
        Ok(exists.then(|| self.table(name)))
    }

    async fn draft(&self, name: &str, schema: &TableSchema) -> Result<Arc<dyn Table>> {
        self.contents()
            .schemas
            .insert(name.to_owned(), schema.clone());
        Ok(self.table(name))
    }

    async fn drop_table(&self, _: &str) -> Result<()> {
        unreachable!()
    }

    async fn execute(&self, _: &str) -> Result<()> {
        unreachable!()
    }
}

impl MemoryTable {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.memory.contents()
    }

    fn batches(&self, partition: &Partition) -> Vec<RecordBatch> {
        let key = (self.name.clone(), partition.clone());
        self.contents().live.get(&key).cloned().unwrap_or_default()
    }
}

#[async_trait]
impl Table for MemoryTable {
    fn schema(&self) -> TableSchema {
        self.contents().schemas[&self.name].clone()
    }

    fn id(&self) -> Option<String> {
        Some(format!("{} {}", self.name, self.contents().recreated))
    }

    async fn add_columns(&self, _: &[TableColumn]) -> Result<()> {
        unreachable!()
    }

    async fn partitions(&self) -> Result<Vec<Partition>> {
        let contents = self.contents();
        let ours = contents
            .live
            .keys()
            .filter(|(table, _)| *table == self.name);
        Ok(ours.map(|(_, partition)| partition.clone()).collect())
    }

    async fn rows(&self, partition: &Partition) -> Result<u64> {
        Ok(self
            .batches(partition)
            .iter()
            .map(|batch| batch.num_rows() as u64)
            .sum())
    }

    async fn scan(
        &self,
        partition: &Partition,
        _: &[String],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        Ok(futures::stream::iter(self.batches(partition))
            .map(Ok)
            .boxed())
    }

    async fn commit_number(&self, _: &str) -> Result<u64> {
        Ok(self
            .contents()
            .numbers
            .get(&self.name)
            .copied()
            .unwrap_or(0))
    }

    async fn begin(&self, run: &str, targets: &[(Partition, Action)]) -> Result<Ticket> {
        self.contents().begun.insert(run.to_owned());
        Ok(Ticket::new(run, targets, Detail::new("memory", &())?))
    }

    fn writer(
        &self,
        ticket: &Ticket,
        shard: Shard,
        _: usize,
        _: Handle,
    ) -> Result<Box<dyn Writer>> {
        Ok(Box::new(MemoryWriter {
            table: self.clone(),
            run: ticket.run.clone(),
            shard: shard.index,
            batches: BTreeMap::new(),
        }))
    }

    async fn prepare(
        &self,
        ticket: &Ticket,
        receipts: Vec<Receipt>,
        mark: &Mark,
    ) -> Result<Vec<Commit>> {
        let held = receipts.iter().flat_map(|receipt| {
            receipt
                .rows
                .iter()
                .map(|(partition, _)| (receipt.shard, partition.clone()))
        });
        let held: Vec<(u32, Partition)> = held.collect();
        let targets = ticket.targets.iter().map(|(partition, _)| partition);
        let partitions: BTreeSet<&Partition> = targets
            .chain(held.iter().map(|(_, partition)| partition))
            .collect();
        let commit = |partition: &Partition| {
            Ok(Commit {
                holds: held
                    .iter()
                    .filter(|(_, other)| other == partition)
                    .cloned()
                    .collect(),
                targets: ticket
                    .targets
                    .iter()
                    .filter(|(other, _)| other == partition)
                    .cloned()
                    .collect(),
                detail: Detail::new("memory", &(&ticket.run, partition, mark.number))?,
            })
        };
        partitions.into_iter().map(commit).collect()
    }

    async fn commit(&self, commit: &Commit) -> Result<Outcome> {
        let (run, partition, number): (String, Partition, u64) = commit.detail.read("memory")?;
        let mut contents = self.contents();
        let fault = contents.fault.take();
        contents.fault = fault.and_then(|(after, fault)| Some((after.checked_sub(1)?, fault)));
        let fault = fault
            .filter(|(after, _)| *after == 0)
            .map(|(_, fault)| fault);
        let died = Err(Error::failed("memory", "commit", "died on cue"));
        match fault {
            Some(Fault::DieBefore) => return died,
            Some(Fault::Expire) => contents.expire(),
            _ => {}
        }
        let id = (run.clone(), self.name.clone(), partition.clone());
        if !contents.landed.contains(&id) {
            if !contents.begun.contains(&run) {
                return Ok(Outcome::Expired);
            }
            let mut rows = Vec::new();
            for (shard, _) in &commit.holds {
                let key = (run.clone(), self.name.clone(), partition.clone(), *shard);
                rows.extend(contents.staged.remove(&key).unwrap());
            }
            let live = contents
                .live
                .entry((self.name.clone(), partition))
                .or_default();
            if commit.targets.iter().any(|(_, action)| action.clears()) {
                live.clear();
            }
            live.extend(rows);
            contents.landed.insert(id);
            contents.numbers.insert(self.name.clone(), number);
        }
        match fault {
            Some(Fault::DieAfter) => died,
            _ => Ok(Outcome::Committed),
        }
    }

    async fn discard(&self, run: &str) -> Result<()> {
        self.contents()
            .staged
            .retain(|(of, table, ..), _| of != run || *table != self.name);
        Ok(())
    }

    async fn tidy(&self, _: &[Partition]) -> Result<()> {
        Ok(())
    }
}

struct MemoryWriter {
    table: MemoryTable,
    run: String,
    shard: u32,
    batches: BTreeMap<Partition, Vec<RecordBatch>>,
}

impl Writer for MemoryWriter {
    fn write(&mut self, partition: &Partition, batch: RecordBatch) -> Result<()> {
        self.batches
            .entry(partition.clone())
            .or_default()
            .push(batch);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        let mut rows = Vec::new();
        for (partition, batches) in self.batches {
            rows.push((
                partition.clone(),
                batches.iter().map(|batch| batch.num_rows() as u64).sum(),
            ));
            let key = (
                self.run.clone(),
                self.table.name.clone(),
                partition,
                self.shard,
            );
            self.table.contents().staged.insert(key, batches);
        }
        Ok(Receipt {
            shard: self.shard,
            rows,
            detail: Detail::new("memory", &())?,
        })
    }
}
