//! Arrow batches to records. This is the hot loop of an upload.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};

use super::{END_OF_BLOCK, END_OF_ROW, NANOS_PER_SECOND, ROW_COUNT};
use crate::{Error, Result};

/// What must be remembered from one batch of a block to the next.
#[derive(Debug, Default)]
pub(crate) struct Encoder {
    rows: u64,
    /// The CRC of the rows' CRCs.
    checksum: u32,
}

impl Encoder {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns().iter().map(|array| Column::new(array));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let tags: Vec<u64> = (1..)
            .zip(&columns)
            .map(|(field, column)| field << 3 | column.wire_type())
            .collect();
        let mut sink = Sink {
            out: std::mem::take(out),
            summed: Vec::with_capacity(1024),
        };
        let mut checksums = Vec::with_capacity(batch.num_rows() * 4);
        for row in 0..batch.num_rows() {
            for (column, &tag) in columns.iter().zip(&tags) {
                if !column.is_null(row) {
                    sink.varint(tag);
                    sink.summed.extend(((tag >> 3) as u32).to_le_bytes());
                    column.write(row, &mut sink);
                }
            }
            let checksum = crc32c::crc32c(&sink.summed);
            sink.summed.clear();
            sink.varint(END_OF_ROW << 3);
            sink.varint(checksum.into());
            checksums.extend(checksum.to_le_bytes());
        }
        self.checksum = crc32c::crc32c_append(self.checksum, &checksums);
        self.rows += batch.num_rows() as u64;
        *out = sink.out;
        Ok(())
    }

    pub fn finish(&self, out: &mut Vec<u8>) {
        varint(out, ROW_COUNT << 3);
        varint(out, zigzag(self.rows as i64));
        varint(out, END_OF_BLOCK << 3);
        varint(out, self.checksum.into());
    }
}

/// A row's checksum is not of its bytes, but of its values in fixed widths, with no lengths or NULL
/// flags. Those are gathered in `summed`, because one CRC call a row is far cheaper than one a value.
struct Sink {
    out: Vec<u8>,
    summed: Vec<u8>,
}

impl Sink {
    #[inline(always)]
    fn varint(&mut self, value: u64) {
        varint(&mut self.out, value);
    }

