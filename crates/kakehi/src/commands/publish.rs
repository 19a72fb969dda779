//! `kakehi publish`

use std::path::PathBuf;

use kakehi_job::parse_parameters;
use kakehi_service::{Publication, PublishOptions, Result};

use crate::context::Context;
use crate::{listing, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi publish orders.toml --dry-run
  kakehi publish jobs/ --note 'add the coupon column'

Either every job is published or none. A job that has not changed keeps its version.")]
pub struct Args {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,

    /// A parameter's value for every run
    #[arg(
        short,
        long = "param",
        value_name = "NAME=VALUE",
        allow_hyphen_values = true
    )]
    parameters: Vec<String>,

    /// For a new job: also run the cycles scheduled since this time [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,

    /// Check and show, but store nothing
    #[arg(long)]
    dry_run: bool,

    /// Why, for `kakehi jobs versions`
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,

    /// Who, for `kakehi jobs versions`
    #[arg(
        long,
        env = "USER",
        default_value = "",
        hide_default_value = true,
        hide_env_values = true
    )]
    author: String,

    /// Print one JSON object for each job
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let texts = home.read_jobs(&args.jobs, &parse_parameters(&args.parameters)?)?;
    let options = PublishOptions {
        dry_run: args.dry_run,
        author: args.author,
        note: args.note,
        from: args.from,
    };
    for publication in home.publish(&texts, &options).await? {
        let verb = match (publication.changed, args.dry_run) {
            (false, _) => "is unchanged at",
            (true, true) => "would be published as",
            (true, false) => "is published as",
        };
        print(&publication, verb, args.json)?;
    }
    Ok(())
}

pub(super) fn print(publication: &Publication, verb: &str, json: bool) -> Result<()> {
    let Publication {
        job,
        version,
        schedule,
        timezone,
        ..
    } = publication;
    for warning in &publication.warnings {
        eprintln!("warning: {job}: {warning}");
    }
    if json {
        return output::json(publication);
    }
    let paused = if publication.paused {
        "; it is paused"
    } else {
        ""
    };
    output::line(format_args!(
        "{job} {verb} version {version}: {schedule} ({timezone}){paused}"
    ))?;
    if !publication.difference.is_empty() {
        output::line(&publication.difference)?;
    }
    let time = |time| listing::time(time, timezone);
    let rows = publication.next.iter().map(|cycle| {
        [
            time(Some(cycle.at)),
            time(cycle.window.map(|window| window.start)),
            time(cycle.window.map(|window| window.end)),
            cycle.partition.clone(),
        ]
    });
    listing::print(["NEXT RUNS", "FROM", "TO", "PARTITION"], rows.collect())
}
