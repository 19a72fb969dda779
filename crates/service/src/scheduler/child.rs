//! The process that makes an attempt, so that its crash or its memory is not the scheduler's.

use std::io;
use std::path::Path;
use std::process::Stdio;

use kakehi_state::{Run, RunKind};
use rustix::process::{Pid, Signal, getpid, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, ChildStdin, Command};

use super::Worker;
use crate::JobVersion;

/// Set for a child, whose standard input then ends when its scheduler does.
const SUPERVISED: &str = "KAKEHI_SUPERVISED";

/// In a child of the scheduler, stops the process when the scheduler dies; else does nothing.
/// The run will be made again, and an orphan would keep the job's lock with no timeout over it.
pub fn follow_scheduler() {
    if std::env::var_os(SUPERVISED).is_some() {
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            let _ = kill_process(getpid(), Signal::TERM);
            std::thread::sleep(super::attempt::GRACE);
            let _ = kill_process(getpid(), Signal::KILL);
        });
    }
}

pub(super) struct Process {
    pub(super) child: Child,
    _lifeline: Option<ChildStdin>,
    _job_folder: TempDir,
}

impl Process {
    pub(super) fn start(worker: &Worker, job: &JobVersion, run: &Run) -> io::Result<Self> {
        // A job with no `name` is named after its file.
        let name = Path::new(&job.text.file_name).file_name();
        let folder = TempDir::with_prefix("kakehi-run-")?;
        let file = folder.path().join(name.unwrap_or("job".as_ref()));
        std::fs::write(&file, &job.text.text)?;

        let mut child = Command::new(&worker.program)
            .arg("--home")
            .arg(worker.home.path())
            .args(arguments(job, run))
            .arg(file)
            .env(SUPERVISED, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C is for the scheduler, which then knows why its children stop.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        if let Some(id) = child.id() {
            // When memory runs out, Linux is to kill a run first. Other systems have no such file.
            let _ = std::fs::write(format!("/proc/{id}/oom_score_adj"), "1000");
        }
        Ok(Self {
            _lifeline: child.stdin.take(),
            child,
            _job_folder: folder,
        })
    }

    /// Does nothing when the process has ended.
    pub(super) fn signal(&self, signal: Signal) {
        if let Some(pid) = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process(pid, signal);
        }
    }
}

fn arguments(job: &JobVersion, run: &Run) -> Vec<String> {
    let time = |flag: &str, time| format!("--{flag}={}", job.describe_time(time));
    let mut arguments = match (run.kind, run.window) {
        (RunKind::Backfill, Some(span)) => {
            vec![
                "backfill".to_owned(),
                time("from", span.start),
                time("to", span.end),
            ]
        }
        (RunKind::Trial, _) => vec!["sync".to_owned(), "--trial".to_owned()],
        _ => vec!["sync".to_owned()],
    };
    arguments.extend(run.scheduled_at.map(|at| time("at", at)));
    for (name, value) in &job.text.parameters {
        arguments.extend(["-p".to_owned(), format!("{name}={value}")]);
    }
    // A backfill from the command line may hold the job's lock for hours, which is no failure.
    arguments.extend(["--json", "--progress=json", "--wait=7d"].map(str::to_owned));
    arguments
}
