//! `kakehi param`

use kakehi_job::{evaluate, parse_time, parse_zone};
use kakehi_service::Result;

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Examples (the single quotes keep the shell away from the $):
  kakehi param '$[yyyymmddhh24-1/24]' --at '2027-01-02 00:15'
  kakehi param '${yyyy-mm-dd}' --at 20270102001500"
)]
pub struct Args {
    /// Text with $[...], ${...} or $bizdate in it
    expression: String,

    /// The scheduled time: 14 digits or ISO 8601
    #[arg(long, value_name = "TIME")]
    at: String,

    /// The zone to compute in [default: that of kakehi.toml, else UTC]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let zone = match &args.timezone {
        Some(zone) => parse_zone(zone)?,
        None => context.home()?.config().zone(),
    };
    output::line(evaluate(
        &args.expression,
        parse_time(&args.at, &zone)?,
        &zone,
    )?)
}
