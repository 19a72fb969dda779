//! How large a batch may be when many records go to one topic.
//!
//! A Java client puts a batch for each partition into one request. librdkafka puts one in all, and a
//! broker serves a connection's requests in turn, so Java's `batch.size` leaves both sides waiting.
//! But librdkafka does not split a batch that its topic refuses, so the topic is asked first.

use std::time::Duration;

use super::topics::new_scout;
use crate::Connection;
use crate::ffi::admin::topic_settings;

/// A quarter of what a topic takes by default. With it, sending is no longer bound by requests.
const LARGEST: i64 = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(1);

/// `None` when the brokers do not say: that takes the DescribeConfigs ACL, which writing does not.
pub(super) fn largest_batch(connection: &Connection, topic: &str) -> Option<i64> {
    let scout = new_scout(connection).ok()?;
    let settings = topic_settings(scout.native_client(), None, topic, PATIENCE).ok()?;
    let limit = |key: &str| settings.get(key)?.parse::<i64>().ok();
    // Half, since the broker may compress the batch anew, and the result can be larger.
    let room = limit("max.message.bytes")?.min(limit("segment.bytes")?) / 2;
    Some(room.min(LARGEST))
}
