//! The commit of a load: whether it already landed, whether it still may, and what it writes.

use std::collections::BTreeSet;

use deltalake_core::kernel::{Action as LogAction, Transaction};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kakehi_job::{Partition, TableColumn, TableSchema};
use object_store::ObjectStoreExt;
use serde::{Deserialize, Serialize};

use super::define;
use super::layout::{Layout, REQUESTS};
use super::log::{self, Change, Step};
use super::version::{Version, partition_of};
use super::write::StagedFile;
use crate::{Action, Outcome, Result};

/// The form of the details below, and of a receipt's: a list of [`StagedFile`].
pub(super) const FORMAT: &str = "delta/1";

/// A ticket's detail: the table as the load found it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Basis {
    pub id: String,
    /// `None` for a draft.
    pub table_id: Option<String>,
    pub schema: TableSchema,
    /// The first version that did not exist when the table was opened.
    pub unseen_from: u64,
    /// Later versions that were written through the same open table, and so are no rivals.
    pub own_versions: BTreeSet<u64>,
}

/// A commit's detail.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Load {
    pub basis: Basis,
    pub job: String,
    pub number: u64,
    pub files: Vec<StagedFile>,
    /// A file of no rows, since a Delta partition exists only through its files.
    pub marker: Option<StagedFile>,
}

pub(super) fn app_id(job: &str) -> String {
    format!("kakehi:{job}")
}

pub(super) struct Landing<'a> {
    layout: &'a Layout,
    load: &'a Load,
    /// Canonical.
    targets: Vec<(Partition, Action)>,
    /// Versions below this one are known to hold neither this commit nor a rival.
    examined: u64,
    files_seen: bool,
}

impl Change for Landing<'_> {
    async fn step(&mut self, latest: Option<&Version>) -> Result<Step> {
        let basis = &self.load.basis;
        let table_id = latest.map(|version| version.metadata().id());
        if basis.table_id.is_some() && basis.table_id.as_deref() != table_id {
            return Ok(Step::Stop(conflict("dropped the table")));
        }
        if let Some(version) = latest {
            if let Some(outcome) = self.examine(version).await? {
                return Ok(Step::Stop(outcome));
            }
            if !fits(&basis.schema, &version.schema) {
                return Ok(Step::Stop(conflict("changed the table's columns")));
            }
            version.check_writable()?;
        }
        self.files_seen = self.files_seen || self.files_exist().await?;
        if !self.files_seen {
            return Ok(Step::Stop(Outcome::Expired));
        }
        self.actions(latest).await.map(Step::Write)
    }
}

impl<'a> Landing<'a> {
    pub fn new(layout: &'a Layout, load: &'a Load, targets: Vec<(Partition, Action)>) -> Self {
        Self {
            layout,
            load,
            targets,
            examined: load.basis.unseen_from,
            files_seen: false,
        }
    }

    /// A ticket that is prepared twice gives the same commit, and so lands once.
    fn id(&self) -> String {
        format!("{}-{}", self.load.basis.id, self.load.number)
    }

    /// Reads what was committed since the table was opened. A rival that came after this commit
    /// does not undo that it landed, so the search for it goes on to the end.
    async fn examine(&mut self, latest: &Version) -> Result<Option<Outcome>> {
        let (layout, id) = (self.layout, self.id());
        let own = &self.load.basis.own_versions;
        let unseen = (self.examined..=latest.number()).filter(|number| !own.contains(number));
        let mut entries = stream::iter(unseen.collect::<Vec<_>>())
            .map(|number| log::entry(layout, number))
            .buffered(REQUESTS);
        let (mut rival, mut has_gap) = (None, false);
        while let Some(entry) = entries.try_next().await? {
            has_gap |= entry.is_none();
            for action in entry.unwrap_or_default() {
                if log::has_id(&action, &id) {
                    return Ok(Some(Outcome::Committed));
                }
                rival = rival.or_else(|| self.rivalry(&action, &latest.schema));
            }
        }
        self.examined = latest.number() + 1;
        if has_gap {
            return Ok(self.judge_without_log(latest).await?.or(rival));
        }
        Ok(rival)
    }

    fn rivalry(&self, action: &LogAction, schema: &TableSchema) -> Option<Outcome> {
        let Load { job, number, .. } = self.load;
        let values = match action {
            LogAction::Txn(txn) if txn.app_id == app_id(job) => {
                let overtaken = *number > 0 && txn.version >= *number as i64;
                return overtaken.then(|| conflict(&format!("committed as the job {job}")));
            }
            // Merging files changes no rows.
            LogAction::Add(add) if add.data_change => Some(&add.partition_values),
            LogAction::Remove(remove) if remove.data_change => remove.partition_values.as_ref(),
            _ => return None,
        };
        // A removal need not say where its file was, and then it might have been anywhere.
        let changed = values.map(|values| partition_of(schema, |name| values.get(name)?.clone()));
        self.exclusive_targets()
            .find(|target| changed.as_ref().is_none_or(|it| it.starts_with(target)))
            .map(|target| match target.is_empty() {
                true => conflict("changed the table's rows"),
                false => conflict(&format!("changed the partition {target}")),
            })
    }

