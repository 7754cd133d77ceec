//! Reading STIX.

use quipu::Stored;
use quipu::exchange::{Format, Sources};
use quipu::knowledge::Tlp;
use serde_json::{Value, json};

use crate::{assert_has, column, database, exported, facts, fault, import, names, with};

const LATER: &str = "2024-06-01T00:00:00Z";

fn object(id: &str, name: &str) -> Value {
    json!({
        "type": id.split("--").next(), "spec_version": "2.1", "id": id, "name": name,
        "modified": "2024-01-01T00:00:00.000Z",
    })
}

fn link(from: &str, verb: &str, to: &str) -> Value {
    let ends = json!({"source_ref": from, "relationship_type": verb, "target_ref": to});
    with(object(&format!("relationship--{from}.{to}"), ""), ends)
}

fn bundle(id: u32, objects: &[Value]) -> Value {
    json!({"type": "bundle", "id": format!("bundle--{id}"), "objects": objects})
}

fn in_attack(object: Value, id: &str) -> Value {
    with(
        object,
        json!({"external_references": [{"source_name": "mitre-attack", "external_id": id}]}),
    )
}

fn moth_uses_ember() -> Vec<Value> {
    vec![
        object("intrusion-set--1", "Cinder Moth"),
        object("malware--1", "Ember"),
        link("intrusion-set--1", "uses", "malware--1"),
    ]
}

pub fn sample() -> Value {
    let pattern = "[file:hashes.'SHA-1' = 'DA39A3EE5E6B4B0D3255BFEF95601890AFD80709' AND file:name = 'a.exe'] \
                   OR [domain-name:value = 'Evil[.]Example' OR ipv4-addr:value = '192.0.2.0/24']";
    let more = [
        object("campaign--1", "Glass Harbor"),
        object("tool--1", "PsExec"),
        in_attack(object("attack-pattern--1", "PowerShell"), "T1059.001"),
        object("vulnerability--1", "cve-2021-44228"),
        with(
            object("identity--1", "Banks"),
            json!({"identity_class": "class"}),
        ),
        with(
            object("identity--2", "A Vendor"),
            json!({"identity_class": "organization"}),
        ),
        with(
            object("location--1", "The North"),
            json!({"name": "Korea", "country": "kp"}),
        ),
        with(object("indicator--1", ""), json!({"pattern": pattern})),
        object("course-of-action--1", "Patch"),
        with(object("malware--2", "Gone"), json!({"revoked": true})),
        with(
            object("tool--2", "Old"),
            json!({"x_mitre_deprecated": true}),
        ),
        link("campaign--1", "attributed-to", "intrusion-set--1"),
        link("campaign--1", "uses", "tool--1"),
        link("tool--1", "uses", "attack-pattern--1"),
        link("intrusion-set--1", "targets", "vulnerability--1"),
        link("intrusion-set--1", "targets", "identity--1"),
        link("intrusion-set--1", "originates-from", "location--1"),
        link("indicator--1", "indicates", "malware--1"),
        link("malware--1", "drops", "tool--1"),
        link("course-of-action--1", "mitigates", "malware--1"),
        link("intrusion-set--1", "uses", "malware--2"),
    ];
    bundle(1, &[&moth_uses_ember()[..], &more].concat())
}

#[test]
fn a_bundle_gives_facts_and_counts_the_rest() {
    let database = database();
    let summary = import(&database, "/in/feed.json", sample());
    assert_eq!(
        facts(&database),
        [
            "Cinder Moth exploits CVE-2021-44228",
            "Cinder Moth hasAssociatedCampaign Glass Harbor",
            "Cinder Moth hasAssociatedMalware Ember",
            "Cinder Moth hasTargetedField financial-services",
            "Cinder Moth originatesFrom North Korea",
            "Ember delivers PsExec",
            "Glass Harbor usesTool PsExec",
            "PsExec usesTechnique T1059.001",
            "da39a3ee5e6b4b0d3255bfef95601890afd80709 indicates Ember",
            "evil.example indicates Ember",
        ]
    );
    assert_eq!(
        column(&database, "MATCH (t:Technique) RETURN t.title"),
        ["PowerShell"]
    );
    assert_eq!(
        column(
            &database,
            "MATCH ()-[f:usesTool]->() UNWIND f.imports AS i RETURN i"
        ),
        ["feed.json"]
    );
    assert_eq!(
        Vec::from_iter(summary.left_out.keys()),
        [
            "course-of-action",
            "identity that is no target",
            "indicator value (file:name)",
            "indicator value (ipv4-addr:value)",
            "relationship (mitigates)",
            "relationship (uses)",
            "revoked or deprecated malware",
            "revoked or deprecated tool",
        ]
    );
    assert!(summary.changed());
    assert!(!import(&database, "/elsewhere/copy.json", sample()).changed());
}

