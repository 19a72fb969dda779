use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use wait4::Wait4;

use crate::shell::spell;

/// What a run cost.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Measured {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Resident memory, in millions of bytes.
    pub peak_mb: f64,
    #[serde(skip)]
    pub stdout: String,
}

/// Runs a command from its start to its exit, which must be with 0.
pub fn measure(command: &mut Command) -> Result<Measured> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command
        .stdout(Stdio::from(stdout.try_clone()?))
        .stderr(Stdio::from(stderr.try_clone()?));
    let start = Instant::now();
    let child = command.spawn();
    let end = child
        .with_context(|| format!("starting `{}`", spell(command)))?
        .wait4()?;
    let seconds = start.elapsed().as_secs_f64();

    let [stdout, stderr] = [&mut stdout, &mut stderr].map(|file| {
        let mut text = String::new();
        file.rewind()
            .and_then(|()| file.read_to_string(&mut text))
            .map(|_| text)
    });
    let (status, stdout) = (end.status, stdout?);
    ensure!(
        status.success(),
        "`{}` ended with {status}:\n{stdout}{}",
        spell(command),
        stderr?
    );
    Ok(Measured {
        seconds,
        cpu_seconds: (end.rusage.utime + end.rusage.stime).as_secs_f64(),
        peak_mb: end.rusage.maxrss as f64 / 1e6,
        stdout,
    })
}

/// Seconds, to three digits or to the hundredth.
pub fn seconds(value: f64) -> String {
    format!("{value:.*}", if value < 10.0 { 2 } else { 1 })
}
