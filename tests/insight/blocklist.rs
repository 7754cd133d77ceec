//! What is blocked, and the markings that answers carry.

use quipu::exchange::{Format, Sources};
use quipu::insight::{BlocklistOptions, Filter};
use quipu::knowledge::Tlp;
use quipu::{Database, Options};
use serde_json::json;

use crate::{archive, since};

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
fn a_name_that_only_resembles_a_vendor_or_a_product_is_blocked() {
    let database = Options::new().in_memory().unwrap();
    let hosts = [
        "google-drive.com",
        "micro-soft.com",
        "tag.com",
        "windowsdefender.net",
        "trendmicro.com",
    ];
    for (index, host) in (0..).zip(hosts) {
        for number in [2 * index, 2 * index + 1] {
            import_indicator(&database, [number; 2], host, json!({}));
        }
    }
    assert_eq!(blocked(&database), hosts[..4]);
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
