//! One job, and the random history that it lives through.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kakehi_extract::NoSchemas;
use kakehi_job::{Config, Job, JobFile, Parameters};
use kakehi_state::Store;
use kakehi_sync::{Engine, Error, Options, Refusal, Result, Summary};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::topic::{Entry, Shard, Topic};
use crate::warehouse::{Fault, Memory};

pub const HOUR: i64 = 3_600_000;
pub const ORIGIN: i64 = 1_767_225_600_000;
const STEPS: usize = 70;

/// A Kafka partition and an offset.
pub type Id = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Rebuild,
    Append,
    Overwrite,
    /// From the frontier up to a time.
    Resume,
}

pub struct World {
    pub random: StdRng,
    pub kind: Kind,
    pub windows_per_partition: i64,
    /// Lines for `[source]` and `[destination]`.
    pub settings: (&'static str, &'static str),
    pub now: i64,
    pub topic: Arc<Topic>,
    pub memory: Memory,
    pub store: Store,
    /// The records that a check has found in the table or the dirty store.
    pub stored: BTreeSet<Id>,
    /// Committed records that Kafka has deleted and that are not excused: they must be stored, or
    /// their window must not be loaded.
    pub deleted: BTreeMap<Id, Entry>,
    /// For each Kafka partition, the lowest offset that a successful run has read from.
    pub watched_from: BTreeMap<usize, usize>,
    /// The hour before which windows are sealed, and the rows that the table had then.
    pub sealed: Option<(i64, BTreeSet<Id>)>,
    pub checks: usize,
}

impl World {
    pub async fn new(kind: Kind, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let source = ["", "", "seek = 'scan'", "max_lateness = '30m'"][random.random_range(0..4)];
        let destination = ["", "", "late = 'dirty'"][random.random_range(0..3)];
        let topic = Topic::default();
        topic.shards().extend([Shard::default(), Shard::default()]);
        Self {
            kind,
            windows_per_partition: random.random_range(1..=3),
            settings: (source, destination),
            random,
            now: ORIGIN + 4 * HOUR,
            topic: Arc::new(topic),
            memory: Memory::default(),
            store: Store::memory().await.unwrap(),
            stored: BTreeSet::new(),
            deleted: BTreeMap::new(),
            watched_from: BTreeMap::new(),
            sealed: None,
            checks: 0,
        }
    }

    pub fn partition(&self, hour: i64) -> String {
        (hour / self.windows_per_partition).to_string()
    }

    pub fn job(&self, hour: i64, accepts_dirty: bool) -> Job {
        let (start, end) = (ORIGIN + hour * HOUR, ORIGIN + (hour + 1) * HOUR);
        let (start, mode, (source, destination)) = match self.kind {
            Kind::Resume => ("'resume'".to_owned(), "append".to_owned(), ("", "")),
            kind => (
                format!("{{ epoch_ms = {start} }}"),
                format!("{kind:?}").to_lowercase(),
                self.settings,
            ),
        };
        let text = format!(
            "name = 'model'
             [source]
             brokers = '127.0.0.1:1'
             topic = 'model'
             start = {start}
             end = {{ epoch_ms = {end} }}
             {source}
             [destination]
             table = 'rows'
             partition = 'pt={}'
             mode = '{mode}'
             {destination}
             [columns]
             kafka_partition = {{ from = '__partition__', type = 'int' }}
             kafka_offset = {{ from = '__offset__', type = 'bigint' }}
             n = {{ from = '{}', type = 'bigint' }}
             [dirty]
             max_records = 'unlimited'",
            self.partition(hour),
            if accepts_dirty { "absent" } else { "n" },
        );
        let file = JobFile::parse("model.toml", text.as_bytes(), &Config::default()).unwrap();
        file.resolve(&Parameters::new(), None).unwrap()
    }

    pub fn engine(&self, accept_data_loss: bool) -> Engine {
        let now = self.now;
        Engine {
            log: self.topic.clone(),
            warehouse: Arc::new(self.memory.clone()),
            schemas: Arc::new(NoSchemas),
            clock: Arc::new(move || now),
            options: Options {
                accept_data_loss,
                ..Options::default()
            },
        }
    }

    fn hour(&mut self) -> i64 {
        let current = self.current_hour();
        match self.random.random_range(0..4) {
            0 => self.random.random_range(0..=current),
            1 => current,
            _ => current - self.random.random_range(1..=2),
        }
    }

