//! One module for each command.

mod dirty;
#[allow(dead_code)]
mod ledger;
mod shards;
mod sync;
mod verify;

use clap::Subcommand;
use kakehi_service::Result;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Loads one window of a topic into a table partition
    Sync(sync::Args),
    /// Recounts a window in Kafka, and compares it with the table and the dirty store
    Verify(verify::Args),
    /// Shows, replays or deletes rejected records
    Dirty(dirty::Args),
    /// Cuts a sync into shards, for a cluster engine
    Plan(shards::PlanArgs),
    /// Loads one shard of a plan
    Work(shards::WorkArgs),
    /// Makes the shards of a plan visible
    Commit(shards::CommitArgs),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Sync(args) => sync::run(args, context).await,
            Self::Verify(args) => verify::run(args, context).await,
            Self::Dirty(args) => dirty::run(args, context).await,
            Self::Plan(args) => shards::plan(args, context).await,
            Self::Work(args) => shards::work(args, context).await,
            Self::Commit(args) => shards::commit(args, context).await,
        }
    }

    /// Servers log each event as a JSON line; other commands log only warnings, as text.
    pub fn is_server(&self) -> bool {
        false
    }
}
