//! Flattening shapes to columns, under names that never collide.

use std::collections::HashSet;

use kakehi_job::{ColumnType, Decoding, Field, Format, Path, Step};

use super::InferredColumn;
use super::shape::{MOST_DEPTH, Shape};

/// MaxCompute takes 1,200 columns, with names of 128 bytes.
const MOST_COLUMNS: usize = 1000;
const LONGEST_NAME: usize = 120;

const POSITION: [(&str, Field, ColumnType); 3] = [
    ("kafka_partition", Field::Partition, ColumnType::Int),
    ("kafka_offset", Field::Offset, ColumnType::BigInt),
    ("kafka_timestamp", Field::Timestamp, ColumnType::Timestamp),
];

pub(super) struct Columns {
    format: Format,
    columns: Vec<InferredColumn>,
    taken: HashSet<String>,
    is_cut_short: bool,
}

impl Columns {
    pub(super) fn new(format: Format) -> Self {
        // `pt` is the partition's level.
        let reserved = POSITION
            .iter()
            .map(|column| column.0)
            .chain(["pt", "kafka_key"]);
        Self {
            format,
            columns: Vec::new(),
            taken: reserved.map(String::from).collect(),
            is_cut_short: false,
        }
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    pub(super) fn add_document(&mut self, shape: &Shape, decoding: &Decoding) {
        if self.format == Format::Delimited && decoding.fields.is_empty() {
            for (index, field) in shape.elements.iter().enumerate() {
                self.add(field, &[Step::Index(index)], &format!("field_{index}"));
            }
        } else if shape.objects * 2 > shape.values
            && (shape.has_fields() || shape.objects < shape.values)
        {
            self.add_members(shape, &[], "", &[]);
        } else {
            // As text, a JSON string would keep its quotes, so only other formats give a type.
            let column_type = match self.format {
                Format::Json => ColumnType::String,
                _ => shape.choose("", self.format).column_type,
            };
            let is_plain = column_type != ColumnType::Binary;
            let column_type = if is_plain {
                column_type
            } else {
                ColumnType::Json
            };
            self.add_built_in("value", Field::Value, column_type);
        }
    }

    /// The columns of an object's members, but for those named in `except`.
    pub(super) fn add_members(
        &mut self,
        shape: &Shape,
        at: &[Step],
        prefix: &str,
        except: &[&str],
    ) {
        let members = shape.members.iter();
        for (key, member) in members.filter(|(key, _)| !except.contains(&key.as_str())) {
            let steps = [at, &[Step::Key(key.clone())]].concat();
            self.add(member, &steps, &format!("{prefix}_{key}"));
        }
    }

    pub(super) fn add(&mut self, shape: &Shape, at: &[Step], name: &str) {
        if shape.has_fields() && at.len() < MOST_DEPTH {
            return self.add_members(shape, at, name, &[]);
        }
        if self.columns.len() >= MOST_COLUMNS {
            self.is_cut_short = true;
            return;
        }
        let own_name = match at.last() {
            Some(Step::Key(key)) => snake_case(key),
            _ => String::new(),
        };
        let choice = shape.choose(&own_name, self.format);
        let name = self.unique(snake_case(name));
        self.columns.push(InferredColumn {
            name,
            from: Field::Path(Path::from(at.to_vec())),
            column_type: choice.column_type,
            format: choice.format,
            example: shape.example.clone(),
            note: choice.note,
        });
    }

    pub(super) fn add_built_in(&mut self, name: &str, from: Field, column_type: ColumnType) {
        let name = match name.starts_with("kafka_") {
            true => name.to_owned(),
            false => self.unique(name.to_owned()),
        };
        self.columns.push(InferredColumn {
            name,
            from,
            column_type,
            format: None,
            example: None,
            note: None,
        });
    }

    pub(super) fn finish(mut self) -> Vec<InferredColumn> {
        for (name, from, column_type) in POSITION {
            self.add_built_in(name, from, column_type);
        }
        self.columns
    }

    fn unique(&mut self, name: String) -> String {
        let name = match name.chars().next() {
            None => "field".to_owned(),
            Some(first) if first.is_numeric() => format!("field_{name}"),
            Some(_) => name,
        };
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut candidates = std::iter::once(name.to_owned()).chain(numbered);
        let free = candidates.find(|candidate| self.taken.insert(candidate.clone()));
        free.unwrap_or_default()
    }
}

/// `userID.first name` is `user_id_first_name`. Letters of any script are kept.
pub fn snake_case(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let mut spaced = String::new();
    for (position, &this) in characters.iter().enumerate() {
        let before = position.checked_sub(1).map(|before| characters[before]);
        let next_is_lower = characters
            .get(position + 1)
            .is_some_and(|it| it.is_lowercase());
        let starts_word = before.is_some_and(|before| !before.is_uppercase() || next_is_lower);
        if this.is_uppercase() && starts_word {
            spaced.push(' ');
        }
        spaced.extend(this.to_lowercase());
    }
    let words = spaced.split(|it: char| !it.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}
