//! `kakehi convert`

use std::path::{Path, PathBuf};

use kakehi_job::{parse_parameter_list, parse_zone};
use kakehi_service::{ConvertOptions, Converted, Error, Result};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kakehi convert orders.json > orders.toml
  kakehi convert exported/ --out jobs/ --timezone Asia/Shanghai
  kakehi convert orders.json --cron '00 15 00 * * ?' \\
    --param 'startTime=$[yyyymmdd-1]000000 endTime=$[yyyymmdd]000000 partition=$[yyyymmdd-1]'")]
pub struct Args {
    /// A JSON job, or a folder of them
    path: PathBuf,

    /// The node's cron pattern: five fields, or six with seconds first
    #[arg(long, value_name = "PATTERN")]
    cron: Option<String>,

    /// The node's scheduling parameters, one or several to an argument
    #[arg(long, short, value_name = "NAME=VALUE")]
    param: Vec<String>,

    /// The zone of jobs that name none [default: that of kakehi.toml]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,

    /// Where to write .toml files [default: a file is printed, a folder's go beside their .json]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let home = context.home()?;
    let options = ConvertOptions {
        cron: args.cron,
        parameters: parse_parameter_list(&args.param.join(" "))?,
        timezone: args.timezone.as_deref().map(parse_zone).transpose()?,
    };
    if args.out.is_none() && !args.path.is_dir() {
        let converted = home.convert(&args.path, &options)?;
        print_notes(&args.path, &converted);
        return output::line(converted.toml.trim_end());
    }
    let files = home.convert_files(&args.path, args.out.as_deref(), &options)?;
    let mut failures = 0;
    for file in &files {
        match &file.outcome {
            Ok(converted) => {
                output::line(file.target.display())?;
                print_notes(&file.target, converted);
            }
            Err(error) => {
                eprintln!("skipped: {error}");
                failures += 1;
            }
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(Error::usage(format!(
            "{failures} of {} jobs were not converted",
            files.len()
        ))),
    }
}

fn print_notes(path: &Path, converted: &Converted) {
    for note in &converted.notes {
        eprintln!("note: {}: {note}", path.display());
    }
}
