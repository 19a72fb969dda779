//! Opening the data sources that hold tables.

use std::sync::Arc;

use kakehi_job::{Connect, DataSource, DeltaSource, LOCAL, Secret};
use kakehi_table::Warehouse;
use kakehi_table::delta::{DeltaWarehouse, Keys, Location, S3Options, Settings};
use kakehi_table::maxcompute::MaxComputeWarehouse;
use url::Url;

use crate::maxcompute::{ACCESS_KEY_ID, ACCESS_KEY_SECRET};
use crate::{Error, Home, Result};

impl Home {
    pub(crate) fn warehouse(
        &self,
        destination: &Connect<DataSource>,
    ) -> Result<Arc<dyn Warehouse>> {
        match self.destination(destination)? {
            DataSource::Delta(source) => Ok(Arc::new(self.delta(&source)?)),
            DataSource::MaxCompute(source) => {
                let client = self.maxcompute(&source)?;
                Ok(Arc::new(MaxComputeWarehouse::new(client)))
            }
            other => Err(holds_no_tables(&other)),
        }
    }

    /// `local` needs no definition, but may have one: to set its retention, say.
    pub(crate) fn destination(&self, destination: &Connect<DataSource>) -> Result<DataSource> {
        Ok(match destination {
            Connect::Inline(source) => source.clone(),
            Connect::Named(name)
                if name == LOCAL && !self.config().datasources.contains_key(LOCAL) =>
            {
                DataSource::Delta(DeltaSource {
                    url: "warehouse".to_owned(),
                    ..DeltaSource::default()
                })
            }
            Connect::Named(name) => self.datasource(name)?.clone(),
        })
    }

    pub(crate) fn delta(&self, source: &DeltaSource) -> Result<DeltaWarehouse> {
        let settings = Settings {
            retention: source.retention,
            compression: source.compression,
        };
        DeltaWarehouse::new(self.delta_location(source)?, settings).map_err(Error::usage)
    }

    /// For a command that means nothing on MaxCompute.
    pub(crate) fn delta_only(
        &self,
        destination: &Connect<DataSource>,
        command: &str,
    ) -> Result<DeltaWarehouse> {
        match self.destination(destination)? {
            DataSource::Delta(source) => self.delta(&source),
            other => Err(Error::usage(format!(
                "`{command}` is for Delta Lake tables, and the data source is of type {}",
                other.kind()
            ))),
        }
    }

    fn delta_location(&self, source: &DeltaSource) -> Result<Location> {
        if !source.url.contains("://") {
            return Ok(Location::Folder(self.path().join(&source.url)));
        }
        let url = Url::parse(&source.url)
            .map_err(|cause| Error::usage(format!("the data source's url is wrong: {cause}")))?;
        if url.scheme() == "file" {
            let wrong = |()| Error::usage("write a folder's url as file:///path, or as the path");
            return url.to_file_path().map(Location::Folder).map_err(wrong);
        }
        let options = S3Options {
            endpoint: source.endpoint.clone(),
            region: source.region.clone(),
            keys: self.store_keys(source, url.scheme())?,
        };
        Ok(Location::Bucket(url, options))
    }

    fn store_keys(&self, source: &DeltaSource, scheme: &str) -> Result<Option<Keys>> {
        let (id, secret) = match (&source.access_key_id, &source.secret_access_key) {
            (Some(id), Some(secret)) => (id.clone(), secret.clone()),
            (None, None) if scheme == "oss" => (
                Secret::Env(ACCESS_KEY_ID.into()),
                Secret::Env(ACCESS_KEY_SECRET.into()),
            ),
            (None, None) => return Ok(None),
            _ => {
                let advice = "give the data source both access_key_id and secret_access_key";
                return Err(Error::usage(advice));
            }
        };
        let token = self.token_for(&source.session_token, &source.access_key_id)?;
        Ok(Some(Keys {
            id: self.secret(&id)?,
            secret: self.secret(&secret)?,
            token,
        }))
    }
}

pub(crate) fn holds_no_tables(source: &DataSource) -> Error {
    Error::usage(format!(
        "the data source is of type {}, and tables need delta or maxcompute",
        source.kind()
    ))
}
