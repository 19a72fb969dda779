//! What the user asked for: jobs, column types, data sources, parameters and windows.
//!
//! Nothing here reads a file, the environment or the clock.

mod column_type;
mod config;
mod datasource;
mod dataworks;
mod document;
pub mod duration;
mod error;
mod field;
mod file;
mod job;
mod mapping;
mod parameter;
mod partition;
mod schedule;
mod schema;
mod secret;
mod time;
mod webhook;
mod window;

pub use column_type::{ColumnType, ColumnTypeError};
pub use config::Config;
pub use datasource::{
    Compression, Connect, DataSource, DeltaSource, KafkaSource, LOCAL, MaxComputeSource, Registry,
};
pub use error::{Error, ErrorKind, Place, did_you_mean, offer};
pub use field::*;
pub use file::{JobFile, Slot};
pub use job::{
    Destination, Dirty, DirtyLimit, End, Job, Keep, Late, Mode, Seek, Source, Speed, Start,
};
pub use mapping::{BoundColumn, MappedColumn, Mapping, Reading, Rest};
pub use parameter::{Parameters, evaluate, parse_parameter_list, parse_parameters};
pub use partition::Partition;
pub use schedule::{CronPattern, Cycle, Period, Schedule};
pub use schema::{Cells, TableColumn, TableSchema};
pub use secret::{Secret, is_sensitive};
pub use time::{describe_zone, parse_time, parse_zone};
pub use webhook::{Event, Webhook};
pub use window::{Window, describe_time};
