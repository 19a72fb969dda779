//! One attempt at a run: watching over its process, and recording how it ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use kakehi_job::duration;
use kakehi_state::{Directive, Ending, Report, Run, RunKind, Tally};
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::{Instant, MissedTickBehavior};

use super::child::Process;
use super::transcript::Transcript;
use super::{Worker, decide, events};
use crate::published::now;
use crate::{JobVersion, Result};

/// Between asking a process to stop and killing it, which is safe at any moment.
pub(super) const GRACE: Duration = Duration::from_secs(5);

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Why the scheduler stops a process.
#[derive(Clone, Copy)]
enum Cut {
    Asked,
    Shutdown,
    Timeout(Duration),
}

struct Exit {
    status: ExitStatus,
    output: Vec<u8>,
    cut: Option<Cut>,
}

impl Worker {
    pub(super) async fn attempt(self: Arc<Self>, run: Run) {
        if let Err(error) = self.make_attempt(&run).await {
            tracing::error!(
                job = run.job,
                run = run.id,
                "cannot record the run: {error}"
            );
        }
    }

    async fn make_attempt(&self, run: &Run) -> Result<()> {
        tracing::info!(
            job = run.job,
            run = run.id,
            attempt = run.attempts,
            "run started"
        );
        let mut transcript = Transcript::after(self.home.run(run.id).await?.log);
        let process = kakehi_state::this_process();
        transcript.note(&format!("attempt {} started by {process}", run.attempts));

        let job = self.catalog.of_run(run).await;
        let (ending, summary) = match &job {
            Ok(job) => {
                let exit = self.supervise(job, run, &mut transcript).await;
                let retry_at = job
                    .file
                    .schedule()
                    .and_then(|it| decide::retry_at(run, it, now()));
                judge(exit, transcript.error(), retry_at)
            }
            // A wrong job stays wrong; the state may merely have been out of reach.
            Err(error) if error.is_usage() => (failed(error.to_string(), None), None),
            Err(_) => return job.map(drop),
        };
        transcript.note(&describe(&ending));

        let mut notices = Vec::new();
        if let Some(job) = job.as_ref().ok().filter(|_| run.kind != RunKind::Trial) {
            let last_rows = self
                .store
                .job(&run.job)
                .await?
                .and_then(|job| job.last_rows);
            let events = events::of_ending(job, run, &ending, summary.as_ref(), last_rows);
            notices = self.notices(job, &events)?;
        }
        let report = Report {
            summary,
            ..transcript.news()
        };
        let status = self
            .store
            .finish(run, &ending, &report, &notices, now())
            .await?;
        let status = status.map_or("disowned".to_owned(), |status| status.to_string());
        match &ending {
            Ending::Failed { error, .. } => {
                tracing::warn!(job = run.job, run = run.id, status, error, "run ended");
            }
            _ => tracing::info!(job = run.job, run = run.id, status, "run ended"),
        }
        Ok(())
    }

    async fn supervise(
        &self,
        job: &JobVersion,
        run: &Run,
        transcript: &mut Transcript,
    ) -> io::Result<Exit> {
        let began = Instant::now();
        // The timeout is sized for one window.
        let schedule = job
            .file
            .schedule()
            .filter(|_| run.kind != RunKind::Backfill);
        let timeout = schedule.and_then(|schedule| schedule.timeout);

        let mut process = Process::start(self, job, run)?;
        let pipes = process.child.stdout.take().zip(process.child.stderr.take());
        let (mut stdout, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let output = tokio::spawn(async move {
            let mut output = Vec::new();
            stdout.read_to_end(&mut output).await.map(|_| output)
        });
        let mut lines = BufReader::new(stderr).split(b'\n');
        let mut looks = tokio::time::interval_at(began + LOOK_EVERY, LOOK_EVERY);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let mut cut: Option<(Cut, Instant)> = None;
        loop {
            let reason = tokio::select! {
                line = lines.next_segment() => {
                    let Some(line) = line? else { break };
                    transcript.hear(&String::from_utf8_lossy(&line));
                    continue;
                }
                () = self.stop.cancelled(), if cut.is_none() => Some(Cut::Shutdown),
                _ = looks.tick() => {
                    let late = timeout.filter(|timeout| began.elapsed() >= *timeout);
                    self.check_in(run, transcript).await.or(late.map(Cut::Timeout))
                }
            };
            match (cut, reason) {
                (None, Some(reason)) => {
                    process.signal(Signal::TERM);
                    cut = Some((reason, Instant::now()));
                }
                (Some((_, since)), _) if since.elapsed() >= GRACE => process.signal(Signal::KILL),
                _ => {}
            }
        }
        let status = process.child.wait().await?;
        // A service manager may have signalled the child before this process heard of it.
        let shutdown = self.stop.is_cancelled().then_some(Cut::Shutdown);
        Ok(Exit {
            status,
            output: output.await??,
            cut: cut.map(|(reason, _)| reason).or(shutdown),
        })
    }

    /// Saves progress, and learns whether to stop. Trouble with the state does not stop a run.
    async fn check_in(&self, run: &Run, transcript: &mut Transcript) -> Option<Cut> {
        let news = transcript.news();
        let exchange = async {
            if news != Report::default() {
                self.store.report(run, &news).await?;
            }
            self.store.directive(run).await
        };
        match exchange.await {
            Ok(Directive::Continue) => None,
            Ok(Directive::Stop | Directive::Disowned) => Some(Cut::Asked),
            Err(error) => {
                tracing::warn!(job = run.job, run = run.id, "cannot save progress: {error}");
                None
            }
        }
    }
}

fn failed(error: String, retry_at: Option<i64>) -> Ending {
    Ending::Failed { error, retry_at }
}

/// How the attempt ended, and its summary. `said` is the process's own error.
fn judge(
    exit: io::Result<Exit>,
    said: Option<&str>,
    retry_at: Option<i64>,
) -> (Ending, Option<Value>) {
    let exit = match exit {
        Ok(exit) => exit,
        Err(cause) => {
            return (
                failed(format!("cannot start kakehi: {cause}"), retry_at),
                None,
            );
        }
    };
    // A process that got to its end has loaded the window, whatever it was told meanwhile.
    if exit.status.success()
        && let Ok(summary) = serde_json::from_slice::<Value>(&exit.output)
        && let Ok(tally) = Tally::deserialize(&summary)
    {
        return (Ending::Succeeded(tally), Some(summary));
    }
    let error = match (exit.cut, said, exit.status.signal()) {
        (Some(Cut::Asked | Cut::Shutdown), ..) => return (Ending::Interrupted, None),
        (Some(Cut::Timeout(limit)), ..) => {
            format!(
                "the run was stopped at its timeout of {}",
                duration::describe(limit)
            )
        }
        (None, Some(error), _) => error.to_owned(),
        (None, None, Some(9)) => {
            "the process was killed (signal 9), as happens when memory runs out".to_owned()
        }
        (None, None, _) => format!("the process ended with {}; see the run's log", exit.status),
    };
    (failed(error, retry_at), None)
}

fn describe(ending: &Ending) -> String {
    match ending {
        Ending::Succeeded(Tally {
            rows, dirty, late, ..
        }) => {
            format!("succeeded: {rows} rows, {dirty} dirty, {late} late")
        }
        Ending::Failed { error, retry_at } => {
            let cause = error.lines().next().unwrap_or_default();
            let sequel = retry_at.map_or("failed", |_| "failed, and will be tried again");
            format!("{sequel}: {cause}")
        }
        Ending::Interrupted => "stopped".to_owned(),
    }
}
