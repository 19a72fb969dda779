//! Runs a job: sync, backfill and verify.

use std::sync::Arc;

use jiff::Timestamp;
use kakehi_job::Job;
use kakehi_state::Store;
use kakehi_sync::{Backfill, Engine, KafkaLog, Options, Summary, Verdict};

use crate::{Error, Home, Result};

impl Home {
    pub async fn sync(&self, job: &Job, options: &Options) -> Result<Summary> {
        let (engine, store) = self.connect(job, options).await?;
        Ok(engine.sync(&store, job).await?)
    }

    /// `runs` are one job's, for one window after another. `on_window` hears of each as it is
    /// committed. A window that is refused is skipped, and named in the result.
    pub(crate) async fn backfill(
        &self,
        runs: &[Job],
        options: &Options,
        on_window: impl FnMut(&Summary),
    ) -> Result<Backfill> {
        let Some(first) = runs.first().filter(|job| job.window().is_some()) else {
            return Err(Error::usage(
                "there is no window to backfill: the span must hold a whole cycle of the \
                 schedule, and the job's start and end must both be times",
            ));
        };
        let (engine, store) = self.connect(first, options).await?;
        Ok(engine.backfill(&store, runs, on_window).await?)
    }

    /// A window that differs is a verdict, not an error.
    pub async fn verify(&self, job: &Job, options: &Options) -> Result<Verdict> {
        let (engine, store) = self.connect(job, options).await?;
        Ok(engine.verify(&store, job).await?)
    }

    /// Contacts nothing yet.
    pub(crate) fn engine(&self, job: &Job, options: &Options) -> Result<Engine> {
        let source = &job.source;
        Ok(Engine {
            log: Arc::new(KafkaLog::new(
                self.kafka(&source.cluster)?,
                &source.topic,
                source.timeout,
            )),
            warehouse: self.warehouse(&job.destination.datasource)?,
            schemas: self.schemas(job)?,
            clock: Arc::new(|| Timestamp::now().as_millisecond()),
            options: options.clone(),
        })
    }

    /// A store in memory for a job that keeps no ledger.
    pub(crate) async fn store_of(&self, job: &Job, options: &Options) -> Result<Store> {
        if options.trial || !job.ledger {
            return Ok(Store::memory().await?);
        }
        self.store().await
    }

    /// The topic comes first, so that a wrong one leaves nothing on disk.
    pub(crate) async fn connect(&self, job: &Job, options: &Options) -> Result<(Engine, Store)> {
        let engine = self.engine(job, options)?;
        let log = Arc::clone(&engine.log);
        tokio::task::spawn_blocking(move || log.partitions()).await??;
        Ok((engine, self.store_of(job, options).await?))
    }
}
