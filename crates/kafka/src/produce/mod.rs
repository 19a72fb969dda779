//! A producer that answers each record with its ack, or with its fate.

mod bulk;
mod error;
mod flights;
mod record;
mod settings;
mod topics;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::ffi::produce::RawProducer;
use crate::{ConfigError, Connection, Properties, Role, Settings};
pub use error::{Outcome, SendError, SendErrorKind};
use flights::Report;
pub(crate) use flights::{Flights, Landing};
pub use record::{Ack, Record};
use settings::Limits;
use topics::Topics;

/// Sends to any topic of one cluster. Clones share their connections. Needs a Tokio runtime.
#[derive(Clone)]
pub struct Producer(Arc<Shared>);

struct Shared {
    raw: RawProducer,
    connection: Connection,
    limits: Limits,
    topics: Topics,
    /// `buffer.memory`, a permit for each byte.
    buffer: Arc<Semaphore>,
}

/// A record that is on its way. Dropping this does not call it back.
pub struct Delivery {
    report: oneshot::Receiver<Report>,
    topic: String,
    shared: Arc<Shared>,
}

impl Producer {
    /// Checks the properties and opens the stores. No broker is needed until the first send.
    pub fn new(properties: &Properties) -> Result<Self, ConfigError> {
        Self::with_settings(&properties.settings(Role::Producer)?, None)
    }

    /// With `only_topic`, batches are as large as suits that topic, unless `batch.size` is set.
    /// Asking it blocks for up to a second.
    pub fn with_settings(
        settings: &Settings,
        only_topic: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let connection = Connection::new(settings)?;
        let mut config = connection.config();
        let largest_batch = || bulk::largest_batch(&connection, only_topic?);
        let limits = settings::configure(settings, largest_batch, &mut config)?;
        let raw = RawProducer::new(&connection, &config, limits.at_most_once)
            .map_err(|error| ConfigError::new(connection.brokers(), error))?;
        Ok(Self(Arc::new(Shared {
            raw,
            connection,
            limits,
            topics: Topics::default(),
            buffer: Arc::new(Semaphore::new(limits.buffer_memory)),
        })))
    }

    /// Returns after the broker's ack.
    pub async fn send(&self, record: Record) -> Result<Ack, SendError> {
        self.enqueue(record).await?.await
    }

    /// Returns once the record is queued, which takes at most `max.block.ms`. Records that are
    /// queued one after another reach their partition in that order, unless one is resent.
    pub async fn enqueue(&self, record: Record) -> Result<Delivery, SendError> {
        let size = self.check(&record)?;
        let deadline = Instant::now() + self.0.limits.max_block;
        let mut refreshed = false;
        loop {
            topics::wait_for(&self.0, &record.topic, deadline).await?;
            let room = self.room(size, deadline).await?;
            let (flight, report) = self.0.raw.flights.begin(room);
            let Err(code) = self.0.raw.produce(&record, flight) else {
                return Ok(Delivery {
                    report,
                    topic: record.topic,
                    shared: self.0.clone(),
                });
            };
            self.0.raw.flights.cancel(flight);
            // The refusal rests on metadata that may be old: partitions and ACLs get added.
            self.0.topics.forget(&record.topic);
            if refreshed {
                let message = match (SendErrorKind::of(code), record.partition) {
                    (SendErrorKind::UnknownPartition, Some(partition)) => {
                        format!("topic {} has no partition {partition}", record.topic)
                    }
                    _ => self.0.describe(&record.topic, code, None),
                };
                return Err(SendError::not_written(SendErrorKind::of(code), message));
            }
            refreshed = true;
        }
    }

    /// Refuses what no broker need be asked about. Returns the record's size.
    pub fn check(&self, record: &Record) -> Result<usize, SendError> {
        record.check()?;
        let (size, limits) = (record.size(), &self.0.limits);
        for (key, limit) in [
            ("max.request.size", limits.max_request_size),
            ("buffer.memory", limits.buffer_memory),
        ] {
            if size > limit {
                let message = format!(
                    "the record takes {size} bytes before compression, and {key} is {limit}"
                );
                return Err(SendError::not_written(SendErrorKind::TooLarge, message));
            }
        }
        Ok(size)
    }

