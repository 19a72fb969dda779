//! The home folder: its configuration, its state, and the secrets that they refer to.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kakehi_job::{Config, Connect, DataSource, Job, JobFile, KafkaSource, Secret, did_you_mean};
use kakehi_kafka::{Connection, Properties, Topic};
use kakehi_state::Store;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use crate::scheduler::handed_job;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Home {
    path: Arc<Path>,
    config: Arc<Config>,
    store: Arc<OnceCell<Store>>,
}

impl Home {
    /// Reads `kakehi.toml`, if there is one. Nothing is written.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = std::path::absolute(path).map_err(|cause| Error::unreadable(path, &cause))?;
        let file = path.join("kakehi.toml");
        let config = match std::fs::read(&file) {
            Ok(bytes) => Config::parse(&file.display().to_string(), &bytes)?,
            Err(cause) if cause.kind() == ErrorKind::NotFound => Config::default(),
            Err(cause) => return Err(Error::unreadable(&file, &cause)),
        };
        Ok(Self {
            path: path.into(),
            config: Arc::new(config),
            store: Arc::default(),
        })
    }

    /// The same home and state, with `kakehi.toml` as it is now.
    pub(crate) fn reread(&self) -> Result<Self> {
        Ok(Self {
            store: Arc::clone(&self.store),
            ..Self::open(&self.path)?
        })
    }

    /// Always absolute.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn state_folder(&self) -> PathBuf {
        self.path.join(".kakehi")
    }

    pub async fn store(&self) -> Result<Store> {
        let open = async || -> Result<Store> {
            Ok(match &self.config.state {
                Some(url) => Store::open(self.secret(url)?.expose_secret()).await?,
                None => Store::sqlite(&self.state_folder().join("state.db")).await?,
            })
        };
        self.store.get_or_try_init(open).await.cloned()
    }

    pub(crate) fn secret(&self, secret: &Secret) -> Result<SecretString> {
        match secret {
            Secret::Inline(text) => Ok(text.clone()),
            // The error's own text would quote a value that is not Unicode.
            Secret::Env(name) => std::env::var(name)
                .map(SecretString::from)
                .map_err(|_| Error::usage(format!("the environment variable {name} is not set"))),
            Secret::File(file) => {
                let file = self.path.join(file);
                let text = std::fs::read_to_string(&file)
                    .map_err(|cause| Error::unreadable(&file, &cause))?;
                // Editors add both the mark and the line end.
                let text = text.trim_start_matches('\u{feff}');
                Ok(text.trim_end_matches(['\r', '\n']).into())
            }
        }
    }

    pub fn job_file(&self, path: &Path) -> Result<JobFile> {
        let bytes = match handed_job() {
            Some(text) => text.to_vec(),
            None => std::fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?,
        };
        let name = path.display().to_string();
        Ok(JobFile::parse(&name, &bytes, &self.config)?)
    }

    /// A data source of `kakehi.toml`.
    pub(crate) fn datasource(&self, name: &str) -> Result<&DataSource> {
        let sources = &self.config.datasources;
        sources.get(name).ok_or_else(|| {
            let advice = did_you_mean(name, sources.keys().map(String::as_str))
                .unwrap_or_else(|| format!("add a [datasources.{name}] table to it"));
            let file = self.path.join("kakehi.toml");
            Error::usage(format!(
                "{} has no data source `{name}`; {advice}",
                file.display()
            ))
        })
    }

    pub(crate) fn kafka_source<'a>(
        &'a self,
        cluster: &'a Connect<KafkaSource>,
    ) -> Result<&'a KafkaSource> {
        match cluster {
            Connect::Inline(source) => Ok(source),
            Connect::Named(name) => match self.datasource(name)? {
                DataSource::Kafka(source) => Ok(source),
                other => Err(Error::usage(format!(
                    "the data source `{name}` is of type {}, and a source must be kafka",
                    other.kind()
                ))),
            },
        }
    }

    pub(crate) fn kafka(&self, cluster: &Connect<KafkaSource>) -> Result<Connection> {
        let source = self.kafka_source(cluster)?;
        let origin = match cluster {
            Connect::Inline(_) => "the job".to_owned(),
            Connect::Named(name) => format!("the data source `{name}`"),
        };
        let mut properties = Properties::default();
        for file in &source.properties {
            properties.read_file(&self.path.join(file))?;
        }
        for (key, value) in &source.settings {
            properties.set(key, self.secret(value)?.expose_secret(), &origin);
        }
        if let Some(brokers) = &source.brokers {
            properties.set("bootstrap.servers", brokers, &origin);
        }
        Ok(Connection::for_reading(&properties)?)
    }

    pub(crate) async fn topic(&self, job: &Job) -> Result<Arc<Topic>> {
        let connection = self.kafka(&job.source.cluster)?;
        let (name, timeout) = (job.source.topic.clone(), job.source.timeout);
        let open = move || Topic::open(&connection, &name, timeout);
        Ok(Arc::new(tokio::task::spawn_blocking(open).await??))
    }
}
