//! The analyst's questions, on small graphs whose answers are worked out by hand.

use quipu::exchange::{Format, Sources};
use quipu::insight::{
    BlocklistOptions, Filter, Holdout, Kind, Method, NameError, Period, ReportOptions, SourceKind,
    read_values,
};
use quipu::knowledge::{ReportEvidence, Tlp};
use quipu::{Cancel, Database, Error, Options, Snapshot, Value};
use serde_json::json;

/// `Label:Name relation Label:Name`.
type Claim<'a> = [&'a str; 3];

/// Adds a report with one sentence a page for each claim.
fn add_report(database: &Database, title: &str, day: &str, tlp: Option<Tlp>, claims: &[Claim]) {
    let (mut text, mut entities, mut triples) = (String::new(), Vec::new(), Vec::new());
    for (page, [subject, relation, object]) in claims.iter().enumerate() {
        let ends = [subject, object].map(|end| end.split_once(':').unwrap());
        let start = text.len();
        for ((label, name), after) in ends.into_iter().zip([" goes with ", "."]) {
            let (start, end) = (text.len(), text.len() + name.len());
            entities.push(json!({"start": start, "end": end, "label": label, "name": name, "confidence": 0.9}));
            text.extend([name, after]);
        }
        triples.push(json!({
            "subject_label": ends[0].0, "subject": ends[0].1, "relation": relation,
            "object_label": ends[1].0, "object": ends[1].1,
            "confidence": 0.9, "sentence": text[start..], "page": page + 1,
        }));
        text.push('\x0c');
    }
    let evidence: ReportEvidence = serde_json::from_value(json!({
        "source": format!("/reports/{title}"), "sha256": format!("{:0>64}", day.replace('-', "")),
        "title": title, "published": day, "tlp": tlp,
        "text": text, "entities": entities, "triples": triples,
    }))
    .unwrap();
    database.add_report(&evidence).unwrap();
}

const USES: &str = "hasAssociatedMalware";
const TARGETS: &str = "hasTargetedField";

fn archive() -> Database {
    let database = Options::new().in_memory().unwrap();
    let first = [
        ["ThreatActor:Cinder Moth", USES, "Malware:EmberLock"],
        ["ThreatActor:Cinder Moth", TARGETS, "Target:energy"],
        ["Domain:evil.example", "indicates", "Malware:EmberLock"],
        ["IPv4:10.0.0.7", "indicates", "Malware:EmberLock"],
    ];
    add_report(&database, "First", "2020-03-01", None, &first);
    let second = [
        ["ThreatActor:Onyx Weasel", USES, "Malware:EmberLock"],
        ["ThreatActor:Cinder Moth", USES, "Malware:EmberLock"],
        ["ThreatActor:Onyx Weasel", TARGETS, "Target:retail"],
        ["ThreatActor:Onyx Weasel", TARGETS, "Target:energy"],
        ["ThreatActor:Onyx Weasel", USES, "Malware:QuillRAT"],
        ["Domain:evil.example", "indicates", "Malware:EmberLock"],
        [
            "Domain:once.example",
            "indicates",
            "ThreatActor:Onyx Weasel",
        ],
    ];
    add_report(&database, "Second", "2022-06-01", None, &second);
    database
}

fn graph_of(cypher: &str) -> Snapshot {
    let database = Options::new().in_memory().unwrap();
    database.query(cypher).run().unwrap();
    database.snapshot().unwrap()
}

fn since(day: &str) -> Filter {
    Filter {
        since: Some(day.parse().unwrap()),
        ..Filter::default()
    }
}

