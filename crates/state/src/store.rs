//! Opening a store, and the few places where SQLite and PostgreSQL differ.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Any, AnyConnection, AnyPool, ConnectOptions, Connection, Executor};
use url::Url;

use crate::error::{Error, Result};
use crate::presence::Presences;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Every run is a process with a pool of its own, and PostgreSQL allows 100 connections in all.
const MAX_CONNECTIONS: u32 = 4;

pub(crate) type Transaction = sqlx::Transaction<'static, Any>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Sqlite,
    Postgres,
}

impl Backend {
    /// Run on every new connection. A commit must survive a power cut: the table is changed on
    /// the strength of a saved intent.
    fn settings(self) -> &'static str {
        match self {
            // On macOS only `fullfsync` reaches the disk.
            Self::Sqlite => {
                "PRAGMA busy_timeout = 60000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
            }
            // A process frozen inside a transaction would otherwise keep its lease's row locked.
            Self::Postgres => {
                "SET idle_in_transaction_session_timeout = '30s';
                 SET client_min_messages = warning;
                 SET default_transaction_isolation = 'read committed';
                 SELECT set_config('synchronous_commit', 'on', false)
                 WHERE current_setting('synchronous_commit') = 'off'"
            }
        }
    }
}

/// The ledgers, published jobs and runs of one installation.
#[derive(Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    pub(crate) backend: Backend,
    /// Where lease holders on this machine show that they are alive.
    pub(crate) presences: Presences,
    location: Arc<str>,
}

impl std::fmt::Debug for Store {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Store({})", self.location)
    }
}

impl Store {
    /// Opens `postgres://...` or `sqlite:PATH`, and brings its tables up to date.
    pub async fn open(url: &str) -> Result<Self> {
        // A URL kept in a file usually ends in a newline.
        let url = url.trim();
        if let Some(path) = url.strip_prefix("sqlite:") {
            return Self::sqlite(Path::new(path.strip_prefix("//").unwrap_or(path))).await;
        }
        Self::postgres(postgres_url(url)?).await
    }

    /// Opens a SQLite file, making it and its folder when they are missing.
    pub async fn sqlite(path: &Path) -> Result<Self> {
        let unusable = |cause| Error::Folder {
            path: path.parent().unwrap_or(path).to_owned(),
            cause,
        };
        let path = std::path::absolute(path).map_err(unusable)?;
        let presence_folder = path.with_added_extension("locks");
        std::fs::create_dir_all(&presence_folder).map_err(unusable)?;

        // sqlx percent-decodes the path, and does not encode a percent sign itself.
        let encoded = path.to_string_lossy().replace('%', "%25");
        let url = SqliteConnectOptions::new()
            .filename(encoded.replace('\\', "%5C"))
            .create_if_missing(true)
            .to_url_lossy();
        let pool = AnyPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .test_before_acquire(false);
        let location = path.display().to_string();
        let presences = Presences::Folder(presence_folder.into());
        Self::connect(Backend::Sqlite, pool, &url, location, presences).await
    }

    /// A store that lasts as long as this value and its clones.
    pub async fn memory() -> Result<Self> {
        // The database lives in its connection, so there is exactly one, and it never retires.
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None);
        let url = Url::parse("sqlite::memory:").map_err(|cause| Error::Url(cause.to_string()))?;
        let presences = Presences::Memory(Arc::default());
        Self::connect(Backend::Sqlite, pool, &url, "memory".to_owned(), presences).await
    }

    async fn postgres(url: Url) -> Result<Self> {
        let location = without_credentials(&url);
        let pool = AnyPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .idle_timeout(Duration::from_secs(60));
        let presences = Presences::Folder(std::env::temp_dir().into());
        Self::connect(Backend::Postgres, pool, &url, location, presences).await
    }

    async fn connect(
        backend: Backend,
        pool: AnyPoolOptions,
        url: &Url,
        location: String,
        presences: Presences,
    ) -> Result<Self> {
        let failed = |cause: String| Error::Open {
            location: location.clone(),
            cause,
        };
        // A pool retries a connection that fails in silence, and then reports only a timeout.
        let options = connect_options(url)?;
        let probe = async {
            let mut probe = AnyConnection::connect_with(&options).await?;
            probe.execute(backend.settings()).await.map(|_| probe)
        };
        let probe = tokio::time::timeout(CONNECT_TIMEOUT, probe)
            .await
            .map_err(|_| failed(format!("no answer in {CONNECT_TIMEOUT:?}")))?
            .map_err(|cause| failed(cause.to_string()))?;

        let pool = pool
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(backend.settings()).await.map(drop) })
            })
            .connect_lazy_with(options);
        let store = Self {
            pool,
            backend,
            presences,
            location: location.as_str().into(),
        };
        store.migrate().await.map_err(|error| match error {
            Error::Database(cause) => failed(cause.to_string()),
            other => other,
        })?;
        // Only now: closing the last connection to a SQLite file costs a checkpoint.
        probe.close().await?;
        Ok(store)
    }

    /// The file, or the URL without its user and password.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Begins a transaction that will write. SQLite waits for a rival only if it is told so at
    /// the start; a reader that turns writer fails at once.
    pub(crate) async fn write(&self) -> Result<Transaction> {
        Ok(match self.backend {
            Backend::Sqlite => self.pool.begin_with("BEGIN IMMEDIATE").await?,
            Backend::Postgres => self.pool.begin().await?,
        })
    }

    /// Begins a change to jobs or runs. Such changes take turns on PostgreSQL as they do on
    /// SQLite, so what one reads still holds when it commits, and no two can deadlock.
    pub(crate) async fn take_turn(&self) -> Result<Transaction> {
        let mut transaction = self.write().await?;
        if self.backend == Backend::Postgres {
            let turn = "SELECT value FROM kakehi_counters WHERE name = 'runs' FOR UPDATE";
            transaction.execute(turn).await?;
        }
        Ok(transaction)
    }

    /// The database's clock, in epoch milliseconds. Leases go by it, since hosts disagree.
    pub(crate) async fn clock(&self) -> Result<i64> {
        let query = match self.backend {
            Backend::Sqlite => "SELECT CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Backend::Postgres => {
                "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
            }
        };
        Ok(sqlx::query_scalar(query).fetch_one(&self.pool).await?)
    }
}

fn connect_options(url: &Url) -> Result<AnyConnectOptions> {
    sqlx::any::install_default_drivers();
    Ok(AnyConnectOptions::from_url(url)?.disable_statement_logging())
}

fn postgres_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|cause| Error::Url(cause.to_string()))?;
    if !matches!(url.scheme(), "postgres" | "postgresql") {
        return Err(Error::Url("it names another kind of database".to_owned()));
    }
    // In `user:12/ab@host` the parser sees a port and a path, which messages would then show.
    let query_keys = url.query_pairs().map(|(key, _)| key).collect::<String>();
    let beyond_host = [url.path(), &query_keys, url.fragment().unwrap_or_default()];
    if beyond_host.iter().any(|part| part.contains('@')) {
        return Err(Error::Url("it has an @ after the host".to_owned()));
    }
    Ok(url)
}

/// The query goes too: it may hold `password=`.
fn without_credentials(url: &Url) -> String {
    let address = &url[url::Position::BeforeHost..url::Position::AfterPath];
    format!("postgres://{address}")
}
