//! The texts that a job has been published with. A version is never changed or deleted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::Store;

/// A job as its author wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobText {
    /// Tells TOML from JSON, and names a job that does not name itself.
    pub file_name: String,
    pub text: String,
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}

impl JobText {
    /// Whether only line ends differ, as between a checkout on Windows and one elsewhere.
    pub fn has_same_lines(&self, other: &Self) -> bool {
        self.text
            .trim_end()
            .lines()
            .eq(other.text.trim_end().lines())
    }
}

/// What a list shows of a job, so that listing a thousand does not parse a thousand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub schedule: String,
    pub timezone: String,
    pub topic: String,
    pub table: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Version {
    pub number: i64,
    pub text: JobText,
    pub author: String,
    pub note: String,
    pub created_at: i64,
}

#[derive(Clone, Debug, Default)]
pub struct NewVersion {
    pub job: String,
    pub text: JobText,
    pub outline: Outline,
    pub author: String,
    pub note: String,
    /// A job that is new owes no cycle up to this time.
    pub begins_after: i64,
    /// See [`crate::JobRecord::next_at`].
    pub next_at: Option<i64>,
}

type VersionRow = (i64, String, String, String, i64);

impl Store {
    /// Stores the versions and makes them current, all or none, and returns their numbers.
    pub async fn publish(&self, versions: &[NewVersion], now: i64) -> Result<Vec<i64>> {
        let mut transaction = self.take_turn().await?;
        let mut numbers = Vec::with_capacity(versions.len());
        for version in versions {
            let number = sqlx::query_scalar(
                "INSERT INTO kakehi_versions
                 SELECT $1, COALESCE(MAX(version), 0) + 1, $2, $3, $4, $5, $6
                 FROM kakehi_versions WHERE job = $1 RETURNING version",
            )
            .bind(&version.job)
            .bind(serde_json::to_string(&version.text)?)
            .bind(serde_json::to_string(&version.outline)?)
            .bind(&version.author)
            .bind(&version.note)
            .bind(now)
            .fetch_one(&mut *transaction)
            .await?;
            sqlx::query(
                "INSERT INTO kakehi_jobs (name, version, cursor_at, next_at) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (name) DO UPDATE SET version = $2, next_at = $4",
            )
            .bind(&version.job)
            .bind::<i64>(number)
            .bind(version.begins_after)
            .bind(version.next_at)
            .execute(&mut *transaction)
            .await?;
            numbers.push(number);
        }
        transaction.commit().await?;
        Ok(numbers)
    }

    /// Makes an earlier or later version the current one.
    pub async fn use_version(&self, job: &str, number: i64, next_at: Option<i64>) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        sqlx::query("UPDATE kakehi_jobs SET version = $2, next_at = $3 WHERE name = $1")
            .bind(job)
            .bind(number)
            .bind(next_at)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn version(&self, job: &str, number: i64) -> Result<Option<Version>> {
        let row = sqlx::query_as(
            "SELECT version, body, author, note, created_at FROM kakehi_versions
             WHERE job = $1 AND version = $2",
        )
        .bind(job)
        .bind(number)
        .fetch_optional(&self.pool)
        .await?;
        row.map(version).transpose()
    }

    /// The newest first.
    pub async fn versions(&self, job: &str) -> Result<Vec<Version>> {
        let rows = sqlx::query_as(
            "SELECT version, body, author, note, created_at FROM kakehi_versions
             WHERE job = $1 ORDER BY version DESC",
        )
        .bind(job)
        .fetch_all(&self.pool)
        .await?;
        rows.into_iter().map(version).collect()
    }
}

fn version((number, body, author, note, created_at): VersionRow) -> Result<Version> {
    Ok(Version {
        number,
        text: serde_json::from_str(&body)?,
        author,
        note,
        created_at,
    })
}
