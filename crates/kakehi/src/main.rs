//! The command line: arguments in, text out. What the commands do lives in the other crates.

mod arguments;
mod commands;
mod context;
mod listen;
mod listing;
mod logging;
mod memory;
mod output;
mod progress;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kakehi_service::{Error, Result};

use crate::commands::Command;
use crate::context::Context;

/// Loads time windows of a Kafka topic into table partitions, and sends records synchronously.
#[derive(Parser)]
#[command(
    name = "kakehi",
    version,
    after_help = "Start with `kakehi demo`, which needs no server.

Exit codes: 0 done, 1 the run failed or was refused, 2 the call or the job file is wrong."
)]
struct Cli {
    /// The folder that holds kakehi.toml, warehouse/ and .kakehi/ [default: the current folder]
    #[arg(long, global = true, env = "KAKEHI_HOME", value_name = "FOLDER")]
    home: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", output::printable(&error.to_string()));
            ExitCode::from(if error.is_usage() { 2 } else { 1 })
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    // A query's hash tables are what large pages are for.
    if !matches!(cli.command, Command::Sql(_)) {
        memory::keep_low();
    }
    // Two providers are linked, so rustls will not choose. An error means that one is installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    kakehi_service::follow_scheduler();
    logging::start(cli.command.is_server());
    let runtime = tokio::runtime::Runtime::new().map_err(Error::failed)?;
    let result = runtime.block_on(cli.command.run(&Context::new(cli.home)));
    // A thread that is blocked on standard input must not keep the process alive.
    runtime.shutdown_background();
    result
}
