//! Times the queries of `query/queries.cypher` on a sparse and a dense graph, and preparing them.
//!
//! `QUIPU_EDGES` sets the size of the graphs; the default is 2,000,000 edges.

use std::fmt::Write;
use std::hint::black_box;
use std::ops::ControlFlow::Continue;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use quipu_engine::{CsvOptions, Database};
use quipu_query::{Cypher, Options, split_statements};

/// Each label, and its percentage of the nodes.
const LABELS: [(&str, usize); 4] = [
    ("ThreatActor", 15),
    ("Malware", 65),
    ("Target", 15),
    ("Campaign", 5),
];
/// Each type, the labels that it joins, and its percentage of the edges.
const TYPES: [(&str, usize, usize, usize); 7] = [
    ("hasAssociatedMalware", 0, 1, 30),
    ("hasTargetedField", 0, 2, 20),
    ("hasTargetedField", 1, 2, 20),
    ("hasTargetedField", 3, 2, 5),
    ("hasAssociatedCampaign", 0, 3, 5),
    ("usesMalware", 3, 1, 10),
    ("hasAlias", 0, 0, 10),
];

fn queries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let blocks = include_str!("query/queries.cypher")
        .split("\n// name: ")
        .skip(1);
    blocks
        .filter_map(|block| block.split_once('\n'))
        .map(|(name, text)| (name, split_statements(text)[0]))
}

/// A graph in which the low numbers of each label are hubs.
fn generate(folder: &Path, nodes: usize, edges: usize) -> Database {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut node_rows, mut ids) = (String::from("id:ID,name,:LABEL\n"), Vec::new());
    for (label, share) in LABELS {
        let first = ids
            .last()
            .map_or(0, |before: &std::ops::Range<usize>| before.end);
        ids.push(first..first + nodes * share / 100);
        (0..nodes * share / 100).for_each(|rank| {
            writeln!(node_rows, "{},{label}-{rank},{label}", first + rank).unwrap()
        });
    }
    let mut edge_rows = String::from(":START_ID,:END_ID,:TYPE,confidence:float\n");
    for (name, from, to, share) in TYPES {
        for _ in 0..edges * share / 100 {
            let [from, to] = [&ids[from], &ids[to]]
                .map(|ids| ids.start + (random.f64().powi(2) * ids.len() as f64) as usize);
            writeln!(edge_rows, "{from},{to},{name},{:.3}", random.f64()).unwrap();
        }
    }
    let files = [("nodes.csv", node_rows), ("edges.csv", edge_rows)].map(|(name, rows)| {
        std::fs::write(folder.join(name), rows).unwrap();
        folder.join(name)
    });
    let database = Database::create(folder.join("graph"), None).unwrap();
    database
        .import_csv(&files, &CsvOptions { integer_ids: true })
        .unwrap();
    database
}

fn run(criterion: &mut Criterion) {
    let edges = std::env::var("QUIPU_EDGES").map_or(2_000_000, |edges| edges.parse().unwrap());
    for (shape, edges_per_node) in [("sparse", 2), ("dense", 100)] {
        let folder = tempfile::tempdir().unwrap();
        let graph = generate(folder.path(), edges / edges_per_node, edges)
            .snapshot()
            .unwrap();
        let (cypher, options) = (Cypher::new(), Options::default());
        let mut group = criterion.benchmark_group(shape);
        for (name, text) in queries() {
            let consume = |row| {
                black_box(row);
                Continue(())
            };
            group.bench_function(name, |bencher| {
                bencher.iter(|| {
                    cypher
                        .prepare(text)
                        .unwrap()
                        .read(&graph, &options, consume)
                        .unwrap()
                })
            });
        }
    }
}

fn prepare(criterion: &mut Criterion) {
    let (graph, options) = (
        Database::in_memory(None).unwrap().snapshot().unwrap(),
        Options::default(),
    );
    let explained: Vec<_> = queries()
        .map(|(_, text)| format!("EXPLAIN {text}"))
        .collect();
    criterion.bench_function("parse and plan all", |bencher| {
        bencher.iter(|| {
            let cypher = Cypher::new();
            explained.iter().for_each(|text| {
                cypher
                    .prepare(text)
                    .unwrap()
                    .read(&graph, &options, |_| Continue(()))
                    .unwrap()
            });
        });
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(800));
    targets = run, prepare
}
criterion_main!(benches);
