//! Looking at runs, and asking for them. A run that is asked for waits for `kakehi serve`.

use jiff::Timestamp;
use kakehi_job::Window;
use kakehi_state::{JobText, NewRun, Run, RunDetail, RunFilter, RunKind};

use super::now;
use crate::{Error, Home, Result};

impl Home {
    /// The newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>> {
        let runs = self.store().await?.runs(filter).await?;
        if let Some(name) = &filter.job
            && runs.is_empty()
            && (filter.status, filter.before) == (None, None)
        {
            // Tells a job with no runs from a name that is misspelt.
            self.versions(name).await?;
        }
        Ok(runs)
    }

    pub async fn run(&self, id: i64) -> Result<RunDetail> {
        let run = self.store().await?.run(id).await?;
        run.ok_or_else(|| Error::usage(format!("there is no run {id}; `kakehi runs` lists them")))
    }

    /// A run that is under way stops within moments, not before this returns.
    pub async fn stop_run(&self, id: i64) -> Result<()> {
        if self.store().await?.stop(id, now()).await? {
            return Ok(());
        }
        let status = self.run(id).await?.run.status;
        Err(Error::refused(format!(
            "run {id} has already ended: it {status}"
        )))
    }

    /// Gives up the cycle of a failed or stopped run, so that it no longer counts as missing or
    /// holds later cycles back.
    pub async fn dismiss_run(&self, id: i64) -> Result<()> {
        if self.store().await?.dismiss(id).await? {
            return Ok(());
        }
        self.run(id).await?;
        Err(Error::refused(format!(
            "run {id} leaves nothing missing; only a scheduled run that failed or was stopped does"
        )))
    }

    /// Queues the same work as a new run, and returns its id.
    pub async fn rerun(&self, id: i64) -> Result<i64> {
        let RunDetail { run, draft, .. } = self.run(id).await?;
        if run.finished_at.is_none() {
            let status = run.status;
            return Err(Error::refused(format!("run {id} is still {status}")));
        }
        if run.version.is_none() && draft.is_none() {
            return Err(Error::refused(format!(
                "the job of run {id} held a secret and was not kept; run it from its file"
            )));
        }
        let kind = match run.kind {
            RunKind::Scheduled | RunKind::Backfilled => RunKind::Manual,
            same => same,
        };
        self.enqueue(NewRun {
            job: run.job,
            version: run.version,
            kind,
            scheduled_at: run.scheduled_at,
            window: run.window,
            parameters: run.parameters,
            draft,
        })
        .await
    }

    /// Queues the cycle of a published job that is scheduled for `at`.
    pub async fn start_run(&self, name: &str, at: Timestamp) -> Result<i64> {
        let job = self.published(name).await?;
        let cycle = job.cycle(at.as_millisecond())?;
        self.enqueue(job.run(RunKind::Manual, Some(cycle.at), cycle.window))
            .await
    }

    /// Queues a trial of a text, which need not be published.
    pub async fn start_trial(&self, text: &JobText, at: Option<Timestamp>) -> Result<i64> {
        let job = self.parse_job(text.clone(), None)?;
        job.refuse_secrets()?;
        let at = at.map(Timestamp::as_millisecond);
        let window = job.resolve(at)?.window();
        self.enqueue(job.run(RunKind::Trial, at, window)).await
    }

    /// Queues one pass that loads every window of a published job inside `span`.
    pub async fn start_backfill(&self, name: &str, span: Window) -> Result<i64> {
        let job = self.published(name).await?;
        // One cycle shows that the job resolves. All of them could take the server's memory.
        job.resolve(job.cycles_inside(span)?.first().map(|cycle| cycle.at))?;
        self.enqueue(job.run(RunKind::Backfill, None, Some(span)))
            .await
    }

    async fn enqueue(&self, run: NewRun) -> Result<i64> {
        Ok(self.store().await?.enqueue(&run, now()).await?)
    }
}
