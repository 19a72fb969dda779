//! Checking jobs and storing them as versions.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use std::time::Duration;

use futures::{StreamExt, stream};
use kakehi_extract::Extractor;
use kakehi_job::{Job, describe_zone, duration};
use kakehi_state::{Cursor, JobText, NewVersion, Outline};
use serde::Serialize;

use super::jobs::difference;
use super::version::{JobVersion, Occurrence};
use super::{instant, millis, now};
use crate::scheduler::check_webhooks;
use crate::{Error, Home, Result};

const CYCLES_SHOWN: usize = 3;
const CHECKS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct PublishOptions {
    pub dry_run: bool,
    pub author: String,
    pub note: String,
    /// For a new job, a TIME in its zone: the cycles scheduled from then on are run, not only
    /// those to come.
    pub from: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Publication {
    pub job: String,
    /// In a dry run, the number that it would get.
    pub version: i64,
    pub changed: bool,
    pub paused: bool,
    /// From the version that was current, as a unified diff. Empty for a new job.
    pub difference: String,
    pub schedule: String,
    pub timezone: String,
    pub next: Vec<Occurrence>,
    pub warnings: Vec<String>,
}

/// How long each topic keeps its records, by [`topic_key`]. A thousand jobs may share a few.
type Retentions = BTreeMap<String, Option<Duration>>;

impl Home {
    /// Checks every job against its topic and table, then stores all of them or none.
    pub async fn publish(
        &self,
        texts: &[JobText],
        options: &PublishOptions,
    ) -> Result<Vec<Publication>> {
        let now = now();
        let parsed = texts.iter().map(|text| self.parse_job(text.clone(), None));
        let jobs = parsed.collect::<Result<Vec<_>>>()?;
        refuse_namesakes(&jobs)?;
        let mut retentions = Retentions::new();
        for job in &jobs {
            job.schedule()?;
            job.refuse_secrets()?;
            check_webhooks(job.file.webhooks()).map_err(|error| about(job, error))?;
            job.file.check_tiling(&job.text.parameters, instant(now)?)?;
            let definition = job.definition()?;
            let key = topic_key(&definition);
            if let Entry::Vacant(entry) = retentions.entry(key) {
                let retention = self.retention(&definition).await;
                entry.insert(retention.map_err(|error| about(job, error))?);
            }
        }

        let checks: Vec<_> = jobs
            .iter()
            .map(|job| self.check_job(job, &retentions, options, now))
            .collect();
        let mut checks = stream::iter(checks).buffered(CHECKS_AT_ONCE);
        let mut publications = Vec::new();
        while let Some(publication) = checks.next().await {
            publications.push(publication?);
        }
        if !options.dry_run {
            self.store_versions(&jobs, &mut publications, options, now)
                .await?;
        }
        Ok(publications)
    }

    /// Makes another version current: `to`, or the one before the current one. Neither the topic
    /// nor the table is asked, so that it works in an outage.
    pub async fn roll_back(&self, name: &str, to: Option<i64>) -> Result<Publication> {
        let current = self.job_record(name).await?.version;
        if to.is_none() && current == 1 {
            return Err(Error::refused(format!("{name} is at its first version")));
        }
        let number = to.unwrap_or(current - 1);
        let job = self.parse_job(self.version(name, number).await?.text, Some(number))?;
        let mut publication = self.compare(&job, now()).await?;
        publication.version = number;
        let next_at = publication.next.first().map(|cycle| cycle.at);
        self.store()
            .await?
            .use_version(name, number, next_at)
            .await?;
        Ok(publication)
    }

    /// How long the job's topic keeps a record. None when it keeps them for ever.
    pub(crate) async fn retention(&self, job: &Job) -> Result<Option<Duration>> {
        let topic = self.topic(job).await?;
        Ok(tokio::task::spawn_blocking(move || topic.retention()).await??)
    }

    async fn check_job(
        &self,
        job: &JobVersion,
        retentions: &Retentions,
        options: &PublishOptions,
        now: i64,
    ) -> Result<Publication> {
        let mut publication = self.compare(job, begins_after(job, options, now)?).await?;
        if options.from.is_some() && self.store().await?.job(job.name()).await?.is_some() {
            let advice = "--from is ignored, since the job is published already; \
                          `kakehi backfill` loads earlier windows";
            publication.warnings.push(advice.to_owned());
        }
        let Some(first) = publication.next.first() else {
            // A folder stays fit to publish when one of its jobs has run out.
            let ended = "its schedule has no cycle left before `valid_until`";
            publication.warnings.push(ended.to_owned());
            return Ok(publication);
        };
        let resolved = job.resolve(Some(first.at))?;
        self.check_table(&resolved)
            .await
            .map_err(|error| about(job, error))?;

        let retention = retentions.get(&topic_key(&resolved)).copied().flatten();
        if let Some((kept, window)) = retention.zip(first.window)
            && first.at - window.start >= millis(kept)
        {
            publication.warnings.push(format!(
                "the topic {} keeps records for {}, so a window's first records may be deleted \
                 before its run; shorten the cycle or raise retention.ms",
                resolved.source.topic,
                duration::describe(kept)
            ));
        }
        Ok(publication)
    }

    /// Whether the job's columns fit the table, or would make one.
    async fn check_table(&self, job: &Job) -> Result<()> {
        let warehouse = self.warehouse(&job.destination.datasource)?;
        let table = warehouse.open(&job.destination.table).await?;
        let (job, schema) = kakehi_sync::shape(job, table.as_deref())?;
        let schemas = self.schemas(&job)?;
        let build = move || Extractor::new(&job, &schema, schemas).map(drop);
        Ok(tokio::task::spawn_blocking(build).await??)
    }

    /// What would change if `job` became current.
    async fn compare(&self, job: &JobVersion, begins_after: i64) -> Result<Publication> {
        let store = self.store().await?;
        let record = store.job(job.name()).await?;
        let versions = store.versions(job.name()).await?;
        let is_current = |number| {
            record
                .as_ref()
                .is_some_and(|record| record.version == number)
        };
        let current = versions.iter().find(|version| is_current(version.number));
        let same = current.filter(|current| {
            current.text.has_same_lines(&job.text) && current.text.parameters == job.text.parameters
        });
        let newest = versions.first().map_or(0, |version| version.number);
        let number = job
            .version
            .or(same.map(|same| same.number))
            .unwrap_or(newest + 1);

        let fresh = Cursor {
            at: begins_after,
            until: None,
        };
        let cursor = record.as_ref().map_or(fresh, |record| record.cursor);
        let next = job.cycles_from(job.cycle_past(cursor)?).take(CYCLES_SHOWN);
        let next = next.collect::<Result<Vec<_>>>()?;

        let mut warnings = Vec::new();
        if let Some((window, until)) = next
            .first()
            .and_then(|cycle| cycle.window)
            .zip(cursor.until)
            && window.start < until
            && !job.schedule()?.allow_overlap
        {
            warnings.push(format!(
                "the next window starts before {}, up to which the old schedule has run, and will \
                 be refused where it overlaps a loaded one; `kakehi jobs reset` changes a job's \
                 cycle or zone",
                job.describe_time(until)
            ));
        }
        let outline = outline(job)?;
        Ok(Publication {
            job: job.name().to_owned(),
            version: number,
            changed: same.is_none(),
            paused: record.as_ref().is_some_and(|record| record.paused),
            difference: current
                .map(|old| difference((old.number, &old.text), (number, &job.text)))
                .unwrap_or_default(),
            schedule: outline.schedule,
            timezone: outline.timezone,
            next,
            warnings,
        })
    }

    async fn store_versions(
        &self,
        jobs: &[JobVersion],
        publications: &mut [Publication],
        options: &PublishOptions,
        now: i64,
    ) -> Result<()> {
        let mut versions = Vec::new();
        for (job, publication) in jobs.iter().zip(&*publications) {
            if publication.changed {
                versions.push(NewVersion {
                    job: job.name().to_owned(),
                    text: job.text.clone(),
                    outline: outline(job)?,
                    author: options.author.clone(),
                    note: options.note.clone(),
                    begins_after: begins_after(job, options, now)?,
                    next_at: publication.next.first().map(|cycle| cycle.at),
                });
            }
        }
        let numbers = self.store().await?.publish(&versions, now).await?;
        let changed = publications
            .iter_mut()
            .filter(|publication| publication.changed);
        for (publication, number) in changed.zip(numbers) {
            publication.version = number;
        }
        Ok(())
    }
}

/// The same for jobs that read the same topic in the same way.
pub(crate) fn topic_key(job: &Job) -> String {
    serde_json::json!([job.source.cluster, job.source.topic]).to_string()
}

fn begins_after(job: &JobVersion, options: &PublishOptions, now: i64) -> Result<i64> {
    let from = options
        .from
        .as_ref()
        .map(|from| job.file.time(from))
        .transpose()?;
    Ok(from.map_or(now, |from| from.as_millisecond() - 1))
}

fn outline(job: &JobVersion) -> Result<Outline> {
    let definition = job.definition()?;
    Ok(Outline {
        schedule: job.schedule()?.to_string(),
        timezone: describe_zone(job.file.timezone()),
        topic: definition.source.topic,
        table: definition.destination.table,
    })
}

/// Among many files, an error must say whose it is.
fn about(job: &JobVersion, error: Error) -> Error {
    error.context(format!("cannot publish {}", job.name()))
}

fn refuse_namesakes(jobs: &[JobVersion]) -> Result<()> {
    let mut files = BTreeMap::new();
    for job in jobs {
        if let Some(other) = files.insert(job.name(), &job.text.file_name) {
            return Err(Error::usage(format!(
                "{other} and {} are both named `{}`; give each a `name` of its own",
                job.text.file_name,
                job.name()
            )));
        }
    }
    Ok(())
}
