//! MaxCompute tables, loaded through Tunnel.
//!
//! Tunnel commits one session of one partition at a time. A load's targets each get a session that all
//! shards share, so that each of them changes at once. Any other partition gets a session from each
//! shard that writes it. The job's commit number and the marker come last.

mod commit;
mod numbers;
mod prepare;
mod remote;
mod schema;
mod staged;
mod table;
mod warehouse;
mod writer;

pub use warehouse::MaxComputeWarehouse;
