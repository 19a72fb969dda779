//! `kakehi check`

use kakehi_service::{CheckOptions, Error, Result};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "No table or topic is changed.

Examples:
  kakehi check odps_first --table orders
  kakehi check events --topic orders
  kakehi check local")]
pub struct Args {
    /// A data source of kakehi.toml, or `local`
    datasource: String,

    /// Also tries what a sync does to this table
    #[arg(long)]
    table: Option<String>,

    /// Also reads a record of this topic
    #[arg(long)]
    topic: Option<String>,

    /// Prints one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let options = CheckOptions {
        table: args.table,
        topic: args.topic,
    };
    let checkup = context.home()?.check(&args.datasource, &options).await?;
    if args.json {
        output::json(&checkup)?;
    } else {
        for step in &checkup.steps {
            let verdict = if step.ok { "ok" } else { "FAILED" };
            output::line(format!("{verdict:6} {:8} {}", step.name, step.detail))?;
        }
    }
    match checkup.steps.iter().find(|step| !step.ok) {
        Some(step) => Err(Error::failed(format!(
            "the data source `{}` failed the check: {}",
            args.datasource, step.detail
        ))),
        None => Ok(()),
    }
}
