//! What a long history costs: a job with 10,000 windows and a table with as many commits and
//! partitions, beside a new one.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::features::{hour, hourly_job};
use super::load::Load;
use super::shapes::Shape;
use super::workload::{HOUR_MS, START_MS, Size};
use super::{Bench, measure};
use crate::shell::Run;

const COMMITS: f64 = 10_000.0;
/// A sync writes a checkpoint once in ten commits, so a mean of twenty runs holds its fair share.
const RUNS: u32 = 20;

pub fn run(bench: &Bench) -> Result<String> {
    let shape = Shape::new("", "", |load| load.size = Size::Fixed(100));
    let load = Load::prepare(bench, &shape)?;
    let commits = (COMMITS * bench.scale).ceil() as i64;
    let (new, old) = (bench.folder()?, bench.folder()?);
    let homes = [new.path(), old.path()];
    let first_hour = hour(1);
    let sync = ["sync", "events.toml", "--at", &first_hour];
    for home in homes {
        load.set_up(home, &hourly_job(&load))?;
        load.kakehi(home, &sync).read()?;
    }
    repeat_first_commit(&old.path().join("warehouse/events"), commits)?;
    let long_ago = Timestamp::from_millisecond(START_MS - commits * HOUR_MS)?;
    let (from, to) = (long_ago.to_string(), hour(0));
    let empty_windows = ["backfill", "events.toml", "--from", &from, "--to", &to];
    load.kakehi(old.path(), &empty_windows).read()?;
    // The old table is then halfway between two checkpoints.
    for _ in 0..5 {
        load.kakehi(old.path(), &sync).read()?;
    }

    let open = bench.example("kakehi-table", "open")?;
    let in_process = |home: &Path| -> Result<f64> {
        let mut open = Command::new(&open);
        let seconds = open.arg(home.join("warehouse")).arg("events").read()?;
        Ok(seconds.trim().parse()?)
    };
    let mut report = format!(
        "| Milliseconds | New | {commits} commits | Ratio |\n|---|--:|--:|--:|\n{}",
        row(
            "Opening the table, within a process",
            [in_process(homes[0])?, in_process(homes[1])?]
        )
    );
    let count = "SELECT count(*) FROM events WHERE pt = '2026010100'";
    for (what, arguments) in [
        ("`sql`: `DESCRIBE`", &["sql", "DESCRIBE events"][..]),
        ("`sql`: count one partition", &["sql", count]),
        ("`sync` of 100 records", &sync),
    ] {
        let mut means = [0.0; 2];
        for _ in 0..RUNS {
            for (mean, home) in means.iter_mut().zip(homes) {
                *mean += measure(&mut load.kakehi(home, arguments))?.seconds / f64::from(RUNS);
            }
        }
        write!(report, "\n{}", row(what, means))?;
    }
    Ok(report)
}

fn row(what: &str, seconds: [f64; 2]) -> String {
    let [new, old] = seconds.map(|seconds| seconds * 1000.0);
    format!("| {what} | {new:.1} | {old:.1} | {:.2} |", old / new)
}

/// Each new commit adds a link to the first one's file, in a partition of its own. Real syncs would
/// take half an hour to write the same.
fn repeat_first_commit(table: &Path, commits: i64) -> Result<()> {
    let entry = |number: i64| table.join(format!("_delta_log/{number:020}.json"));
    let first = fs::read_to_string(entry(0))?;
    let action = |name: &str| {
        let mut actions = first.lines().flat_map(serde_json::from_str::<Value>);
        let found = actions.find(|action| action.get(name).is_some());
        found.with_context(|| format!("the first commit has no {name}"))
    };
    let (info, mut add) = (action("commitInfo")?, action("add")?);
    let file = table.join(add["add"]["path"].as_str().unwrap_or_default());
    for number in 1..commits {
        let folder = format!("run-{number:032}");
        let path = format!("{folder}/part-00000-{number:032}.parquet");
        fs::create_dir(table.join(folder))?;
        fs::hard_link(&file, table.join(&path))?;
        add["add"]["path"] = path.into();
        add["add"]["partitionValues"]["pt"] = format!("old{number}").into();
        fs::write(entry(number), format!("{info}\n{add}\n"))?;
    }
    Ok(())
}
