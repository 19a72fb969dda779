//! What kakehi's other commands cost, each against a yardstick of its own.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::load::Load;
use super::measure::seconds;
use super::shapes::Shape;
use super::workload::Size;
use super::{Bench, Measured, Part, measure};
use crate::shell::Run;

pub const HEADER: &str = "\
| What | Measured | Against | Its figure | Ratio |
|---|--:|---|--:|--:|";

pub const ALL: &[(&str, Part)] = &[
    ("ledger", ledger),
    ("scaling", scaling),
    ("verify", verify),
    ("sql", sql),
    ("plan", plan),
    ("by-row", by_row),
    ("backfill", backfill),
    ("catch-up", catch_up),
];

const WEEK_HOURS: i64 = 168;

fn row(what: &str, ours: f64, against: &str, theirs: f64, unit: &str) -> String {
    let spell = |value| match unit {
        "s" => format!("{} s", seconds(value)),
        _ => format!("{value:.0} {unit}"),
    };
    let ratio = ours / theirs;
    format!(
        "| {what} | {} | {against} | {} | {ratio:.2} |",
        spell(ours),
        spell(theirs)
    )
}

fn time_row(what: &str, ours: &Measured, against: &str, theirs: &Measured) -> String {
    row(what, ours.seconds, against, theirs.seconds, "s")
}

fn ledger(bench: &Bench) -> Result<String> {
    let shape = Shape::standard();
    let load = Load::prepare(bench, &shape)?;
    let job = load.job();
    let overwrite = job.replace("[destination]", "[destination]\nmode = \"overwrite\"");
    let without = format!("ledger = false\n{overwrite}");
    let costs = bench.in_turns(&[&job, &without], |job, home| load.sync_in(home, job))?;
    Ok(time_row(
        "A sync with the ledger",
        &costs[0],
        "`ledger = false`",
        &costs[1],
    ))
}

fn scaling(bench: &Bench) -> Result<String> {
    let tenth = Shape::new("", "", |load| load.size = Size::Scaled(600_000));
    let [small, large] = [tenth, Shape::standard()].map(|shape| {
        let load = Load::prepare(bench, &shape)?;
        load.sync(&load.job())
    });
    let (small, large, against) = (small?, large?, "A tenth of the records");
    let time = time_row("Time of the standard sync", &large, against, &small);
    let memory = row(
        "Memory of the standard sync",
        large.peak_mb,
        against,
        small.peak_mb,
        "MB",
    );
    Ok(format!("{time}\n{memory}"))
}

