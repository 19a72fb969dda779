//! Rows in aligned columns, for people.

use jiff::tz::TimeZone;
use kakehi_job::{describe_time, parse_zone};
use kakehi_service::Result;

use crate::output;

pub fn print<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> Result<()> {
    let mut lines = vec![header.map(str::to_owned)];
    lines.extend(rows);
    let widest = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..N).filter_map(widest).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths);
        let text: String = cells
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        output::line(text.trim_end())?;
    }
    Ok(())
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// Epoch milliseconds, to the second, in the zone of that name or else in UTC.
pub fn time(time: Option<i64>, zone: &str) -> String {
    let zone = parse_zone(zone).unwrap_or(TimeZone::UTC);
    or_dash(time.map(|time| describe_time(time - time.rem_euclid(1000), &zone)))
}