    fn arm(&mut self) {
        let fault =
            [Fault::DieBefore, Fault::DieAfter, Fault::Expire][self.random.random_range(0..3)];
        let fault = self
            .random
            .random_bool(0.3)
            .then(|| (self.random.random_range(0..4), fault));
        let mut contents = self.memory.contents();
        contents.fault = fault;
        if self.random.random_bool(0.3) {
            contents.expire();
        }
    }

    async fn load(&mut self, job: &Job, accept: bool) -> Result<Summary> {
        let engine = self.engine(accept);
        if self.random.random_bool(0.7) {
            return engine.sync(&self.store, job).await;
        }
        let order = engine
            .plan(&self.store, job, self.random.random_range(1..5))
            .await?;
        let order: Arc<kakehi_sync::Order> = serde_json::from_value(serde_json::to_value(order)?)?;
        let mut reports = Vec::new();
        for shard in 0..order.shards.len() {
            reports.push(Some(engine.work(order.clone(), shard).await?));
        }
        engine.commit(&self.store, order, reports).await
    }

    /// `None` when the run failed for a good reason.
    pub async fn sync(&mut self, hour: i64) -> Option<Summary> {
        let job = self.job(hour, false);
        let result = match self.load(&job, false).await {
            Err(error) if names_a_loss(&error) => {
                if self.random.random_bool(0.5) {
                    return None;
                }
                self.memory.contents().fault = None;
                self.deleted.clear();
                self.load(&job, true).await
            }
            result => result,
        };
        match &result {
            Ok(summary) => self.check(&job, summary).await,
            Err(error) => assert!(
                died_on_cue(error) || self.meets_the_seal(error),
                "hour {hour}: {error}"
            ),
        }
        result.ok()
    }

    pub fn current_hour(&self) -> i64 {
        (self.now - ORIGIN) / HOUR
    }

    async fn seal(&mut self) {
        self.memory.contents().fault = None;
        let (job, hour) = (self.job(0, false), self.current_hour() - 2);
        let before = ORIGIN + hour * HOUR;
        match self.engine(false).seal(&self.store, &job, before).await {
            Ok(_) => {
                let rows = self.memory.contents().rows().into_iter();
                let rows = rows.filter(|(_, table, _)| table == "rows");
                self.sealed = Some((hour, rows.map(|(id, ..)| id).collect()));
            }
            Err(error) => assert!(names_a_loss(&error), "{error}"),
        }
    }

    fn meets_the_seal(&self, error: &Error) -> bool {
        self.sealed.is_some() && matches!(error, Error::Refused(Refusal::Sealed { .. }))
    }

    /// Under a job that was mended, so that no record is dirty any more.
    async fn replay(&mut self) {
        if self.checks == 0 {
            return;
        }
        if let Err(error) = self
            .engine(false)
            .replay(&self.store, &self.job(0, true))
            .await
        {
            assert!(died_on_cue(&error) || names_a_loss(&error), "{error}");
        }
    }

    async fn backfill(&mut self, last: i64) {
        let runs: Vec<Job> = ((last - 3).max(0)..=last)
            .map(|hour| self.job(hour, false))
            .collect();
        if let Err(error) = self
            .engine(false)
            .backfill(&self.store, &runs, |_| {})
            .await
        {
            assert!(died_on_cue(&error) || names_a_loss(&error), "{error}");
        }
    }

    pub async fn live(&mut self) {
        // The job starts on a topic that has hours of history.
        (0..12).for_each(|_| self.produce());
        self.end_transactions();
        self.rows_older_than_the_log().await;
        for _ in 0..STEPS {
            let hour = self.hour();
            self.arm();
            match self.random.random_range(0..100) {
                0..=26 => self.produce(),
                27..=36 => self.end_transactions(),
                37..=41 => self.expire(),
                42..=44 => self.compact(),
                45..=48 => {
                    self.topic.shards().push(Shard::default());
                    (0..6).for_each(|_| self.produce());
                }
                49..=53 => self.replay().await,
                54..=58 if self.kind != Kind::Resume => self.backfill(hour).await,
                59..=66 => self.mishap().await,
                67 if self.kind != Kind::Resume => self.seal().await,
                _ => drop(self.sync(hour).await),
            }
        }
        self.late_records_with_nowhere_to_go().await;
    }
}

fn died_on_cue(error: &Error) -> bool {
    error.to_string().contains("died on cue")
}

fn names_a_loss(error: &Error) -> bool {
    match error {
        Error::Unfinished { cause } => names_a_loss(cause),
        Error::Refused(refusal) => matches!(
            refusal,
            Refusal::Gone { .. }
                | Refusal::Fewer { .. }
                | Refusal::BeforeRetention { .. }
                | Refusal::NotRepeatable { .. }
        ),
        _ => false,
    }
}
