//! Runs that wait. Any number of schedulers may queue and claim: each change states what it
//! expects to find, and does nothing when a rival came first.

use sqlx::Row;

use crate::error::Result;
use crate::jobs::Cursor;
use crate::run::{self, NewRun, Run};
use crate::store::Store;

/// One step of a job's cursor, with the runs of the cycles that it passes.
#[derive(Clone, Debug)]
pub struct Advance {
    pub job: String,
    pub version: i64,
    pub from: Cursor,
    pub to: Cursor,
    pub next_at: Option<i64>,
    pub runs: Vec<NewRun>,
}

/// A queued run whose time has come, with what decides whether it may start.
#[derive(Clone, Debug, Default)]
pub struct Waiting {
    pub run: Run,
    /// The job's current version, if it is published.
    pub current_version: Option<i64>,
    pub paused: bool,
    /// Another run of the job is under way. Trials stand apart, having a table of their own.
    pub busy: bool,
    /// The job's oldest cycle that is not loaded.
    pub oldest_owed: Option<i64>,
}

/// Whether a run that may not go beside the run `r` is under way.
macro_rules! busy {
    () => {
        "EXISTS (SELECT 1 FROM kakehi_runs o WHERE o.status = 'running' AND o.job = r.job
                 AND (o.kind = 'trial') = (r.kind = 'trial'))"
    };
}

impl Store {
    /// Queues a run that somebody asked for.
    pub async fn enqueue(&self, run: &NewRun, now: i64) -> Result<i64> {
        let mut transaction = self.take_turn().await?;
        let ids = run::insert(&mut transaction, &[run], now).await?;
        transaction.commit().await?;
        Ok(ids.start)
    }

    /// Moves cursors and queues their runs in one transaction, so each cycle is queued once.
    pub async fn advance(&self, steps: &[Advance], now: i64) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        let mut runs = Vec::new();
        for step in steps {
            let moved = sqlx::query(
                "UPDATE kakehi_jobs SET cursor_at = $4, cursor_until = $5, next_at = $6
                 WHERE name = $1 AND version = $2 AND cursor_at = $3 AND paused = 0",
            )
            .bind(&step.job)
            .bind(step.version)
            .bind(step.from.at)
            .bind(step.to.at)
            .bind(step.to.until)
            .bind(step.next_at)
            .execute(&mut *transaction)
            .await?;
            if moved.rows_affected() == 1 {
                runs.extend(&step.runs);
            }
        }
        run::insert(&mut transaction, &runs, now).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn waiting(&self, now: i64) -> Result<Vec<Waiting>> {
        let rows = sqlx::query(concat!(
            "SELECT r.*, j.version AS current_version, COALESCE(j.paused, 0) AS paused,
               (SELECT MIN(scheduled_at) FROM kakehi_runs o WHERE o.owed = 1 AND o.job = r.job)
                 AS oldest_owed,
               CASE WHEN ",
            busy!(),
            " THEN 1 ELSE 0 END AS busy
             FROM kakehi_runs r LEFT JOIN kakehi_jobs j ON j.name = r.job
             WHERE r.status = 'queued' AND r.not_before <= $1"
        ))
        .bind(now)
        .fetch_all(&self.pool)
        .await?;
        let waiting = rows.iter().map(|row| {
            Ok(Waiting {
                run: Run::from_row(row)?,
                current_version: row.try_get("current_version")?,
                paused: row.try_get::<i64, _>("paused")? != 0,
                busy: row.try_get::<i64, _>("busy")? != 0,
                oldest_owed: row.try_get("oldest_owed")?,
            })
        });
        waiting.collect()
    }

    /// Starts an attempt at each run, under the version and parameters that it now carries.
    /// Returns those that `worker` got. `worker` is the name of a lock that the caller holds.
    pub async fn claim(&self, runs: &[Run], worker: &str, now: i64) -> Result<Vec<Run>> {
        let mut transaction = self.take_turn().await?;
        let mut claimed = Vec::new();
        for run in runs {
            let row = sqlx::query(concat!(
                "UPDATE kakehi_runs AS r SET status = 'running', attempts = attempts + 1,
                   worker = $3, started_at = $4, version = $5, parameters = $6
                 WHERE id = $1 AND status = 'queued' AND attempts = $2 AND NOT ",
                busy!(),
                " RETURNING *"
            ))
            .bind(run.id)
            .bind(run.attempts)
            .bind(worker)
            .bind(now)
            .bind(run.version)
            .bind(serde_json::to_string(&run.parameters)?)
            .fetch_optional(&mut *transaction)
            .await?;
            claimed.extend(row.as_ref().map(Run::from_row).transpose()?);
        }
        transaction.commit().await?;
        Ok(claimed)
    }

    /// Stops a queued run, or asks the scheduler of a running one to stop it. False when the run
    /// has already ended.
    pub async fn stop(&self, id: i64, now: i64) -> Result<bool> {
        let mut transaction = self.take_turn().await?;
        let changed = sqlx::query(
            "UPDATE kakehi_runs SET stopping = 1,
               finished_at = CASE status WHEN 'queued' THEN $2 END,
               status = CASE status WHEN 'queued' THEN 'stopped' ELSE status END
             WHERE id = $1 AND status IN ('queued', 'running')",
        )
        .bind(id)
        .bind(now)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(changed.rows_affected() == 1)
    }

    /// The cycle of a run that has ended is no longer owed: it was loaded in some other way, or
    /// somebody gave it up. False when there is no such run, or it owes nothing.
    pub async fn dismiss(&self, id: i64) -> Result<bool> {
        let mut transaction = self.take_turn().await?;
        let changed = sqlx::query(
            "UPDATE kakehi_runs SET owed = 0 WHERE id = $1 AND owed = 1 AND finished_at IS NOT NULL",
        )
        .bind(id)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(changed.rows_affected() == 1)
    }
}
