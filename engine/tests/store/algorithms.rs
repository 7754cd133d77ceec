//! The algorithms, against GDS's published numbers and their definitions written out plainly.

use std::collections::BTreeSet;

use fastrand::Rng;
use quipu_engine::algo::{
    Links, Louvain, Method, Orientation, PageRank, Scope, Search, connected_components, louvain,
    page_rank,
};
use quipu_engine::{Database, Error, Node, Transaction};

use crate::rules::{named, schema};

const METHODS: [Method; 4] = [
    Method::CommonNeighbors,
    Method::AdamicAdar,
    Method::Jaccard,
    Method::ResourceAllocation,
];
const ORIENTATIONS: [Orientation; 3] = [
    Orientation::Outgoing,
    Orientation::Incoming,
    Orientation::Both,
];

type Edges = Vec<(Node, Node, f64)>;

/// An open transaction over a segment, so that the algorithms read through layers. Nodes below
/// `inside` have the label `In`.
fn build(nodes: u32, inside: u32, edges: &Edges) -> Transaction {
    let database = Database::in_memory(None).unwrap().with_log_limit(0);
    let mut transaction = database.begin().unwrap();
    for node in 0..nodes {
        transaction
            .create_node(&[if node < inside { "In" } else { "Out" }])
            .unwrap();
    }
    for (index, (source, target, weight)) in edges.iter().enumerate() {
        if index == edges.len() / 2 {
            transaction.commit().unwrap();
            transaction = database.begin().unwrap();
        }
        let edge = transaction
            .create_edge(*source, ["r", "s"][index % 2], *target)
            .unwrap();
        transaction
            .set_edge_property(edge, "weight", (*weight != 1.0).then_some(*weight))
            .unwrap();
    }
    transaction
}

fn random_edges(rng: &mut Rng, nodes: u32, count: usize) -> Edges {
    (0..count)
        .map(|_| (rng.u32(..nodes), rng.u32(..nodes), f64::from(rng.u8(..4))))
        .collect()
}

fn inside(orientation: Orientation) -> Scope<'static> {
    Scope {
        labels: vec!["In".into()],
        orientation: Some(orientation),
        ..Scope::default()
    }
}

fn oriented(edges: &Edges, inside: u32, orientation: Orientation) -> Edges {
    let forward = edges
        .iter()
        .copied()
        .filter(|(source, target, _)| *source.max(target) < inside);
    let backward = forward
        .clone()
        .map(|(source, target, weight)| (target, source, weight));
    forward
        .filter(|_| orientation != Orientation::Incoming)
        .chain(backward.filter(|_| orientation != Orientation::Outgoing))
        .collect()
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(a, b)| a == b || (a - b).abs() < 1e-9),
        "{found:?} is not {expected:?}"
    );
}

#[test]
fn page_rank_gives_the_numbers_in_the_gds_manual() {
    let edges = (1..=3)
        .map(|page| (0, page))
        .chain((1..8).map(|page| (page, 0)))
        .chain((4..8).map(|site| (2, site)));
    let graph = build(
        8,
        8,
        &edges
            .map(|(source, target)| (source, target, 1.0))
            .collect(),
    );
    let ranks = page_rank(&graph, &Scope::default(), &PageRank::default()).unwrap();
    assert_close(
        &[ranks.values[0], ranks.values[7]],
        &[3.215681999884452, 0.3278578964488539],
    );
}

#[test]
fn page_rank_follows_its_definition_under_every_option() {
    let mut rng = Rng::with_seed(1);
    for case in 0..36 {
        let edges = random_edges(&mut rng, 30, [40, 400][case % 2]);
        let (orientation, weighted, personal) = (ORIENTATIONS[case % 3], rng.bool(), rng.bool());
        let options = PageRank {
            damping_factor: 0.7,
            max_iterations: rng.u32(1..30),
            tolerance: 0.0,
            weight: weighted.then(|| "weight".into()),
            sources: if personal { vec![3, 1, 3] } else { Vec::new() },
        };
        let mut seen = oriented(&edges, 25, orientation);
        seen.iter_mut()
            .filter(|_| !weighted)
            .for_each(|edge| edge.2 = 1.0);
        let start: Vec<_> = (0..25)
            .map(|node| {
                if !personal || options.sources.contains(&node) {
                    0.3
                } else {
                    0.0
                }
            })
            .collect();
        let mut ranks = start.clone();
        for _ in 1..options.max_iterations {
            let previous = std::mem::replace(&mut ranks, start.clone());
            for (source, target, weight) in seen.iter().filter(|edge| edge.2 > 0.0) {
                let total: f64 = seen
                    .iter()
                    .filter(|edge| edge.0 == *source)
                    .map(|edge| edge.2)
                    .sum();
                ranks[*target as usize] += 0.7 * previous[*source as usize] * weight / total;
            }
        }
        assert_close(
            &page_rank(&build(30, 25, &edges), &inside(orientation), &options)
                .unwrap()
                .values,
            &ranks,
        );
    }
}

