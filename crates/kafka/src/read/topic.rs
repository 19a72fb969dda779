//! What a topic holds: its partitions, identity and offsets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::client::NativeClient;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::cluster::{self, Attempts, RETRY_PAUSE};
use super::{ReadError, Reader};
use crate::connection::Client;
use crate::ffi::admin::{self, Wanted};
use crate::{Connection, Extent, KafkaPartition, Offset, OffsetRange, TopicIdentity};

/// A broker learns of a new topic a moment after its creation is confirmed.
const NEW_TOPIC_GRACE: Duration = Duration::from_millis(500);
/// A broker that has just started under ZooKeeper knows no topics at first.
pub(super) const MISSING_TOPIC_GRACE: Duration = Duration::from_secs(5);

/// An open topic. Clones share one connection.
#[derive(Clone)]
pub struct Topic(Arc<Shared>);

struct Shared {
    connection: Connection,
    client: Client<BaseConsumer>,
    name: String,
    partitions: usize,
    brokers: Vec<i32>,
    /// Which of them to ask when any will do. It moves on when one fails.
    turn: AtomicUsize,
    timeout: Duration,
    identity: TopicIdentity,
}

impl Topic {
    /// `timeout` is how long any request or read may go without progress. Opening gives up
    /// sooner, since a cluster that has never answered is most likely misspelt.
    pub fn open(connection: &Connection, name: &str, timeout: Duration) -> Result<Self, ReadError> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=249).contains(&name.len()) || !name.bytes().all(legal) {
            return Err(ReadError::InvalidName(name.to_owned()));
        }
        let client = cluster::consumer(connection, &[])?;
        let (partitions, metadata) = find(connection, &client, name, timeout)?;
        client.forget_trouble();
        let mut shared = Shared {
            partitions,
            brokers: metadata.brokers().iter().map(|it| it.id()).collect(),
            turn: AtomicUsize::new(0),
            connection: connection.clone(),
            client,
            name: name.to_owned(),
            timeout,
            identity: TopicIdentity::default(),
        };
        shared.identity = TopicIdentity {
            topic: shared.ask(|limit| shared.try_id(limit))?,
            // The reply above carried it, so this does not wait.
            cluster: shared.client.client().fetch_cluster_id(timeout),
        };
        Ok(Self(Arc::new(shared)))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The partitions that the topic had when it was opened.
    pub fn partitions(&self) -> Vec<KafkaPartition> {
        (0..).take(self.0.partitions).map(KafkaPartition).collect()
    }

    /// The identity that the topic had when it was opened. Every read ends by checking it again.
    pub fn identity(&self) -> Result<TopicIdentity, ReadError> {
        Ok(self.0.identity.clone())
    }

    pub fn extents(
        &self,
        partitions: &[KafkaPartition],
    ) -> Result<BTreeMap<KafkaPartition, Extent>, ReadError> {
        self.check(partitions.iter().copied())?;
        self.0.ask(|limit| self.try_extents(partitions, limit))
    }

    pub(super) fn try_extents(
        &self,
        partitions: &[KafkaPartition],
        limit: Duration,
    ) -> Result<BTreeMap<KafkaPartition, Extent>, Code> {
        let list =
            |wanted| admin::list_offsets(self.0.native(), self.name(), partitions, wanted, limit);
        // Each only grows, so asking in this order keeps them in order.
        let first = list(Wanted::First)?;
        let stable = list(Wanted::Stable)?;
        let end = self.try_ends(partitions, limit)?;
        let extent = |partition| {
            let first = (*first.get(partition)?)?;
            // Records can be deleted from under an open transaction.
            let stable = (*stable.get(partition)?)?.max(first);
            let end = (*end.get(partition)?)?.max(stable);
            Some((*partition, Extent { first, stable, end }))
        };
        let extents = partitions.iter().map(extent).collect::<Option<_>>();
        extents.ok_or(Code::BrokerNotAvailable)
    }

    pub(super) fn try_ends(
        &self,
        partitions: &[KafkaPartition],
        limit: Duration,
    ) -> Result<BTreeMap<KafkaPartition, Option<Offset>>, Code> {
        admin::list_offsets(
            self.0.native(),
            self.name(),
            partitions,
            Wanted::HighWatermark,
            limit,
        )
    }

    /// The first stable offset whose timestamp is `time_ms` or later. It says that nothing before
    /// that offset is so new, and nothing at all about what comes after it.
    pub fn look_up(
        &self,
        partitions: &[KafkaPartition],
        time_ms: i64,
    ) -> Result<BTreeMap<KafkaPartition, Option<Offset>>, ReadError> {
        self.check(partitions.iter().copied())?;
        let (client, wanted) = (self.0.native(), Wanted::Time(time_ms));
        self.0
            .ask(|limit| admin::list_offsets(client, self.name(), partitions, wanted, limit))
    }

    /// How long records are kept. `None` when they are never deleted for their age, and when the
    /// brokers will not say: that takes the DescribeConfigs ACL, which reading does not.
    pub fn retention(&self) -> Result<Option<Duration>, ReadError> {
        let settings = self.0.ask(|limit| {
            let request =
                |broker| admin::topic_settings(self.0.native(), Some(broker), self.name(), limit);
            match self.0.try_any_broker(request) {
                Err(Code::TopicAuthorizationFailed | Code::UnsupportedFeature) => {
                    Ok(BTreeMap::new())
                }
                answer => answer,
            }
        })?;
        let deletes = settings
            .get("cleanup.policy")
            .is_none_or(|policy| policy.contains("delete"));
        let milliseconds = settings
            .get("retention.ms")
            .and_then(|text| text.parse().ok());
        Ok(milliseconds.filter(|_| deletes).map(Duration::from_millis))
    }

    pub fn group_offsets(
        &self,
        group: &str,
        partitions: &[KafkaPartition],
    ) -> Result<BTreeMap<KafkaPartition, Option<Offset>>, ReadError> {
        self.check(partitions.iter().copied())?;
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.ask_group(group, |limit| {
            admin::group_offsets(self.0.native(), group, self.name(), partitions, limit)
        })
    }

    /// Kafka refuses this while consumers are running in the group.
    pub fn commit_group(
        &self,
        group: &str,
        offsets: &BTreeMap<KafkaPartition, Offset>,
    ) -> Result<(), ReadError> {
        self.check(offsets.keys().copied())?;
        if offsets.is_empty() {
            return Ok(());
        }
        self.ask_group(group, |limit| {
            admin::commit_group(self.0.native(), group, self.name(), offsets, limit)
        })
    }

    /// Reads the committed records in `ranges`, which must end at or below the stable offsets.
    /// `memory` is the number of bytes that fetched records may take.
    pub fn reader(
        &self,
        ranges: &[(KafkaPartition, OffsetRange)],
        memory: usize,
    ) -> Result<Reader, ReadError> {
        self.check(ranges.iter().map(|(partition, _)| *partition))?;
        Ok(Reader::new(self.clone(), ranges, memory))
    }

    fn ask_group<T>(
        &self,
        group: &str,
        mut request: impl FnMut(Duration) -> Result<T, Code>,
    ) -> Result<T, ReadError> {
        let answer = self.0.ask(|limit| match request(limit) {
            Err(Code::GroupAuthorizationFailed) => Ok(Err("this user needs the Read ACL on it")),
            Err(Code::UnknownMemberId | Code::IllegalGeneration | Code::RebalanceInProgress) => Ok(
                Err("it has running consumers, so its offsets cannot be set; name a group of its own"),
            ),
            Err(Code::InvalidGroupId) => Ok(Err("that is not a valid name")),
            other => other.map(Ok),
        })?;
        answer.map_err(|cause| ReadError::Group {
            group: group.to_owned(),
            cause: cause.to_owned(),
        })
    }

    fn check(&self, mut partitions: impl Iterator<Item = KafkaPartition>) -> Result<(), ReadError> {
        let count = self.0.partitions;
        match partitions.find(|partition| !usize::try_from(partition.0).is_ok_and(|at| at < count))
        {
            None => Ok(()),
            Some(partition) => Err(ReadError::UnknownPartition {
                topic: self.name().to_owned(),
                partition,
                count,
            }),
        }
    }

    /// librdkafka follows a name to a new topic without a word, and the offsets may even fit.
    pub(super) fn confirm_identity(&self) -> Result<(), ReadError> {
        match self.0.ask(|limit| self.try_is_same(limit))? {
            true => Ok(()),
            false => Err(self.0.replaced()),
        }
    }

    pub(super) fn try_is_same(&self, limit: Duration) -> Result<bool, Code> {
        let id = self.0.try_id(limit)?;
        Ok(match (&self.0.identity.topic, id) {
            (Some(then), Some(now)) => *then == now,
            _ => true,
        })
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.0.connection
    }

    pub(super) fn timeout(&self) -> Duration {
        self.0.timeout
    }
}

