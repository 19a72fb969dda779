//! A job file from a sample of a topic.

mod text;

use std::path::PathBuf;
use std::time::Duration;

use kakehi_extract::{Envelope, InferredColumn, Record, headers_to_json, infer, snake_case};
use kakehi_job::{Connect, Decoding, Format, JobFile, KafkaSource, Parameters};
use kakehi_kafka::{OwnedRecord, Topic};
use serde::Serialize;

use crate::preview::{Trial, record};
use crate::{Error, Home, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
const SHOWN_RECORDS: usize = 20;
/// Leaves room in MaxCompute's 128 bytes for `__trial__dirty`.
const LONGEST_TABLE: usize = 100;

pub struct InitOptions {
    pub cluster: Connect<KafkaSource>,
    pub topic: String,
    /// How many of the newest records to look at.
    pub sample: usize,
    /// Found from the records when not given.
    pub format: Option<Format>,
    /// What the records cannot tell: the encoding, a schema file, the names of delimited fields.
    pub decoding: Decoding,
}

#[derive(Debug, Serialize)]
pub struct Proposal {
    /// The job file, with comments.
    pub toml: String,
    /// Of the job and of its table.
    pub name: String,
    pub decoding: Decoding,
    pub envelope: Option<Envelope>,
    pub columns: Vec<InferredColumn>,
    pub sampled: usize,
    /// Also in the file, as comments.
    pub notes: Vec<String>,
    /// The newest of the sampled records.
    pub records: Vec<SampledRecord>,
}

#[derive(Debug, Serialize)]
pub struct SampledRecord {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<String>,
    /// As JSON, whatever the format; as lossy text when it cannot be read.
    pub value: Option<String>,
    /// As JSON.
    pub headers: String,
}

impl InitOptions {
    pub fn new(cluster: Connect<KafkaSource>, topic: impl Into<String>) -> Self {
        Self {
            cluster,
            topic: topic.into(),
            sample: 1000,
            format: None,
            decoding: Decoding::default(),
        }
    }

    fn given_format(&self) -> Option<Format> {
        let by_schema = |path: &PathBuf| match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("proto") => Format::Protobuf,
            _ => Format::Avro,
        };
        let is_delimited = self.decoding.delimiter.is_some() || !self.decoding.fields.is_empty();
        let implied = self.decoding.schema.as_ref().map(by_schema);
        (self.format.or(implied)).or(is_delimited.then_some(Format::Delimited))
    }
}

impl Home {
    /// Reads the topic and writes nothing.
    pub async fn init(&self, options: InitOptions) -> Result<Proposal> {
        let home = self.clone();
        tokio::task::spawn_blocking(move || home.propose(&options)).await?
    }

    fn propose(&self, options: &InitOptions) -> Result<Proposal> {
        let topic = Topic::open(&self.kafka(&options.cluster)?, &options.topic, TIMEOUT)?;
        let sample = topic.sample(options.sample)?;
        if sample.is_empty() {
            return Err(Error::refused(format!(
                "the topic `{}` has no records to infer columns from; send some first",
                options.topic
            )));
        }
        let format = options.given_format();
        let given = Decoding {
            format: format.unwrap_or_default(),
            ..options.decoding.clone()
        };
        let records: Vec<Record> = sample.iter().map(record).collect();
        let schemas = self.schemas_of(&options.cluster)?;
        let inference = infer(&records, &given, format.is_none(), &schemas)?;

        let newest = sample.iter().zip(inference.values).rev();
        let mut proposal = Proposal {
            toml: String::new(),
            name: table_name(&options.topic),
            decoding: inference.decoding,
            envelope: inference.envelope,
            columns: inference.columns,
            sampled: sample.len(),
            notes: inference.notes,
            records: newest.take(SHOWN_RECORDS).map(shown).collect(),
        };
        let draft = text::job(&proposal, options, self.config());
        let job = JobFile::parse("the proposed job", draft.as_bytes(), self.config())?
            .definition(&Parameters::new())?;
        let trial = Trial::run(&job, &job.new_table()?, schemas, &sample)?;
        if let Some(first) = trial.dirty.first() {
            proposal.notes.push(format!(
                "{} of the sampled records would be dirty, which fails a run unless [dirty] \
                 allows it. The first is {}[{}] at offset {}: {}",
                trial.dirty.len(),
                options.topic,
                first.partition,
                first.offset,
                first.reason.message
            ));
        }
        proposal.toml = text::job(&proposal, options, self.config());
        Ok(proposal)
    }
}

fn table_name(topic: &str) -> String {
    let mut name = snake_case(topic);
    if !name.starts_with(char::is_alphabetic) {
        name.insert_str(0, "topic_");
    }
    name.chars().take(LONGEST_TABLE).collect()
}

fn shown((record, json): (&OwnedRecord, Option<String>)) -> SampledRecord {
    let lossy = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    SampledRecord {
        partition: record.partition.0,
        offset: record.offset.0,
        timestamp: record.timestamp,
        key: record.key.as_ref().map(lossy),
        value: json.or_else(|| record.value.as_ref().map(lossy)),
        headers: headers_to_json(&record.headers),
    }
}
