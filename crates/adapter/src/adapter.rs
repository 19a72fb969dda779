//! The one path that every record takes, whichever face it came in by.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use kakehi_kafka::{Delivery, Producer, Role};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use crate::message::{self, Part};
use crate::serializers::Serializers;
use crate::{Ack, ConfigError, Properties, Record, SendError, SendErrorKind};

/// Sends to any topic of one cluster. Clones share one producer. Needs a Tokio runtime.
#[derive(Clone)]
pub struct Adapter(Arc<Shared>);

struct Shared {
    producer: Producer,
    serializers: Serializers,
    written: Counter,
    failed: Family<[(&'static str, &'static str); 2], Counter>,
    seconds: Histogram,
}

/// A record that is on its way, or that was refused before it set out.
pub struct Sending {
    adapter: Adapter,
    started: Instant,
    delivery: Result<Delivery, SendError>,
}

impl Adapter {
    /// Checks the properties and opens the stores. No broker is needed until the first send.
    pub fn new(properties: &Properties) -> Result<Self, ConfigError> {
        Self::open(properties, None)
    }

    /// For many records to that topic alone: batches are as large as suits it, unless `batch.size`
    /// is set. Asking the topic blocks for up to a second.
    pub fn for_bulk(properties: &Properties, topic: &str) -> Result<Self, ConfigError> {
        Self::open(properties, Some(topic))
    }

    fn open(properties: &Properties, only_topic: Option<&str>) -> Result<Self, ConfigError> {
        let settings = properties.settings(Role::Producer)?;
        Ok(Self(Arc::new(Shared {
            serializers: Serializers::new(&settings)?,
            producer: Producer::with_settings(&settings, only_topic)?,
            written: Counter::default(),
            failed: Family::default(),
            seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 20)),
        })))
    }

    /// Returns after the broker's ack.
    pub async fn send(&self, record: Record) -> Result<Ack, SendError> {
        self.start(record).await.finish().await
    }

    /// Returns once the record is queued, so that the next one can follow it without waiting.
    pub async fn start(&self, record: Record) -> Sending {
        let started = Instant::now();
        Sending {
            delivery: self.0.producer.enqueue(record).await,
            adapter: self.clone(),
            started,
        }
    }

    /// Sends records of one topic side by side, and answers for each in order.
    pub async fn send_all(&self, records: Vec<Record>) -> Vec<Result<Ack, SendError>> {
        // A refusal may have taken `max.block.ms`, and must not take that again for each record
        // that it also holds for: those from this partition up, or all if it names none.
        let mut obstacle: Option<(Option<i32>, SendError)> = None;
        let mut sendings = Vec::with_capacity(records.len());
        for record in records {
            let partition = record.partition;
            if let Some((_, error)) = obstacle.as_ref().filter(|(from, _)| partition >= *from) {
                sendings.push(self.refuse(error.clone()));
                continue;
            }
            let sending = self.start(record).await;
            if let Err(error) = &sending.delivery {
                match error.kind {
                    SendErrorKind::Invalid | SendErrorKind::TooLarge => {}
                    SendErrorKind::UnknownPartition => obstacle = Some((partition, error.clone())),
                    _ => obstacle = Some((None, error.clone())),
                }
            }
            sendings.push(sending);
        }
        let mut results = Vec::with_capacity(sendings.len());
        for sending in sendings {
            results.push(sending.finish().await);
        }
        results
    }

    /// The record that a request message stands for. With no body, it is a tombstone.
    pub fn record_of(&self, header: &Part, body: Option<&Part>) -> Result<Record, SendError> {
        message::to_record(header, body, &self.0.serializers)
    }

    /// The bytes of a key that was given as text, by `key.serializer`.
    pub fn key(&self, text: &str) -> Result<Bytes, SendError> {
        self.0.serializers.key(text)
    }

    /// The bytes of a value: those given, unless `serializer.encoding` asks for other than UTF-8.
    pub fn value(&self, given: Bytes) -> Result<Bytes, SendError> {
        self.0.serializers.value(given)
    }

    pub fn producer(&self) -> &Producer {
        &self.0.producer
    }

    pub(crate) fn serializers(&self) -> &Serializers {
        &self.0.serializers
    }

    pub(crate) fn refuse(&self, error: SendError) -> Sending {
        Sending {
            adapter: self.clone(),
            started: Instant::now(),
            delivery: Err(error),
        }
    }

    pub(crate) fn register(&self, metrics: &kakehi_server::Metrics) {
        let Shared {
            written,
            failed,
            seconds,
            ..
        } = &*self.0;
        metrics.register("records_written", "Records that were acknowledged", written);
        metrics.register("records_failed", "Sends that failed", failed);
        metrics.register("send_seconds", "Time from a send to its answer", seconds);
    }
}

impl Sending {
    pub async fn finish(self) -> Result<Ack, SendError> {
        let result = match self.delivery {
            Ok(delivery) => delivery.await,
            Err(error) => Err(error),
        };
        let shared = &self.adapter.0;
        shared.seconds.observe(self.started.elapsed().as_secs_f64());
        match &result {
            Ok(_) => shared.written.inc(),
            Err(SendError { kind, outcome, .. }) => {
                let labels = [("error", kind.as_str()), ("outcome", outcome.as_str())];
                shared.failed.get_or_create(&labels).inc()
            }
        };
        result
    }

    pub(crate) fn was_refused(&self) -> bool {
        self.delivery.is_err()
    }
}
