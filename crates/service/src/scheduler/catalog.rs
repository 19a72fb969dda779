//! Parsed versions, kept because a version never changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kakehi_state::{JobRecord, Run};

use crate::{Error, Home, JobVersion, Result};

type Versions = HashMap<(String, i64), Arc<JobVersion>>;

pub(super) struct Catalog {
    home: Home,
    versions: Mutex<Versions>,
}

impl Catalog {
    pub(super) fn new(home: Home) -> Self {
        Self {
            home,
            versions: Mutex::default(),
        }
    }

    pub(super) async fn version(&self, name: &str, number: i64) -> Result<Arc<JobVersion>> {
        let key = (name.to_owned(), number);
        if let Some(job) = self.versions().get(&key) {
            return Ok(Arc::clone(job));
        }
        let text = self.home.version(name, number).await?.text;
        let job = Arc::new(self.home.reread()?.parse_job(text, Some(number))?);
        self.versions().insert(key, Arc::clone(&job));
        Ok(job)
    }

    /// The text that a run is made with.
    pub(super) async fn of_run(&self, run: &Run) -> Result<Arc<JobVersion>> {
        if let Some(number) = run.version {
            return self.version(&run.job, number).await;
        }
        let draft = self.home.run(run.id).await?.draft;
        let draft = draft.ok_or_else(|| Error::usage("the text of this run was not kept"))?;
        Ok(Arc::new(self.home.reread()?.parse_job(draft, None)?))
    }

    pub(super) fn keep_only(&self, jobs: &[JobRecord]) {
        let current: HashMap<_, _> = jobs.iter().map(|job| (&job.name, job.version)).collect();
        self.versions()
            .retain(|(name, number), _| current.get(name) == Some(number));
    }

    fn versions(&self) -> MutexGuard<'_, Versions> {
        self.versions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
