//! Values as JSON text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::cell::{Cell, Value};

/// What came as JSON is copied as it was written. What JSON has no type for becomes a string:
/// bytes in base64, times in ISO 8601, and `NaN` and `Infinity`.
pub(crate) fn write_value(value: Value, out: &mut Vec<u8>) {
    match value.cell {
        Cell::Missing | Cell::Null => out.extend_from_slice(b"null"),
        Cell::Boolean(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
        Cell::Integer(number) => {
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        Cell::Decimal { digits, places } => {
            write_decimal(itoa::Buffer::new().format(digits), places.into(), out);
        }
        Cell::Number(span) | Cell::JsonArray(span) | Cell::JsonObject(span) => {
            out.extend_from_slice(value.slice(span));
        }
        Cell::Text(span) => write_string(value.slice(span), out),
        Cell::Escaped(span) => quoted(out, |out| out.extend_from_slice(value.slice(span))),
        Cell::Bytes(span) => write_base64(value.slice(span), out),
        Cell::Float(number) if number.is_finite() => write_plainly(value, out),
        Cell::Double(number) if number.is_finite() => write_plainly(value, out),
        Cell::Float(_) | Cell::Double(_) | Cell::Time { .. } => {
            quoted(out, |out| write_plainly(value, out));
        }
        Cell::List(_) => {
            out.push(b'[');
            for (index, element) in value.elements().into_iter().flatten().enumerate() {
                out.extend((index > 0).then_some(b','));
                write_value(value.with(element), out);
            }
            out.push(b']');
        }
        Cell::Members(_) => {
            out.push(b'{');
            for (index, (key, member)) in value.members().into_iter().flatten().enumerate() {
                out.extend((index > 0).then_some(b','));
                match key {
                    Cell::Text(_) => write_value(value.with(key), out),
                    _ => quoted(out, |out| write_value(value.with(key), out)),
                }
                out.push(b':');
                write_value(value.with(member), out);
            }
            out.push(b'}');
        }
    }
}

/// For numbers and times, which always have a text.
fn write_plainly(value: Value, out: &mut Vec<u8>) {
    value.write_text(out);
}

/// An integer's digits, with the point moved `places` to the left.
pub(crate) fn write_decimal(integer: &str, places: i64, out: &mut Vec<u8>) {
    let first_digit = out.len() + usize::from(integer.starts_with('-'));
    out.extend_from_slice(integer.as_bytes());
    match usize::try_from(places) {
        Ok(0) => {}
        Ok(places @ ..=76) => {
            while out.len() - first_digit <= places {
                out.insert(first_digit, b'0');
            }
            out.insert(out.len() - places, b'.');
        }
        _ => {
            out.push(b'e');
            out.extend_from_slice(itoa::Buffer::new().format(-places).as_bytes());
        }
    }
}

pub(crate) fn write_string(utf8: &[u8], out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(out, &String::from_utf8_lossy(utf8));
}

pub(crate) fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    quoted(out, |out| {
        let start = out.len();
        out.resize(start + bytes.len().div_ceil(3) * 4, 0);
        // The room was just made.
        let _ = BASE64_STANDARD.encode_slice(bytes, &mut out[start..]);
    });
}

fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}
