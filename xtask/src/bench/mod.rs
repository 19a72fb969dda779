//! The benchmark. `docs/performance.md` describes its method.

mod adapter;
mod features;
mod history;
mod load;
mod maxcompute;
mod measure;
mod scheduler;
mod setup;
mod shapes;
mod workload;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use self::load::Peer;
pub use self::measure::{Measured, measure};
pub use self::setup::Bench;

/// Measures something, and returns Markdown.
type Part = fn(&Bench) -> Result<String>;

/// Parts that bring a table of their own.
const SECTIONS: &[(&str, Part)] = &[
    ("adapter", adapter::run),
    ("history", history::run),
    ("maxcompute", maxcompute::run),
    ("scheduler", scheduler::run),
];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo xtask bench
  cargo xtask bench all --scale 0.1 --runs 1 --peers fetch,clickhouse,polars
  cargo xtask bench avro protobuf --peers clickhouse")]
pub struct Args {
    /// What to measure: `all`, or names from --list
    #[arg(default_value = "standard")]
    names: Vec<String>,
    /// Print the names
    #[arg(long)]
    list: bool,
    /// The size of each topic, as a fraction of 3 GB
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How often each loader runs. Its fastest run counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Whom to measure beside kakehi. With no value, nobody
    #[arg(long, value_delimiter = ',', num_args = 0.., default_value = "fetch,clickhouse,polars,spark")]
    peers: Vec<Peer>,
    /// Measure this binary, and the examples in the folder `examples` beside it, and build nothing
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Seeds the records [default: a new one]
    #[arg(long)]
    seed: Option<u32>,
    /// Use a running broker. Its topics stay, and serve later runs with the same seed and scale
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// Also measure a REST bridge that writes to the same broker, in the part `adapter`
    #[arg(long, value_name = "URL", requires = "brokers")]
    bridge: Option<String>,
    /// Only fill the topics and print kakehi's job files, for profiling by hand
    #[arg(long, requires = "brokers")]
    prepare: bool,
}

pub fn run(args: Args) -> Result<()> {
    let shapes = shapes::all();
    let parts = features::ALL.iter().chain(SECTIONS).map(|(name, _)| *name);
    let names: Vec<&str> = shapes.iter().map(|shape| shape.name).chain(parts).collect();
    if args.list {
        println!("{}", names.join("\n"));
        return Ok(());
    }
    let known = |name: &&String| *name == "all" || names.contains(&name.as_str());
    if let Some(unknown) = args.names.iter().find(|name| !known(name)) {
        bail!(
            "there is no `{unknown}`; choose from all, {}",
            names.join(", ")
        );
    }
    let chosen = |name: &str| args.names.iter().any(|own| own == name || own == "all");

    let bench = Bench::start(&args)?;
    let shapes = shapes.iter().filter(|shape| chosen(shape.name));
    if args.prepare {
        return shapes.into_iter().try_for_each(|shape| {
            println!("{}", load::Load::prepare(&bench, shape)?.job());
            Ok(())
        });
    }

    let mut report = Report::default();
    println!("{}", bench.describe());
    for shape in shapes {
        report.add(load::HEADER, shape.name, || load::row(&bench, shape));
    }
    for (name, part) in features::ALL.iter().filter(|(name, _)| chosen(name)) {
        report.add(features::HEADER, name, || part(&bench));
    }
    for (name, part) in SECTIONS.iter().filter(|(name, _)| chosen(name)) {
        report.add("", name, || Ok(format!("\n{}", part(&bench)?)));
    }
    ensure!(
        report.failed.is_empty(),
        "these failed: {}",
        report.failed.join(", ")
    );
    Ok(())
}

/// Prints results as they come, so that one failure late in a long run costs only its own row.
#[derive(Default)]
struct Report {
    header: &'static str,
    failed: Vec<&'static str>,
}

impl Report {
    fn add(
        &mut self,
        header: &'static str,
        name: &'static str,
        part: impl FnOnce() -> Result<String>,
    ) {
        if std::mem::replace(&mut self.header, header) != header && !header.is_empty() {
            println!("\n{header}");
        }
        match part() {
            Ok(markdown) => println!("{markdown}"),
            Err(error) => {
                eprintln!("{name} failed: {error:#}");
                self.failed.push(name);
            }
        }
    }
}
