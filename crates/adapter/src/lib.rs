//! Synchronous sends to Kafka: one request is one record, and the call returns after the ack.
//!
//! [`Adapter`] is the library; [`http::site`] puts four HTTP faces on it. `examples/send.rs` shows
//! the smallest use.

mod adapter;
mod charset;
pub mod http;
mod json;
mod lines;
mod message;
mod serializers;

pub use adapter::{Adapter, Sending};
pub use kakehi_kafka::{Ack, ConfigError, Outcome, Properties, Record, SendError, SendErrorKind};
pub use lines::{LineFormat, Lines};
pub use message::Part;

/// A record header from `name=value`. A name alone has no value, which is not an empty one.
pub fn header(text: &str) -> (String, Option<bytes::Bytes>) {
    match text.split_once('=') {
        Some((name, value)) => (name.to_owned(), Some(value.to_owned().into())),
        None => (text.to_owned(), None),
    }
}

/// The failure of a request that no record could be made from.
fn invalid(message: impl Into<String>) -> SendError {
    SendError::not_written(SendErrorKind::Invalid, message)
}
