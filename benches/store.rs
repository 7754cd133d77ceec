//! Benchmarks: store.

fn main() {}
