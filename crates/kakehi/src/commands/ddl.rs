//! `kakehi ddl`

use clap::ValueEnum;
use kakehi_service::{QueryEngine, Result};

use crate::arguments::JobArgs;
use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi ddl orders.toml --for spark
  kakehi ddl orders.toml --for athena --schema shop")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    /// The engine that is to read the table
    #[arg(long = "for", value_enum)]
    engine: Engine,

    /// The engine's schema, or database, that gets the table
    #[arg(long, default_value = "default")]
    schema: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Spark,
    Trino,
    Athena,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let (_, job) = args.job.definition(&home).await?;
    let engine = match args.engine {
        Engine::Spark => QueryEngine::Spark,
        Engine::Trino => QueryEngine::Trino,
        Engine::Athena => QueryEngine::Athena,
    };
    output::line(home.ddl(&job, engine, &args.schema).await?)
}
