//! A Kafka record as this crate sees it, and its headers as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

use crate::{Error, json};

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub partition: i32,
    pub offset: i64,
    /// Epoch milliseconds.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a dyn Headers,
}

/// Takes a header's name and value.
pub type VisitHeader<'a> = dyn FnMut(&[u8], Option<&[u8]>) + 'a;

/// A callback, so that headers are only parsed for a job that reads them.
pub trait Headers {
    fn each(&self, visit: &mut VisitHeader);
}

pub type OwnedHeaders = Vec<(Vec<u8>, Option<Vec<u8>>)>;

impl Headers for OwnedHeaders {
    fn each(&self, visit: &mut VisitHeader) {
        for (name, value) in self {
            visit(name, value.as_deref());
        }
    }
}

/// `[{"key":"h","value":"a"}]`, in order and with repeats. Bytes that are not UTF-8 go under
/// `key_base64` or `value_base64`, so [`headers_from_json`] gives every byte back.
pub fn headers_to_json(headers: &dyn Headers) -> String {
    let mut text = Vec::new();
    write_headers(headers, UTF_8, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

pub fn headers_from_json(text: &str) -> Result<OwnedHeaders, Error> {
    #[derive(Deserialize)]
    struct Header {
        key: Option<String>,
        key_base64: Option<String>,
        value: Option<String>,
        value_base64: Option<String>,
    }
    let bytes = |text: Option<String>, base64: Option<String>| match base64 {
        Some(base64) => BASE64_STANDARD
            .decode(base64)
            .map(Some)
            .map_err(|error| Error::Headers(error.to_string())),
        None => Ok(text.map(String::into_bytes)),
    };
    serde_json::from_str::<Vec<Header>>(text)
        .map_err(|error| Error::Headers(error.to_string()))?
        .into_iter()
        .map(|header| {
            let key = bytes(header.key, header.key_base64)?.unwrap_or_default();
            Ok((key, bytes(header.value, header.value_base64)?))
        })
        .collect()
}

/// Kafka itself writes the names in UTF-8, so `encoding` is that of the values.
pub(crate) fn write_headers(headers: &dyn Headers, encoding: &'static Encoding, out: &mut Vec<u8>) {
    out.push(b'[');
    let start = out.len();
    headers.each(&mut |name, value| {
        out.extend_from_slice(if out.len() == start { b"{" } else { b",{" });
        write_member(b"\"key", name, UTF_8, out);
        match value {
            Some(value) => write_member(b",\"value", value, encoding, out),
            None => out.extend_from_slice(b",\"value\":null"),
        }
        out.push(b'}');
    });
    out.push(b']');
}

fn write_member(opening: &[u8], bytes: &[u8], encoding: &'static Encoding, out: &mut Vec<u8>) {
    out.extend_from_slice(opening);
    match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        Some(text) => {
            out.extend_from_slice(b"\":");
            json::write_string(text.as_bytes(), out);
        }
        None => {
            out.extend_from_slice(b"_base64\":");
            json::write_base64(bytes, out);
        }
    }
}
