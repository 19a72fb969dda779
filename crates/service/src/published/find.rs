//! Where a job's text comes from: a file, a folder of files, or the state.

use std::path::{Path, PathBuf};

use kakehi_job::{JobFile, Parameters};
use kakehi_state::JobText;

use super::JobVersion;
use crate::scheduler::handed_job;
use crate::{Error, Home, Result};

impl Home {
    pub fn parse_job(&self, text: JobText, version: Option<i64>) -> Result<JobVersion> {
        let file = JobFile::parse(&text.file_name, text.text.as_bytes(), self.config())?;
        Ok(JobVersion {
            version,
            text,
            file,
        })
    }

    /// Reads job files, and the `.toml` and `.json` files in folders but for `kakehi.toml`.
    pub fn read_jobs(&self, paths: &[PathBuf], parameters: &Parameters) -> Result<Vec<JobText>> {
        let mut texts = Vec::new();
        for path in paths {
            for file in job_files(path)? {
                texts.push(self.read_job(&file, parameters)?.text);
            }
        }
        Ok(texts)
    }

    fn read_job(&self, path: &Path, parameters: &Parameters) -> Result<JobVersion> {
        let file = self.job_file(path)?;
        let text = JobText {
            file_name: path.display().to_string(),
            text: file.text().to_owned(),
            parameters: parameters.clone(),
        };
        Ok(JobVersion {
            version: None,
            text,
            file,
        })
    }

    /// The current version of a published job.
    pub async fn published(&self, name: &str) -> Result<JobVersion> {
        let number = self.job_record(name).await?.version;
        let version = self.version(name, number).await?;
        self.parse_job(version.text, Some(number))
    }

    /// The job that a command's argument means: a file or else a published name. A file that is
    /// the published text counts as that version, and has its parameters.
    pub async fn find_job(&self, argument: &Path, parameters: &Parameters) -> Result<JobVersion> {
        let name = argument.to_string_lossy();
        let is_name = handed_job().is_none()
            && !argument.is_file()
            && (argument.extension().is_none() || self.store().await?.job(&name).await?.is_some());
        let mut job = match is_name {
            true => self.published(&name).await?,
            false => self.read_job(argument, &Parameters::new())?,
        };
        let store = self.store().await?;
        if let (None, Some(record)) = (job.version, store.job(job.name()).await?) {
            let current = self.version(job.name(), record.version).await?.text;
            if current.has_same_lines(&job.text) {
                (job.version, job.text) = (Some(record.version), current);
            }
        }
        for (name, value) in parameters {
            if job
                .text
                .parameters
                .insert(name.clone(), value.clone())
                .as_ref()
                != Some(value)
            {
                job.version = None;
            }
        }
        Ok(job)
    }
}

fn job_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let unreadable = |cause| Error::unreadable(path, &cause);
    let mut files = Vec::new();
    for entry in std::fs::read_dir(path).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_job = name.ends_with(".toml") || name.ends_with(".json");
        if is_job && name != "kakehi.toml" && !name.starts_with('.') {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        let path = path.display();
        return Err(Error::usage(format!("{path} holds no .toml or .json job")));
    }
    files.sort();
    Ok(files)
}
