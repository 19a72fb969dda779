use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, Message, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext};

use crate::topic::client_config;
use crate::{PATIENCE, Record, unique};

const POLL: Duration = Duration::from_millis(5);

/// The answers so far, each with its record's place in the call.
#[derive(Default)]
struct Deliveries(Mutex<Vec<(usize, KafkaResult<Place>)>>);

/// A partition and an offset.
type Place = (i32, i64);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let place = match result {
            Ok(message) => Ok((message.partition(), message.offset())),
            Err((error, _)) => Err(error.clone()),
        };
        self.0.lock().unwrap().push((index, place));
    }
}

/// Writes to one topic, in order. Get one from [`Topic`](crate::Topic).
pub struct Producer {
    /// One call at a time, so that the deliveries are that call's.
    client: Mutex<BaseProducer<Deliveries>>,
    topic: String,
}

impl Producer {
    pub(crate) fn new(brokers: &str, topic: &str, settings: &[(&str, &str)]) -> Self {
        let mut config = client_config(brokers);
        config
            .set("max.in.flight", "1")
            .set("partitioner", "murmur2_random")
            .set("sticky.partitioning.linger.ms", "0")
            .set("message.max.bytes", "100000000")
            .set("message.timeout.ms", PATIENCE.as_millis().to_string());
        for (key, value) in settings {
            config.set(*key, *value);
        }
        let client = config.create_with_context(Deliveries::default()).unwrap();
        Self {
            client: Mutex::new(client),
            topic: topic.into(),
        }
    }

    pub(crate) fn transactional(brokers: &str, topic: &str, settings: &[(&str, &str)]) -> Self {
        let id = unique("transaction");
        let own = [
            ("transactional.id", id.as_str()),
            ("transaction.timeout.ms", "600000"),
        ];
        let producer = Self::new(brokers, topic, &[&own, settings].concat());
        producer
            .client
            .lock()
            .unwrap()
            .init_transactions(PATIENCE)
            .unwrap();
        producer
    }

    /// Returns once the broker has them all, with each one's partition and offset.
    pub fn send(&self, records: impl IntoIterator<Item = Record>) -> Vec<Place> {
        let client = self.client.lock().unwrap();
        let mut count = 0;
        for record in records {
            let mut message = BaseRecord::with_opaque_to(&self.topic, count);
            message.partition = record.partition;
            message.timestamp = record.timestamp;
            message.key = record.key.as_deref();
            message.payload = record.value.as_deref();
            message.headers = Some(record.headers.iter().fold(
                OwnedHeaders::new(),
                |headers, (key, value)| {
                    headers.insert(Header {
                        key,
                        value: value.as_deref(),
                    })
                },
            ));
            while let Err((error, refused)) = client.send(message) {
                assert_eq!(
                    error,
                    KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)
                );
                client.poll(POLL);
                message = refused;
            }
            count += 1;
        }
        // `message.timeout.ms` bounds this wait.
        let deliveries = &client.context().0;
        while deliveries.lock().unwrap().len() < count {
            client.poll(POLL);
        }
        let mut delivered = std::mem::take(&mut *deliveries.lock().unwrap());
        delivered.sort_by_key(|(index, _)| *index);
        delivered
            .into_iter()
            .map(|(_, place)| place.unwrap())
            .collect()
    }

    pub fn begin(&self) {
        self.client.lock().unwrap().begin_transaction().unwrap();
    }

    /// The markers follow a moment later: see [`Topic::settle`](crate::Topic::settle).
    pub fn commit(&self) {
        self.client
            .lock()
            .unwrap()
            .commit_transaction(PATIENCE)
            .unwrap();
    }

    /// The markers follow a moment later: see [`Topic::settle`](crate::Topic::settle).
    pub fn abort(&self) {
        self.client
            .lock()
            .unwrap()
            .abort_transaction(PATIENCE)
            .unwrap();
    }
}
