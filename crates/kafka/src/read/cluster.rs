//! Making consumers, and the first contact with a cluster.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;
use rdkafka::types::RDKafkaErrorCode;

use super::ReadError;
use crate::Connection;
use crate::connection::Client;

/// A wrong address should not take minutes to show, whatever a read is willing to wait for.
const PATIENCE_WITH_SILENCE: Duration = Duration::from_secs(15);
const PATIENCE_WITH_FAILURES: Duration = Duration::from_secs(4);

pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A consumer with no `group.id`, so it needs no group ACL and has no group to leave on closing.
pub(super) fn consumer(
    connection: &Connection,
    settings: &[(&str, &str)],
) -> Result<Client<BaseConsumer>, ReadError> {
    let mut config = connection.config();
    config
        .set("allow.auto.create.topics", "false")
        // Half of this is also the pause before a second broker is tried, which every client
        // sits out when it swaps its bootstrap connection for a real one.
        .set("reconnect.backoff.ms", "20")
        .set("reconnect.backoff.max.ms", "1000");
    for (key, value) in settings {
        config.set(*key, *value);
    }
    Ok(connection.create(&config)?)
}

/// Time limits for the attempts at one request. They start short, so that a dead broker is soon
/// passed over, and double, so that a slow one gets its turn.
pub(super) struct Attempts {
    started: Instant,
    next: Duration,
}

impl Attempts {
    pub fn starting_at(first: Duration) -> Self {
        Self {
            started: Instant::now(),
            next: first,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn next_within(&mut self, patience: Duration) -> Duration {
        let limit = self.next.min(patience.saturating_sub(self.elapsed()));
        self.next = (self.next * 2).min(Duration::from_secs(30));
        limit.max(RETRY_PAUSE)
    }
}

pub(super) fn metadata(
    client: &Client<BaseConsumer>,
    topic: Option<&str>,
    limit: Duration,
) -> Result<Metadata, RDKafkaErrorCode> {
    let answer = client.fetch_metadata(topic, limit);
    answer.map_err(|error| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail))
}

/// The first request of a client, which is where a wrong address or password shows.
pub(super) fn first_contact(
    connection: &Connection,
    client: &Client<BaseConsumer>,
    topic: Option<&str>,
    timeout: Duration,
) -> Result<Metadata, ReadError> {
    let mut attempts = Attempts::starting_at(Duration::from_millis(250));
    let mut patience = timeout.min(PATIENCE_WITH_SILENCE);
    loop {
        let code = match metadata(client, topic, attempts.next_within(patience)) {
            Ok(metadata) => return Ok(metadata),
            Err(code) => code,
        };
        match client.trouble() {
            Some(trouble) if trouble.lasting => {
                return Err(ReadError::Refused {
                    brokers: connection.brokers().to_owned(),
                    cause: trouble.to_string(),
                });
            }
            Some(_) => patience = patience.min(PATIENCE_WITH_FAILURES),
            None => {}
        }
        if attempts.elapsed() >= patience {
            return Err(ReadError::Unreachable {
                brokers: connection.brokers().to_owned(),
                waited: attempts.elapsed(),
                cause: cause(client, code, attempts.elapsed()),
            });
        }
        thread::sleep(RETRY_PAUSE);
    }
}

/// A connection failure of the last `within` says more than "timed out".
pub(super) fn cause(
    client: &Client<BaseConsumer>,
    otherwise: impl ToString,
    within: Duration,
) -> String {
    match client.trouble() {
        Some(trouble) if trouble.at.elapsed() <= within + Duration::from_secs(1) => {
            trouble.to_string()
        }
        _ => otherwise.to_string(),
    }
}

pub(super) fn names(metadata: &Metadata) -> Vec<String> {
    let topics = metadata.topics().iter();
    let mut names: Vec<_> = topics
        .map(|topic| topic.name().to_owned())
        .filter(|name| !name.starts_with("__"))
        .collect();
    names.sort();
    names
}

/// The topics that this user may see, sorted, without Kafka's own.
pub fn list_topics(connection: &Connection) -> Result<Vec<String>, ReadError> {
    let client = consumer(connection, &[])?;
    let metadata = first_contact(connection, &client, None, PATIENCE_WITH_SILENCE)?;
    Ok(names(&metadata))
}
