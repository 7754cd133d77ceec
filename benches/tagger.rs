//! The default tagger's speed on one sentence and on a batch, and the time to load it.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use quipu::model::{Precision, Tagger, TaggerOptions};

const CLAUSES: [&str; 6] = [
    "the loader decrypts its configuration and contacts the first server in the list",
    "Slate Heron deployed the MossGate backdoor against energy companies in Norway",
    "a scheduled task named SystemHealthCheck starts the script every hour",
    "the operators returned three weeks later with stolen credentials",
    "we found no evidence that any data left the network",
    "the second stage is packed, and resolves VirtualAlloc by hash",
];

fn sentences(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let sentence = |_| {
        let clauses = (0..rng.usize(1..=4)).filter_map(|_| rng.choice(CLAUSES));
        format!("In May, {}.", Vec::from_iter(clauses).join(", and "))
    };
    (0..count).map(sentence).collect()
}

fn tagger(criterion: &mut Criterion) {
    let texts = sentences(256);
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    for precision in [Precision::Auto, Precision::Float] {
        let options = TaggerOptions {
            precision,
            ..TaggerOptions::default()
        };
        let load = || Tagger::load(&options, &|_| {}).expect("the default model loads");
        let tagger = load();
        let mut group = criterion.benchmark_group(format!("tagger/{precision:?}"));
        group
            .sample_size(10)
            .bench_function("load", |bencher| bencher.iter(load));
        for count in [1, texts.len()] {
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(format!("sentences/{count}"), |bencher| {
                bencher.iter(|| {
                    tagger
                        .tag(black_box(&texts[..count]))
                        .expect("tagging works")
                });
            });
        }
    }
}

criterion_group!(benches, tagger);
criterion_main!(benches);
