use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::Result;
use kakehi_testservers::{ClusterBuilder, s3};
use tempfile::TempDir;

use crate::cache::Cache;
use crate::services::{Postgres, S3};
use crate::shell::{CHROMIUM, CURL, JDK, MAVEN, PYTHON, Run, cargo, repository, require};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo xtask test
  cargo xtask test -p kakehi-kafka
  cargo xtask test -p kakehi -- late_record --nocapture")]
pub struct Args {
    /// Arguments for `cargo test`. With none, every test of the workspace runs
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let everything = ["--workspace".to_owned(), "--no-fail-fast".to_owned()];
    let arguments = match &args.arguments[..] {
        [] => &everything,
        chosen => chosen,
    };
    let mut test = cargo();
    with_services(test.args(["test", "--locked"]).args(arguments))
}

/// Runs `command` with the servers up, and with the variables by which `kakehi-testkit` finds them.
pub fn with_services(command: &mut Command) -> Result<()> {
    require(&[JDK, MAVEN, PYTHON, CHROMIUM, CURL])?;
    let cache = Cache::open()?;
    let (postgres, weed) = (Postgres::fetch(&cache)?, S3::fetch(&cache)?);
    command
        .envs(jar_folders(&cache)?)
        .env("KAKEHI_TEST_PYTHON", cache.python("test")?)
        .env("KAKEHI_TEST_CHROMIUM", CHROMIUM.path()?);

    eprintln!("Starting Kafka, PostgreSQL and an S3 server");
    // Whatever a test leaves behind goes with this folder.
    let scratch = TempDir::with_prefix("kakehi-")?;
    let kafka = ClusterBuilder::new(cache.jars("kafka")?)
        .jvm_option("-Xmx1g")
        .start()?;
    let (postgres, store) = (Postgres::start(&postgres)?, S3::start(&weed)?);
    command
        .env("TMPDIR", scratch.path())
        .env("KAKEHI_TEST_KAFKA", kafka.brokers())
        .env("KAKEHI_TEST_POSTGRES", &postgres.url)
        .env("KAKEHI_TEST_S3", &store.endpoint)
        .envs(s3::environment(&store.endpoint))
        .run()
}

/// `KAKEHI_TEST_NAME_JARS` for each `xtask/maven/NAME.xml`.
fn jar_folders(cache: &Cache) -> Result<Vec<(String, OsString)>> {
    let mut variables = Vec::new();
    for entry in fs::read_dir(repository("xtask/maven"))? {
        if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".xml") {
            let variable = format!("KAKEHI_TEST_{}_JARS", name.to_uppercase().replace('-', "_"));
            variables.push((variable, cache.jars(name)?.into()));
        }
    }
    Ok(variables)
}
