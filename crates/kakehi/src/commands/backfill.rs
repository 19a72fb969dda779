//! `kakehi backfill`

use kakehi_job::Window;
use kakehi_service::{Backfill, Error, Result, Skipped};

use crate::arguments::{JobArgs, LedgerArgs};
use crate::context::Context;
use crate::output;
use crate::progress::{Style, watch};
use crate::summary::{Details, count};

#[derive(clap::Args)]
#[command(after_help = "Example:
  kakehi backfill orders.toml --from 2027-01-01T00:00 --to 2027-01-08T00:00

JOB may also be the name of a published job. After an interruption, the same call goes on where \
it stopped.")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    /// Windows that start at or after this time
    #[arg(long, value_name = "TIME")]
    from: String,

    /// Windows that end at or before this time
    #[arg(long, value_name = "TIME")]
    to: String,

    /// Leave it to `kakehi serve`, as a run of the published job, and return at once
    #[arg(long, conflicts_with = "accept_data_loss")]
    queue: bool,

    #[command(flatten)]
    ledger: LedgerArgs,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,

    #[arg(long, value_enum, default_value_t, value_name = "STYLE")]
    progress: Style,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let job = args.job.find(&home).await?;
    let span = Window::between(job.file.time(&args.from)?, job.file.time(&args.to)?);
    if span.start >= span.end {
        return Err(Error::usage("--to must be later than --from"));
    }
    if args.queue {
        if job.version.is_none() {
            return Err(Error::usage(format!(
                "--queue runs the published version of {}, and this is not it; publish it first",
                job.name()
            )));
        }
        let id = home.start_backfill(job.name(), span).await?;
        return output::either(
            args.json,
            &home.run(id).await?.run,
            format!("run {id} is queued"),
        );
    }

    let options = args.ledger.options();
    let load = home.backfill_span(&job, span, &options);
    let backfill = watch(&options.progress, args.progress, load).await?;
    output::either(args.json, &backfill, describe(&backfill))?;
    refuse_skipped(&backfill.skipped)
}

fn describe(backfill: &Backfill) -> Details {
    let mut details = Details::under(format!(
        "Loaded {} into {} in {:.2} s",
        count(backfill.rows, "row"),
        count(backfill.windows as u64, "window"),
        backfill.seconds
    ));
    details.add_read(backfill.records_read, backfill.bytes_read);
    details.add_count("resumed", backfill.resumed as u64, "earlier window", "");
    details.add_count("skipped", backfill.skipped.len() as u64, "window", "");
    details.add_count("dirty", backfill.dirty, "record", "");
    details.add_count("late", backfill.late, "record", "");
    details.add_count("waiting", backfill.waiting, "record", "");
    if !backfill.complete && backfill.skipped.is_empty() {
        let why = "at least one window; `kakehi runs` and `kakehi wait` say which, and why";
        details.add("incomplete", why);
    }
    for notice in &backfill.notices {
        details.add("note", notice);
    }
    details
}

fn refuse_skipped(skipped: &[Skipped]) -> Result<()> {
    let Some((first, last)) = skipped.first().zip(skipped.last()) else {
        return Ok(());
    };
    Err(Error::failed(format!(
        "skipped {} between {} and {}, and loaded any others. The first: {}",
        count(skipped.len() as u64, "window"),
        first.window.start,
        last.window.end,
        first.reason
    )))
}
