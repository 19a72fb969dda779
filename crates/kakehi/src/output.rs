//! Results, on standard output.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use kakehi_service::{Error, Result};
use serde::Serialize;

/// Prints a line. A reader that has seen enough, such as `head`, is no error.
pub fn line(text: impl Display) -> Result<()> {
    bytes(format!("{text}\n").as_bytes()).map(drop)
}

/// Prints whole lines, and says whether anybody is still reading.
pub fn bytes(lines: &[u8]) -> Result<bool> {
    is_read(std::io::stdout().write_all(lines))
}

/// Whether a write to standard output still found a reader.
pub fn is_read(written: std::io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::failed(format!(
            "cannot write to standard output: {error}"
        ))),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value).map_err(Error::failed)?)
}

/// Text from records must not move a terminal's cursor or change its settings.
pub fn printable(text: &str) -> String {
    let safe = |c: char| {
        if c.is_control() && c != '\n' {
            '\u{fffd}'
        } else {
            c
        }
    };
    text.chars().map(safe).collect()
}

/// Prints `value` under `--json`, and `text` otherwise.
pub fn either(as_json: bool, value: &impl Serialize, text: impl Display) -> Result<()> {
    if as_json { json(value) } else { line(text) }
}
