//! Cuts time into the pages and rows of a job's calendar.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ToSpan};
use serde::Serialize;

/// What one row of the calendar holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Hour,
    Day,
    Month,
    Year,
}

impl Unit {
    /// So that a row has at most about a hundred windows.
    pub(crate) fn for_windows_of(length: SignedDuration) -> Self {
        // A day can be 23 hours long.
        match length.as_mins() {
            ..15 => Self::Hour,
            15..1380 => Self::Day,
            1380..8640 => Self::Month,
            _ => Self::Year,
        }
    }

    /// The edges of the rows of the page whose last row holds `time`, in order.
    pub(crate) fn page(
        self,
        time: Timestamp,
        zone: &TimeZone,
    ) -> Result<Vec<Timestamp>, jiff::Error> {
        let local = zone.to_datetime(time);
        let (last, row, rows): (DateTime, Span, i64) = match self {
            Self::Hour => (local.date().at(local.hour(), 0, 0, 0), 1.hour(), 12),
            Self::Day => (local.start_of_day(), 1.day(), 14),
            Self::Month => (local.first_of_month().start_of_day(), 1.month(), 12),
            Self::Year => (local.first_of_year().start_of_day(), 1.year(), 4),
        };
        let edge = |index| zone.to_timestamp(last.checked_add(row.checked_mul(index)?)?);
        let mut edges = (1 - rows..=1).map(edge).collect::<Result<Vec<_>, _>>()?;
        // A skipped hour has no row.
        edges.dedup();
        Ok(edges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_meet_across_a_change_of_the_clocks() {
        let zone = TimeZone::get("America/New_York").unwrap();
        for unit in [Unit::Hour, Unit::Day, Unit::Month, Unit::Year] {
            for time in [
                "2026-03-08T18:30Z",
                "2026-11-01T17:30Z",
                "2026-11-01T06:30Z",
            ] {
                let time: Timestamp = time.parse().unwrap();
                let page = unit.page(time, &zone).unwrap();
                assert!(
                    page.is_sorted() && page[page.len() - 2] <= time && time < page[page.len() - 1]
                );
                let earlier = unit.page(page[0] - 1.second(), &zone).unwrap();
                assert_eq!(earlier.last(), page.first(), "{unit:?} at {time}");
            }
        }
    }
}
