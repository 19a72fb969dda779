//! What a scheduler records while it makes an attempt, and when the attempt ends.

use serde_json::Value;

use crate::error::Result;
use crate::notices::{self, Notice};
use crate::run::{self, NewRun, Run, RunKind, RunStatus, Tally};
use crate::store::{Store, Transaction};

/// Each part that is given replaces the stored one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub progress: Option<Value>,
    pub summary: Option<Value>,
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    Continue,
    Stop,
    /// The attempt was given up for lost, and the run may be in other hands.
    Disowned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded(Tally),
    Failed {
        error: String,
        retry_at: Option<i64>,
    },
    /// By request, or because its scheduler ended. In the second case the run is queued again.
    Interrupted,
}

impl Store {
    /// What the maker of this attempt is to do.
    pub async fn directive(&self, attempt: &Run) -> Result<Directive> {
        let stopping: Option<i64> = sqlx::query_scalar(
            "SELECT stopping FROM kakehi_runs WHERE id = $1 AND attempts = $2 AND status = 'running'",
        )
        .bind(attempt.id)
        .bind(attempt.attempts)
        .fetch_optional(&self.pool)
        .await?;
        Ok(match stopping {
            None => Directive::Disowned,
            Some(0) => Directive::Continue,
            Some(_) => Directive::Stop,
        })
    }