#[test]
fn a_name_is_found_however_it_is_written() {
    let graph = graph_of(
        "CREATE (:ThreatActor {name: 'APT29', aliases: ['Cozy Bear'], external_id: 'G0016'}),
            (:ThreatActor {name: 'Carbanak'}), (:Malware {name: 'Carbanak'}),
            (:Technique {name: 'T1566', title: 'Phishing'}), (:Domain {name: 'evil.example'}),
            (:Malware {name: 'EvilNet'}), (:Malware {name: 'Backdoor.Oldrea'})",
    );
    for (written, name) in [
        (" apt-29 ", "APT29"),
        ("COZYBEAR", "APT29"),
        ("g0016", "APT29"),
        ("phishing", "T1566"),
        ("t1566", "T1566"),
        ("EVIL[.]example", "evil.example"),
        ("backdoor.oldrea", "Backdoor.Oldrea"),
        ("malware: carbanak", "Carbanak"),
    ] {
        assert_eq!(
            graph.entity_named(written, None).unwrap().name,
            name,
            "{written}"
        );
    }
    let miss = |name| graph.entity_named(name, None).unwrap_err();
    assert!(matches!(
        miss("evil.net"),
        Error::Name(NameError::Unknown { .. })
    ));
    assert!(
        miss("Cosy Bear")
            .to_string()
            .ends_with("did you mean APT29 (Cozy Bear)?")
    );
    assert!(
        miss("Tool:APT29")
            .to_string()
            .ends_with("that name means ThreatActor:APT29")
    );
    assert!(
        miss("Carbanak")
            .to_string()
            .contains("ThreatActor:Carbanak or Malware:Carbanak")
    );

    let found = graph.search("bear", None, 5).unwrap();
    assert_eq!(
        (&*found[0].entity.name, found[0].alias.as_deref()),
        ("APT29", Some("Cozy Bear"))
    );
}

#[test]
fn an_alias_that_an_actor_shares_with_its_malware_most_likely_means_the_actor() {
    let graph = graph_of(
        "CREATE (:Malware {name: 'MothKit', aliases: ['Ash Moth']}), (:Malware {name: 'Ember'}),
            (:ThreatActor {name: 'Cinder', aliases: ['ASH MOTH', 'Ash Moth', 'cinder', 'Smoke', 'MothKit']}),
            (:ThreatActor {name: 'Ember', aliases: ['Smoke']})",
    );
    let (actor, others) = graph.likeliest_named("ash moth").unwrap();
    assert_eq!((&*actor.name, &*others[0].name), ("Cinder", "MothKit"));
    assert_eq!(
        graph.profile(&actor).unwrap().aliases,
        ["Ash Moth", "MothKit", "Smoke"]
    );
    assert_eq!(graph.likeliest_named("MothKit").unwrap().1, [actor]);
    assert_eq!(graph.lookup(["mothkit"]).unwrap().len(), 2);
    for name in ["Ember", "Smoke"] {
        assert!(matches!(
            graph.likeliest_named(name),
            Err(Error::Name(NameError::Ambiguous { .. }))
        ));
    }
}

#[test]
fn why_quotes_each_sentence_with_its_report_page_and_date() {
    let graph = archive().snapshot().unwrap();
    let [actor, malware, retail] =
        ["cinder moth", "emberlock", "retail"].map(|name| graph.entity_named(name, None).unwrap());
    let facts = graph.why(&malware, &actor).unwrap();
    assert_eq!(
        (facts.len(), &facts[0].subject, facts[0].support.reports),
        (1, &actor, 2)
    );
    let quotes = facts[0].sources.iter().map(|quote| {
        json!([
            quote.source.name,
            quote.source.published,
            quote.page,
            quote.sentence
        ])
    });
    let sentence = "Cinder Moth goes with EmberLock.";
    assert_eq!(
        quotes.collect::<Vec<_>>(),
        [
            json!(["Second", "2022-06-01", 2, sentence]),
            json!(["First", "2020-03-01", 1, sentence])
        ]
    );

    // The two share a report, which is no fact.
    assert_eq!(graph.why(&actor, &retail).unwrap(), []);
    let seen = &graph.sightings(&retail).unwrap()[0];
    assert_eq!(
        (seen.page, seen.sentence.as_deref()),
        (Some(3), Some("Onyx Weasel goes with retail."))
    );

    let own = graph_of("CREATE (:ThreatActor {name: 'A'})-[:usesTool]->(:Tool {name: 'B'})");
    let [a, b] = ["A", "B"].map(|name| own.entity_named(name, None).unwrap());
    assert_eq!(
        own.why(&a, &b).unwrap()[0].sources[0].source.kind,
        SourceKind::Analyst
    );
}

