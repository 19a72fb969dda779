//! Arguments that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use kakehi_job::{Job, JobFile, Parameters, parse_parameters};
use kakehi_service::{Home, JobVersion, Result, SyncOptions};

/// A job file and the values of its parameters.
#[derive(clap::Args)]
pub struct JobArgs {
    /// A TOML job, or a DataWorks or DataX JSON job
    #[arg(value_name = "JOB")]
    pub job: PathBuf,

    /// A parameter's value: name=value, or DataX's "-Da=1 -Db=2"
    #[arg(
        short,
        long = "param",
        value_name = "NAME=VALUE",
        allow_hyphen_values = true
    )]
    pub parameters: Vec<String>,
}

/// One run of a job.
#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub job: JobArgs,

    /// The scheduled time that parameters are computed from: 14 digits or ISO 8601
    #[arg(long, value_name = "TIME")]
    pub at: Option<String>,
}

/// For commands that take the job's lock.
#[derive(clap::Args)]
pub struct LedgerArgs {
    /// Go on where Kafka no longer has records that are needed
    #[arg(long)]
    pub accept_data_loss: bool,

    /// How long to wait for another run of the job to end
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = kakehi_job::duration::parse)]
    pub wait: Duration,
}

impl JobArgs {
    pub fn read(&self, home: &Home) -> Result<(JobFile, Parameters)> {
        Ok((
            home.job_file(&self.job)?,
            parse_parameters(&self.parameters)?,
        ))
    }

    /// The file or, where there is none, the published job of that name.
    pub async fn find(&self, home: &Home) -> Result<JobVersion> {
        home.find_job(&self.job, &parse_parameters(&self.parameters)?)
            .await
    }

    /// As [`Self::find`], but a file is taken as it stands, and needs no state.
    pub async fn read_or_find(&self, home: &Home) -> Result<(JobFile, Parameters)> {
        if self.job.exists() && !self.job.is_dir() {
            return self.read(home);
        }
        let published = self.find(home).await?;
        Ok((published.file, published.text.parameters))
    }

    /// The job for no one window.
    pub async fn definition(&self, home: &Home) -> Result<(JobFile, Job)> {
        let (file, parameters) = self.read_or_find(home).await?;
        let job = file.definition(&parameters)?;
        Ok((file, job))
    }
}

impl RunArgs {
    pub fn resolve(&self, home: &Home) -> Result<Job> {
        self.apply(self.job.read(home)?)
    }

    /// The job, which may also be a published one, for this run's window.
    pub async fn resolve_or_find(&self, home: &Home) -> Result<Job> {
        self.apply(self.job.read_or_find(home).await?)
    }

    fn apply(&self, (file, parameters): (JobFile, Parameters)) -> Result<Job> {
        Ok(file.resolve(&parameters, self.time(&file)?)?)
    }

    /// `--at`, in the job's zone.
    pub fn time(&self, file: &JobFile) -> Result<Option<Timestamp>> {
        Ok(self.at.as_deref().map(|at| file.time(at)).transpose()?)
    }
}

impl LedgerArgs {
    pub fn options(&self) -> SyncOptions {
        SyncOptions {
            accept_data_loss: self.accept_data_loss,
            wait: self.wait,
            ..SyncOptions::default()
        }
    }
}
