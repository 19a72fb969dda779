//! One value of a record, in the form that every format gives and every converter takes.

use std::ops::Range;

use crate::json;
use crate::moment::{Moment, Unit};

/// A stretch of a document's bytes, or of its tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Documents are refused long before their positions pass 32 bits.
    #[inline(always)]
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell {
    Missing,
    Null,
    Boolean(bool),
    /// A number in JSON's grammar, with its digits as written.
    Number(Span),
    /// Valid UTF-8.
    Text(Span),
    /// The inside of a JSON string that has escapes.
    Escaped(Span),
    /// Not known to be text.
    Bytes(Span),
    Integer(i64),
    Decimal {
        digits: i64,
        places: u8,
    },
    Float(f32),
    Double(f64),
    /// Since the epoch. The fields of a [`Moment`] are spelt out to keep a cell at 16 bytes.
    Time {
        seconds: i64,
        nanos: u32,
        local: bool,
        /// What the record counted in.
        unit: Unit,
    },
    /// Valid JSON text, followed by a document's padding.
    JsonArray(Span),
    JsonObject(Span),
    /// Elements on the tape.
    List(Span),
    /// Keys and values on the tape, in turn.
    Members(Span),
}

impl Cell {
    pub(crate) fn time(moment: Moment, unit: Unit) -> Self {
        Self::Time {
            seconds: moment.seconds,
            nanos: moment.nanos,
            local: moment.local,
            unit,
        }
    }

    pub(crate) fn is_null(self) -> bool {
        matches!(self, Self::Missing | Self::Null)
    }
}

/// A cell with what its spans point into.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub(crate) cell: Cell,
    pub(crate) bytes: &'a [u8],
    pub(crate) tape: &'a [Cell],
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(crate) fn plain(cell: Cell) -> Self {
        Self {
            cell,
            bytes: &[],
            tape: &[],
        }
    }

    /// All of `bytes`, as the kind of cell that `kind` makes.
    #[inline(always)]
    pub(crate) fn whole(kind: fn(Span) -> Cell, bytes: &'a [u8]) -> Self {
        Self {
            cell: kind(Span::new(0, bytes.len())),
            bytes,
            tape: &[],
        }
    }

    /// Another cell of the same document.
    #[inline(always)]
    pub(crate) fn with(self, cell: Cell) -> Self {
        Self { cell, ..self }
    }

    #[inline(always)]
    pub(crate) fn slice(self, span: Span) -> &'a [u8] {
        &self.bytes[span.range()]
    }

    /// None unless this is an array.
    pub(crate) fn elements(self) -> Option<Items<'a>> {
        match self.cell {
            Cell::JsonArray(span) => Some(Items::Json(json::Items::new(self.bytes, span))),
            Cell::List(span) => Some(Items::Tape(self.tape[span.range()].iter())),
            _ => None,
        }
    }

    /// Each key with its value, repeats included. None unless this is an object.
    pub(crate) fn members(self) -> Option<impl Iterator<Item = (Cell, Cell)> + 'a> {
        let mut items = match self.cell {
            Cell::JsonObject(span) => Items::Json(json::Items::new(self.bytes, span)),
            Cell::Members(span) => Items::Tape(self.tape[span.range()].iter()),
            _ => return None,
        };
        Some(std::iter::from_fn(move || items.next().zip(items.next())))
    }

    /// Text as it is, and anything else as JSON. None when it cannot be UTF-8.
    #[inline]
    pub(crate) fn text<'s>(self, scratch: &'s mut Vec<u8>) -> Option<&'s [u8]>
    where
        'a: 's,
    {
        match self.cell {
            Cell::Text(span)
            | Cell::Number(span)
            | Cell::JsonArray(span)
            | Cell::JsonObject(span) => Some(self.slice(span)),
            _ => {
                scratch.clear();
                self.write_text(scratch).map(|()| scratch.as_slice())
            }
        }
    }

    /// Appends what [`Self::text`] gives.
    pub(crate) fn write_text(self, out: &mut Vec<u8>) -> Option<()> {
        match self.cell {
            Cell::Text(span) => out.extend_from_slice(self.slice(span)),
            Cell::Escaped(span) => json::unescape(self.bytes, span, out)?,
            Cell::Bytes(span) => {
                let text = simdutf8::basic::from_utf8(self.slice(span)).ok()?;
                out.extend_from_slice(text.as_bytes());
            }
            Cell::Float(number) => write_float(number, out),
            Cell::Double(number) => write_float(number, out),
            Cell::Time {
                seconds,
                nanos,
                local,
                unit,
            } => Moment::new(seconds, nanos, local).write(unit, out),
            _ => json::write_value(self, out),
        }
        Some(())
    }
}

/// The shortest digits that read back as the same number.
fn write_float(number: impl zmij::Float, out: &mut Vec<u8>) {
    let mut digits = zmij::Buffer::new();
    out.extend_from_slice(match digits.format(number) {
        "inf" => b"Infinity",
        "-inf" => b"-Infinity",
        other => other.as_bytes(),
    });
}

pub(crate) enum Items<'a> {
    Json(json::Items<'a>),
    Tape(std::slice::Iter<'a, Cell>),
}

impl Iterator for Items<'_> {
    type Item = Cell;

    fn next(&mut self) -> Option<Cell> {
        match self {
            Self::Json(items) => items.next(),
            Self::Tape(cells) => cells.next().copied(),
        }
    }
}
