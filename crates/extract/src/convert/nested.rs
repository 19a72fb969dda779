//! Arrays, maps and structs, element by element under the rules of their parts.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use kakehi_job::ColumnType;

use super::{Column, Fit, Rules, misfit};
use crate::buffers::Buffers;
use crate::cell::{Cell, Value};

pub(super) struct Nested {
    shape: Shape,
    pub(super) parts: Vec<Column>,
}

enum Shape {
    Array,
    Map {
        entries: Vec<(Cell, Cell)>,
        order: Vec<usize>,
    },
    Struct {
        /// By the name in lower case, which no two members share.
        positions: HashMap<Box<[u8]>, usize, RandomState>,
        names: Vec<String>,
        /// Each member's value, and whether its key was spelt exactly like the name.
        found: Vec<(Cell, bool)>,
    },
}

impl Nested {
    pub(super) fn array(element: &ColumnType, rules: &Rules) -> Box<Self> {
        Box::new(Self {
            shape: Shape::Array,
            parts: vec![Column::new(element, true, rules)],
        })
    }

    pub(super) fn map(key: &ColumnType, value: &ColumnType, rules: &Rules) -> Box<Self> {
        let mut keys = Column::new(key, false, rules);
        keys.empty_as_null = false;
        Box::new(Self {
            shape: Shape::Map {
                entries: Vec::new(),
                order: Vec::new(),
            },
            parts: vec![keys, Column::new(value, true, rules)],
        })
    }

    pub(super) fn structure(members: &[(String, ColumnType)], rules: &Rules) -> Box<Self> {
        let names: Vec<String> = members.iter().map(|(name, _)| name.clone()).collect();
        let folded = names
            .iter()
            .map(|name| name.as_bytes().to_ascii_lowercase().into());
        let part = |(_, member): &(String, ColumnType)| Column::new(member, true, rules);
        Box::new(Self {
            shape: Shape::Struct {
                positions: folded.zip(0..).collect(),
                names,
                found: Vec::new(),
            },
            parts: members.iter().map(part).collect(),
        })
    }

    pub(super) fn append(
        &mut self,
        value: Value,
        buffers: &mut Buffers,
        scratch: &mut Vec<u8>,
    ) -> Fit {
        let members = || {
            let members = value.members();
            members.ok_or_else(|| misfit(value, "is not an object"))
        };
        match &mut self.shape {
            Shape::Array => {
                let elements = value.elements();
                let elements = elements.ok_or_else(|| misfit(value, "is not an array"))?;
                append_each(&mut self.parts[0], value, elements)?;
                buffers.end_row_at(self.parts[0].buffers.rows());
            }
            Shape::Map { entries, order } => {
                entries.clear();
                entries.extend(members()?);
                append_keys(&mut self.parts[0], value, entries, order)?;
                let values = entries.iter().map(|entry| entry.1);
                append_each(&mut self.parts[1], value, values)?;
                buffers.end_row_at(self.parts[0].buffers.rows());
            }
            // MaxCompute turns names to lower case, so a key in another case has to serve too.
            Shape::Struct {
                positions,
                names,
                found,
            } => {
                found.clear();
                found.resize(names.len(), (Cell::Missing, false));
                for (key, member) in members()? {
                    scratch.clear();
                    if value.with(key).write_text(scratch).is_none() {
                        continue;
                    }
                    let length = scratch.len();
                    scratch.extend_from_within(..);
                    let (key, folded) = scratch.split_at_mut(length);
                    folded.make_ascii_lowercase();
                    if let Some(&position) = positions.get(folded) {
                        let is_exact = key == names[position].as_bytes();
                        if is_exact || !found[position].1 {
                            found[position] = (member, is_exact);
                        }
                    }
                }
                for (part, &(member, _)) in self.parts.iter_mut().zip(found.iter()) {
                    part.append(value.with(member))?;
                }
                buffers.end_row();
            }
        }
        Ok(())
    }

    /// A NULL struct still has a row in each of its members.
    pub(super) fn append_null(&mut self) -> Fit {
        match self.shape {
            Shape::Struct { .. } => self.parts.iter_mut().try_for_each(Column::append_null),
            _ => Ok(()),
        }
    }
}

fn append_each(column: &mut Column, within: Value, mut cells: impl Iterator<Item = Cell>) -> Fit {
    cells.try_for_each(|cell| column.append(within.with(cell)))
}

/// Appends the keys, and drops each entry whose key comes again. Keys are compared as stored,
/// since `"1"` and `"01"` are one key of a `map<int,...>`.
fn append_keys(
    keys: &mut Column,
    within: Value,
    entries: &mut Vec<(Cell, Cell)>,
    order: &mut Vec<usize>,
) -> Fit {
    let first = keys.buffers.rows();
    append_each(keys, within, entries.iter().map(|entry| entry.0))?;
    let stored = |entry: usize| keys.buffers.row(first + entry);
    order.clear();
    order.extend(0..entries.len());
    order.sort_unstable_by_key(|&entry| (stored(entry), entry));
    for pair in order.windows(2) {
        if stored(pair[0]) == stored(pair[1]) {
            entries[pair[0]].0 = Cell::Missing;
        }
    }
    entries.retain(|entry| !entry.0.is_null());
    if entries.len() < order.len() {
        keys.truncate(first);
        append_each(keys, within, entries.iter().map(|entry| entry.0))?;
    }
    Ok(())
}