#[test]
fn page_rank_does_not_depend_on_the_thread_count() {
    let graph = build(
        9000,
        9000,
        &random_edges(&mut Rng::with_seed(1), 9000, 20_000),
    );
    let rank = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            page_rank(
                &graph,
                &inside(Orientation::Both),
                &PageRank {
                    max_iterations: 5,
                    ..PageRank::default()
                },
            )
            .unwrap()
        })
    };
    assert!(rank(1) == rank(4));
}

#[test]
fn link_scores_follow_their_definitions() {
    let mut rng = Rng::with_seed(2);
    for (orientation, method) in ORIENTATIONS
        .into_iter()
        .flat_map(|orientation| METHODS.map(|method| (orientation, method)))
    {
        let edges = random_edges(&mut rng, 16, 50);
        let (graph, seen) = (build(16, 13, &edges), oriented(&edges, 13, orientation));
        let around = |node| {
            seen.iter()
                .filter(move |edge| edge.0 == node)
                .map(|edge| edge.1)
        };
        let others = |node| {
            around(node)
                .filter(|other| *other != node)
                .collect::<BTreeSet<_>>()
        };
        let loops_met_twice = |node| {
            around(node)
                .filter(|other| *other == node && orientation == Orientation::Both)
                .count()
                / 2
        };
        let degree = |node: &Node| (around(*node).count() - loops_met_twice(*node)) as f64;
        let links = Links::new(&graph, &inside(orientation)).unwrap();
        for a in 0..13 {
            let search = Search {
                label: Some("In".into()),
                method,
                via: true,
            };
            let (predicted, similar) = (
                links.predict(a, &search).unwrap(),
                links.similar(a, &search).unwrap(),
            );
            assert!(similar.is_sorted_by(|better, worse| better.score >= worse.score));
            assert_eq!(links.score(a, a, method).unwrap(), 0.0);
            // GDS counts b as shared if b has a self-loop and is linked to a.
            for b in (0..13).filter(|b| *b != a && around(*b).all(|other| other != *b)) {
                let shared: Vec<_> = (&others(a) & &others(b)).into_iter().collect();
                let expected = match method {
                    Method::CommonNeighbors => shared.len() as f64,
                    Method::AdamicAdar => shared.iter().map(|node| 1.0 / degree(node).ln()).sum(),
                    Method::ResourceAllocation => {
                        shared.iter().map(|node| 1.0 / degree(node)).sum()
                    }
                    Method::Jaccard => {
                        shared.len() as f64 / (&others(a) | &others(b)).len().max(1) as f64
                    }
                };
                let score = links.score(a, b, method).unwrap();
                assert_close(&[score], &[expected]);
                let candidate = similar.iter().find(|candidate| candidate.node == b);
                assert_eq!(
                    candidate.map(|found| (found.score, &found.via)),
                    (!shared.is_empty()).then_some((score, &shared))
                );
                let linked = edges
                    .iter()
                    .any(|edge| [(a, b), (b, a)].contains(&(edge.0, edge.1)));
                assert_eq!(
                    predicted.iter().find(|candidate| candidate.node == b),
                    candidate.filter(|_| !linked)
                );
            }
        }
    }
}

