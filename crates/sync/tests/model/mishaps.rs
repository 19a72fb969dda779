//! What people and machines do behind a job's back. Each must be refused by name, with nothing
//! changed. It is then undone, and the history goes on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kakehi_job::{DirtyLimit, Job, Start};
use kakehi_state::Store;
use kakehi_sync::{Error, Refusal};
use rand::RngExt;

use crate::topic::{Entry, State};
use crate::world::{HOUR, Id, Kind, World};

impl World {
    pub async fn mishap(&mut self) {
        let Some(mut job) = self.calm().await else {
            return;
        };
        let (tables, store) = (self.memory.contents().clone(), self.store.clone());
        let entries = self.topic.shards()[0].entries.clone();
        let kinds = if self.kind == Kind::Rebuild { 10 } else { 7 };
        let expected: fn(&Refusal) -> bool = match self.random.random_range(0..kinds) {
            0 => return self.stale_plan(&job).await,
            1 => {
                self.topic.recreated.store(true, Relaxed);
                |it| matches!(it, Refusal::OtherTopic { .. })
            }
            2 => {
                self.topic.shards()[0].entries.pop();
                |it| matches!(it, Refusal::Gone { .. })
            }
            3 => {
                self.topic.shards()[0].entries.pop();
                self.append(self.now - 1, false);
                |it| matches!(it, Refusal::Rewritten { .. })
            }
            4 => {
                self.store = Store::memory().await.unwrap();
                |it| matches!(it, Refusal::LostState { .. })
            }
            5 => {
                self.memory.contents().recreated = true;
                |it| matches!(it, Refusal::OtherTable(_))
            }
            6 => {
                self.memory.contents().numbers.clear();
                |it| matches!(it, Refusal::TableBehind { .. })
            }
            7 => {
                let partition = &job.destination.partition;
                self.memory.contents().add_foreign_row(partition);
                |it| matches!(it, Refusal::ForeignRows { .. })
            }
            8 => {
                job.source.start = Start::Time(job.window().unwrap().start + HOUR / 2);
                |it| matches!(it, Refusal::Overlap { .. })
            }
            _ => {
                self.append(self.now, true);
                job.dirty.limit = DirtyLimit::Records(0);
                |it| matches!(it, Refusal::TooDirty { .. })
            }
        };
        self.expect_refusal(&job, expected).await;
        self.topic.recreated.store(false, Relaxed);
        self.topic.shards()[0].entries = entries;
        *self.memory.contents() = tables;
        self.store = store;
    }

    /// Before the job's first run, another loader has filled a window that retention has taken.
    pub async fn rows_older_than_the_log(&mut self) {
        if !matches!(self.kind, Kind::Rebuild | Kind::Overwrite) {
            return;
        }
        let job = self.job(-24, false);
        let partition = &job.destination.partition;
        self.memory.contents().add_foreign_row(partition);
        self.topic.shards()[0].first = 1;
        let expected = |it: &Refusal| matches!(it, Refusal::BeforeRetention { .. });
        self.expect_refusal(&job, expected).await;
        self.topic.shards()[0].first = 0;
        self.memory.contents().drop_partition(partition);
    }

    /// A late record that is dirty costs a later window nothing, and one whose partition was dropped
    /// does not bring it back. This cannot be undone, so it ends a history.
    pub async fn late_records_with_nowhere_to_go(&mut self) {
        let Some(old) = self.calm().await.filter(|_| self.kind != Kind::Resume) else {
            return;
        };
        let then = self.now;
        self.now += 3 * HOUR;
        let mut job = self.job(self.current_hour(), false);
        job.dirty.limit = DirtyLimit::Records(0);
        for dirty in [true, false] {
            let late = self.append(then, dirty);
            self.engine(false).sync(&self.store, &job).await.unwrap();
            let rows = self.memory.contents().rows();
            let (_, table, _) = rows.iter().find(|(id, ..)| *id == late).unwrap();
            assert_eq!(table, "rows__dirty");
            let partition = &old.destination.partition;
            self.memory.contents().drop_partition(partition);
        }
    }

    /// Loads the current window up to a new last record of the first Kafka partition, with no fault.
    /// Returns its job, unless the history so far stands in the way.
    async fn calm(&mut self) -> Option<Job> {
        self.end_transactions();
        self.memory.contents().fault = None;
        let (last, hour) = (self.append(self.now, false), self.current_hour());
        // A window that has lost records is refused for that, each time it is run.
        self.sync(hour).await.filter(|it| it.lost.is_empty())?;
        let rows = self.memory.contents().rows();
        let is_row = rows.iter().any(|row| row.0 == last && row.1 == "rows");
        is_row.then(|| self.job(hour, false))
    }

    fn append(&self, time: i64, dirty: bool) -> Id {
        let entries = &mut self.topic.shards()[0].entries;
        entries.push(Entry {
            time: Some(time),
            dirty,
            state: State::Committed,
        });
        (0, entries.len() - 1)
    }

    async fn stale_plan(&mut self, job: &Job) {
        self.append(self.now, false);
        let engine = self.engine(false);
        let Ok(order) = engine.plan(&self.store, job, 1).await.map(Arc::new) else {
            return;
        };
        let report = engine.work(order.clone(), 0).await.unwrap();
        self.sync(self.current_hour()).await;
        let refused = engine.commit(&self.store, order, vec![Some(report)]).await;
        let error = refused.unwrap_err();
        assert!(
            matches!(error, Error::Refused(Refusal::Stale(_))),
            "{error}"
        );
    }

    async fn expect_refusal(&self, job: &Job, expected: fn(&Refusal) -> bool) {
        let rows = self.memory.contents().rows();
        let ledger = self.ledger(job).await;
        let error = self.engine(false).sync(&self.store, job).await.unwrap_err();
        assert!(
            matches!(&error, Error::Refused(it) if expected(it)),
            "{error}"
        );
        assert_eq!(self.ledger(job).await, ledger);
        assert_eq!(self.memory.contents().rows(), rows);
    }
}