    #[inline(always)]
    fn integer(&mut self, value: impl Into<i64>) {
        let value = value.into();
        self.varint(zigzag(value));
        self.summed.extend(value.to_le_bytes());
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
        self.summed.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn text(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.raw(bytes);
    }

    /// Plain digits, with the column's number of places.
    fn decimal(&mut self, value: i128, scale: usize) {
        let mut buffer = itoa::Buffer::new();
        let digits = match u64::try_from(value.unsigned_abs()) {
            Ok(narrow) => buffer.format(narrow),
            Err(_) => buffer.format(value.unsigned_abs()),
        };
        let (whole, places) = digits.split_at(digits.len().saturating_sub(scale));
        let whole = if whole.is_empty() { "0" } else { whole };
        let start = self.summed.len();
        if value < 0 {
            self.summed.push(b'-');
        }
        self.summed.extend_from_slice(whole.as_bytes());
        if scale > 0 {
            self.summed.push(b'.');
            let padded = self.summed.len() + scale - places.len();
            self.summed.resize(padded, b'0');
            self.summed.extend_from_slice(places.as_bytes());
        }
        self.varint((self.summed.len() - start) as u64);
        self.out.extend_from_slice(&self.summed[start..]);
    }
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline(always)]
fn varint(out: &mut Vec<u8>, mut value: u64) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    if value < 1 << 56 {
        // Spreads the groups of seven bits over eight bytes without a loop, whose length the
        // processor would guess wrong for most values.
        let length = (70 - value.leading_zeros() as usize) / 7;
        value = (value & 0x0000_0000_0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
        value = (value & 0x0000_3fff_0000_3fff) | (value & 0x0fff_c000_0fff_c000) << 2;
        value = (value & 0x007f_007f_007f_007f) | (value & 0x3f80_3f80_3f80_3f80) << 1;
        value |= 0x0080_8080_8080_8080 >> (64 - 8 * length);
        let end = out.len() + length;
        out.extend_from_slice(&value.to_le_bytes());
        return out.truncate(end);
    }
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// An array, cast down once for the batch.
struct Column<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    /// Dates too.
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], usize),
    Bytes(&'a [i32], &'a [u8]),
    DateTime(&'a [i64]),
    Timestamp(&'a [i64]),
    /// An array has one part. A map is an array of its keys and then one of its values.
    Sequence(&'a [i32], Vec<Column<'a>>),
    Struct(Vec<Column<'a>>),
}

impl<'a> Column<'a> {
    fn new(array: &'a dyn Array) -> Result<Self> {
        fn of<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int8 => Values::Int8(of::<Int8Type>(array)),
            DataType::Int16 => Values::Int16(of::<Int16Type>(array)),
            DataType::Int32 => Values::Int32(of::<Int32Type>(array)),
            DataType::Date32 => Values::Int32(of::<Date32Type>(array)),
            DataType::Int64 => Values::Int64(of::<Int64Type>(array)),
            DataType::Float32 => Values::Float(of::<Float32Type>(array)),
            DataType::Float64 => Values::Double(of::<Float64Type>(array)),
            DataType::Decimal128(_, scale @ 0..) => {
                Values::Decimal(of::<Decimal128Type>(array), *scale as usize)
            }
            DataType::Utf8 => {
                let array = array.as_string::<i32>();
                Values::Bytes(array.value_offsets(), array.value_data())
            }
            DataType::Binary => {
                let array = array.as_binary::<i32>();
                Values::Bytes(array.value_offsets(), array.value_data())
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Values::DateTime(of::<TimestampMicrosecondType>(array))
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                Values::Timestamp(of::<TimestampNanosecondType>(array))
            }
            DataType::List(_) => {
                let array = array.as_list::<i32>();
                Values::Sequence(array.value_offsets(), vec![Self::new(array.values())?])
            }
            DataType::Map(..) => {
                let array = array.as_map();
                let parts = vec![Self::new(array.keys())?, Self::new(array.values())?];
                Values::Sequence(array.value_offsets(), parts)
            }
            DataType::Struct(_) => {
                let members = array.as_struct().columns().iter();
                let members = members.map(|member| Self::new(member));
                Values::Struct(members.collect::<Result<_>>()?)
            }
            other => {
                return Err(Error::Invalid(format!(
                    "no MaxCompute type is written from Arrow's {other}"
                )));
            }
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { nulls, values })
    }

    fn wire_type(&self) -> u64 {
        match self.values {
            Values::Boolean(_)
            | Values::Int8(_)
            | Values::Int16(_)
            | Values::Int32(_)
            | Values::Int64(_)
            | Values::DateTime(_) => 0,
            Values::Double(_) => 1,
            Values::Float(_) => 5,
            _ => 2,
        }
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    fn write(&self, row: usize, sink: &mut Sink) {
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            Values::Boolean(values) => sink.raw(&[values.value(row).into()]),
            Values::Int8(values) => sink.integer(values[row]),
            Values::Int16(values) => sink.integer(values[row]),
            Values::Int32(values) => sink.integer(values[row]),
            Values::Int64(values) => sink.integer(values[row]),
            Values::Float(values) => sink.raw(&values[row].to_le_bytes()),
            Values::Double(values) => sink.raw(&values[row].to_le_bytes()),
            Values::Decimal(values, scale) => sink.decimal(values[row], *scale),
            Values::Bytes(offsets, bytes) => sink.text(&bytes[span(offsets)]),
            Values::DateTime(micros) => sink.integer(micros[row].div_euclid(1000)),
            Values::Timestamp(nanos) => {
                sink.integer(nanos[row].div_euclid(NANOS_PER_SECOND));
                let fraction = nanos[row].rem_euclid(NANOS_PER_SECOND);
                sink.varint(zigzag(fraction));
                sink.summed.extend((fraction as i32).to_le_bytes());
            }
            Values::Sequence(offsets, parts) => {
                for part in parts {
                    sink.varint(span(offsets).len() as u64);
                    span(offsets).for_each(|item| part.write_nested(item, sink));
                }
            }
            Values::Struct(members) => {
                for member in members {
                    member.write_nested(row, sink);
                }
            }
        }
    }

    /// Out of line, so that `write` has no recursion and can be part of the row loop.
    #[inline(never)]
    fn write_nested(&self, row: usize, sink: &mut Sink) {
        let is_null = self.is_null(row);
        sink.out.push(is_null.into());
        if !is_null {
            self.write(row, sink);
        }
    }
}
