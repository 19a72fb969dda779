//! DataWorks' scheduling expressions: a format, and offsets from the scheduled time.
//!
//! The arithmetic is on the calendar and the clock face, so `-1` is the same time yesterday
//! whatever daylight saving did in between.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Span};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// Longer tokens first.
const TOKENS: [(&str, &str, Unit); 9] = [
    ("yyyy", "%Y", Unit::Year),
    ("yy", "%y", Unit::Year),
    ("mm", "%m", Unit::Month),
    ("dd", "%d", Unit::Day),
    ("hh24", "%H", Unit::Hour),
    ("hh12", "%I", Unit::Hour),
    ("hh", "%I", Unit::Hour),
    ("mi", "%M", Unit::Minute),
    ("ss", "%S", Unit::Second),
];

const OUT_OF_RANGE: &str = "the offset leads past the year 9999 or before the year 1";

pub(super) struct Format {
    strftime: String,
    smallest: Unit,
}

impl Format {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut strftime = String::new();
        let mut units = Vec::new();
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            let starts = |token: &str| {
                let start = rest.get(..token.len());
                start.is_some_and(|start| start.eq_ignore_ascii_case(token))
            };
            if let Some((token, code, unit)) = TOKENS.iter().find(|(token, ..)| starts(token)) {
                // Java's yyyyMMddHHmmss would silently give the 12-hour clock and the month twice.
                if units.contains(unit) || (*token == "hh" && rest.starts_with('H')) {
                    return Err(
                        "write hh24 for the hour, mi for the minute, mm for the month".into(),
                    );
                }
                units.push(*unit);
                strftime.push_str(code);
                rest = &rest[token.len()..];
            } else if next.is_ascii_digit() || "-:/_. T".contains(next) {
                strftime.push(next);
                rest = &rest[1..];
            } else {
                return Err(format!(
                    "`{next}` means nothing in a format; use yyyy, yy, mm, dd, hh24, hh12, mi and ss"
                ));
            }
        }
        let smallest = units.into_iter().max();
        let smallest = smallest.ok_or("it has no format, such as yyyymmdd")?;
        Ok(Self { strftime, smallest })
    }

    fn write(&self, time: Result<DateTime, jiff::Error>) -> Result<String, String> {
        let time = time
            .ok()
            .filter(|time| time.year() > 0)
            .ok_or(OUT_OF_RANGE)?;
        Ok(time.strftime(&self.strftime).to_string())
    }
}

/// Cuts at the first sign that a digit follows.
pub(super) fn split_offset(text: &str) -> (&str, &str) {
    let digit_follows = |at: usize| text[at + 1..].trim_start().starts_with(char::is_numeric);
    let mut signs = text.match_indices(['+', '-']).map(|(at, _)| at);
    let (format, offset) = text.split_at(signs.find(|at| digit_follows(*at)).unwrap_or(text.len()));
    (format.trim(), offset)
}

/// The sum of terms such as `-7*2` and `+15/24/60`, as an exact fraction.
fn sum(terms: &str) -> Result<(i128, i128), String> {
    let terms: String = terms.split_whitespace().collect();
    let total = || {
        let (mut numerator, mut denominator) = (0_i128, 1_i128);
        for term in terms
            .replace('-', "+-")
            .split('+')
            .filter(|term| !term.is_empty())
        {
            let (mut above, mut below) = (1_i128, 1_i128);
            for factor in term.replace('/', "*/").split('*') {
                match factor.strip_prefix('/') {
                    Some(divisor) => below = below.checked_mul(divisor.parse().ok()?)?,
                    None => above = above.checked_mul(factor.parse().ok()?)?,
                }
            }
            numerator =
                (numerator.checked_mul(below)?).checked_add(above.checked_mul(denominator)?)?;
            denominator = denominator.checked_mul(below)?;
        }
        (denominator != 0 && !terms.ends_with('+')).then_some((numerator, denominator))
    };
    total().ok_or_else(|| format!("`{terms}` is not an offset such as -1, -7*2 or -15/24/60"))
}

fn whole(terms: &str, otherwise: &str) -> Result<i64, String> {
    if terms.contains('/') {
        return Err(otherwise.to_owned());
    }
    i64::try_from(sum(terms)?.0).map_err(|_| OUT_OF_RANGE.to_owned())
}

/// What stands inside `${...}`: the business date, moved in the format's smallest unit.
pub(super) fn business(expression: &str, scheduled: DateTime) -> Result<String, String> {
    const USE_BRACKETS: &str = "${...} counts whole days, months or years; \
                                for hours and minutes write $[...]";
    let (format, offset) = split_offset(expression);
    let format = Format::parse(format)?;
    let count = whole(offset, USE_BRACKETS)?;
    let span = match format.smallest {
        Unit::Year => Span::new().try_years(count),
        Unit::Month => Span::new().try_months(count),
        Unit::Day => Span::new().try_days(count),
        _ => return Err(USE_BRACKETS.to_owned()),
    };
    format.write(span.and_then(|span| scheduled.yesterday()?.checked_add(span)))
}

/// What stands inside `$[...]`: the scheduled time, moved in days and fractions of a day.
pub(super) fn scheduled(expression: &str, scheduled: DateTime) -> Result<String, String> {
    let expression = expression.trim();
    let (format, months, offset) = match expression.to_ascii_lowercase().starts_with("add_months") {
        true => {
            let parts = || {
                let (arguments, offset) = expression.split_once('(')?.1.split_once(')')?;
                Some((arguments.split_once(',')?, offset))
            };
            let ((format, months), offset) = parts().ok_or("write add_months(yyyymmdd,-1)")?;
            (format.trim(), whole(months, "months are whole")?, offset)
        }
        false => {
            let (format, offset) = split_offset(expression);
            (format, 0, offset)
        }
    };
    let (numerator, denominator) = sum(offset)?;
    let seconds = numerator
        .checked_mul(86_400)
        .map(|scaled| scaled.div_euclid(denominator));
    let seconds = seconds.and_then(|seconds| i64::try_from(seconds).ok());
    let shift = SignedDuration::from_secs(seconds.ok_or(OUT_OF_RANGE)?);
    let months = Span::new().try_months(months);
    Format::parse(format)?
        .write(months.and_then(|months| scheduled.checked_add(months)?.checked_add(shift)))
}

/// The expression that one of DataWorks' built-in names stands for.
pub(super) fn built_in(name: &str) -> Option<&'static str> {
    match name {
        "bizdate" | "bdp.system.bizdate" => Some("yyyymmdd-1"),
        "cyctime" | "bdp.system.cyctime" => Some("yyyymmddhh24miss"),
        "gmtdate" => Some("yyyymmdd"),
        "bizmonth" => Some("add_months(yyyymm,-1)"),
        _ => None,
    }
}
