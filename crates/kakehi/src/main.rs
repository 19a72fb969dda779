//! Loads Kafka time windows into table partitions, and sends records synchronously.

fn main() {}
