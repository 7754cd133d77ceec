//! The store's proofs. `QUIPU_PROOF=full` runs them at their full size, which wants a release build.

mod algorithms;
mod faults;
mod format;
mod import;
mod kills;
mod model;
mod oracle;
mod rules;
mod simulator;
mod upkeep;
mod workload;

/// How many times to try something.
fn scale(quick: usize, full: usize) -> usize {
    if std::env::var_os("QUIPU_PROOF").is_some_and(|size| size == "full") {
        full
    } else {
        quick
    }
}
