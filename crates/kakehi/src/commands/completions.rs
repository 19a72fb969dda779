//! `kakehi completions`

use clap::CommandFactory;
use clap_complete::Shell;
use kakehi_service::Result;

use crate::context::Context;
use crate::{Cli, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi completions bash > ~/.local/share/bash-completion/completions/kakehi
  kakehi completions fish > ~/.config/fish/completions/kakehi.fish")]
pub struct Args {
    shell: Shell,
}

pub async fn run(args: Args, _: &Context) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "kakehi", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end())
}
