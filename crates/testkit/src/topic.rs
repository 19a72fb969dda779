use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers, Message};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::{PATIENCE, Producer, Record, brokers, unique, wait_for, wait_until};

/// For a request that is asked again when it fails.
const ATTEMPT: Duration = Duration::from_secs(10);

pub(crate) fn client_config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", brokers)
        .set("broker.address.family", "v4")
        .set("socket.nagle.disable", "true")
        .set("reconnect.backoff.max.ms", "500");
    config
}

#[derive(Clone)]
#[must_use]
pub struct TopicBuilder {
    brokers: Option<String>,
    name: String,
    partitions: i32,
    replicas: i32,
    settings: Vec<(String, String)>,
}

impl TopicBuilder {
    /// On another cluster than the shared broker, through its plain listener.
    pub fn on(mut self, brokers: &str) -> Self {
        self.brokers = Some(brokers.into());
        self
    }

    pub fn name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    pub fn partitions(mut self, count: i32) -> Self {
        self.partitions = count;
        self
    }

    pub fn replicas(mut self, count: i32) -> Self {
        self.replicas = count;
        self
    }

    /// A topic setting, such as `cleanup.policy`.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    /// Returns once every partition's leader answers.
    pub fn create(self) -> Topic {
        let topic = Topic {
            brokers: self.brokers.clone().unwrap_or_else(brokers),
            description: self,
            producer: OnceLock::new(),
        };
        topic.create();
        topic
    }
}

/// A topic with a unique name. On the shared broker it is deleted on drop.
pub struct Topic {
    brokers: String,
    description: TopicBuilder,
    producer: OnceLock<Producer>,
}

impl Topic {
    /// A topic on the shared broker.
    pub fn new(partitions: i32) -> Self {
        Self::builder().partitions(partitions).create()
    }

