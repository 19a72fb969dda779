//! `kakehi demo`

use jiff::Timestamp;
use kakehi_job::Window;
use kakehi_service::{Result, instant, sql};

use crate::context::Context;
use crate::{output, summary};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const ORDERS: usize = 3_000;
const QUERY: &str =
    "SELECT pt, count(*) AS orders, sum(amount) AS revenue FROM orders GROUP BY pt ORDER BY pt";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Keep orders coming, load them every minute, and serve the console
    #[arg(long)]
    pub(super) serve: bool,

    #[command(flatten, next_help_heading = "With --serve")]
    serving: super::serve::Args,
}

pub const HELP: &str =
    "It works in a new folder, kakehi-demo, and leaves a job file there to start from.

Examples:
  kakehi demo
  kakehi demo --serve";

pub async fn run(args: Args, context: &Context) -> Result<()> {
    match args.serve {
        true => serve(args.serving, context).await,
        false => tour(context).await,
    }
}

async fn serve(args: super::serve::Args, context: &Context) -> Result<()> {
    let mut demo = context.home()?.demo("1m")?;
    let end = Timestamp::now().as_millisecond() / MINUTE * MINUTE;
    let start = end - 2 * HOUR;
    demo.send_history(Window { start, end }, ORDERS).await?;
    // Five minutes are left out, to be found in the calendar and backfilled from there.
    let spans = [(start, start + HOUR), (start + HOUR + 5 * MINUTE, end)];
    demo.publish(&spans.map(|(start, end)| Window { start, end }))
        .await?;

    let folder = demo.home().path().to_owned();
    output::line(format!(
        "The demo's tables and job are in {}. Ctrl-C stops it.",
        folder.display()
    ))?;
    let context = Context::new(Some(folder));
    tokio::select! {
        served = super::serve::run(args, &context) => served,
        failed = demo.keep_sending() => failed,
    }
}

async fn tour(context: &Context) -> Result<()> {
    let mut demo = context.home()?.demo("1h")?;
    let end = Timestamp::now().as_millisecond() / HOUR * HOUR;
    let start = end - 3 * HOUR;

    output::line(format!(
        "1. Send {} of the last three hours to a stand-in for Kafka.\n   \
         Some are out of order, and one has \"free\" for its amount.",
        summary::count(ORDERS as u64, "order")
    ))?;
    demo.send_history(Window { start, end }, ORDERS).await?;

    output::line("\n2. Load each hour into its own partition, as `kakehi sync orders.toml` does.")?;
    for hour in 1..=3 {
        if hour == 3 {
            output::line(
                "\n   An order of the first hour turns up only now. The next run puts it there.",
            )?;
            demo.send_order(start + 30 * MINUTE).await?;
        }
        let loaded = demo.load(instant(start + hour * HOUR)?).await?;
        output::line(format!("\n{}", summary::describe(&loaded)))?;
    }

    output::line(format!("\n3. Query the table.\n\n{QUERY}"))?;
    let rows = demo.home().sql(QUERY, None, None).await?;
    super::sql::print(rows, sql::Format::Table).await?;

    let folder = demo.home().path().display();
    output::line(format!(
        "\nThe tables are in {folder}, with orders.toml, a job to start from. There, try:\n  \
         kakehi sql \"SELECT * FROM orders LIMIT 5\"\n  \
         kakehi dirty list orders.toml"
    ))
}
