//! Looks into a job's ledger, seals its old windows, and resets it.

use jiff::Timestamp;
use kakehi_job::{Job, Partition, Window};
use kakehi_state::LedgerKey;
use kakehi_sync::{Coverage, Load, Options, Reset, ledger_key};
use serde::Serialize;

use crate::{Error, Home, Result};

#[derive(Clone, Debug, Serialize)]
pub struct LoadedWindow {
    pub window: Window,
    pub partition: Partition,
    pub rows: u64,
    pub dirty: u64,
    pub late: u64,
    pub complete: bool,
    /// Given when it can never become complete.
    pub reason: Option<String>,
    /// Epoch milliseconds.
    pub loaded_at: i64,
}

impl From<Load> for LoadedWindow {
    fn from(load: Load) -> Self {
        let lost = load
            .coverage
            .why_incomplete()
            .filter(|_| load.coverage == Coverage::Lost);
        Self {
            window: load.region.span,
            partition: load.partition,
            rows: load.rows,
            dirty: load.dirty,
            late: load.late,
            complete: load.coverage == Coverage::Complete,
            reason: lost.map(str::to_owned),
            loaded_at: load.loaded_at,
        }
    }
}

impl Home {
    /// In order: all the job's windows, or those that overlap `span`. Only the state is read.
    pub async fn loaded_windows(
        &self,
        job: &Job,
        span: Option<Window>,
    ) -> Result<Vec<LoadedWindow>> {
        let loads = kakehi_sync::loads(&self.store().await?, &self.ledger_key(job)?, span).await?;
        let windows = loads
            .into_iter()
            .filter(|load| load.region.offsets.is_none());
        Ok(windows.map(LoadedWindow::from).collect())
    }

    /// Returns how many loaded windows are sealed now.
    pub async fn seal(&self, job: &Job, before: Timestamp, options: &Options) -> Result<usize> {
        if job.window().is_none() || !job.ledger {
            return Err(Error::usage(
                "only a job with a ledger, whose start and end are both times, has windows to seal",
            ));
        }
        if before > Timestamp::now() {
            return Err(Error::usage(format!(
                "{before} is in the future, and a seal cannot be undone"
            )));
        }
        let engine = self.engine(job, options)?;
        Ok(engine
            .seal(&self.store().await?, job, before.as_millisecond())
            .await?)
    }

    pub async fn reset(
        &self,
        job: &Job,
        from: Option<Timestamp>,
        options: &Options,
    ) -> Result<Reset> {
        let engine = self.engine(job, options)?;
        let from = from.map(Timestamp::as_millisecond);
        Ok(engine.reset(&self.store().await?, job, from).await?)
    }

    fn ledger_key(&self, job: &Job) -> Result<LedgerKey> {
        Ok(ledger_key(
            job,
            &*self.warehouse(&job.destination.datasource)?,
        ))
    }
}
