//! Synchronous sends, each face beside Java's in-process producer in the same run.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write as _};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use kakehi_testservers::{Daemon, free_port, java};
use serde::Deserialize;

use super::{Bench, measure};
use crate::shell::{Run, repository};

const CALLERS: [usize; 3] = [1, 16, 256];
/// The senders take turns, since a rate swings with where the kernel puts a few threads.
const ROUNDS: usize = 5;
/// Enough for the JIT compilers of Java's producer and of the broker: callers and seconds.
const WARM_UP: [(usize, f64); 3] = [(1, 3.0), (256, 2.0), (16, 4.0)];

/// What `examples/load.rs` and `Yardstick.java` both print.
#[derive(Deserialize)]
struct Calls {
    /// Those of the warm-up too.
    calls: u64,
    rate: f64,
    p99_ms: f64,
}

enum Sender {
    Java,
    Library,
    Http { address: String, request: String },
}

struct Row {
    name: &'static str,
    keyed: bool,
    sender: Sender,
    cells: String,
}

struct Sends<'a> {
    bench: &'a Bench,
    topic: String,
    /// 500 bytes of JSON.
    value: String,
    load: PathBuf,
    /// The records that were acknowledged, all of which the topic must hold in the end.
    acked: u64,
}

pub fn run(bench: &Bench) -> Result<String> {
    let mut run = Sends {
        bench,
        topic: format!("sends-{}", std::process::id()),
        value: format!(r#"{{"id":123,"text":"{}"}}"#, "abcdef".repeat(80)),
        load: bench.example("kakehi-adapter", "load")?,
        acked: 0,
    };
    let report = run.calls()? + &run.lines()?;
    let stored: u64 = run.yardstick("close")?.read()?.trim().parse()?;
    let acked = run.acked;
    ensure!(
        stored == acked,
        "{acked} were acknowledged, {stored} stored"
    );
    Ok(report)
}

impl Sends<'_> {
    fn calls(&mut self) -> Result<String> {
        let mut yardstick = self.yardstick("calls")?;
        let yardstick = yardstick.arg(&self.value).stdin(Stdio::piped());
        let mut yardstick = yardstick.stdout(Stdio::piped()).spawn()?;
        for (callers, seconds) in WARM_UP {
            self.acked += ask(&mut yardstick, callers, seconds, callers == 256)?.calls;
        }
        let address = format!("127.0.0.1:{}", free_port()?);
        let mut command = Command::new(&self.bench.binary);
        command.args([
            "adapter",
            "--brokers",
            &self.bench.brokers,
            "--listen",
            &address,
        ]);
        let mut server = Daemon::start(&command, &self.bench.scratch.join("adapter.log"))?;
        server.wait_for_log("the adapter", "listening")?;

        let seconds = self.bench.scale.max(0.3);
        let mut rows = self.rows(&address);
        for callers in CALLERS {
            let mut samples: Vec<Vec<Calls>> = rows.iter().map(|_| Vec::new()).collect();
            for _ in 0..ROUNDS {
                for (row, samples) in rows.iter().zip(&mut samples) {
                    let calls = match &row.sender {
                        Sender::Java => ask(&mut yardstick, callers, seconds, row.keyed)?,
                        _ => self.load(row, callers, seconds)?,
                    };
                    self.acked += calls.calls;
                    samples.push(calls);
                }
            }
            // Each row follows the Java row that it is compared with.
            let mut javas_rate = 0.0;
            for (row, mut samples) in rows.iter_mut().zip(samples) {
                samples.sort_by(|a, b| a.rate.total_cmp(&b.rate));
                let Calls { rate, p99_ms, .. } = samples[ROUNDS / 2];
                if let Sender::Java = row.sender {
                    javas_rate = rate;
                }
                let ratio = rate / javas_rate;
                write!(row.cells, " {rate:.0} ({ratio:.2}) | {p99_ms:.2} |")?;
            }
        }
        let (ours, javas) = (peak_mb(server.pid())?, peak_mb(yardstick.id())?);
        drop(yardstick.stdin.take());
        ensure!(yardstick.wait()?.success(), "Java's producer failed");

        let mut report = format!(
            "Calls a second (and as a share of Java's), with the 99th percentile in ms. One record \
             of {} bytes a call, `acks=all`, 12 partitions, the median of {ROUNDS} turns of {seconds} s.\n\n\
             | Sender | 1 caller | p99 | 16 callers | p99 | 256 callers | p99 |\n\
             |---|--:|--:|--:|--:|--:|--:|\n",
            self.value.len()
        );
        for row in rows {
            writeln!(report, "| {} |{}", row.name, row.cells)?;
        }
        Ok(format!(
            "{report}\nPeak memory: `kakehi adapter` {ours:.0} MB, Java's producer {javas:.0} MB.\n"
        ))
    }

    fn rows(&self, address: &str) -> Vec<Row> {
        let Self { topic, value, .. } = self;
        let http = |address: &str, path: &str, media_type: &str, body: &str| Sender::Http {
            address: address.to_owned(),
            request: format!(
                "POST {path} HTTP/1.1\r\nHost: {address}\r\nContent-Type: {media_type}\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        };
        let json = "application/json";
        let plain = |query| {
            http(
                address,
                &format!("/topics/{topic}/records{query}"),
                json,
                value,
            )
        };
        let v2 = |address| {
            let body = format!(r#"{{"records":[{{"value":{value}}}]}}"#);
            let media_type = "application/vnd.kafka.json.v2+json";
            http(address, &format!("/topics/{topic}"), media_type, &body)
        };
        let v3 = format!(r#"{{"value":{{"type":"JSON","data":{value}}}}}"#);
        let v3 = http(
            address,
            &format!("/v3/clusters/c/topics/{topic}/records"),
            json,
            &v3,
        );
        let part = "--part\r\nContent-Disposition: form-data; name=";
        let message = format!(
            "{part}\"header\"\r\n\r\n<kafka-header-send-request><record><topic>{topic}</topic>\
             </record></kafka-header-send-request>\r\n{part}\"body\"\r\n\r\n{value}\r\n--part--\r\n"
        );
        let message = http(
            address,
            "/send",
            "multipart/form-data; boundary=part",
            &message,
        );

        let mut rows = vec![
            ("Java's producer, in-process", false, Sender::Java),
            ("kakehi's library", false, Sender::Library),
            ("HTTP, plain", false, plain("")),
            ("HTTP, Confluent v2", false, v2(address)),
            ("HTTP, Confluent v3", false, v3),
            ("HTTP, request message", false, message),
        ];
        let bridge = self.bench.bridge.as_deref();
        let bridge = bridge.map(|url| url.trim_start_matches("http://").trim_end_matches('/'));
        rows.extend(bridge.map(|address| ("The other bridge, v2", false, v2(address))));
        rows.extend([
            ("Java's producer, with keys", true, Sender::Java),
            ("kakehi's library, with keys", true, Sender::Library),
            ("HTTP, plain, with keys", true, plain("?key={key}")),
        ]);
        let row = |(name, keyed, sender)| Row {
            name,
            keyed,
            sender,
            cells: String::new(),
        };
        rows.into_iter().map(row).collect()
    }

    fn load(&self, row: &Row, callers: usize, seconds: f64) -> Result<Calls> {
        let mut load = Command::new(&self.load);
        load.args([callers.to_string(), seconds.to_string()]);
        if let Sender::Http { address, request } = &row.sender {
            let file = self.bench.scratch.join("request");
            fs::write(&file, request)?;
            load.args(["http", address]).arg(file);
        } else {
            load.args(["library", &self.bench.brokers, &self.topic, &self.value]);
            load.args(row.keyed.then_some("keyed"));
        }
        Ok(serde_json::from_str(&load.read()?)?)
    }

    fn lines(&mut self) -> Result<String> {
        let count = ((2e6 * self.bench.scale) as usize).max(1);
        let path = self.bench.scratch.join("lines");
        let mut file = std::io::BufWriter::new(File::create(&path)?);
        (0..count).try_for_each(|_| writeln!(file, "{}", self.value))?;
        file.flush()?;

        let mut send = Command::new(&self.bench.binary);
        send.args([
            "send",
            "--brokers",
            &self.bench.brokers,
            "--topic",
            &self.topic,
        ]);
        let ours = measure(send.stdin(File::open(&path)?))?;
        let javas = measure(self.yardstick("lines")?.stdin(File::open(&path)?))?;
        fs::remove_file(path)?;
        self.acked += 2 * count as u64;
        let rate = |seconds: f64| count as f64 / seconds;
        Ok(format!(
            "\n| {count} lines of standard input | Records a second | Peak MB |\n|---|--:|--:|\n\
             | `kakehi send`, printing each ack, with its start | {:.0} | {:.0} |\n\
             | Java's producer, printing nothing, without its start | {:.0} | {:.0} |",
            rate(ours.seconds),
            ours.peak_mb,
            rate(javas.stdout.trim().parse()?),
            javas.peak_mb
        ))
    }

    fn yardstick(&self, task: &str) -> Result<Command> {
        let mut command = java(&self.bench.cache.jars("kafka")?);
        command.arg(repository("xtask/java/adapter/Yardstick.java"));
        command.args([task, &self.bench.brokers, &self.topic]);
        Ok(command)
    }
}

/// One measurement from the JVM, which stays up between them so that it stays warm.
fn ask(yardstick: &mut Child, callers: usize, seconds: f64, keyed: bool) -> Result<Calls> {
    let pipes = yardstick.stdin.as_mut().zip(yardstick.stdout.as_mut());
    let (input, output) = pipes.context("Java's producer has no pipes")?;
    writeln!(input, "{callers} {seconds} {keyed}")?;
    let mut line = String::new();
    BufReader::new(output).read_line(&mut line)?;
    serde_json::from_str(&line).context("Java's producer gave no figure")
}

fn peak_mb(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = peak.and_then(|peak| peak.split_whitespace().next());
    Ok(kibibytes.context("no VmHWM")?.parse::<f64>()? * 1024.0 / 1e6)
}
