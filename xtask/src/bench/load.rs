//! One topic, loaded by kakehi and by each peer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use kakehi_testservers::s3;
use serde::Deserialize;
use serde_json::json;

use super::measure::seconds;
use super::shapes::{Route, Shape};
use super::workload::{Column, Filled, HOUR_MS, START_MS};
use super::{Bench, Measured, measure};
use crate::shell::{Run, repository};

pub const HEADER: &str = "\
| Shape | Records | kakehi | Fetching alone | ClickHouse | Polars | Spark | Fastest peer ÷ kakehi |
|---|--:|--:|--:|--:|--:|--:|--:|";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Peer {
    /// Not a loader: kakehi's Kafka reader, dropping every record
    Fetch,
    Clickhouse,
    Polars,
    Spark,
}

/// A row of the table. Each cell is wall seconds, then CPU seconds and peak memory.
pub fn row(bench: &Bench, shape: &Shape) -> Result<String> {
    let load = Load::prepare(bench, shape)?;
    // `None` is kakehi. Fetching is first, so that no loader meets a broker that is not warm yet.
    let [fetch, peers @ ..] = [Peer::Fetch, Peer::Clickhouse, Peer::Polars, Peer::Spark].map(Some);
    let mut rivals = [&[fetch, None], &peers[..]].concat();
    rivals.retain(|rival| rival.is_none_or(|peer| load.is_run_by(peer)));
    let costs = bench.in_turns(&rivals, |rival, folder| match rival {
        None => load.sync_in(folder, &load.job()),
        Some(peer) => load.peer(peer, folder),
    })?;
    let cost_of = |rival| costs.get(rivals.iter().position(|other| *other == rival)?);
    let kakehi = cost_of(None).context("kakehi did not run")?;

    let fastest = peers
        .into_iter()
        .filter_map(cost_of)
        .map(|peer| peer.seconds)
        .reduce(f64::min);
    let ratio = fastest.map_or("–".into(), |peer| {
        format!("**{:.1}**", peer / kakehi.seconds)
    });
    let cells = [None, fetch]
        .into_iter()
        .chain(peers)
        .map(cost_of)
        .map(|cost| {
            cost.map_or("–".into(), |cost| {
                let (wall, cpu) = (seconds(cost.seconds), seconds(cost.cpu_seconds));
                format!("{wall} s ({cpu} s, {:.0} MB)", cost.peak_mb)
            })
        });
    let cells = cells.collect::<Vec<_>>().join(" | ");
    Ok(format!(
        "| {} | {} | {cells} | {ratio} |",
        shape.title, load.filled.records
    ))
}

pub struct Load<'a> {
    bench: &'a Bench,
    shape: &'a Shape,
    pub filled: Filled,
    brokers: String,
    ca_file: Option<PathBuf>,
    columns: Vec<Column>,
    s3_endpoint: Option<&'a str>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Sums {
    rows: u64,
    checksum: u64,
}

/// When a peer had loaded the last row, in seconds since the epoch.
#[derive(Deserialize)]
struct Ended {
    ended: f64,
}

impl<'a> Load<'a> {
    pub fn prepare(bench: &'a Bench, shape: &'a Shape) -> Result<Self> {
        let mut load = Self {
            bench,
            shape,
            filled: shape.workload.fill(bench)?,
            brokers: bench.brokers.clone(),
            ca_file: None,
            columns: shape.workload.columns.clone(),
            s3_endpoint: None,
        };
        match shape.route {
            Route::Plain => {}
            Route::Raw => {
                load.columns = vec![Column::new("__value__", "string")];
                load.filled.checksum = load.filled.raw_checksum;
            }
            Route::Tls => {
                let (brokers, certificate) = bench.tls()?;
                (load.brokers, load.ca_file) = (brokers, Some(certificate));
            }
            Route::S3 => load.s3_endpoint = Some(&bench.s3()?.endpoint),
        }
        Ok(load)
    }

    /// A job that loads the whole topic as one window, with default settings.
    pub fn job(&self) -> String {
        let end = START_MS + self.shape.workload.hours * HOUR_MS;
        let window = format!("start = {{ epoch_ms = {START_MS} }}\nend = {{ epoch_ms = {end} }}");
        self.job_with(&window, "partition = \"pt=2026010100\"")
    }

    /// A job with these further lines in its `[source]` and its `[destination]`.
    pub fn job_with(&self, source: &str, destination: &str) -> String {
        let workload = &self.shape.workload;
        let mut lines = vec![
            "[source]".to_owned(),
            format!("brokers = {:?}", self.brokers),
            format!("topic = {:?}", self.filled.topic),
            format!("format = {:?}", workload.format),
            source.to_owned(),
        ];
        match workload.format {
            "avro" => lines.push(format!("registry.url = {:?}", self.bench.registry)),
            "protobuf" => lines.push(format!("schema = {:?}", proto_file())),
            _ => {}
        }
        for (key, value) in self.tls_settings() {
            lines.push(format!("settings.{key:?} = {value:?}"));
        }
        lines.push(format!(
            "\n[destination]\ntable = \"events\"\n{destination}\n\n[columns]"
        ));
        for Column {
            name,
            path,
            column_type,
        } in &self.columns
        {
            lines.push(format!(
                "{name} = {{ from = {path:?}, type = {column_type:?} }}"
            ));
        }
        if workload.dirty_percent > 0 {
            lines.push("\n[dirty]\nmax_records = \"unlimited\"".into());
        }
        lines.join("\n") + "\n"
    }

