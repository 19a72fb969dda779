//! Everything that a sample had at one place in its records, and the type that holds it all.

use std::collections::HashMap;

use kakehi_job::{ColumnType, Format, TimeFormat};

use super::numbers::Numbers;
use crate::cell::{Cell, Value};
use crate::moment::{Moment, Unit};

/// An object with more keys than this keeps the rest unseen.
const MOST_MEMBERS: usize = 2000;
/// A struct with more members, or anything nested deeper, is kept as JSON text.
const MOST_STRUCT_MEMBERS: usize = 50;
pub(super) const MOST_DEPTH: usize = 8;
const EXAMPLE_CHARACTERS: usize = 60;

#[derive(Default)]
pub(super) struct Shape {
    /// How many values were not null, and of those how many were of each kind.
    pub(super) values: usize,
    pub(super) objects: usize,
    pub(super) arrays: usize,
    texts: usize,
    booleans: usize,
    /// Numbers, and texts that spell one.
    numbers: Numbers,
    numeric_texts: usize,
    /// The one type that the times, or floats or bytes, agree on.
    typed: Option<ColumnType>,
    typed_values: usize,

    pub(super) members: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
    pub(super) has_more_members: bool,
    /// One for each position in delimited text; and all of them together.
    pub(super) elements: Vec<Shape>,
    pub(super) element: Option<Box<Shape>>,
    pub(super) example: Option<String>,
    /// Whether texts count as the numbers that they spell.
    pub(super) is_numeric: bool,
}

pub(super) struct Choice {
    pub(super) column_type: ColumnType,
    pub(super) format: Option<TimeFormat>,
    pub(super) note: Option<&'static str>,
}

impl Shape {
    pub(super) fn observe(&mut self, value: Value) {
        self.observe_at(value, 0);
    }

    fn observe_at(&mut self, value: Value, depth: usize) {
        if value.cell.is_null() {
            return;
        }
        self.values += 1;
        let mut scratch = Vec::new();
        if self.example.is_none() {
            let text = String::from_utf8_lossy(value.text(&mut scratch).unwrap_or_default());
            self.example = Some(text.chars().take(EXAMPLE_CHARACTERS).collect());
        }
        match value.cell {
            Cell::Missing | Cell::Null => {}
            Cell::Boolean(_) => self.booleans += 1,
            Cell::Number(_) | Cell::Integer(_) | Cell::Decimal { .. } => {
                self.numbers
                    .merge(&Numbers::of(value.text(&mut scratch).unwrap_or_default()));
            }
            Cell::Text(_) | Cell::Escaped(_) => {
                self.observe_text(value.text(&mut scratch).unwrap_or_default());
            }
            Cell::Bytes(_) => self.observe_typed(ColumnType::Binary),
            Cell::Float(_) | Cell::Double(_) => self.observe_typed(ColumnType::Double),
            Cell::Time {
                seconds,
                nanos,
                local,
                unit,
            } => self.observe_time(Moment::new(seconds, nanos, local), unit != Unit::Days),
            // Nothing so deep becomes a column of its own.
            _ if depth > MOST_DEPTH => {}
            Cell::JsonArray(_) | Cell::List(_) => {
                self.arrays += 1;
                for (index, cell) in value.elements().into_iter().flatten().enumerate() {
                    let element = self.element.get_or_insert_default();
                    element.observe_at(value.with(cell), depth + 1);
                    if depth == 0 && index < MOST_MEMBERS {
                        self.elements
                            .resize_with(self.elements.len().max(index + 1), Shape::default);
                        self.elements[index].observe_at(value.with(cell), MOST_DEPTH + 1);
                    }
                }
            }
            Cell::JsonObject(_) | Cell::Members(_) => {
                self.objects += 1;
                for (key, cell) in value.members().into_iter().flatten() {
                    let key = value
                        .with(key)
                        .text(&mut scratch)
                        .map(String::from_utf8_lossy);
                    match key.and_then(|key| self.member_or_new(&key)) {
                        Some(member) => member.observe_at(value.with(cell), depth + 1),
                        None => self.has_more_members = true,
                    }
                }
            }
        }
    }

    fn observe_text(&mut self, text: &[u8]) {
        self.texts += 1;
        if serde_json::from_slice::<serde_json::Number>(text).is_ok() && text.trim_ascii() == text {
            self.numeric_texts += 1;
            self.numbers.merge(&Numbers::of(text));
        } else if matches!(text.get(4), Some(b'-' | b'/'))
            && let Some((moment, has_time)) = Moment::parse(text)
        {
            self.observe_time(moment, has_time);
        }
    }

    fn observe_time(&mut self, moment: Moment, has_time: bool) {
        // Delta Lake stops at microseconds.
        if moment.is_in_range() && moment.nanos.is_multiple_of(1_000) {
            self.observe_typed(match (has_time, moment.local) {
                (false, _) => ColumnType::Date,
                (true, true) => ColumnType::TimestampNtz,
                (true, false) => ColumnType::Timestamp,
            });
        }
    }

