//! An open MaxCompute table, behind the destination contract.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use kakehi_job::{Partition, TableColumn, TableSchema};
use kakehi_maxcompute::{PartitionSpec, TableInfo};
use tokio::runtime::Handle;

use super::remote::{REQUESTS, Remote};
use super::staged::{Basis, FORMAT, Step, Target};
use super::writer::TunnelWriter;
use super::{commit, numbers, schema};
use crate::{Action, Commit, Detail, Mark, Outcome, Receipt, Result, Shard, Table, Ticket, Writer};

pub(super) struct MaxComputeTable {
    remote: Remote,
    state: Mutex<State>,
}

struct State {
    /// `None` for a draft.
    id: Option<String>,
    schema: TableSchema,
    /// The rows that partitions had when they were first counted. MaxCompute has no snapshot of a table,
    /// so a rival is known by a change to these.
    seen: HashMap<PartitionSpec, u64>,
}

impl MaxComputeTable {
    pub fn new(remote: Remote, id: Option<String>, schema: TableSchema) -> Self {
        let seen = HashMap::new();
        Self {
            remote,
            state: Mutex::new(State { id, schema, seen }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes on the table as the service has it, which must still hold the columns as they were.
    fn adopt(&self, info: TableInfo) -> Result<String> {
        let (ours, theirs) = (self.schema(), schema::read(&self.remote, &info)?);
        if !schema::fits(&ours, &info.schema.columns) {
            let reason = "another writer gave it other columns; run the job again";
            return Err(self.remote.refused(reason));
        }
        self.state().schema.partition_columns = theirs.partition_columns;
        Ok(self.state().id.insert(info.id).clone())
    }

    async fn under(&self, partition: &Partition) -> Result<Vec<PartitionSpec>> {
        let schema = self.schema();
        let spec = schema::spec(&self.remote, &schema, partition)?;
        match self.id() {
            Some(_) => self.remote.partitions(&schema, &spec).await,
            None => Ok(Vec::new()),
        }
    }

    async fn target(&self, partition: Partition, action: Action) -> Result<Target> {
        let schema = self.schema();
        let spec = schema::whole_spec(&self.remote, &schema, &partition)?;
        let upload = self.remote.begin(&schema, &spec, action.clears()).await?;
        let seen = self.state().seen.get(&spec).copied();
        let rows = match seen {
            _ if !action.is_exclusive() => None,
            Some(rows) => Some(rows),
            None => Some(self.remote.count(&spec).await?),
        };
        Ok(Target {
            partition,
            action,
            upload,
            rows,
        })
    }
}

#[async_trait]
impl Table for MaxComputeTable {
    fn schema(&self) -> TableSchema {
        self.state().schema.clone()
    }

    fn id(&self) -> Option<String> {
        self.state().id.clone()
    }

    async fn add_columns(&self, columns: &[TableColumn]) -> Result<()> {
        let mut wanted = self.schema();
        let known = wanted.columns.len();
        let is_new = |new: &&TableColumn| {
            let mut old = wanted.columns.iter().chain(&wanted.partition_columns);
            old.all(|old| old.name != new.name.to_lowercase())
        };
        let new: Vec<_> = columns.iter().filter(is_new).cloned().collect();
        wanted.columns.extend(new);
        wanted = schema::as_created(&wanted);
        if self.id().is_some() && wanted.columns.len() > known {
            let Remote { client, name } = &self.remote;
            let added = async {
                let new = schema::definitions(&wanted.columns[known..]);
                client.add_columns(name, &new).await?;
                client.table(name).await
            };
            let info = added.await.map_err(self.remote.failed("add columns"))?;
            wanted = schema::read(&self.remote, &info)?;
        }
        self.state().schema = wanted;
        Ok(())
    }

    async fn partitions(&self) -> Result<Vec<Partition>> {
        let specs = self.under(&Partition::default()).await?;
        let partition = |spec: &PartitionSpec| Partition::new(spec.levels());
        Ok(specs.iter().map(partition).collect())
    }

    async fn rows(&self, partition: &Partition) -> Result<u64> {
        let counts = self.remote.counts(self.under(partition).await?).await?;
        let total = counts.iter().map(|(_, rows)| rows).sum();
        let absent = schema::whole_spec(&self.remote, &self.schema(), partition).ok();
        let seen = &mut self.state().seen;
        for (spec, rows) in counts.into_iter().chain(absent.map(|spec| (spec, 0))) {
            seen.entry(spec).or_insert(rows);
        }
        Ok(total)
    }

    async fn scan(
        &self,
        partition: &Partition,
        columns: &[String],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let schema = self.schema().arrow();
        let position = |name: &String| {
            let position = schema.index_of(&name.to_lowercase());
            position.map_err(|_| self.remote.refused(format!("it has no column `{name}`")))
        };
        let positions = columns.iter().map(position).collect::<Result<Vec<_>>>()?;
        let wanted = std::sync::Arc::new(schema.project(&positions)?);
        let (remote, columns) = (self.remote.clone(), columns.to_vec());
        let read = move |spec| {
            let (remote, columns) = (remote.clone(), columns.clone());
            async move {
                let download = remote.client.download(&remote.name, &spec).await?;
                download.read(Some(&columns)).map(|rows| rows.batches)
            }
        };
        let remote = self.remote.clone();
        let batches = stream::iter(self.under(partition).await?).then(read);
        let typed = batches.try_flatten().map(move |batch| {
            let batch = batch.map_err(remote.failed("read its rows"))?;
            schema::relabel(&batch, wanted.clone())
        });
        Ok(typed.boxed())
    }

    async fn commit_number(&self, job: &str) -> Result<u64> {
        match self.id() {
            Some(id) => numbers::read(&self.remote, &id, job).await,
            None => Ok(0),
        }
    }

    async fn begin(&self, run: &str, targets: &[(Partition, Action)]) -> Result<Ticket> {
        let schema = self.schema();
        let mut whole = Vec::new();
        for (partition, action) in targets {
            schema::spec(&self.remote, &schema, partition)?;
            if partition.0.len() == schema.partition_columns.len() {
                whole.push((partition.clone(), *action));
            } else if *action != Action::Append {
                let below = self.under(partition).await?;
                whole.extend(
                    below
                        .iter()
                        .map(|it| (Partition::new(it.levels()), *action)),
                );
            }
        }
        let table_id = match self.id() {
            Some(id) => id,
            None => self.adopt(self.remote.create(&schema).await?)?,
        };
        let begun = stream::iter(whole).map(|(partition, action)| self.target(partition, action));
        let basis = Basis {
            table_id,
            schema,
            targets: begun.buffered(REQUESTS).try_collect().await?,
        };
        Ok(Ticket::new(run, targets, Detail::new(FORMAT, &basis)?))
    }

    fn writer(
        &self,
        ticket: &Ticket,
        shard: Shard,
        memory: usize,
        runtime: Handle,
    ) -> Result<Box<dyn Writer>> {
        let basis = ticket.detail.read(FORMAT)?;
        let writer = TunnelWriter::new(self.remote.clone(), basis, shard, memory, runtime)?;
        Ok(Box::new(writer))
    }

    async fn prepare(
        &self,
        ticket: &Ticket,
        receipts: Vec<Receipt>,
        mark: &Mark,
    ) -> Result<Vec<Commit>> {
        super::prepare::commits(&self.remote, ticket.detail.read(FORMAT)?, receipts, mark).await
    }

    async fn commit(&self, commit: &Commit) -> Result<Outcome> {
        let step: Step = commit.detail.read(FORMAT)?;
        let outcome = commit::make(&self.remote, &step).await?;
        if outcome == Outcome::Committed {
            let mut state = self.state();
            state.id.get_or_insert_with(|| step.table_id().to_owned());
            if let Step::Rows(landing) = &step {
                state.seen.remove(&landing.upload.partition);
            }
        }
        Ok(outcome)
    }

    /// A session that is not committed expires by itself, and cannot be ended sooner.
    async fn discard(&self, _run: &str) -> Result<()> {
        Ok(())
    }

    /// MaxCompute merges small files by itself.
    async fn tidy(&self, _topped_up: &[Partition]) -> Result<()> {
        Ok(())
    }
}
