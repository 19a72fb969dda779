//! Brings a store's tables up to this release's layout.
//!
//! sqlx's own migrator takes no lock on SQLite, so two first runs would race, and it writes on
//! every open.

use std::time::Duration;

use sqlx::{AnyConnection, Executor};

use crate::error::{Error, Result};
use crate::store::{Backend, Store};

/// A released step is never edited: a change is a new step at the end.
const STEPS: &[&str] = &[include_str!("../migrations/1.sql")];

const LAYOUT: i64 = STEPS.len() as i64;

impl Store {
    pub(crate) async fn migrate(&self) -> Result<()> {
        if self.layout(&mut *self.pool.acquire().await?).await? == LAYOUT {
            return Ok(());
        }
        if self.backend == Backend::Sqlite {
            self.use_write_ahead_log().await?;
        }

        let mut transaction = self.write().await?;
        if self.backend == Backend::Postgres {
            // The number is "kakehi" in ASCII.
            let exclude_others = "SELECT pg_advisory_xact_lock(118066157742185)";
            transaction.execute(exclude_others).await?;
        }
        transaction
            .execute("CREATE TABLE IF NOT EXISTS kakehi_layout (step BIGINT PRIMARY KEY)")
            .await?;
        // Another process may have done the work while this one waited for the lock.
        let done = self.layout(&mut transaction).await?;
        for (number, step) in (1..).zip(STEPS).filter(|(number, _)| *number > done) {
            transaction.execute(*step).await?;
            sqlx::query("INSERT INTO kakehi_layout VALUES ($1)")
                .bind::<i64>(number)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The number of steps applied so far.
    async fn layout(&self, connection: &mut AnyConnection) -> Result<i64> {
        let exists = match self.backend {
            Backend::Sqlite => "SELECT COUNT(*) FROM sqlite_master WHERE name = 'kakehi_layout'",
            Backend::Postgres => "SELECT COUNT(to_regclass('kakehi_layout'))",
        };
        let tables: i64 = sqlx::query_scalar(exists)
            .fetch_one(&mut *connection)
            .await?;
        if tables == 0 {
            return Ok(0);
        }
        let found = sqlx::query_scalar("SELECT COALESCE(MAX(step), 0) FROM kakehi_layout")
            .fetch_one(connection)
            .await?;
        if found > LAYOUT {
            return Err(Error::Newer {
                location: self.location().to_owned(),
                found,
                known: LAYOUT,
            });
        }
        Ok(found)
    }

    /// Lets readers go on beside a writer. The switch is kept in the file. It needs the file
    /// alone and ignores `busy_timeout`, hence the loop.
    async fn use_write_ahead_log(&self) -> Result<()> {
        const SQLITE_BUSY: &str = "5";
        let mut tries_left = 1000;
        loop {
            match self.pool.execute("PRAGMA journal_mode = WAL").await {
                Err(sqlx::Error::Database(cause))
                    if cause.code().as_deref() == Some(SQLITE_BUSY) && tries_left > 0 =>
                {
                    tries_left -= 1;
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                result => return Ok(result.map(drop)?),
            }
        }
    }
}