#[test]
fn a_profile_has_facts_a_timeline_and_similar_actors() {
    let graph = archive().snapshot().unwrap();
    let profile = graph
        .profile(&graph.entity_named("Cinder Moth", None).unwrap())
        .unwrap();
    let sections = profile
        .sections
        .iter()
        .map(|one| (&*one.heading, &*one.facts[0].entity.name));
    assert_eq!(
        sections.collect::<Vec<_>>(),
        [("Malware", "EmberLock"), ("Targets", "energy")]
    );
    let events = profile
        .timeline
        .iter()
        .map(|one| (&*one.report.name, one.new.len()));
    assert_eq!(events.collect::<Vec<_>>(), [("First", 2), ("Second", 0)]);
    let similar = &profile.similar[0];
    assert_eq!((&*similar.entity.name, similar.score), ("Onyx Weasel", 0.5));
}

#[test]
fn lookup_takes_values_as_people_save_them() {
    let file = "\u{feff}# seen today\r\n\"Evil[.]example\",\r\n\r\n192.0.2[.]1\r\n";
    let utf16: Vec<u8> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_values(&utf16), read_values(file.as_bytes()));

    let answers = archive()
        .snapshot()
        .unwrap()
        .lookup(read_values(&utf16))
        .unwrap();
    let [known, unknown] = &answers[..] else {
        panic!("{answers:?}")
    };
    assert_eq!(
        (&*known.indicates, known.sources.len()),
        (&["EmberLock".to_owned()][..], 2)
    );
    assert_eq!(*known.actors, ["Cinder Moth", "Onyx Weasel"]);
    assert_eq!(
        (unknown.found, unknown.name.as_deref()),
        (false, Some("192.0.2.1"))
    );
}

#[test]
fn a_value_from_a_log_is_found_by_its_host() {
    let graph = graph_of(
        "CREATE (:Domain {name: 'evil.example'})-[:indicates]->(:Malware {name: 'M'}),
            (:Domain {name: 'cited.example'}), (:IPv4 {name: '192.0.2.1'}), (:IPv6 {name: '2001:db8::1'})",
    );
    for (value, expected) in [
        ("192.0.2[.]1:443", json!(["192.0.2.1", "host"])),
        ("192.0.2.1/32", json!(["192.0.2.1", "host"])),
        ("192.0.2.1/24", json!([null, null])),
        ("[2001:db8::1]:443", json!(["2001:db8::1", "host"])),
        (
            "hxxps://user@cited[.]example:8443/a?b",
            json!(["cited.example", "host"]),
        ),
        ("cited.example/a", json!(["cited.example", "host"])),
        (
            "http://a.b.evil.example/",
            json!(["evil.example", "parent"]),
        ),
        ("a.cited.example", json!(["a.cited.example", null])),
        ("evil.example", json!(["evil.example", "value"])),
    ] {
        let answer = graph.lookup([value]).unwrap().remove(0);
        assert_eq!(json!([answer.name, answer.matched]), expected, "{value}");
    }
}

#[test]
fn a_blocklist_is_corroborated_and_spares_private_addresses() {
    let graph = archive().snapshot().unwrap();
    let values = |min_sources, filter| {
        let options = BlocklistOptions {
            min_sources,
            filter,
            ..Default::default()
        };
        let list = graph.blocklist(&options).unwrap().indicators;
        list.into_iter().map(|one| one.value).collect::<Vec<_>>()
    };
    assert_eq!(values(2, Filter::default()), ["evil.example"]);
    assert_eq!(
        values(1, Filter::default()),
        ["evil.example", "once.example"]
    );
    assert!(values(1, since("2023-01-01")).is_empty());
}

