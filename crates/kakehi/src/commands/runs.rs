//! `kakehi runs`

use std::collections::HashMap;

use clap::Subcommand;
use kakehi_service::{Home, Result, Run, RunDetail, RunFilter, RunStatus};

use crate::context::Context;
use crate::listing::{self, or_dash};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi runs list orders --status failed
  kakehi runs show 42
  kakehi runs rerun 42
  kakehi runs start orders --at 2027-01-02T10:15

A run that is queued here is made by `kakehi serve`.")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Print JSON, one object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// The newest runs (the default)
    List {
        /// Only this job's
        name: Option<String>,
        /// queued, running, succeeded, failed or stopped
        #[arg(long)]
        status: Option<RunStatus>,
        /// Only runs with a lower id
        #[arg(long, value_name = "ID")]
        before: Option<i64>,
        #[arg(long, value_name = "N", default_value_t = RunFilter::default().limit)]
        limit: u32,
    },
    /// A run's version, parameters, summary and log
    Show { id: i64 },
    /// Stop a run that is queued or under way; it is not tried again
    Stop { id: i64 },
    /// Queue a run's window again
    Rerun { id: i64 },
    /// Queue one cycle of a published job
    Start {
        name: String,
        /// The cycle's scheduled time
        #[arg(long, value_name = "TIME")]
        at: String,
    },
    /// Give up a failed run's window, so that it no longer counts as missing or holds others back
    Dismiss { id: i64 },
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let json = args.json;
    let (id, news) = match args.action {
        None => return list(&home, &RunFilter::default(), json).await,
        Some(Action::List {
            name,
            status,
            before,
            limit,
        }) => {
            return list(
                &home,
                &RunFilter {
                    job: name,
                    status,
                    before,
                    limit,
                },
                json,
            )
            .await;
        }
        Some(Action::Show { id }) => return show(&home, id, json).await,
        Some(Action::Stop { id }) => {
            home.stop_run(id).await?;
            (id, "is told to stop")
        }
        Some(Action::Rerun { id }) => (home.rerun(id).await?, "is queued"),
        Some(Action::Start { name, at }) => {
            let at = home.published(&name).await?.file.time(&at)?;
            (home.start_run(&name, at).await?, "is queued")
        }
        Some(Action::Dismiss { id }) => {
            home.dismiss_run(id).await?;
            (id, "is dismissed")
        }
    };
    output::either(json, &home.run(id).await?.run, format!("run {id} {news}"))
}

async fn list(home: &Home, filter: &RunFilter, json: bool) -> Result<()> {
    let runs = home.runs(filter).await?;
    match json {
        true => runs.iter().try_for_each(output::json),
        false => table(home, &runs).await,
    }
}

async fn table(home: &Home, runs: &[Run]) -> Result<()> {
    let jobs = home.jobs().await?.into_iter().map(|status| status.job);
    let zones: HashMap<_, _> = jobs.map(|job| (job.name, job.outline.timezone)).collect();
    let rows = runs.iter().map(|run| {
        let time = |time| listing::time(time, zones.get(&run.job).map_or("UTC", String::as_str));
        let count = |count| or_dash((run.status == RunStatus::Succeeded).then_some(count));
        let took = run.started_at.zip(run.finished_at);
        [
            run.id.to_string(),
            run.job.clone(),
            or_dash(run.version),
            run.kind.to_string(),
            time(run.window.map(|window| window.start).or(run.scheduled_at)),
            run.status.to_string(),
            run.attempts.to_string(),
            count(run.tally.rows),
            count(run.tally.dirty),
            count(run.tally.late),
            or_dash(took.map(|(start, end)| format!("{:.1}", (end - start) as f64 / 1000.0))),
        ]
    });
    let header = [
        "RUN", "JOB", "VERSION", "KIND", "WINDOW", "STATUS", "TRIES", "ROWS", "DIRTY", "LATE",
        "SECONDS",
    ];
    listing::print(header, rows.collect())
}

async fn show(home: &Home, id: i64, json: bool) -> Result<()> {
    let detail = home.run(id).await?;
    if json {
        return output::json(&detail);
    }
    let RunDetail {
        run,
        summary,
        progress,
        log,
        ..
    } = detail;
    table(home, std::slice::from_ref(&run)).await?;
    let parameters = run
        .parameters
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"));
    let progress = progress.filter(|_| run.status == RunStatus::Running);
    let sections = [
        ("Parameters", parameters.collect()),
        ("Error", run.error.unwrap_or_default()),
        (
            "Progress",
            progress
                .map(|progress| progress.to_string())
                .unwrap_or_default(),
        ),
        (
            "Summary",
            summary
                .map(|summary| summary.to_string())
                .unwrap_or_default(),
        ),
        ("Log", log),
    ];
    for (title, text) in sections.iter().filter(|(_, text)| !text.is_empty()) {
        output::line(format_args!(
            "\n{title}:\n{}",
            output::printable(text.trim_end())
        ))?;
    }
    Ok(())
}
