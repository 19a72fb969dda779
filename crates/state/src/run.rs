//! A run: one request to load something, with all of its attempts.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use kakehi_job::Window;
use serde::de::IntoDeserializer;
use serde::de::value::Error as NameError;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::error::{Error, Result};
use crate::store::Transaction;
use crate::versions::JobText;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    #[default]
    Scheduled,
    /// One cycle that somebody asked for, or asked for again.
    Manual,
    Trial,
    /// One pass over many windows.
    Backfill,
    /// One window of such a pass.
    Backfilled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
    Stopped,
}

/// What a run loaded, as its summary says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub rows: i64,
    pub dirty: i64,
    pub late: i64,
    pub complete: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Run {
    pub id: i64,
    pub job: String,
    /// None for a text that was not published.
    pub version: Option<i64>,
    pub kind: RunKind,
    pub status: RunStatus,
    pub scheduled_at: Option<i64>,
    pub window: Option<Window>,
    pub parameters: BTreeMap<String, String>,
    /// A scheduled cycle that neither this run nor another has loaded yet.
    pub owed: bool,
    pub attempts: i64,
    /// The attempts that count against the retries: not those that ended with their scheduler.
    pub failures: i64,
    pub stopping: bool,
    pub created_at: i64,
    pub not_before: i64,
    pub started_at: Option<i64>,
    pub finished_at: Option<i64>,
    /// The scheduler that made the last attempt.
    pub worker: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct NewRun {
    pub job: String,
    pub version: Option<i64>,
    pub kind: RunKind,
    pub scheduled_at: Option<i64>,
    pub window: Option<Window>,
    pub parameters: BTreeMap<String, String>,
    /// The text to run, where no version holds it.
    pub draft: Option<JobText>,
}

impl fmt::Display for RunKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for RunKind {
    type Err = NameError;

    fn from_str(name: &str) -> std::result::Result<Self, NameError> {
        Self::deserialize(name.into_deserializer())
    }
}

impl FromStr for RunStatus {
    type Err = NameError;

    fn from_str(name: &str) -> std::result::Result<Self, NameError> {
        Self::deserialize(name.into_deserializer())
    }
}

impl Run {
    pub(crate) fn from_row(row: &AnyRow) -> Result<Self> {
        let flag = |column: &str| row.try_get::<i64, _>(column).map(|flag| flag != 0);
        let text = |column: &str| row.try_get::<String, _>(column);
        let unknown = |cause: NameError| Error::Malformed(cause.to_string());
        let start: Option<i64> = row.try_get("window_start")?;
        let end: Option<i64> = row.try_get("window_end")?;
        Ok(Self {
            id: row.try_get("id")?,
            job: text("job")?,
            version: row.try_get("version")?,
            kind: text("kind")?.parse().map_err(unknown)?,
            status: text("status")?.parse().map_err(unknown)?,
            scheduled_at: row.try_get("scheduled_at")?,
            window: start.zip(end).map(|(start, end)| Window { start, end }),
            parameters: serde_json::from_str(&text("parameters")?)?,
            owed: flag("owed")?,
            attempts: row.try_get("attempts")?,
            failures: row.try_get("failures")?,
            stopping: flag("stopping")?,
            created_at: row.try_get("created_at")?,
            not_before: row.try_get("not_before")?,
            started_at: row.try_get("started_at")?,
            finished_at: row.try_get("finished_at")?,
            worker: row.try_get("worker")?,
            tally: Tally {
                rows: row.try_get("row_count")?,
                dirty: row.try_get("dirty_count")?,
                late: row.try_get("late_count")?,
                complete: flag("complete")?,
            },
            error: row.try_get("error")?,
        })
    }

    pub(crate) fn from_rows(rows: &[AnyRow]) -> Result<Vec<Self>> {
        rows.iter().map(Self::from_row).collect()
    }
}

/// Adds the runs as queued, and returns their ids, which follow each other.
pub(crate) async fn insert(
    transaction: &mut Transaction,
    runs: &[&NewRun],
    now: i64,
) -> Result<std::ops::Range<i64>> {
    let count = runs.len() as i64;
    let last: i64 = sqlx::query_scalar(
        "UPDATE kakehi_counters SET value = value + $1 WHERE name = 'runs' RETURNING value",
    )
    .bind(count)
    .fetch_one(&mut **transaction)
    .await?;
    let ids = last + 1 - count..last + 1;

    for (id, run) in ids.clone().zip(runs) {
        sqlx::query(
            "INSERT INTO kakehi_runs (id, job, version, kind, status, scheduled_at, window_start,
                                      window_end, parameters, owed, created_at, not_before)
             VALUES ($1, $2, $3, $4, 'queued', $5, $6, $7, $8, $9, $10, $10)",
        )
        .bind(id)
        .bind(&run.job)
        .bind(run.version)
        .bind(run.kind.to_string())
        .bind(run.scheduled_at)
        .bind(run.window.map(|window| window.start))
        .bind(run.window.map(|window| window.end))
        .bind(serde_json::to_string(&run.parameters)?)
        .bind(i64::from(run.kind == RunKind::Scheduled))
        .bind(now)
        .execute(&mut **transaction)
        .await?;
        if let Some(draft) = &run.draft {
            sqlx::query("INSERT INTO kakehi_run_details (run, draft) VALUES ($1, $2)")
                .bind(id)
                .bind(serde_json::to_string(draft)?)
                .execute(&mut **transaction)
                .await?;
        }
    }
    Ok(ids)
}

pub(crate) async fn fetch(transaction: &mut Transaction, id: i64) -> Result<Run> {
    let query = sqlx::query("SELECT * FROM kakehi_runs WHERE id = $1").bind(id);
    Run::from_row(&query.fetch_one(&mut **transaction).await?)
}
