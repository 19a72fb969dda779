//! Random histories of disorder, lateness, transactions, retention, compaction, reruns and crashes.
//! After each run that succeeds, the promise is checked against the topic itself.
//!
//! `KAKEHI_MODEL_SEEDS=1000` runs more of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kakehi_extract::NoSchemas;
use kakehi_job::{Config, Job, JobFile, Parameters, Partition};
use kakehi_state::Store;
use kakehi_sync::{
    Engine, Error, Load, Options, Refusal, Result, Status, Summary, ledger_key, loads,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::topic::{Entry, Shard, State, Topic};
use crate::warehouse::{Fault, Memory};

const HOUR: i64 = 3_600_000;
const ORIGIN: i64 = 1_767_225_600_000;
const STEPS: usize = 70;

/// A Kafka partition and an offset.
type Id = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Rebuild,
    Append,
    Overwrite,
    /// From the frontier up to a time.
    Resume,
}

struct World {
    random: StdRng,
    kind: Kind,
    windows_per_partition: i64,
    /// Lines for `[source]` and `[destination]`.
    settings: (&'static str, &'static str),
    now: i64,
    topic: Arc<Topic>,
    memory: Memory,
    store: Store,
    /// The records that a check has found in the table or the dirty store.
    stored: BTreeSet<Id>,
    /// Committed records that Kafka has deleted and that are not excused: they must be stored, or
    /// their window must not be loaded.
    deleted: BTreeMap<Id, Entry>,
    /// For each Kafka partition, the lowest offset that a successful run has read from.
    watched_from: BTreeMap<usize, usize>,
    checks: usize,
}

