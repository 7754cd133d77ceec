//! A database from each released format still opens, whole.

use std::path::{Path, PathBuf};

use quipu_engine::fs::Disk;
use quipu_engine::{Database, FORMAT_VERSION, IndexDef, Result, Value};

use crate::oracle::Model;
use crate::rules::{named, schema};
use crate::simulator::{image_of, restore};
use crate::workload::every_value;

fn kept(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/databases/format-{version}"))
}

/// Writes what the kept databases hold, so it must never change. It reaches every layout of a
/// segment, a segment that amends another, and every kind of write in the log.
fn write_sample(database: &Database) -> Result<()> {
    let unlogged = database.clone().with_log_limit(0);
    let mut transaction = unlogged.begin()?;
    for index in 0..200_u32 {
        let node = named(
            &mut transaction,
            ["Actor", "Malware"][index as usize % 2],
            &format!("n{index}"),
        );
        transaction.set_node_property(node, "counter", index)?;
        transaction.set_node_property(node, "decimal", f64::from(index) / 4.0)?;
        transaction.set_node_property(node, "sparse", (index % 199 == 0).then_some(1.0 / 3.0))?;
        if index % 2 == 1 {
            let edge = transaction.create_edge(node, "usedBy", index / 40 * 2)?;
            for (key, shift) in [("w1", 0), ("w2", 8), ("w4", 20), ("w8", 50)] {
                transaction.set_edge_property(edge, key, -i64::from(index) << shift)?;
            }
        }
    }
    transaction.create_edge(0, "alias", 198)?;
    transaction.create_edge(198, "alias", 198)?;
    transaction.commit()?;

    for (round, database) in [(0, &unlogged), (1, database)] {
        let mut transaction = database.begin()?;
        let key = format!("value{round}");
        transaction.create_index(IndexDef {
            name: key.clone(),
            label: "Actor".into(),
            keys: vec![key.clone()],
            unique: round == 1,
        })?;
        for (node, value) in (0..).zip(every_value().into_iter().skip(3)) {
            transaction.set_node_property(node, &key, value)?;
        }
        let report = named(&mut transaction, "Report", &key);
        let mention = transaction.create_edge(report, "mentions", 0)?;
        transaction.set_edge_property(
            mention,
            "flags",
            Value::List(vec![true.into(), false.into()]),
        )?;
        transaction.set_node_property(20 + round, "decimal", Value::Null)?;
        transaction.detach_delete_node(31 + 2 * round)?;
        transaction.add_label(100 + 2 * round, "Report")?;
        transaction.remove_label(100 + 2 * round, "Actor")?;
        transaction.commit()?;
    }
    Ok(())
}

#[test]
fn every_released_format_opens_and_takes_writes() -> Result<()> {
    let fresh = Database::in_memory(Some(schema()))?;
    write_sample(&fresh)?;
    let fresh = fresh.snapshot()?;
    let expected = Model::read(&fresh)?;
    for version in 1..=FORMAT_VERSION {
        let database = Database::open_in(restore(&image_of(&Disk::new(&kept(version)).unwrap())))?;
        assert_eq!(database.check()?.files, 4);
        for _ in 0..2 {
            let graph = database.snapshot()?;
            expected.compare(&graph)?;
            assert_eq!(graph.catalog().schema(), Some(&schema()));
            assert_eq!(graph.catalog().indexes(), fresh.catalog().indexes());
            database.compact()?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "run once after raising the format version, and commit the result"]
fn keep_a_database_of_a_new_format() -> Result<()> {
    let path = kept(FORMAT_VERSION);
    if !path.exists() {
        write_sample(&Database::create(&path, Some(schema()))?)?;
        for lock in ["writer.lock", "queue.lock"] {
            std::fs::remove_file(path.join(lock)).unwrap();
        }
    }
    Ok(())
}
