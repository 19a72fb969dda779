//! One key or value after it has been read: a cell for each wanted path.

use arrow::datatypes::i256;
use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::cell::{Cell, Span, Value};
use crate::error::{Failure, MAX_RECORD_BYTES};
use crate::json::{self, PADDING};
use crate::tree::{NodeId, Tree, Wanted};

/// Reused from record to record, so that reading one allocates nothing.
pub(crate) struct Document {
    pub(crate) tree: Tree,
    /// One for each wanted node.
    pub(crate) cells: Vec<Cell>,
    /// What spans point into.
    pub(crate) bytes: Vec<u8>,
    /// The contents of containers that have no JSON text.
    pub(crate) tape: Vec<Cell>,
    /// The contents of the containers that are still open, innermost last.
    pub(crate) open: Vec<Cell>,
    pub(crate) scratch: Vec<u8>,
}

impl Document {
    pub(crate) fn new(wanted: Wanted) -> Self {
        let tree = wanted.into_tree();
        Self {
            cells: vec![Cell::Missing; tree.wanted()],
            tree,
            bytes: Vec::new(),
            tape: Vec::new(),
            open: Vec::new(),
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.cells.fill(Cell::Missing);
        self.bytes.clear();
        self.tape.clear();
        self.open.clear();
    }

    #[inline(always)]
    pub(crate) fn value(&self, node: NodeId) -> Value<'_> {
        Value {
            cell: self.cells[node],
            bytes: &self.bytes,
            tape: &self.tape,
        }
    }

    #[inline(always)]
    pub(crate) fn value_of_either(&self, first: NodeId, second: NodeId) -> Value<'_> {
        match self.cells[first] {
            Cell::Missing => self.value(second),
            _ => self.value(first),
        }
    }

    /// Takes in a record's text as UTF-8 with padding, and says how long it is without. Text
    /// that should be UTF-8 already is left for the caller to check.
    #[inline]
    pub(crate) fn load_text(&mut self, text: &[u8], encoding: &'static Encoding) -> Option<usize> {
        if encoding == UTF_8 {
            self.bytes.extend_from_slice(text);
        } else {
            decode(text, encoding, &mut self.bytes)?;
        }
        if self.bytes.first_chunk() == Some(b"\xef\xbb\xbf") {
            self.bytes.drain(..'\u{feff}'.len_utf8());
        }
        let length = self.bytes.len();
        self.bytes.extend_from_slice(&[0; PADDING]);
        Some(length)
    }

    pub(crate) fn store(&mut self, bytes: &[u8]) -> Span {
        self.bytes.extend_from_slice(bytes);
        Span::new(self.bytes.len() - bytes.len(), self.bytes.len())
    }

    /// Moves a container's contents, which are `open` from `start`, to the tape.
    pub(crate) fn close(&mut self, start: usize) -> Span {
        let first = self.tape.len();
        self.tape.extend(self.open.drain(start..));
        Span::new(first, self.tape.len())
    }

    /// A schema can make much of a few bytes: names, and fields that were not sent.
    pub(crate) fn refuse_excess(&self) -> Result<(), Failure> {
        let cells = (self.tape.len() + self.open.len()) * size_of::<Cell>();
        if self.bytes.len() + cells > MAX_RECORD_BYTES {
            return Err(Failure::too_large("is, with its names,"));
        }
        Ok(())
    }

    /// The decimal whose digits are a big-endian two's-complement integer, as in Avro and Kafka
    /// Connect. None past 256 bits.
    pub(crate) fn store_decimal(&mut self, unscaled: &[u8], scale: i64) -> Option<Cell> {
        let is_negative = unscaled.first().is_some_and(|byte| *byte >= 0x80);
        let mut wide = [if is_negative { 0xff } else { 0 }; 32];
        wide[32_usize.checked_sub(unscaled.len())?..].copy_from_slice(unscaled);
        let number = i256::from_be_bytes(wide);
        let digits = number.to_i128().and_then(|number| number.try_into().ok());
        if let (Some(digits), Ok(places)) = (digits, scale.try_into()) {
            return Some(Cell::Decimal { digits, places });
        }
        let start = self.bytes.len();
        json::write_decimal(&number.to_string(), scale, &mut self.bytes);
        Some(Cell::Number(Span::new(start, self.bytes.len())))
    }

    /// Makes `cell` the value of `node`, and finds the wanted paths below it.
    #[inline]
    pub(crate) fn place(&mut self, node: NodeId, cell: Cell) {
        if node < self.cells.len() && self.tree.node(node).wanted_children.is_empty() {
            self.cells[node] = cell;
            return;
        }
        let value = Value {
            cell,
            bytes: &self.bytes,
            tape: &self.tape,
        };
        place(
            &mut self.tree,
            &mut self.cells,
            &mut self.scratch,
            node,
            value,
        );
    }
}

fn place(tree: &mut Tree, cells: &mut [Cell], scratch: &mut Vec<u8>, node: NodeId, value: Value) {
    if node >= cells.len() {
        return;
    }
    forget(tree, cells, node);
    cells[node] = value.cell;
    if tree.node(node).wanted_children.is_empty() {
        return;
    }
    for (key, member) in value.members().into_iter().flatten() {
        if let Some(key) = value.with(key).text(scratch) {
            let child = tree.member(node, key);
            place(tree, cells, scratch, child, value.with(member));
        }
    }
    for (index, element) in value.elements().into_iter().flatten().enumerate() {
        let child = tree.element(node, index);
        place(tree, cells, scratch, child, value.with(element));
    }
}

/// Clears a node and all below it: of a repeated key, the last wins as a whole.
pub(crate) fn forget(tree: &Tree, cells: &mut [Cell], node: NodeId) {
    if !matches!(cells[node], Cell::Missing) {
        cells[node] = Cell::Missing;
        for &child in &tree.node(node).wanted_children {
            forget(tree, cells, child);
        }
    }
}

/// Appends `bytes` as UTF-8. None when they are not valid in their encoding.
#[inline]
pub(crate) fn decode(bytes: &[u8], encoding: &'static Encoding, out: &mut Vec<u8>) -> Option<()> {
    if encoding == UTF_8 {
        out.extend_from_slice(bytes);
        return simdutf8::basic::from_utf8(bytes).ok().map(drop);
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let start = out.len();
    let most = decoder.max_utf8_buffer_length_without_replacement(bytes.len())?;
    out.resize(start + most, 0);
    let (result, _, written) =
        decoder.decode_to_utf8_without_replacement(bytes, &mut out[start..], true);
    out.truncate(start + written);
    (result == DecoderResult::InputEmpty).then_some(())
}
