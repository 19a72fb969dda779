//! A backfill over a job's schedule, whose windows are recorded as runs.

use std::collections::HashMap;

use kakehi_job::Window;
use kakehi_state::{Ending, Report, RunKind, Tally};
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{JobVersion, Occurrence, now};
use crate::{Backfill, Error, Home, Result, Span, Summary, SyncOptions};

impl Home {
    /// Loads every window of the job's schedule inside `span`, in one pass over the topic.
    pub async fn backfill_span(
        &self,
        job: &JobVersion,
        span: Window,
        options: &SyncOptions,
    ) -> Result<Backfill> {
        let cycles = job.cycles_inside(span)?;
        let jobs = cycles.iter().map(|cycle| job.resolve(Some(cycle.at)));
        let jobs = jobs.collect::<Result<Vec<_>>>()?;
        let times: HashMap<_, _> = cycles
            .iter()
            .map(|cycle| (cycle.window, cycle.at))
            .collect();
        let store = self.store().await?;
        let (sender, mut loaded) = mpsc::unbounded_channel();

        // The send fails only once recording has failed, and that error is returned below.
        let load = self.backfill(&jobs, options, move |summary: &Summary| {
            let _ = sender.send(summary.clone());
        });
        // Beside the pass, so that an interrupted one has recorded the chunks that it committed.
        let record = async {
            let mut began = now();
            let mut summaries = Vec::new();
            while loaded.recv_many(&mut summaries, usize::MAX).await > 0 {
                let mut runs = Vec::new();
                for summary in summaries.drain(..) {
                    let window = summary.window.as_ref().map(Span::window);
                    let at = times.get(&window).copied();
                    let run = job.run(RunKind::Backfilled, at, window);
                    let summary = serde_json::to_value(summary).map_err(Error::failed)?;
                    let tally = Tally::deserialize(&summary).map_err(Error::failed)?;
                    let report = Report {
                        summary: Some(summary),
                        ..Report::default()
                    };
                    runs.push((run, Ending::Succeeded(tally), report));
                }
                let ended = now();
                store.record(&runs, began, ended).await?;
                began = ended;
            }
            Ok::<_, Error>(())
        };
        let (backfill, recorded) = tokio::join!(load, record);
        let backfill = backfill?;
        recorded?;
        self.record_resumed(job, &cycles[..backfill.resumed.min(cycles.len())])
            .await?;
        Ok(backfill)
    }

    /// A call that was killed may have committed windows that it never recorded.
    async fn record_resumed(&self, job: &JobVersion, cycles: &[Occurrence]) -> Result<()> {
        let mut runs = Vec::new();
        for window in self.window_states(job, cycles.to_vec()).await? {
            if window.run.is_none() {
                let run = job.run(
                    RunKind::Backfilled,
                    Some(window.cycle.at),
                    window.cycle.window,
                );
                runs.push((run, Ending::Succeeded(window.tally), Report::default()));
            }
        }
        if !runs.is_empty() {
            self.store().await?.record(&runs, now(), now()).await?;
        }
        Ok(())
    }
}
