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
use rdkafka::types::{RDKafkaErrorCode, RDKafkaType};
use tokio::sync::watch;

use super::{SendError, SendErrorKind, Shared};
use crate::connection::Client;
use crate::{Connection, ConnectionError, Trouble};

/// How long brokers may deny a topic before we believe them: one that was just created, by hand
/// or by our asking, takes a moment to reach them all.
pub(super) const GRACE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);
/// On a slow broker the grace is stretched until it has denied the topic this often.
const DENIALS: u32 = 20;
const SCOUT_LIFE: Duration = Duration::from_secs(10);

type AnyClient = Client<client::Client>;

/// How a search stands.
#[derive(Clone)]
enum Finding {
    /// With what to tell a call that can wait no longer.
    Open(SendError),
    Over(Result<(), SendError>),
}

#[derive(Default)]
pub(super) struct Topics {
    states: Mutex<HashMap<String, State>>,
    scout: Mutex<Option<(Weak<AnyClient>, Instant)>>,
}

enum State {
    Known,
    /// One search serves every call that waits for the topic.
    Sought(watch::Sender<Finding>),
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

    /// The scout is shared by the searches of a few seconds, and ends with the last of them.
    fn scout(&self, connection: &Connection) -> Result<Arc<AnyClient>, ConnectionError> {
        let mut latest = self.scout.lock().unwrap_or_else(PoisonError::into_inner);
        let young = latest.as_ref().filter(|(_, at)| at.elapsed() < SCOUT_LIFE);
        if let Some(scout) = young.and_then(|(scout, _)| scout.upgrade()) {
            return Ok(scout);
        }
        let scout = Arc::new(new_scout(connection)?);
        *latest = Some((Arc::downgrade(&scout), Instant::now()));
        Ok(scout)
    }
}

pub(super) fn new_scout(connection: &Connection) -> Result<AnyClient, ConnectionError> {
    let config = connection.config();
    let scout = connection.create_with(|| {
        let kind = RDKafkaType::RD_KAFKA_PRODUCER;
        let native = config.create_native_config()?;
        client::Client::new(&config, native, kind, DefaultClientContext)
    })?;
    scout.discard_events();
    Ok(scout)
}

/// Returns once the producer has the topic's metadata.
pub(super) async fn wait_for(
    shared: &Arc<Shared>,
    topic: &str,
    deadline: Instant,
) -> Result<(), SendError> {
    let mut findings = {
        let mut states = shared.topics.states();
        match states.get(topic) {
            Some(State::Known) => return Ok(()),
            Some(State::Sought(findings)) => findings.subscribe(),
            None => {
                let (findings, receiver) = watch::channel(Finding::Open(silence(shared, None)));
                states.insert(topic.to_owned(), State::Sought(findings.clone()));
                let search = Search {
                    shared: shared.clone(),
                    topic: topic.to_owned(),
                    findings,
                };
                tokio::task::spawn_blocking(move || search.run());
                receiver
            }
        }
    };
    let over = findings.wait_for(|finding| matches!(finding, Finding::Over(_)));
    drop(tokio::time::timeout_at(deadline.into(), over).await);
    let finding = findings.borrow().clone();
    match finding {
        Finding::Open(error) => Err(error),
        Finding::Over(result) => result,
    }
}

struct Search {
    shared: Arc<Shared>,
    topic: String,
    findings: watch::Sender<Finding>,
}

impl Search {
    fn run(self) {
        let Shared {
            topics,
            connection,
            raw,
            ..
        } = &*self.shared;
        let scout = topics.scout(connection);
        let mut result = match &scout {
            Ok(scout) => self.ask(scout),
            Err(error) => Some(Err(unavailable(error.to_string()))),
        };
        if let Some(Ok(())) = result {
            raw.client.forget_trouble();
            result = self.ask(&raw.client);
        }
        let Some(result) = result else { return };
        match result {
            Ok(()) => topics.states().insert(self.topic, State::Known),
            Err(_) => topics.states().remove(&self.topic),
        };
        self.findings.send_replace(Finding::Over(result));
    }

    /// Asks until the answer is final. `None` if the search was given up first.
    fn ask(&self, client: &AnyClient) -> Option<Result<(), SendError>> {
        let (started, topic) = (Instant::now(), &self.topic);
        let (mut denials, mut warned) = (0, false);
        // It outlasts a very short `max.block.ms`, so that a later send finds the metadata there.
        while started.elapsed() < GRACE || !self.give_up_if_unawaited() {
            // Short at first, to notice a refused certificate; longer later, to suit a slow link.
            let patience = started.elapsed().clamp(PAUSE * 2, GRACE);
            let (error, is_final) = match answer(client, topic, patience) {
                Some(Ok(())) => return Some(Ok(())),
                Some(Err(error)) if error.kind == SendErrorKind::UnknownTopic => {
                    denials += 1;
                    (error, denials >= DENIALS && started.elapsed() >= GRACE)
                }
                Some(Err(error)) => {
                    let is_final = error.kind != SendErrorKind::Unavailable;
                    (error, is_final)
                }
                None => match client.trouble() {
                    Some(trouble) if trouble.lasting => (unavailable(trouble.message), true),
                    trouble => {
                        if let Some(trouble) = trouble.as_ref().filter(|_| !warned) {
                            tracing::warn!("waiting for Kafka: {trouble}");
                            warned = true;
                        }
                        (silence(&self.shared, trouble), false)
                    }
                },
            };
            if is_final {
                return Some(Err(error));
            }
            self.findings.send_replace(Finding::Open(error));
            thread::sleep(PAUSE);
        }
        None
    }

    /// Under the lock, so that no call joins a search that is ending.
    fn give_up_if_unawaited(&self) -> bool {
        let mut states = self.shared.topics.states();
        self.findings.is_closed() && states.remove(&self.topic).is_some()
    }
}

/// What a broker says of the topic, if one answers.
fn answer(client: &AnyClient, topic: &str, patience: Duration) -> Option<Result<(), SendError>> {
    let metadata = client.fetch_metadata(Some(topic), patience).ok()?;
    client.forget_trouble();
    let Some(code) = metadata.topics().first()?.error() else {
        return Some(Ok(()));
    };
    let (kind, reason) = (SendErrorKind::of(code), RDKafkaErrorCode::from(code));
    let message = match kind {
        SendErrorKind::UnknownTopic => {
            format!("topic {topic} does not exist, and the broker did not create it")
        }
        _ => format!("topic {topic} cannot be written to: {reason}"),
    };
    Some(Err(SendError::not_written(kind, message)))
}

fn silence(shared: &Shared, trouble: Option<Trouble>) -> SendError {
    let brokers = shared.connection.brokers();
    let waited = shared.limits.max_block.as_millis();
    let cause = trouble.map(|t| format!(": {t}")).unwrap_or_default();
    unavailable(format!(
        "no metadata from {brokers} within max.block.ms ({waited} ms){cause}"
    ))
}

fn unavailable(message: String) -> SendError {
    SendError::not_written(SendErrorKind::Unavailable, message)
}