impl Shared {
    fn native(&self) -> &NativeClient {
        self.client.client().native_client()
    }

    fn try_id(&self, limit: Duration) -> Result<Option<String>, Code> {
        self.try_any_broker(|broker| admin::topic_id(self.native(), broker, &self.name, limit))
    }

    /// For what every broker knows. Left alone, librdkafka would wait for a controller.
    fn try_any_broker<T>(&self, request: impl FnOnce(i32) -> Result<T, Code>) -> Result<T, Code> {
        let turn = self.turn.load(Ordering::Relaxed) % self.brokers.len().max(1);
        let broker = self.brokers.get(turn).ok_or(Code::BrokerNotAvailable)?;
        request(*broker).inspect_err(|_| self.turn.store(turn + 1, Ordering::Relaxed))
    }

    fn replaced(&self) -> ReadError {
        let topic = self.name.clone();
        ReadError::Replaced { topic }
    }

    /// Repeats a request through leader changes and restarts, up to the timeout.
    fn ask<T>(&self, mut request: impl FnMut(Duration) -> Result<T, Code>) -> Result<T, ReadError> {
        let mut attempts = Attempts::starting_at(Duration::from_secs(2));
        let mut missing_since = None;
        loop {
            let code = match request(attempts.next_within(self.timeout)) {
                Ok(answer) => return Ok(answer),
                Err(code) => code,
            };
            let topic = self.name.clone();
            match code {
                Code::TopicAuthorizationFailed => return Err(ReadError::Denied { topic }),
                Code::InvalidArgument | Code::UnsupportedFeature | Code::UnsupportedVersion => {
                    let cause = code.to_string();
                    return Err(ReadError::Other { topic, cause });
                }
                _ => {}
            }
            if attempts.elapsed() >= self.timeout {
                return Err(ReadError::Unreachable {
                    brokers: self.connection.brokers().to_owned(),
                    waited: attempts.elapsed(),
                    cause: cluster::cause(&self.client, code, attempts.elapsed()),
                });
            }
            thread::sleep(RETRY_PAUSE);
            // Admin requests go to the cached leader, and a refusal does not refresh the cache.
            let found = cluster::metadata(&self.client, Some(&self.name), Duration::from_secs(1))
                .and_then(|metadata| partitions_in(&metadata));
            if found != Err(Code::UnknownTopicOrPartition) {
                missing_since = None;
            } else if missing_since.get_or_insert_with(Instant::now).elapsed() > MISSING_TOPIC_GRACE
            {
                return Err(self.replaced());
            }
        }
    }
}

