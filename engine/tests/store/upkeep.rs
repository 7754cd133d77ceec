//! Several users at once, backups, compaction and read-only media.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use quipu_engine::fs::{Access, Directory, File, Memory};
use quipu_engine::{Database, Error, Graph};

use crate::oracle::Model;
use crate::simulator::{image_of, restore};
use crate::{scale, workload};

/// Adds a node and an edge, and counts them in the first node.
fn increment(database: &Database) {
    let mut transaction = database.begin().unwrap();
    let node = transaction.create_node(&["Step"]).unwrap();
    transaction.create_edge(0, "reached", node).unwrap();
    transaction.set_node_property(0, "steps", node + 1).unwrap();
    transaction.commit().unwrap();
}

fn consistent_steps(graph: &Graph) -> u64 {
    let steps = graph.catalog().key("steps").map_or(0, |key| {
        graph.node_property(0, key).unwrap().as_int().unwrap() as u64
    });
    assert_eq!([graph.node_count(), graph.edge_count()], [steps; 2]);
    steps
}

#[test]
fn readers_and_backups_stay_consistent_while_writers_commit_and_compact() {
    let scratch = tempfile::tempdir().unwrap();
    let open = || {
        Database::open_or_create(scratch.path().join("db"), None)
            .unwrap()
            .with_log_limit(200)
    };
    let (commits, finished) = (scale(60, 3000), AtomicBool::new(false));
    let read = |reopen: bool| {
        let (held, mut seen) = (open(), 0);
        while !finished.load(Ordering::Relaxed) {
            let steps = consistent_steps(
                &if reopen { open() } else { held.clone() }
                    .snapshot()
                    .unwrap(),
            );
            assert!(
                steps >= std::mem::replace(&mut seen, steps),
                "time went backwards"
            );
        }
    };
    let write = || {
        let database = open();
        for count in 1..=commits {
            increment(&database);
            if count % 25 == 0 {
                database.compact().unwrap();
                let copy = tempfile::tempdir().unwrap();
                database.backup(copy.path()).unwrap();
                assert!(
                    consistent_steps(&Database::open(copy.path()).unwrap().snapshot().unwrap())
                        >= count as u64
                );
            }
        }
    };
    std::thread::scope(|scope| {
        let _readers = [true, false].map(|reopen| scope.spawn(move || read(reopen)));
        let outcomes = [scope.spawn(write), scope.spawn(write)].map(|writer| writer.join());
        finished.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_eq!(
        consistent_steps(&open().snapshot().unwrap()),
        2 * commits as u64
    );
}

#[test]
fn a_second_writer_says_whom_it_waits_for_and_gives_up() {
    let scratch = tempfile::tempdir().unwrap();
    let first = Database::create(scratch.path(), None)
        .unwrap()
        .begin()
        .unwrap();
    let (sender, notices) = mpsc::channel();
    let second = Database::open(scratch.path())
        .unwrap()
        .with_wait_notice(move |holder| sender.send(holder.to_owned()).unwrap());
    let this_process = format!("process {} (", std::process::id());

    let error = second
        .clone()
        .with_write_timeout(Duration::from_millis(10))
        .begin()
        .err()
        .unwrap();
    assert!(
        matches!(&error, Error::Busy { holder, .. } if holder.starts_with(&this_process)),
        "{error}"
    );
    let waiting = std::thread::spawn(move || increment(&second));
    assert!(notices.recv().unwrap().starts_with(&this_process));
    drop(first);
    waiting.join().unwrap();
}

#[test]
fn compaction_removes_deleted_and_overwritten_text_from_the_directory() {
    let files = Memory::default();
    let database = Database::create_in(files.clone(), None).unwrap();
    let mut transaction = database.begin().unwrap();
    for _ in 0..20 {
        let node = transaction.create_node(&[]).unwrap();
        transaction
            .set_node_property(
                node,
                "name",
                if node < 2 {
                    "secret ".repeat(30_000)
                } else {
                    "open".into()
                },
            )
            .unwrap();
    }
    transaction.commit().unwrap();
    let mut transaction = database.begin().unwrap();
    transaction.delete_node(0).unwrap();
    transaction
        .set_node_property(1, "name", "another secret")
        .unwrap();
    transaction.set_node_property(1, "name", "open").unwrap();
    transaction.commit().unwrap();
    let leaks = || {
        image_of(&files)
            .values()
            .filter(|bytes| memchr::memmem::find(bytes, b"secret").is_some())
            .count()
    };
    assert_eq!(leaks(), 2);
    database.compact().unwrap();
    assert_eq!(leaks(), 0);
    assert!(database.check().unwrap().bytes < 2000);
}

#[test]
fn checkpoints_and_compaction_happen_by_themselves() {
    let database = Database::in_memory(None).unwrap().with_log_limit(100);
    (0..1500).for_each(|_| increment(&database));
    let full = database.check().unwrap();
    assert!(full.files <= 6, "{full:?}");
    for _ in 0..1400 {
        let mut transaction = database.begin().unwrap();
        transaction
            .detach_delete_node(transaction.nodes().unwrap().max().unwrap())
            .unwrap();
        transaction.commit().unwrap();
    }
    assert!(database.check().unwrap().bytes < full.bytes / 3);
}

#[test]
fn a_backup_has_the_same_contents_and_overwrites_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let database = Database::in_memory(None).unwrap();
    let model = workload::fill(&database, 2);
    let copy = scratch.path().join("new/copy");
    database.backup(&copy).unwrap();
    model
        .compare(&Database::open(&copy).unwrap().snapshot().unwrap())
        .unwrap();
    for occupied in [&copy, scratch.path()] {
        assert!(matches!(
            database.backup(occupied),
            Err(Error::AlreadyExists(_))
        ));
    }
    assert!(matches!(
        Database::open(scratch.path()),
        Err(Error::NotFound(_))
    ));
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 1);
}

