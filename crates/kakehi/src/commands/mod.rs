//! One module for each command.

use clap::Subcommand;
use kakehi_service::Result;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {}
    }

    /// Servers log each event as a JSON line; other commands log only warnings, as text.
    pub fn is_server(&self) -> bool {
        false
    }
}
