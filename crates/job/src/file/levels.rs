//! The text of `partition` and `marker`, as levels.

use super::bounds::PLACEHOLDER;
use crate::Partition;
use crate::parameter::unquote;

pub(super) fn with_placeholders(text: &str) -> String {
    let mut pieces = text.split('$');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        result.push_str(PLACEHOLDER);
        result.push_str(match piece.starts_with(['{', '[']) {
            true => piece.split_once(['}', ']']).map_or("", |(_, rest)| rest),
            false => piece,
        });
    }
    result
}

/// `ds=20270102,hh='09'`, or `ds=20270102/hh=09`. A level with no value is chosen by the row.
pub(super) fn parse(text: &str) -> Result<(Partition, Vec<String>), String> {
    let (mut fixed, mut by_row) = (Partition::default(), Vec::<String>::new());
    for level in split_levels(text) {
        let (name, value) = match level.split_once('=') {
            Some((name, value)) => (name.trim(), Some(unquote(value))),
            None if ["", PLACEHOLDER].contains(&level.trim()) => continue,
            None => (level.trim(), None),
        };
        if !is_level_name(name) {
            return Err(format!(
                "`{level}` is not a partition level: write name=value, such as pt=${{partition}}"
            ));
        }
        let mut earlier = fixed.names().chain(by_row.iter().map(String::as_str));
        if earlier.any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(format!("the partition level `{name}` is given twice"));
        }
        drop(earlier);
        match value {
            None => by_row.push(name.to_owned()),
            Some(_) if !by_row.is_empty() => {
                return Err(format!(
                    "`{name}` cannot be fixed below a level that rows choose"
                ));
            }
            Some("" | "*") => return Err(format!("the partition level `{name}` needs a value")),
            Some(value) if value.starts_with('$') => {
                return Err(format!("`{value}` has no value: pass it with -p"));
            }
            Some(value) => fixed.0.push((name.to_owned(), Some(value.to_owned()))),
        }
        if fixed.0.len() + by_row.len() > MOST_LEVELS {
            return Err(format!(
                "a table has at most {MOST_LEVELS} partition levels"
            ));
        }
    }
    Ok((fixed, by_row))
}

/// MaxCompute's limit.
const MOST_LEVELS: usize = 6;

fn is_level_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// A slash separates only before `name=`, since dates have slashes too.
fn split_levels(text: &str) -> Vec<&str> {
    let starts_level = |rest: &str| {
        let end = rest.find(['=', '/', ',']).unwrap_or(rest.len());
        rest[end..].starts_with('=') && is_level_name(rest[..end].trim())
    };
    let (mut levels, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, letter) in text.char_indices() {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (None, '\'' | '"') if text[..at].trim_end().ends_with('=') => quote = Some(letter),
            (None, ',' | '/') if letter == ',' || starts_level(&text[at + 1..]) => {
                levels.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    levels.push(&text[start..]);
    levels
}
