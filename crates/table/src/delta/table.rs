//! An open Delta Lake table, behind the destination contract.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use kakehi_job::{Partition, TableColumn, TableSchema};
use tokio::runtime::Handle;
use uuid::Uuid;

use super::commit::{APPEND_ONLY, Basis, FORMAT, Landing, Load, app_id};
use super::define::{self, AddColumns};
use super::layout::Layout;
use super::log::{self, Change};
use super::version::{LiveFile, Version};
use super::write::{self, DeltaWriter, StagedFile};
use super::{compact, read, schema, upkeep};
use crate::{Action, Commit, Detail, Mark, Outcome, Receipt, Result, Shard, Table, Ticket, Writer};

pub(super) struct DeltaTable {
    layout: Layout,
    /// The first version that did not exist when the table was opened.
    unseen_from: u64,
    state: Mutex<State>,
}

struct State {
    /// `None` for a draft.
    version: Option<Arc<Version>>,
    schema: TableSchema,
    own_versions: BTreeSet<u64>,
}

impl DeltaTable {
    pub fn new(layout: Layout, version: Option<Arc<Version>>, schema: TableSchema) -> Self {
        Self {
            layout,
            unseen_from: version.as_ref().map_or(0, |it| it.number() + 1),
            state: Mutex::new(State {
                version,
                schema,
                own_versions: BTreeSet::new(),
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn version(&self) -> Option<Arc<Version>> {
        self.state().version.clone()
    }

    fn canonical(&self, partition: &Partition) -> Result<Partition> {
        schema::canonical(&self.state().schema, partition).map_err(|it| self.layout.refused(it))
    }

    async fn files_under(&self, partition: &Partition) -> Result<Vec<LiveFile>> {
        let partition = self.canonical(partition)?;
        let Some(version) = self.version() else {
            return Ok(Vec::new());
        };
        let files = version.files_under(&partition).await?;
        Ok(files.into_iter().map(|(_, file)| file.clone()).collect())
    }

    /// The files that those targets would replace, as the table was last seen.
    async fn replaced_by(&self, targets: &[(Partition, Action)]) -> Result<Vec<LiveFile>> {
        let mut files = Vec::new();
        for (partition, _) in targets.iter().filter(|(_, action)| action.clears()) {
            files.extend(self.files_under(partition).await?);
        }
        Ok(files)
    }

    fn advance(&self, latest: Option<Arc<Version>>) {
        if let Some(latest) = latest {
            let mut state = self.state();
            state.schema = latest.schema.clone();
            state.version = Some(latest);
        }
    }

    async fn apply(&self, change: impl Change) -> Result<Outcome> {
        let appended = log::append(&self.layout, self.version(), change).await?;
        if appended.outcome == Outcome::Committed {
            self.state().own_versions.extend(appended.written);
            self.advance(appended.latest);
        }
        Ok(appended.outcome)
    }
}

#[async_trait]
impl Table for DeltaTable {
    fn schema(&self) -> TableSchema {
        self.state().schema.clone()
    }

    fn id(&self) -> Option<String> {
        Some(self.version()?.metadata().id().to_owned())
    }

    async fn add_columns(&self, columns: &[TableColumn]) -> Result<()> {
        let layout = &self.layout;
        if self.version().is_some() {
            return self.apply(AddColumns { layout, columns }).await.map(drop);
        }
        let lacking = define::lacking(layout, &self.schema(), columns)?;
        self.state().schema.columns.extend(lacking);
        Ok(())
    }

    async fn partitions(&self) -> Result<Vec<Partition>> {
        Ok(match self.version() {
            Some(version) => version.files().await?.keys().cloned().collect(),
            None => Vec::new(),
        })
    }

    async fn rows(&self, partition: &Partition) -> Result<u64> {
        let mut rows = 0;
        for file in self.files_under(partition).await? {
            rows += read::count(&self.layout, &file).await?;
        }
        Ok(rows)
    }

    async fn scan(
        &self,
        partition: &Partition,
        columns: &[String],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let schema = self.schema();
        let position = |name: &String| {
            let mut known = schema.columns.iter();
            known
                .position(|column| column.name.to_lowercase() == name.to_lowercase())
                .ok_or_else(|| self.layout.refused(format!("it has no column `{name}`")))
        };
        let positions = columns.iter().map(position).collect::<Result<Vec<_>>>()?;
        let wanted = Arc::new(schema.arrow().project(&positions)?);
        let files = self.files_under(partition).await?;
        Ok(read::rows(&self.layout, files, wanted))
    }

    async fn commit_number(&self, job: &str) -> Result<u64> {
        match self.version() {
            Some(version) => version.transaction(app_id(job)).await,
            None => Ok(0),
        }
    }

    async fn begin(&self, run: &str, targets: &[(Partition, Action)]) -> Result<Ticket> {
        for (partition, _) in targets {
            self.canonical(partition)?;
        }
        // Whatever the commit would refuse is refused now, before anything is staged.
        if let Some(version) = self.version() {
            version.check_writable()?;
            for file in self.replaced_by(targets).await? {
                file.whole(&self.layout)?;
                if version.snapshot.table_properties().append_only == Some(true) {
                    return Err(self.layout.refused(APPEND_ONLY));
                }
            }
        }
        self.layout.storage.prove_safe().await?;
        let own_versions = self.state().own_versions.clone();
        let basis = Basis {
            id: Uuid::new_v4().to_string(),
            table_id: self.id(),
            schema: self.schema(),
            unseen_from: self.unseen_from,
            own_versions,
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
        let Basis { schema, .. } = ticket.detail.read(FORMAT)?;
        let layout = self.layout.clone();
        let writer = DeltaWriter::new(layout, schema, &ticket.run, shard.index, memory, runtime);
        Ok(Box::new(writer))
    }

    async fn prepare(
        &self,
        ticket: &Ticket,
        receipts: Vec<Receipt>,
        mark: &Mark,
    ) -> Result<Vec<Commit>> {
        let basis: Basis = ticket.detail.read(FORMAT)?;
        let (mut files, mut holds, mut shards) = (Vec::new(), Vec::new(), BTreeSet::new());
        for receipt in receipts {
            if !shards.insert(receipt.shard) {
                let reason = format!("shard {} has two receipts", receipt.shard);
                return Err(self.layout.refused(reason));
            }
            files.extend(receipt.detail.read::<Vec<StagedFile>>(FORMAT)?);
            holds.extend(receipt.rows.into_iter().map(|(it, _)| (receipt.shard, it)));
        }
        let marker = match &mark.marker {
            Some(partition) if self.files_under(partition).await?.is_empty() => {
                let (layout, run) = (&self.layout, &ticket.run);
                Some(write::empty_file(layout, &basis.schema, run, partition).await?)
            }
            _ => None,
        };
        let is_idle = files.is_empty() && marker.is_none() && self.version().is_some();
        if is_idle && self.replaced_by(&ticket.targets).await?.is_empty() {
            return Ok(Vec::new());
        }
        let load = Load {
            basis,
            job: mark.job.clone(),
            number: mark.number,
            files,
            marker,
        };
        Ok(vec![Commit {
            holds,
            targets: ticket.targets.clone(),
            detail: Detail::new(FORMAT, &load)?,
        }])
    }

    async fn commit(&self, commit: &Commit) -> Result<Outcome> {
        let load: Load = commit.detail.read(FORMAT)?;
        let targets = commit
            .targets
            .iter()
            .map(|(it, action)| Ok((schema::canonical(&load.basis.schema, it)?, *action)))
            .collect::<Result<_, String>>()
            .map_err(|reason| self.layout.refused(reason))?;
        let landing = Landing::new(&self.layout, &load, targets);
        self.apply(landing).await
    }

    async fn discard(&self, run: &str) -> Result<()> {
        upkeep::discard(&self.layout, run).await
    }

    async fn tidy(&self, topped_up: &[Partition]) -> Result<()> {
        let Some(version) = self.version() else {
            return Ok(());
        };
        let partitions = topped_up.iter().map(|partition| self.canonical(partition));
        let partitions = partitions.collect::<Result<Vec<_>>>()?;
        if let Some(merge) = compact::stage(&self.layout, &version, &partitions).await? {
            let run = merge.run.clone();
            if self.apply(merge).await? != Outcome::Committed {
                self.discard(&run).await?;
            }
        }
        let latest = self.version().unwrap_or(version);
        if upkeep::is_due(&self.layout, &latest) {
            let outcome = upkeep::run(&self.layout).await;
            // The version in hand may rest on log files that are gone now.
            self.advance(Version::latest(&self.layout).await?);
            outcome?;
        }
        Ok(())
    }
}
