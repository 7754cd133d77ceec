//! Times each stage of extraction, on the sample reports or, with `QUIPU_SHARED`, on real ones.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use quipu::ingest::Extraction;
use quipu_ingest::{Document, Gazetteer, Report, list_inputs};
use quipu_ml::{Tagger, TaggerOptions};

/// Of the real reports, one in this many is used.
const REAL_REPORT_STEP: usize = 10;

fn files() -> Vec<(String, Vec<u8>)> {
    let (folders, step) = match std::env::var_os("QUIPU_SHARED").map(PathBuf::from) {
        Some(shared) => (
            ["pdf", "html", "text"]
                .map(|kind| shared.join("reports").join(kind))
                .to_vec(),
            REAL_REPORT_STEP,
        ),
        None => (
            vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/reports")],
            1,
        ),
    };
    let paths = list_inputs(&folders)
        .into_iter()
        .step_by(step)
        .map(|input| input.source());
    paths
        .map(|path| (path.clone(), std::fs::read(path).unwrap()))
        .collect()
}

fn stages(criterion: &mut Criterion) {
    let files = files();
    let tagger = Tagger::load(&TaggerOptions::default(), &|_| {}).unwrap();
    let mut group = criterion.benchmark_group("ingest");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);

    for format in ["pdf", "html", "txt"] {
        let alike = || files.iter().filter(|(name, _)| name.ends_with(format));
        group.throughput(Throughput::Bytes(
            alike().map(|(_, bytes)| bytes.len() as u64).sum(),
        ));
        group.bench_function(format!("read {format}"), |bencher| {
            bencher.iter(|| {
                alike()
                    .filter_map(|(name, bytes)| Document::read(name, bytes).ok())
                    .count()
            });
        });
    }

    // From here on, throughput is in bytes of clean text.
    let documents: Vec<_> = files
        .iter()
        .filter_map(|(name, bytes)| Document::read(name, bytes).ok())
        .collect();
    let read = |document: &Document| {
        tagger
            .read(
                &Report::new(document.clone())
                    .sentences_to_tag()
                    .collect::<Vec<_>>(),
            )
            .unwrap()
    };
    let answers: Vec<_> = documents.iter().map(read).collect();
    group.throughput(Throughput::Bytes(
        documents
            .iter()
            .map(|document| document.text.len() as u64)
            .sum(),
    ));
    group.bench_function("rules", |bencher| {
        bencher.iter(|| {
            for (document, answers) in documents.iter().zip(&answers) {
                black_box(Report::new(document.clone()).into_evidence(
                    String::new(),
                    String::new(),
                    answers,
                    &Gazetteer::default(),
                ));
            }
        });
    });
    group.bench_function("everything", |bencher| {
        bencher.iter(|| {
            let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
            let extraction = Extraction::new(&tagger);
            extraction
                .paths(&paths, |_| ControlFlow::Continue(()))
                .unwrap();
        });
    });
}

criterion_group!(benches, stages);
criterion_main!(benches);
