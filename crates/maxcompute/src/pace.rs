//! Keeps one process within Tunnel's rate limits. Other processes share them, hence also the retries.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// So many calls for one table in so many seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Limit {
    what: &'static str,
    calls: usize,
    seconds: u64,
}

pub(crate) const SESSIONS: Limit = Limit {
    what: "upload sessions",
    calls: 500,
    seconds: 300,
};
pub(crate) const BLOCKS: Limit = Limit {
    what: "blocks",
    calls: 500,
    seconds: 300,
};
pub(crate) const COMMITS: Limit = Limit {
    what: "commits",
    calls: 75,
    seconds: 15,
};

/// The times of the latest calls, some of them still to come.
#[derive(Default)]
pub(crate) struct Pace(Mutex<HashMap<(String, Limit), VecDeque<Instant>>>);

impl Pace {
    pub async fn wait(&self, table: &str, limit: Limit) {
        let now = Instant::now();
        let turn = self.book(table, limit, now);
        if turn == now {
            return;
        }
        if turn - now > Duration::from_secs(20) {
            tracing::warn!(
                "MaxCompute takes {} {} for a table in {} s; {table} waits {} s",
                limit.calls,
                limit.what,
                limit.seconds,
                (turn - now).as_secs()
            );
        }
        tokio::time::sleep_until(turn).await;
    }

    fn book(&self, table: &str, limit: Limit, now: Instant) -> Instant {
        let mut tables = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let turns = tables.entry((table.to_owned(), limit)).or_default();
        let mut turn = now;
        if turns.len() == limit.calls
            && let Some(oldest) = turns.pop_front()
        {
            turn = turn.max(oldest + Duration::from_secs(limit.seconds));
        }
        turns.push_back(turn);
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_past_the_limit_waits_for_the_oldest_to_age() {
        let (pace, now) = (Pace::default(), Instant::now());
        let waits: Vec<u64> = (0..151)
            .map(|_| (pace.book("t", COMMITS, now) - now).as_secs())
            .collect();
        assert_eq!(waits, [vec![0; 75], vec![15; 75], vec![30]].concat());
        assert_eq!(pace.book("other", COMMITS, now), now);
        assert_eq!(pace.book("t", BLOCKS, now), now);
    }
}
