//! MaxCompute, on the test server set to discard what it is sent. The server's CPU is not counted.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::load::Load;
use super::measure::seconds;
use super::shapes::Shape;
use super::{Bench, Measured, measure};
use crate::shell::{JDK, Run, repository};

const KEYS: [(&str, &str); 2] = [
    ("ALIBABA_CLOUD_ACCESS_KEY_ID", "dummy-ak"),
    ("ALIBABA_CLOUD_ACCESS_KEY_SECRET", "dummy-secret"),
];
/// The rows that both clients hold in memory and upload again and again, as a block each time.
const SAMPLE_ROWS: u64 = 200_000;
/// Blocks before the measured ones: enough for the JVM to have compiled its loop.
const WARM_BLOCKS: u64 = 10;
const MEASURED_BLOCKS: u64 = 50;

pub fn run(bench: &Bench) -> Result<String> {
    let (shape, server) = (Shape::standard(), Server::start(bench)?);
    let load = Load::prepare(bench, &shape)?;
    let delta = load.sync(&load.job())?;
    let tunnel = bench.fastest(|home| sync(&load, &server, home))?;

    let home = bench.folder()?;
    let sample = home.path().join("sample.json");
    fs::write(&sample, sample_rows(&load, home.path())?)?;
    let example = bench.example("kakehi-maxcompute", "upload")?;
    let ours = upload_rate(bench, &server, &sample, || Command::new(&example))?;
    let class_path = compile_peer(bench, home.path())?;
    let theirs = upload_rate(bench, &server, &sample, || {
        let mut java = Command::new("java");
        java.args(["-XX:+UseParallelGC", "-Xms1g", "-Xmx1g", "-cp"]);
        java.arg(&class_path).arg("Upload");
        java
    })?;

    let cost = |run: &Measured| {
        let (cpu, wall) = (seconds(run.cpu_seconds), seconds(run.seconds));
        format!("{cpu} s ({wall} s wall, {:.0} MB)", run.peak_mb)
    };
    Ok(format!(
        "| MaxCompute | kakehi | Against | Its figure | Ratio |\n|---|--:|---|--:|--:|\n\
         | Encoding and upload, rows per CPU second | {ours:.0} | Alibaba's Java SDK | {theirs:.0} \
         | {:.2} |\n\
         | CPU of a whole sync | {} | The same sync to Delta Lake | {} | {:.2} |",
        ours / theirs,
        cost(&tunnel),
        cost(&delta),
        tunnel.cpu_seconds / delta.cpu_seconds,
    ))
}

/// Ends when its standard input closes.
struct Server {
    endpoint: String,
    _process: Child,
}

impl Server {
    fn start(bench: &Bench) -> Result<Self> {
        let mut process = Command::new(bench.cache.python("test")?)
            .arg("-B")
            .arg(repository("crates/maxcompute/tests/server"))
            .arg(r#"{"discard": true}"#)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let printed = process.stdout.take().map(BufReader::new);
        let endpoint = printed.and_then(|printed| printed.lines().next());
        Ok(Self {
            endpoint: endpoint.context("the MaxCompute test server did not start")??,
            _process: process,
        })
    }
}

/// The server keeps no rows, so each run finds its partition empty.
fn sync(load: &Load<'_>, server: &Server, home: &Path) -> Result<Measured> {
    let job = load.job();
    let job = job.replace("[destination]", "[destination]\ndatasource = \"odps\"");
    load.set_up(home, &job)?;
    let source = format!(
        "[datasources.odps]\ntype = \"maxcompute\"\nendpoint = {:?}\nproject = \"p\"\n",
        server.endpoint
    );
    fs::write(home.join("kakehi.toml"), source)?;
    let mut kakehi = load.kakehi(home, &["sync", "events.toml", "--json"]);
    let cost = measure(kakehi.envs(KEYS).env_remove("ALIBABA_CLOUD_SECURITY_TOKEN"))?;
    let rows = serde_json::from_str::<Value>(&cost.stdout)?["rows"].take();
    ensure!(rows == load.filled.rows, "the sync loaded {rows} rows");
    Ok(cost)
}

/// Rows of the standard workload, as JSON lines.
fn sample_rows(load: &Load<'_>, home: &Path) -> Result<String> {
    load.set_up(home, &load.job())?;
    load.kakehi(home, &["sync", "events.toml"]).read()?;
    let query = format!("SELECT * FROM events LIMIT {SAMPLE_ROWS}");
    load.kakehi(home, &["sql", &query, "--format", "json"])
        .read()
}

fn compile_peer(bench: &Bench, classes: &Path) -> Result<std::ffi::OsString> {
    let jars = bench.cache.jars("odps")?.join("*");
    JDK.command()?
        .args(["-proc:none", "-d"])
        .arg(classes)
        .arg("-cp")
        .arg(&jars)
        .arg(repository("xtask/java/maxcompute/Upload.java"))
        .read()?;
    Ok(std::env::join_paths([&jars, classes])?)
}

/// Rows per CPU second. It comes from the difference between a short and a long run, which leaves out
/// starting, reading the sample and warming up.
fn upload_rate(
    bench: &Bench,
    server: &Server,
    sample: &Path,
    program: impl Fn() -> Command,
) -> Result<f64> {
    let run = |blocks: u64| -> Result<(f64, f64)> {
        let mut command = program();
        command.args([&server.endpoint, "p", "events", "pt=2026010100"]);
        command.arg(sample).arg(blocks.to_string()).envs(KEYS);
        let cost = bench.fastest(|_| measure(&mut command))?;
        Ok((cost.stdout.trim().parse()?, cost.cpu_seconds))
    };
    let (short, long) = (run(WARM_BLOCKS)?, run(WARM_BLOCKS + MEASURED_BLOCKS)?);
    Ok((long.0 - short.0) / (long.1 - short.1))
}
