//! `kakehi verify`

use kakehi_service::{Difference, Error, Result, Status, SyncOptions, Verdict};

use crate::arguments::RunArgs;
use crate::context::Context;
use crate::output;
use crate::progress::{Style, watch};
use crate::summary::{Details, count, place};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 when Kafka and the table differ. The partition may be one that another tool loaded.

Example:
  kakehi verify orders.toml --at '2027-01-02 10:15'

JOB may also be the name of a published job."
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
    let (job, options) = (
        args.run.resolve_or_find(&home).await?,
        SyncOptions::default(),
    );
    let verdict = watch(&options.progress, Style::Bar, home.verify(&job, &options)).await?;
    output::either(args.json, &verdict, describe(&verdict))?;
    if verdict.status == Status::Failed {
        return Err(Error::failed(format!(
            "{} differs from Kafka: {} missing, {} repeated, {} extra",
            place(&verdict.table, &verdict.partition),
            verdict.missing.count,
            verdict.repeated.count,
            verdict.extra.count
        )));
    }
    Ok(())
}

fn describe(verdict: &Verdict) -> Details {
    let outcome = match verdict.status {
        Status::Succeeded => "agrees with",
        Status::Failed => "differs from",
    };
    let place = place(&verdict.table, &verdict.partition);
    let mut details = Details::under(format!("{place} {outcome} Kafka"));
    if let Some(window) = &verdict.window {
        details.add("window", window);
    }
    let others = verdict.other_windows as u64;
    details.add_count("with", others, "other window", " of the partition");
    details.add("Kafka", count(verdict.records, "record"));
    let (rows, dirty) = (count(verdict.rows, "row"), count(verdict.dirty, "record"));
    details.add("table", format!("{rows}, and {dirty} in the dirty store"));
    for (label, difference) in [
        ("missing", &verdict.missing),
        ("repeated", &verdict.repeated),
        ("extra", &verdict.extra),
    ] {
        if difference.count > 0 {
            details.add(label, describe_difference(difference));
        }
    }
    let deleted = " deleted from the dirty store on request";
    details.add_count("purged", verdict.purged, "record", deleted);
    if verdict.missing.count > 0 {
        let arrived = " arrived after the job's last run";
        details.add_count("pending", verdict.pending, "record", arrived);
    }
    if verdict.trimmed {
        let note = "Retention has trimmed the log here, so Kafka may no longer hold every record.";
        details.add("note", note);
    }
    if !verdict.by_offset {
        let note =
            "Only counts were compared. Map __partition__ and __offset__ to compare each record.";
        details.add("note", note);
    }
    details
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
