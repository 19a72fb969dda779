//! Reading runs back. Every query here goes by an index, however long the history is.

use kakehi_job::Window;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use crate::error::Result;
use crate::run::{Run, RunStatus};
use crate::store::Store;
use crate::versions::JobText;

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct RunFilter {
    pub job: Option<String>,
    pub status: Option<RunStatus>,
    /// Only runs with a lower id: the next page.
    pub before: Option<i64>,
    pub limit: u32,
}

impl Default for RunFilter {
    fn default() -> Self {
        Self {
            job: None,
            status: None,
            before: None,
            limit: 50,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: Run,
    #[serde(skip)]
    pub draft: Option<JobText>,
    pub summary: Option<Value>,
    pub progress: Option<Value>,
    pub log: String,
}

impl Store {
    /// The newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>> {
        // `$3 = ''` only keeps the placeholder in use; a condition that the planner cannot see
        // through, such as `($3 = '' OR job = $3)`, would cost the index.
        let job = filter.job.as_ref().map_or("$3 = ''", |_| "job = $3");
        let status = filter.status.map_or("$4 = ''", |_| "status = $4");
        let rows = sqlx::query(AssertSqlSafe(format!(
            "SELECT * FROM kakehi_runs WHERE id < $1 AND {job} AND {status} ORDER BY id DESC LIMIT $2"
        )))
        .bind(filter.before.unwrap_or(i64::MAX))
        .bind(i64::from(filter.limit))
        .bind(filter.job.as_deref().unwrap_or_default())
        .bind(filter.status.map(|status| status.to_string()).unwrap_or_default())
        .fetch_all(&self.pool)
        .await?;
        Run::from_rows(&rows)
    }

    pub async fn run(&self, id: i64) -> Result<Option<RunDetail>> {
        let row = sqlx::query(
            "SELECT r.*, d.draft, d.summary, d.progress, COALESCE(d.log, '') AS log
             FROM kakehi_runs r LEFT JOIN kakehi_run_details d ON d.run = r.id WHERE r.id = $1",
        )
        .bind(id)
        .fetch_optional(&self.pool)
        .await?;
        let detail = |row: AnyRow| {
            Ok(RunDetail {
                run: Run::from_row(&row)?,
                draft: json(&row, "draft")?,
                summary: json(&row, "summary")?,
                progress: json(&row, "progress")?,
                log: row.try_get("log")?,
            })
        };
        row.map(detail).transpose()
    }

    /// The run that ended last, of each published job that has had one.
    pub async fn last_runs(&self) -> Result<Vec<Run>> {
        let query = "SELECT * FROM kakehi_runs WHERE id IN (SELECT last_run FROM kakehi_jobs)";
        Run::from_rows(&sqlx::query(query).fetch_all(&self.pool).await?)
    }

    /// The job's runs whose window ends in `span`, or that have none and were scheduled in it.
    /// The oldest first.
    pub async fn runs_in(&self, job: &str, span: Window) -> Result<Vec<Run>> {
        let rows = sqlx::query(
            "SELECT * FROM kakehi_runs WHERE job = $1 AND window_end > $2 AND window_end <= $3
             UNION ALL SELECT * FROM kakehi_runs
             WHERE job = $1 AND window_end IS NULL AND scheduled_at >= $2 AND scheduled_at < $3",
        )
        .bind(job)
        .bind(span.start)
        .bind(span.end)
        .fetch_all(&self.pool)
        .await?;
        let mut runs = Run::from_rows(&rows)?;
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    /// The scheduled runs of the job whose cycle is not loaded, in the order of their cycles.
    pub async fn owed(&self, job: &str) -> Result<Vec<Run>> {
        let query = "SELECT * FROM kakehi_runs WHERE owed = 1 AND job = $1 ORDER BY scheduled_at";
        Run::from_rows(&sqlx::query(query).bind(job).fetch_all(&self.pool).await?)
    }

    pub async fn running(&self) -> Result<Vec<Run>> {
        let query = "SELECT * FROM kakehi_runs WHERE status = 'running'";
        Run::from_rows(&sqlx::query(query).fetch_all(&self.pool).await?)
    }

    /// Deletes runs that ended before `time` and owe nothing, a few at a time so that nothing
    /// waits long. Returns how many; call it until that is 0.
    pub async fn prune_runs(&self, time: i64) -> Result<u64> {
        let mut transaction = self.take_turn().await?;
        let deleted = sqlx::query(
            "DELETE FROM kakehi_runs WHERE id IN (
               SELECT id FROM kakehi_runs WHERE finished_at < $1 AND owed <> 1 LIMIT 1000)",
        )
        .bind(time)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(deleted.rows_affected())
    }
}

fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<Option<T>> {
    let text: Option<String> = row.try_get(column)?;
    Ok(text.as_deref().map(serde_json::from_str).transpose()?)
}
