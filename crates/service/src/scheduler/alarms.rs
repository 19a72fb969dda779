//! Watching for windows that are not loaded when they should be.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kakehi_job::{Event, duration};
use kakehi_state::{JobRecord, Run};
use tokio::time::Instant;

use super::events::Announcement;
use super::{Worker, decide};
use crate::published::{millis, now, topic_key};
use crate::{JobVersion, Occurrence, Result};

const WATCH_EVERY: Duration = Duration::from_secs(5);

/// For a job that sets no `overdue_after`.
const USUALLY_OVERDUE: Duration = Duration::from_secs(60 * 60);

/// An alarm of one job is raised at most this often, and then speaks for all cycles since.
const QUIET_FOR: i64 = 15 * 60 * 1000;

const ASK_KAFKA_EVERY: Duration = Duration::from_secs(10 * 60);

/// What each topic last said of its retention, and when it was asked.
type Retentions = HashMap<String, (Instant, Option<Duration>)>;

impl Worker {
    pub(super) async fn watch(self: Arc<Self>) {
        // Apart, because a broker that is down makes windows overdue and is slow to ask.
        tokio::join!(
            self.watch_for(Event::Overdue),
            self.watch_for(Event::Retention)
        );
    }

    async fn watch_for(&self, event: Event) {
        let mut retentions = Retentions::new();
        loop {
            // The dispatcher reports a state that is out of reach, and a job that cannot be read.
            if let Ok(records) = self.store.jobs().await {
                self.catalog.keep_only(&records);
                for record in &records {
                    let Ok(job) = self.catalog.version(&record.name, record.version).await else {
                        continue;
                    };
                    let checked = match event {
                        Event::Retention => {
                            self.check_retention(&job, record, &mut retentions).await
                        }
                        _ => self.check_overdue(&job, record).await,
                    };
                    if let Err(error) = checked {
                        tracing::warn!(job = record.name, "cannot check for {event}: {error}");
                    }
                }
            }
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }

    async fn check_overdue(&self, job: &JobVersion, record: &JobRecord) -> Result<()> {
        if record.missing > 0 {
            self.settle_loaded(job).await?;
        }
        if record.paused || !self.is_heard(job, Event::Overdue) {
            return Ok(());
        }
        let limit = job.schedule()?.overdue_after.unwrap_or(USUALLY_OVERDUE);
        let predicate = format!("is not loaded {} after its time", duration::describe(limit));
        self.raise(Event::Overdue, job, record, millis(limit), &predicate)
            .await
    }

    /// Warns when three quarters of the retention have passed since a window began. A paused job
    /// is watched too: its records expire all the same.
    async fn check_retention(
        &self,
        job: &JobVersion,
        record: &JobRecord,
        retentions: &mut Retentions,
    ) -> Result<()> {
        if !self.is_heard(job, Event::Retention) {
            return Ok(());
        }
        let Some(cycle) = job
            .cycle_up_to(record.cursor.at)?
            .or(job.cycle_past(record.cursor)?)
        else {
            return Ok(());
        };
        let definition = job.definition()?;
        let key = topic_key(&definition);
        let known = retentions.get(&key).copied();
        let mut retention = known.and_then(|(_, retention)| retention);
        if known.is_none_or(|(asked, _)| asked.elapsed() >= ASK_KAFKA_EVERY) {
            match self.home.reread()?.retention(&definition).await {
                Ok(answer) => retention = answer,
                Err(error) => {
                    tracing::warn!(job = record.name, "cannot learn the retention: {error}")
                }
            }
            retentions.insert(key, (Instant::now(), retention));
        }
        let Some(retention) = retention else {
            return Ok(());
        };

        // With no window, a run reads what came since the run before.
        let start = match cycle.window {
            Some(window) => window.start,
            None => job
                .cycle_up_to(cycle.at - 1)?
                .map_or(cycle.at, |before| before.at),
        };
        let limit = millis(retention) / 4 * 3 - (cycle.at - start);
        let predicate = format!(
            "is not loaded, and the topic {} deletes records after {}",
            definition.source.topic,
            duration::describe(retention)
        );
        self.raise(Event::Retention, job, record, limit, &predicate)
            .await
    }

    /// Announces the cycles that are not loaded `limit` milliseconds after their scheduled time.
    async fn raise(
        &self,
        event: Event,
        job: &JobVersion,
        record: &JobRecord,
        limit: i64,
        predicate: &str,
    ) -> Result<()> {
        let now = now();
        let deadline = now - limit;
        let all_loaded = record.queued + record.running + record.missing == 0;
        if all_loaded && record.next_at.is_none_or(|next| next > deadline) {
            return Ok(());
        }
        let alarm = event.to_string();
        let told_until = self.store.told_until(&record.name, &alarm).await?;
        if told_until.is_some_and(|told| deadline - told < QUIET_FOR) {
            return Ok(());
        }
        // The record may have aged while other jobs were checked.
        let Some(record) = self.store.job(&record.name).await? else {
            return Ok(());
        };
        let owed = self.store.owed(&record.name).await?;
        let Some(behind) = decide::behind(job, record.cursor, &owed, told_until, deadline)? else {
            return Ok(());
        };

        let predicate = match behind.count - 1 {
            0 => predicate.to_owned(),
            others => format!("{predicate}; nor are {others} later cycles"),
        };
        let cycle = (Some(behind.oldest.at), behind.oldest.window);
        let notices = self.notices(job, &[Announcement::new(event, job, cycle, &predicate)])?;
        let step = (told_until, deadline);
        Ok(self
            .store
            .raise_alarm(&record.name, &alarm, step, &notices, now)
            .await?)
    }

    /// A missing window that somebody has loaded with `kakehi sync` is missing no longer.
    async fn settle_loaded(&self, job: &JobVersion) -> Result<()> {
        let mut missing = self.store.owed(job.name()).await?;
        missing.retain(|run| run.finished_at.is_some() && run.window.is_some());
        let cycle = |run: &Run| Occurrence {
            at: run.scheduled_at.unwrap_or_default(),
            window: run.window,
            partition: String::new(),
        };
        let cycles = missing.iter().map(cycle).collect();
        let windows = self.home.reread()?.window_states(job, cycles).await?;
        for (run, window) in missing.iter().zip(windows) {
            if window.tally.complete {
                self.store.dismiss(run.id).await?;
            }
        }
        Ok(())
    }
}
