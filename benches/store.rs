//! The store and its algorithms, on a generated graph of 200,000 edges.

use std::fmt::Write;
use std::hint::black_box;
use std::path::{Path, PathBuf};

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use fastrand::Rng;
use quipu_engine::algo::{self, Links, Method, Scope, Search};
use quipu_engine::{CsvOptions, Database, Direction, Graph, KeyId, Result, TextMatch};
use tempfile::tempdir;

const ACTORS: u32 = 20_000;
const NODES: u32 = 100_000;
const EDGES: u32 = 200_000;

/// Low numbers are hubs.
fn skewed(rng: &mut Rng, bound: u32) -> u32 {
    (rng.f64().powi(3) * f64::from(bound)) as u32
}

fn write_csv(directory: &Path) -> [PathBuf; 2] {
    let mut rng = Rng::with_seed(1);
    let mut nodes = String::from("id:ID,name,:LABEL\n");
    for node in 0..NODES {
        let label = if node < ACTORS { "Actor" } else { "Malware" };
        writeln!(nodes, "{node},{label}-{node},{label}").unwrap();
    }
    let mut edges = String::from(":START_ID,:END_ID,:TYPE,confidence:float\n");
    for _ in 0..EDGES {
        let (source, target) = (skewed(&mut rng, ACTORS), skewed(&mut rng, NODES));
        writeln!(edges, "{source},{target},uses,{:.3}", rng.f64()).unwrap();
    }
    [("nodes.csv", nodes), ("edges.csv", edges)].map(|(name, text)| {
        std::fs::write(directory.join(name), text).unwrap();
        directory.join(name)
    })
}

fn load(directory: &Path, files: &[PathBuf]) -> Database {
    let database = Database::create(directory, None).unwrap();
    database
        .import_csv(files, &CsvOptions { integer_ids: true })
        .unwrap();
    database
}

fn small_commit(database: &Database, rng: &mut Rng) -> Result<()> {
    let mut transaction = database.begin()?;
    let malware = transaction.create_node(&["Malware"])?;
    transaction.set_node_property(malware, "name", format!("New-{}", rng.u64(..)))?;
    let edge = transaction.create_edge(rng.u32(..ACTORS), "uses", malware)?;
    transaction.set_edge_property(edge, "confidence", 0.5)?;
    transaction.commit()
}

fn look_up(graph: &Graph) -> Vec<u32> {
    graph
        .find_nodes(None, KeyId::NAME, &"Actor-17".into())
        .unwrap()
}

fn reads(criterion: &mut Criterion, state: &str, database: &Database) {
    let mut group = criterion.benchmark_group(state);
    let graph = database.snapshot().unwrap();
    let uses = graph.adjacency(graph.catalog().edge_type("uses").unwrap().0, Direction::Out);
    let confidence = graph.edge_column(graph.catalog().key("confidence").unwrap());
    group.bench_function("open and look up", |bencher| {
        bencher.iter(|| look_up(&Database::open(database.path()).unwrap().snapshot().unwrap()));
    });
    group.bench_function("snapshot and look up", |bencher| {
        bencher.iter(|| look_up(&database.snapshot().unwrap()))
    });
    group.bench_function("two hops", |bencher| {
        bencher.iter(|| {
            let near = uses.neighbours(black_box(17)).unwrap();
            near.nodes()
                .iter()
                .map(|node| uses.degree(*node).unwrap())
                .sum::<usize>()
        });
    });
    group.bench_function("scan an edge property", |bencher| {
        let (mut edges, mut values) = (Vec::new(), Vec::new());
        bencher.iter(|| {
            let csr = uses.csr().unwrap();
            edges.clear();
            csr.extend_edges(0..csr.targets().len(), &mut edges);
            confidence.gather_floats(&edges, &mut values).unwrap();
            values.iter().filter(|value| **value >= 0.9).count()
        });
    });
    group.bench_function("search names", |bencher| {
        bencher.iter(|| {
            graph
                .node_column(KeyId::NAME)
                .match_text(0..u32::MAX, TextMatch::Contains, "777")
                .unwrap()
        });
    });
}

fn algorithms(criterion: &mut Criterion, graph: &Graph) {
    let mut group = criterion.benchmark_group("algorithms");
    let scope = Scope::default();
    let search = Search {
        label: Some("Malware".into()),
        method: Method::AdamicAdar,
        via: false,
    };
    group.sample_size(10);
    group.bench_function("pageRank", |bencher| {
        bencher.iter(|| algo::page_rank(graph, &scope, &Default::default()).unwrap())
    });
    group.bench_function("predictLinks", |bencher| {
        bencher.iter(|| {
            Links::new(graph, &scope)
                .unwrap()
                .predict(17, &search)
                .unwrap()
        })
    });
    group.bench_function("components", |bencher| {
        bencher.iter(|| algo::connected_components(graph, &scope).unwrap())
    });
    group.bench_function("louvain", |bencher| {
        bencher.iter(|| algo::louvain(graph, &scope, &Default::default()).unwrap())
    });
}

fn store(criterion: &mut Criterion) {
    let scratch = tempdir().unwrap();
    let files = write_csv(scratch.path());
    let database = load(&scratch.path().join("db"), &files);
    reads(criterion, "fresh", &database);
    algorithms(criterion, &database.snapshot().unwrap());

    let mut rng = Rng::with_seed(2);
    (0..10_000).for_each(|_| small_commit(&database, &mut rng).unwrap());
    reads(criterion, "after 10,000 commits", &database);

    let mut group = criterion.benchmark_group("writes");
    group.sample_size(10);
    group.bench_function("import", |bencher| {
        bencher.iter_batched_ref(
            || tempdir().unwrap(),
            |directory| load(directory.path(), &files),
            BatchSize::PerIteration,
        );
    });
    group.bench_function("compact", |bencher| {
        bencher.iter(|| database.compact().unwrap())
    });
    group.bench_function("small commit", |bencher| {
        bencher.iter(|| small_commit(&database, &mut rng).unwrap())
    });
}

criterion_group!(benches, store);
criterion_main!(benches);
