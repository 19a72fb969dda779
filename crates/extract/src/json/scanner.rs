//! One pass over a JSON document that checks all of it and notes where the wanted values are.
//!
//! Records of a topic mostly have the same keys in the same order. So for each member the scanner
//! remembers the bytes that led to the next value (`,"name":`), and one comparison with them
//! stands in for reading the comma, the key and the colon and for looking the key up. Those bytes
//! were checked when they were first met at that same place in the grammar.

use std::fmt;

use kakehi_job::Path;

use super::marks::{Marked, Marks};
use super::token::{self, Broken, is_space, skip_space};
use super::vector::{BLOCK, WIDE, common_prefix, load};
use crate::cell::{Cell, Span, Value};
use crate::document::{Document, forget};
use crate::tree::{NodeId, ROOT, Tree};

#[derive(Default)]
pub(crate) struct Scanner {
    /// Two for each node: see [`first_in`] and [`after`].
    guesses: Vec<Guess>,
    marks: Marks,
}

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Guess {
    text: [u8; BLOCK],
    length: u32,
    member: u32,
}

const NO_GUESS: Guess = Guess {
    text: [0; BLOCK],
    length: u32::MAX,
    member: 0,
};

/// The guess for what follows an object's `{`.
fn first_in(object: NodeId) -> usize {
    2 * object
}

/// The guess for what follows a member's value.
fn after(member: NodeId) -> usize {
    2 * member + 1
}

pub(crate) enum NotJson {
    NotUtf8,
    Empty,
    EndsEarly,
    TooDeep,
    /// Counted from 0.
    At(usize),
}

impl fmt::Display for NotJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotUtf8 => f.write_str("is not valid UTF-8"),
            Self::Empty => f.write_str("is empty, which is not JSON"),
            Self::EndsEarly => f.write_str("is not JSON: it ends too early"),
            Self::TooDeep => write!(f, "nests deeper than {} levels", Path::MAX_DEPTH),
            Self::At(at) => write!(f, "is not JSON: byte {} is not expected there", at + 1),
        }
    }
}

impl Scanner {
    /// Scans the `length` bytes of text that the document has loaded, and checks their UTF-8.
    #[inline]
    pub(crate) fn scan(&mut self, document: &mut Document, length: usize) -> Result<(), NotJson> {
        let text = document.bytes.as_slice();
        let (marks, is_ascii) = self.marks.of(text);
        // Whole blocks, which the padding allows, spare the check its slow end.
        if !is_ascii && simdutf8::basic::from_utf8(&text[..length.next_multiple_of(WIDE)]).is_err()
        {
            return Err(NotJson::NotUtf8);
        }
        let mut pass = Pass {
            marks,
            guesses: &mut self.guesses,
            tree: &mut document.tree,
            cells: &mut document.cells,
            scratch: &mut document.scratch,
            depth: 0,
        };
        match pass.value(text, 0, ROOT).map(|end| skip_space(text, end)) {
            Ok(end) if end == length => Ok(()),
            _ if pass.depth > Path::MAX_DEPTH => Err(NotJson::TooDeep),
            _ if length == 0 => Err(NotJson::Empty),
            Ok(at) | Err(at) if at < length => Err(NotJson::At(at)),
            _ => Err(NotJson::EndsEarly),
        }
    }
}

struct Pass<'a> {
    marks: Marked<'a>,
    guesses: &'a mut Vec<Guess>,
    tree: &'a mut Tree,
    cells: &'a mut [Cell],
    scratch: &'a mut Vec<u8>,
    /// Left as it is by an error.
    depth: usize,
}

/// Each method returns the position after what it read.
impl Pass<'_> {
    #[inline(always)]
    fn value(&mut self, text: &[u8], mut at: usize, node: NodeId) -> Result<usize, Broken> {
        if !matches!(self.cells.get(node), None | Some(Cell::Missing)) {
            std::hint::cold_path();
            forget(self.tree, self.cells, node);
        }
        let (cell, end) = loop {
            break match text[at] {
                b'"' => token::string(text, &self.marks, at)?,
                b'0'..=b'9' | b'-' => token::number(text, &self.marks, at)?,
                b'{' => {
                    let end = self.object(text, at + 1, node)?;
                    (Cell::JsonObject(Span::new(at, end)), end)
                }
                b'[' => {
                    let end = self.array(text, at + 1, node)?;
                    (Cell::JsonArray(Span::new(at, end)), end)
                }
                byte if is_space(byte) => {
                    at += 1;
                    continue;
                }
                _ => token::literal(text, at)?,
            };
        };
        if let Some(wanted) = self.cells.get_mut(node) {
            *wanted = cell;
        }
        Ok(end)
    }

    #[inline(always)]
    fn descend(&mut self, at: usize) -> Result<(), Broken> {
        self.depth += 1;
        if self.depth > Path::MAX_DEPTH {
            return Err(at);
        }
        Ok(())
    }

    fn object(&mut self, text: &[u8], mut at: usize, node: NodeId) -> Result<usize, Broken> {
        self.descend(at)?;
        let mut place = first_in(node);
        loop {
            let block = load(text, at);
            if block[0] == b'}' {
                break;
            }
            let member;
            (member, at) = match self.guesses.get(place) {
                Some(guess) if common_prefix(block, &guess.text) >= guess.length as usize => {
                    (guess.member as NodeId, at + guess.length as usize)
                }
                _ => {
                    let next = skip_space(text, at);
                    if text[next] == b'}' {
                        at = next;
                        break;
                    }
                    self.key(text, at, node, place)?
                }
            };
            at = self.value(text, at, member)?;
            place = after(member);
        }
        self.depth -= 1;
        Ok(at + 1)
    }

    /// Reads up to a member's value the long way, and keeps those bytes as the guess at `place`.
    #[inline(never)]
    fn key(
        &mut self,
        text: &[u8],
        start: usize,
        object: NodeId,
        place: usize,
    ) -> Result<(NodeId, usize), Broken> {
        let expect = |at: usize, byte: u8| {
            let at = skip_space(text, at);
            if text[at] == byte { Ok(at) } else { Err(at) }
        };
        let mut at = start;
        if place != first_in(object) {
            at = expect(at, b',')? + 1;
        }
        let (cell, end) = token::string(text, &self.marks, expect(at, b'"')?)?;
        let value_at = skip_space(text, expect(end, b':')? + 1);
        let key = Value {
            cell,
            bytes: text,
            tape: &[],
        };
        let member = match key.text(self.scratch) {
            Some(key) => self.tree.member(object, key),
            None => self.tree.unknown(),
        };
        // The unknown node stands for members of many objects, so nothing can be said to follow it.
        if value_at - start <= BLOCK && place != after(self.tree.unknown()) {
            self.guesses.resize(first_in(self.tree.len()), NO_GUESS);
            self.guesses[place] = Guess {
                text: *load(text, start),
                length: (value_at - start) as u32,
                member: member as u32,
            };
        }
        Ok((member, value_at))
    }

    fn array(&mut self, text: &[u8], mut at: usize, node: NodeId) -> Result<usize, Broken> {
        self.descend(at)?;
        at = skip_space(text, at);
        if text[at] != b']' {
            for index in 0.. {
                let element = self.tree.element(node, index);
                at = skip_space(text, self.value(text, at, element)?);
                match text[at] {
                    b',' => at += 1,
                    b']' => break,
                    _ => return Err(at),
                }
            }
        }
        self.depth -= 1;
        Ok(at + 1)
    }
}
