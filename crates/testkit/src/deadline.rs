//! Bounds on waiting, so that a hang is a failure.

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// How long one step may take. It is no statement about speed: the machine may be very busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Ends the test program, naming the test, unless it is dropped in time.
#[must_use = "bind it: `let _deadline = deadline(120);`"]
pub struct Deadline(#[expect(dead_code, reason = "dropping it wakes the watcher")] Sender<()>);

pub fn deadline(seconds: u64) -> Deadline {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        if receiver.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout) {
            // The test harness would capture `eprintln!`, and lose it at the exit.
            let _ = writeln!(std::io::stderr(), "{test} hangs: {seconds} s have passed");
            std::process::abort();
        }
    });
    Deadline(sender)
}

/// Asks `attempt` again and again until it gives a value, for at most [`PATIENCE`].
#[track_caller]
pub fn wait_for<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    poll(PATIENCE, attempt).unwrap_or_else(|| panic!("waited {PATIENCE:?} for {what}"))
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    wait_for(what, || done().then_some(()));
}

pub(crate) fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = attempt();
        if value.is_some() || start.elapsed() > limit {
            return value;
        }
        thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}
