//! The entry points: a whole sync, and its three steps apart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kakehi_extract::Schemas;
use kakehi_job::{Job, Mode};
use kakehi_state::{LedgerKey, Store};
use kakehi_table::Warehouse;

use crate::book::Book;
use crate::pace::Budget;
use crate::planning::Shards;
use crate::rules::{Asked, Source};
use crate::tables::{Tables, dirty_name};
use crate::{Log, Order, Progress, Refusal, Report, Result, Summary, ledger_key};

/// One job's topic and destination.
#[derive(Clone)]
pub struct Engine {
    pub log: Arc<dyn Log>,
    pub warehouse: Arc<dyn Warehouse>,
    pub schemas: Arc<dyn Schemas>,
    /// Epoch milliseconds.
    pub clock: Arc<dyn Fn() -> i64 + Send + Sync>,
    pub options: Options,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Load `<table>__trial` afresh instead, and touch no ledger or consumer group.
    pub trial: bool,
    pub accept_data_loss: bool,
    /// How long to wait for another run of the job to end.
    pub wait: Duration,
    pub progress: Arc<Progress>,
}

impl Engine {
    /// Loads the job's window. A trial, or a job with no ledger, is given a store in memory.
    pub async fn sync(&self, store: &Store, job: &Job) -> Result<Summary> {
        let began = Instant::now();
        let mut summary = self
            .with_ledger(store, job, async |book| {
                let (job, tables) = match self.options.trial {
                    true => self.trial_tables(job).await?,
                    false => Tables::prepare(&*self.warehouse, job).await?,
                };
                let asked = Asked::of(&job).into_iter().collect();
                let order = self
                    .plan_one(book, &tables, job, asked, Shards::ForThisMachine)
                    .await?;
                let loaded = self.load(book, &tables, Arc::new(order)).await?;
                Ok(loaded.summary)
            })
            .await?;
        summary.seconds = began.elapsed().as_secs_f64();
        Ok(summary)
    }

    /// The plan holds no lock. Whatever else the job does before it is committed makes it stale.
    pub async fn plan(&self, store: &Store, job: &Job, shards: usize) -> Result<Order> {
        self.with_ledger(store, job, async |book| {
            let (job, tables) = Tables::prepare(&*self.warehouse, job).await?;
            let asked = Asked::of(&job).into_iter().collect();
            self.plan_one(book, &tables, job, asked, Shards::Exactly(shards))
                .await
        })
        .await
    }

    /// Safe to repeat, and to run twice at once: only one report of a shard is committed.
    pub async fn work(&self, order: Arc<Order>, shard: usize) -> Result<Report> {
        self.expect_source(&order.job, Some(&order.source)).await?;
        let tables = Tables::open(&*self.warehouse, &order.job, &order.schema).await?;
        let tickets = order.tickets.clone();
        let budget = Budget::new(&order.job.speed, order.shards.len(), 1);
        let mut reports = self
            .run_shards(&order, &tables, tickets, &[shard], budget)
            .await?;
        Ok(reports.remove(0))
    }

    /// `reports` are by shard. Committing a plan again changes nothing.
    pub async fn commit(
        &self,
        store: &Store,
        order: Arc<Order>,
        reports: Vec<Option<Report>>,
    ) -> Result<Summary> {
        let job = &order.job;
        self.locked(store, job, async |book| {
            self.recover(book, job).await?;
            if let Some(summary) = book.summary_of(&order.run) {
                return Ok(summary.clone());
            }
            let tables = Tables::open(&*self.warehouse, job, &order.schema).await?;
            if job.ledger && book.saved.staging.as_ref() != Some(&order.run) {
                return Err(
                    Refusal::Stale("the job has run, or was planned again, since".into()).into(),
                );
            }
            if job.ledger && order.table.is_some() && tables.main.id() != order.table {
                return Err(Refusal::OtherTable(job.destination.table.clone()).into());
            }
            let is_missing = |&shard: &usize| {
                let report = reports.get(shard).and_then(Option::as_ref);
                !report.is_some_and(|report| report.run == order.run && report.shard == shard)
            };
            let missing: Vec<usize> = (0..order.shards.len()).filter(is_missing).collect();
            if let Some(&first) = missing.first() {
                let count = missing.len();
                return Err(Refusal::MissingShards { count, first }.into());
            }
            let reports = reports
                .into_iter()
                .flatten()
                .take(order.shards.len())
                .collect();
            Ok(self
                .commit_reports(book, &tables, &order, reports)
                .await?
                .summary)
        })
        .await
    }

    async fn plan_one(
        &self,
        book: &mut Book,
        tables: &Tables,
        job: Job,
        asked: Vec<Asked>,
        shards: Shards,
    ) -> Result<Order> {
        let (source, plan, refused) = self.draw_up(book, tables, &job, &asked).await?;
        if let Some((_, refusal)) = refused.into_iter().next() {
            return Err(refusal.into());
        }
        self.begin(book, tables, job, source, plan, shards).await
    }

    /// Runs `body` as the job's only run, after finishing or clearing what an earlier one left.
    pub(crate) async fn with_ledger<T>(
        &self,
        store: &Store,
        job: &Job,
        body: impl AsyncFnOnce(&mut Book) -> Result<T>,
    ) -> Result<T> {
        self.locked(store, job, async |book| {
            self.recover(book, job).await?;
            self.discard_staged(book, job).await?;
            body(book).await
        })
        .await
    }

    pub(crate) async fn locked<T>(
        &self,
        store: &Store,
        job: &Job,
        body: impl AsyncFnOnce(&mut Book) -> Result<T>,
    ) -> Result<T> {
        let key: LedgerKey = ledger_key(job, &*self.warehouse);
        let mut book = Book::open(store, key, &self.options).await?;
        let result = body(&mut book).await;
        book.close().await;
        result
    }

    /// Calls the brokers, off the runtime's threads.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Log) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let log = Arc::clone(&self.log);
        tokio::task::spawn_blocking(move || call(&*log)).await?
    }

    /// The job's topic, which must be the one that offsets were saved from.
    pub(crate) async fn expect_source(&self, job: &Job, saved: Option<&Source>) -> Result<Source> {
        let source = Source {
            name: job.source.topic.clone(),
            identity: self.ask(|log| log.identity()).await?,
        };
        match saved {
            Some(saved) if saved.differs_from(&source) => Err(Refusal::OtherTopic {
                before: saved.to_string(),
                now: source.to_string(),
            }
            .into()),
            _ => Ok(source),
        }
    }

    /// The trial table is made anew, shaped like the real one, so that it follows a changing job.
    async fn trial_tables(&self, job: &Job) -> Result<(Job, Tables)> {
        let real = self.warehouse.open(&job.destination.table).await?;
        let (mut trial, schema) = crate::shape(job, real.as_deref())?;
        trial.ledger = false;
        let destination = &mut trial.destination;
        destination.table.push_str("__trial");
        destination.mode = Mode::Append;
        destination.marker = None;
        destination.pre_sql.clear();
        destination.post_sql.clear();
        self.warehouse.drop_table(&destination.table).await?;
        self.warehouse
            .drop_table(&dirty_name(&destination.table))
            .await?;
        let tables = Tables::open(&*self.warehouse, &trial, &schema).await?;
        Ok((trial, tables))
    }
}
