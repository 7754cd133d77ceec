//! Reading MISP's galaxies and events.

use quipu::exchange::Format;
use serde_json::{Value, json};

use crate::{assert_has, column, database, exported, facts, fault, import, names, with};

pub fn galaxy() -> Value {
    let meta = json!({
        "synonyms": ["Ash Moth"], "country": "IR", "attribution-confidence": "50",
        "cfr-suspected-victims": ["Korea (Republic of)"], "cfr-target-category": ["Private sector"],
        "targeted-sector": ["Government, Administration"],
    });
    json!({"type": "threat-actor", "name": "Threat Actor", "uuid": "g", "version": 2, "values": [
        {"value": "Cinder Moth", "uuid": "a", "meta": meta, "related": [{"dest-uuid": "m", "type": "uses"}]},
        {"value": "Gone", "uuid": "b", "revoked": true},
    ]})
}

fn attribute(kind: &str, value: &str) -> Value {
    json!({"type": kind, "value": value, "to_ids": true, "distribution": "5"})
}

pub fn event() -> Value {
    let tags = [
        "threat-actor=\"Cinder Moth\"",
        "mitre-malware=\"Ember - S9001\"",
        "tool=\"Soot\"",
    ];
    json!({
        "uuid": "e", "info": "Moths", "date": "2023-02-01", "timestamp": "1700000000", "distribution": "3",
        "Tag": tags.map(|tag| json!({"name": format!("misp-galaxy:{tag}")})),
        "Attribute": [
            with(attribute("ip-dst|port", "192.0.2.1|443"), json!({"comment": "Ember C2"})),
            with(attribute("hostname", "mail.example.com"), json!({"to_ids": false})),
            with(attribute("domain", "gone.example"), json!({"deleted": true})),
            attribute("mutex", "m"),
        ],
        "Object": [{"Attribute": [attribute("url", "Evil.example/a")]}],
    })
}

#[test]
fn a_galaxy_gives_aliases_origins_and_victims() {
    let database = database();
    import(
        &database,
        "m.json",
        json!({"type": "malpedia", "uuid": "h", "values": [{"value": "Ember (ELF)", "uuid": "m"}]}),
    );
    let summary = import(&database, "a.json", galaxy());
    assert_eq!(
        facts(&database),
        [
            "Cinder Moth hasAssociatedMalware Ember",
            "Cinder Moth hasTargetedField government",
            "Cinder Moth originatesFrom Iran",
            "Cinder Moth targetsLocation South Korea",
        ]
    );
    assert_eq!(
        column(
            &database,
            "MATCH (a:ThreatActor) UNWIND a.aliases AS n RETURN n"
        ),
        ["Ash Moth"]
    );
    assert_eq!(
        column(
            &database,
            "MATCH ()-[f:originatesFrom]->() RETURN toString(f.confidence)"
        ),
        ["0.5"]
    );
    assert_eq!(summary.left_out.len(), 2, "{summary:?}");
    let older = with(galaxy(), json!({"version": 1, "values": []}));
    assert!(import(&database, "a.json", older).sources[0].is_outdated);
}

#[test]
fn an_event_indicates_only_by_its_to_ids_attributes_in_any_wrapper() {
    let wrapped = json!({"Event": event()});
    for file in [
        event(),
        wrapped.clone(),
        json!([wrapped]),
        json!({"response": [wrapped]}),
    ] {
        let database = database();
        let summary = import(&database, "e.json", file);
        assert_eq!(
            facts(&database),
            [
                "192.0.2.1 indicates Cinder Moth",
                "192.0.2.1 indicates Ember",
                "http://evil.example/a indicates Cinder Moth",
            ]
        );
        assert_eq!(names(&database, "Domain"), ["mail.example.com"]);
        assert_eq!(
            Vec::from_iter(summary.left_out.keys()),
            ["attribute (mutex)", "deleted attribute"]
        );
    }
}

#[test]
fn tags_and_distribution_mark_an_event_or_a_part_of_it() {
    let hidden = attribute("domain", "hush.example");
    for marking in [
        json!({"distribution": "0"}),
        json!({"distribution": 0, "Tag": [{"name": "tlp:white"}]}),
        json!({"distribution": "4"}),
        json!({"Tag": [{"name": "tlp:green"}, {"name": "TLP:AMBER+STRICT"}]}),
    ] {
        for part in [
            with(json!({"Attribute": [hidden]}), marking.clone()),
            json!({"Attribute": [with(hidden.clone(), marking.clone())]}),
            json!({"Object": [with(json!({"Attribute": [hidden]}), marking.clone())]}),
        ] {
            let database = database();
            import(&database, "e.json", with(event(), part.clone()));
            assert!(names(&database, "Domain").contains(&"hush.example".to_owned()));
            assert!(
                !exported(&database, Format::GraphMl).contains("hush"),
                "{part}"
            );
        }
    }
}

#[test]
fn a_malformed_event_is_refused_with_the_place() {
    let text = "{\"Event\": {\"info\": \"x\", \"Attribute\": [\n{\"type\": \"domain\"}]}}";
    assert_has(&fault(text), "missing field `value` at line 2");
}

#[test]
fn only_an_organisations_own_cluster_is_marked_by_its_distribution() {
    for (organisation, is_held) in [("0", false), ("7", true)] {
        let cluster = json!({"value": "Hush", "distribution": "0", "orgc_id": organisation});
        let galaxies = json!({"Galaxy": [{"type": "rat", "GalaxyCluster": [cluster]}]});
        let database = database();
        import(&database, "e.json", with(event(), galaxies));
        assert_eq!(
            !exported(&database, Format::Turtle).contains("Hush"),
            is_held
        );
    }
}

#[test]
fn a_link_waits_for_its_other_end_and_takes_its_marking() {
    let database = database();
    import(&database, "a.json", galaxy());
    let malware = json!({"type": "rat", "uuid": "h", "values": [{"value": "Hush", "uuid": "m"}]});
    let malware = quipu::exchange::Sources::from_bytes("m.json", malware.to_string().as_bytes());
    database
        .import(malware.unwrap().tlp(Some(quipu::knowledge::Tlp::Red)))
        .unwrap();
    assert_has(
        &facts(&database).join("\n"),
        "Cinder Moth hasAssociatedMalware Hush",
    );
    assert!(!exported(&database, Format::Turtle).contains("Hush"));
    assert!(!import(&database, "a.json", galaxy()).changed());
}
