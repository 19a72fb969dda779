//! A run's summary, for people.

use indicatif::{HumanBytes, HumanCount};
use kakehi_service::{Result, Summary};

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

pub fn describe(summary: &Summary) -> String {
    let place = format!("{} {}", summary.table, summary.partition);
    let mut lines = vec![format!(
        "Loaded {} into {} in {:.2} s",
        count(summary.rows, "row"),
        place.trim_end(),
        summary.seconds
    )];
    let mut say = |label: &str, text: String| lines.push(format!("  {label:<11}{text}"));
    if let Some(window) = &summary.window {
        say("window", window.to_string());
    }
    say(
        "read",
        format!(
            "{}, {}",
            count(summary.records_read, "record"),
            HumanBytes(summary.bytes_read)
        ),
    );
    if let Some(why) = &summary.incomplete {
        say("incomplete", why.clone());
    }
    if summary.filtered > 0 {
        say("filtered", count(summary.filtered, "record"));
    }
    if summary.dirty > 0 {
        say(
            "dirty",
            format!(
                "{}, kept in {}__dirty",
                count(summary.dirty, "record"),
                summary.table
            ),
        );
    }
    summary
        .first_dirty
        .iter()
        .for_each(|record| say("", record.to_string()));
    if summary.late > 0 {
        say(
            "late",
            format!(
                "{}, added to windows loaded earlier",
                count(summary.late, "record")
            ),
        );
    }
    if summary.waiting > 0 {
        say(
            "waiting",
            format!(
                "{} of windows not loaded yet",
                count(summary.waiting, "record")
            ),
        );
    }
    let is_news = |changed: &&kakehi_service::ChangedPartition| {
        changed.partition != summary.partition || changed.replaced.is_some()
    };
    let changed: Vec<_> = summary.partitions.iter().filter(is_news).collect();
    for changed in changed.iter().take(MOST_NAMED) {
        let name = if changed.partition.is_empty() {
            "the table"
        } else {
            &changed.partition
        };
        let rows = count(changed.rows, "row");
        say(
            "changed",
            match changed.replaced {
                Some(before) => format!("{name}: {rows} in place of {}", HumanCount(before)),
                None => format!("{name}: {rows} added"),
            },
        );
    }
    if changed.len() > MOST_NAMED {
        say(
            "changed",
            count((changed.len() - MOST_NAMED) as u64, "more partition"),
        );
    }
    for load in summary.displaced.iter().take(MOST_NAMED) {
        let what = load
            .window
            .as_ref()
            .map_or("an earlier load".to_owned(), ToString::to_string);
        say(
            "displaced",
            format!(
                "{what} of {} is no longer loaded ({})",
                load.partition,
                count(load.rows, "row")
            ),
        );
    }
    summary
        .lost
        .iter()
        .take(MOST_NAMED)
        .for_each(|gap| say("lost", format!("partition {gap}")));
    if !summary.unmatched_paths.is_empty() {
        say("no match", summary.unmatched_paths.join(", "));
    }
    if !summary.unmapped_fields.is_empty() {
        say("not mapped", summary.unmapped_fields.join(", "));
    }
    summary
        .notices
        .iter()
        .for_each(|notice| say("note", notice.clone()));
    output::printable(&lines.join("\n"))
}