/// Imports a STIX bundle in which one indicator, with further properties, indicates EmberLock.
fn import_indicator(
    database: &Database,
    [bundle, indicator]: [u8; 2],
    value: &str,
    more: serde_json::Value,
) {
    let id = |kind: &str, number: u8| format!("{kind}--00000000-0000-4000-8000-{number:012}");
    let mut object = json!({
        "type": "indicator", "id": id("indicator", indicator), "pattern": format!("[domain-name:value = '{value}']"),
    });
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    let objects = json!([
        object,
        {"type": "malware", "id": id("malware", bundle), "name": "EmberLock"},
        {"type": "relationship", "id": id("relationship", bundle), "relationship_type": "indicates",
         "source_ref": id("indicator", indicator), "target_ref": id("malware", bundle)},
    ]);
    let text =
        json!({"type": "bundle", "id": id("bundle", bundle), "objects": objects}).to_string();
    let sources = Sources::from_bytes(&format!("{bundle}.json"), text.as_bytes());
    database.import(sources.unwrap()).unwrap();
}

fn blocked(database: &Database) -> Vec<String> {
    let list = database.snapshot().unwrap().blocklist(&Default::default());
    list.unwrap()
        .indicators
        .into_iter()
        .map(|one| one.value)
        .collect()
}

#[test]
fn an_echo_corroborates_nothing() {
    let database = archive();
    import_indicator(&database, [1, 1], "feed.example", json!({}));
    import_indicator(&database, [2, 1], "feed.example", json!({}));
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("own.json");
    database.export(Format::Stix).to_path(&own).unwrap();
    database
        .import(Sources::from_paths(&[own]).unwrap())
        .unwrap();
    assert_eq!(blocked(&database), ["evil.example"]);

    import_indicator(&database, [3, 3], "feed.example", json!({}));
    import_indicator(&database, [4, 4], "once.example", json!({}));
    assert_eq!(
        blocked(&database),
        ["evil.example", "once.example", "feed.example"]
    );
}

#[test]
fn what_everyone_uses_is_not_blocked_whoever_says_so() {
    let database = Options::new().in_memory().unwrap();
    for (index, host) in (0..).zip(["mail.google.com", "duckdns.org", "evil.duckdns.org"]) {
        for number in [2 * index, 2 * index + 1] {
            import_indicator(&database, [number; 2], host, json!({}));
        }
    }
    assert_eq!(blocked(&database), ["evil.duckdns.org"]);
}

#[test]
fn the_marking_of_one_imported_object_is_in_every_answer_about_it() {
    let database = Options::new().in_memory().unwrap();
    let red = json!({"object_marking_refs": ["marking-definition--5e57c739-391a-4eb3-b6be-7d15ca92d5ed"]});
    import_indicator(&database, [1, 1], "red.example", red);
    let graph = database.snapshot().unwrap();
    let [value, malware] =
        ["red.example", "EmberLock"].map(|name| graph.entity_named(name, None).unwrap());
    let options = BlocklistOptions {
        min_sources: 1,
        ..Default::default()
    };
    let markings = [
        graph.blocklist(&options).unwrap().indicators[0].tlp,
        graph.why(&malware, &value).unwrap()[0].sources[0]
            .source
            .tlp,
        graph.lookup(["red.example"]).unwrap()[0].sources[0].tlp,
        graph.sightings(&value).unwrap()[0].source.tlp,
        graph.profile(&malware).unwrap().tlp,
    ];
    assert_eq!(markings, [Some(Tlp::Red); 5]);
}

