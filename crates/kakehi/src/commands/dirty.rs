//! `kakehi dirty`

use std::time::Duration;

use jiff::Timestamp;
use kakehi_service::{DirtyList, Purge, Result};

use crate::arguments::{JobArgs, LedgerArgs};
use crate::context::Context;
use crate::output;
use crate::progress::{Style, watch};
use crate::summary::count;

/// How much of a value the list shows.
const VALUE_CHARACTERS: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi dirty list orders.toml
  kakehi dirty replay orders.toml
  kakehi dirty purge orders.toml --older-than 30d

JOB may also be the name of a published job.")]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Counts the job's dirty records by reason, and shows the newest
    List {
        #[command(flatten)]
        job: JobArgs,
        /// How many records to show
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Moves the records that the job now accepts into their partitions
    Replay {
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        ledger: LedgerArgs,
    },
    /// Deletes the records that meet every condition given
    Purge {
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        ledger: LedgerArgs,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Which {
    /// Stamped before this time
    #[arg(long, value_name = "TIME", conflicts_with = "older_than")]
    before: Option<String>,
    /// Stamped longer ago than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = kakehi_job::duration::parse)]
    older_than: Option<Duration>,
    /// With this key
    #[arg(long)]
    key: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    match args.action {
        Action::List { job, limit } => {
            let list = home
                .dirty_list(&job.definition(&home).await?.1, limit)
                .await?;
            output::either(args.json, &list, describe(&list))
        }
        Action::Replay { job, ledger } => {
            let (job, options) = (job.definition(&home).await?.1, ledger.options());
            let replayed = watch(
                &options.progress,
                Style::None,
                home.dirty_replay(&job, &options),
            )
            .await?;
            let mut text = format!(
                "Replayed {} as {}; {} still dirty",
                count(replayed.replayed, "record"),
                count(replayed.rows, "row"),
                replayed.dirty
            );
            if replayed.skipped > 0 {
                text += &format!(
                    "\nSkipped {}: no timestamp, a sealed or vanished partition, or kept by \
                     position and gone from Kafka",
                    count(replayed.skipped, "record")
                );
            }
            output::either(args.json, &replayed, text)
        }
        Action::Purge { job, which, ledger } => {
            let ((file, job), options) = (job.definition(&home).await?, ledger.options());
            let before = which.before.map(|time| file.time(&time)).transpose()?;
            let aged = |age: Duration| {
                Timestamp::now()
                    .as_millisecond()
                    .saturating_sub(age.as_millis() as i64)
            };
            let purge = Purge {
                before: before
                    .map(Timestamp::as_millisecond)
                    .or(which.older_than.map(aged)),
                key: which.key.map(String::into_bytes),
            };
            let purged = watch(
                &options.progress,
                Style::None,
                home.dirty_purge(&job, purge, &options),
            )
            .await?;
            output::either(
                args.json,
                &purged,
                format!("Purged {}", count(purged.purged, "record")),
            )
        }
    }
}

fn describe(list: &DirtyList) -> String {
    let column = |column: &Option<String>| {
        column
            .as_ref()
            .map_or(String::new(), |name| format!("column {name}: "))
    };
    let mut lines = vec![count(list.total, "dirty record")];
    for kind in &list.reasons {
        lines.push(format!(
            "{:>10}  {}{}",
            kind.records,
            column(&kind.column),
            kind.reason
        ));
    }
    for record in &list.records {
        let (topic, partition, offset) =
            (&record.topic, record.kafka_partition, record.kafka_offset);
        let into = record.table_partition.as_deref().unwrap_or_default();
        lines.push(format!("\n{topic}[{partition}] offset {offset}  {into}"));
        lines.push(format!("  {}{}", column(&record.column), record.reason));
        if let Some(value) = record.value.as_ref().or(record.value_base64.as_ref()) {
            lines.push(format!(
                "  {}",
                value.chars().take(VALUE_CHARACTERS).collect::<String>()
            ));
        }
    }
    output::printable(&lines.join("\n"))
}
