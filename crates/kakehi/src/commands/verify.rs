//! `kakehi verify`

use kakehi_service::{Difference, Error, Result, Status, SyncOptions, Verdict};

use crate::arguments::RunArgs;
use crate::context::Context;
use crate::output;
use crate::progress::{Style, watch};
use crate::summary::count;

#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 when Kafka and the table differ. The partition may be one that another tool loaded.

Example:
  kakehi verify orders.toml --at '2027-01-02 10:15'"
)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,

    /// Print the verdict as one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let (job, options) = (args.run.resolve(&home)?, SyncOptions::default());
    let verdict = watch(&options.progress, Style::Bar, home.verify(&job, &options)).await?;
    if args.json {
        output::json(&verdict)?;
    } else {
        output::line(describe(&verdict))?;
    }
    if verdict.status == Status::Failed {
        return Err(Error::failed(format!(
            "{} differs from Kafka: {} missing, {} repeated, {} extra",
            place(&verdict),
            verdict.missing.count,
            verdict.repeated.count,
            verdict.extra.count
        )));
    }
    Ok(())
}

fn place(verdict: &Verdict) -> String {
    format!("{} {}", verdict.table, verdict.partition)
        .trim_end()
        .to_owned()
}

fn describe(verdict: &Verdict) -> String {
    let outcome = match verdict.status {
        Status::Succeeded => "agrees with",
        Status::Failed => "differs from",
    };
    let mut lines = vec![format!("{} {outcome} Kafka", place(verdict))];
    let mut say = |label: &str, text: String| lines.push(format!("  {label:<10}{text}"));
    if let Some(window) = &verdict.window {
        say("window", window.to_string());
    }
    if verdict.other_windows > 0 {
        say(
            "with",
            count(verdict.other_windows as u64, "other window") + " of the partition",
        );
    }
    say("Kafka", count(verdict.records, "record"));
    say(
        "table",
        format!(
            "{}, and {} in the dirty store",
            count(verdict.rows, "row"),
            count(verdict.dirty, "record")
        ),
    );
    for (label, difference) in [
        ("missing", &verdict.missing),
        ("repeated", &verdict.repeated),
        ("extra", &verdict.extra),
    ] {
        if difference.count > 0 {
            say(label, describe_difference(difference));
        }
    }
    if verdict.purged > 0 {
        say(
            "purged",
            count(verdict.purged, "record") + " deleted from the dirty store on request",
        );
    }
    if verdict.pending > 0 && verdict.missing.count > 0 {
        say(
            "pending",
            count(verdict.pending, "record") + " arrived after the job's last run",
        );
    }
    if verdict.trimmed {
        say(
            "note",
            "Retention has trimmed the log here, so Kafka may no longer hold every record."
                .to_owned(),
        );
    }
    if !verdict.by_offset {
        say(
            "note",
            "Only counts were compared. Map __partition__ and __offset__ to compare each record."
                .to_owned(),
        );
    }
    lines.join("\n")
}

fn describe_difference(difference: &Difference) -> String {
    let places = difference
        .first
        .iter()
        .map(|(partition, range)| format!("[{partition}] {range}"));
    let places = places.collect::<Vec<_>>().join(", ");
    let at = if places.is_empty() {
        ""
    } else {
        ", at offsets "
    };
    format!("{}{at}{places}", count(difference.count, "row"))
}
