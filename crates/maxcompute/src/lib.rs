//! A MaxCompute client: signing, REST, SQL and Tunnel, with rows as Arrow batches.
//!
//! The protocol was read from Alibaba's SDKs, and is tested against a server built on pyodps. It has
//! not been run against the real service, so where the SDKs leave a behaviour open, the code takes
//! either answer.

mod block;
mod catalog;
mod client;
mod ddl;
mod download;
mod error;
mod pace;
mod partition;
mod record;
mod request;
mod retry;
mod sign;
mod spool;
mod sql;
mod types;
mod upload;

pub use block::{Block, BlockBuilder};
pub use catalog::{Column, Schema, TableInfo};
pub use client::{Client, Credentials, Settings};
pub use ddl::quote_name;
pub use download::{Download, Rows};
pub use error::{Error, Refusal, Result};
pub use partition::PartitionSpec;
pub use spool::Spool;
pub use types::arrow_type;
pub use upload::{BLOCK_IDS, MAX_CELL_BYTES, Session, Status, Upload};
