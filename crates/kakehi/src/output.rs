//! Results, on standard output.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use kakehi_service::{Error, Result};
use serde::Serialize;

/// Prints a line. A reader that has seen enough, such as `head`, is no error.
pub fn line(text: impl Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::failed(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value).map_err(Error::failed)?)
}
