//! Runs the published jobs.
//!
//! A scheduler keeps nothing that matters in memory. It queues due cycles in the state, claims
//! queued runs from there, and makes each attempt in a child process. So it may be killed at any
//! moment, and several may share one state: none of them leads.

mod alarms;
mod attempt;
mod catalog;
mod child;
mod decide;
mod dispatch;
mod events;
mod template;
#[cfg(test)]
mod tests;
mod transcript;
mod webhooks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kakehi_state::Store;
use tokio_util::sync::CancellationToken;

use self::catalog::Catalog;
pub use self::child::follow_scheduler;
pub(crate) use self::child::handed_job;
pub(crate) use self::template::check_webhooks;
use crate::published::{millis, now};
use crate::{Error, Home, Result};

/// Each scheduler holds a lock of its own under this prefix, to show that it lives.
const WORKER_PREFIX: &str = "scheduler ";

/// After the state could not be reached.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct SchedulerOptions {
    /// How many runs this scheduler makes at once.
    pub slots: usize,
    /// How long a run is remembered after it ends.
    pub keep_runs: Duration,
}

pub struct Scheduler {
    home: Home,
    options: SchedulerOptions,
}

/// What the parts of a running scheduler share.
struct Worker {
    name: String,
    home: Home,
    store: Store,
    catalog: Catalog,
    options: SchedulerOptions,
    program: PathBuf,
    stop: CancellationToken,
}

impl Scheduler {
    pub fn new(home: Home, options: SchedulerOptions) -> Self {
        Self { home, options }
    }

    /// Runs until `stop`. Runs that are under way then are stopped and queued again.
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        check_webhooks(&self.home.config().webhooks)
            .map_err(|error| error.context("kakehi.toml"))?;
        let store = self.home.store().await?;
        let name = format!("{WORKER_PREFIX}{}", uuid::Uuid::new_v4());
        let lease = store.lock(&name, Duration::ZERO).await?;
        let worker = Arc::new(Worker {
            name,
            catalog: Catalog::new(self.home.clone()),
            home: self.home,
            store,
            options: self.options,
            program: std::env::current_exe().map_err(Error::failed)?,
            stop,
        });
        let client = webhooks::client()?;
        let state = worker.store.location();
        tracing::info!(
            state,
            slots = worker.options.slots,
            "the scheduler has started"
        );

        // Each in a task of its own, so that the others' work cannot make a run start late.
        let mut chores = tokio::task::JoinSet::new();
        chores.spawn(Arc::clone(&worker).watch());
        chores.spawn(Arc::clone(&worker).deliver(client));
        chores.spawn(Arc::clone(&worker).tidy());
        Arc::clone(&worker).dispatch(&lease).await;
        chores.shutdown().await;
        if lease.is_lost() {
            lease.check().await?;
        }
        lease.release().await;
        tracing::info!("the scheduler has stopped");
        Ok(())
    }
}

impl Worker {
    async fn tidy(self: Arc<Self>) {
        loop {
            if let Err(error) = self.forget_the_past().await {
                tracing::warn!("cannot delete old runs: {error}");
            }
            tokio::time::sleep(Duration::from_secs(60 * 60)).await;
        }
    }

    async fn forget_the_past(&self) -> Result<()> {
        let before = now() - millis(self.options.keep_runs);
        while self.store.prune_runs(before).await? > 0 {
            // SQLite's writers poll for their turn, and would find none between two batches.
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(self.store.forget_locks(WORKER_PREFIX).await?)
    }
}
