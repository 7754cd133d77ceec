//! Benchmarks: ingest.

fn main() {}
