//! The loop that queues due cycles and starts runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kakehi_state::{Ending, Lease, Report};
use tokio::task::{self, JoinError, JoinSet};

use super::{PAUSE_AFTER_ERROR, Worker, decide};
use crate::Result;
use crate::published::now;

/// Turns are taken on the clock's half seconds, and scheduled times are whole seconds.
const TURN: i64 = 500;

/// How long a job that cannot be read is left alone.
const SET_ASIDE: i64 = 60_000;

struct Dispatcher {
    worker: Arc<Worker>,
    attempts: JoinSet<()>,
    /// The run that each of those tasks makes.
    runs: HashMap<task::Id, i64>,
    set_aside_until: HashMap<(String, i64), i64>,
}

impl Worker {
    pub(super) async fn dispatch(self: Arc<Self>, lease: &Lease) {
        let mut dispatcher = Dispatcher {
            worker: Arc::clone(&self),
            attempts: JoinSet::new(),
            runs: HashMap::new(),
            set_aside_until: HashMap::new(),
        };
        while !self.stop.is_cancelled() {
            if lease.is_lost() {
                // The others would take every run that it started for abandoned.
                self.stop.cancel();
                break;
            }
            let began = now();
            let pause = match dispatcher.turn(began).await {
                Ok(()) => {
                    let next = (began / TURN + 1) * TURN;
                    Duration::from_millis((next - now()).clamp(0, TURN).unsigned_abs())
                }
                Err(error) => {
                    tracing::error!("cannot schedule, and will try again: {error}");
                    PAUSE_AFTER_ERROR
                }
            };
            tokio::select! {
                Some(ended) = dispatcher.attempts.join_next_with_id() => dispatcher.free_slot(ended),
                () = tokio::time::sleep(pause) => {}
                () = self.stop.cancelled() => {}
            }
        }
        while dispatcher.attempts.join_next().await.is_some() {}
    }
}

impl Dispatcher {
    async fn turn(&mut self, now: i64) -> Result<()> {
        while let Some(ended) = self.attempts.try_join_next_with_id() {
            self.free_slot(ended);
        }
        self.recover(now).await?;
        self.queue_due_cycles(now).await?;
        self.start_runs(now).await
    }

    fn free_slot(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        self.runs
            .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    /// Queues again the runs that nobody is making: those of a scheduler that died, and our own
    /// whose start or end could not be recorded. The ledger makes a second attempt harmless.
    async fn recover(&self, now: i64) -> Result<()> {
        let Worker { store, name, .. } = &*self.worker;
        let mut alive = HashMap::from([(name.clone(), false)]);
        for run in store.running().await? {
            let worker = run.worker.clone().unwrap_or_default();
            if worker == *name && self.runs.values().any(|id| *id == run.id) {
                continue;
            }
            if !alive.contains_key(&worker) {
                alive.insert(worker.clone(), store.holder(&worker).await?.is_some());
            }
            if alive.get(&worker) == Some(&false) {
                tracing::warn!(job = run.job, run = run.id, "the run lost its scheduler");
                store
                    .finish(&run, &Ending::Interrupted, &Report::default(), &[], now)
                    .await?;
            }
        }
        Ok(())
    }

    async fn queue_due_cycles(&mut self, now: i64) -> Result<()> {
        let Worker { store, catalog, .. } = &*self.worker;
        self.set_aside_until.retain(|_, until| *until > now);
        let mut steps = Vec::new();
        for record in store.due_jobs(now, decide::BACKLOG).await? {
            let key = (record.name.clone(), record.version);
            if self.set_aside_until.contains_key(&key) {
                continue;
            }
            let job = catalog.version(&record.name, record.version).await;
            match job.and_then(|job| decide::advance(&job, &record, now)) {
                Ok(step) => steps.push(step),
                Err(error) => {
                    tracing::error!(job = record.name, "cannot schedule the job: {error}");
                    self.set_aside_until.insert(key, now + SET_ASIDE);
                }
            }
        }
        if !steps.is_empty() {
            store.advance(&steps, now).await?;
        }
        Ok(())
    }

    async fn start_runs(&mut self, turn: i64) -> Result<()> {
        let Worker {
            store,
            catalog,
            name,
            options,
            ..
        } = &*self.worker;
        let free = options.slots.saturating_sub(self.runs.len());
        if free == 0 {
            return Ok(());
        }
        let mut queue = Vec::new();
        for waiting in store.waiting(turn).await? {
            // A version that cannot be read fails the run's attempt, which says why.
            let job = match waiting.current_version {
                Some(number) => catalog.version(&waiting.run.job, number).await.ok(),
                None => None,
            };
            queue.push((waiting, job));
        }
        let picked = decide::pick(queue, free);
        if picked.is_empty() {
            return Ok(());
        }
        for run in store.claim(&picked, name, now()).await? {
            let id = run.id;
            let task = self.attempts.spawn(Arc::clone(&self.worker).attempt(run));
            self.runs.insert(task.id(), id);
        }
        Ok(())
    }
}
