//! When runs are due. A cycle is a series of local times, which daylight saving then bends.

use std::fmt;
use std::time::Duration;

use croner::Cron;
use croner::parser::CronParser;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, Timestamp, ToSpan};

use crate::time::{SECOND, instant, is_repeated, reached, whole_second};
use crate::{Error, Parameters, describe_time, duration};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;

#[derive(Clone, Debug)]
pub enum Cycle {
    /// Windows of one length, each run `delay` after its end.
    Every { period: Period, delay: Duration },
    /// Each local time that matches runs once: in a repeated hour on its first pass, and in a
    /// skipped hour at the jump.
    Cron(CronPattern),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// On the clock face, counted from midnight; weeks from Monday.
    Seconds(i64),
    Month,
}

#[derive(Clone, Debug)]
pub struct CronPattern {
    text: String,
    cron: Box<Cron>,
}

/// Local times in whole seconds.
trait Series {
    fn after(&self, local: DateTime) -> Option<DateTime>;
    fn at_or_before(&self, local: DateTime) -> Option<DateTime>;

    fn first_pass_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        instant(self.after(reached(time, zone)?)?, zone)
    }

    fn first_pass_at_or_before(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        instant(self.at_or_before(reached(time, zone)?)?, zone)
    }
}

impl Series for Cron {
    fn after(&self, local: DateTime) -> Option<DateTime> {
        self.find_next_occurrence(&local, false).ok()
    }

    fn at_or_before(&self, local: DateTime) -> Option<DateTime> {
        self.find_previous_occurrence(&local, true).ok()
    }
}

impl Series for Period {
    fn after(&self, local: DateTime) -> Option<DateTime> {
        let start = self.at_or_before(local)?;
        match *self {
            Self::Seconds(length) => start.checked_add(SignedDuration::from_secs(length)).ok(),
            Self::Month => start.checked_add(1.month()).ok(),
        }
    }

    fn at_or_before(&self, local: DateTime) -> Option<DateTime> {
        let Self::Seconds(length) = *self else {
            return Some(local.first_of_month().start_of_day());
        };
        let first_monday = 4 * DAY;
        let seconds = Offset::UTC.to_timestamp(local).ok()?.as_second();
        let start = seconds - (seconds - first_monday).rem_euclid(length);
        Some(Offset::UTC.to_datetime(Timestamp::from_second(start).ok()?))
    }
}

impl CronPattern {
    /// Five fields, or DataWorks' six with seconds first.
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let wrong = |problem: &dyn fmt::Display| {
            Error::invalid(format!("`{text}` is not a cron pattern: {problem}"))
        };
        let parser = CronParser::builder().sloppy_ranges(true).build();
        let cron = parser.parse(text).map_err(|error| wrong(&error))?;
        let first = cron.after(jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0));
        let first = first.ok_or_else(|| wrong(&"no date matches it"))?;
        let same_minute = |next: DateTime| next.duration_since(first).as_secs() < MINUTE;
        if cron.after(first).is_some_and(same_minute) {
            return Err(wrong(
                &"it runs more than once a minute; of six fields, the first is the second",
            ));
        }
        Ok(Self {
            text: text.trim().to_owned(),
            cron: Box::new(cron),
        })
    }

    /// The first and last local times that run `at`. They differ only at the jump over a
    /// skipped hour, where one run stands for all of that hour's.
    pub(crate) fn local_times(&self, at: Timestamp, zone: &TimeZone) -> (DateTime, DateTime) {
        let local = zone.to_datetime(at);
        let skipped = || {
            let before = at.checked_sub(SECOND).ok()?;
            if zone.to_offset(before) >= zone.to_offset(at) {
                return None;
            }
            let first = self.cron.after(zone.to_datetime(before))?;
            Some((first, self.cron.at_or_before(local)?)).filter(|_| first < local)
        };
        skipped().unwrap_or((local, local))
    }
}