struct ReadOnly(Memory);

impl Directory for ReadOnly {
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        if access == Access::Read {
            self.0.open(name, access)
        } else {
            Err(ErrorKind::ReadOnlyFilesystem.into())
        }
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.rename(name, name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn read_only_media_show_a_commit_whose_publication_was_lost() {
    let files = Memory::default();
    let database = Database::create_in(files.clone(), None).unwrap();
    increment(&database);
    let earlier = image_of(&files);
    increment(&database);
    let mut image = image_of(&files);
    image.retain(|name, _| !name.ends_with(".lock"));
    image.get_mut("000001.log").unwrap()[..48].copy_from_slice(&earlier["000001.log"][..48]);

    let read_only = Database::open_in(ReadOnly(restore(&image))).unwrap();
    Model::read(&database.snapshot().unwrap())
        .unwrap()
        .compare(&read_only.snapshot().unwrap())
        .unwrap();
    assert_eq!(read_only.check().unwrap().nodes, 2);
    assert!(matches!(read_only.begin(), Err(Error::ReadOnly { .. })));
}

#[test]
fn a_writer_notices_that_its_directory_was_replaced() {
    for commits in [0, 2] {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("db");
        let stale = Database::create(&path, None).unwrap();
        (0..commits).for_each(|_| increment(&stale));
        std::fs::remove_dir_all(&path).unwrap();
        let replacement = Database::create(&path, Some(crate::rules::schema())).unwrap();

        let mut transaction = stale.begin().unwrap();
        crate::rules::named(&mut transaction, "Malware", "m");
        transaction.commit().unwrap();
        assert_eq!(replacement.check().unwrap().nodes, 1);
        assert_eq!(
            Model::read(&stale.snapshot().unwrap()).unwrap(),
            Model::read(&replacement.snapshot().unwrap()).unwrap()
        );
    }
}
