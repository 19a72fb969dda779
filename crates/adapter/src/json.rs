//! Keys and values that arrive inside JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

/// How a JSON value stands for bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Embedding {
    /// As its own text, so a string keeps its quotes.
    Json,
    /// A string, as UTF-8.
    Text,
    /// A string of base64.
    Base64,
}

impl Embedding {
    /// Null, like no value at all, gives no bytes. An error names `what` and does not quote it.
    pub fn bytes(self, value: Option<&RawValue>, what: &str) -> Result<Option<Bytes>, String> {
        let Some(value) = value else {
            return Ok(None);
        };
        if self == Self::Json {
            return Ok(Some(compact(value.get()).into()));
        }
        let text = string(value.get()).ok_or_else(|| format!("{what} must be a string"))?;
        if self == Self::Text {
            return Ok(Some(text.into_owned().into()));
        }
        let bytes = STANDARD_PAD_INDIFFERENT.decode(&*text);
        let bytes = bytes.map_err(|_| format!("{what} must be base64"))?;
        Ok(Some(bytes.into()))
    }
}

/// Reads a struct from an object. Serde alone would also take its fields from an array.
pub(crate) fn object<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, String> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err("a record must be a JSON object".to_owned());
    }
    serde_json::from_slice(json).map_err(|error| error.to_string().replace(" at line 1 ", " at "))
}

fn string(json: &str) -> Option<Cow<'_, str>> {
    match json.strip_prefix('"')?.strip_suffix('"')? {
        plain if !plain.contains('\\') => Some(plain.into()),
        _ => serde_json::from_str::<String>(json).ok().map(Cow::Owned),
    }
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Valid JSON without its white space and needless escapes. The vendors' bridges write it so, and
/// a key must hash alike however a client spells it. Unlike theirs, numbers keep every digit.
fn compact(json: &str) -> Vec<u8> {
    let bytes = json.as_bytes();
    let mut compacted = Vec::with_capacity(bytes.len());
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        if byte != b'"' {
            if !byte.is_ascii_whitespace() {
                compacted.push(byte);
            }
            continue;
        }
        let mut escaped = false;
        while let Some(found) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
            at += found + 1;
            if bytes[at - 1] == b'"' {
                break;
            }
            (at, escaped) = (at + 1, true);
        }
        let literal = &json[start..at];
        // A lone surrogate has no other spelling, and stays as it came.
        match escaped.then(|| string(literal)).flatten() {
            Some(text) => compacted.extend_from_slice(quote(&text).as_bytes()),
            None => compacted.extend_from_slice(literal.as_bytes()),
        }
    }
    compacted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compact_json_keeps_digits_and_the_spaces_inside_strings() {
        let json = r#"{ "a b" : [ 1.10, 123456789012345678901234567890 ],
            "\u3042\/\"\\": "\ud800 x" }"#;
        let expected = r#"{"a b":[1.10,123456789012345678901234567890],"あ/\"\\":"\ud800 x"}"#;
        assert_eq!(compact(json), expected.as_bytes());
    }
}
