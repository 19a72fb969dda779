use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::shell::{Run, build_release, repository};

/// What the archive takes from the checkout.
const CONTENTS: [&str; 5] = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "examples"];

/// Each shell, and the name under which it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "kakehi"),
    ("zsh", "_kakehi"),
    ("fish", "kakehi.fish"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Pack this binary, and build nothing
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// The folder for the archive [default: the binary's]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = match &args.binary {
        Some(path) => std::path::absolute(path)?,
        None => build_release(&["--package", "kakehi"])?.join("kakehi"),
    };
    let name = format!("kakehi-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let out = args
        .out
        .clone()
        .unwrap_or_else(|| binary.with_file_name(""));
    let archive = out.join(format!("{name}.tar.gz"));

    let staging = TempDir::new()?;
    stage(&binary, &staging.path().join(&name))?;
    fs::create_dir_all(&out)?;
    tar("-czf", &archive, staging.path())
        .args(["--exclude=__pycache__", "--owner=0", "--group=0", &name])
        .run()?;

    eprintln!("Running the demo from the archive");
    let elsewhere = TempDir::new()?;
    tar("-xzf", &archive, elsewhere.path()).run()?;
    Command::new(elsewhere.path().join(name).join("kakehi"))
        .arg("demo")
        .current_dir(elsewhere.path())
        .env_clear()
        .read()?;
    println!("{}", archive.display());
    Ok(())
}

fn stage(binary: &Path, folder: &Path) -> Result<()> {
    let completions = folder.join("completions");
    fs::create_dir_all(&completions)?;
    Command::new("strip")
        .arg("-o")
        .arg(folder.join("kakehi"))
        .arg(binary)
        .run()?;
    Command::new("cp")
        .arg("-R")
        .args(CONTENTS.map(repository))
        .arg(folder)
        .run()?;
    for (shell, file) in COMPLETIONS {
        let script = Command::new(binary).args(["completions", shell]).read()?;
        fs::write(completions.join(file), script)?;
    }
    Ok(())
}

fn tar(mode: &str, archive: &Path, folder: &Path) -> Command {
    let mut command = Command::new("tar");
    command.arg(mode).arg(archive).arg("-C").arg(folder);
    command
}
