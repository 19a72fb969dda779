//! Record bytes to Arrow columns, or the reason why not.
//!
//! A format's reader finds the wanted paths of one key or value and leaves a `Cell` for each in a
//! `Document`. One set of converters then puts cells into columns, whatever the format was.
//! Nothing here does I/O: schemas are handed in through [`Schemas`].

mod buffers;
mod cell;
mod convert;
mod document;
mod error;
mod extractor;
mod filter;
mod findings;
mod format;
mod infer;
mod input;
mod json;
mod moment;
mod output;
mod record;
mod schemas;
mod tree;

pub use error::{Error, Reason};
pub use extractor::{Extractor, Outcome};
pub use findings::Findings;
pub use infer::{Envelope, Inference, InferredColumn, infer, snake_case};
pub use record::{Headers, OwnedHeaders, Record, VisitHeader, headers_from_json, headers_to_json};
pub use schemas::{NoSchemas, RegisteredSchema, Schemas};
