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
        positions: HashMap<Box<[u8]>, usize, RandomState>,
        found: Vec<Cell>,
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
        let names = members.iter().map(|(name, _)| name.as_bytes().into());
        let part = |(_, member): &(String, ColumnType)| Column::new(member, true, rules);
        Box::new(Self {
            shape: Shape::Struct {
                positions: names.zip(0..).collect(),
                found: vec![Cell::Missing; members.len()],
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
            Shape::Struct { positions, found } => {
                found.fill(Cell::Missing);
                for (key, member) in members()? {
                    let key = value.with(key).text(scratch);
                    if let Some(&position) = key.and_then(|key| positions.get(key)) {
                        found[position] = member;
                    }
                }
                for (part, &member) in self.parts.iter_mut().zip(found.iter()) {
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
