//! How punctual and how large `kakehi serve` is with a thousand published jobs.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use kakehi_testservers::Daemon;
use rustix::process::Signal;
use serde::Deserialize;

use super::load::Load;
use super::shapes::Shape;
use super::workload::Size;
use super::{Bench, measure};
use crate::shell::Run;

const JOBS: u64 = 1000;

/// Seconds from writing the jobs to the first one's time: enough to publish them and then idle.
const LEAD: u64 = 12;

/// Seconds for which the jobs then run.
const WATCH: u64 = 12;

#[derive(Deserialize)]
struct Attempt {
    status: String,
    scheduled_at: i64,
    started_at: Option<i64>,
}

pub fn run(bench: &Bench) -> Result<String> {
    let shape = Shape::new("", "", |load| load.size = Size::Scaled(10_000));
    let load = Load::prepare(bench, &shape)?;
    Ok([
        "| 1,000 hourly jobs, empty windows | Publishing | Idle memory | Runs in 12 s | First start | Latest start |".to_owned(),
        "|---|--:|--:|--:|--:|--:|".to_owned(),
        row(bench, &load, "Four due each second, 16 slots", 4, 16)?,
        row(bench, &load, "All due at once, 4 slots", JOBS, 4)?,
    ]
    .join("\n"))
}

fn row(bench: &Bench, load: &Load, title: &str, each_second: u64, slots: u32) -> Result<String> {
    let folder = bench.folder()?;
    let home = folder.path();
    let first_due = now()? + LEAD;
    let window = "start = \"${startTime}\"\nend = \"${endTime}\"";
    let job = load.job_with(window, "partition = \"pt=${partition}\"");
    for number in 0..JOBS {
        let job = job.replace("table = \"events\"", &format!("table = \"events{number}\""));
        let delay = (first_due + number / each_second) % 3600;
        let schedule = format!("[schedule]\nevery = \"1h\"\ndelay = \"{delay}s\"\n");
        fs::write(home.join(format!("job{number}.toml")), job + &schedule)?;
    }
    let publishing = measure(&mut load.kakehi(home, &["publish", "."]))?.seconds;

    let slots = format!("--max-runs={slots}");
    let serve = load.kakehi(home, &["serve", "--listen=127.0.0.1:0", &slots]);
    let mut server = Daemon::start(&serve, &home.join("serve.log"))?;
    server.wait_for_log("kakehi serve", "the scheduler has started")?;
    let idle = first_due.saturating_sub(now()? + 1);
    ensure!(
        idle >= 2,
        "publishing took {publishing:.0} s, which left no time to idle"
    );
    sleep(Duration::from_secs(idle));
    let pid = server.pid().to_string();
    let kilobytes: f64 = Command::new("ps")
        .args(["-o", "rss=", "-p", &pid])
        .read()?
        .trim()
        .parse()?;
    sleep(Duration::from_secs(WATCH + 1));
    server.stop(Signal::TERM)?;

    let listed = load
        .kakehi(home, &["runs", "list", "--limit=9999", "--json"])
        .read()?;
    let mut delays = Vec::new();
    for line in listed.lines() {
        let attempt: Attempt = serde_json::from_str(line)?;
        ensure!(attempt.status != "failed", "a run failed: {line}");
        let started = attempt.started_at.filter(|_| attempt.status == "succeeded");
        delays.extend(started.map(|started| started - attempt.scheduled_at));
    }
    let (first, latest) = delays
        .iter()
        .min()
        .zip(delays.iter().max())
        .context("no run succeeded")?;
    Ok(format!(
        "| {title} | {publishing:.1} s | {:.0} MB | {} | {first} ms | {latest} ms |",
        kilobytes * 1024.0 / 1e6,
        delays.len()
    ))
}

fn now() -> Result<u64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs())
}