#[test]
fn provenance_is_left_out_unless_asked_for_and_inverse_names_read_backwards() {
    let mut graph = Database::in_memory(Some(schema()))
        .unwrap()
        .begin()
        .unwrap();
    let [a, b, malware, report] = [
        ("Actor", "a"),
        ("Actor", "b"),
        ("Malware", "m"),
        ("Report", "r"),
    ]
    .map(|(label, name)| named(&mut graph, label, name));
    for (source, name, target) in [
        (a, "uses", malware),
        (b, "uses", malware),
        (report, "mentions", a),
        (report, "mentions", b),
        (report, "mentions", malware),
    ] {
        graph.create_edge(source, name, target).unwrap();
    }
    let types = |names: &[&str]| Scope {
        types: names.iter().map(|name| name.to_string()).collect(),
        ..Scope::default()
    };
    let ranks = |scope| {
        page_rank(&graph, &scope, &PageRank::default())
            .unwrap()
            .values
    };
    assert_close(&ranks(Scope::default()), &[0.15, 0.15, 0.405]);
    assert_close(&ranks(types(&["uses", "runs"])), &[0.15, 0.15, 0.405]);
    assert_close(&ranks(types(&["usedBy"])), &[0.21375, 0.21375, 0.15]);
    assert_close(
        &ranks(types(&["mentions"])),
        &[0.1925, 0.1925, 0.1925, 0.15],
    );
    let score = |scope| {
        Links::new(&graph, &scope)
            .unwrap()
            .score(a, b, Method::ResourceAllocation)
            .unwrap()
    };
    let with_provenance = Scope {
        provenance: true,
        ..Scope::default()
    };
    assert_close(
        &[
            score(Scope::default()),
            score(types(&["uses", "usedBy"])),
            score(with_provenance),
        ],
        &[0.5, 0.5, 2.0 / 3.0],
    );
}

#[test]
fn components_join_exactly_the_nodes_with_a_path_between_them() {
    let edges = random_edges(&mut Rng::with_seed(3), 100, 70);
    let mut least: Vec<_> = (0..90).collect();
    for (source, target, _) in oriented(&edges, 90, Orientation::Both).repeat(90) {
        least[target as usize] = least[source as usize].min(least[target as usize]);
    }
    let firsts: Vec<_> = (0..90).filter(|node| least[*node] == *node).collect();
    let expected: Vec<_> = least
        .iter()
        .map(|first| firsts.binary_search(first).unwrap() as u32)
        .collect();
    assert_eq!(
        connected_components(&build(100, 90, &edges), &inside(Orientation::Outgoing))
            .unwrap()
            .values,
        expected
    );
}

#[test]
fn louvain_finds_a_ring_of_cliques_and_heeds_weights() {
    let cliques = (0..36).flat_map(|a| (a / 6 * 6..a).map(move |b| (a, b, 1.0)));
    let graph = build(
        36,
        36,
        &cliques
            .chain((0..6).map(|clique| (clique * 6, (clique * 6 + 7) % 36, 50.0)))
            .collect(),
    );
    let communities = |weight| {
        louvain(
            &graph,
            &Scope::default(),
            &Louvain {
                weight,
                ..Louvain::default()
            },
        )
        .unwrap()
        .values
    };
    assert_eq!(
        communities(None),
        (0..36).map(|node| node / 6).collect::<Vec<_>>()
    );
    let weighted = communities(Some("weight".into()));
    assert_eq!(weighted[0], weighted[7]);
}

#[test]
fn bad_options_and_cancellation_are_errors() {
    let mut graph = build(2, 1, &vec![(0, 0, 1.0), (0, 1, 1.0)]);
    graph.set_edge_property(0, "weight", "heavy").unwrap();
    let bad = [
        PageRank {
            damping_factor: 1.0,
            ..PageRank::default()
        },
        PageRank {
            max_iterations: 0,
            ..PageRank::default()
        },
        PageRank {
            tolerance: f64::NAN,
            ..PageRank::default()
        },
        PageRank {
            sources: vec![1],
            ..PageRank::default()
        },
        PageRank {
            weight: Some("weight".into()),
            ..PageRank::default()
        },
    ];
    for options in bad {
        assert!(
            matches!(
                page_rank(&graph, &inside(Orientation::Both), &options),
                Err(Error::Invalid(_))
            ),
            "{options:?}"
        );
    }
    let cancelled = Scope {
        cancelled: Some(&|| true),
        ..Scope::default()
    };
    assert!(matches!(
        page_rank(&graph, &cancelled, &PageRank::default()),
        Err(Error::Cancelled)
    ));
}
