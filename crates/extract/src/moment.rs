//! Points in time, from the year 1 to the year 9999, and their spellings.
//!
//! Not `jiff::Timestamp`, which ends a day before the `9999-12-31` that databases use for "never".

use std::io::Write;
use std::ops::RangeInclusive;

use jiff::civil::{self, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
const YEARS_1_TO_9999: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
    /// A reading of a wall clock, counted as if that clock showed UTC.
    pub(crate) local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    #[inline]
    pub(crate) fn nanos(self) -> i64 {
        match self {
            Self::Days => SECONDS_PER_DAY * NANOS_PER_SECOND,
            Self::Seconds => NANOS_PER_SECOND,
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        }
    }
}

impl Moment {
    pub(crate) fn new(seconds: i64, nanos: u32, local: bool) -> Self {
        Self {
            seconds,
            nanos,
            local,
        }
    }

    /// A count of days is a date, which belongs to no zone.
    #[inline]
    pub(crate) fn from_count(count: i64, unit: Unit) -> Self {
        let split = |per_second: i64| {
            let nanos = count.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second);
            Self::new(count.div_euclid(per_second), nanos as u32, false)
        };
        match unit {
            Unit::Days => Self::new(count.saturating_mul(SECONDS_PER_DAY), 0, true),
            Unit::Seconds => split(1),
            Unit::Millis => split(1_000),
            Unit::Micros => split(1_000_000),
            Unit::Nanos => split(NANOS_PER_SECOND),
        }
    }

    pub(crate) fn from_nanos(nanos: i128) -> Option<Self> {
        let seconds = nanos.div_euclid(NANOS_PER_SECOND.into()).try_into().ok()?;
        let nanos = nanos.rem_euclid(NANOS_PER_SECOND.into());
        Some(Self::new(seconds, nanos as u32, false))
    }

    pub(crate) fn from_civil(time: DateTime, offset: Option<Offset>) -> Self {
        let whole = time.date().at(time.hour(), time.minute(), time.second(), 0);
        let ahead = offset.map_or(0, |offset| i64::from(offset.seconds()));
        let seconds = whole.duration_since(EPOCH).as_secs() - ahead;
        Self::new(seconds, time.subsec_nanosecond() as u32, offset.is_none())
    }

    /// Rounded down.
    pub(crate) fn count(self, unit: Unit) -> i128 {
        let nanos = i128::from(self.seconds) * i128::from(NANOS_PER_SECOND);
        (nanos + i128::from(self.nanos)).div_euclid(unit.nanos().into())
    }

    #[inline]
    pub(crate) fn is_in_range(self) -> bool {
        YEARS_1_TO_9999.contains(&self.seconds)
    }

    pub(crate) fn civil(self) -> Option<DateTime> {
        let since = SignedDuration::new(self.seconds, self.nanos as i32);
        EPOCH.checked_add(since).ok()
    }

    /// A local time that the clocks skip or repeat takes the offset from before they changed,
    /// as it does in Java.
    pub(crate) fn offset_in(self, zone: &TimeZone) -> Option<Offset> {
        if !self.local {
            let nearest = self.seconds.min(Timestamp::MAX.as_second());
            return Some(zone.to_offset(Timestamp::from_second(nearest).ok()?));
        }
        Some(match zone.to_ambiguous_timestamp(self.civil()?).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        })
    }

    /// The same moment as an instant, or with `local` as the zone's wall clock shows it.
    #[inline]
    pub(crate) fn seen_as(self, local: bool, zone: &TimeZone) -> Option<Self> {
        if self.local == local {
            return Some(self);
        }
        let ahead = i64::from(self.offset_in(zone)?.seconds());
        let seconds = self
            .seconds
            .checked_add(if local { ahead } else { -ahead })?;
        Some(Self::new(seconds, self.nanos, local))
    }

    /// ISO 8601; or for a year past four digits, the count of `unit`.
    pub(crate) fn write(self, unit: Unit, out: &mut Vec<u8>) {
        // Writing to memory cannot fail.
        let _ = match self.civil() {
            None => write!(out, "{}", self.count(unit)),
            Some(time) if unit == Unit::Days => write!(out, "{}", time.date()),
            Some(time) if self.local => write!(out, "{time}"),
            Some(time) => write!(out, "{time}Z"),
        };
    }

    /// ISO 8601 and its common neighbours: `/` in the date, a space for the `T`, one digit for
    /// the month, day or hour, and nothing between the parts at all. Also says whether the text
    /// had a time of day.
    pub(crate) fn parse(text: &[u8]) -> Option<(Self, bool)> {
        let mut rest = Cursor(text);
        let year = rest.digits(4, 4)? as i16;
        let (month, day) = match rest.one_of(b"-/") {
            Some(mark) => {
                let month = rest.digits(1, 2)?;
                rest.one_of(&[mark])?;
                (month, rest.digits(1, 2)?)
            }
            None => (rest.digits(2, 2)?, rest.digits(2, 2)?),
        };
        let date = civil::Date::new(year, month as i8, day as i8).ok()?;
        if rest.0.is_empty() {
            return Some((Self::from_civil(date.into(), None), false));
        }
        let is_all_digits = text.len() == 14 && text.iter().all(u8::is_ascii_digit);
        if !is_all_digits {
            rest.one_of(b"Tt ")?;
        }
        let time = date.to_datetime(rest.time()?);
        let offset = match rest.0 {
            [] => None,
            _ => Some(rest.offset()?),
        };
        Some((Self::from_civil(time, offset), true))
    }
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn one_of(&mut self, marks: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first()?;
        marks.iter().find(|mark| **mark == first)?;
        self.0 = rest;
        Some(first)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i32> {
        let leading = self.0.iter().take(most);
        let count = leading.take_while(|byte| byte.is_ascii_digit()).count();
        let digits;
        (digits, self.0) = self.0.split_at(count);
        let append = |number, digit: &u8| number * 10 + i32::from(digit - b'0');
        (count >= least).then(|| digits.iter().fold(0, append))
    }

    /// The two digits after a colon or after nothing; 0 when the time ends before them.
    fn next_part(&mut self) -> Option<i32> {
        if self.one_of(b":").is_some() || self.0.first().is_some_and(u8::is_ascii_digit) {
            return self.digits(2, 2);
        }
        Some(0)
    }

    fn time(&mut self) -> Option<civil::Time> {
        let hour = self.digits(1, 2)?;
        let minute = self.next_part()?;
        let before_seconds = self.0.len();
        let second = self.next_part()?;
        let mut nanos = 0;
        if self.0.len() < before_seconds && self.one_of(b".,").is_some() {
            let before = self.0.len();
            nanos = self.digits(1, 9)? * 10_i32.pow((9 - (before - self.0.len())) as u32);
            while self.one_of(b"0").is_some() {}
        }
        civil::Time::new(hour as i8, minute as i8, second as i8, nanos).ok()
    }

    /// Reads to the end of the text.
    fn offset(&mut self) -> Option<Offset> {
        self.one_of(b" ");
        if matches!(self.0, b"UTC" | b"GMT") {
            return Some(Offset::UTC);
        }
        let seconds = match self.one_of(b"Zz+-")? {
            b'Z' | b'z' => 0,
            sign => {
                let (hours, minutes) = (self.digits(2, 2)?, self.next_part()?);
                let seconds = (minutes < 60).then_some(hours * 3600 + minutes * 60)?;
                if sign == b'-' { -seconds } else { seconds }
            }
        };
        // Java's ZonedDateTime adds the zone's name, which the offset makes needless.
        matches!(self.0, [] | [b'[', .., b']']).then(|| Offset::from_seconds(seconds).ok())?
    }
}
