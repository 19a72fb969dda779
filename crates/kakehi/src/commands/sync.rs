//! `kakehi sync`

use std::time::Instant;

use kakehi_service::{Result, SyncOptions};

use crate::arguments::{LedgerArgs, RunArgs};
use crate::context::Context;
use crate::progress::{Style, watch};
use crate::summary;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi sync orders.toml -p startTime=20270102090000 -p endTime=20270102100000 -p partition=2027010209
  kakehi sync orders.toml --at '2027-01-02 10:15' --json")]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,

    /// Load <table>__trial instead, and touch no ledger or consumer group
    #[arg(long)]
    trial: bool,

    #[command(flatten)]
    ledger: LedgerArgs,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,

    #[arg(long, value_enum, default_value_t, value_name = "STYLE")]
    progress: Style,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let began = Instant::now();
    let options = SyncOptions {
        trial: args.trial,
        ..args.ledger.options()
    };
    let sync = async {
        let home = context.home()?;
        let mut summary = home.sync(&args.run.resolve(&home)?, &options).await?;
        summary.seconds = began.elapsed().as_secs_f64();
        Ok(summary)
    };
    summary::print(
        watch(&options.progress, args.progress, sync).await,
        args.json,
    )
}
