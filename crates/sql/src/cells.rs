//! Single values as JSON and as text, with nothing lost.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};

type Result<T> = std::result::Result<T, ArrowError>;

static JSON: LazyLock<EncoderOptions> = LazyLock::new(|| {
    EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Lossless))
});

/// The values of one column.
pub(crate) struct Cells<'a> {
    nulls: Option<NullBuffer>,
    spelling: Spelling<'a>,
}

enum Spelling<'a> {
    Json(NullableEncoder<'a>),
    Plain(ArrayFormatter<'a>),
}

impl<'a> Cells<'a> {
    pub fn json(field: &'a FieldRef, array: &'a dyn Array) -> Result<Self> {
        Ok(Self {
            nulls: array.logical_nulls(),
            spelling: Spelling::Json(make_encoder(field, array, &JSON)?),
        })
    }

    /// Scalars without quotes, and arrays, maps and structs as JSON.
    pub fn text(field: &'a FieldRef, array: &'a dyn Array) -> Result<Self> {
        if array.data_type().is_nested() {
            return Self::json(field, array);
        }
        Ok(Self {
            nulls: array.logical_nulls(),
            spelling: Spelling::Plain(ArrayFormatter::try_new(array, &FormatOptions::new())?),
        })
    }

    /// One for each column of the batch.
    pub fn of(
        batch: &'a RecordBatch,
        spelling: fn(&'a FieldRef, &'a dyn Array) -> Result<Self>,
    ) -> Result<Vec<Self>> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        columns.map(|(it, array)| spelling(it, array)).collect()
    }

    /// Appends the value, unless it is NULL, and says whether it did.
    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) -> bool {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return false;
        }
        match &mut self.spelling {
            Spelling::Json(encoder) => encoder.encode(row, out),
            Spelling::Plain(formatter) => {
                // Writing to memory cannot fail.
                let _ = std::io::Write::write_fmt(out, format_args!("{}", formatter.value(row)));
            }
        }
        true
    }

    pub fn write_json(&mut self, row: usize, out: &mut Vec<u8>) {
        if !self.write(row, out) {
            out.extend(b"null");
        }
    }

    fn string(&mut self, row: usize) -> Option<String> {
        let mut bytes = Vec::new();
        let is_value = self.write(row, &mut bytes);
        is_value.then(|| String::from_utf8_lossy(&bytes).into_owned())
    }
}

pub(crate) fn text_rows(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let mut columns = Cells::of(batch, Cells::text)?;
    let row = |row| columns.iter_mut().map(|it| it.string(row)).collect();
    Ok((0..batch.num_rows()).map(row).collect())
}

pub(crate) fn json_string(text: &str) -> Vec<u8> {
    serde_json::Value::from(text).to_string().into_bytes()
}

/// Arrow's encoder writes NaN and the infinities as null, and refuses maps whose keys are not text.
#[derive(Debug)]
struct Lossless;

/// Each row's JSON.
struct Encoded(Vec<Vec<u8>>);

impl Encoder for Encoded {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.extend(&self.0[row]);
    }
}

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>> {
        let rows = match array.data_type() {
            DataType::Float32 | DataType::Float64 => odd_floats(field, array)?,
            DataType::Map(..) => Some(maps(field, array)?),
            _ => None,
        };
        Ok(rows.map(|rows| NullableEncoder::new(Box::new(Encoded(rows)), array.logical_nulls())))
    }
}

/// `None` when every value is finite.
fn odd_floats(field: &FieldRef, array: &dyn Array) -> Result<Option<Vec<Vec<u8>>>> {
    let wide = cast(array, &DataType::Float64)?;
    let wide = wide.as_primitive::<Float64Type>().values();
    if wide.iter().all(|value| value.is_finite()) {
        return Ok(None);
    }
    let mut cells = Cells::text(field, array)?;
    let spell = |(row, value): (usize, &f64)| match *value {
        f64::INFINITY => json_string("Infinity"),
        f64::NEG_INFINITY => json_string("-Infinity"),
        value if value.is_nan() => json_string("NaN"),
        _ => cells.string(row).unwrap_or_default().into_bytes(),
    };
    Ok(Some(wide.iter().enumerate().map(spell).collect()))
}

fn maps(field: &FieldRef, array: &dyn Array) -> Result<Vec<Vec<u8>>> {
    let maps = array.as_map();
    let mut keys = Cells::text(field, maps.keys())?;
    let mut values = Cells::json(field, maps.values())?;
    let object = |bounds: &[i32]| {
        let mut out = vec![b'{'];
        for entry in bounds[0] as usize..bounds[1] as usize {
            out.extend((out.len() > 1).then_some(b','));
            out.extend(json_string(&keys.string(entry).unwrap_or_default()));
            out.push(b':');
            values.write_json(entry, &mut out);
        }
        out.push(b'}');
        out
    };
    Ok(maps.value_offsets().windows(2).map(object).collect())
}
