//! Predictions and their backtests.

use quipu::exchange::Sources;
use quipu::insight::{Holdout, Kind, Method};
use quipu::{Cancel, Options, Snapshot};
use serde_json::json;

use crate::{TARGETS, USES, add_report, archive, graph_of};

#[test]
fn a_prediction_is_new_and_has_its_reasons() {
    let graph = archive().snapshot().unwrap();
    let actor = graph.entity_named("Cinder Moth", None).unwrap();
    let next = graph
        .predict(&actor, Kind::Targets, Method::Blend, 10)
        .unwrap();
    assert_eq!(
        (next.len(), &*next[0].entity.name, next[0].score),
        (1, "retail", 1.0)
    );
    assert_eq!(
        json!(next[0].similar_actors),
        json!([{"name": "Onyx Weasel", "shared": ["energy", "EmberLock"]}])
    );
}

#[test]
fn another_name_for_a_known_fact_is_no_prediction() {
    let graph = graph_of(
        "CREATE (:ThreatActor {name: 'A'})-[:hasAssociatedMalware]->(m:Malware {name: 'M'})-[:delivers]->(:Malware {name: 'N'}),
            (m)<-[:hasAlias]-(:Malware {name: 'Trojan.M'})<-[:hasAssociatedMalware]-(:ThreatActor {name: 'B'})",
    );
    let actor = graph.entity_named("A", None).unwrap();
    let next = graph
        .predict(&actor, Kind::Malware, Method::Blend, 10)
        .unwrap();
    assert_eq!(
        next.iter().map(|one| &*one.entity.name).collect::<Vec<_>>(),
        ["N"]
    );
}

#[test]
fn an_origin_is_no_victim() {
    let graph = graph_of(
        "CREATE (a:ThreatActor {name: 'A'})-[:usesTool]->(:Tool {name: 'T'})<-[:usesTool]-(b:ThreatActor {name: 'B'}),
            (b)-[:originatesFrom]->(:Location {name: 'Chile'}), (b)-[:targetsLocation]->(:Location {name: 'Peru'})",
    );
    let actor = graph.entity_named("A", None).unwrap();
    let next = graph
        .predict(&actor, Kind::Locations, Method::Blend, 10)
        .unwrap();
    assert_eq!(
        next.iter().map(|one| &*one.entity.name).collect::<Vec<_>>(),
        ["Peru"]
    );
}

/// An import of forty actors with eight of sixty malware each, from the given number of separate pools.
fn pooled(pools: i64) -> Snapshot {
    let mut random = fastrand::Rng::with_seed(7);
    let mut uses = Vec::new();
    for actor in 0..40 {
        let pool = (0..60).filter(|malware| malware % pools == actor % pools);
        uses.extend(
            random
                .choose_multiple(pool, 8)
                .into_iter()
                .map(|one| (actor, one)),
        );
    }
    let id = |kind: &str, number: i64| format!("{kind}--00000000-0000-4000-8000-{number:012}");
    let named = |kind, number| json!({"type": kind, "id": id(kind, number), "name": format!("{kind} {number}")});
    let mut objects: Vec<_> = (0..40).map(|actor| named("intrusion-set", actor)).collect();
    objects.extend((0..60).map(|malware| named("malware", malware)));
    objects.extend(uses.into_iter().map(|(actor, malware)| {
        json!({
            "type": "relationship", "id": id("relationship", actor * 100 + malware), "relationship_type": "uses",
            "source_ref": id("intrusion-set", actor), "target_ref": id("malware", malware),
        })
    }));
    let bundle = json!({"type": "bundle", "id": id("bundle", 0), "objects": objects}).to_string();
    let database = Options::new().in_memory().unwrap();
    database
        .import(Sources::from_bytes("pools.json", bundle.as_bytes()).unwrap())
        .unwrap();
    database.snapshot().unwrap()
}

#[test]
fn a_backtest_finds_structure_where_there_is_some_and_none_in_noise() {
    let ranks = |graph: Snapshot| {
        let test = || graph.backtest(Kind::Malware, Holdout::default(), None, &Cancel::default());
        assert_eq!(test().unwrap(), test().unwrap());
        let actor = graph.entity_named("intrusion-set 3", None).unwrap();
        let own = graph.backtest(
            Kind::Malware,
            Holdout::default(),
            Some(&actor),
            &Cancel::default(),
        );
        assert!((1..test().unwrap().asked / 10).contains(&own.unwrap().asked));
        let methods = test().unwrap().methods.into_iter();
        methods
            .map(|one| one.mean_reciprocal_rank)
            .collect::<Vec<_>>()
    };
    // Guessing among the 53 candidates scores 0.086. More than that on noise would be a leak.
    assert!(
        ranks(pooled(1))
            .iter()
            .all(|rank| (0.05..0.12).contains(rank))
    );
    let structured = ranks(pooled(5));
    assert!(structured[0] > 3.0 * structured[4], "{structured:?}");
}

#[test]
fn a_backtest_hides_what_would_give_the_answer_away() {
    let database = Options::new().in_memory().unwrap();
    let earlier = [["ThreatActor:Cinder Moth", USES, "Malware:EmberLock"]];
    add_report(&database, "Earlier", "2020-01-01", None, &earlier);
    let later = [
        ["ThreatActor:Cinder Moth", TARGETS, "Target:energy"],
        ["Malware:EmberLock", TARGETS, "Target:energy"],
    ];
    add_report(&database, "Later", "2021-01-01", None, &later);
    let graph = database.snapshot().unwrap();
    for holdout in [
        Holdout::default(),
        Holdout::Since("2021-01-01".parse().unwrap()),
    ] {
        let result = graph
            .backtest(Kind::Targets, holdout, None, &Cancel::default())
            .unwrap();
        assert!(
            result.asked > 0 && result.unknowable == result.asked,
            "{result:?}"
        );
        assert!(result.methods.iter().all(|one| one.hits_at_10 == 0.0));
    }
}
