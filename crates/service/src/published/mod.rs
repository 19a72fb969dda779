//! Published jobs and their runs, as people see and steer them. Running them is the scheduler's.

mod backfill;
mod calendar;
mod find;
mod jobs;
mod metrics;
mod publish;
mod runs;
mod version;
mod wait;

pub use calendar::{CalendarWindow, WindowState};
pub use jobs::JobStatus;
pub use kakehi_state::{
    JobRecord, JobText, Outline, Run, RunDetail, RunFilter, RunKind, RunStatus, Tally, Version,
};
pub use publish::{Publication, PublishOptions};
pub use version::{JobVersion, Occurrence};

pub(crate) use publish::topic_key;

use crate::{Error, Result};

/// Epoch milliseconds, which is how the state keeps time.
pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Epoch milliseconds as a time. One that is out of range is the caller's mistake.
pub fn instant(time: i64) -> Result<jiff::Timestamp> {
    jiff::Timestamp::from_millisecond(time).map_err(Error::usage)
}

/// A length of time in milliseconds, cut to where adding it to a time cannot overflow.
pub(crate) fn millis(duration: std::time::Duration) -> i64 {
    duration.as_millis().min(1 << 52) as i64
}
