//! Cells into columns: the one place where the rules for values stand.

mod nested;
mod number;
mod short;
mod text;
mod time;

use std::fmt;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;
use jiff::tz::TimeZone;
use kakehi_job::{Cells, ColumnOptions, ColumnType};

use crate::buffers::Buffers;
use crate::cell::{Cell, Value};
use nested::Nested;
use number::{NumberProblem, POWERS_OF_TEN};
use short::Short;
use text::TextRules;
use time::TimeRules;

/// How much of a value a reason quotes, in characters.
const QUOTED: usize = 40;

/// Why a value does not fit its column.
#[derive(Debug)]
pub(crate) struct Misfit {
    /// The start of a scalar, as JSON.
    pub(crate) quote: Option<String>,
    /// Follows "the value": "is not a number".
    pub(crate) problem: String,
}

type Fit<T = ()> = Result<T, Box<Misfit>>;

#[cold]
fn misfit(value: Value, problem: impl fmt::Display) -> Box<Misfit> {
    let mut text = Vec::new();
    match value.cell {
        Cell::Missing | Cell::Null | Cell::Bytes(_) => {}
        Cell::JsonArray(_) | Cell::List(_) => text.extend_from_slice(b"[...]"),
        Cell::JsonObject(_) | Cell::Members(_) => text.extend_from_slice(b"{...}"),
        _ => crate::json::write_value(value, &mut text),
    }
    let text = String::from_utf8_lossy(&text);
    let quote = match text.char_indices().nth(QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into_owned(),
    };
    Box::new(Misfit {
        quote: Some(quote).filter(|quote| !quote.is_empty()),
        problem: problem.to_string(),
    })
}

/// What a column and all its parts share.
pub(crate) struct Rules<'a> {
    pub(crate) options: &'a ColumnOptions,
    pub(crate) cells: Cells,
    pub(crate) zone: &'a TimeZone,
}

#[repr(u8)]
enum Kind {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt { least: i64 },
    Float,
    Double,
    Decimal { bound: u128, scale: u8, round: bool },
    Text(TextRules),
    Time(Box<TimeRules>),
    Nested(Box<Nested>),
}

/// A column that is being filled, or a part of a nested one.
pub(crate) struct Column {
    kind: Kind,
    buffers: Buffers,
    nullable: bool,
    empty_as_null: bool,
    scratch: Vec<u8>,
    column_type: ColumnType,
}

impl Column {
    pub(crate) fn new(column_type: &ColumnType, nullable: bool, rules: &Rules) -> Self {
        let kind = match column_type {
            ColumnType::Boolean => Kind::Boolean,
            ColumnType::TinyInt => Kind::TinyInt,
            ColumnType::SmallInt => Kind::SmallInt,
            ColumnType::Int => Kind::Int,
            ColumnType::BigInt => Kind::BigInt {
                least: i64::MIN + i64::from(rules.cells.maxcompute_ranges),
            },
            ColumnType::Float => Kind::Float,
            ColumnType::Double => Kind::Double,
            &ColumnType::Decimal { precision, scale } => Kind::Decimal {
                bound: POWERS_OF_TEN[usize::from(precision)],
                scale,
                round: rules.options.round,
            },
            ColumnType::String
            | ColumnType::Varchar(_)
            | ColumnType::Char(_)
            | ColumnType::Binary
            | ColumnType::Json => Kind::Text(TextRules::new(column_type, rules)),
            ColumnType::Date
            | ColumnType::DateTime
            | ColumnType::Timestamp
            | ColumnType::TimestampNtz => Kind::Time(Box::new(TimeRules::new(column_type, rules))),
            ColumnType::Array(element) => Kind::Nested(Nested::array(element, rules)),
            ColumnType::Map(key, value) => Kind::Nested(Nested::map(key, value, rules)),
            ColumnType::Struct(members) => Kind::Nested(Nested::structure(members, rules)),
        };
        Self {
            kind,
            buffers: Buffers::new(column_type.arrow(rules.cells)),
            nullable,
            empty_as_null: rules.options.empty_as_null,
            scratch: Vec::new(),
            column_type: column_type.clone(),
        }
    }

    /// Appends short text, a short number or a boolean that fits as it is, which is nearly every
    /// value. For any other it changes nothing and returns false.
    #[inline(always)]
    pub(crate) fn append_usual(&mut self, cell: &Cell, bytes: &[u8]) -> bool {
        let buffers = &mut self.buffers;
        match (&self.kind, cell) {
            (Kind::Text(rules), Cell::Text(span)) if !span.is_empty() => {
                return rules.append_plain(bytes, *span, buffers);
            }
            (Kind::Boolean, Cell::Boolean(truth)) => buffers.push(u8::from(*truth)),
            (Kind::BigInt { .. }, _)
                if let Some(number) = Short::of(cell, bytes).and_then(Short::whole) =>
            {
                buffers.push(number)
            }
            (Kind::Int, _)
                if let Some(number) = Short::of(cell, bytes).and_then(Short::whole)
                    && let Ok(number) = i32::try_from(number) =>
            {
                buffers.push(number)
            }
            (Kind::Double, _)
                if let Some(number) = Short::of(cell, bytes).and_then(Short::double) =>
            {
                buffers.push(number)
            }
            (Kind::Decimal { bound, scale, .. }, _)
                if let Some(number) =
                    Short::of(cell, bytes).and_then(|short| short.scaled(*scale))
                    && number.unsigned_abs() < *bound =>
            {
                buffers.push(number)
            }
            _ => return false,
        }
        true
    }