    fn observe_typed(&mut self, column_type: ColumnType) {
        if *self.typed.get_or_insert(column_type.clone()) == column_type {
            self.typed_values += 1;
        }
    }

    /// As if `other`'s values had been seen here too.
    pub(super) fn merge(&mut self, other: &Shape) {
        self.values += other.values;
        self.objects += other.objects;
        self.arrays += other.arrays;
        self.texts += other.texts;
        self.booleans += other.booleans;
        self.numeric_texts += other.numeric_texts;
        self.numbers.merge(&other.numbers);
        self.has_more_members |= other.has_more_members;
        self.example = self.example.take().or_else(|| other.example.clone());
        self.typed = self.typed.take().or_else(|| other.typed.clone());
        if self.typed == other.typed {
            self.typed_values += other.typed_values;
        }
        if let Some(element) = &other.element {
            self.element.get_or_insert_default().merge(element);
        }
        for (name, shape) in &other.members {
            match self.member_or_new(name) {
                Some(member) => member.merge(shape),
                None => self.has_more_members = true,
            }
        }
    }

    pub(super) fn member(&self, name: &str) -> Option<&Shape> {
        Some(&self.members[*self.positions.get(name)?].1)
    }

    pub(super) fn member_mut(&mut self, name: &str) -> Option<&mut Shape> {
        Some(&mut self.members[*self.positions.get(name)?].1)
    }

    fn member_or_new(&mut self, name: &str) -> Option<&mut Shape> {
        if !self.positions.contains_key(name) && self.members.len() < MOST_MEMBERS {
            self.positions.insert(name.to_owned(), self.members.len());
            self.members.push((name.to_owned(), Shape::default()));
        }
        self.member_mut(name)
    }

    /// Whether it is always an object whose keys are names. Keys that are data, such as ids, are
    /// many and each is rare.
    pub(super) fn has_fields(&self) -> bool {
        let seen: usize = self
            .members
            .iter()
            .map(|(_, member)| member.values.max(1))
            .sum();
        let keys_are_data =
            self.members.len() > 50 && seen < self.members.len() * self.objects / 20;
        self.objects == self.values
            && !self.members.is_empty()
            && !self.has_more_members
            && !keys_are_data
    }

    /// The type of a column. `name` is the field's, which tells a time from another number.
    pub(super) fn choose(&self, name: &str, format: Format) -> Choice {
        let choice = |column_type, format, note| Choice {
            column_type,
            format,
            note,
        };
        match self.column_type(format) {
            Ok(ColumnType::BigInt) if is_named_like_a_time(name) => match self.numbers.epoch() {
                Some(TimeFormat::EpochMillis) => choice(ColumnType::Timestamp, None, None),
                Some(unit) => choice(ColumnType::Timestamp, Some(unit), None),
                None => choice(ColumnType::BigInt, None, None),
            },
            Ok(column_type) => choice(column_type, None, None),
            Err(note) => choice(ColumnType::String, None, Some(note)),
        }
    }

    /// The error is why only a string will do.
    fn column_type(&self, format: Format) -> Result<ColumnType, &'static str> {
        let all = |count: usize| count == self.values;
        let is_numeric = self.numeric_texts == 0 || self.is_numeric || format == Format::Delimited;
        if all(0) {
            Err("always null in the sample")
        } else if all(self.booleans) {
            Ok(ColumnType::Boolean)
        } else if all(self.numbers.count) && is_numeric {
            self.numbers.column_type(format)
        } else if let Some(typed) = self.typed.as_ref().filter(|_| all(self.typed_values)) {
            Ok(typed.clone())
        } else if all(self.texts) {
            Ok(ColumnType::String)
        } else if all(self.arrays) {
            let element = self
                .element
                .as_ref()
                .and_then(|it| it.column_type(format).ok());
            Ok(ColumnType::Array(Box::new(
                element.ok_or("an array, as JSON text")?,
            )))
        } else if all(self.objects) {
            self.as_struct(format).ok_or("an object, as JSON text")
        } else {
            Err("of mixed types")
        }
    }

    fn as_struct(&self, format: Format) -> Option<ColumnType> {
        let is_plain = |name: &String| {
            name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let names = || self.members.iter().map(|(name, _)| name);
        let is_unique =
            |name: &String| names().filter(|it| it.eq_ignore_ascii_case(name)).count() == 1;
        let fits = self.has_fields()
            && self.members.len() <= MOST_STRUCT_MEMBERS
            && names().all(|name| is_plain(name) && is_unique(name));
        let member = |(name, shape): &(String, Shape)| {
            (
                name.clone(),
                shape.column_type(format).unwrap_or(ColumnType::String),
            )
        };
        fits.then(|| ColumnType::Struct(self.members.iter().map(member).collect()))
    }
}

/// `name` is in snake case.
fn is_named_like_a_time(name: &str) -> bool {
    const WORDS: [&str; 10] = [
        "ts",
        "es",
        "at",
        "time",
        "timestamp",
        "date",
        "datetime",
        "created",
        "updated",
        "modified",
    ];
    let is_id = name.ends_with("_id") || name.ends_with("_by");
    !is_id && name.split('_').any(|word| WORDS.contains(&word))
}
