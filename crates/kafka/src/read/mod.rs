//! Reading a topic by offset ranges, with no consumer group. Everything here blocks.

mod cluster;
mod cursor;
mod error;
mod reader;
mod sample;
mod sizing;
mod topic;

pub use cluster::list_topics;
pub use error::{Loss, ReadError};
pub use reader::{Batch, Reader};
pub use sample::OwnedRecord;
pub use topic::Topic;
