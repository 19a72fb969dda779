//! Delimited text: one line to a record, quoted as in RFC 4180.
//!
//! Not the `csv` crate, which takes a delimiter of one byte only and reads on past a broken quote.

use memchr::memchr;

use crate::Error;
use crate::cell::{Cell, Span};
use crate::document::Document;
use crate::error::Failure;
use crate::tree::{NodeId, ROOT, Tree};

pub(super) struct Delimited {
    delimiter: Vec<u8>,
    /// The name of each field, with its node.
    names: Vec<(String, NodeId)>,
}

impl Delimited {
    pub(super) fn new(delimiter: &str, names: &[String], tree: &mut Tree) -> Result<Self, Error> {
        if delimiter.is_empty() || delimiter.contains('"') {
            let problem = "`delimiter` must not be empty or hold a double quote";
            return Err(Error::Mapping(problem.into()));
        }
        let named = |name: &String| (name.clone(), tree.member(ROOT, name.as_bytes()));
        Ok(Self {
            delimiter: delimiter.into(),
            names: names.iter().map(named).collect(),
        })
    }

    pub(super) fn read(&self, document: &mut Document, length: usize) -> Result<(), Failure> {
        let line = &document.bytes[..length];
        simdutf8::basic::from_utf8(line).map_err(|_| Failure::dirty("is not valid UTF-8"))?;
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let end = line.strip_suffix(b"\r").unwrap_or(line).len();
        self.split(&mut document.bytes[..end], &mut document.tape)?;

        let count = document.tape.len();
        if !self.names.is_empty() && count > self.names.len() {
            return Err(Failure::dirty(format_args!(
                "has {count} fields, and `fields` names {}; a field that holds the delimiter \
                 needs double quotes",
                self.names.len()
            )));
        }
        document.place(ROOT, Cell::List(Span::new(0, count)));
        for (position, (_, node)) in self.names.iter().enumerate().take(count) {
            document.place(*node, document.tape[position]);
        }
        if !self.names.is_empty() && document.tree.node(ROOT).whole {
            document.cells[ROOT] = self.as_object(document, count);
        }
        Ok(())
    }

    fn as_object(&self, document: &mut Document, count: usize) -> Cell {
        for (position, (name, _)) in self.names.iter().enumerate().take(count) {
            let key = Cell::Text(document.store(name.as_bytes()));
            document.tape.extend([key, document.tape[position]]);
        }
        Cell::Members(Span::new(count, document.tape.len()))
    }

    fn split(&self, line: &mut [u8], fields: &mut Vec<Cell>) -> Result<(), Failure> {
        let mut at = 0;
        loop {
            let (field, end) = if line.get(at) == Some(&b'"') {
                let closed = unquote(line, at + 1).filter(|&(_, end)| {
                    end == line.len() || line[end..].starts_with(&self.delimiter)
                });
                closed.ok_or_else(|| {
                    let number = fields.len() + 1;
                    Failure::dirty(format_args!(
                        "has a field, number {number}, that starts with a double quote and does \
                         not end with one"
                    ))
                })?
            } else {
                let end = self.next_delimiter(line, at).unwrap_or(line.len());
                (Span::new(at, end), end)
            };
            fields.push(Cell::Text(field));
            if end == line.len() {
                return Ok(());
            }
            at = end + self.delimiter.len();
        }
    }

    fn next_delimiter(&self, line: &[u8], mut at: usize) -> Option<usize> {
        loop {
            at += memchr(self.delimiter[0], &line[at..])?;
            if self.delimiter.len() == 1 || line[at..].starts_with(&self.delimiter) {
                return Some(at);
            }
            at += 1;
        }
    }
}

/// Undoubles the quotes of a field in place. Gives its text and the position after its last quote.
fn unquote(line: &mut [u8], start: usize) -> Option<(Span, usize)> {
    let (mut read, mut written) = (start, start);
    loop {
        let quote = read + memchr(b'"', &line[read..])?;
        let is_doubled = line.get(quote + 1) == Some(&b'"');
        let end = quote + usize::from(is_doubled);
        line.copy_within(read..end, written);
        written += end - read;
        read = end + 1;
        if !is_doubled {
            return Some((Span::new(start, written), read));
        }
    }
}
