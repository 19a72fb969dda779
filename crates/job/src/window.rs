//! A span of record time.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// Epoch milliseconds; `start` is included and `end` is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    pub start: i64,
    pub end: i64,
}

impl Window {
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self {
            start: start.as_millisecond(),
            end: end.as_millisecond(),
        }
    }

    pub fn contains(&self, time: i64) -> bool {
        self.start <= time && time < self.end
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// For people: `[2027-01-02T09:00:00+08:00, 2027-01-02T10:00:00+08:00)`.
    pub fn describe(&self, zone: &TimeZone) -> String {
        format!(
            "[{}, {})",
            describe_time(self.start, zone),
            describe_time(self.end, zone)
        )
    }
}

/// Epoch milliseconds as ISO 8601 with the zone's offset, which every TIME argument accepts.
pub fn describe_time(time: i64, zone: &TimeZone) -> String {
    match Timestamp::from_millisecond(time) {
        Ok(instant) => instant
            .display_with_offset(zone.to_offset(instant))
            .to_string(),
        Err(_) => format!("{time} ms"),
    }
}