#[test]
fn what_is_rare_counts_for_more_in_an_overlap() {
    let graph = archive().snapshot().unwrap();
    let overlap = graph
        .overlap(["QuillRAT", "energy", "evil[.]example", "nothing"], 5)
        .unwrap();
    assert_eq!(overlap.unmatched, ["nothing"]);
    let (rare, common) = (3f64.ln(), 2f64.ln());
    let total = 2.0 * rare + common;
    let expected = [
        ("Onyx Weasel", total - rare / 2.0),
        ("Cinder Moth", common + rare / 2.0),
    ];
    assert_eq!(overlap.actors.len(), 2);
    for (actor, (name, sum)) in overlap.actors.iter().zip(expected) {
        assert_eq!(
            (&*actor.entity.name, &*actor.indirect[0]),
            (name, "evil.example")
        );
        assert!((actor.score - sum / total).abs() < 1e-9);
    }
}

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

#[test]
fn a_filtered_report_is_that_of_a_graph_with_only_those_facts() {
    let facts = |condition: &str| {
        graph_of(&format!(
            "UNWIND range(0, 11) AS i
             CREATE (:ThreatActor {{name: 'A' + i}}), (:Malware {{name: 'M' + i}}), (:Target {{name: 'T' + i}})
             WITH count(*) AS done UNWIND range(0, 143) AS i
             WITH i, i * 7 % 11 / 10.0 AS c, date({{year: 2015 + i * 5 % 9}}) AS day WHERE {condition}
             MATCH (a:ThreatActor {{name: 'A' + i / 12}}), (m:Malware {{name: 'M' + i % 12}}),
                   (t:Target {{name: 'T' + (i + i / 12) % 12}})
             WITH *, {{confidence: c, first_seen: day, last_seen: day}} AS known
             FOREACH (_ IN range(1, 1 - i % 2) | CREATE (a)-[f:hasAssociatedMalware]->(m) SET f = known)
             FOREACH (_ IN range(1, 1 - i % 5 / 3) | MERGE (m)-[f:hasTargetedField]->(t) ON CREATE SET f = known)
             FOREACH (_ IN range(1, 1 - i % 7 / 4) | CREATE (a)-[f:hasTargetedField]->(t) SET f = known)"
        ))
    };
    let filter = Filter {
        until: Some("2021".parse::<Period>().unwrap().last),
        min_confidence: Some(0.3),
        ..since("2017-01-01")
    };
    let filtered = facts("true").report(&ReportOptions {
        filter,
        ..Default::default()
    });
    let expected = facts("c >= 0.3 AND 2017 <= day.year <= 2021").report(&Default::default());
    for (found, expected) in filtered.unwrap().into_iter().zip(expected.unwrap()) {
        assert_ne!(found.rows.iter().len(), 0, "{}", found.name);
        assert_eq!(json!(found.rows), json!(expected.rows), "{}", found.name);
    }
}

