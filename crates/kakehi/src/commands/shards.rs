//! `kakehi plan`, `kakehi work` and `kakehi commit`

use std::path::PathBuf;
use std::time::Instant;

use kakehi_service::{PlanFiles, Result, SyncOptions};

use crate::arguments::{LedgerArgs, RunArgs};
use crate::context::Context;
use crate::output;
use crate::progress::{Style, watch};
use crate::summary::{self, count};

const EXAMPLE: &str = "Example:
  kakehi plan orders.toml --at '2027-01-02 10:15' --shards 2 --out plan.json
  kakehi work plan.json --shard 0
  kakehi work plan.json --shard 1
  kakehi commit plan.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct PlanArgs {
    #[command(flatten)]
    run: RunArgs,

    /// How many shards of even size to cut
    #[arg(long, value_name = "N")]
    shards: usize,

    /// The file to write the plan to
    #[arg(long, value_name = "PLAN")]
    out: PathBuf,

    #[command(flatten)]
    ledger: LedgerArgs,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct WorkArgs {
    #[command(flatten)]
    files: Files,

    /// The shard to load, from 0
    #[arg(long, value_name = "I")]
    shard: usize,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct CommitArgs {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    ledger: LedgerArgs,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct Files {
    /// The file that `kakehi plan` wrote
    plan: PathBuf,

    /// The folder for the shards' receipts, each named I.json [default: PLAN.receipts]
    #[arg(long, value_name = "FOLDER")]
    receipts: Option<PathBuf>,
}

impl From<Files> for PlanFiles {
    fn from(files: Files) -> Self {
        Self::new(files.plan, files.receipts)
    }
}

pub async fn plan(args: PlanArgs, context: &Context) -> Result<()> {
    let home = context.home()?;
    let job = args.run.resolve(&home)?;
    let planned = home
        .plan(&job, args.shards, &args.out, &args.ledger.options())
        .await?;
    let text = format!(
        "Planned {} in {}, in {}",
        count(planned.offsets, "offset"),
        count(planned.shards as u64, "shard"),
        args.out.display()
    );
    output::either(args.json, &planned, text)
}

pub async fn work(args: WorkArgs, context: &Context) -> Result<()> {
    let (home, files, options) = (context.home()?, args.files.into(), SyncOptions::default());
    let worked = watch(
        &options.progress,
        Style::Bar,
        home.work(&files, args.shard, &options),
    )
    .await?;
    let text = format!(
        "Staged shard {} from {}; its receipt is {}",
        worked.shard,
        count(worked.records_read, "record"),
        worked.receipt.display()
    );
    output::either(args.json, &worked, text)
}

pub async fn commit(args: CommitArgs, context: &Context) -> Result<()> {
    let began = Instant::now();
    let (home, files, options) = (context.home()?, args.files.into(), args.ledger.options());
    let mut result = watch(
        &options.progress,
        Style::None,
        home.commit(&files, &options),
    )
    .await;
    if let Ok(summary) = &mut result {
        summary.seconds = began.elapsed().as_secs_f64();
    }
    summary::print(result, args.json)
}
