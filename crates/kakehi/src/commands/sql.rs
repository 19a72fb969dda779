//! `kakehi sql`

use clap::ValueEnum;
use futures::TryStreamExt;
use kakehi_service::{Result, sql};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi sql \"SELECT * FROM orders WHERE pt = '2027010209' LIMIT 20\"
  kakehi sql \"SELECT pt, count(*) FROM orders GROUP BY pt\" --format csv
  kakehi sql \"SHOW TABLES\" --datasource lake")]
pub struct Args {
    /// One statement. On MaxCompute it runs there
    #[arg(allow_hyphen_values = true)]
    query: String,

    /// A data source of kakehi.toml [default: local]
    #[arg(long, value_name = "NAME")]
    datasource: Option<String>,

    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    /// One object a line
    Json,
    /// CSV in which no text can be taken for a formula
    Spreadsheet,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let rows = home.sql(&args.query, args.datasource.as_deref(), None);
    let format = match args.format {
        Format::Table => sql::Format::Table,
        Format::Csv => sql::Format::Csv,
        Format::Json => sql::Format::Json,
        Format::Spreadsheet => sql::Format::Spreadsheet,
    };
    print(rows.await?, format).await
}

pub(super) async fn print(rows: sql::Rows, format: sql::Format) -> Result<()> {
    let mut pieces = rows.render(format);
    while let Some(piece) = pieces.try_next().await? {
        if !output::bytes(&piece)? {
            break;
        }
    }
    Ok(())
}
