//! One module for each command.

mod adapter;
mod backfill;
mod check;
mod completions;
mod convert;
mod ddl;
mod demo;
mod dirty;
mod init;
mod jobs;
mod ledger;
mod param;
mod preview;
mod publish;
mod runs;
mod send;
mod serve;
mod shards;
mod sql;
mod sync;
mod vacuum;
mod verify;
mod wait;

use clap::Subcommand;
use kakehi_service::Result;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Sends orders, loads them and queries them, with no server installed
    #[command(after_help = demo::HELP)]
    Demo(demo::Args),
    /// Samples a topic, and prints a job file with the columns that it found
    Init(init::Args),
    /// Shows a job's plan, its first rows and why records would be dirty; writes nothing
    Preview(preview::Args),
    /// Loads one window of a topic into a table partition
    Sync(sync::Args),
    /// Recounts a window in Kafka, and compares it with the table and the dirty store
    Verify(verify::Args),
    /// Shows, replays or deletes rejected records
    Dirty(dirty::Args),
    /// Loads every window of a span of time, in one pass over the topic
    Backfill(backfill::Args),
    /// Checks jobs and stores them as versions, for `kakehi serve` to run
    Publish(publish::Args),
    /// Runs the published jobs, and serves the console and metrics
    Serve(serve::Args),
    /// Lists, pauses and rolls back published jobs; resets and seals ledgers
    Jobs(jobs::Args),
    /// Lists, shows, stops and repeats runs
    Runs(runs::Args),
    /// Returns when a window is loaded and complete, for the jobs downstream
    Wait(wait::Args),
    /// Tries a data source's address, credentials and permissions
    Check(check::Args),
    /// Sends records, and waits for the broker's ack of each
    Send(send::Args),
    /// Serves synchronous sends over HTTP
    Adapter(adapter::Args),
    /// Turns DataWorks and DataX JSON jobs into TOML
    Convert(convert::Args),
    /// Prints the value of a scheduling expression
    Param(param::Args),
    /// Cuts a sync into shards, for a cluster engine
    Plan(shards::PlanArgs),
    /// Loads one shard of a plan
    Work(shards::WorkArgs),
    /// Makes the shards of a plan visible
    Commit(shards::CommitArgs),
    /// Queries the tables
    Sql(sql::Args),
    /// Deletes replaced files that are past the retention, and the files of runs that died
    Vacuum(vacuum::Args),
    /// Prints the statement that registers a job's Delta Lake table with another engine
    Ddl(ddl::Args),
    /// Prints a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Demo(args) => demo::run(args, context).await,
            Self::Init(args) => init::run(args, context).await,
            Self::Preview(args) => preview::run(args, context).await,
            Self::Sync(args) => sync::run(args, context).await,
            Self::Verify(args) => verify::run(args, context).await,
            Self::Dirty(args) => dirty::run(args, context).await,
            Self::Backfill(args) => backfill::run(args, context).await,
            Self::Publish(args) => publish::run(args, context).await,
            Self::Serve(args) => serve::run(args, context).await,
            Self::Jobs(args) => jobs::run(args, context).await,
            Self::Runs(args) => runs::run(args, context).await,
            Self::Wait(args) => wait::run(args, context).await,
            Self::Check(args) => check::run(args, context).await,
            Self::Send(args) => send::run(args, context).await,
            Self::Adapter(args) => adapter::run(args, context).await,
            Self::Convert(args) => convert::run(args, context).await,
            Self::Param(args) => param::run(args, context).await,
            Self::Plan(args) => shards::plan(args, context).await,
            Self::Work(args) => shards::work(args, context).await,
            Self::Commit(args) => shards::commit(args, context).await,
            Self::Sql(args) => sql::run(args, context).await,
            Self::Vacuum(args) => vacuum::run(args, context).await,
            Self::Ddl(args) => ddl::run(args, context).await,
            Self::Completions(args) => completions::run(args, context).await,
        }
    }

    /// Servers log each event as a JSON line; other commands log only warnings, as text.
    pub fn is_server(&self) -> bool {
        matches!(
            self,
            Self::Serve(_) | Self::Adapter(_) | Self::Demo(demo::Args { serve: true, .. })
        )
    }
}
