//! Records to an Arrow batch, with every checksum checked.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int64Array,
    ListArray, MapArray, NullArray, NullBufferBuilder, RecordBatch, RecordBatchOptions,
    StringArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, FieldRef, Fields, SchemaRef, TimeUnit};

use super::{END_OF_BLOCK, END_OF_METRICS, END_OF_ROW, NANOS_PER_SECOND, ROW_COUNT};
use crate::{Error, Result};

/// Reads one whole block, whose columns have the types of [`crate::arrow_type`].
pub(crate) fn decode(bytes: &[u8], schema: SchemaRef) -> Result<RecordBatch> {
    let mut input = Input { bytes, checksum: 0 };
    let mut columns = Builder::for_each(schema.fields());
    let (mut rows, mut block_checksum) = (0, 0);
    loop {
        match input.varint()? >> 3 {
            ROW_COUNT => break,
            END_OF_ROW => {
                let checksum = std::mem::take(&mut input.checksum);
                input.expect(checksum, "a row's checksum is wrong")?;
                block_checksum = crc32c::crc32c_append(block_checksum, &checksum.to_le_bytes());
                rows += 1;
                let absent = columns.iter_mut().filter(|column| column.len() < rows);
                absent.for_each(Builder::push_null);
            }
            field => {
                let column = (field.checked_sub(1))
                    .and_then(|index| columns.get_mut(index as usize))
                    .filter(|column| column.len() == rows)
                    .ok_or_else(|| damaged("a row has an unknown or a repeated column"))?;
                input.sum(&(field as u32).to_le_bytes());
                column.read(&mut input)?;
            }
        }
    }
    if input.zigzag()? != rows as i64 {
        return Err(damaged("the count of rows is wrong"));
    }
    loop {
        match input.varint()? >> 3 {
            END_OF_BLOCK => break,
            // The server may put its metrics here, as a text and a checksum.
            END_OF_METRICS => input.varint().map(drop)?,
            _ => input.text().map(drop)?,
        }
    }
    input.expect(block_checksum, "the block's checksum is wrong")?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let arrays = Builder::finish_each(columns)?;
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

fn damaged(how: &str) -> Error {
    Error::Damaged(how.to_owned())
}

struct Input<'a> {
    bytes: &'a [u8],
    /// Of the row so far.
    checksum: u32,
}

impl<'a> Input<'a> {
    fn sum(&mut self, bytes: &[u8]) {
        self.checksum = crc32c::crc32c_append(self.checksum, bytes);
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.split_off(..count);
        taken.ok_or_else(|| damaged("they end early"))
    }

    fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(damaged("a number is too long"))
    }

    fn zigzag(&mut self) -> Result<i64> {
        let value = self.varint()?;
        Ok((value >> 1) as i64 ^ -((value & 1) as i64))
    }

    fn integer(&mut self) -> Result<i64> {
        let value = self.zigzag()?;
        self.sum(&value.to_le_bytes());
        Ok(value)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N)?);
        self.sum(&bytes);
        Ok(bytes)
    }

    fn text(&mut self) -> Result<&'a [u8]> {
        let length = self.varint()?;
        let bytes = self.take(length as usize)?;
        self.sum(bytes);
        Ok(bytes)
    }

    /// Some writers sign-extend a checksum to 64 bits.
    fn expect(&mut self, checksum: u32, otherwise: &str) -> Result<()> {
        match self.varint()? as u32 == checksum {
            true => Ok(()),
            false => Err(damaged(otherwise)),
        }
    }
}

struct Builder {
    field: FieldRef,
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    /// Whatever is a whole number on the wire or in Arrow, cast to its own type at the end.
    Integer(Vec<i64>),
    Boolean(Vec<bool>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Decimal(Vec<i128>, u8, i8),
    Bytes(BinaryBuilder),
    /// The lengths, and an array's elements or a map's keys and values.
    Sequence(Vec<usize>, Vec<Builder>),
    Struct(Vec<Builder>),
}

impl Builder {
    fn new(field: &FieldRef) -> Self {
        let values = match field.data_type() {
            DataType::Boolean => Values::Boolean(Vec::new()),
            DataType::Float32 => Values::Float(Vec::new()),
            DataType::Float64 => Values::Double(Vec::new()),
            &DataType::Decimal128(precision, scale) => {
                Values::Decimal(Vec::new(), precision, scale)
            }
            DataType::Utf8 | DataType::Binary => Values::Bytes(BinaryBuilder::new()),
            DataType::List(element) => Values::Sequence(Vec::new(), vec![Self::new(element)]),
            DataType::Map(pair, _) => Values::Sequence(Vec::new(), Self::for_each(&members(pair))),
            DataType::Struct(members) => Values::Struct(Self::for_each(members)),
            _ => Values::Integer(Vec::new()),
        };
        Self {
            field: field.clone(),
            nulls: NullBufferBuilder::new(0),
            values,
        }
    }

    fn for_each(fields: &Fields) -> Vec<Self> {
        fields.iter().map(Self::new).collect()
    }

