//! `kakehi preview`

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::util::pretty::pretty_format_batches;
use kakehi_job::{ErrorKind, Job, Mode};
use kakehi_service::{Error, Preview, PreviewOptions, Result};

use crate::arguments::RunArgs;
use crate::context::Context;
use crate::output;

/// How many characters of a value are shown.
const CELL_WIDTH: usize = 32;
/// Rows stand side by side, so that a job of any width fits a terminal.
const DEFAULT_ROWS: usize = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Without its parameters, a job is tried on the topic's newest records.

Examples:
  kakehi preview orders.toml
  kakehi preview orders.toml --at '2027-01-02 10:15' --rows 20 --json"
)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,

    /// How many rows, and how many dirty records, to show
    #[arg(long, value_name = "N", default_value_t = DEFAULT_ROWS)]
    rows: usize,

    /// How many records to convert
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    sample: u32,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let (file, parameters) = args.run.job.read(&home)?;
    let at = args.run.time(&file)?;
    let (job, newest) = match file.resolve(&parameters, at) {
        Err(error) if error.kind() == ErrorKind::MissingParameter => {
            (file.definition(&parameters)?, true)
        }
        resolved => (resolved?, false),
    };
    let options = PreviewOptions {
        records: args.sample as usize,
        rows: args.rows,
        newest,
    };
    let preview = home.preview(&job, options).await?;
    if args.json {
        return output::json(&preview);
    }
    let text = [plan(&preview, &job), table(&preview)?, findings(&preview)].join("\n\n");
    output::line(output::printable(&text))
}

fn plan(preview: &Preview, job: &Job) -> String {
    let source = match &preview.ranges {
        None => "its newest records, since no window is given".to_owned(),
        Some(ranges) => {
            let window = preview.window.map(|it| it.describe(&job.timezone) + ", ");
            format!(
                "{}about {} records in {} partitions",
                window.unwrap_or_default(),
                ranges.values().map(|range| range.len()).sum::<u64>(),
                ranges.len()
            )
        }
    };
    let partition = preview.partition.as_ref().map(|it| format!(", {it}"));
    let mode = match preview.mode {
        Mode::Rebuild => "rebuild",
        Mode::Append => "append",
        Mode::Overwrite => "overwrite",
    };
    format!(
        "From  {}: {source}\nInto  {} ({}) in {}{}, mode {mode}",
        preview.topic,
        preview.table,
        if preview.table_exists {
            "exists"
        } else {
            "new"
        },
        preview.location,
        partition.unwrap_or_default(),
    )
}

/// A line for each column, with the first rows to its right.
fn table(preview: &Preview) -> Result<String> {
    let each = |cell: &dyn Fn(usize) -> String| -> ArrayRef {
        let cells = (0..preview.columns.len()).map(cell);
        Arc::new(StringArray::from_iter_values(cells))
    };
    let column = |at: usize| &preview.columns[at];
    let name = |at| column(at).name.clone() + if column(at).added { " (new)" } else { "" };
    let from = |at| {
        column(at)
            .from
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    let mut columns = vec![
        ("column".to_owned(), each(&name)),
        (
            "type".to_owned(),
            each(&|at| shorten(&column(at).column_type.to_string())),
        ),
        ("from".to_owned(), each(&from)),
    ];
    for (number, row) in (1..).zip(&preview.rows) {
        let cell = |at: usize| shorten(row[at].as_deref().unwrap_or("NULL"));
        columns.push((format!("row {number}"), each(&cell)));
    }
    RecordBatch::try_from_iter(columns)
        .and_then(|batch| Ok(pretty_format_batches(&[batch])?.to_string()))
        .map_err(Error::failed)
}

fn shorten(text: &str) -> String {
    let text = text.replace('\n', r"\n");
    match text.char_indices().nth(CELL_WIDTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn findings(preview: &Preview) -> String {
    let counts = &preview.counts;
    let mut lines = vec![format!(
        "Tried {} records: {} rows, {} filtered, {} dirty. Nothing was written.",
        counts.records, counts.rows, counts.filtered, counts.dirty
    )];
    for dirty in &preview.dirty {
        let (topic, partition, offset) = (&preview.topic, dirty.partition, dirty.offset);
        lines.push(format!(
            "  {topic}[{partition}] at offset {offset}: {}",
            dirty.reason
        ));
    }
    for (heading, names) in [
        ("Paths that matched nothing", &preview.unmatched_paths),
        ("Fields that are not mapped", &preview.unmapped_fields),
    ] {
        if !names.is_empty() {
            lines.push(format!("{heading}: {}", names.join(", ")));
        }
    }
    lines.join("\n")
}
