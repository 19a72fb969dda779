//! What tests share: the servers that `cargo xtask test` starts, private ones, faults, and readers
//! that others wrote.
//!
//! Everything here blocks, may be called inside an async test, and fails the test by panicking.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod deadline;
mod delta;
mod home;
pub mod maxcompute;
mod producer;
mod program;
mod proxy;
mod record;
mod secure;
mod services;
mod topic;

pub use deadline::{Deadline, PATIENCE, deadline, wait_for, wait_until};
pub use delta::{DeltaTable, read_delta};
pub use home::Home;
pub use kakehi_testservers::{Cluster, ClusterBuilder, Daemon, Signal};
pub use producer::Producer;
pub use program::{Output, Program, Running};
pub use proxy::Proxy;
pub use record::Record;
pub use secure::{certificate, old_secure_cluster, secure_cluster};
pub use services::{
    S3, brokers, cluster, free_port, java, new_database, old_cluster, python, repository, s3,
    unique, variable,
};
pub use topic::{Topic, TopicBuilder};