    /// The names of the cluster's topics, sorted. It also fails if the producer has stopped.
    pub async fn topics(&self, patience: Duration) -> Result<Vec<String>, SendError> {
        if let Some(message) = self.0.fatal_error() {
            return Err(SendError::not_written(SendErrorKind::Unavailable, message));
        }
        let shared = self.0.clone();
        let listed = tokio::task::spawn_blocking(move || {
            let metadata = shared.raw.client.fetch_metadata(None, patience).ok()?;
            shared.raw.client.forget_trouble();
            let names = metadata.topics().iter().map(|t| t.name().to_owned());
            Some(names.collect::<Vec<_>>())
        });
        let mut names = listed.await.ok().flatten().ok_or_else(|| {
            let silence = format!("no answer from {}", self.0.connection.brokers());
            SendError::not_written(SendErrorKind::Unavailable, self.0.with_trouble(silence))
        })?;
        names.sort_unstable();
        Ok(names)
    }

    /// The longest that a send can take.
    pub fn longest_send(&self) -> Duration {
        self.0.limits.max_block + self.0.limits.delivery_timeout + topics::GRACE
    }

    pub fn max_request_size(&self) -> usize {
        self.0.limits.max_request_size
    }

    pub fn batch_size(&self) -> usize {
        self.0.limits.batch_size
    }

    async fn room(
        &self,
        size: usize,
        deadline: Instant,
    ) -> Result<OwnedSemaphorePermit, SendError> {
        // `check` has held the size against a limit that is a Java `int`.
        let room = self.0.buffer.clone().acquire_many_owned(size as u32);
        let room = tokio::time::timeout_at(deadline.into(), room).await;
        room.ok().and_then(Result::ok).ok_or_else(|| {
            let limits = &self.0.limits;
            let message = self.0.with_trouble(format!(
                "buffer.memory ({} bytes) stayed full for max.block.ms ({} ms)",
                limits.buffer_memory,
                limits.max_block.as_millis()
            ));
            SendError::not_written(SendErrorKind::Unavailable, message)
        })
    }
}

impl Shared {
    fn describe(&self, topic: &str, code: RDKafkaRespErr, detail: Option<String>) -> String {
        match (RDKafkaErrorCode::from(code), detail) {
            (_, Some(detail)) => format!("topic {topic} refused the record: {detail}"),
            (RDKafkaErrorCode::MessageTimedOut, _) => self.with_trouble(format!(
                "no ack for topic {topic} in time (request.timeout.ms, retries, and \
                 delivery.timeout.ms of {} ms)",
                self.limits.delivery_timeout.as_millis()
            )),
            (RDKafkaErrorCode::BrokerTransportFailure, _) => self.with_trouble(format!(
                "the connection broke while writing to topic {topic}"
            )),
            (RDKafkaErrorCode::UnknownPartition | RDKafkaErrorCode::UnknownTopic, _) => {
                format!("topic {topic} has been deleted")
            }
            (RDKafkaErrorCode::MessageSizeTooLarge, _) => {
                format!("the record is larger than max.message.bytes of topic {topic}")
            }
            (code, _) => self
                .fatal_error()
                .unwrap_or_else(|| format!("writing to topic {topic} failed: {code}")),
        }
    }

    /// Only an idempotent producer ever has one.
    fn fatal_error(&self) -> Option<String> {
        let (_, reason) = self.raw.client.fatal_error()?;
        Some(format!("the producer has stopped; restart it: {reason}"))
    }

    fn with_trouble(&self, message: String) -> String {
        let recent = self.limits.delivery_timeout.max(Duration::from_secs(35));
        match self.raw.client.trouble() {
            Some(trouble) if trouble.at.elapsed() < recent => format!("{message}: {trouble}"),
            _ => message,
        }
    }
}

impl Future for Delivery {
    type Output = Result<Ack, SendError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let report = ready!(Pin::new(&mut self.report).poll(context));
        let topic = std::mem::take(&mut self.topic);
        let Ok(report) = report else {
            return Poll::Ready(Err(SendError {
                kind: SendErrorKind::Unavailable,
                outcome: Outcome::Unknown,
                message: "the producer was closed".to_owned(),
            }));
        };
        Poll::Ready(match report.landing {
            Landing::Written {
                partition,
                offset,
                timestamp,
            } => Ok(Ack {
                topic,
                partition,
                offset,
                timestamp,
            }),
            Landing::Failed {
                code,
                detail,
                possibly_persisted,
            } => {
                let kind = match SendErrorKind::of(code) {
                    // It was there when the record was queued, and goes only with its topic.
                    SendErrorKind::UnknownPartition => SendErrorKind::UnknownTopic,
                    kind => kind,
                };
                let gone = kind == SendErrorKind::UnknownTopic;
                if gone {
                    self.shared.topics.forget(&topic);
                }
                let outcome = match possibly_persisted || (report.maybe_resent && !gone) {
                    true => Outcome::Unknown,
                    false => Outcome::after(code),
                };
                let message = self.shared.describe(&topic, code, detail);
                Err(SendError {
                    kind,
                    outcome,
                    message,
                })
            }
        })
    }
}
