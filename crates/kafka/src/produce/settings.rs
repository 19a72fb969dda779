//! Java's producer keys, in librdkafka's terms. Few of the two clients' defaults agree.

use std::time::Duration;

use rdkafka::ClientConfig;

use crate::connection::INT;
use crate::properties::{ConfigError, Settings};

/// What we enforce ourselves, because librdkafka lacks it or means something else by it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub max_block: Duration,
    pub delivery_timeout: Duration,
    pub max_request_size: usize,
    pub batch_size: usize,
    pub buffer_memory: usize,
    pub at_most_once: bool,
}

pub(super) fn configure(
    settings: &Settings,
    largest_batch: impl FnOnce() -> Option<i64>,
    config: &mut ClientConfig,
) -> Result<Limits, ConfigError> {
    let number = |key, least, default| {
        let number = settings.number(key, least..=i64::MAX);
        number.map(|number| number.unwrap_or(default).min(INT))
    };
    let linger = number("linger.ms", 0, 0)?;
    let request_timeout = number("request.timeout.ms", 0, 30_000)?;
    let shortest = (linger + request_timeout).min(INT);
    let delivery_timeout = number("delivery.timeout.ms", 0, shortest.max(120_000))?;
    if let Some(setting) = settings.get("delivery.timeout.ms")
        && delivery_timeout < shortest
    {
        return Err(setting.refuse(format!(
            "at least `linger.ms` ({linger}) plus `request.timeout.ms` ({request_timeout})"
        )));
    }
    let max_request_size = number("max.request.size", 0, 1_048_576)?;
    let batch_size = settings.number("batch.size", 0..=i64::MAX)?;
    let batch_size = batch_size
        .or_else(largest_batch)
        .unwrap_or(16_384)
        .min(max_request_size);
    let linger = linger.min(900_000);
    // librdkafka's name, the value, and the range that librdkafka accepts.
    for (key, value, least, most) in [
        ("linger.ms", linger, 0, INT),
        ("request.timeout.ms", request_timeout, 1, 900_000),
        // 0 would mean for ever.
        ("message.timeout.ms", delivery_timeout, linger + 1, INT),
        ("batch.size", batch_size, 1, INT),
        ("message.max.bytes", max_request_size, 1000, 1_000_000_000),
    ] {
        config.set(key, value.clamp(least, most).to_string());
    }
    // `buffer.memory` is the only limit on the queue, and it makes callers wait.
    config.set("queue.buffering.max.messages", "0");
    config.set("queue.buffering.max.kbytes", INT.to_string());
    config.set(
        "topic.metadata.propagation.max.ms",
        super::topics::GRACE.as_millis().to_string(),
    );
    let partitioner = match settings.flag("partitioner.ignore.keys")? {
        Some(true) => "random",
        _ => "murmur2_random",
    };
    config.set("partitioner", partitioner);
    configure_compression(settings, config)?;

    let millis = |millis: i64| Duration::from_millis(millis.unsigned_abs());
    Ok(Limits {
        max_block: millis(number("max.block.ms", 0, 60_000)?),
        delivery_timeout: millis(delivery_timeout),
        max_request_size: max_request_size as usize,
        batch_size: batch_size as usize,
        buffer_memory: number("buffer.memory", 0, 33_554_432)? as usize,
        at_most_once: configure_guarantee(settings, config)?,
    })
}

fn configure_compression(
    settings: &Settings,
    config: &mut ClientConfig,
) -> Result<(), ConfigError> {
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"].map(|name| (name, name));
    let codec = settings.choice("compression.type", &codecs)?;
    config.set("compression.type", codec.unwrap_or("none"));
    for (name, levels) in [("gzip", -1..=9), ("lz4", 1..=17), ("zstd", -131_072..=22)] {
        let level = settings.number(&format!("compression.{name}.level"), levels)?;
        if let Some(level) = level.filter(|_| codec == Some(name)) {
            config.set("compression.level", level.clamp(-1, 12).to_string());
        }
    }
    Ok(())
}

/// Returns whether a record must never be sent twice.
fn configure_guarantee(
    settings: &Settings,
    config: &mut ClientConfig,
) -> Result<bool, ConfigError> {
    const IN_FLIGHT: &str = "max.in.flight.requests.per.connection";
    let acks = settings.choice("acks", &[("all", -1), ("-1", -1), ("1", 1), ("0", 0)])?;
    let acks = acks.unwrap_or(-1);
    let retries = settings.number("retries", 0..=INT)?.unwrap_or(INT);
    let in_flight = settings.number(IN_FLIGHT, 1..=INT)?.unwrap_or(5);
    if let Some(idempotence) = settings.get("enable.idempotence")
        && settings.flag("enable.idempotence")? == Some(true)
    {
        for (key, broken, need) in [
            ("acks", acks != -1, "idempotence needs acks=all"),
            ("retries", retries == 0, "idempotence needs retries"),
            (IN_FLIGHT, in_flight > 5, "idempotence allows at most 5"),
        ] {
            if let Some(other) = settings.get(key).filter(|_| broken) {
                return Err(idempotence.contradicts(other, need));
            }
        }
        config.set("enable.idempotence", "true");
    }
    config.set("acks", acks.to_string());
    config.set("retries", retries.to_string());
    config.set(IN_FLIGHT, in_flight.min(1_000_000).to_string());
    Ok(acks == 0 || retries == 0)
}
