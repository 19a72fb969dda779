#![allow(clippy::unwrap_used, clippy::panic)]

mod config;
mod dataworks;
mod mapping;
mod parameters;
mod schedule;
mod toml_job;

use jiff::Timestamp;
use kakehi_job::{Config, Error, Job, JobFile, Parameters};

/// An hourly job that tests change with [`str::replace`] or add sections to.
const JOB: &str = r#"name = "orders"
timezone = "Asia/Shanghai"

[source]
brokers = "localhost:9092"
topic = "orders"
start = "${startTime}"
end = "${endTime}"

[destination]
table = "orders"
partition = "pt=${partition}"

[columns]
id = { from = "order.id", type = "bigint" }
"#;

fn parse(text: &str) -> Result<JobFile, Error> {
    JobFile::parse("job.toml", text.as_bytes(), &Config::default())
}

fn parameters(pairs: &[(&str, &str)]) -> Parameters {
    let owned = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
    pairs.iter().map(owned).collect()
}

fn hour_nine() -> Parameters {
    parameters(&[
        ("startTime", "20270102090000"),
        ("endTime", "20270102100000"),
        ("partition", "2027010209"),
    ])
}

fn resolve(text: &str) -> Result<Job, Error> {
    parse(text)?.resolve(&hour_nine(), None)
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// A job has no equality of its own.
fn plain(job: &Job) -> serde_json::Value {
    serde_json::to_value(job).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, cause: &str) -> Error {
    let Err(error) = result else {
        panic!("accepted, but expected: {cause}");
    };
    assert!(error.to_string().contains(cause), "{cause}: {error}");
    error
}
