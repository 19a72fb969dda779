//! `kakehi vacuum`

use std::time::Duration;

use indicatif::DecimalBytes;
use kakehi_service::{Result, VacuumOptions};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi vacuum --dry-run
  kakehi vacuum orders --retention 0s    # erases replaced rows now")]
pub struct Args {
    /// [default: every table]
    table: Option<String>,

    /// A data source of kakehi.toml [default: local]
    #[arg(long, value_name = "NAME")]
    datasource: Option<String>,

    /// Keeps files replaced less long ago. A query that still reads a deleted file fails
    /// [default: the data source's, else 7d]
    #[arg(long, value_name = "DURATION", value_parser = kakehi_job::duration::parse)]
    retention: Option<Duration>,

    /// Only says what would be deleted
    #[arg(long)]
    dry_run: bool,

    /// Prints one object for each table
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let options = VacuumOptions {
        datasource: args.datasource,
        table: args.table,
        retention: args.retention,
        dry_run: args.dry_run,
    };
    let verb = if args.dry_run {
        "would delete"
    } else {
        "deleted"
    };
    let reports = context.home()?.vacuum(&options).await?;
    if reports.is_empty() {
        eprintln!("there are no tables");
    }
    for report in reports {
        if args.json {
            output::json(&report)?;
        } else if let Some(reason) = &report.skipped {
            output::line(format_args!("{}: skipped: {reason}", report.table))?;
        } else {
            output::line(format_args!(
                "{}: {verb} {} replaced and {} abandoned files, {}",
                report.table,
                report.replaced_files,
                report.abandoned_files,
                DecimalBytes(report.bytes)
            ))?;
        }
    }
    Ok(())
}
