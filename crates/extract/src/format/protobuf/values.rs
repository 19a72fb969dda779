//! Decoded Protobuf values as cells.

use std::borrow::Cow;

use jiff::civil::Date;
use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor, ReflectMessage, Value};

use crate::cell::Cell;
use crate::document::Document;
use crate::error::Failure;
use crate::moment::{Moment, Unit};

/// Messages that stand for a plain value.
enum WellKnown {
    Timestamp,
    Date,
    Decimal,
    /// Its value is its first field.
    Wrapper,
    /// `google.protobuf.Value`: whichever field is set.
    Choice,
}

fn well_known(message: &MessageDescriptor) -> Option<WellKnown> {
    let name = message.full_name();
    Some(match name.strip_prefix("google.protobuf.") {
        Some("Timestamp") => WellKnown::Timestamp,
        Some("Value") => WellKnown::Choice,
        Some(
            "Struct" | "ListValue" | "DoubleValue" | "FloatValue" | "Int64Value" | "UInt64Value"
            | "Int32Value" | "UInt32Value" | "BoolValue" | "StringValue" | "BytesValue",
        ) => WellKnown::Wrapper,
        _ => match name {
            "google.type.Date" => WellKnown::Date,
            "google.type.Decimal" => WellKnown::Wrapper,
            "confluent.type.Decimal" => WellKnown::Decimal,
            _ => return None,
        },
    })
}

pub(super) fn is_well_known(message: &MessageDescriptor) -> bool {
    well_known(message).is_some()
}

/// None for a field that can tell that it was not set. Others have their zero value then.
pub(super) fn field_of<'a>(
    message: &'a DynamicMessage,
    field: &FieldDescriptor,
) -> Option<Cow<'a, Value>> {
    let value = message.get_field(field);
    (matches!(value, Cow::Borrowed(_)) || !field.supports_presence()).then_some(value)
}

/// `field` is the one that holds the value, or its list.
pub(super) fn cell(
    value: &Value,
    field: Option<&FieldDescriptor>,
    document: &mut Document,
) -> Result<Cell, Failure> {
    let start = document.open.len();
    Ok(match *value {
        Value::Bool(truth) => Cell::Boolean(truth),
        Value::I32(number) => Cell::Integer(number.into()),
        Value::I64(number) => Cell::Integer(number),
        Value::U32(number) => Cell::Integer(number.into()),
        Value::U64(number) => {
            Cell::Number(document.store(itoa::Buffer::new().format(number).as_bytes()))
        }
        Value::F32(number) => Cell::Float(number),
        Value::F64(number) => Cell::Double(number),
        Value::String(ref text) => Cell::Text(document.store(text.as_bytes())),
        Value::Bytes(ref bytes) => Cell::Bytes(document.store(bytes)),
        Value::EnumNumber(number) => {
            match field.and_then(|field| field.kind().as_enum()?.get_value(number)) {
                Some(known) => Cell::Text(document.store(known.name().as_bytes())),
                None => Cell::Integer(number.into()),
            }
        }
        Value::Message(ref message) => message_cell(message, document)?,
        Value::List(ref elements) => {
            for element in elements {
                let element = cell(element, field, document)?;
                document.open.push(element);
            }
            Cell::List(document.close(start))
        }
        Value::Map(ref entries) => {
            let values = field.and_then(|it| Some(it.kind().as_message()?.map_entry_value_field()));
            // Sorted, so that a rerun writes the same rows.
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            for (key, value) in entries {
                let key = cell(&key.clone().into(), None, document)?;
                let value = cell(value, values.as_ref(), document)?;
                document.open.extend([key, value]);
            }
            Cell::Members(document.close(start))
        }
    })
}

fn message_cell(message: &DynamicMessage, document: &mut Document) -> Result<Cell, Failure> {
    let descriptor = message.descriptor();
    let part = |number| message.get_field_by_number(number);
    let int = |number| part(number)?.as_i32();
    let plain = match well_known(&descriptor) {
        None => None,
        Some(WellKnown::Timestamp) => {
            let seconds = part(1).and_then(|seconds| seconds.as_i64());
            let nanos = int(2).filter(|nanos| (0..1_000_000_000).contains(nanos));
            let moment = seconds
                .zip(nanos)
                .map(|(s, n)| Moment::new(s, n as u32, false));
            moment.map(|moment| Cell::time(moment, Unit::Nanos))
        }
        Some(WellKnown::Date) => date(int(1), int(2), int(3)),
        Some(WellKnown::Decimal) => part(1)
            .zip(int(3))
            .and_then(|(digits, scale)| document.store_decimal(digits.as_bytes()?, scale.into())),
        Some(WellKnown::Wrapper) => match descriptor.get_field(1) {
            Some(field) => Some(cell(&message.get_field(&field), Some(&field), document)?),
            None => None,
        },
        Some(WellKnown::Choice) => Some(match message.fields().next() {
            None | Some((_, Value::EnumNumber(_))) => Cell::Null,
            Some((field, value)) => cell(value, Some(&field), document)?,
        }),
    };
    // One that is no valid time, date or decimal keeps its fields, and no such column takes it.
    if let Some(plain) = plain {
        return Ok(plain);
    }
    let start = document.open.len();
    for field in descriptor.fields() {
        let key = Cell::Text(document.store(field.name().as_bytes()));
        let value = match field_of(message, &field) {
            Some(value) => cell(&value, Some(&field), document)?,
            None => Cell::Null,
        };
        document.open.extend([key, value]);
    }
    let members = Cell::Members(document.close(start));
    document.refuse_excess()?;
    Ok(members)
}

fn date(year: Option<i32>, month: Option<i32>, day: Option<i32>) -> Option<Cell> {
    let (month, day) = (month?.try_into().ok()?, day?.try_into().ok()?);
    let date = Date::new(year?.try_into().ok()?, month, day).ok()?;
    Some(Cell::time(
        Moment::from_civil(date.into(), None),
        Unit::Days,
    ))
}
