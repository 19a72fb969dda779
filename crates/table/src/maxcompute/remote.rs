//! One table at the service, with errors that name it.

use futures::{StreamExt, TryStreamExt, stream};
use kakehi_job::TableSchema;
use kakehi_maxcompute::{Client, PartitionSpec, TableInfo, Upload};

use super::schema;
use crate::{Error, Result};

/// Calls at once about one table, well below the service's 32.
pub(super) const REQUESTS: usize = 8;

#[derive(Clone)]
pub(super) struct Remote {
    pub client: Client,
    pub name: String,
}

impl Remote {
    pub fn new(client: &Client, name: &str) -> Self {
        Self {
            client: client.clone(),
            name: name.to_lowercase(),
        }
    }

    fn place(&self) -> String {
        format!("{}.{}", self.client.namespace(), self.name)
    }

    pub fn refused(&self, reason: impl Into<String>) -> Error {
        Error::refused(&self.place(), reason)
    }

    pub fn failed(&self, doing: &str) -> impl FnOnce(kakehi_maxcompute::Error) -> Error + use<> {
        let (place, doing) = (self.place(), doing.to_owned());
        move |error| match error {
            kakehi_maxcompute::Error::Invalid(reason) => Error::refused(&place, reason),
            error => Error::failed(format!("MaxCompute table {place}"), &doing, error),
        }
    }

    pub async fn describe(&self) -> Result<Option<TableInfo>> {
        match self.client.table(&self.name).await {
            Err(error) if error.is_missing() => Ok(None),
            info => info.map(Some).map_err(self.failed("describe it")),
        }
    }

    pub async fn create(&self, schema: &TableSchema) -> Result<TableInfo> {
        let created = async {
            let definition = schema::definition(schema);
            self.client.create_table(&self.name, &definition).await?;
            self.client.table(&self.name).await
        };
        created.await.map_err(self.failed("create it"))
    }

    /// A table with no partitions has one, of no levels.
    pub async fn partitions(
        &self,
        schema: &TableSchema,
        under: &PartitionSpec,
    ) -> Result<Vec<PartitionSpec>> {
        if schema.partition_columns.is_empty() {
            return Ok(vec![PartitionSpec::default()]);
        }
        let partitions = self.client.partitions(&self.name, under).await;
        partitions.map_err(self.failed("list its partitions"))
    }

    /// The rows of a partition that is given with every level. The counts in the catalog are estimates,
    /// so it takes a download session.
    pub async fn count(&self, spec: &PartitionSpec) -> Result<u64> {
        match self.client.download(&self.name, spec).await {
            Ok(download) => Ok(download.rows()),
            Err(error) if error.is_missing() => Ok(0),
            Err(error) => Err(self.failed("count its rows")(error)),
        }
    }

    pub async fn counts(&self, specs: Vec<PartitionSpec>) -> Result<Vec<(PartitionSpec, u64)>> {
        let count = |spec| async move { Ok((self.count(&spec).await?, spec)) };
        let counts = stream::iter(specs).map(count).buffered(REQUESTS);
        counts
            .map_ok(|(rows, spec)| (spec, rows))
            .try_collect()
            .await
    }

    /// Opens a session for rows of `schema`.
    pub async fn begin(
        &self,
        schema: &TableSchema,
        spec: &PartitionSpec,
        overwrite: bool,
    ) -> Result<Upload> {
        let begun = self.client.begin_upload(&self.name, spec, overwrite).await;
        let (upload, session) = begun.map_err(self.failed("begin an upload"))?;
        if !schema::fits(schema, &session.schema.columns) {
            return Err(self.refused("its columns changed during the run; run the job again"));
        }
        Ok(upload)
    }
}
