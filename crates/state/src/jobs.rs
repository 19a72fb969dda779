//! The published jobs, and how far each has come.

use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::error::Result;
use crate::store::Store;
use crate::versions::Outline;

/// The last cycle that was queued or passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cursor {
    pub at: i64,
    /// The end of its window, from which a changed schedule goes on.
    pub until: Option<i64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct JobRecord {
    pub name: String,
    pub version: i64,
    pub paused: bool,
    #[serde(flatten)]
    pub outline: Outline,
    #[serde(skip)]
    pub cursor: Cursor,
    /// When to look at the job again: the first cycle past the cursor, or a time before it.
    /// None when the schedule has ended.
    pub next_at: Option<i64>,
    /// The end of the newest window that a run has loaded.
    pub loaded_until: Option<i64>,
    /// The rows of the last scheduled run that succeeded.
    #[serde(skip)]
    pub last_rows: Option<i64>,
    pub queued: i64,
    pub running: i64,
    /// Cycles whose run failed or was stopped, and that nothing has loaded since.
    pub missing: i64,
    pub totals: Totals,
}

/// Since the job was published. They outlast the runs that they count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub succeeded: i64,
    pub failed: i64,
    pub rows: i64,
    pub dirty: i64,
    pub late: i64,
}

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "SELECT j.*, v.outline,
               (SELECT COUNT(*) FROM kakehi_runs WHERE status = 'queued' AND job = j.name) AS queued,
               (SELECT COUNT(*) FROM kakehi_runs WHERE status = 'running' AND job = j.name) AS running,
               (SELECT COUNT(finished_at) FROM kakehi_runs WHERE owed = 1 AND job = j.name) AS missing
             FROM kakehi_jobs j JOIN kakehi_versions v ON v.job = j.name AND v.version = j.version ",
            $rest
        )
    };
}

impl Store {
    /// In the order of their names.
    pub async fn jobs(&self) -> Result<Vec<JobRecord>> {
        let rows = sqlx::query(select_jobs!("")).fetch_all(&self.pool).await?;
        let mut jobs = rows.iter().map(job).collect::<Result<Vec<_>>>()?;
        // PostgreSQL would sort by its locale.
        jobs.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(jobs)
    }

    pub async fn job(&self, name: &str) -> Result<Option<JobRecord>> {
        let query = sqlx::query(select_jobs!("WHERE j.name = $1")).bind(name);
        let row = query.fetch_optional(&self.pool).await?;
        row.as_ref().map(job).transpose()
    }

    /// The jobs that may have a cycle due, and have fewer than `backlog` runs queued.
    pub async fn due_jobs(&self, now: i64, backlog: i64) -> Result<Vec<JobRecord>> {
        let query = sqlx::query(select_jobs!(
            "WHERE j.paused = 0 AND j.next_at <= $1
             AND (SELECT COUNT(*) FROM kakehi_runs WHERE status = 'queued' AND job = j.name) < $2"
        ));
        let rows = query.bind(now).bind(backlog).fetch_all(&self.pool).await?;
        rows.iter().map(job).collect()
    }

    pub async fn set_paused(&self, name: &str, paused: bool) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        sqlx::query("UPDATE kakehi_jobs SET paused = $2 WHERE name = $1")
            .bind(name)
            .bind(i64::from(paused))
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Passes over every cycle up to `now` that is not queued yet.
    pub async fn skip_to(&self, name: &str, now: i64, next_at: Option<i64>) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        sqlx::query(
            "UPDATE kakehi_jobs SET cursor_at = $2, cursor_until = NULL, next_at = $3
             WHERE name = $1 AND cursor_at < $2",
        )
        .bind(name)
        .bind(now)
        .bind(next_at)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    /// Takes the job off the schedule and stops its runs. Its versions, history and ledger stay.
    pub async fn remove_job(&self, name: &str, now: i64) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        sqlx::query(
            "UPDATE kakehi_runs SET status = 'stopped', finished_at = $2
             WHERE status = 'queued' AND job = $1",
        )
        .bind(name)
        .bind(now)
        .execute(&mut *transaction)
        .await?;
        for statement in [
            "UPDATE kakehi_runs SET stopping = 1 WHERE status = 'running' AND job = $1",
            "UPDATE kakehi_runs SET owed = 0 WHERE owed = 1 AND job = $1",
            "DELETE FROM kakehi_alarms WHERE job = $1",
            "DELETE FROM kakehi_jobs WHERE name = $1",
        ] {
            let query = sqlx::query(statement).bind(name);
            query.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

fn job(row: &AnyRow) -> Result<JobRecord> {
    Ok(JobRecord {
        name: row.try_get("name")?,
        version: row.try_get("version")?,
        paused: row.try_get::<i64, _>("paused")? != 0,
        outline: serde_json::from_str(&row.try_get::<String, _>("outline")?)?,
        cursor: Cursor {
            at: row.try_get("cursor_at")?,
            until: row.try_get("cursor_until")?,
        },
        next_at: row.try_get("next_at")?,
        loaded_until: row.try_get("loaded_until")?,
        last_rows: row.try_get("last_rows")?,
        queued: row.try_get("queued")?,
        running: row.try_get("running")?,
        missing: row.try_get("missing")?,
        totals: Totals {
            succeeded: row.try_get("total_succeeded")?,
            failed: row.try_get("total_failed")?,
            rows: row.try_get("total_rows")?,
            dirty: row.try_get("total_dirty")?,
            late: row.try_get("total_late")?,
        },
    })
}
