//! librdkafka's mock cluster, for the demo and nothing else. It keeps 5 MiB a partition, answers
//! every time look-up with "the end", and delivers aborted records.

use std::sync::mpsc;
use std::thread;

use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;

/// A stand-in broker on a loopback port. It stops when dropped.
pub struct MockKafka {
    brokers: String,
    _running: mpsc::Sender<()>,
}

#[derive(Debug, thiserror::Error)]
#[error("the built-in Kafka stand-in did not start: {0}")]
pub struct MockError(String);

impl MockKafka {
    pub fn start(topic: &str, partitions: i32) -> Result<Self, MockError> {
        let topic = topic.to_owned();
        let (ready, started) = mpsc::channel();
        let (running, stopped) = mpsc::channel::<()>();
        // The cluster cannot move between threads, so it gets one to stay on.
        thread::spawn(move || {
            let cluster = MockCluster::new(1).and_then(|cluster| {
                cluster.create_topic(&topic, partitions, 1)?;
                Ok(cluster)
            });
            let address = cluster.as_ref().map(MockCluster::bootstrap_servers);
            if ready.send(address.map_err(KafkaError::to_string)).is_ok() {
                stopped.iter().for_each(drop);
            }
        });
        let address = started
            .recv()
            .map_err(|error| MockError(error.to_string()))?;
        Ok(Self {
            brokers: address.map_err(MockError)?,
            _running: running,
        })
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }
}