    pub fn builder() -> TopicBuilder {
        TopicBuilder {
            brokers: None,
            name: unique("topic"),
            partitions: 1,
            replicas: 1,
            settings: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// Returns once the broker has them all, with each one's partition and offset.
    pub fn send(&self, records: impl IntoIterator<Item = Record>) -> Vec<(i32, i64)> {
        self.producer
            .get_or_init(|| self.producer(&[]))
            .send(records)
    }

    /// A producer with librdkafka settings of its own, such as `("compression.type", "zstd")`.
    pub fn producer(&self, settings: &[(&str, &str)]) -> Producer {
        Producer::new(&self.brokers, self.name(), settings)
    }

    /// A producer that is ready for [`Producer::begin`].
    pub fn transactional_producer(&self, settings: &[(&str, &str)]) -> Producer {
        Producer::transactional(&self.brokers, self.name(), settings)
    }

    /// Waits until no transaction holds the topic back: every marker has been written.
    pub fn settle(&self) {
        wait_until("transaction markers", || {
            self.ends("read_committed") == self.end_offsets()
        });
    }

    /// The high watermark of each partition.
    pub fn end_offsets(&self) -> Vec<i64> {
        self.ends("read_uncommitted")
    }

    /// Every committed record, by partition and offset.
    pub fn read(&self) -> Vec<Record> {
        let consumer = self.consumer("unused", "read_committed");
        consumer.assign(&self.all_at(Offset::Beginning)).unwrap();
        let (mut records, mut ended) = (Vec::new(), BTreeSet::new());
        let mut progress = Instant::now();
        while ended.len() < self.description.partitions as usize {
            assert!(
                progress.elapsed() < PATIENCE,
                "reading {} hangs",
                self.name()
            );
            match consumer.poll(Duration::from_millis(50)) {
                Some(Ok(message)) => {
                    records.push(to_record(&message));
                    progress = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => drop(ended.insert(partition)),
                // The client recovers by itself from a broker that is down.
                Some(Err(_)) | None => {}
            }
        }
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    /// What a consumer group has committed for each partition.
    pub fn group_offsets(&self, group: &str) -> Vec<Option<i64>> {
        let consumer = self.consumer(group, "read_committed");
        let committed = wait_for("the group's offsets", || {
            consumer
                .committed_offsets(self.all_at(Offset::Invalid), ATTEMPT)
                .ok()
        });
        offsets(&committed)
    }

    /// The id of the broker that leads a partition.
    pub fn leader(&self, partition: i32) -> usize {
        let admin = self.admin();
        wait_for("a leader", || {
            let metadata = admin
                .inner()
                .fetch_metadata(Some(self.name()), ATTEMPT)
                .ok()?;
            let mut partitions = metadata.topics().first()?.partitions().iter();
            partitions
                .find(|found| found.id() == partition)?
                .leader()
                .try_into()
                .ok()
        })
    }

    /// Deletes a partition's records below an offset, as retention does.
    pub fn delete_records(&self, partition: i32, before: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(self.name(), partition, Offset::Offset(before))
            .unwrap();
        let answer = block_on(self.admin().delete_records(&list, &options())).unwrap();
        answer.elements()[0].error().unwrap();
    }

    /// Raises the number of partitions to `total`.
    pub fn grow(&mut self, total: i32) {
        let request = NewPartitions::new(self.name(), total as usize);
        let mut answers = block_on(self.admin().create_partitions([&request], &options())).unwrap();
        answers.remove(0).unwrap();
        self.description.partitions = total;
        self.producer.take();
        self.end_offsets();
    }

    /// Returns once the broker no longer lists the topic.
    pub fn delete(&self) {
        let admin = self.admin();
        let mut answers = block_on(admin.delete_topics(&[self.name()], &options())).unwrap();
        answers.remove(0).unwrap();
        wait_until("the topic to go", || {
            let metadata = admin.inner().fetch_metadata(Some(self.name()), ATTEMPT);
            metadata.is_ok_and(|all| all.topics().iter().all(|topic| topic.error().is_some()))
        });
    }

    /// Deletes the topic, and creates an empty one of the same name.
    pub fn recreate(&mut self) {
        self.producer.take();
        self.delete();
        self.create();
    }

    fn create(&self) {
        let TopicBuilder {
            partitions,
            replicas,
            settings,
            ..
        } = &self.description;
        let mut request =
            NewTopic::new(self.name(), *partitions, TopicReplication::Fixed(*replicas));
        for (key, value) in settings {
            request = request.set(key, value);
        }
        // Under ZooKeeper, a deleted topic keeps its name for a while after it is unlisted.
        let created = wait_for("the name to be free", || {
            let mut answers = block_on(self.admin().create_topics([&request], &options())).unwrap();
            match answers.remove(0) {
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => None,
                answer => Some(answer),
            }
        });
        created.unwrap();
        self.end_offsets();
    }

    fn ends(&self, isolation: &str) -> Vec<i64> {
        wait_for("every partition's leader", || {
            // A new client for each attempt, or it would remember that the topic is unknown.
            let consumer = self.consumer("", isolation);
            let metadata = consumer.fetch_metadata(Some(self.name()), ATTEMPT).ok()?;
            if metadata.topics().first()?.partitions().len() < self.description.partitions as usize
            {
                return None;
            }
            let ends = consumer
                .offsets_for_times(self.all_at(Offset::End), ATTEMPT)
                .ok()?;
            offsets(&ends).into_iter().collect()
        })
    }

    fn all_at(&self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(self.name(), 0, self.description.partitions - 1);
        list.set_all_offsets(offset).unwrap();
        list
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        client_config(&self.brokers).create().unwrap()
    }

    /// It never joins the group. An empty name means no group, and a quicker close.
    fn consumer(&self, group: &str, isolation: &str) -> BaseConsumer {
        let mut config = client_config(&self.brokers);
        if !group.is_empty() {
            config.set("group.id", group);
        }
        config
            .set("isolation.level", isolation)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .create()
            .unwrap()
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        if self.description.brokers.is_none() {
            // The test may have deleted it already.
            let _ = block_on(self.admin().delete_topics(&[self.name()], &options()));
        }
    }
}

fn options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(PATIENCE))
        .operation_timeout(Some(PATIENCE / 2))
}

fn offsets(list: &TopicPartitionList) -> Vec<Option<i64>> {
    let mut elements = list.elements();
    elements.sort_by_key(|element| element.partition());
    let offsets = elements.iter().map(|element| match element.offset() {
        Offset::Offset(offset) => Some(offset),
        _ => None,
    });
    offsets.collect()
}

fn to_record(message: &BorrowedMessage<'_>) -> Record {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Record {
        partition: Some(message.partition()),
        offset: Some(message.offset()),
        timestamp: message.timestamp().to_millis(),
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers
            .map(|header| (header.key.into(), header.value.map(Vec::from)))
            .collect(),
    }
}
