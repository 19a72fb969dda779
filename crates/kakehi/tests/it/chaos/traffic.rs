//! Live producers. What they believe they sent does not matter: the topic is the truth.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use kakehi_testkit::{PATIENCE, Topic};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::Stage;
use crate::sync::scene::{HOUR, MIDNIGHT};

pub const DIRTY: &str = "not JSON";

/// Sends until the trial is over, and leaves no transaction open.
pub fn produce(topic: &Topic, stage: &Stage, seed: u64, transactional: bool) {
    let mut random = StdRng::seed_from_u64(seed + u64::from(transactional));
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", topic.brokers());
    config
        .set("enable.idempotence", "true")
        .set("compression.type", "lz4");
    if transactional {
        config.set("transactional.id", topic.name());
    }
    let mut session = || -> KafkaResult<()> {
        let producer: BaseProducer = config.create()?;
        if transactional {
            producer.init_transactions(PATIENCE)?;
        }
        while !stage.over.load(Relaxed) {
            if transactional {
                producer.begin_transaction()?;
            }
            burst(&producer, topic, stage.hour.load(Relaxed), &mut random)?;
            sleep(Duration::from_millis(100));
            match (transactional, random.random_bool(0.8)) {
                (false, _) => {}
                (true, true) => producer.commit_transaction(PATIENCE)?,
                (true, false) => producer.abort_transaction(PATIENCE)?,
            }
        }
        Ok(())
    };
    // A new producer with the same id ends whatever the failed one left open.
    let mut failures = 0;
    while let Err(error) = session() {
        failures += 1;
        assert!(failures < 50, "the producer keeps failing: {error}");
    }
}

/// Most records are of this hour, some are hours late, and a few are early.
fn burst(producer: &BaseProducer, topic: &Topic, now: i64, random: &mut StdRng) -> KafkaResult<()> {
    for _ in 0..20 {
        let hour = match random.random_bool(0.8) {
            true => now,
            false => random.random_range((now - 4).max(0)..=now + 1),
        };
        let value = match random.random_bool(0.02) {
            true => DIRTY.to_owned(),
            false => format!(r#"{{"id":{}}}"#, random.random::<u32>()),
        };
        let record = BaseRecord::<(), _>::to(topic.name())
            .partition(random.random_range(0..6))
            .timestamp(MIDNIGHT + hour * HOUR + random.random_range(0..HOUR))
            .payload(&value);
        producer.send(record).map_err(|(error, _)| error)?;
    }
    producer.flush(PATIENCE)
}
