//! What one column may say about how values get into it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{FieldError, keyword, name_of};

/// The defaults change no value: what does not fit makes its record dirty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ColumnOptions {
    /// Digits finer than the column holds are dropped: half up in a decimal, cut off in a time.
    pub round: bool,
    /// How a time is spelt in the record; a pattern on a string column is how it is written.
    pub format: Option<TimeFormat>,
    pub empty_as_null: bool,
    pub too_long: OverLength,
    /// A limit in bytes below the destination's own: DataWorks' `maxOdpsFieldLength`.
    pub max_bytes: Option<usize>,
}

/// What becomes of text that is longer than its column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverLength {
    #[default]
    Dirty,
    Truncate,
    Null,
}

const OVER_LENGTH: [(&str, OverLength); 5] = [
    ("dirty", OverLength::Dirty),
    ("truncate", OverLength::Truncate),
    ("null", OverLength::Null),
    ("keepOn", OverLength::Dirty),
    ("setNull", OverLength::Null),
];

impl FromStr for OverLength {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        keyword(text, "a rule for text that is too long", &OVER_LENGTH)
    }
}

impl fmt::Display for OverLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(self, &OVER_LENGTH))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TimeFormat {
    EpochDays,
    EpochSeconds,
    EpochMillis,
    EpochMicros,
    EpochNanos,
    /// In `strftime` notation, though it may have been written in Java's.
    Pattern(String),
}

const EPOCHS: [(&str, TimeFormat); 5] = [
    ("epoch_days", TimeFormat::EpochDays),
    ("epoch_s", TimeFormat::EpochSeconds),
    ("epoch_ms", TimeFormat::EpochMillis),
    ("epoch_us", TimeFormat::EpochMicros),
    ("epoch_ns", TimeFormat::EpochNanos),
];

impl FromStr for TimeFormat {
    type Err = FieldError;

    fn from_str(text: &str) -> Result<Self, FieldError> {
        const EXPECTED: &str = "a time format";
        if text.to_ascii_lowercase().starts_with("epoch") {
            return keyword(text, EXPECTED, &EPOCHS);
        }
        let wrong = |problem| FieldError::new(text, EXPECTED, problem);
        let pattern = match text.contains('%') {
            true => text.to_owned(),
            false => from_letters(text).map_err(wrong)?,
        };
        let sample = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        jiff::fmt::strtime::format(&pattern, &sample).map_err(|error| wrong(error.to_string()))?;
        Ok(Self::Pattern(pattern))
    }
}

/// Java's pattern letters, and the scheduling parameters' `hh24` and `mi`. Longer tokens first.
const LETTERS: [(&str, &str); 25] = [
    ("yyyy", "%Y"),
    ("uuuu", "%Y"),
    ("yy", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("dd", "%d"),
    ("d", "%-d"),
    ("EEEE", "%A"),
    ("EEE", "%a"),
    ("hh24", "%H"),
    ("HH", "%H"),
    ("H", "%-H"),
    ("hh", "%I"),
    ("h", "%-I"),
    ("a", "%p"),
    ("mi", "%M"),
    ("mm", "%M"),
    ("ss", "%S"),
    ("SSSSSSSSS", "%9f"),
    ("SSSSSS", "%6f"),
    ("SSS", "%3f"),
    ("XXX", "%:z"),
    ("Z", "%z"),
];

fn from_letters(text: &str) -> Result<String, String> {
    // `yyyymmdd` is the parameters' notation, where `mm` is the month. Java's needs `MM` for one.
    let mm_is_month = !text.contains('M');
    let mut pattern = String::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        if let Some((token, code)) = LETTERS.iter().find(|(token, _)| rest.starts_with(token)) {
            let is_month = *token == "mm" && mm_is_month && !pattern.contains("%m");
            let is_month = is_month && !pattern.contains("%H");
            pattern.push_str(if is_month { "%m" } else { code });
            rest = &rest[token.len()..];
        } else if next == '\'' {
            let (quoted, after) = rest[1..].split_once('\'').ok_or("a ' is not closed")?;
            pattern.push_str(quoted);
            rest = after;
        } else if next.is_ascii_alphabetic() && next != 'T' {
            return Err(format!(
                "`{next}` means nothing in a pattern; write it like yyyy-MM-dd HH:mm:ss.SSS or \
                 %Y-%m-%d %H:%M:%S, or use epoch_days, epoch_s, epoch_ms, epoch_us or epoch_ns"
            ));
        } else {
            pattern.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    if !pattern.contains('%') {
        return Err("it holds no part of a date or a time".into());
    }
    if (pattern.contains("%I") || pattern.contains("%-I")) && !pattern.contains("%p") {
        return Err("hh is the hour from 1 to 12; write HH, or add `a` for AM and PM".into());
    }
    Ok(pattern)
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => f.write_str(pattern),
            epoch => f.write_str(name_of(epoch, &EPOCHS)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_notations_give_one_pattern() {
        for text in ["%Y%m%d %H:%M", "yyyyMMdd HH:mm", "yyyymmdd hh24:mi"] {
            assert_eq!(text.parse(), Ok(TimeFormat::Pattern("%Y%m%d %H:%M".into())));
        }
    }

    #[test]
    fn a_pattern_that_would_misread_is_refused() {
        for text in ["yyyyMMddhh", "YYYY-MM-DD", "epoch_sec", "", "%Y%"] {
            assert!(text.parse::<TimeFormat>().is_err(), "{text}");
        }
    }
}
