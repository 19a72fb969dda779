//! Proves that the model test guards each rule of the ledger, by taking the rules out one at a time.
//!
//! A copy of the engine gets a switch at every rule, so that one build serves for all of them.

mod list;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use self::list::{RULES, Rule};
use crate::shell::{Run, cargo, repository, target_folder};

const SWITCH: &str = "KAKEHI_RULE_OFF";

pub fn run() -> Result<()> {
    let copy = TempDir::with_prefix("kakehi-rules-")?;
    let model = build_with_switches(copy.path())?;
    ensure!(passes_without(&model, "")?, "the model test fails as it is");
    let mut missed = 0;
    for rule in RULES {
        let passes = passes_without(&model, rule.name)?;
        let verdict = if passes { "MISSED" } else { "caught" };
        println!("{verdict}  {}", rule.name);
        missed += usize::from(passes);
    }
    ensure!(missed == 0, "the model test misses {missed} of the rules");
    println!(
        "The model test fails without each of {} rules.",
        RULES.len()
    );
    Ok(())
}

/// Stops at the first test that fails.
fn passes_without(model: &Path, rule: &str) -> Result<bool> {
    let mut test = Command::new(model)
        .env(SWITCH, rule)
        .stdout(Stdio::piped())
        .spawn()?;
    let output = test.stdout.take().context("the test has no output")?;
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    if lines.any(|line| line.ends_with("FAILED")) {
        test.kill()?;
    }
    Ok(test.wait()?.success())
}

/// Returns the model test's program.
fn build_with_switches(copy: &Path) -> Result<PathBuf> {
    // With their times kept, the other crates are not built again.
    Command::new("cp")
        .arg("-pR")
        .args(["Cargo.toml", "Cargo.lock", "crates", "xtask", "examples"].map(repository))
        .arg(copy)
        .run()?;
    let engine = copy.join("crates/sync");
    // Another version keeps its build apart from the real one's.
    let (real, own) = ("\nversion.workspace = true", "\nversion = \"0.0.0\"");
    replace(&engine.join("Cargo.toml"), real, own)?;
    for rule in RULES {
        let file = engine.join("src").join(rule.file);
        replace(&file, rule.code, &rule.with_switch())?;
    }
    let messages = cargo()
        .current_dir(copy)
        .env("CARGO_TARGET_DIR", target_folder()?)
        .args(["test", "--workspace", "--test=model", "--no-run"])
        .arg("--message-format=json-render-diagnostics")
        .read()?;
    let program = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    });
    program.context("cargo built no test")
}

fn replace(file: &Path, old: &str, new: &str) -> Result<()> {
    let text = fs::read_to_string(file)?;
    let place = file.display();
    ensure!(
        text.matches(old).count() == 1,
        "{place} must hold `{old}` once"
    );
    Ok(fs::write(file, text.replace(old, new))?)
}

impl Rule {
    fn with_switch(&self) -> String {
        let Self {
            name,
            code,
            without,
            ..
        } = self;
        let is_off = format!("std::env::var({SWITCH:?}).is_ok_and(|off| off == {name:?})");
        format!("(if {is_off} {{ {without} }} else {{ {code} }})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_stands_once_where_the_list_says() {
        for rule in RULES {
            let text = fs::read_to_string(repository("crates/sync/src").join(rule.file)).unwrap();
            assert_eq!(text.matches(rule.code).count(), 1, "{}", rule.name);
        }
    }
}
