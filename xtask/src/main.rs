//! `cargo xtask`: what a developer needs beside `cargo build`.

mod bench;
mod cache;
mod chaos;
mod dist;
mod kafka;
mod lint;
mod rules;
mod services;
mod shell;
mod test;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fetch and start the servers, run the tests, and stop the servers
    Test(test::Args),
    /// Run Apache Kafka on loopback until Ctrl-C, for work by hand
    Kafka(kafka::Args),
    /// Check formatting, lints and types, in Rust and Python
    Lint(lint::Args),
    /// Measure kakehi beside its peers, and print the results as Markdown
    Bench(bench::Args),
    /// Kill runs and brokers and fill the disk under live producers, then count every record
    Chaos(chaos::Args),
    /// Take the ledger's rules out one at a time, and see that the model test fails each time
    Rules,
    /// Build the release archive, and run the demo from it
    Dist(dist::Args),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test(args) => test::run(&args),
        Task::Kafka(args) => kafka::run(&args),
        Task::Lint(args) => lint::run(&args),
        Task::Bench(args) => bench::run(args),
        Task::Chaos(args) => chaos::run(&args),
        Task::Rules => rules::run(),
        Task::Dist(args) => dist::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