impl World {
    async fn new(kind: Kind, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let source = ["", "", "seek = 'scan'", "max_lateness = '30m'"][random.random_range(0..4)];
        let destination = ["", "", "late = 'dirty'"][random.random_range(0..3)];
        let topic = Topic::default();
        topic
            .0
            .lock()
            .unwrap()
            .extend([Shard::default(), Shard::default()]);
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
            checks: 0,
        }
    }

    fn partition(&self, hour: i64) -> String {
        (hour / self.windows_per_partition).to_string()
    }

    fn job(&self, hour: i64, accepts_dirty: bool) -> Job {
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

    fn engine(&self, accept_data_loss: bool) -> Engine {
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

    fn produce(&mut self) {
        let mut shards = self.topic.0.lock().unwrap();
        for _ in 0..self.random.random_range(1..30) {
            self.now += self.random.random_range(0..3 * 60_000);
            let time = match self.random.random_range(0..100) {
                0 => None,
                1 => Some(self.now + 9_000 * HOUR),
                2..=4 => Some(self.now - (self.now - ORIGIN) % HOUR),
                5..=14 => Some(self.now - self.random.random_range(0..4 * HOUR)),
                _ => Some(self.now - self.random.random_range(0..HOUR / 6)),
            };
            let state = match self.random.random_range(0..40) {
                0 => State::Open,
                1 | 2 => State::Hidden,
                _ => State::Committed,
            };
            let shard = self.random.random_range(0..shards.len());
            shards[shard].entries.push(Entry {
                time,
                dirty: self.random.random_bool(0.08),
                state,
            });
        }
    }

    fn end_transactions(&mut self) {
        for shard in self.topic.0.lock().unwrap().iter_mut() {
            for entry in shard
                .entries
                .iter_mut()
                .filter(|entry| entry.state == State::Open)
            {
                entry.state = if self.random.random_bool(0.7) {
                    State::Committed
                } else {
                    State::Hidden
                };
            }
        }
    }

    /// What expires before the job has begun to watch its offset is nobody's fault.
    fn expire(&mut self) {
        let mut shards = self.topic.0.lock().unwrap();
        let index = self.random.random_range(0..shards.len());
        let shard = &mut shards[index];
        let first = (shard.first + self.random.random_range(1..60)).min(shard.stable());
        for offset in shard.first..first {
            let watched = self
                .watched_from
                .get(&index)
                .is_some_and(|&from| from <= offset);
            if shard.entries[offset].state == State::Committed
                && (watched || self.stored.contains(&(index, offset)))
            {
                self.deleted.insert((index, offset), shard.entries[offset]);
            }
        }
        shard.first = first;
    }

    /// A record that was compacted away before it was loaded is not lost.
    fn compact(&mut self) {
        let mut shards = self.topic.0.lock().unwrap();
        let index = self.random.random_range(0..shards.len());
        let shard = &mut shards[index];
        let offset = self.random.random_range(0..=shard.stable());
        if offset >= shard.first && offset < shard.stable() {
            if self.stored.contains(&(index, offset)) && self.kind != Kind::Overwrite {
                self.deleted.insert((index, offset), shard.entries[offset]);
            }
            shard.entries[offset].state = State::Hidden;
        }
    }

    fn hour(&mut self) -> i64 {
        let current = (self.now - ORIGIN) / HOUR;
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
        let mut contents = self.memory.0.lock().unwrap();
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

    async fn sync(&mut self, hour: i64) {
        let job = self.job(hour, false);
        let result = match self.load(&job, false).await {
            Err(error) if names_a_loss(&error) => {
                if self.random.random_bool(0.5) {
                    return;
                }
                self.memory.0.lock().unwrap().fault = None;
                self.deleted.clear();
                self.load(&job, true).await
            }
            result => result,
        };
        match result {
            Ok(summary) => self.check(&job, &summary).await,
            Err(error) => assert!(died_on_cue(&error), "hour {hour}: {error}"),
        }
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

    async fn check(&mut self, job: &Job, summary: &Summary) {
        self.checks += 1;
        let ledger: Vec<Load> = loads(&self.store, &ledger_key(job, &self.memory), None)
            .await
            .unwrap();
        let (rows, has_staged) = {
            let contents = self.memory.0.lock().unwrap();
            (contents.rows(), contents.has_staged())
        };
        assert!(!has_staged, "staged rows were left behind");
        let stored: BTreeSet<Id> = rows.iter().map(|(id, ..)| *id).collect();
        assert_eq!(stored.len(), rows.len(), "a record is stored twice");
        let counted: u64 = ledger.iter().map(|load| load.rows).sum();
        assert_eq!(
            counted as usize,
            rows.iter().filter(|(_, table, _)| table == "rows").count()
        );

        let whole = self.check_records(summary, &ledger, &rows, &stored);
        for range in &summary.ranges {
            let from = self
                .watched_from
                .entry(range.partition.0 as usize)
                .or_insert(usize::MAX);
            *from = (*from).min(range.frontier.0 as usize);
        }
        self.stored = stored;
        if self.kind != Kind::Resume
            && self
                .topic
                .0
                .lock()
                .unwrap()
                .iter()
                .all(|shard| shard.first == 0)
            && whole
        {
            let verdict = self.engine(false).verify(&self.store, job).await.unwrap();
            assert_eq!(verdict.status, Status::Succeeded, "{verdict:?}");
        }
    }

    /// Returns whether Kafka and the tables hold the very same records of the run's window.
    fn check_records(
        &self,
        summary: &Summary,
        ledger: &[Load],
        rows: &[(Id, String, Partition)],
        stored: &BTreeSet<Id>,
    ) -> bool {
        let shards = self.topic.0.lock().unwrap();
        let load_of = |time: i64| ledger.iter().find(|load| load.region.span.contains(time));
        let mut whole = true;
        for ((shard, offset), table, partition) in rows {
            let entry = shards[*shard].entries[*offset];
            assert_ne!(
                entry.state,
                State::Open,
                "{shard}:{offset} is not committed"
            );
            whole &= entry.state == State::Committed;
            if self.kind != Kind::Resume && table == "rows" {
                assert_eq!(
                    load_of(entry.time.unwrap()).unwrap().partition,
                    *partition,
                    "{shard}:{offset}"
                );
            }
        }

        let left = shards.iter().enumerate().flat_map(|(index, shard)| {
            let entries = shard.entries.iter().copied().enumerate().skip(shard.first);
            entries.map(move |(offset, entry)| ((index, offset), entry))
        });
        let left = left.filter(|(_, entry)| entry.state == State::Committed);
        for (id, entry) in left
            .chain(self.deleted.clone())
            .filter(|(id, _)| !stored.contains(id))
        {
            let frontier = summary.ranges[id.0].frontier.0 as usize;
            let loaded = self.kind == Kind::Resume || entry.time.and_then(load_of).is_some();
            assert!(!(loaded && id.1 < frontier), "{id:?} is lost: {entry:?}");
            let own = summary
                .window
                .as_ref()
                .zip(entry.time)
                .is_some_and(|(span, time)| span.window().contains(time));
            let relies_on_order = self.settings.0.starts_with("max_lateness");
            assert!(
                !(own && summary.complete) || relies_on_order,
                "{id:?} is missing from a complete window"
            );
            whole &= !own;
        }
        whole
    }

    async fn live(&mut self) {
        // The job starts on a topic that has hours of history.
        (0..12).for_each(|_| self.produce());
        self.end_transactions();
        for _ in 0..STEPS {
            let hour = self.hour();
            self.arm();
            match self.random.random_range(0..100) {
                0..=26 => self.produce(),
                27..=36 => self.end_transactions(),
                37..=41 => self.expire(),
                42..=44 => self.compact(),
                45..=48 => {
                    self.topic.0.lock().unwrap().push(Shard::default());
                    (0..6).for_each(|_| self.produce());
                }
                49..=53 => self.replay().await,
                54..=58 if self.kind != Kind::Resume => self.backfill(hour).await,
                _ => self.sync(hour).await,
            }
        }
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

async fn holds_the_promise(kind: Kind) {
    let seeds = std::env::var("KAKEHI_MODEL_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let mut checks = 0;
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut world = World::new(kind, seed).await;
        tokio::time::timeout(Duration::from_secs(120), world.live())
            .await
            .unwrap();
        checks += world.checks;
    }
    assert!(checks as u64 > seeds * 10, "only {checks} runs succeeded");
}

#[tokio::test(flavor = "multi_thread")]
async fn rebuild_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Rebuild).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn append_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Append).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn overwrite_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Overwrite).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn resume_loses_and_repeats_nothing() {
    holds_the_promise(Kind::Resume).await;
}