    pub async fn report(&self, attempt: &Run, report: &Report) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        if still_running(&mut transaction, attempt).await?.is_some() {
            save_report(&mut transaction, attempt.id, report).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Ends the attempt and posts the notices with it, so that neither is without the other.
    /// Returns the run's new status, or None, changing nothing, when the attempt was disowned.
    pub async fn finish(
        &self,
        attempt: &Run,
        ending: &Ending,
        report: &Report,
        notices: &[Notice],
        now: i64,
    ) -> Result<Option<RunStatus>> {
        let mut transaction = self.take_turn().await?;
        let Some(run) = still_running(&mut transaction, attempt).await? else {
            return Ok(None);
        };
        let status = end(&mut transaction, run, ending, now).await?;
        save_report(&mut transaction, attempt.id, report).await?;
        notices::post(&mut transaction, notices, now).await?;
        transaction.commit().await?;
        Ok(Some(status))
    }

    /// Records runs that no scheduler made, which began at `started_at` and end now.
    pub async fn record(
        &self,
        runs: &[(NewRun, Ending, Report)],
        started_at: i64,
        now: i64,
    ) -> Result<()> {
        let mut transaction = self.take_turn().await?;
        let new: Vec<&NewRun> = runs.iter().map(|(run, ..)| run).collect();
        let ids = run::insert(&mut transaction, &new, started_at).await?;
        for (id, (_, ending, report)) in ids.zip(runs) {
            let run = Run {
                attempts: 1,
                started_at: Some(started_at),
                ..run::fetch(&mut transaction, id).await?
            };
            end(&mut transaction, run, ending, now).await?;
            save_report(&mut transaction, id, report).await?;
        }
        Ok(transaction.commit().await?)
    }
}

async fn still_running(transaction: &mut Transaction, attempt: &Run) -> Result<Option<Run>> {
    let run = run::fetch(transaction, attempt.id).await?;
    Ok((run.status == RunStatus::Running && run.attempts == attempt.attempts).then_some(run))
}

async fn end(
    transaction: &mut Transaction,
    mut run: Run,
    ending: &Ending,
    now: i64,
) -> Result<RunStatus> {
    let again = if run.stopping {
        RunStatus::Stopped
    } else {
        RunStatus::Queued
    };
    run.status = match ending {
        Ending::Succeeded(tally) => {
            (run.tally, run.error) = (*tally, None);
            RunStatus::Succeeded
        }
        Ending::Failed { error, retry_at } => {
            run.failures += 1;
            run.error = Some(storable(error));
            run.not_before = retry_at.unwrap_or(run.not_before);
            retry_at.map_or(RunStatus::Failed, |_| again)
        }
        Ending::Interrupted => again,
    };
    run.finished_at = (run.status != RunStatus::Queued).then_some(now);

    sqlx::query(
        "UPDATE kakehi_runs SET status = $2, attempts = $3, failures = $4, not_before = $5,
           started_at = $6, finished_at = $7, row_count = $8, dirty_count = $9, late_count = $10,
           complete = $11, error = $12
         WHERE id = $1",
    )
    .bind(run.id)
    .bind(run.status.to_string())
    .bind(run.attempts)
    .bind(run.failures)
    .bind(run.not_before)
    .bind(run.started_at)
    .bind(run.finished_at)
    .bind(run.tally.rows)
    .bind(run.tally.dirty)
    .bind(run.tally.late)
    .bind(i64::from(run.tally.complete))
    .bind(run.error.as_deref())
    .execute(&mut **transaction)
    .await?;

    // A pass is counted through its windows. A text that is not published may load another table.
    let counts = !matches!(run.kind, RunKind::Trial | RunKind::Backfill) && run.version.is_some();
    if counts && run.finished_at.is_some() {
        add_to_totals(transaction, &run).await?;
        if run.status == RunStatus::Succeeded {
            settle(transaction, &run).await?;
        }
    }
    Ok(run.status)
}

async fn add_to_totals(transaction: &mut Transaction, run: &Run) -> Result<()> {
    let succeeded = run.status == RunStatus::Succeeded;
    let loaded_until = run.window.map(|window| window.end).or(run.started_at);
    sqlx::query(
        "UPDATE kakehi_jobs SET last_run = $2, total_succeeded = total_succeeded + $3,
           total_failed = total_failed + $4, total_rows = total_rows + $5,
           total_dirty = total_dirty + $6, total_late = total_late + $7,
           loaded_until = CASE WHEN $8 > COALESCE(loaded_until, 0) THEN $8 ELSE loaded_until END,
           last_rows = COALESCE($9, last_rows)
         WHERE name = $1",
    )
    .bind(&run.job)
    .bind(run.id)
    .bind(i64::from(succeeded))
    .bind(i64::from(run.status == RunStatus::Failed))
    .bind(run.tally.rows)
    .bind(run.tally.dirty)
    .bind(run.tally.late)
    .bind(loaded_until.filter(|_| succeeded))
    .bind((succeeded && run.kind == RunKind::Scheduled).then_some(run.tally.rows))
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

/// Whichever run loads a cycle, it is owed no longer. A job with no windows takes up where it
/// left off, so its success makes up for every cycle before.
async fn settle(transaction: &mut Transaction, run: &Run) -> Result<()> {
    sqlx::query(
        "UPDATE kakehi_runs SET owed = 0 WHERE owed = 1 AND job = $1
         AND COALESCE(window_start = $2 AND window_end = $3, scheduled_at <= $4 AND window_end IS NULL)",
    )
    .bind(&run.job)
    .bind(run.window.map(|window| window.start))
    .bind(run.window.map(|window| window.end))
    .bind(run.scheduled_at)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

async fn save_report(transaction: &mut Transaction, id: i64, report: &Report) -> Result<()> {
    sqlx::query(
        "INSERT INTO kakehi_run_details AS d (run, summary, progress, log)
         VALUES ($1, $2, $3, COALESCE($4, ''))
         ON CONFLICT (run) DO UPDATE SET summary = COALESCE($2, d.summary),
           progress = COALESCE($3, d.progress), log = COALESCE($4, d.log)",
    )
    .bind(id)
    .bind(report.summary.as_ref().map(Value::to_string))
    .bind(report.progress.as_ref().map(Value::to_string))
    .bind(report.log.as_deref().map(storable))
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

/// PostgreSQL refuses a NUL in text, and a message may quote one from a record.
fn storable(text: &str) -> String {
    text.replace('\0', "\\0")
}
