//! Random sequences of operations, compared with a plain model.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quipu_engine::fs::Memory;
use quipu_engine::{Database, Result};

use crate::oracle::Model;
use crate::workload;

#[derive(Clone, Debug)]
enum Step {
    /// Through one of two handles, which share nothing but the files, as two processes would.
    Write {
        handle: usize,
        seed: u64,
        writes: usize,
        commit: bool,
    },
    Compact(usize),
    Reopen(usize),
    /// Takes a snapshot, which must be unchanged at the end.
    Hold(usize),
}

fn step() -> impl Strategy<Value = Step> {
    let writes = prop_oneof![8 => 0..12_usize, 1 => 100..500_usize];
    prop_oneof![
        16 => (0..2_usize, any::<u64>(), writes, prop::bool::weighted(0.9))
            .prop_map(|(handle, seed, writes, commit)| Step::Write { handle, seed, writes, commit }),
        1 => (0..2_usize).prop_map(Step::Compact),
        1 => (0..2_usize).prop_map(Step::Reopen),
        2 => (0..2_usize).prop_map(Step::Hold),
    ]
}

fn run(log_limit: u32, steps: Vec<Step>) -> Result<()> {
    let files = Memory::default();
    Database::create_in(files.clone(), None)?;
    let open =
        || Database::open_in(files.clone()).map(|database| database.with_log_limit(log_limit));
    let mut handles = [open()?, open()?];
    let (mut model, mut held) = (Model::default(), Vec::new());
    let mut ever_used = Model::default();
    for (count, step) in steps.into_iter().enumerate() {
        match step {
            Step::Write {
                handle,
                seed,
                writes,
                commit,
            } => {
                let (rng, mut next) = (&mut Rng::with_seed(seed), model.clone());
                // Reading halfway fills caches that the later writes must keep right.
                let mut transaction =
                    workload::prepare(rng, &handles[handle], &mut next, writes / 2)?;
                next.compare(&transaction)?;
                (0..writes / 2)
                    .try_for_each(|_| workload::write(rng, &mut transaction, &mut next))?;
                next.compare(&transaction)?;
                assert_eq!(Model::read(&*transaction.before()?)?, model);
                if commit {
                    transaction.commit()?;
                    assert!(next.nodes.keys().all(
                        |id| model.nodes.contains_key(id) || !ever_used.nodes.contains_key(id)
                    ));
                    assert!(next.edges.keys().all(
                        |id| model.edges.contains_key(id) || !ever_used.edges.contains_key(id)
                    ));
                    ever_used.nodes.extend(next.nodes.clone());
                    ever_used.edges.extend(next.edges.clone());
                    model = next;
                }
            }
            Step::Compact(handle) => handles[handle].compact()?,
            Step::Reopen(handle) => handles[handle] = open()?,
            Step::Hold(handle) => held.push((handles[handle].snapshot()?, model.clone())),
        }
        model.compare(&*handles[count % 2].snapshot()?)?;
    }
    handles[0].check()?;
    held.iter()
        .try_for_each(|(snapshot, then)| then.compare(snapshot))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: crate::scale(12, 1500) as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_read_agrees_with_the_model(log_limit in 0..600_u32, steps in prop::collection::vec(step(), 1..40)) {
        run(log_limit, steps).unwrap();
    }
}
