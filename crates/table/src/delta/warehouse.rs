//! A folder or a prefix whose subfolders are Delta Lake tables.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use kakehi_job::{Cells, Compression, TableSchema, did_you_mean};
use object_store::ObjectStoreExt;

use super::layout::{Layout, REQUESTS, last_checkpoint};
use super::queryable::Queryable;
use super::schema;
use super::store::{Location, Storage};
use super::table::DeltaTable;
use super::upkeep::{self, Vacuum, Vacuumed};
use super::version::Version;
use crate::{Error, Result, Table, Warehouse};

#[derive(Debug, Clone)]
pub struct DeltaWarehouse {
    storage: Arc<Storage>,
    settings: Settings,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    /// How long replaced files stay. When not given, as long as their table says: a week, unless it
    /// was changed.
    pub retention: Option<Duration>,
    pub compression: Compression,
}

impl DeltaWarehouse {
    /// Nothing is read or written yet.
    pub fn new(location: Location, settings: Settings) -> Result<Self> {
        Ok(Self {
            storage: Arc::new(Storage::new(location)?),
            settings,
        })
    }

    /// Where other engines find the table, if it exists.
    pub async fn table_location(&self, name: &str) -> Result<Option<String>> {
        let found = self.find(name).await?;
        Ok(found.map(|layout| format!("{}/{}", self.storage.name, layout.name)))
    }

    /// The table for DataFusion, which can also read those that kakehi cannot load.
    pub async fn queryable(&self, name: &str) -> Result<Option<Queryable>> {
        match self.find(name).await? {
            Some(layout) => Queryable::open(layout).await.map(Some),
            None => Ok(None),
        }
    }

    /// Vacuums one table, or all. That includes what a killed first run left of a table to be.
    pub async fn vacuum(&self, table: Option<&str>, options: &Vacuum) -> Result<Vec<Vacuumed>> {
        let mut reports = Vec::new();
        for layout in self.folders().await? {
            if table.is_some_and(|name| name.to_lowercase() != layout.name.to_lowercase()) {
                continue;
            }
            reports.push(match upkeep::vacuum(&layout, options).await {
                Err(Error::Refused { reason, .. }) if table.is_none() => Vacuumed {
                    table: layout.name,
                    skipped: Some(reason),
                    ..Vacuumed::default()
                },
                other => other?,
            });
        }
        Ok(reports)
    }

    /// What to tell a user who named a table that is not here.
    pub async fn lacks(&self, name: &str) -> Result<String> {
        let known = self.tables().await?;
        let advice = match did_you_mean(name, known.iter().map(String::as_str)) {
            Some(advice) => advice,
            None if known.is_empty() => "it has no tables yet".to_owned(),
            None => "the query SHOW TABLES lists those that it has".to_owned(),
        };
        Ok(format!(
            "{} has no table `{name}`; {advice}",
            self.storage.name
        ))
    }

    /// Those whose names a table may have, in order.
    async fn folders(&self) -> Result<Vec<Layout>> {
        let Storage { files, root, .. } = self.storage.as_ref();
        let listing = files.list_with_delimiter(Some(root)).await;
        let listing = listing.map_err(|it| Error::failed(&self.storage.name, "list tables", it))?;
        let names = listing
            .common_prefixes
            .iter()
            .filter_map(|it| it.filename());
        let mut folders: Vec<Layout> = names
            .filter_map(|name| Layout::new(&self.storage, self.settings, name).ok())
            .collect();
        folders.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(folders)
    }

    /// New tables are named in lower case.
    fn new_layout(&self, name: &str) -> Result<Layout> {
        Layout::new(&self.storage, self.settings, &name.to_lowercase())
    }

    async fn find(&self, name: &str) -> Result<Option<Layout>> {
        let usual = self.new_layout(name)?;
        if is_table(&usual).await? {
            return Ok(Some(usual));
        }
        // Another tool may have used capitals.
        for other in self.folders().await? {
            let is_namesake = other.name != usual.name && other.name.to_lowercase() == usual.name;
            if is_namesake && is_table(&other).await? {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

async fn is_table(layout: &Layout) -> Result<bool> {
    // This spares a long log its listing.
    if layout.files.head(&last_checkpoint()).await.is_ok() {
        return Ok(true);
    }
    let answer = layout.log_store.is_delta_table_location().await;
    answer.map_err(layout.failed("read its log"))
}

#[async_trait]
impl Warehouse for DeltaWarehouse {
    fn location(&self) -> String {
        self.storage.name.clone()
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let name_if_table = |layout: Layout| async move {
            Ok::<_, Error>(is_table(&layout).await?.then_some(layout.name))
        };
        let names = stream::iter(self.folders().await?).map(name_if_table);
        let names: Vec<_> = names.buffered(REQUESTS).try_collect().await?;
        Ok(names.into_iter().flatten().collect())
    }

    async fn open(&self, name: &str) -> Result<Option<Arc<dyn Table>>> {
        let Some(layout) = self.find(name).await? else {
            return Ok(None);
        };
        let Some(version) = Version::latest(&layout).await? else {
            return Ok(None);
        };
        let schema = version.schema.clone();
        let table = DeltaTable::new(layout, Some(version), schema);
        Ok(Some(Arc::new(table)))
    }

    async fn draft(&self, name: &str, schema: &TableSchema) -> Result<Arc<dyn Table>> {
        let layout = self.new_layout(name)?;
        schema::to_struct(schema).map_err(|reason| layout.refused(reason))?;
        let schema = TableSchema {
            cells: Cells::default(),
            ..schema.clone()
        };
        let table = DeltaTable::new(layout, None, schema);
        Ok(Arc::new(table))
    }

    async fn drop_table(&self, name: &str) -> Result<()> {
        match self.find(name).await? {
            Some(layout) => upkeep::delete_table(&layout).await,
            None => Ok(()),
        }
    }

    async fn execute(&self, _sql: &str) -> Result<()> {
        Err(Error::failed(
            &self.storage.name,
            "run pre_sql or post_sql",
            "only MaxCompute runs them. Remove them from the job; its mode clears the partition.",
        ))
    }
}