/// Calls `then` on a home in which the standard workload has been loaded, with what that cost.
fn after_standard_sync(
    bench: &Bench,
    then: impl FnOnce(&Load<'_>, &Path, &Measured) -> Result<String>,
) -> Result<String> {
    let (shape, home) = (Shape::standard(), bench.folder()?);
    let load = Load::prepare(bench, &shape)?;
    load.set_up(home.path(), &load.job())?;
    let sync = measure(&mut load.kakehi(home.path(), &["sync", "events.toml"]))?;
    then(&load, home.path(), &sync)
}

fn verify(bench: &Bench) -> Result<String> {
    after_standard_sync(bench, |load, home, sync| {
        let verify =
            bench.fastest(|_| measure(&mut load.kakehi(home, &["verify", "events.toml"])))?;
        Ok(time_row(
            "`verify`",
            &verify,
            "The sync that it checks",
            sync,
        ))
    })
}

fn sql(bench: &Bench) -> Result<String> {
    const QUERY: &str = "SELECT type, count(*) AS events, sum(user_id) AS users, count(msg) AS messages \
                         FROM events WHERE geo_lat > 30 GROUP BY type ORDER BY type";
    let rows = |text: &str| {
        text.lines()
            .map(serde_json::from_str)
            .collect::<Result<Vec<Value>, _>>()
    };
    after_standard_sync(bench, |load, home, _| {
        let mut kakehi = load.kakehi(home, &["sql", QUERY, "--format", "json"]);
        let ours = bench.fastest(|_| measure(&mut kakehi))?;
        let mut clickhouse = bench.python("query_clickhouse.py");
        clickhouse.arg(home.join("warehouse/events")).arg(QUERY);
        let theirs = bench.fastest(|_| {
            let answer = clickhouse.read()?;
            let result = serde_json::from_str::<Value>(&answer)?["result"].take();
            let same = rows(result.as_str().unwrap_or_default())? == rows(&ours.stdout)?;
            ensure!(
                same,
                "ClickHouse answers {result}, and kakehi {}",
                ours.stdout
            );
            Ok(serde_json::from_str(&answer)?)
        })?;
        Ok(time_row(
            "`sql`: filter and group",
            &ours,
            "ClickHouse on the same files",
            &theirs,
        ))
    })
}

fn plan(bench: &Bench) -> Result<String> {
    let shape = Shape::standard();
    let load = Load::prepare(bench, &shape)?;
    let [many, few] = ["--shards=10000", "--shards=2"].map(|shards| {
        bench.fastest(|home| {
            load.set_up(home, &load.job())?;
            measure(&mut load.kakehi(home, &["plan", "events.toml", shards, "--out=plan.json"]))
        })
    });
    Ok(time_row(
        "`plan` of 10,000 shards",
        &many?,
        "2 shards",
        &few?,
    ))
}

/// A partition for each minute of 84 hours.
fn by_row(bench: &Bench) -> Result<String> {
    const LIMIT_MB: f64 = 256.0;
    let shape = Shape::new("", "", |load| {
        (load.hours, load.size) = (84, Size::Scaled(1_000_000))
    });
    let load = Load::prepare(bench, &shape)?;
    let job = load.job_with(
        "start = \"earliest\"\nend = \"latest\"",
        "partition = \"minute\"",
    );
    let level = "minute = { from = \"__timestamp__\", format = \"yyyyMMddHHmm\" }";
    let sync = load.sync(&format!(
        "{job}{level}\n\n[speed]\nmemory_mb = {LIMIT_MB}\n"
    ))?;
    let what = format!(
        "Memory with 5,040 partitions by row, in {} s",
        seconds(sync.seconds)
    );
    Ok(row(&what, sync.peak_mb, "`memory_mb`", LIMIT_MB, "MB"))
}

fn week() -> Shape {
    Shape::new("", "", |load| {
        (load.hours, load.future_record) = (WEEK_HOURS, true)
    })
}

pub fn hourly_job(load: &Load<'_>) -> String {
    let window = "start = \"${startTime}\"\nend = \"${endTime}\"";
    load.job_with(window, "partition = \"pt=${partition}\"") + "\n[schedule]\nevery = \"1h\"\n"
}

/// The start of the week's hour of that number.
pub fn hour(number: i64) -> String {
    format!("202601{:02}{:02}0000", 1 + number / 24, number % 24)
}

fn backfill(bench: &Bench) -> Result<String> {
    let shape = week();
    let load = Load::prepare(bench, &shape)?;
    let sync = load.sync(&load.job())?;
    let backfill = bench.fastest(|home| {
        load.set_up(home, &hourly_job(&load))?;
        let (from, to) = (hour(0), hour(WEEK_HOURS));
        let arguments = ["backfill", "events.toml", "--from", &from, "--to", &to];
        let cost = measure(&mut load.kakehi(home, &arguments))?;
        load.check_table(home)?;
        Ok(cost)
    })?;
    Ok(time_row(
        "`backfill` of 168 windows",
        &backfill,
        "One sync of those records",
        &sync,
    ))
}

/// How much is read, with a record in the log that makes Kafka's time look-up useless.
fn catch_up(bench: &Bench) -> Result<String> {
    let (shape, home) = (week(), bench.folder()?);
    let (load, home) = (Load::prepare(bench, &shape)?, home.path());
    load.set_up(home, &hourly_job(&load))?;
    let records_read_for = |number: i64| {
        let arguments = ["sync", "events.toml", "--json", "--at", &hour(number + 1)];
        let summary: Value = serde_json::from_str(&load.kakehi(home, &arguments).read()?)?;
        summary["records_read"]
            .as_f64()
            .context("the summary has no records_read")
    };
    let all = (0..WEEK_HOURS).map(records_read_for).sum::<Result<f64>>()?;
    let rerun = records_read_for(WEEK_HOURS / 2)?;
    load.check_table(home)?;

    let records = load.filled.records as f64;
    let window = records / WEEK_HOURS as f64;
    let all = row(
        "Read by 168 syncs, one by one",
        all,
        "In the topic",
        records,
        "records",
    );
    let rerun = row(
        "Read by a rerun of an old window",
        rerun,
        "In that window",
        window,
        "records",
    );
    Ok(format!("{all}\n{rerun}"))
}
