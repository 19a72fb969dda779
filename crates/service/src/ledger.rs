//! Looks into a job's ledger, seals its old windows, and resets it.

use jiff::Timestamp;
use kakehi_job::{Job, Window};
use kakehi_sync::{Load, Options, Reset, ledger_key};

use crate::{Error, Home, Result};

impl Home {
    /// The loads of windows that overlap `span`, in order. Only the state is read.
    pub(crate) async fn loaded_windows(&self, job: &Job, span: Window) -> Result<Vec<Load>> {
        let key = ledger_key(job, &*self.warehouse(&job.destination.datasource)?);
        let mut loads = kakehi_sync::loads(&self.store().await?, &key, Some(span)).await?;
        loads.retain(|load| load.region.offsets.is_none());
        Ok(loads)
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
}