#[test]
fn the_largest_overlaps_are_those_of_every_pair() {
    let database = Options::new().ontology(None).in_memory().unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..200i64 {
        let list = |key| {
            let items: Vec<_> = (0..random.u8(0..7)).map(|_| random.i64(0..8)).collect();
            vec![Value::Int(key * 5 % 13), items.into()]
        };
        let lists: Vec<_> = (0..round % 13).map(list).collect();
        let rows = |cypher| {
            let query = database.query(cypher).param("lists", lists.clone());
            query
                .param("limit", round % 9)
                .rows()
                .unwrap()
                .into_values()
        };
        assert_eq!(
            rows("CALL largestOverlaps($lists, $limit) YIELD first, second, shared RETURN first, second, shared"),
            rows("UNWIND $lists AS a UNWIND $lists AS b WITH a, b WHERE a[0] < b[0]
                  WITH a, b, [i IN range(0, 7) WHERE i IN a[1] AND i IN b[1]] AS shared WHERE shared <> []
                  RETURN a[0], b[0], shared ORDER BY size(shared) DESC, a[0], b[0] LIMIT $limit"),
        );
    }
}

#[test]
fn the_page_holds_neither_markup_from_reports_nor_restricted_evidence() {
    let database = archive();
    let hostile = "ThreatActor:<img src=x onerror=alert(1)>\u{202e}\"";
    add_report(
        &database,
        "Third",
        "2023-01-01",
        Some(Tlp::Green),
        &[[hostile, USES, "Malware:EmberLock"]],
    );
    let page = |level| {
        let graph = database.snapshot().unwrap();
        let mut page = graph.html_report(&ReportOptions::default(), level).unwrap();
        page.html.truncate(page.html.find("<time>").unwrap());
        page
    };
    let before = page(Tlp::Green).html;
    assert!(before.contains("&#60;img src=x onerror=alert(1)&#62;\\u202e&#34;"));
    for forbidden in ["<img", "<script", "<a ", "href", "\u{202e}", "/reports/"] {
        assert!(!before.contains(forbidden), "{forbidden}");
    }

    let secret = [
        ["ThreatActor:Cinder Moth", TARGETS, "Target:Acme Dynamo"],
        ["ThreatActor:Cinder Moth", USES, "Malware:QuillRAT"],
    ];
    add_report(&database, "Ours", "2024-01-01", Some(Tlp::Amber), &secret);
    let (green, amber) = (page(Tlp::Green), page(Tlp::Amber));
    assert_eq!((green.html, green.withheld.reports), (before, 1));
    assert!(amber.html.contains("Acme Dynamo") && amber.html.contains("TLP:AMBER"));
}

#[test]
fn completion_knows_what_belongs_at_the_cursor() {
    let graph = graph_of(
        r#"CREATE (:ThreatActor {name: "Cat's Eye"}), (:Malware {name: 'CatB'}), (:Tool {name: 'Z\u001b[2J'})"#,
    );
    let parameters = [("actor".to_owned(), Value::Null)].into();
    for (typed, completed) in [
        ("matc", "MATCH"),
        ("MATCH (a:thr", "MATCH (a:ThreatActor"),
        (
            "MATCH (a)<-[:usesTool|isU",
            "MATCH (a)<-[:usesTool|isUsedBy",
        ),
        ("MATCH (a) RETURN a.nam", "MATCH (a) RETURN a.name"),
        ("RETURN toUp", "RETURN toUpper("),
        ("RETURN $a", "RETURN $actor"),
        ("CALL db.lab", "CALL db.labels("),
        (
            "MATCH (suspect) RETURN susp",
            "MATCH (suspect) RETURN suspect",
        ),
        (
            "MATCH (:ThreatActor {name: 'cat",
            r"MATCH (:ThreatActor {name: 'Cat\'s Eye'",
        ),
        (
            "MATCH (m:Malware) WHERE m.name = \"cat",
            "MATCH (m:Malware) WHERE m.name = \"CatB\"",
        ),
        ("RETURN 'z", r"RETURN 'Z\u001b[2J'"),
    ] {
        let completion = graph.complete(typed, &parameters).unwrap();
        let all = completion
            .candidates
            .iter()
            .map(|one| typed[..completion.start].to_owned() + one);
        assert_eq!(all.collect::<Vec<_>>(), [completed]);
    }
    let statement = "MATCH (é:`a b` {k: '\\'ü'})-[r*1..2]->() /* c */ RETURN $é, 1e3, é.x // end";
    for (cursor, _) in statement.char_indices() {
        assert!(
            graph
                .complete(&statement[..cursor], &parameters)
                .unwrap()
                .start
                <= cursor
        );
    }
}

#[test]
fn a_period_is_a_day_a_month_a_year_or_a_time_ago() {
    let days = |text: &str| {
        text.parse()
            .map(|one: Period| format!("{} {}", one.first, one.last))
    };
    assert_eq!(days("2023").unwrap(), "2023-01-01 2023-12-31");
    assert_eq!(days("2023/02/05").unwrap(), "2023-02-05 2023-02-05");
    assert_eq!(days("14d"), days("2w"));
    for wrong in ["6m", "03/04/2023", "2023-13", "", "90"] {
        assert!(days(wrong).is_err(), "{wrong}");
    }
}
