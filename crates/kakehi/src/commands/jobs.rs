//! `kakehi jobs`

use clap::Subcommand;
use kakehi_service::{Home, JobStatus, Result};

use super::ledger;
use crate::context::Context;
use crate::listing::{self, or_dash};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi jobs
  kakehi jobs pause orders
  kakehi jobs diff orders 1 2
  kakehi jobs rollback orders --to 1")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Print JSON, one object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Every published job, with how far it has loaded (the default)
    List,
    /// Print the text of the current version, or of another
    Show {
        name: String,
        #[arg(long, value_name = "N")]
        version: Option<i64>,
    },
    /// List a job's versions
    Versions { name: String },
    /// Show the difference between two versions
    Diff { name: String, from: i64, to: i64 },
    /// Start no more scheduled runs; one that is under way goes on
    Pause { name: String },
    /// Go on after a pause, catching up the cycles that it missed
    Resume {
        name: String,
        /// Leave the cycles that came due during the pause unloaded
        #[arg(long)]
        skip_missed: bool,
    },
    /// Make another version current
    Rollback {
        name: String,
        /// [default: the one before the current one]
        #[arg(long, value_name = "VERSION")]
        to: Option<i64>,
    },
    /// Take a job off the schedule and stop its runs; its table, ledger and history stay
    Remove { name: String },
    /// Close a job's old windows and start its ledger afresh
    Reset(ledger::ResetArgs),
    /// End reruns and top-ups of old windows, so that erased rows stay erased
    Seal(ledger::SealArgs),
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let json = args.json;
    let done = |name: &str, state: &str| {
        let object = serde_json::json!({ "job": name, "status": state });
        output::either(json, &object, format_args!("{name} is {state}"))
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&home.jobs().await?, json),
        Action::Show { name, version } => {
            let number = match version {
                Some(number) => number,
                None => home.job_status(&name).await?.job.version,
            };
            let version = home.version(&name, number).await?;
            output::either(json, &version, version.text.text.trim_end())
        }
        Action::Versions { name } => versions(&home, &name, json).await,
        Action::Diff { name, from, to } => {
            let difference = home.difference(&name, from, to).await?;
            let object = serde_json::json!({ "difference": difference });
            output::either(json, &object, difference.trim_end())
        }
        Action::Pause { name } => {
            home.pause(&name).await?;
            done(&name, "paused")
        }
        Action::Resume { name, skip_missed } => {
            if skip_missed {
                home.skip_missed(&name).await?;
            }
            home.resume(&name).await?;
            done(&name, "resumed")
        }
        Action::Rollback { name, to } => {
            super::publish::print(&home.roll_back(&name, to).await?, "is now at", json)
        }
        Action::Remove { name } => {
            home.remove(&name).await?;
            done(&name, "removed")
        }
        Action::Reset(args) => ledger::reset(args, json, context).await,
        Action::Seal(args) => ledger::seal(args, json, context).await,
    }
}

fn list(jobs: &[JobStatus], json: bool) -> Result<()> {
    if json {
        return jobs.iter().try_for_each(output::json);
    }
    if jobs.is_empty() {
        eprintln!("No job is published. Publish one with `kakehi publish JOB`.");
        return Ok(());
    }
    let rows = jobs.iter().map(|JobStatus { job, last_run, .. }| {
        let time = |time| listing::time(time, &job.outline.timezone);
        [
            job.name.clone(),
            job.version.to_string(),
            job.outline.schedule.clone(),
            time(job.loaded_until),
            job.missing.to_string(),
            or_dash(last_run.as_ref().map(|run| run.status)),
            if job.paused {
                "paused".to_owned()
            } else {
                time(job.next_at)
            },
        ]
    });
    let header = [
        "JOB",
        "VERSION",
        "SCHEDULE",
        "LOADED UNTIL",
        "MISSING",
        "LAST RUN",
        "NEXT RUN",
    ];
    listing::print(header, rows.collect())
}

async fn versions(home: &Home, name: &str, json: bool) -> Result<()> {
    let versions = home.versions(name).await?;
    if json {
        return versions.iter().try_for_each(output::json);
    }
    // A removed job has versions, and none is current.
    let job = home.job_status(name).await.ok().map(|status| status.job);
    let (current, zone) = job
        .map(|job| (job.version, job.outline.timezone))
        .unwrap_or_default();
    let rows = versions.into_iter().map(|version| {
        let mark = if version.number == current {
            " (current)"
        } else {
            ""
        };
        let published = listing::time(Some(version.created_at), &zone);
        [
            format!("{}{mark}", version.number),
            published,
            version.author,
            version.note,
        ]
    });
    listing::print(["VERSION", "PUBLISHED", "AUTHOR", "NOTE"], rows.collect())
}
