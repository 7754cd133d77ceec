//! The library's own costs: storing a report as the archive grows, a look-up, and a small write.

use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
use quipu::Database;
use quipu::knowledge::{Mention, ReportEvidence, Statement};

/// A label, how many names of it a report has, and how many there are to choose from.
const NAMES: [(&str, usize, f64); 5] = [
    ("ThreatActor", 5, 1e3),
    ("Malware", 20, 1e4),
    ("Target", 10, 1e2),
    ("Location", 10, 2e2),
    ("Hash", 60, 1e30),
];
const RELATIONS: [(&str, &str); 4] = [
    ("Malware", "hasAssociatedMalware"),
    ("Target", "hasTargetedField"),
    ("Location", "targetsLocation"),
    ("ThreatActor", "hasAlias"),
];

/// A report of 25 kB with 105 names and 44 statements. A few names are in most reports, some are
/// spelled in a second way, and one malware in twenty is taken for a tool.
fn report(number: u64) -> ReportEvidence {
    let mut random = fastrand::Rng::with_seed(number);
    let mut text = String::new();
    let mut entities = Vec::new();
    for (label, count, choices) in NAMES {
        for _ in 0..count {
            let space = if random.u8(..4) == 0 { " " } else { "" };
            let name = format!("{label}{space}{:.0}", choices.powf(random.f64()));
            let label = if label == "Malware" && random.u8(..20) == 0 {
                "Tool"
            } else {
                label
            };
            let start = text.len();
            text += &format!("{name:240}");
            entities.push(Mention {
                start,
                end: start + name.len(),
                label: label.to_owned(),
                name,
                confidence: 0.9,
            });
        }
    }
    let statement = |object: &Mention| {
        let (_, relation) = RELATIONS.iter().find(|(label, _)| *label == object.label)?;
        Some(Statement {
            subject: entities[0].name.clone(),
            subject_label: entities[0].label.clone(),
            relation: relation.to_string(),
            object: object.name.clone(),
            object_label: object.label.clone(),
            confidence: 0.8,
            sentence: text[object.start..][..160].to_owned(),
            page: None,
        })
    };
    let triples = entities[1..].iter().filter_map(statement).collect();
    let id = format!("{number:064x}");
    ReportEvidence {
        source: id.clone(),
        sha256: id,
        title: None,
        published: None,
        tlp: None,
        text,
        entities,
        triples,
    }
}

#[derive(serde::Deserialize)]
struct Malware {
    name: String,
    aliases: Option<Vec<String>>,
}

fn library(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path()).unwrap();
    let mut reports = (0..).map(report);
    let mut stored = 0;
    for archive in [300, 3000] {
        for evidence in reports.by_ref().take(archive - stored.min(archive)) {
            database.add_report(&evidence).unwrap();
            stored += 1;
        }
        let mut group = criterion.benchmark_group("add_report");
        // Measuring adds reports too, so it must be short beside the archive.
        group
            .sample_size(10)
            .sampling_mode(criterion::SamplingMode::Flat);
        group
            .warm_up_time(std::time::Duration::from_millis(50))
            .measurement_time(std::time::Duration::from_millis(600));
        group.bench_function(BenchmarkId::from_parameter(archive), |bencher| {
            let next = || {
                stored += 1;
                reports.next().unwrap()
            };
            bencher.iter_batched(
                next,
                |evidence| database.add_report(&evidence).unwrap(),
                BatchSize::PerIteration,
            );
        });
    }

    let look_up = database
        .prepare("MATCH (m:Malware {name: $name}) RETURN id(m)")
        .unwrap();
    criterion.bench_function("prepared_look_up", |bencher| {
        bencher.iter(|| {
            database
                .query(&look_up)
                .param("name", "Malware7")
                .fetch_first::<u64>()
                .unwrap()
                .unwrap()
        });
    });
    // A different name each time, and a row read into a struct.
    let malware: Vec<String> = database
        .query("MATCH (m:Malware) RETURN m.name")
        .fetch()
        .unwrap();
    let mut malware = malware.iter().cycle();
    let look_up = database
        .prepare("MATCH (m:Malware {name: $name}) RETURN m")
        .unwrap();
    criterion.bench_function("prepared_look_up_of_a_node", |bencher| {
        bencher.iter(|| {
            let query = database.query(&look_up).param("name", malware.next());
            let Malware { name, aliases } = query.fetch_first().unwrap().unwrap();
            (name, aliases)
        });
    });
    let create = database.prepare("CREATE (:Domain {name: $name})").unwrap();
    let mut names = (0..).map(|number: u64| format!("host{number}.example"));
    criterion.bench_function("recorded_write", |bencher| {
        bencher.iter(|| {
            database
                .query(&create)
                .param("name", names.next())
                .run()
                .unwrap()
        });
    });
}

criterion_group!(benches, library);
criterion_main!(benches);
