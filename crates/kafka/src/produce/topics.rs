//! Waits for a topic's metadata, as Java does within `max.block.ms`.
//!
//! A librdkafka client never forgets a topic that it was asked about, and asks after it for ever.
//! So a new name is tried on a short-lived *scout* client, and only a topic that exists is ever
//! mentioned to the producer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::client::{self, DefaultClientContext};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr, RDKafkaType};
use tokio::sync::watch;

use super::{SendError, SendErrorKind, Shared};
use crate::connection::Client;
use crate::{Connection, ConnectionError};

/// How long brokers may deny a topic before we believe them: one that was just created, by hand
/// or by our asking, takes a moment to reach them all.
pub(super) const GRACE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);
/// On a slow broker the grace is stretched until it has denied the topic this often.
const DENIALS: u32 = 20;
const SCOUT_LIFE: Duration = Duration::from_secs(10);

type AnyClient = Client<client::Client>;
type Found = Result<(), Missing>;

#[derive(Clone)]
enum Missing {
    /// The search ran out of time.
    Yet(SendError),
    ForGood(SendError),
}

#[derive(Default)]
pub(super) struct Topics {
    states: Mutex<HashMap<String, State>>,
    scout: Mutex<Option<(Weak<AnyClient>, Instant)>>,
}

enum State {
    Known,
    /// One search serves every call that waits for the topic.
    Sought(watch::Sender<Option<Found>>),
}

impl Topics {
    fn states(&self) -> MutexGuard<'_, HashMap<String, State>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the next send fetch the topic's metadata again.
    pub fn forget(&self, topic: &str) {
        let mut states = self.states();
        if let Some(State::Known) = states.get(topic) {
            states.remove(topic);
        }
    }

    fn is_awaited(&self, topic: &str) -> bool {
        matches!(self.states().get(topic), Some(State::Sought(search)) if !search.is_closed())
    }

    /// The scout is shared by the searches of a few seconds, and ends with the last of them.
    fn scout(&self, connection: &Connection) -> Result<Arc<AnyClient>, ConnectionError> {
        let mut latest = self.scout.lock().unwrap_or_else(PoisonError::into_inner);
        let young = latest.as_ref().filter(|(_, at)| at.elapsed() < SCOUT_LIFE);
        if let Some(scout) = young.and_then(|(scout, _)| scout.upgrade()) {
            return Ok(scout);
        }
        let config = connection.config();
        let scout = Arc::new(connection.create_with(|| {
            let kind = RDKafkaType::RD_KAFKA_PRODUCER;
            let native = config.create_native_config()?;
            client::Client::new(&config, native, kind, DefaultClientContext)
        })?);
        scout.discard_events();
        *latest = Some((Arc::downgrade(&scout), Instant::now()));
        Ok(scout)
    }
}

/// Returns once the producer has the topic's metadata.
pub(super) async fn wait_for(
    shared: &Arc<Shared>,
    topic: &str,
    deadline: Instant,
) -> Result<(), SendError> {
    loop {
        let (mut search, ours) = {
            let mut states = shared.topics.states();
            match states.get(topic) {
                Some(State::Known) => return Ok(()),
                Some(State::Sought(search)) => (search.subscribe(), false),
                None => {
                    let (sender, receiver) = watch::channel(None);
                    states.insert(topic.to_owned(), State::Sought(sender));
                    let (shared, topic) = (shared.clone(), topic.to_owned());
                    tokio::task::spawn_blocking(move || search(&shared, topic, deadline));
                    (receiver, true)
                }
            }
        };
        // Another call's search runs to that call's deadline, which may be sooner or later.
        let patience = deadline + if ours { GRACE } else { Duration::ZERO };
        let ended = tokio::time::timeout_at(patience.into(), search.wait_for(Option::is_some));
        let found = ended.await.ok().and_then(|ended| ended.ok()?.clone());
        match found {
            Some(Err(Missing::Yet(_))) if !ours && Instant::now() + PAUSE < deadline => {}
            Some(Err(Missing::Yet(error) | Missing::ForGood(error))) => return Err(error),
            Some(Ok(())) => return Ok(()),
            None => return Err(silent(shared, &shared.raw.client)),
        }
    }
}

fn search(shared: &Shared, topic: String, deadline: Instant) {
    let scout = shared.topics.scout(&shared.connection);
    let found = match &scout {
        Ok(scout) => ask_until(shared, scout, &topic, deadline)
            .and_then(|()| ask_until(shared, &shared.raw.client, &topic, deadline)),
        Err(error) => Err(Missing::ForGood(unavailable(error.to_string()))),
    };
    let mut states = shared.topics.states();
    let sought = match found {
        Ok(()) => states.insert(topic, State::Known),
        Err(_) => states.remove(&topic),
    };
    drop(states);
    if let Some(State::Sought(search)) = sought {
        search.send_replace(Some(found));
    }
}

fn ask_until(shared: &Shared, client: &AnyClient, topic: &str, deadline: Instant) -> Found {
    let started = Instant::now();
    let mut denials = 0;
    while shared.topics.is_awaited(topic) {
        // Short at first, to notice a refused certificate; longer later, to suit a slow link.
        let patience = started.elapsed().clamp(PAUSE * 2, GRACE);
        let left = deadline.saturating_duration_since(Instant::now());
        match ask(client, topic, patience.min(left.max(PAUSE))) {
            Some(None) => return Ok(()),
            Some(Some(code)) => match SendErrorKind::of(code) {
                SendErrorKind::UnknownTopic => denials += 1,
                SendErrorKind::Unavailable => denials = 0,
                kind => {
                    let reason = RDKafkaErrorCode::from(code);
                    let message = format!("topic {topic} cannot be written to: {reason}");
                    return Err(Missing::ForGood(SendError::not_written(kind, message)));
                }
            },
            None if client.trouble().is_some_and(|trouble| trouble.lasting) => {
                return Err(Missing::ForGood(silent(shared, client)));
            }
            None => {}
        }
        let late = Instant::now() + PAUSE >= deadline;
        if (denials >= DENIALS && started.elapsed() >= GRACE) || (denials > 0 && late) {
            let message = format!("topic {topic} does not exist, and the broker did not create it");
            let error = SendError::not_written(SendErrorKind::UnknownTopic, message);
            return Err(Missing::ForGood(error));
        }
        if late {
            break;
        }
        thread::sleep(PAUSE);
    }
    Err(Missing::Yet(silent(shared, client)))
}

/// The broker's answer, if it gave one: the topic's error, if it has one.
fn ask(client: &AnyClient, topic: &str, patience: Duration) -> Option<Option<RDKafkaRespErr>> {
    let metadata = client.fetch_metadata(Some(topic), patience).ok()?;
    client.forget_trouble();
    Some(metadata.topics().first()?.error())
}

fn silent(shared: &Shared, client: &AnyClient) -> SendError {
    let brokers = shared.connection.brokers();
    let waited = shared.limits.max_block.as_millis();
    let silence = format!("no metadata from {brokers} within max.block.ms ({waited} ms)");
    unavailable(match client.trouble() {
        Some(trouble) if trouble.lasting => trouble.message,
        Some(trouble) => format!("{silence}: {trouble}"),
        None => silence,
    })
}

fn unavailable(message: String) -> SendError {
    SendError::not_written(SendErrorKind::Unavailable, message)
}
