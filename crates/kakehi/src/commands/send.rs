//! `kakehi send`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;

use clap::builder::NonEmptyStringValueParser;
use futures::FutureExt;
use kakehi_adapter::{Ack, Adapter, LineFormat, Lines, Part, Properties, Record, SendError};
use kakehi_service::{Error, Result};
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[group(id = "cluster", required = true, multiple = true)]
pub struct PropertiesArgs {
    /// Java client properties. Of several files, the later one wins
    #[arg(long, value_name = "FILE", num_args = 1..)]
    properties: Vec<PathBuf>,

    /// bootstrap.servers, over whatever the files say
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
}

impl PropertiesArgs {
    pub fn read(&self) -> Result<Properties> {
        let mut properties = Properties::default();
        for path in &self.properties {
            properties.read_file(path)?;
        }
        if let Some(brokers) = &self.brokers {
            properties.set("bootstrap.servers", brokers, "--brokers");
        }
        Ok(properties)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi send --properties client.properties --topic orders --key 17 --value '{\"id\": 1}'
  kakehi send --properties client.properties --request header.xml --body body.xml
  kakehi send --brokers localhost:9092 --topic orders < orders.jsonl

With no value, each line of standard input is one record. Each record's ack, or its failure,
is printed as a line of JSON. After a failure no further line is sent.")]
pub struct Args {
    #[command(flatten)]
    properties: PropertiesArgs,

    #[arg(long, required_unless_present_any = ["request", "records"])]
    topic: Option<String>,

    /// Chooses the partition, as it does in Java
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,

    #[arg(long, value_name = "N")]
    partition: Option<i32>,

    /// A record header; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    header: Vec<String>,

    /// Milliseconds since 1970 [default: now]
    #[arg(long, value_name = "MS")]
    timestamp: Option<i64>,

    #[arg(long, group = "content", allow_hyphen_values = true)]
    value: Option<String>,

    /// Send this file as the value, or as the body of the request message
    #[arg(long, value_name = "FILE", group = "content")]
    body: Option<PathBuf>,

    /// Send a record with no value
    #[arg(long, group = "content")]
    tombstone: bool,

    /// The XML header of a request message
    #[arg(long, value_name = "FILE", requires = "content")]
    #[arg(conflicts_with_all = ["topic", "key", "partition", "header", "timestamp"])]
    request: Option<PathBuf>,

    /// Each line is a key, this text, and a value
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["content", "key", "records"])]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    key_separator: Option<String>,

    /// Each line is a JSON object with value, and any of topic, key, partition, headers, timestamp
    #[arg(long, conflicts_with = "content")]
    records: bool,
}

pub async fn run(args: Args, _: &Context) -> Result<()> {
    let properties = args.properties.read()?;
    let sends_lines = args.value.is_none() && args.body.is_none() && !args.tombstone;
    let adapter = match &args.topic {
        Some(topic) if sends_lines && !args.records => Adapter::for_bulk(&properties, topic)?,
        _ => Adapter::new(&properties)?,
    };
    let body = match (&args.body, &args.value) {
        (Some(path), _) => Some(read(path)?),
        (_, value) => value.clone().map(|value| Part::new("--value", value)),
    };
    let record = match &args.request {
        Some(header) => adapter.record_of(&read(header)?, body.as_ref()),
        None => record(&args, &adapter, body),
    };
    let record = record.map_err(Error::usage)?;
    if sends_lines {
        let format = match args.key_separator {
            Some(separator) => LineFormat::KeyAndValue(separator),
            None if args.records => LineFormat::Record,
            None => LineFormat::Value,
        };
        return send_lines(Lines::send(&adapter, io::stdin(), format, record)).await;
    }
    match adapter.send(record).await {
        Ok(ack) => output::json(&ack),
        Err(error) => {
            output::json(&failure(&error))?;
            Err(Error::failed(error))
        }
    }
}

fn record(args: &Args, adapter: &Adapter, body: Option<Part>) -> Result<Record, SendError> {
    let headers = args.header.iter().map(|text| kakehi_adapter::header(text));
    Ok(Record {
        topic: args.topic.clone().unwrap_or_default(),
        partition: args.partition,
        key: args.key.as_ref().map(|key| adapter.key(key)).transpose()?,
        value: body.map(|body| adapter.value(body.bytes)).transpose()?,
        headers: headers.collect(),
        timestamp: args.timestamp,
    })
}

fn read(path: &Path) -> Result<Part> {
    let bytes = std::fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?;
    Ok(Part::new(path.display().to_string(), bytes))
}

fn failure(error: &SendError) -> serde_json::Value {
    json!({ "error": error.kind.as_str(), "message": error.message, "outcome": error.outcome })
}

#[derive(Serialize)]
struct Answer<T> {
    line: u64,
    #[serde(flatten)]
    result: T,
}

async fn send_lines(mut lines: Lines) -> Result<()> {
    let stop = kakehi_server::stop_on_signal().map_err(Error::failed)?;
    let mut answers = Answers {
        output: BufWriter::with_capacity(64 << 10, io::stdout()),
        last_line: 0,
        written: 0,
        first_failure: None,
    };
    loop {
        let mut next = pin!(lines.next(&stop));
        // Printing in blocks is fast; printing before every wait keeps a slow pipe prompt.
        let answer = match next.as_mut().now_or_never() {
            Some(answer) => answer,
            None => {
                unless_closed(answers.output.flush())?;
                next.await
            }
        };
        let Some((line, result)) = answer else { break };
        unless_closed(answers.print(line, result))?;
    }
    unless_closed(answers.output.flush())?;
    let cause = match answers.first_failure {
        Some((line, error)) => format!("line {line}: {error}"),
        None if stop.is_cancelled() => "stopped by a signal".to_owned(),
        None => {
            if answers.written == 0 {
                tracing::warn!("standard input held no record");
            }
            return Ok(());
        }
    };
    Err(Error::failed(format!(
        "{cause}. Records written: {}. Nothing after line {} was sent",
        answers.written, answers.last_line
    )))
}

struct Answers {
    output: BufWriter<io::Stdout>,
    last_line: u64,
    written: u64,
    first_failure: Option<(u64, SendError)>,
}

impl Answers {
    fn print(&mut self, line: u64, result: Result<Ack, SendError>) -> io::Result<()> {
        self.last_line = line;
        match result {
            Ok(result) => {
                self.written += 1;
                serde_json::to_writer(&mut self.output, &Answer { line, result })?;
            }
            Err(error) => {
                let result = failure(&error);
                self.first_failure.get_or_insert((line, error));
                serde_json::to_writer(&mut self.output, &Answer { line, result })?;
            }
        }
        self.output.write_all(b"\n")
    }
}

/// A reader that has seen enough, such as `head`, does not stop the sending.
fn unless_closed(result: io::Result<()>) -> Result<()> {
    output::is_read(result).map(drop)
}
