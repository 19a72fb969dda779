//! What the configured data sources hold, for choosing among them.

use kakehi_job::{Connect, LOCAL, TableSchema};
use serde::Serialize;

use crate::{Home, Result};

/// Never its address or keys.
#[derive(Clone, Debug, Serialize)]
pub struct DataSourceName {
    pub name: String,
    pub kind: &'static str,
}

impl Home {
    /// `local` comes first.
    pub fn datasources(&self) -> Vec<DataSourceName> {
        let configured = &self.config().datasources;
        let local = configured
            .get(LOCAL)
            .map_or("delta", |source| source.kind());
        let others = configured.iter().filter(|(name, _)| *name != LOCAL);
        let others = others.map(|(name, source)| (name.as_str(), source.kind()));
        let entry = |(name, kind): (&str, _)| DataSourceName {
            name: name.to_owned(),
            kind,
        };
        [(LOCAL, local)]
            .into_iter()
            .chain(others)
            .map(entry)
            .collect()
    }

    pub async fn topics(&self, datasource: &str) -> Result<Vec<String>> {
        let connection = self.kafka(&Connect::Named(datasource.to_owned()))?;
        Ok(tokio::task::spawn_blocking(move || kakehi_kafka::list_topics(&connection)).await??)
    }

    /// `None` when there is no such table.
    pub async fn table_schema(&self, datasource: &str, table: &str) -> Result<Option<TableSchema>> {
        let warehouse = self.warehouse(&Connect::Named(datasource.to_owned()))?;
        Ok(warehouse.open(table).await?.map(|table| table.schema()))
    }
}
