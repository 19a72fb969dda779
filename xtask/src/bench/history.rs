//! How the time to open a table grows with its commits.

use std::process::Command;

use anyhow::Result;

use super::{Bench, measure};

const COMMITS: f64 = 10_000.0;

pub fn run(bench: &Bench) -> Result<String> {
    let folder = bench.folder()?;
    let commits = (COMMITS * bench.scale).ceil().to_string();
    let mut example = Command::new(bench.example("kakehi-table", "long_log")?);
    let table = measure(example.arg(folder.path()).arg(commits))?.stdout;
    Ok(format!(
        "Opening a table, by the length of its history:\n\n{table}"
    ))
}