#[test]
fn a_newer_release_of_attack_replaces_the_older_and_not_the_reverse() {
    let matrix = in_attack(
        object("x-mitre-matrix--1", "Enterprise"),
        "enterprise-attack",
    );
    let old = bundle(
        1,
        &[&moth_uses_ember()[..], std::slice::from_ref(&matrix)].concat(),
    );
    let renamed = with(
        object("intrusion-set--1", "Ash Moth"),
        json!({"modified": LATER}),
    );
    let new = bundle(2, &[renamed, matrix.clone(), object("tool--1", "Rclone")]);
    let database = database();
    import(&database, "v1.json", &old);
    let release = &import(&database, "v2.json", new).sources[0];
    assert_eq!(
        (release.stored, release.dropped),
        (Stored::Replaced, [2, 1])
    );
    assert!(import(&database, "v1.json", old).sources[0].is_outdated);
    assert_eq!(names(&database, "ThreatActor"), ["Ash Moth"]);
    assert!(names(&database, "Malware").is_empty());
}

#[test]
fn a_later_bundle_refers_to_updates_and_revokes_objects_in_either_order() {
    let first = bundle(
        1,
        &[
            &moth_uses_ember()[..],
            &[
                object("tool--1", "Rclone"),
                link("intrusion-set--1", "uses", "tool--1"),
            ],
        ]
        .concat(),
    );
    let second = bundle(
        2,
        &[
            with(
                object("malware--1", "Ember"),
                json!({"revoked": true, "modified": LATER}),
            ),
            with(
                object("intrusion-set--1", "Ash Moth"),
                json!({"modified": LATER}),
            ),
        ],
    );
    let third = bundle(
        3,
        &[
            object("campaign--1", "Dusk"),
            link("campaign--1", "uses", "tool--1"),
        ],
    );
    for order in [
        [&first, &second, &third],
        [&second, &first, &third],
        [&third, &second, &first],
    ] {
        let database = database();
        for batch in order {
            import(&database, "/feed/latest.json", batch);
        }
        assert_eq!(
            facts(&database),
            ["Ash Moth usesTool Rclone", "Dusk usesTool Rclone"]
        );
        assert!(!import(&database, "/feed/latest.json", &first).changed());
    }
}

#[test]
fn an_edited_file_replaces_its_earlier_self() {
    let database = database();
    import(&database, "/in/a.json", bundle(1, &moth_uses_ember()));
    import(&database, "/in/a.json", bundle(2, &moth_uses_ember()[..2]));
    assert!(facts(&database).is_empty());
    assert_eq!(names(&database, "Malware"), ["Ember"]);
}

#[test]
fn every_way_to_mark_an_object_holds_it_back() {
    let marking = |id: &str| format!("marking-definition--{id}");
    let custom = with(
        object(&marking("own"), ""),
        json!({"definition": {"statement": "Eyes only (TLP:RED)"}}),
    );
    let notice = with(
        object(&marking("notice"), ""),
        json!({"definition": {"statement": "Copyright"}}),
    );
    let red = marking("5e57c739-391a-4eb3-b6be-7d15ca92d5ed");
    let holder = with(
        object("report--1", "R"),
        json!({"object_refs": ["malware--2"], "object_marking_refs": [red]}),
    );
    for (how, beside, is_held) in [
        (json!({"object_marking_refs": [red]}), &notice, true),
        (
            json!({"object_marking_refs": [marking("939a9414-2ddd-4d32-a0cd-375ea402b003")]}),
            &notice,
            true,
        ),
        (
            json!({"granular_markings": [{"marking_ref": red, "selectors": ["name"]}]}),
            &notice,
            true,
        ),
        (
            json!({"object_marking_refs": [marking("own")]}),
            &custom,
            true,
        ),
        (
            json!({"object_marking_refs": [marking("undefined")]}),
            &notice,
            true,
        ),
        (json!({"labels": ["tlp:amber"]}), &notice, true),
        (json!({}), &holder, true),
        (
            json!({"object_marking_refs": [marking("notice")]}),
            &notice,
            false,
        ),
    ] {
        let marked = [
            with(object("malware--2", "Hush"), how.clone()),
            link("intrusion-set--1", "uses", "malware--2"),
            beside.clone(),
        ];
        let database = database();
        import(
            &database,
            "a.json",
            bundle(1, &[&moth_uses_ember()[..], &marked].concat()),
        );
        let text = exported(&database, Format::Stix);
        assert_has(&text, "Ember");
        assert_eq!(!text.contains("Hush"), is_held, "{how}");
    }
}

#[test]
fn a_marking_can_be_given_to_what_is_there_already() {
    let database = database();
    let text = bundle(1, &moth_uses_ember()).to_string();
    import(&database, "a.json", &text);
    let again = Sources::from_bytes("a.json", text.as_bytes()).unwrap();
    assert!(
        database
            .import(again.tlp(Some(Tlp::Red)))
            .unwrap()
            .changed()
    );
    assert!(!exported(&database, Format::Turtle).contains("Ember"));
}

