//! Listing and steering published jobs.

use std::collections::HashMap;

use kakehi_job::did_you_mean;
use kakehi_state::{JobRecord, JobText, Run, Version};
use serde::Serialize;

use super::now;
use crate::{Error, Home, Result};

#[derive(Clone, Debug, Serialize)]
pub struct JobStatus {
    #[serde(flatten)]
    pub job: JobRecord,
    /// How far the newest loaded window's end lies behind the clock.
    pub freshness_seconds: Option<i64>,
    pub last_run: Option<Run>,
}

impl Home {
    pub async fn jobs(&self) -> Result<Vec<JobStatus>> {
        self.with_last_runs(self.store().await?.jobs().await?).await
    }

    pub async fn job_status(&self, name: &str) -> Result<JobStatus> {
        let record = self.job_record(name).await?;
        Ok(self.with_last_runs(vec![record]).await?.remove(0))
    }

    /// No scheduled run starts until it is resumed. One that is under way goes on.
    pub async fn pause(&self, name: &str) -> Result<()> {
        self.job_record(name).await?;
        Ok(self.store().await?.set_paused(name, true).await?)
    }

    /// The cycles that came due during the pause are caught up.
    pub async fn resume(&self, name: &str) -> Result<()> {
        self.job_record(name).await?;
        Ok(self.store().await?.set_paused(name, false).await?)
    }

    /// Gives up the cycles that are due and not yet queued.
    pub async fn skip_missed(&self, name: &str) -> Result<()> {
        let now = now();
        let next = self.published(name).await?.cycle_after(now)?;
        let next_at = next.map(|cycle| cycle.at);
        Ok(self.store().await?.skip_to(name, now, next_at).await?)
    }

    /// Takes the job off the schedule and stops its runs. Its table, ledger and history stay.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.job_record(name).await?;
        Ok(self.store().await?.remove_job(name, now()).await?)
    }

    /// The newest first. A removed job keeps its versions.
    pub async fn versions(&self, name: &str) -> Result<Vec<Version>> {
        let versions = self.store().await?.versions(name).await?;
        if versions.is_empty() {
            return Err(self.unknown_job(name).await?);
        }
        Ok(versions)
    }

    pub async fn version(&self, name: &str, number: i64) -> Result<Version> {
        if let Some(version) = self.store().await?.version(name, number).await? {
            return Ok(version);
        }
        let count = self.versions(name).await?.len();
        Err(Error::usage(format!(
            "{name} has no version {number}; its newest is {count}"
        )))
    }

    /// A unified diff.
    pub async fn difference(&self, name: &str, from: i64, to: i64) -> Result<String> {
        let (old, new) = (
            self.version(name, from).await?,
            self.version(name, to).await?,
        );
        Ok(difference((from, &old.text), (to, &new.text)))
    }

    pub(crate) async fn job_record(&self, name: &str) -> Result<JobRecord> {
        match self.store().await?.job(name).await? {
            Some(record) => Ok(record),
            None => Err(self.unknown_job(name).await?),
        }
    }

    async fn unknown_job(&self, name: &str) -> Result<Error> {
        let store = self.store().await?;
        let jobs = store.jobs().await?;
        let advice = did_you_mean(name, jobs.iter().map(|job| job.name.as_str()))
            .unwrap_or_else(|| "`kakehi jobs` lists those that are".to_owned());
        Ok(Error::usage(format!(
            "no job named `{name}` is published in {}; {advice}",
            store.location()
        )))
    }

    async fn with_last_runs(&self, jobs: Vec<JobRecord>) -> Result<Vec<JobStatus>> {
        let runs = self.store().await?.last_runs().await?;
        let mut runs: HashMap<_, _> = runs.into_iter().map(|run| (run.job.clone(), run)).collect();
        let now = now();
        let status = |job: JobRecord| JobStatus {
            freshness_seconds: job.loaded_until.map(|until| (now - until).max(0) / 1000),
            last_run: runs.remove(&job.name),
            job,
        };
        Ok(jobs.into_iter().map(status).collect())
    }
}

/// Between two numbered texts, with their parameters as lines at the end.
pub(super) fn difference(old: (i64, &JobText), new: (i64, &JobText)) -> String {
    let lines = |job: &JobText| {
        let text = job.text.lines().map(|line| format!("{line}\n"));
        let parameters = job.parameters.iter();
        let parameters = parameters.map(|(name, value)| format!("-p {name}={value}\n"));
        text.chain(parameters).collect::<String>()
    };
    similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(lines(old.1), lines(new.1))
        .unified_diff()
        .header(&format!("version {}", old.0), &format!("version {}", new.0))
        .to_string()
}
