//! Starts servers on loopback, and sees to it that they end.
//!
//! This stands apart from `kakehi-testkit` so that `cargo xtask` builds in seconds, without librdkafka.

mod daemon;
mod kafka;
mod port;
pub mod s3;

pub use daemon::Daemon;
pub use kafka::{Cluster, ClusterBuilder, java};
pub use port::free_port;
pub use rustix::process::Signal;
