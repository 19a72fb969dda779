//! A run's summary, for people.

use std::fmt::{self, Display};

use indicatif::{HumanBytes, HumanCount};
use kakehi_service::{ChangedPartition, Result, Summary};

use crate::output;

/// Changed partitions past this many are only counted.
const MOST_NAMED: usize = 10;

/// Prints the result of a run. With `json`, a failure is an object on standard output too.
pub fn print(result: Result<Summary>, json: bool) -> Result<()> {
    match result {
        Ok(summary) if json => output::json(&summary),
        Ok(summary) => output::line(describe(&summary)),
        Err(error) => {
            if json {
                let text = error.to_string();
                output::json(
                    &serde_json::json!({ "status": "failed", "complete": false, "error": text }),
                )?;
            }
            Err(error)
        }
    }
}

/// "1 row", "1,200 rows".
pub fn count(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        HumanCount(number),
        if number == 1 { "" } else { "s" }
    )
}

/// A headline, with labelled lines below it.
pub struct Details(String);

impl Details {
    pub fn under(headline: String) -> Self {
        Self(headline)
    }

    pub fn add(&mut self, label: &str, text: impl Display) {
        self.0 += &format!("\n  {label:<11}{text}");
    }

    /// "3 records", and then `rest`. Nothing is added for none.
    pub fn add_count(&mut self, label: &str, number: u64, noun: &str, rest: &str) {
        if number > 0 {
            self.add(label, count(number, noun) + rest);
        }
    }

    pub fn add_read(&mut self, records: u64, bytes: u64) {
        let (records, bytes) = (count(records, "record"), HumanBytes(bytes));
        self.add("read", format!("{records}, {bytes}"));
    }
}

impl Display for Details {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&output::printable(&self.0))
    }
}

/// "orders pt=09", or only the table where it has no partitions.
pub fn place(table: &str, partition: impl Display) -> String {
    format!("{table} {partition}").trim_end().to_owned()
}

pub fn describe(summary: &Summary) -> Details {
    let mut details = Details::under(format!(
        "Loaded {} into {} in {:.2} s",
        count(summary.rows, "row"),
        place(&summary.table, &summary.partition),
        summary.seconds
    ));
    if let Some(window) = &summary.window {
        details.add("window", window);
    }
    details.add_read(summary.records_read, summary.bytes_read);
    if let Some(why) = &summary.incomplete {
        details.add("incomplete", why);
    }
    details.add_count("filtered", summary.filtered, "record", "");
    let kept = format!(", kept in {}__dirty", summary.table);
    details.add_count("dirty", summary.dirty, "record", &kept);
    for record in &summary.first_dirty {
        details.add("", record);
    }
    let (added, unloaded) = (
        ", added to windows loaded earlier",
        " of windows not loaded yet",
    );
    details.add_count("late", summary.late, "record", added);
    details.add_count("waiting", summary.waiting, "record", unloaded);
    add_changes(&mut details, summary);
    for gap in summary.lost.iter().take(MOST_NAMED) {
        details.add("lost", format!("partition {gap}"));
    }
    if !summary.unmatched_paths.is_empty() {
        details.add("no match", summary.unmatched_paths.join(", "));
    }
    if !summary.unmapped_fields.is_empty() {
        details.add("not mapped", summary.unmapped_fields.join(", "));
    }
    for notice in &summary.notices {
        details.add("note", notice);
    }
    details
}

/// What the run did beyond adding rows to its own partition.
fn add_changes(details: &mut Details, summary: &Summary) {
    let is_news = |changed: &&ChangedPartition| {
        changed.partition != summary.partition || changed.replaced.is_some()
    };
    let changed: Vec<_> = summary.partitions.iter().filter(is_news).collect();
    for changed in changed.iter().take(MOST_NAMED) {
        let name = match changed.partition.as_str() {
            "" => "the table",
            partition => partition,
        };
        let rows = count(changed.rows, "row");
        let text = match changed.replaced {
            Some(before) => format!("{name}: {rows} in place of {}", HumanCount(before)),
            None => format!("{name}: {rows} added"),
        };
        details.add("changed", text);
    }
    let others = changed.len().saturating_sub(MOST_NAMED);
    details.add_count("changed", others as u64, "more partition", "");
    for load in summary.displaced.iter().take(MOST_NAMED) {
        let window = load.window.as_ref();
        let what = window.map_or("an earlier load".to_owned(), ToString::to_string);
        let (partition, rows) = (&load.partition, count(load.rows, "row"));
        let text = format!("{what} of {partition} is no longer loaded ({rows})");
        details.add("displaced", text);
    }
}
