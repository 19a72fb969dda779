//! The Arrow buffers of one column. Unlike Arrow's builders, they can take rows back.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, StringArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, ToByteSlice};
use arrow::error::ArrowError;
use arrow::util::bit_util;

pub(crate) struct Buffers {
    data_type: DataType,
    rows: usize,
    /// Bytes a row in `fixed`. A boolean has a whole one until the batch is taken.
    width: usize,
    fixed: MutableBuffer,
    /// Where each row ends, in `bytes` or in the children, after a leading 0. Empty for the
    /// types that have no offsets.
    offsets: Vec<i32>,
    pub(crate) bytes: Vec<u8>,
    /// The rows that are NULL, ascending, so that a value costs no bit.
    nulls: Vec<u32>,
}

impl Buffers {
    pub(crate) fn new(data_type: DataType) -> Self {
        let (width, offsets) = match data_type {
            DataType::Boolean => (1, vec![]),
            DataType::Utf8 | DataType::Binary | DataType::List(_) | DataType::Map(..) => {
                (0, vec![0])
            }
            _ => (data_type.primitive_width().unwrap_or(0), vec![]),
        };
        Self {
            data_type,
            rows: 0,
            width,
            fixed: MutableBuffer::new(0),
            offsets,
            bytes: Vec::new(),
            nulls: Vec::new(),
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn size(&self) -> usize {
        self.fixed.len() + self.bytes.len() + 4 * (self.offsets.len() + self.nulls.len())
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, value: impl ArrowNativeType + ToByteSlice) {
        self.fixed.push(value);
        self.rows += 1;
    }

    /// Ends a row of a type that has offsets.
    #[inline(always)]
    pub(crate) fn end_row_at(&mut self, offset: usize) {
        self.offsets.push(offset as i32);
        self.rows += 1;
    }

    /// Ends a row of a struct, whose values are all in its children.
    pub(crate) fn end_row(&mut self) {
        self.rows += 1;
    }

    pub(crate) fn push_null(&mut self) {
        self.nulls.push(self.rows as u32);
        match self.offsets.last() {
            Some(&end) => self.offsets.push(end),
            None => self.fixed.extend_zeros(self.width),
        }
        self.rows += 1;
    }

    pub(crate) fn ends_with_null(&self) -> bool {
        self.nulls
            .last()
            .is_some_and(|&row| row as usize + 1 == self.rows)
    }

    /// What a row of a scalar type holds.
    pub(crate) fn row(&self, row: usize) -> &[u8] {
        match self.offsets.get(row..row + 2) {
            Some(&[start, end]) => &self.bytes[start as usize..end as usize],
            _ => &self.fixed[row * self.width..][..self.width],
        }
    }

    /// Keeps the first `rows` rows, and says how many rows the children should keep.
    pub(crate) fn truncate(&mut self, rows: usize) -> usize {
        self.rows = rows;
        self.fixed.truncate(rows * self.width);
        while self.nulls.pop_if(|row| *row as usize >= rows).is_some() {}
        self.offsets.truncate(rows + 1);
        let end = self.offsets.last().map_or(rows, |&end| end as usize);
        self.bytes.truncate(end);
        end
    }

    pub(crate) fn take(&mut self, children: Vec<ArrayRef>) -> Result<ArrayRef, ArrowError> {
        // The next batch will be about this size.
        let room = |length: usize| length + length / 16 + 64;
        let mut next = Self::new(self.data_type.clone());
        next.fixed.reserve(room(self.fixed.len()));
        next.offsets.reserve(room(self.offsets.len()));
        next.bytes.reserve(room(self.bytes.len()));
        next.nulls.reserve(room(self.nulls.len()));
        std::mem::replace(self, next).into_array(children)
    }

    fn into_array(self, mut children: Vec<ArrayRef>) -> Result<ArrayRef, ArrowError> {
        let nulls = self.null_buffer();
        let buffers = match &self.data_type {
            DataType::Boolean => {
                let bits = BooleanBuffer::collect_bool(self.rows, |row| self.fixed[row] != 0);
                return Ok(Arc::new(BooleanArray::new(bits, nulls)));
            }
            DataType::Utf8 => return strings(self.offsets, self.bytes, nulls),
            DataType::Binary => vec![Buffer::from_vec(self.offsets), Buffer::from_vec(self.bytes)],
            DataType::List(_) => vec![Buffer::from_vec(self.offsets)],
            DataType::Map(entry, _) => {
                let entries = ArrayData::builder(entry.data_type().clone())
                    .len(children.first().map_or(0, |keys| keys.len()))
                    .child_data(children.iter().map(|child| child.to_data()).collect());
                children = vec![make_array(entries.build()?)];
                vec![Buffer::from_vec(self.offsets)]
            }
            DataType::Struct(_) => vec![],
            _ => vec![self.fixed.into()],
        };
        let data = ArrayData::builder(self.data_type)
            .len(self.rows)
            .nulls(nulls)
            .buffers(buffers)
            .child_data(children.iter().map(|child| child.to_data()).collect());
        Ok(make_array(data.build()?))
    }

    fn null_buffer(&self) -> Option<NullBuffer> {
        if self.nulls.is_empty() {
            return None;
        }
        let mut bits = vec![u8::MAX; self.rows.div_ceil(8)];
        for &row in &self.nulls {
            bit_util::unset_bit(&mut bits, row as usize);
        }
        Some(BooleanBuffer::new(Buffer::from_vec(bits), 0, self.rows).into())
    }
}

/// Makes the checks of `StringArray::try_new` with vectors. Arrow's own go byte by byte through
/// text that is not ASCII.
#[allow(unsafe_code)]
fn strings(
    offsets: Vec<i32>,
    bytes: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    let is_valid = simdutf8::basic::from_utf8(&bytes)
        .is_ok_and(|text| offsets.iter().all(|&at| text.is_char_boundary(at as usize)))
        && nulls.iter().all(|nulls| nulls.len() + 1 == offsets.len());
    if !is_valid {
        let problem = "a string column is not UTF-8, or is past 2 GB";
        return Err(ArrowError::InvalidArgumentError(problem.into()));
    }
    let offsets = OffsetBuffer::new(offsets.into());
    // SAFETY: the bytes are UTF-8, each offset is at a character boundary within them, and there
    // is a null bit for each row.
    let array = unsafe { StringArray::new_unchecked(offsets, Buffer::from_vec(bytes), nulls) };
    Ok(Arc::new(array))
}
