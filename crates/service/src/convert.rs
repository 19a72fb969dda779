//! DataWorks and DataX job files to TOML.

use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use kakehi_job::{JobFile, Parameters};

use crate::{Error, Home, Result};

#[derive(Clone, Debug, Default)]
pub struct ConvertOptions {
    pub cron: Option<String>,
    pub parameters: Parameters,
    /// For jobs that name no zone.
    pub timezone: Option<TimeZone>,
}

#[derive(Debug)]
pub struct Converted {
    pub toml: String,
    /// What the user still has to do.
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct ConvertedFile {
    pub target: PathBuf,
    pub outcome: Result<Converted>,
}

impl Home {
    pub fn convert(&self, path: &Path, options: &ConvertOptions) -> Result<Converted> {
        let mut config = self.config().clone();
        config.timezone = options.timezone.clone().or(config.timezone);
        let bytes = std::fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?;
        let file = JobFile::parse(&path.display().to_string(), &bytes, &config)?
            .with_schedule(options.cron.as_deref(), &options.parameters)?;

        let variables = file.credential_variables().into_iter();
        let mut notes: Vec<String> = variables
            .map(|name| format!("a credential was left out; set {name} to it"))
            .collect();
        if file.schedule().is_some()
            && let Err(error) = file.check_tiling(&Parameters::new(), Timestamp::now())
        {
            notes.push(format!("this cannot be published yet: {}", error.message()));
        }
        let toml = file.to_toml();
        Ok(Converted { toml, notes })
    }

    /// Converts a file, or every `.json` file below a folder, keeping their layout under `out`.
    /// No file is replaced, and one job's failure does not stop the others.
    pub fn convert_files(
        &self,
        path: &Path,
        out: Option<&Path>,
        options: &ConvertOptions,
    ) -> Result<Vec<ConvertedFile>> {
        let (root, sources) = match path.is_dir() {
            true => (path, json_files(path)?),
            false => (path.parent().unwrap_or(path), vec![path.to_owned()]),
        };
        if sources.is_empty() {
            return Err(Error::usage(format!(
                "{} holds no .json file",
                path.display()
            )));
        }
        let convert = |source: &PathBuf| {
            let relative = source.strip_prefix(root).unwrap_or(source);
            let target = out.unwrap_or(root).join(relative).with_extension("toml");
            let outcome = self.convert(source, options).and_then(|converted| {
                write_new(&target, &converted.toml)
                    .map_err(|cause| Error::unwritable(&target, &cause))?;
                Ok(converted)
            });
            ConvertedFile { target, outcome }
        };
        Ok(sources.iter().map(convert).collect())
    }
}

/// Hidden files and links to folders are passed over.
fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |cause| Error::unreadable(folder, &cause);
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type().map_err(unreadable)?.is_dir() {
            files.extend(json_files(&path)?);
        } else if path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("json"))
        {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    std::fs::File::create_new(path)?.write_all(text.as_bytes())
}
