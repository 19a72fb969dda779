//! A MaxCompute project, or one schema of it.

use std::sync::Arc;

use async_trait::async_trait;
use kakehi_job::TableSchema;
use kakehi_maxcompute::Client;

use super::remote::Remote;
use super::table::MaxComputeTable;
use super::{numbers, schema};
use crate::{Error, Result, Table, Warehouse};

#[derive(Clone)]
pub struct MaxComputeWarehouse {
    client: Client,
}

impl MaxComputeWarehouse {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// Counts a partition and opens an upload that is never committed, to see whether a load is let in.
    /// Gives false for a partitioned table that has no partition to try.
    pub async fn try_load(&self, name: &str) -> Result<bool> {
        let remote = Remote::new(&self.client, name);
        let info = self.client.table(&remote.name).await;
        let schema = schema::read(&remote, &info.map_err(remote.failed("describe it"))?)?;
        let Some(spec) = remote.partitions(&schema, &Default::default()).await?.pop() else {
            return Ok(false);
        };
        remote.count(&spec).await?;
        remote.begin(&schema, &spec, false).await.map(|_| true)
    }
}

#[async_trait]
impl Warehouse for MaxComputeWarehouse {
    /// A project's name is unique across regions, and its endpoints differ from network to network.
    fn location(&self) -> String {
        format!("maxcompute://{}", self.client.namespace().to_lowercase())
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let names = self.client.tables().await;
        let mut names = names.map_err(|it| Error::failed(self.location(), "list tables", it))?;
        names.retain(|name| !name.ends_with(numbers::SUFFIX));
        Ok(names)
    }

    async fn open(&self, name: &str) -> Result<Option<Arc<dyn Table>>> {
        let remote = Remote::new(&self.client, name);
        let Some(info) = remote.describe().await? else {
            return Ok(None);
        };
        let schema = schema::read(&remote, &info)?;
        let table = MaxComputeTable::new(remote, Some(info.id), schema);
        Ok(Some(Arc::new(table)))
    }

    async fn draft(&self, name: &str, schema: &TableSchema) -> Result<Arc<dyn Table>> {
        let remote = Remote::new(&self.client, name);
        let table = MaxComputeTable::new(remote, None, schema::as_created(schema));
        Ok(Arc::new(table))
    }

    async fn drop_table(&self, name: &str) -> Result<()> {
        let remote = Remote::new(&self.client, name);
        if remote.describe().await?.is_none() {
            return Ok(());
        }
        let dropped = self.client.drop_table(&remote.name).await;
        dropped.map_err(remote.failed("drop it"))
    }

    async fn execute(&self, sql: &str) -> Result<()> {
        let done = self.client.execute(sql).await;
        done.map_err(|error| Error::failed(self.location(), "run the job's SQL", error))
    }
}
