//! When a request is sent again. Every request passes through here.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How often an endpoint that has never replied is tried.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;

/// Codes with which the service turns a request away before it does anything.
const BUSY: &[&str] = &["FlowExceeded", "SlotExceeded", "QPSExceeded"];
/// Codes of faults that pass. No source gives their HTTP statuses.
const PASSING: &[&str] = &[
    "InternalServerError",
    "ServiceUnavailable",
    "CorruptedDataStream",
    "DataUnderReplication",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The request had no effect, and may work later.
    NotTaken,
    /// It may have had its effect.
    Unclear,
    /// Sending it again cannot help.
    Final,
}

impl Fault {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Network { sent: false, .. } => Self::NotTaken,
            Error::Network { sent: true, .. } => Self::Unclear,
            Error::Refused(refusal) => match refusal.status {
                _ if error.has_code(BUSY) => Self::NotTaken,
                308 | 429 => Self::NotTaken,
                409 if refusal.retry_after.is_some() => Self::NotTaken,
                408 | 500.. => Self::Unclear,
                _ if error.has_code(PASSING) => Self::Unclear,
                _ => Self::Final,
            },
            _ => Self::Final,
        }
    }
}

/// Growing pauses, up to a deadline.
pub(crate) struct Backoff {
    started: Instant,
    limit: Duration,
    attempts: u32,
}

impl Backoff {
    pub fn new(limit: Duration) -> Self {
        Self {
            started: Instant::now(),
            limit,
            attempts: 0,
        }
    }

    /// Waits before the next attempt, or gives `last` back when there is to be none.
    pub async fn after(&mut self, last: Error, reached: bool) -> Result<()> {
        let asked = last.refusal().and_then(|refusal| refusal.retry_after);
        let pause = self.next_pause().max(asked.unwrap_or_default());
        let left = self.limit.saturating_sub(self.started.elapsed());
        if left.is_zero() || (!reached && self.attempts >= FIRST_CONTACT_ATTEMPTS) {
            return Err(Error::GaveUp {
                attempts: self.attempts,
                seconds: self.started.elapsed().as_secs(),
                last: Box::new(last),
            });
        }
        // A hiccup is not worth a line, but a wait that people notice is.
        if pause >= Duration::from_secs(2) {
            tracing::warn!("MaxCompute: {last}; trying again in {} s", pause.as_secs());
        }
        tokio::time::sleep(pause.min(left)).await;
        Ok(())
    }

    /// Waits before asking again about work that takes as long as it takes.
    pub async fn poll(&mut self) {
        tokio::time::sleep(self.next_pause().min(Duration::from_secs(2))).await;
    }

    fn next_pause(&mut self) -> Duration {
        let pause = FIRST_PAUSE.saturating_mul(1 << self.attempts.min(16));
        self.attempts += 1;
        // Workers that were turned away together must not come back together.
        pause
            .min(LONGEST_PAUSE)
            .mul_f64(rand::random_range(0.5..1.0))
    }
}
