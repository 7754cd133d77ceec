//! Power cuts, full disks, failed syncs and damaged bytes.

use fastrand::Rng;
use quipu_engine::fs::Memory;
use quipu_engine::{Database, Error, FORMAT_VERSION, Result};

use crate::oracle::Model;
use crate::simulator::{Image, Simulator, image_of, restore};
use crate::{scale, workload};

/// Small enough that a few commits fill the log.
const LOG_LIMIT: u32 = 300;

fn contents(database: &Database) -> Model {
    Model::read(&database.snapshot().unwrap()).unwrap()
}

/// A compaction, a large commit or a small one. `model` gets what it tries to write.
fn step(rng: &mut Rng, database: &Database, model: &mut Model) -> Result<()> {
    match rng.u8(..12) {
        0 => database.compact(),
        1 => workload::prepare(rng, database, model, 120)?.commit(),
        writes => workload::prepare(rng, database, model, writes.into())?.commit(),
    }
}

/// Checks that the files open as one of the allowed states, and then take a commit.
fn assert_recovers(image: &Image, allowed: &[&Model], rng: &mut Rng) {
    let files = restore(image);
    let database = Database::open_in(files.clone()).unwrap();
    let mut found = contents(&database);
    assert!(allowed.contains(&&found), "a commit was lost or torn");
    workload::prepare(rng, &database, &mut found, 3)
        .unwrap()
        .commit()
        .unwrap();
    assert_eq!(contents(&Database::open_in(files).unwrap()), found);
    database.check().unwrap();
}

#[test]
fn a_power_cut_at_any_operation_loses_no_commit_and_tears_none() {
    let (mut cuts, mut rng) = (0, Rng::with_seed(1));
    while cuts < scale(400, 20_000) {
        let simulator = Simulator::new(rng.u64(..));
        let database = Database::create_in(simulator.clone(), None)
            .unwrap()
            .with_log_limit(LOG_LIMIT);
        let mut model = Model::default();
        for _ in 0..40 {
            let before = model.clone();
            simulator.state().cuts = Some(Vec::new());
            step(&mut rng, &database, &mut model).unwrap();
            let during = simulator.state().cuts.take().unwrap();
            during
                .iter()
                .for_each(|image| assert_recovers(image, &[&before, &model], &mut rng));
            assert_recovers(&simulator.state().cut_power(), &[&model], &mut rng);
            cuts += during.len() + 1;
        }
    }
    println!("power cuts survived: {cuts}");
}

#[test]
fn a_power_cut_during_creation_leaves_a_database_or_room_for_one() {
    for seed in 0..20 {
        let simulator = Simulator::new(seed);
        simulator.state().cuts = Some(Vec::new());
        Database::create_in(simulator.clone(), None).unwrap();
        for image in simulator.state().cuts.take().unwrap() {
            let files = restore(&image);
            if let Err(error) = Database::open_in(files.clone()) {
                assert!(matches!(error, Error::NotFound(_)), "{error}");
                Database::create_in(files.clone(), None).unwrap();
            }
            assert_recovers(
                &image_of(&files),
                &[&Model::default()],
                &mut Rng::with_seed(seed),
            );
        }
    }
}