#[test]
fn bare_objects_and_other_encodings_are_read() {
    let objects = moth_uses_ember();
    let lines = objects
        .iter()
        .map(|object| format!("{object}\n"))
        .collect::<String>();
    let text = format!("\u{feff}{:#}", bundle(1, &objects));
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let envelope = json!({"more": false, "objects": objects}).to_string();
    for bytes in [
        json!(objects).to_string().into(),
        lines.into(),
        envelope.into(),
        text.into_bytes(),
        utf16,
    ] {
        let database = database();
        database
            .import(Sources::from_bytes("x", &bytes).unwrap())
            .unwrap();
        assert_eq!(facts(&database), ["Cinder Moth hasAssociatedMalware Ember"]);
    }
}

#[test]
fn a_malformed_bundle_is_refused_with_the_place() {
    let start = "{\"type\": \"bundle\", \"objects\": [\n";
    for (rest, cause) in [
        (r#"{"type": "tool", "id": "tool--1", "na"#, "EOF"),
        (
            r#"{"type": "tool", "id": "tool--1"}]}"#,
            "\"tool--1\" has no `name`",
        ),
        (
            r#"{"type": "tool", "id": "malware--1", "name": "x"}]}"#,
            "its type",
        ),
        (
            r#"{"type": "tool", "id": "tool--1", "name": 5}]}"#,
            "`objects[0].name`: invalid type",
        ),
        (
            r#"{"type": "relationship", "id": "relationship--1", "relationship_type": "uses"}]}"#,
            "`source_ref`",
        ),
    ] {
        let fault = fault(format!("{start}{rest}"));
        assert_has(&fault, cause);
        assert_has(&fault, "line 2");
    }
    assert_has(&fault(r#"{"hello": 1}"#), "this is not STIX");
    assert_has(
        &fault("<html><body>Not found</body></html>"),
        "this is not STIX",
    );
    assert_has(&fault([0x1f, 0x8b, 8, 0]), "gzip");
}

#[test]
fn an_update_brings_its_marking_into_the_bundle_that_it_updates() {
    let database = database();
    import(&database, "a.json", bundle(1, &moth_uses_ember()));
    let update = bundle(
        2,
        &[with(
            object("malware--1", "Hush"),
            json!({"modified": LATER}),
        )],
    );
    let update = Sources::from_bytes("b.json", update.to_string().as_bytes()).unwrap();
    database.import(update.tlp(Some(Tlp::Red))).unwrap();
    assert_eq!(facts(&database), ["Cinder Moth hasAssociatedMalware Hush"]);
    assert!(!exported(&database, Format::Stix).contains("Hush"));
}

#[test]
fn an_excerpt_of_attack_neither_replaces_a_release_nor_keeps_it_out() {
    let matrix = in_attack(
        object("x-mitre-matrix--1", "Enterprise"),
        "enterprise-attack",
    );
    let whole = bundle(
        1,
        &[&moth_uses_ember()[..], std::slice::from_ref(&matrix)].concat(),
    );
    let excerpt = bundle(
        2,
        &[
            with(object("malware--1", "Ember"), json!({"modified": LATER})),
            matrix,
        ],
    );
    for order in [[&whole, &excerpt], [&excerpt, &whole]] {
        let database = database();
        order
            .iter()
            .for_each(|file| _ = import(&database, "a.json", file));
        assert_eq!(facts(&database), ["Cinder Moth hasAssociatedMalware Ember"]);
    }
}

#[test]
fn an_indicator_gives_its_dates_and_no_verdict_on_a_mere_condition() {
    let valid = json!({"valid_from": "2020-01-01T00:00:00Z", "valid_until": "2021-02-03T00:00:00Z", "confidence": 30});
    let mut objects = moth_uses_ember();
    for (id, pattern) in [
        (
            "indicator--1",
            "[domain-name:value = 'search.example'] AND [process:name = 'a.exe']",
        ),
        (
            "indicator--2",
            "[network-traffic:src_ref.value = '192.0.2.1' AND network-traffic:dst_ref.value = '192.0.2.2']",
        ),
    ] {
        objects.push(with(
            with(object(id, ""), valid.clone()),
            json!({"pattern": pattern}),
        ));
        objects.push(link(id, "indicates", "malware--1"));
    }
    let database = database();
    import(&database, "a.json", bundle(1, &objects));
    let verdicts = "MATCH (o)-[f:indicates]->() RETURN o.name + ' ' + toString(f.last_seen) + ' ' + toString(f.confidence)";
    assert_eq!(column(&database, verdicts), ["192.0.2.2 2021-02-03 0.3"]);
    assert_eq!(names(&database, "Domain"), ["search.example"]);
}
