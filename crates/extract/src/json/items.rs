//! The contents of an array or an object that the scanner has checked.

use super::token::{self, is_space};
use crate::cell::{Cell, Span};

/// Elements, or keys and values in turn.
pub(crate) struct Items<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Items<'a> {
    pub(crate) fn new(text: &'a [u8], container: Span) -> Self {
        Self {
            text,
            at: container.range().start + 1,
        }
    }

    /// The container that opens at the current position, and the position after it.
    fn container(&self, kind: fn(Span) -> Cell) -> Option<(Cell, usize)> {
        let (mut at, mut depth) = (self.at + 1, 1);
        while depth > 0 {
            match self.text[at] {
                b'"' => {
                    at = token::string(self.text, at).ok()?.1;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        Some((kind(Span::new(self.at, at)), at))
    }
}

impl Iterator for Items<'_> {
    type Item = Cell;

    fn next(&mut self) -> Option<Cell> {
        let text = self.text;
        while matches!(text[self.at], b',' | b':') || is_space(text[self.at]) {
            self.at += 1;
        }
        let cell;
        (cell, self.at) = match text[self.at] {
            b']' | b'}' => return None,
            b'"' => token::string(text, self.at).ok()?,
            b'0'..=b'9' | b'-' => token::number(text, self.at).ok()?,
            b'[' => self.container(Cell::JsonArray)?,
            b'{' => self.container(Cell::JsonObject)?,
            _ => token::literal(text, self.at).ok()?,
        };
        Some(cell)
    }
}