/// Runs a workload in which `failures` operations fail from each point in turn, and then goes on
/// with it under power cuts. `judge` sees the states before and after the failed step, and what
/// the database then holds.
fn fail_everywhere(failures: usize, judge: impl Fn(&Model, &Model, &Model)) {
    for (seed, point) in
        (0..scale(1, 20) as u64).flat_map(|seed| (0..70).map(move |point| (seed, point)))
    {
        let (simulator, mut rng) = (Simulator::new(seed), Rng::with_seed(seed));
        let open = || {
            Database::open_in(simulator.clone())
                .unwrap()
                .with_log_limit(LOG_LIMIT)
        };
        Database::create_in(simulator.clone(), None).unwrap();
        let (writer, reader) = (open(), open());
        let first = simulator.state().operations + point;
        simulator.state().failing = first..first.saturating_add(failures);
        let mut model = Model::default();
        while simulator.state().operations <= first {
            let before = model.clone();
            if let Err(error) = step(&mut rng, &writer, &mut model) {
                assert!(matches!(error, Error::Io { .. }), "{error}");
                simulator.state().failing = 0..0;
                let found = Model::read(&writer.begin().unwrap()).unwrap();
                judge(&before, &model, &found);
                model = found;
            }
            assert_eq!(contents(&reader), model);
        }
        simulator.state().failing = 0..0;
        for database in [writer, open()] {
            // A compaction or an empty commit would promise nothing about the state before it.
            let before = model.clone();
            while model == before {
                workload::prepare(&mut rng, &database, &mut model, 1)
                    .unwrap()
                    .commit()
                    .unwrap();
            }
            assert_eq!(contents(&reader), model);
            for _ in 0..2 {
                assert_recovers(&simulator.state().cut_power(), &[&model], &mut rng);
            }
        }
    }
}

#[test]
fn a_failed_write_or_sync_fails_that_commit_alone() {
    fail_everywhere(1, |before, _, found| assert_eq!(found, before));
}

#[test]
fn a_writer_that_dies_at_any_operation_leaves_its_commit_whole_or_absent() {
    fail_everywhere(usize::MAX, |before, after, found| {
        assert!(found == before || found == after)
    });
}

fn sample() -> (Image, Model) {
    let files = Memory::default();
    let model = workload::fill(&Database::create_in(files.clone(), None).unwrap(), 1);
    let mut image = image_of(&files);
    image.retain(|name, _| !name.ends_with(".lock"));
    assert_eq!(image.len(), 4, "a manifest, a log and two segments");
    (image, model)
}

#[test]
fn a_damaged_byte_gives_an_error_that_names_the_file_and_never_a_wrong_answer() {
    let (image, model) = sample();
    let mut rng = Rng::with_seed(1);
    for (name, bytes) in &image {
        for offset in (0..bytes.len()).step_by(scale(bytes.len() / 60, 1)) {
            let mut damaged = image.clone();
            damaged.get_mut(name).unwrap()[offset] ^= rng.u8(1..);
            let open = || Database::open_in(restore(&damaged));
            let read = open().and_then(|database| model.compare(&*database.snapshot()?));
            let check = open().and_then(|database| database.check());
            // The log's head is stored twice, and either copy serves.
            assert!(
                check.is_err() || (name.ends_with(".log") && (16..48).contains(&offset)),
                "{name} at {offset}"
            );
            for error in read.err().into_iter().chain(check.err()) {
                assert!(
                    error.to_string().contains(name),
                    "{name} at {offset}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_file_that_is_cut_short_or_missing_is_named() {
    let (image, _) = sample();
    for (name, bytes) in &image {
        for len in [None, Some(0), Some(bytes.len() / 2), Some(bytes.len() - 1)] {
            let mut damaged = image.clone();
            damaged.remove(name);
            damaged.extend(len.map(|len| (name.clone(), bytes[..len].to_vec())));
            let error = Database::open_in(restore(&damaged)).err().unwrap();
            assert!(
                matches!(&error, Error::Damaged { path, .. } if path.ends_with(name)),
                "{error}"
            );
            assert!(matches!(
                Database::create_in(restore(&damaged), None),
                Err(Error::AlreadyExists(_))
            ));
        }
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let (image, _) = sample();
    for name in image.keys() {
        let mut newer = image.clone();
        newer.get_mut(name).unwrap()[8] += 1;
        let error = Database::open_in(restore(&newer)).err().unwrap();
        assert!(
            matches!(&error, Error::NewerFormat { path, found, .. } if path.ends_with(name) && *found == FORMAT_VERSION + 1)
        );
    }
}
