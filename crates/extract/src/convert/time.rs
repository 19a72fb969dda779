//! Dates and times, from text and from counts since the epoch.

use std::ops::Range;

use jiff::fmt::StdIoWrite;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use kakehi_job::{ColumnType, TimeFormat};

use super::number::{self, NumberProblem};
use super::{EMPTY, Fit, Misfit, Rules, misfit};
use crate::buffers::Buffers;
use crate::cell::{Cell, Value};
use crate::moment::{Moment, SECONDS_PER_DAY, Unit};

/// The years 1973 to 5138. A number outside them is more likely in another unit.
pub(crate) const LIKELY_MILLIS: Range<i64> = 100_000_000_000..100_000_000_000_000;

const NOT_A_TIME: &str = "is not a time such as 2027-01-02 03:04:05; `format` takes a pattern";
const OUT_OF_RANGE: &str = "is not in the years 1 to 9999";

enum Spelling {
    Usual,
    Count(Unit),
    Pattern(String),
}

pub(super) struct TimeRules {
    spelling: Spelling,
    zone: TimeZone,
    /// Whether the column holds what a wall clock shows, and not an instant.
    local: bool,
    stored: Unit,
    finest: Unit,
    round: bool,
}

impl TimeRules {
    pub(super) fn new(column_type: &ColumnType, rules: &Rules) -> Self {
        let fine = match rules.cells.nanoseconds {
            true => Unit::Nanos,
            false => Unit::Micros,
        };
        let (stored, finest) = match column_type {
            ColumnType::Date => (Unit::Days, Unit::Days),
            ColumnType::DateTime => (Unit::Micros, Unit::Millis),
            _ => (fine, fine),
        };
        Self {
            spelling: match &rules.options.format {
                None => Spelling::Usual,
                Some(TimeFormat::EpochDays) => Spelling::Count(Unit::Days),
                Some(TimeFormat::EpochSeconds) => Spelling::Count(Unit::Seconds),
                Some(TimeFormat::EpochMillis) => Spelling::Count(Unit::Millis),
                Some(TimeFormat::EpochMicros) => Spelling::Count(Unit::Micros),
                Some(TimeFormat::EpochNanos) => Spelling::Count(Unit::Nanos),
                Some(TimeFormat::Pattern(pattern)) => Spelling::Pattern(pattern.clone()),
            },
            zone: rules.zone.clone(),
            local: matches!(column_type, ColumnType::Date | ColumnType::TimestampNtz),
            stored,
            finest,
            round: rules.options.round,
        }
    }

    pub(super) fn append(&self, value: Value, buffers: &mut Buffers, scratch: &mut Vec<u8>) -> Fit {
        let moment = read(value, &self.spelling, scratch)?.seen_as(self.local, &self.zone);
        let moment = moment.ok_or_else(|| misfit(value, OUT_OF_RANGE))?;
        let (nanos, digits) = match self.finest {
            Unit::Days => {
                buffers.push(moment.seconds.div_euclid(SECONDS_PER_DAY) as i32);
                return Ok(());
            }
            Unit::Millis => (moment.nanos / 1_000_000 * 1_000_000, 3),
            Unit::Micros => (moment.nanos / 1_000 * 1_000, 6),
            _ => (moment.nanos, 9),
        };
        if nanos != moment.nanos && !self.round {
            let problem = format!(
                "has more than the column's {digits} digits after the second; \
                 round = true cuts them off"
            );
            return Err(misfit(value, problem));
        }
        buffers.push(match self.stored {
            Unit::Nanos => i64::try_from(moment.count(Unit::Nanos)).map_err(|_| {
                misfit(
                    value,
                    "is not in the years 1678 to 2261; datetime holds more",
                )
            })?,
            _ => moment.seconds * 1_000_000 + i64::from(nanos / 1_000),
        });
        Ok(())
    }
}

/// Spells a time by a pattern, in the job's zone.
pub(super) struct TimeWriter {
    pattern: String,
    zone: TimeZone,
}

impl TimeWriter {
    pub(super) fn new(pattern: &str, zone: &TimeZone) -> Self {
        Self {
            pattern: pattern.to_owned(),
            zone: zone.clone(),
        }
    }

