//! The records that librdkafka holds, and who waits for each.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::types::RDKafkaRespErr;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

/// How a record's flight ended.
pub(crate) enum Landing {
    Written {
        partition: i32,
        offset: i64,
        timestamp: i64,
    },
    Failed {
        code: RDKafkaRespErr,
        /// The broker's own words, if it gave any.
        detail: Option<String>,
        /// Whether librdkafka knows of an attempt that went unanswered.
        possibly_persisted: bool,
    },
}

pub(super) struct Report {
    pub landing: Landing,
    /// Whether a broker sent back some batch for another try while this record was in flight.
    pub maybe_resent: bool,
}

/// librdkafka resends a batch that was answered NOT_LEADER, and forgets that the first broker may
/// have appended it. If that record then times out, it is reported as not persisted. All that
/// shows from outside is an answer that ended no flight, so those are noted here.
#[derive(Default)]
pub(crate) struct Flights(Mutex<State>);

#[derive(Default)]
struct State {
    /// Flights are numbered in order, so this also serves as a clock.
    next: usize,
    waiting: BTreeMap<usize, (oneshot::Sender<Report>, OwnedSemaphorePermit)>,
    /// For each broker, when it gave an answer that has ended no flight so far.
    answered: Vec<(i32, usize)>,
    /// When such an answer was last overtaken by its broker's next one.
    resent: usize,
}

impl Flights {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `room` is given back when the flight ends, whether or not anyone still waits for it.
    pub(super) fn begin(&self, room: OwnedSemaphorePermit) -> (usize, oneshot::Receiver<Report>) {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.state();
        let number = state.next;
        state.next += 1;
        state.waiting.insert(number, (sender, room));
        (number, receiver)
    }

    pub(super) fn cancel(&self, number: usize) {
        self.state().waiting.remove(&number);
    }

    /// A Produce request is over. The flights that this ends are ended straight after.
    pub fn request_over(&self, broker: i32, answered: bool) {
        let mut state = self.state();
        if let Some(earlier) = state.take_answer(broker) {
            state.resent = state.resent.max(earlier);
        }
        if answered {
            let now = state.next;
            state.answered.push((broker, now));
        }
    }

    pub fn end(&self, number: usize, answered_by: Option<i32>, landing: Landing) {
        let mut state = self.state();
        if let Some(broker) = answered_by {
            state.take_answer(broker);
        }
        let maybe_resent =
            number < state.resent || state.answered.iter().any(|(_, when)| number < *when);
        let flight = state.waiting.remove(&number);
        drop(state);
        if let Some((sender, _room)) = flight {
            let _ = sender.send(Report {
                landing,
                maybe_resent,
            });
        }
    }
}

impl State {
    fn take_answer(&mut self, broker: i32) -> Option<usize> {
        let index = self.answered.iter().position(|(id, _)| *id == broker)?;
        Some(self.answered.swap_remove(index).1)
    }
}
