//! `kakehi init`

use std::path::{Path, PathBuf};

use kakehi_job::{Connect, Decoding, Encoding, Format, KafkaSource, Registry};
use kakehi_service::{Home, InitOptions, Result};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi init --brokers localhost:9092 --topic orders > orders.toml
  kakehi init --datasource events --topic clicks --encoding Shift_JIS
  kakehi init --brokers localhost:9092 --topic payments --registry http://localhost:8081")]
pub struct Args {
    /// host:port, separated by commas
    #[arg(long, required_unless_present_any = ["datasource", "properties"])]
    brokers: Option<String>,

    /// A Kafka data source of kakehi.toml
    #[arg(long, value_name = "NAME", conflicts_with_all = ["brokers", "properties", "registry"])]
    datasource: Option<String>,

    /// A Java client file, for TLS and SASL
    #[arg(long, value_name = "FILE")]
    properties: Vec<PathBuf>,

    /// A schema registry; for one that needs a login, use a data source
    #[arg(long, value_name = "URL")]
    registry: Option<String>,

    #[arg(long)]
    topic: String,

    /// json, json_schema, delimited, avro or protobuf [default: what the records are]
    #[arg(long)]
    format: Option<Format>,

    /// Of keys and values
    #[arg(long, default_value_t)]
    encoding: Encoding,

    /// Between the fields of delimited text
    #[arg(long, value_name = "TEXT")]
    delimiter: Option<String>,

    /// Names for the fields of delimited text
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,

    /// An .avsc or .proto file, for records that no registry's serializer wrote
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// Which message of the .proto file [default: the first]
    #[arg(long, value_name = "NAME", requires = "schema")]
    message: Option<String>,

    /// How many of the newest records to look at
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    sample: u32,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let in_job = |path: &PathBuf| from_home(&home, path);
    let cluster = match args.datasource {
        Some(name) => Connect::Named(name),
        None => Connect::Inline(KafkaSource {
            brokers: args.brokers,
            properties: args.properties.iter().map(in_job).collect(),
            registry: args.registry.map(|url| Registry {
                url,
                ..Registry::default()
            }),
            ..KafkaSource::default()
        }),
    };
    let options = InitOptions {
        sample: args.sample as usize,
        format: args.format,
        decoding: Decoding {
            encoding: args.encoding,
            // A tab is hard to type in a shell.
            delimiter: args.delimiter.map(|text| text.replace(r"\t", "\t")),
            fields: args.fields,
            schema: args.schema.as_ref().map(in_job),
            message: args.message,
            ..Decoding::default()
        },
        ..InitOptions::new(cluster, args.topic)
    };
    let proposal = home.init(options).await?;
    for note in &proposal.notes {
        tracing::warn!("{}", output::printable(note));
    }
    output::line(proposal.toml.trim_end())
}

/// An argument is relative to the current folder, and a path in a job to the home.
fn from_home(home: &Home, path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    path.strip_prefix(home.path()).unwrap_or(&path).to_owned()
}
