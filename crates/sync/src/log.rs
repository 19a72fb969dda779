//! What a sync needs from a topic. Every call blocks.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use kakehi_extract::{Headers, Record, VisitHeader};
use kakehi_kafka::{Connection, Extent, KafkaPartition, Message, Offset, Topic, TopicIdentity};

use crate::{Offsets, Result};

pub type ByPartition<T> = BTreeMap<KafkaPartition, T>;

pub trait Log: Send + Sync {
    /// The longest that anything should wait for the brokers.
    fn patience(&self) -> Duration;

    fn partitions(&self) -> Result<Vec<KafkaPartition>>;

    fn identity(&self) -> Result<TopicIdentity>;

    fn extents(&self, partitions: &[KafkaPartition]) -> Result<ByPartition<Extent>>;

    /// The offsets that can be read now.
    fn readable(&self, partitions: &[KafkaPartition]) -> Result<Offsets> {
        let range = |(partition, extent): (_, Extent)| (partition, extent.readable());
        Ok(self.extents(partitions)?.into_iter().map(range).collect())
    }

    /// The first offset stamped `time` or later. It says nothing about the offsets after that one.
    fn look_up(
        &self,
        partitions: &[KafkaPartition],
        time: i64,
    ) -> Result<ByPartition<Option<Offset>>>;

    fn group_offsets(
        &self,
        group: &str,
        partitions: &[KafkaPartition],
    ) -> Result<ByPartition<Option<Offset>>>;

    fn commit_group(&self, group: &str, offsets: &ByPartition<Offset>) -> Result<()>;

    /// Hands over every committed record at those offsets, in order within each partition.
    fn read(&self, offsets: &Offsets, memory: usize, sink: &mut dyn Sink) -> Result<()>;
}

pub trait Sink {
    fn record(&mut self, record: &Record<'_>) -> Result<()>;

    /// Called after each batch, and several times a second while the brokers are silent.
    fn pause(&mut self) -> Result<()> {
        Ok(())
    }
}

impl<F: FnMut(&Record<'_>)> Sink for F {
    fn record(&mut self, record: &Record<'_>) -> Result<()> {
        self(record);
        Ok(())
    }
}

pub(crate) fn place_of(record: &Record<'_>) -> (KafkaPartition, Offset) {
    (KafkaPartition(record.partition), Offset(record.offset))
}

/// The bytes of its key and value.
#[inline]
pub(crate) fn size_of_record(record: &Record<'_>) -> usize {
    record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len)
}

/// A topic that is contacted only when it is needed: a replay works after the topic is gone.
pub struct KafkaLog {
    connection: Connection,
    name: String,
    timeout: Duration,
    topic: OnceLock<Topic>,
}

impl KafkaLog {
    pub fn new(connection: Connection, name: &str, timeout: Duration) -> Self {
        Self {
            connection,
            name: name.to_owned(),
            timeout,
            topic: OnceLock::new(),
        }
    }

    fn topic(&self) -> Result<&Topic> {
        if let Some(topic) = self.topic.get() {
            return Ok(topic);
        }
        let topic = Topic::open(&self.connection, &self.name, self.timeout)?;
        Ok(self.topic.get_or_init(|| topic))
    }
}

impl Log for KafkaLog {
    fn patience(&self) -> Duration {
        self.timeout
    }

    fn partitions(&self) -> Result<Vec<KafkaPartition>> {
        Ok(self.topic()?.partitions())
    }

    fn identity(&self) -> Result<TopicIdentity> {
        Ok(self.topic()?.identity()?)
    }

    fn extents(&self, partitions: &[KafkaPartition]) -> Result<ByPartition<Extent>> {
        Ok(self.topic()?.extents(partitions)?)
    }

    fn look_up(
        &self,
        partitions: &[KafkaPartition],
        time: i64,
    ) -> Result<ByPartition<Option<Offset>>> {
        // In the protocol, negative times mean "earliest", "latest" and the like.
        Ok(self.topic()?.look_up(partitions, time.max(0))?)
    }

    fn group_offsets(
        &self,
        group: &str,
        partitions: &[KafkaPartition],
    ) -> Result<ByPartition<Option<Offset>>> {
        Ok(self.topic()?.group_offsets(group, partitions)?)
    }

    fn commit_group(&self, group: &str, offsets: &ByPartition<Offset>) -> Result<()> {
        Ok(self.topic()?.commit_group(group, offsets)?)
    }

    fn read(&self, offsets: &Offsets, memory: usize, sink: &mut dyn Sink) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let ranges: Vec<_> = offsets.iter().collect();
        let mut reader = self.topic()?.reader(&ranges, memory)?;
        while let Some(batch) = reader.next_batch()? {
            for message in batch.iter() {
                sink.record(&Record {
                    partition: message.partition().0,
                    offset: message.offset().0,
                    timestamp: message.timestamp(),
                    key: message.key(),
                    value: message.value(),
                    headers: &HeadersOf(&message),
                })?;
            }
            sink.pause()?;
        }
        Ok(())
    }
}

struct HeadersOf<'a>(&'a Message<'a>);

impl Headers for HeadersOf<'_> {
    fn each(&self, visit: &mut VisitHeader<'_>) {
        self.0.each_header(visit);
    }
}
