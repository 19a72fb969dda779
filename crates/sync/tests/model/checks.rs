//! The promise, checked against the topic itself after each run that succeeds.

use std::collections::BTreeSet;

use kakehi_job::{Job, Partition};
use kakehi_sync::{Load, Status, Summary, ledger_key, loads};

use crate::topic::State;
use crate::world::{HOUR, Id, Kind, ORIGIN, World};

impl World {
    pub async fn ledger(&self, job: &Job) -> Vec<Load> {
        let key = ledger_key(job, &self.memory);
        loads(&self.store, &key, None).await.unwrap()
    }

    pub async fn check(&mut self, job: &Job, summary: &Summary) {
        self.checks += 1;
        let ledger = self.ledger(job).await;
        let (rows, has_staged) = {
            let contents = self.memory.contents();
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

        let is_early = job.window().is_some_and(|window| window.end > self.now);
        assert!(!(is_early && summary.complete), "complete before its end");
        self.check_seal(job, &rows);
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
            && self.topic.shards().iter().all(|shard| shard.first == 0)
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
        let shards = self.topic.shards();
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
            let watched = self.watched_from.get(&id.0);
            let loaded = match entry.time {
                _ if self.kind == Kind::Resume => true,
                Some(time) => load_of(time).is_some(),
                // It belongs in the dirty store.
                None => watched.is_some_and(|&from| from <= id.1),
            };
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

    /// A sealed window is not run again, and gets no row.
    fn check_seal(&self, job: &Job, rows: &[(Id, String, Partition)]) {
        let Some((hour, rows_then)) = &self.sealed else {
            return;
        };
        let before = ORIGIN + hour * HOUR;
        assert!(job.window().unwrap().start >= before, "a sealed window ran");
        let shards = self.topic.shards();
        for (id, ..) in rows.iter().filter(|(_, table, _)| table == "rows") {
            let is_sealed = shards[id.0].entries[id.1].time.unwrap() < before;
            assert!(
                !is_sealed || rows_then.contains(id),
                "{id:?} broke the seal"
            );
        }
    }
}
