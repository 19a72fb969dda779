//! Shares the job's concurrency, memory and rate among its workers.

use std::num::NonZero;
use std::time::{Duration, Instant};

use kakehi_job::Speed;

use crate::{Progress, Result};

const MB: u64 = 1 << 20;
/// What the process takes with no worker.
const BASE: u64 = 64 * MB;
const USUAL_WORKER: u64 = 72 * MB;
const LEAST_WORKER: u64 = 24 * MB;
/// Two workers start at four times this many offsets, three at nine times, and so on. Each worker
/// writes its own file, so small windows get few.
const OFFSETS_FOR_ONE: u64 = 2_000;

/// How many workers read that many offsets on this machine.
pub(crate) fn shards_for(speed: &Speed, offsets: u64) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let by_size = (offsets / OFFSETS_FOR_ONE).isqrt();
    let by_memory = shared_memory(speed).map_or(u64::MAX, |memory| memory / LEAST_WORKER);
    let most = speed.concurrency.unwrap_or_else(cores) as u64;
    most.min(by_size).min(by_memory).max(1) as usize
}

fn shared_memory(speed: &Speed) -> Option<u64> {
    speed
        .memory_mb
        .map(|limit| limit.saturating_mul(MB).saturating_sub(BASE))
}

/// One worker's share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    memory: usize,
    bytes_per_second: Option<f64>,
    records_per_second: Option<f64>,
}

impl Budget {
    /// The rate is shared by all the job's `workers`, and the memory by those `here`.
    pub fn new(speed: &Speed, workers: usize, here: usize) -> Self {
        let share = shared_memory(speed).map_or(USUAL_WORKER, |memory| memory / here as u64);
        Self {
            memory: share.max(LEAST_WORKER) as usize,
            bytes_per_second: speed
                .max_mb_per_second
                .map(|rate| rate * MB as f64 / workers as f64),
            records_per_second: speed
                .max_records_per_second
                .map(|rate| rate / workers as f64),
        }
    }

    pub fn reader(&self) -> usize {
        self.memory / 8 * 3
    }

    pub fn writer(&self) -> usize {
        self.memory / 2
    }

    pub fn dirty_writer(&self) -> usize {
        self.memory / 8
    }
}

/// Reports a worker's progress, and holds it to its rate.
pub(crate) struct Pace<'a> {
    budget: Budget,
    progress: &'a Progress,
    began: Instant,
    records: u64,
    bytes: u64,
}

impl<'a> Pace<'a> {
    pub fn new(budget: Budget, progress: &'a Progress) -> Self {
        Self {
            budget,
            progress,
            began: Instant::now(),
            records: 0,
            bytes: 0,
        }
    }

    /// Takes the worker's totals so far. Fails if the run was told to stop.
    pub fn keep(&mut self, records: u64, bytes: u64) -> Result<()> {
        const NAP: f64 = 0.05;
        self.progress
            .advance(records - self.records, bytes - self.bytes);
        (self.records, self.bytes) = (records, bytes);
        let seconds =
            |amount: u64, rate: Option<f64>| rate.map_or(0.0, |rate| amount as f64 / rate);
        let due = seconds(bytes, self.budget.bytes_per_second)
            .max(seconds(records, self.budget.records_per_second));
        loop {
            self.progress.check()?;
            let ahead = due - self.began.elapsed().as_secs_f64();
            if ahead <= 0.0 {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs_f64(ahead.min(NAP)));
        }
    }
}
