//! The contents of an array or an object that the scanner has checked.

use super::token::{self, is_space};
use super::vector::{BLOCK, load, plain_text};
use crate::cell::{Cell, Span};

/// Elements, or keys and values in turn.
pub(crate) struct Items<'a> {
    text: &'a [u8],
    at: usize,
}

/// Each method takes the position of a value's first byte, and gives the one after its last.
impl<'a> Items<'a> {
    pub(crate) fn new(text: &'a [u8], container: Span) -> Self {
        Self {
            text,
            at: container.range().start + 1,
        }
    }

    fn string(&self, start: usize) -> (Cell, usize) {
        let (mut at, mut kind) = (start + 1, Cell::Text as fn(Span) -> Cell);
        loop {
            let plain = plain_text(load(self.text, at));
            at += plain;
            if plain < BLOCK {
                if self.text[at] != b'\\' {
                    return (kind(Span::new(start + 1, at)), at + 1);
                }
                (at, kind) = (at + 2, Cell::Escaped);
            }
        }
    }

    fn number(&self, start: usize) -> (Cell, usize) {
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let end = start + self.text[start..].iter().take_while(is_part).count();
        (Cell::Number(Span::new(start, end)), end)
    }

    fn container(&self, start: usize, kind: fn(Span) -> Cell) -> (Cell, usize) {
        let (mut at, mut depth) = (start + 1, 1);
        while depth > 0 {
            match self.text[at] {
                b'"' => at = self.string(at).1 - 1,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        (kind(Span::new(start, at)), at)
    }
}

impl Iterator for Items<'_> {
    type Item = Cell;

    fn next(&mut self) -> Option<Cell> {
        let (text, mut at) = (self.text, self.at);
        while matches!(text[at], b',' | b':') || is_space(text[at]) {
            at += 1;
        }
        let cell;
        (cell, self.at) = match text[at] {
            b']' | b'}' => return None,
            b'"' => self.string(at),
            b'0'..=b'9' | b'-' => self.number(at),
            b'[' => self.container(at, Cell::JsonArray),
            b'{' => self.container(at, Cell::JsonObject),
            _ => token::literal(text, at).ok()?,
        };
        Some(cell)
    }
}
