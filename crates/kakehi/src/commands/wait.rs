//! `kakehi wait`

use std::time::Duration;

use kakehi_job::duration;
use kakehi_service::Result;

use crate::arguments::JobArgs;
use crate::context::Context;
use crate::output;
use crate::summary::count;

#[derive(clap::Args)]
#[command(after_help = "Example:
  kakehi wait orders --at 2027-01-02T10:15 --timeout 2h && ./build-report.sh

JOB may also be the name of a published job. It exits with 1 at the timeout, when the window's \
run has failed for good, and when the window can never be complete.")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    /// The scheduled time of the window's run [default: the newest that is due]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,

    /// Give up after this long; 0s looks once [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,

    /// Print the window as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let job = args.job.find(&home).await?;
    let at = args.at.map(|at| job.file.time(&at)).transpose()?;
    let window = home.wait(&job, at, args.timeout).await?;
    if args.json {
        return output::json(&window);
    }
    output::line(format_args!(
        "{}: {} is complete, with {}",
        job.name(),
        job.describe(Some(window.cycle.at), window.cycle.window),
        count(window.tally.rows.unsigned_abs(), "row")
    ))
}
