//! Benchmarks: query.

fn main() {}
