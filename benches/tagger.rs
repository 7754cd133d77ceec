//! Benchmarks: tagger.

fn main() {}
