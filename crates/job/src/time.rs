//! Times and zones as people write them, and the one rule for local times that daylight saving
//! skips or repeats.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::{Error, did_you_mean};

pub(crate) const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// A TIME: 14 digits, or ISO 8601 with `T` or a space. With no offset it is in `zone`.
pub fn parse_time(text: &str, zone: &TimeZone) -> Result<Timestamp, Error> {
    let text = text.trim();
    let instant = match parse_local(text) {
        Some(local) => instant(local, zone),
        None => {
            (text.parse().ok()).or_else(|| Some(text.parse::<ZonedDateTime>().ok()?.timestamp()))
        }
    };
    instant.ok_or_else(|| {
        Error::invalid(format!(
            "`{text}` is not a time: write 14 digits (20270102090000) or ISO 8601 \
             (2027-01-02T09:00:00, with or without an offset)"
        ))
    })
}

/// A time that names neither an offset nor a zone.
pub(crate) fn parse_local(text: &str) -> Option<DateTime> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return match text.len() {
            14 => DateTime::strptime("%Y%m%d%H%M%S", text).ok(),
            8 => text.parse().ok(),
            _ => None,
        };
    }
    if text.contains('[') || text.parse::<Timestamp>().is_ok() {
        return None;
    }
    text.parse().ok().or_else(|| {
        // As spreadsheets write it, 2027/1/2 9:00. With the year anywhere else it is ambiguous.
        let text = text.replace('/', "-");
        let formats = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"];
        let mut readings = formats.iter().map(|form| DateTime::strptime(form, &text));
        readings
            .find_map(Result::ok)
            .filter(|_| text.find('-') == Some(4))
    })
}

/// The first instant at which the zone's clocks read `local` or later. A repeated time is its
/// first pass, and a skipped time is the jump. This never runs backwards, so windows that meet in
/// local time meet in real time.
pub(crate) fn instant(local: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let readings = zone.to_ambiguous_timestamp(local);
    let earlier = readings.earlier().ok()?;
    match readings.offset() {
        AmbiguousOffset::Gap { .. } => Some(zone.following(earlier).next()?.timestamp()),
        _ => Some(earlier),
    }
}

/// Whether the zone's clocks have shown this time once before.
pub(crate) fn is_repeated(time: Timestamp, zone: &TimeZone) -> bool {
    instant(zone.to_datetime(time), zone).is_some_and(|first| first < time)
}

/// The latest reading that the zone's clocks have shown by `time`, in whole seconds.
pub(crate) fn reached(time: Timestamp, zone: &TimeZone) -> Option<DateTime> {
    let time = whole_second(time)?;
    if !is_repeated(time, zone) {
        return Some(zone.to_datetime(time));
    }
    let turned_back = zone.preceding(time.checked_add(SECOND).ok()?).next()?;
    Some(zone.to_datetime(turned_back.timestamp().checked_sub(SECOND).ok()?))
}

pub(crate) fn whole_second(time: Timestamp) -> Option<Timestamp> {
    Timestamp::from_second(time.as_millisecond().div_euclid(1000)).ok()
}

/// An IANA name, or a fixed offset: `+08:00`, `GMT+8`, `UTC+08:00`.
pub fn parse_zone(text: &str) -> Result<TimeZone, Error> {
    let text = text.trim();
    if let Some(offset) = fixed_offset(text) {
        return Ok(TimeZone::fixed(offset));
    }
    let known = TimeZone::get(text).ok().filter(|zone| !zone.is_unknown());
    known.ok_or_else(|| {
        let names: Vec<String> = jiff::tz::db()
            .available()
            .map(|name| name.to_string())
            .collect();
        let hint = did_you_mean(text, names.iter().map(String::as_str))
            .unwrap_or_else(|| "write a name such as Asia/Shanghai, or UTC".to_owned());
        Error::invalid(format!("`{text}` is not a time zone; {hint}"))
    })
}

/// The spelling that [`parse_zone`] reads back.
pub fn describe_zone(zone: &TimeZone) -> String {
    match zone.iana_name() {
        Some(name) => name.to_owned(),
        None => zone.to_offset(Timestamp::UNIX_EPOCH).to_string(),
    }
}

fn fixed_offset(text: &str) -> Option<Offset> {
    let text = text.to_ascii_uppercase();
    let text = text.trim_start_matches("GMT").trim_start_matches("UTC");
    let (sign, digits) = match text.split_at_checked(1)? {
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    let (hours, minutes) = match digits.len() {
        4 if !digits.contains(':') => digits.split_at_checked(2)?,
        _ => digits.split_once(':').unwrap_or((digits, "0")),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Offset::from_seconds(sign * seconds)
        .ok()
        .filter(|_| minutes < 60)
}
