//! What the safe API of `rdkafka` lacks. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

pub(crate) mod admin;
pub(crate) mod client;
pub(crate) mod consume;
mod gzip;
pub(crate) mod message;
pub(crate) mod produce;
mod tls;