    pub(super) fn write(&self, value: Value, out: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Fit {
        let moment = read(value, &Spelling::Usual, scratch)?;
        let local = moment.seen_as(true, &self.zone).and_then(Moment::civil);
        let mut parts = BrokenDownTime::from(local.ok_or_else(|| misfit(value, OUT_OF_RANGE))?);
        parts.set_offset(moment.offset_in(&self.zone));
        parts
            .format(&self.pattern, StdIoWrite(out))
            .map_err(|error| misfit(value, format!("cannot be written by the pattern: {error}")))
    }
}

#[inline]
fn read(value: Value, spelling: &Spelling, scratch: &mut Vec<u8>) -> Fit<Moment> {
    let moment = match (value.cell, spelling) {
        (
            Cell::Time {
                seconds,
                nanos,
                local,
                ..
            },
            _,
        ) => Moment::new(seconds, nanos, local),
        (Cell::Text(span) | Cell::Bytes(span), _) if span.is_empty() => {
            return Err(misfit(value, EMPTY));
        }
        (_, Spelling::Count(unit)) => count(value, *unit, scratch)?,
        (_, Spelling::Pattern(pattern)) => value
            .text(scratch)
            .and_then(|text| by_pattern(text.trim_ascii(), pattern))
            .ok_or_else(|| misfit(value, format!("does not match the pattern {pattern}")))?,
        (Cell::Text(_) | Cell::Escaped(_) | Cell::Bytes(_), Spelling::Usual) => {
            let text = value.text(scratch).unwrap_or_default().trim_ascii();
            match Moment::parse(text) {
                Some((moment, _)) => moment,
                // These lengths are a date and a time with a wrong part, not a count.
                None if matches!(text.len(), 8 | 14) => return Err(misfit(value, NOT_A_TIME)),
                None => likely_millis(value, scratch)?,
            }
        }
        (_, Spelling::Usual) => likely_millis(value, scratch)?,
    };
    if !moment.is_in_range() {
        return Err(misfit(value, OUT_OF_RANGE));
    }
    Ok(moment)
}

#[inline]
fn likely_millis(value: Value, scratch: &mut Vec<u8>) -> Fit<Moment> {
    let moment = count(value, Unit::Millis, scratch)?;
    let millis = moment.seconds.saturating_mul(1_000);
    if LIKELY_MILLIS.contains(&millis.saturating_abs()) || (moment.seconds, moment.nanos) == (0, 0)
    {
        return Ok(moment);
    }
    Err(misfit(
        value,
        "is unlikely to be epoch milliseconds; set `format` to epoch_days, epoch_s, epoch_ms, \
         epoch_us, epoch_ns or a pattern",
    ))
}

#[inline]
fn count(value: Value, unit: Unit, scratch: &mut Vec<u8>) -> Fit<Moment> {
    let moment = match number::exact(value, 0, false, scratch) {
        Ok(whole) if unit == Unit::Nanos => Ok(Moment::from_nanos(whole)),
        Ok(whole) => Ok(i64::try_from(whole)
            .ok()
            .map(|whole| Moment::from_count(whole, unit))),
        Err(NumberProblem::Fraction) if unit != Unit::Days => {
            let places = unit.nanos().ilog10() as u8;
            number::exact(value, places, false, scratch).map(Moment::from_nanos)
        }
        Err(problem) => Err(problem),
    };
    moment
        .and_then(|moment| moment.ok_or(NumberProblem::Overflow))
        .map_err(|problem| explain(value, problem))
}

#[cold]
fn explain(value: Value, problem: NumberProblem) -> Box<Misfit> {
    let problem = match problem {
        NumberProblem::NotANumber => NOT_A_TIME,
        NumberProblem::Overflow => OUT_OF_RANGE,
        NumberProblem::Fraction => "has a fraction of a day or of a nanosecond",
    };
    misfit(value, problem)
}

fn by_pattern(text: &[u8], pattern: &str) -> Option<Moment> {
    let mut parts = BrokenDownTime::parse(pattern, text).ok()?;
    if let Some(instant) = parts.timestamp() {
        return Moment::from_nanos(instant.as_nanosecond());
    }
    // A pattern such as yyyyMM means the month's first day.
    if parts.month().is_some() && parts.day().is_none() {
        parts.set_day(Some(1)).ok()?;
    }
    Some(Moment::from_civil(
        parts.to_datetime().ok()?,
        parts.offset(),
    ))
}
