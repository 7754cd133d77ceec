//! Names, `why`, profiles, look-ups, overlaps and completion.

use quipu::insight::{NameError, SourceKind, read_values};
use quipu::{Error, Value};
use serde_json::json;

use crate::{archive, graph_of};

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