    /// After an error the column holds part of a row, until it is truncated.
    #[inline(always)]
    pub(crate) fn append(&mut self, value: Value) -> Fit {
        match value.cell {
            Cell::Missing | Cell::Null => return self.append_null(),
            Cell::Text(span) | Cell::Bytes(span) if self.empty_as_null && span.is_empty() => {
                return self.append_null();
            }
            _ => {}
        }
        let (buffers, scratch) = (&mut self.buffers, &mut self.scratch);
        let pushed = match &mut self.kind {
            Kind::Text(rules) => {
                return match rules.append(value, buffers, scratch)? {
                    true => Ok(()),
                    false => self.append_null(),
                };
            }
            Kind::Time(rules) => return rules.append(value, buffers, scratch),
            Kind::Nested(nested) => return nested.append(value, buffers, scratch),
            Kind::Boolean => number::boolean(value, scratch).map(|truth| buffers.push(truth)),
            Kind::TinyInt => number::integer(value, i8::MIN, scratch).map(|n| buffers.push(n)),
            Kind::SmallInt => number::integer(value, i16::MIN, scratch).map(|n| buffers.push(n)),
            Kind::Int => number::integer(value, i32::MIN, scratch).map(|n| buffers.push(n)),
            Kind::BigInt { least } => {
                number::integer(value, *least, scratch).map(|n| buffers.push(n))
            }
            Kind::Float => number::float(value, scratch).map(|n| buffers.push(n)),
            Kind::Double => number::double(value, scratch).map(|n| buffers.push(n)),
            &mut Kind::Decimal {
                bound,
                scale,
                round,
            } => number::decimal(value, bound, scale, round, scratch).map(|n| buffers.push(n)),
        };
        pushed.map_err(|problem| self.explain(value, problem))
    }

    #[cold]
    fn explain(&self, value: Value, problem: NumberProblem) -> Box<Misfit> {
        let column_type = &self.column_type;
        let is_empty =
            matches!(value.cell, Cell::Text(span) | Cell::Bytes(span) if span.is_empty());
        let problem = match (problem, column_type) {
            _ if is_empty => EMPTY.to_owned(),
            (_, ColumnType::Boolean) => "is not true, false, 1 or 0".to_owned(),
            (NumberProblem::NotANumber, _) => "is not a number".to_owned(),
            (NumberProblem::Overflow, _) => format!("is out of range for {column_type}"),
            (NumberProblem::Fraction, ColumnType::Decimal { .. }) => {
                format!("has more decimal places than {column_type}; round = true rounds it")
            }
            (NumberProblem::Fraction, _) => format!("has a fraction, which {column_type} loses"),
        };
        misfit(value, problem)
    }

    fn append_null(&mut self) -> Fit {
        if !self.nullable {
            let problem = "is missing or null, where NULL is not allowed";
            return Err(misfit(Value::plain(Cell::Null), problem));
        }
        self.buffers.push_null();
        if let Kind::Nested(nested) = &mut self.kind {
            nested.append_null()?;
        }
        Ok(())
    }

    /// What the newest row of a scalar column holds, unless it is NULL.
    pub(crate) fn last_row(&self) -> Option<&[u8]> {
        (!self.buffers.ends_with_null()).then(|| self.buffers.row(self.buffers.rows() - 1))
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        let child_rows = self.buffers.truncate(rows);
        if let Kind::Nested(nested) = &mut self.kind {
            for part in &mut nested.parts {
                part.truncate(child_rows);
            }
        }
    }

    pub(crate) fn size(&self) -> usize {
        let parts = match &self.kind {
            Kind::Nested(nested) => nested.parts.iter().map(Self::size).sum(),
            _ => 0,
        };
        self.buffers.size() + parts
    }

    pub(crate) fn take(&mut self) -> Result<ArrayRef, ArrowError> {
        let parts = match &mut self.kind {
            Kind::Nested(nested) => nested.parts.as_mut_slice(),
            _ => &mut [],
        };
        let children = parts.iter_mut().map(Self::take).collect::<Result<_, _>>()?;
        self.buffers.take(children)
    }
}

const EMPTY: &str = "is empty; empty_as_null = true makes it NULL";
