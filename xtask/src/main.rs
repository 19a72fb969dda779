//! Test servers, benchmarks and releases.

fn main() {}
