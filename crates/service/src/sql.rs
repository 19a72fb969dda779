//! Queries over the tables of a data source.

use kakehi_job::{Connect, DataSource, LOCAL};
pub use kakehi_sql::{Column, Format, Limits, Page, Rows};

use crate::warehouse::holds_no_tables;
use crate::{Home, Result};

impl Home {
    /// With `limits` the query is fit to run inside a server, for a caller who may only look.
    pub async fn sql(
        &self,
        query: &str,
        datasource: Option<&str>,
        limits: Option<Limits>,
    ) -> Result<Rows> {
        match self.destination(&named(datasource))? {
            DataSource::Delta(source) => {
                Ok(kakehi_sql::query(&self.delta(&source)?, query, limits).await?)
            }
            DataSource::MaxCompute(source) => {
                let client = self.maxcompute(&source)?;
                Ok(crate::maxcompute::query(&client, query, limits).await?)
            }
            other => Err(holds_no_tables(&other)),
        }
    }

    pub async fn tables(&self, datasource: Option<&str>) -> Result<Vec<String>> {
        Ok(self.warehouse(&named(datasource))?.tables().await?)
    }
}

pub(crate) fn named(datasource: Option<&str>) -> Connect<DataSource> {
    Connect::Named(datasource.unwrap_or(LOCAL).to_owned())
}
