//! A topic in memory, with transactions, retention and compaction.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use kakehi_extract::{OwnedHeaders, Record};
use kakehi_kafka::{Extent, KafkaPartition, Offset, TopicIdentity};
use kakehi_sync::{ByPartition, Log, Offsets, Result, Sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Committed,
    Open,
    /// Aborted records, transaction markers and compacted records: offsets that readers never see.
    Hidden,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub time: Option<i64>,
    pub dirty: bool,
    pub state: State,
}

#[derive(Default)]
pub struct Shard {
    pub first: usize,
    pub entries: Vec<Entry>,
}

#[derive(Default)]
pub struct Topic {
    shards: Mutex<Vec<Shard>>,
    /// Gives it another id.
    pub recreated: AtomicBool,
}

impl Shard {
    pub fn stable(&self) -> usize {
        let open = self
            .entries
            .iter()
            .position(|entry| entry.state == State::Open);
        open.unwrap_or(self.entries.len())
    }
}

impl Topic {
    pub fn shards(&self) -> MutexGuard<'_, Vec<Shard>> {
        self.shards.lock().unwrap()
    }

    fn each<T>(
        &self,
        partitions: &[KafkaPartition],
        answer: impl Fn(&Shard) -> T,
    ) -> Result<ByPartition<T>> {
        let shards = self.shards();
        Ok(partitions
            .iter()
            .map(|&partition| (partition, answer(&shards[partition.0 as usize])))
            .collect())
    }
}

impl Log for Topic {
    fn patience(&self) -> Duration {
        Duration::ZERO
    }

    fn partitions(&self) -> Result<Vec<KafkaPartition>> {
        Ok((0..self.shards().len() as i32)
            .map(KafkaPartition)
            .collect())
    }

    fn identity(&self) -> Result<TopicIdentity> {
        Ok(TopicIdentity {
            cluster: None,
            topic: Some(self.recreated.load(Relaxed).to_string()),
        })
    }

    fn extents(&self, partitions: &[KafkaPartition]) -> Result<ByPartition<Extent>> {
        self.each(partitions, |shard| Extent {
            first: Offset(shard.first as i64),
            stable: Offset(shard.stable() as i64),
            end: Offset(shard.entries.len() as i64),
        })
    }

    fn look_up(
        &self,
        partitions: &[KafkaPartition],
        time: i64,
    ) -> Result<ByPartition<Option<Offset>>> {
        self.each(partitions, |shard| {
            let found = (shard.first..shard.stable())
                .find(|&offset| shard.entries[offset].time >= Some(time));
            found.map(|offset| Offset(offset as i64))
        })
    }

    fn group_offsets(&self, _: &str, _: &[KafkaPartition]) -> Result<ByPartition<Option<Offset>>> {
        unreachable!("the model's jobs name no group")
    }

    fn commit_group(&self, _: &str, _: &ByPartition<Offset>) -> Result<()> {
        unreachable!("the model's jobs name no group")
    }

    fn read(&self, offsets: &Offsets, _: usize, sink: &mut dyn Sink) -> Result<()> {
        let shards = self.shards();
        for (partition, range) in offsets.iter() {
            let shard = &shards[partition.0 as usize];
            assert!(shard.first as i64 <= range.start.0 && range.end.0 <= shard.stable() as i64);
            for offset in range.start.0..range.end.0 {
                let entry = shard.entries[offset as usize];
                if entry.state == State::Committed {
                    sink.record(&Record {
                        partition: partition.0,
                        offset,
                        timestamp: entry.time,
                        key: None,
                        value: Some(if entry.dirty {
                            br#"{"n":"x"}"#
                        } else {
                            br#"{"n":100}"#
                        }),
                        headers: &OwnedHeaders::new(),
                    })?;
                }
            }
            sink.pause()?;
        }
        Ok(())
    }
}
