//! Finding and running other programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .with_file_name("")
        .join(path)
}

pub trait Run {
    /// Runs to the end, with the output on ours. Any exit code but 0 is an error.
    fn run(&mut self) -> Result<()>;

    /// Runs to the end and returns standard output. Standard error is shown only on failure.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status();
        let status = status.with_context(|| format!("starting `{}`", spell(self)))?;
        ensure!(status.success(), "`{}` ended with {status}", spell(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("starting `{}`", spell(self)))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success(),
            "`{}` ended with {}:\n{stdout}{}",
            spell(self),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(stdout.into_owned())
    }
}

pub fn spell(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}

/// Cargo, in the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(repository(""));
    // `cargo run` describes xtask in these. Build scripts that watch them would run again at every
    // change between `cargo xtask test` and a plain `cargo build`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// Builds for release, and returns the folder that holds the result.
pub fn build_release(arguments: &[&str]) -> Result<PathBuf> {
    cargo()
        .args(["build", "--locked", "--release"])
        .args(arguments)
        .run()?;
    Ok(target_folder()?.join("release"))
}

pub fn target_folder() -> Result<PathBuf> {
    let metadata = cargo()
        .args(["metadata", "--format-version=1", "--no-deps"])
        .read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let target = metadata["target_directory"].as_str();
    Ok(target.context("cargo names no build folder")?.into())
}

/// The first of these programs that is on the `PATH`.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let places = |name| env::split_paths(&path).map(move |folder| folder.join(name));
    names.iter().flat_map(places).find(|file| file.is_file())
}

/// A program that xtask cannot fetch, and where to get it.
pub struct Tool {
    what: &'static str,
    programs: &'static [&'static str],
    install: &'static str,
}

pub const JDK: Tool = Tool {
    what: "a JDK, 17 or newer,",
    programs: &["javac"],
    install: "sudo apt-get install default-jdk-headless   (macOS: brew install openjdk)",
};

pub const MAVEN: Tool = Tool {
    what: "Maven",
    programs: &["mvn"],
    install: "sudo apt-get install maven   (macOS: brew install maven)",
};

pub const PYTHON: Tool = Tool {
    what: "Python, 3.11 or newer,",
    programs: &["python3"],
    install: "sudo apt-get install python3 python3-venv   (macOS: brew install python)",
};

pub const CHROMIUM: Tool = Tool {
    what: "Chromium",
    programs: &["chromium", "chromium-browser", "google-chrome"],
    install: "sudo apt-get install chromium   (macOS: brew install --cask chromium)",
};

pub const CURL: Tool = Tool {
    what: "curl",
    programs: &["curl"],
    install: "sudo apt-get install curl",
};

pub const CONDA: Tool = Tool {
    what: "a client for conda-forge",
    programs: &["micromamba", "mamba", "conda"],
    install: "see https://mamba.readthedocs.io   (macOS: brew install micromamba)",
};

impl Tool {
    pub fn path(&self) -> Result<PathBuf> {
        let Self { what, install, .. } = self;
        find(self.programs).with_context(|| format!("{what} is missing. To install it: {install}"))
    }

    pub fn command(&self) -> Result<Command> {
        self.path().map(Command::new)
    }
}

/// Names every missing tool at once.
pub fn require(tools: &[Tool]) -> Result<()> {
    let errors = tools.iter().filter_map(|tool| tool.path().err());
    let missing: Vec<String> = errors.map(|error| error.to_string()).collect();
    ensure!(missing.is_empty(), "{}", missing.join("\n       "));
    Ok(())
}