    fn len(&self) -> usize {
        self.nulls.len()
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Integer(values) => values.push(0),
            Values::Boolean(values) => values.push(false),
            Values::Float(values) => values.push(0.0),
            Values::Double(values) => values.push(0.0),
            Values::Decimal(values, ..) => values.push(0),
            Values::Bytes(values) => values.append_null(),
            Values::Sequence(lengths, _) => lengths.push(0),
            Values::Struct(members) => members.iter_mut().for_each(Self::push_null),
        }
    }

    fn read(&mut self, input: &mut Input) -> Result<()> {
        self.nulls.append_non_null();
        match &mut self.values {
            Values::Integer(values) => values.push(whole_number(&self.field, input)?),
            Values::Boolean(values) => values.push(input.fixed()? != [0]),
            Values::Float(values) => values.push(f32::from_le_bytes(input.fixed()?)),
            Values::Double(values) => values.push(f64::from_le_bytes(input.fixed()?)),
            Values::Decimal(values, precision, scale) => {
                let text = String::from_utf8_lossy(input.text()?);
                let value = parse_decimal::<Decimal128Type>(&text, *precision, *scale);
                values.push(value.map_err(|_| too_wide(&self.field))?);
            }
            Values::Bytes(values) => values.append_value(input.text()?),
            Values::Sequence(lengths, parts) => {
                let mut length = 0;
                for part in parts {
                    length = input.varint()? as usize;
                    (0..length).try_for_each(|_| part.read_nested(input))?;
                }
                lengths.push(length);
            }
            Values::Struct(members) => {
                for member in members {
                    member.read_nested(input)?;
                }
            }
        }
        Ok(())
    }

    fn read_nested(&mut self, input: &mut Input) -> Result<()> {
        if input.take(1)? == [0] {
            return self.read(input);
        }
        self.push_null();
        Ok(())
    }

    fn finish_each(builders: Vec<Self>) -> Result<Vec<ArrayRef>> {
        builders.into_iter().map(Self::finish).collect()
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        Ok(match (self.values, self.field.data_type()) {
            (Values::Integer(values), DataType::Null) => Arc::new(NullArray::new(values.len())),
            (Values::Integer(values), data_type) => {
                let strict = CastOptions {
                    safe: false,
                    ..CastOptions::default()
                };
                cast_with_options(&Int64Array::new(values.into(), nulls), data_type, &strict)?
            }
            (Values::Boolean(values), _) => Arc::new(BooleanArray::new(values.into(), nulls)),
            (Values::Float(values), _) => Arc::new(Float32Array::new(values.into(), nulls)),
            (Values::Double(values), _) => Arc::new(Float64Array::new(values.into(), nulls)),
            (Values::Decimal(values, precision, scale), _) => {
                let array = Decimal128Array::new(values.into(), nulls);
                Arc::new(array.with_precision_and_scale(precision, scale)?)
            }
            (Values::Bytes(mut values), DataType::Utf8) => {
                Arc::new(StringArray::try_from_binary(values.finish()).map_err(|_| {
                    Error::Invalid(format!(
                        "{} holds text that is not UTF-8; in a query, cast it to binary",
                        self.field.name()
                    ))
                })?)
            }
            (Values::Bytes(mut values), _) => Arc::new(values.finish()),
            (Values::Sequence(lengths, parts), data_type) => {
                let offsets = OffsetBuffer::from_lengths(lengths);
                let element = parts[0].field.clone();
                let mut parts = Self::finish_each(parts)?;
                if let DataType::Map(pair, _) = data_type {
                    let pairs = StructArray::try_new(members(pair), parts, None)?;
                    let map = MapArray::try_new(pair.clone(), offsets, pairs, nulls, false);
                    return Ok(Arc::new(map?));
                }
                let list = ListArray::try_new(element, offsets, parts.remove(0), nulls);
                Arc::new(list?)
            }
            (Values::Struct(parts), _) => {
                let parts = Self::finish_each(parts)?;
                Arc::new(StructArray::try_new(members(&self.field), parts, nulls)?)
            }
        })
    }
}

fn members(field: &FieldRef) -> Fields {
    match field.data_type() {
        DataType::Struct(members) => members.clone(),
        _ => Fields::empty(),
    }
}

/// An integer, a date or a time, in the unit of its Arrow type.
fn whole_number(field: &FieldRef, input: &mut Input) -> Result<i64> {
    let value = i128::from(input.integer()?);
    let value = match field.data_type() {
        DataType::Timestamp(TimeUnit::Microsecond, _) => value * 1000,
        DataType::Timestamp(..) => {
            let fraction = input.zigzag()?;
            input.sum(&(fraction as i32).to_le_bytes());
            value * i128::from(NANOS_PER_SECOND) + i128::from(fraction)
        }
        _ => value,
    };
    i64::try_from(value).map_err(|_| too_wide(field))
}

fn too_wide(field: &FieldRef) -> Error {
    Error::Invalid(format!(
        "{} holds a value outside the range of {}; in a query, cast it to string",
        field.name(),
        field.data_type()
    ))
}