    /// The load waited so long that the log of that time was cleaned up. The job's number and the
    /// live files outlast the log.
    async fn judge_without_log(&self, latest: &Version) -> Result<Option<Outcome>> {
        let Load { job, number, .. } = self.load;
        let mut landed = *number > 0 && latest.transaction(app_id(job)).await? >= *number;
        if let Some(staged) = self.load.files.first() {
            let live = latest.files_under(&staged.partition).await?;
            landed |= live.iter().any(|(_, it)| it.path() == Some(staged.path()));
        }
        if landed {
            return Ok(Some(Outcome::Committed));
        }
        let unknowable = |_| conflict("may have changed the table, in log that has since expired");
        Ok(self.exclusive_targets().next().map(unknowable))
    }

    fn exclusive_targets(&self) -> impl Iterator<Item = &Partition> {
        let exclusive = self.targets.iter().filter(|(_, it)| it.is_exclusive());
        exclusive.map(|(partition, _)| partition)
    }

    async fn files_exist(&self) -> Result<bool> {
        let staged = self.load.files.iter().chain(&self.load.marker);
        let expected: Vec<_> = staged.map(|file| (file.path(), file.size)).collect();
        let files = &self.layout.files;
        let checks = stream::iter(expected).map(|(path, size)| async move {
            match files.head(&path).await {
                Ok(found) => Ok(found.size == size),
                Err(object_store::Error::NotFound { .. }) => Ok(false),
                Err(cause) => Err(cause),
            }
        });
        let all = checks.buffer_unordered(REQUESTS).try_all(async |it| it);
        all.await.map_err(self.layout.failed("find staged files"))
    }

    async fn actions(&self, latest: Option<&Version>) -> Result<Vec<LogAction>> {
        let Load { job, number, .. } = self.load;
        let cleared = self.targets.iter().filter(|(_, action)| action.clears());
        let cleared: BTreeSet<&Partition> = cleared.map(|(partition, _)| partition).collect();
        let mode = if cleared.is_empty() {
            "Append"
        } else {
            "Overwrite"
        };
        let parameters = [("mode", mode.to_owned()), ("job", job.clone())];
        let mut actions = vec![log::info("WRITE", &self.id(), &parameters)];
        if *number > 0 {
            let now = Some(Timestamp::now().as_millisecond());
            let txn = Transaction::new_with_last_update(app_id(job), *number as i64, now);
            actions.push(LogAction::Txn(txn));
        }
        let mut marker = self.load.marker.as_ref();
        if let Some(version) = latest {
            actions.extend(self.removals(version, &cleared).await?);
            if let Some(file) = marker
                && !version.files_under(&file.partition).await?.is_empty()
            {
                marker = None;
            }
        } else {
            let schema = &self.load.basis.schema;
            actions.extend(define::creation(self.layout, schema)?);
        }
        let added = self.load.files.iter().chain(marker);
        actions.extend(added.map(|file| file.addition(true)));
        Ok(actions)
    }

    async fn removals(
        &self,
        version: &Version,
        cleared: &BTreeSet<&Partition>,
    ) -> Result<Vec<LogAction>> {
        let mut removals = Vec::new();
        // In order, a target comes right before those that lie below it.
        let mut above: Option<&Partition> = None;
        for &target in cleared {
            if above.is_some_and(|above| target.starts_with(above)) {
                continue;
            }
            above = Some(target);
            for (partition, file) in version.files_under(target).await? {
                removals.push(file.removal(self.layout, partition, true)?);
            }
        }
        let is_append_only = version.snapshot.table_properties().append_only == Some(true);
        if is_append_only && !removals.is_empty() {
            return Err(self.layout.refused(APPEND_ONLY));
        }
        Ok(removals)
    }
}

pub(super) const APPEND_ONLY: &str =
    "it has delta.appendOnly set, so its rows cannot be replaced. Use mode = \"append\".";

fn conflict(deed: &str) -> Outcome {
    Outcome::Conflict(format!("another writer {deed}"))
}

/// Whether files written for one schema belong in a table that now has another.
fn fits(written: &TableSchema, table: &TableSchema) -> bool {
    let is_kept = |column: &TableColumn| table.columns.contains(column);
    let may_be_absent = |column: &TableColumn| column.nullable || written.columns.contains(column);
    written.partition_columns == table.partition_columns
        && written.columns.iter().all(is_kept)
        && table.columns.iter().all(may_be_absent)
}
