//! What the safe API of `rdkafka` lacks. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

pub(crate) mod client;
mod tls;
