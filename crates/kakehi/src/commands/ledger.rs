//! `kakehi jobs seal` and `kakehi jobs reset`

use kakehi_service::Result;

use crate::arguments::{JobArgs, LedgerArgs};
use crate::context::Context;
use crate::output;
use crate::summary::count;

#[derive(clap::Args)]
#[command(
    after_help = "Late records of sealed windows go to the dirty store. A seal cannot be undone.

Example:
  kakehi jobs seal orders.toml --before 2027-01-01T00:00"
)]
pub struct SealArgs {
    #[command(flatten)]
    job: JobArgs,

    /// Windows that start before this time are sealed
    #[arg(long, value_name = "TIME")]
    before: String,

    #[command(flatten)]
    ledger: LedgerArgs,
}

#[derive(clap::Args)]
#[command(
    after_help = "No row is changed. Use it when the state is lost, or the job changes its cycle, zone, topic or cluster.

Example:
  kakehi jobs reset orders.toml --from 2027-01-02T10:00"
)]
pub struct ResetArgs {
    #[command(flatten)]
    job: JobArgs,

    /// Windows before this time are closed [default: none are, and all are forgotten]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,

    #[command(flatten)]
    ledger: LedgerArgs,
}

pub async fn seal(args: SealArgs, json: bool, context: &Context) -> Result<()> {
    let home = context.home()?;
    let (file, job) = args.job.definition(&home).await?;
    let sealed = home
        .seal(&job, file.time(&args.before)?, &args.ledger.options())
        .await?;
    let text = format!(
        "Sealed {}: {} will not be rerun or topped up",
        job.name,
        count(sealed as u64, "loaded window")
    );
    let object = serde_json::json!({ "job": job.name, "sealed": sealed });
    output::either(json, &object, text)
}

pub async fn reset(args: ResetArgs, json: bool, context: &Context) -> Result<()> {
    let home = context.home()?;
    let (file, job) = args.job.definition(&home).await?;
    let from = args.from.map(|from| file.time(&from)).transpose()?;
    let reset = home.reset(&job, from, &args.ledger.options()).await?;
    let text = format!(
        "Reset {}: {} closed, {} forgotten",
        job.name,
        count(reset.closed as u64, "load"),
        reset.forgotten
    );
    let object = serde_json::json!({ "job": job.name, "closed": reset.closed, "forgotten": reset.forgotten });
    output::either(json, &object, text)
}