    /// `kakehi sync` of a job that loads the whole topic.
    pub fn sync(&self, job: &str) -> Result<Measured> {
        self.bench.fastest(|home| self.sync_in(home, job))
    }

    /// One run of it.
    pub fn sync_in(&self, home: &Path, job: &str) -> Result<Measured> {
        self.set_up(home, job)?;
        let cost = measure(&mut self.kakehi(home, &["sync", "events.toml"]))?;
        self.check_table(home)?;
        Ok(cost)
    }

    /// Writes the job as `events.toml`.
    pub fn set_up(&self, home: &Path, job: &str) -> Result<()> {
        let mut job = job.to_owned();
        if let Some(endpoint) = self.s3_endpoint {
            let url = self.warehouse(home);
            let lake = format!("type = \"delta\"\nurl = {url:?}\nendpoint = {endpoint:?}");
            fs::write(
                home.join("kakehi.toml"),
                format!("[datasources.lake]\n{lake}\n"),
            )?;
            job = job.replace("[destination]", "[destination]\ndatasource = \"lake\"");
        }
        Ok(fs::write(home.join("events.toml"), job)?)
    }

    pub fn kakehi(&self, home: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.bench.binary);
        command
            .current_dir(home)
            .env("KAKEHI_HOME", home)
            .args(arguments);
        command.envs(self.s3_endpoint.into_iter().flat_map(s3::environment));
        command
    }

    /// Fails unless the table holds exactly the topic's rows.
    pub fn check_table(&self, home: &Path) -> Result<()> {
        let mut script = self.script("checksum.py", home);
        script.envs(self.s3_endpoint.into_iter().flat_map(s3::environment));
        let sums = script
            .arg(format!("{}/events", self.warehouse(home)))
            .read()?;
        self.check("kakehi", &sums)
    }

    /// Whether the peer was asked for, and reads this format.
    fn is_run_by(&self, peer: Peer) -> bool {
        let reads_any = matches!(peer, Peer::Fetch | Peer::Clickhouse);
        self.bench.peers.contains(&peer) && (reads_any || self.shape.workload.format == "json")
    }

    fn peer(&self, peer: Peer, folder: &Path) -> Result<Measured> {
        let script = match peer {
            Peer::Fetch => return self.fetch(),
            Peer::Clickhouse => "load_clickhouse.py",
            Peer::Polars => "load_polars.py",
            Peer::Spark => "load_spark.py",
        };
        let mut command = self.script(script, folder);
        if peer == Peer::Spark {
            command.arg(self.bench.cache.jars("spark-kafka")?);
        }
        let launched = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
        let answer = command.read()?;
        self.check(script, &answer)?;
        let mut cost: Measured = serde_json::from_str(&answer)?;
        if self.shape.counts_start_up {
            cost.seconds = serde_json::from_str::<Ended>(&answer)?.ended - launched;
        }
        Ok(cost)
    }

    fn fetch(&self) -> Result<Measured> {
        let mut command = Command::new(self.bench.example("kakehi-kafka", "fetch")?);
        command
            .arg(&self.filled.topic)
            .arg(format!("bootstrap.servers={}", self.brokers));
        command.args(
            self.tls_settings()
                .iter()
                .map(|(key, value)| format!("{key}={value}")),
        );
        let cost = measure(&mut command)?;
        let records: u64 = cost.stdout.trim().parse()?;
        ensure!(
            records == self.filled.records,
            "fetching gave {records} records"
        );
        Ok(cost)
    }

    fn check(&self, loader: &str, answer: &str) -> Result<()> {
        let Filled { rows, checksum, .. } = self.filled;
        let (loaded, sent) = (
            serde_json::from_str::<Sums>(answer)?,
            Sums { rows, checksum },
        );
        ensure!(
            loaded == sent,
            "{loader} loaded {loaded:?}, but the topic holds {sent:?}"
        );
        Ok(())
    }

    /// A script, with the argument that `task.py` reads.
    fn script(&self, name: &str, folder: &Path) -> Command {
        let workload = &self.shape.workload;
        let task = json!({
            "brokers": self.brokers,
            "topic": self.filled.topic,
            "partitions": workload.partitions,
            "records": self.filled.records,
            "rows": self.filled.rows,
            "bytes": self.filled.bytes,
            "format": workload.format,
            "columns": self.columns,
            "required": (workload.dirty_percent > 0).then_some("ts"),
            "ca_file": self.ca_file,
            "registry": self.bench.registry,
            "proto_file": proto_file(),
            "folder": folder,
        });
        let mut command = self.bench.python(name);
        command.current_dir(folder).arg(task.to_string());
        command
    }

    fn warehouse(&self, home: &Path) -> String {
        match (self.s3_endpoint, home.file_name()) {
            (Some(_), Some(unique)) => format!("s3://{}/bench{}", s3::BUCKET, unique.display()),
            _ => home.join("warehouse").display().to_string(),
        }
    }

    fn tls_settings(&self) -> Vec<(&str, String)> {
        let settings = self.ca_file.iter().flat_map(|certificate| {
            [
                ("security.protocol", "SSL".into()),
                ("ssl.truststore.type", "PEM".into()),
                ("ssl.truststore.location", certificate.display().to_string()),
            ]
        });
        settings.collect()
    }
}

fn proto_file() -> PathBuf {
    repository("xtask/schemas/event.proto")
}
