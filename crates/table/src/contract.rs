//! What a sync needs from a destination.
//!
//! A load goes `begin`, `writer` for each shard, `prepare`, `commit`. Readers of the table see
//! nothing before `commit`, and each step may run in a process of its own.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use kakehi_job::{Partition, TableColumn, TableSchema};
use tokio::runtime::Handle;

use crate::{Action, Commit, Mark, Receipt, Result, Shard, Ticket};

/// One data source: a set of tables, whose names ignore letter case.
#[async_trait]
pub trait Warehouse: Send + Sync {
    /// Where the tables are, for messages and to tell destinations apart. Holds no secret.
    fn location(&self) -> String;

    async fn tables(&self) -> Result<Vec<String>>;

    async fn open(&self, name: &str) -> Result<Option<Arc<dyn Table>>>;

    /// A table that is missing. On Delta Lake it comes to exist with its first commit, so a failed
    /// first run leaves none; on MaxCompute, at `begin`.
    async fn draft(&self, name: &str, schema: &TableSchema) -> Result<Arc<dyn Table>>;

    /// Deletes a table with all its rows, for trials. A missing table is fine.
    async fn drop_table(&self, name: &str) -> Result<()>;

    /// Runs a job's `pre_sql` or `post_sql`. Delta Lake refuses.
    async fn execute(&self, sql: &str) -> Result<()>;
}

/// An open table. What it reports includes the commits made through it.
#[async_trait]
pub trait Table: Send + Sync {
    fn schema(&self) -> TableSchema;

    /// Changes when the table is dropped and made again. `None` for a draft.
    fn id(&self) -> Option<String>;

    async fn add_columns(&self, columns: &[TableColumn]) -> Result<()>;

    async fn partitions(&self) -> Result<Vec<Partition>>;

    /// 0 when the partition is absent. Leading levels alone count everything below them.
    async fn rows(&self, partition: &Partition) -> Result<u64>;

    /// Those data columns of the rows that `rows` counts, typed as [`TableSchema::arrow`] has them.
    async fn scan(
        &self,
        partition: &Partition,
        columns: &[String],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>>;

    /// The [`Mark::number`] of the job's last commit, or 0 when it never committed here.
    async fn commit_number(&self, job: &str) -> Result<u64>;

    /// Starts a load. Partitions outside `targets` may be written too, as [`Action::Append`].
    async fn begin(&self, run: &str, targets: &[(Partition, Action)]) -> Result<Ticket>;

    /// A blocking writer for a worker's OS thread, which encodes on that thread in about `memory`
    /// bytes. One shard may be written twice, also at once: only one receipt is committed.
    fn writer(
        &self,
        ticket: &Ticket,
        shard: Shard,
        memory: usize,
        runtime: Handle,
    ) -> Result<Box<dyn Writer>>;

    /// The commits that make the receipts visible, in order: one on Delta Lake, several on
    /// MaxCompute. Empty when there is nothing to do, but a draft is always created.
    async fn prepare(
        &self,
        ticket: &Ticket,
        receipts: Vec<Receipt>,
        mark: &Mark,
    ) -> Result<Vec<Commit>>;

    /// Idempotent, also from another process with a freshly opened or drafted table: it first asks
    /// whether this very commit landed. After an error the outcome is unknown: delete nothing, and
    /// call again later.
    async fn commit(&self, commit: &Commit) -> Result<Outcome>;

    /// Deletes what the run staged and the table does not refer to, also after the run was killed.
    async fn discard(&self, run: &str) -> Result<()>;

    /// Merges the small files of those partitions, and does whatever upkeep is due. Cheap when
    /// there is nothing to do.
    async fn tidy(&self, topped_up: &[Partition]) -> Result<()>;
}

/// Stages one shard's rows. Dropping it unfinished changes nothing that readers see.
pub trait Writer: Send {
    /// Takes a batch of the data columns. Any number of partitions may be written, in any order.
    fn write(&mut self, partition: &Partition, batch: RecordBatch) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<Receipt>;
}

/// What became of a commit.
#[must_use]
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It landed, in this call or an earlier one.
    Committed,
    /// It did not land, because another writer did what the text says.
    Conflict(String),
    /// It did not land and never can: the staged data is gone.
    Expired,
}