impl Period {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let is_month = |span: Span| span.fieldwise() == 1.month().fieldwise();
        if text.trim().parse().is_ok_and(is_month) {
            return Ok(Self::Month);
        }
        let length = duration::parse(text)
            .ok()
            .filter(|length| length.subsec_nanos() == 0);
        let seconds = length.and_then(|length| i64::try_from(length.as_secs()).ok());
        match seconds {
            Some(seconds) if seconds % MINUTE == 0 && (MINUTE..=31 * DAY).contains(&seconds) => {
                Ok(Self::Seconds(seconds))
            }
            _ => Err(Error::invalid(format!(
                "`{text}` is not a cycle: write whole minutes from 1 minute to 1 month, \
                 such as 5m, 1h, 1d, 1w or 1mo"
            ))),
        }
    }

    /// Windows of an hour or less go on through a repeated hour. Longer ones stretch over it.
    fn runs_twice(self) -> bool {
        matches!(self, Self::Seconds(length) if length <= HOUR)
    }

    fn edge_after(self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let once = self.first_pass_after(time, zone)?;
        let second_pass = || {
            let change = zone.preceding(once).next()?;
            let from = whole_second(time)?.max(change.timestamp().checked_sub(SECOND).ok()?);
            let local = self.after(change.offset().to_datetime(from))?;
            change.offset().to_timestamp(local).ok()
        };
        let twice = self.runs_twice().then(second_pass).flatten();
        Some(twice.map_or(once, |twice| twice.min(once)))
    }

    fn edge_at_or_before(self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let once = self.first_pass_at_or_before(time, zone)?;
        let second_pass = || {
            let offset = zone.to_offset(time);
            let edge = offset.to_timestamp(self.at_or_before(offset.to_datetime(time))?);
            edge.ok().filter(|edge| zone.to_offset(*edge) == offset)
        };
        let twice = self.runs_twice().then(second_pass).flatten();
        Some(twice.map_or(once, |twice| twice.max(once)))
    }

    /// The parameters of the last window that has ended by `time`.
    fn parameters(self, time: Timestamp, zone: &TimeZone) -> Option<Parameters> {
        let end = self.edge_at_or_before(time, zone)?;
        let start = self.edge_at_or_before(end.checked_sub(SECOND).ok()?, zone)?;
        // Digits alone would name the first pass of a repeated hour.
        let bound = |edge: Timestamp| match is_repeated(edge, zone) {
            true => describe_time(edge.as_millisecond(), zone),
            false => zone.to_datetime(edge).strftime("%Y%m%d%H%M%S").to_string(),
        };
        let label = self.at_or_before(zone.to_datetime(start))?;
        let twin = if is_repeated(start, zone) { "_2" } else { "" };
        let partition = label.strftime(match self {
            Self::Seconds(length) if length % HOUR != 0 => "%Y%m%d%H%M",
            Self::Seconds(length) if length % DAY != 0 => "%Y%m%d%H",
            _ => "%Y%m%d",
        });
        let values = [
            bound(start),
            bound(end),
            format!("{partition}{twin}"),
            label.strftime("%Y%m%d").to_string(),
            format!("{}{twin}", label.strftime("%H")),
        ];
        Some(
            Cycle::PARAMETERS
                .map(str::to_owned)
                .into_iter()
                .zip(values)
                .collect(),
        )
    }
}

impl Cycle {
    /// What `every` gives by itself.
    pub(crate) const PARAMETERS: [&str; 5] = [
        "startTime",
        "endTime",
        "partition",
        "startDate",
        "startHour",
    ];

    pub(crate) fn after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Cron(pattern) => pattern.cron.first_pass_after(time, zone),
            Self::Every { period, delay } => {
                let edge = period.edge_after(time.checked_sub(*delay).ok()?, zone)?;
                edge.checked_add(*delay).ok()
            }
        }
    }

    pub(crate) fn at_or_before(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Cron(pattern) => pattern.cron.first_pass_at_or_before(time, zone),
            Self::Every { period, delay } => {
                let edge = period.edge_at_or_before(time.checked_sub(*delay).ok()?, zone)?;
                edge.checked_add(*delay).ok()
            }
        }
    }

    pub(crate) fn parameters(&self, at: Timestamp, zone: &TimeZone) -> Option<Parameters> {
        match self {
            Self::Cron(_) => None,
            Self::Every { period, delay } => period.parameters(at.checked_sub(*delay).ok()?, zone),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Month => f.write_str("1mo"),
            Self::Seconds(length) if length % WEEK == 0 => write!(f, "{}w", length / WEEK),
            Self::Seconds(length) if length % DAY == 0 => write!(f, "{}d", length / DAY),
            Self::Seconds(length) if length % HOUR == 0 => write!(f, "{}h", length / HOUR),
            Self::Seconds(length) => write!(f, "{}m", length / MINUTE),
        }
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron(pattern) => f.write_str(&pattern.text),
            Self::Every { period, delay } if delay.is_zero() => write!(f, "every {period}"),
            Self::Every { period, delay } => {
                write!(f, "every {period}, {} late", duration::describe(*delay))
            }
        }
    }
}
