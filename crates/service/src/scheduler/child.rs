//! The process that makes an attempt, so that its crash or its memory is not the scheduler's.

use std::io::{self, Read};
use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;

use kakehi_state::{Run, RunKind};
use rustix::process::{Pid, Signal, getpid, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::task::JoinHandle;

use super::Worker;
use crate::JobVersion;

/// Set for a child, whose standard input then ends when its scheduler does.
const SUPERVISED: &str = "KAKEHI_SUPERVISED";
/// The length of the job's text, with which a child's standard input begins. A file would outlive
/// a scheduler that is killed.
const JOB_BYTES: &str = "KAKEHI_SUPERVISED_JOB_BYTES";

static HANDED_JOB: OnceLock<Vec<u8>> = OnceLock::new();

/// In a child of the scheduler, takes the job from it, and stops the process when it dies; else
/// does nothing. The run will be made again, and an orphan would keep the job's lock with no
/// timeout over it.
pub fn follow_scheduler() {
    if std::env::var_os(SUPERVISED).is_none() {
        return;
    }
    if let Ok(Ok(length)) = std::env::var(JOB_BYTES).map(|length| length.parse()) {
        let mut text = vec![0; length];
        if io::stdin().read_exact(&mut text).is_err() {
            // The scheduler is gone, and the start of a job may pass for a whole one.
            std::process::exit(1);
        }
        HANDED_JOB.get_or_init(|| text);
    }
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_process(getpid(), Signal::TERM);
        std::thread::sleep(super::attempt::GRACE);
        let _ = kill_process(getpid(), Signal::KILL);
    });
}

/// In a child of the scheduler, the text of its job. The JOB argument then only names it.
pub(crate) fn handed_job() -> Option<&'static [u8]> {
    HANDED_JOB.get().map(Vec::as_slice)
}

pub(super) struct Process {
    pub(super) child: Child,
    /// Writes the job, and then holds the pipe open.
    _lifeline: JoinHandle<ChildStdin>,
}

impl Process {
    pub(super) fn start(worker: &Worker, job: &JobVersion, run: &Run) -> io::Result<Self> {
        // A job with no `name` is named after its file.
        let name = Path::new(&job.text.file_name).file_name();
        let mut child = Command::new(&worker.program)
            .arg("--home")
            .arg(worker.home.path())
            .args(arguments(job, run))
            .arg("--")
            .arg(name.unwrap_or("job".as_ref()))
            .env(SUPERVISED, "1")
            .env(JOB_BYTES, job.text.text.len().to_string())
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
        let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let text = job.text.text.clone();
        let lifeline = tokio::spawn(async move {
            // This fails only when the child has ended, and its exit says why.
            let _ = stdin.write_all(text.as_bytes()).await;
            stdin
        });
        Ok(Self {
            child,
            _lifeline: lifeline,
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