fn partitions_in(metadata: &Metadata) -> Result<usize, Code> {
    let topic = metadata
        .topics()
        .first()
        .ok_or(Code::UnknownTopicOrPartition)?;
    match (topic.error(), topic.partitions().len()) {
        (Some(error), _) => Err(error.into()),
        (None, 0) => Err(Code::LeaderNotAvailable),
        (None, count) => Ok(count),
    }
}

/// The number of partitions, and the metadata that it came from.
fn find(
    connection: &Connection,
    client: &Client<BaseConsumer>,
    name: &str,
    timeout: Duration,
) -> Result<(usize, Metadata), ReadError> {
    let started = Instant::now();
    loop {
        let metadata = cluster::first_contact(connection, client, Some(name), timeout)?;
        let topic = name.to_owned();
        match partitions_in(&metadata) {
            Ok(count) => return Ok((count, metadata)),
            Err(Code::TopicAuthorizationFailed) => return Err(ReadError::Denied { topic }),
            Err(Code::InvalidTopic) => return Err(ReadError::InvalidName(topic)),
            Err(Code::UnknownTopicOrPartition) if started.elapsed() > NEW_TOPIC_GRACE => {
                return Err(ReadError::UnknownTopic {
                    topic,
                    brokers: connection.brokers().to_owned(),
                    nearest: nearest_topic(client, name),
                });
            }
            Err(code) if started.elapsed() > timeout => {
                let cause = code.to_string();
                return Err(ReadError::Other { topic, cause });
            }
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
    }
}

fn nearest_topic(client: &Client<BaseConsumer>, name: &str) -> Option<String> {
    let all = cluster::metadata(client, None, Duration::from_secs(2)).ok()?;
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let nearest = cluster::names(&all)
        .into_iter()
        .min_by_key(|other| distance(other))?;
    (distance(&nearest) <= 2).then_some(nearest)
}
