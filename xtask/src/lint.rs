use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::cache::Cache;
use crate::shell::{Run, cargo, repository};

/// Where our Python is.
const FOLDERS: [&str; 3] = ["crates", "examples", "xtask"];

#[derive(clap::Args)]
pub struct Args {
    /// Check only the Python, which needs no build
    #[arg(long)]
    python: bool,
}

pub fn run(args: &Args) -> Result<()> {
    check_python()?;
    if args.python {
        return Ok(());
    }
    cargo().args(["fmt", "--all", "--check"]).run()?;
    cargo()
        .args(["clippy", "--locked", "--workspace", "--all-targets"])
        .args(["--", "--deny", "warnings"])
        .run()
}

fn check_python() -> Result<()> {
    let cache = Cache::open()?;
    let python = cache.python("test")?;
    let tool = |name: &str| {
        let mut command = Command::new(&python);
        command.current_dir(repository("")).args(["-m", name]);
        command
    };
    tool("ruff").args(["check", "--no-cache"]).run()?;
    tool("ruff")
        .args(["format", "--check", "--no-cache"])
        .run()?;

    let mut groups = Vec::new();
    for folder in FOLDERS
        .map(repository)
        .iter()
        .filter(|folder| folder.exists())
    {
        scripts_by_folder(folder, &mut groups)?;
    }
    // A folder at a time: scripts import their neighbours, and names repeat between folders.
    for scripts in groups {
        tool("mypy")
            .arg("--cache-dir")
            .arg(cache.path("mypy"))
            .args(scripts)
            .run()?;
    }
    Ok(())
}

/// The Python files under `folder`, other than tests.
fn scripts_by_folder(folder: &Path, groups: &mut Vec<Vec<PathBuf>>) -> Result<()> {
    let mut scripts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("tests") {
            scripts_by_folder(&path, groups)?;
        } else if path.extension().is_some_and(|extension| extension == "py") {
            scripts.push(path);
        }
    }
    if !scripts.is_empty() {
        groups.push(scripts);
    }
    Ok(())
}
