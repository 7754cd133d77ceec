//! Runs the openCypher Technology Compatibility Kit, found at `$QUIPU_SHARED/tck`.
//!
//! Every scenario must pass, with the planner's rules on and off, unless `tck/failing.txt` lists
//! it. `QUIPU_TCK=Match5` runs only the scenarios whose names hold that text.

#[path = "tck/gherkin.rs"]
mod gherkin;
#[path = "tck/scenario.rs"]
mod scenario;
#[path = "tck/values.rs"]
mod values;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use rayon::prelude::*;

/// Prints past the test harness, which hides the output of a test that passes.
#[expect(
    clippy::explicit_write,
    reason = "println! is what the harness captures"
)]
fn announce(line: &str) {
    writeln!(std::io::stdout(), "{line}").unwrap();
}

#[test]
fn scenarios_pass() {
    let Some(shared) = std::env::var_os("QUIPU_SHARED") else {
        return announce("tck: skipped, since QUIPU_SHARED is not set");
    };
    let kit = PathBuf::from(shared).join("tck");
    let chosen = std::env::var("QUIPU_TCK").unwrap_or_default();
    let mut scenarios = gherkin::read_folder(&kit.join("features"));
    scenarios.retain(|scenario| scenario.name.contains(&chosen));
    assert!(!scenarios.is_empty(), "no scenarios in {}", kit.display());

    let run = |scenario| {
        [true, false]
            .into_iter()
            .try_for_each(|optimise| scenario::run(scenario, &kit, optimise))
    };
    let outcomes: Vec<_> = scenarios.par_iter().map(run).collect();
    let passed = outcomes.iter().filter(|outcome| outcome.is_ok()).count();
    announce(&format!("tck: {passed} of {}", scenarios.len()));

    let listed: BTreeSet<_> = include_str!("tck/failing.txt").lines().collect();
    let unlisted = scenarios
        .iter()
        .zip(outcomes)
        .filter(|(scenario, _)| !listed.contains(scenario.name.as_str()));
    let failures: Vec<_> = unlisted
        .filter_map(|(scenario, outcome)| Some(format!("{}: {}", scenario.name, outcome.err()?)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
