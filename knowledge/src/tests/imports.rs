//! What imports make of names and facts.

use super::*;

const BEARS: [&str; 2] = [
    "ThreatActor:APT28=Fancy Bear=Sofacy",
    "ThreatActor:APT29=Cozy Bear=The Dukes",
];

fn with_imports(imports: &[(&str, &[&str])]) -> Database {
    let database = database();
    for (id, lines) in imports {
        load(&database, &import(id, lines));
    }
    database
}

#[test]
fn an_import_reads_back_as_it_was_added() {
    let mut evidence = import("event", &[USES, "Technique:T1059"]);
    evidence.modified = "2024-03-01T10:00:00.123Z".parse().ok();
    evidence.withdrawn = vec![("a".into(), evidence.modified), ("b".into(), None)];
    evidence.pending = vec!["a uses b".into()];
    evidence.entities[2].title = Some("Scripting".into());
    evidence.entities[2].properties = vec![("tactics".into(), strings(&["execution"]))];
    evidence.facts[0].confidence = Some(0.5);
    evidence.facts[0].tlp = Some(Tlp::Amber);
    let database = database();
    assert_eq!(load(&database, &evidence), Stored::Added);
    assert_eq!(load(&database, &evidence), Stored::Unchanged);
    let graph = database.snapshot().unwrap();
    assert_eq!(read_import(&graph, "event").unwrap(), Some(evidence));
    assert_eq!(
        property(&database, "Technique:T1059", "title"),
        "Scripting".into()
    );
}

#[test]
fn a_fact_names_its_imports_and_counts_only_reports() {
    let database = with_imports(&[("galaxy", &[USES]), ("attack", &[USES])]);
    assert_eq!(fact_properties(&database, USES)["reports"], Value::Int(0));
    add(&database, &report("a", &[USES]));
    let properties = fact_properties(&database, USES);
    assert_eq!(properties["imports"], strings(&["attack", "galaxy"]));
    assert_eq!(properties["reports"], Value::Int(1));
}

#[test]
fn a_fact_that_the_ontology_forbids_refuses_the_import() {
    let evidence = import("bad", &["Malware:X|usesTool|ThreatActor:Y"]);
    let mut tx = database().begin().unwrap();
    let error = add_imports(&mut tx, ontology(), &[evidence], None).unwrap_err();
    assert!(
        error
            .to_string()
            .contains(r#"no "usesTool" from the Malware "X""#)
    );
}

#[test]
fn the_newest_release_stands_whatever_the_order() {
    let release = |day, lines: &[&str]| ImportEvidence {
        modified: format!("2024-03-0{day}T00:00:00Z").parse().ok(),
        ..import("attack", lines)
    };
    let (old, new) = (release(1, &[USES]), release(2, &["ThreatActor:APT29"]));
    let database = database();
    load(&database, &old);
    let id = |graph: &Graph| graph.node_id(node(graph, "ThreatActor:APT29")).unwrap();
    let before = id(&database.snapshot().unwrap());
    assert_eq!(load(&database, &new), Stored::Replaced);
    assert_eq!(load(&database, &old), Stored::Unchanged);
    assert_eq!(entities(&database), ["ThreatActor:APT29"]);
    assert_eq!(id(&database.snapshot().unwrap()), before);
}

#[test]
fn an_import_resolves_the_names_that_are_there_until_it_is_forgotten() {
    let database = with_reports(&["ThreatActor:cozy bear|hasAssociatedMalware|Tool:Sunburst"]);
    let before = dump(&database);
    load(
        &database,
        &import("attack enterprise", &[BEARS[1], "Malware:SUNBURST"]),
    );
    assert_eq!(facts(&database), [USES]);
    assert_eq!(
        property(&database, "ThreatActor:APT29", "aliases"),
        strings(&["Cozy Bear", "The Dukes", "cozy bear"])
    );
    write(&database, |tx| forget(tx, ontology(), &["attack"]).unwrap());
    assert_eq!(dump(&database), before);
}

#[test]
fn a_shared_alias_merges_nothing() {
    let shared = [
        "ThreatActor:APT28=Grizzly Steppe",
        "ThreatActor:APT29=Grizzly Steppe",
    ];
    let database = with_imports(&[("attack", &BEARS), ("galaxy", &shared)]);
    assert_eq!(entities(&database).len(), 2);
    let graph = database.snapshot().unwrap();
    assert_eq!(
        find_entities(&graph, ontology(), "grizzly-steppe")
            .unwrap()
            .len(),
        2
    );

    add(&database, &report("a", &["ThreatActor:GRIZZLY STEPPE"]));
    assert_eq!(entities(&database).len(), 3);
    assert_eq!(facts(&database).len(), 2);
    assert!(
        facts(&database)
            .iter()
            .all(|fact| fact.contains("|hasAlias|"))
    );
}

#[test]
fn no_chain_of_aliases_joins_two_groups_of_attack() {
    let database = with_imports(&[
        ("one", &["ThreatActor:Sofacy=Bridge=APT29=Cozy Bear"]),
        ("two", &["ThreatActor:Bridge=Sofacy=The Dukes"]),
        ("three", &["ThreatActor:Both=APT28=APT29=Sofacy=Cozy Bear"]),
        ("attack", &BEARS),
    ]);
    let expected = ["APT28", "APT29", "Both", "Bridge"].map(|name| format!("ThreatActor:{name}"));
    assert_eq!(entities(&database), expected);
    assert_eq!(
        property(&database, &expected[0], "aliases"),
        strings(&["Fancy Bear", "Sofacy"])
    );
    assert_eq!(
        property(&database, &expected[0], "external_id"),
        "attack".into()
    );
}

#[test]
fn a_primary_name_beats_another_entitys_alias() {
    let lines = ["ThreatActor:Lotus=Thrip", "ThreatActor:Thrip"];
    for id in ["attack", "galaxy"] {
        let database = with_imports(&[(id, &lines)]);
        add(
            &database,
            &report("a", &["ThreatActor:thrip|usesTool|Tool:PsExec"]),
        );
        let facts = facts(&database);
        assert!(facts.contains(&"ThreatActor:Thrip|usesTool|Tool:PsExec".to_owned()));
        assert_eq!(facts.len(), 2, "the alias is a fact: {facts:?}");
    }
}

#[test]
fn two_catalogues_that_agree_on_an_entity_give_one_node() {
    let attack: (_, &[_]) = ("attack", &["ThreatActor:Lotus Blossom=Dragonfish"]);
    let agrees = with_imports(&[
        attack,
        (
            "galaxy",
            &["ThreatActor:Lotus Panda=Lotus Blossom=Dragonfish"],
        ),
    ]);
    assert_eq!(entities(&agrees), ["ThreatActor:Lotus Blossom"]);
    let only_cites = with_imports(&[
        attack,
        ("galaxy", &["ThreatActor:Lotus Panda=Lotus Blossom"]),
    ]);
    assert_eq!(entities(&only_cites).len(), 2);
    let mutual = with_imports(&[
        ("a", &["Malware:Sofacy=Sednit=X"]),
        ("b", &["Tool:Sednit=Sofacy"]),
    ]);
    assert_eq!(entities(&mutual), ["Malware:Sofacy"]);
}

#[test]
fn one_name_is_both_an_actor_and_a_malware() {
    let both = "ThreatActor:Carbanak|hasAssociatedMalware|Malware:Carbanak";
    let database = with_imports(&[(
        "attack",
        &["ThreatActor:Carbanak=Anunak", "Malware:Carbanak=Anunak"],
    )]);
    add(
        &database,
        &report("a", &[both.replace("Carbanak", "Anunak")]),
    );
    assert_eq!(facts(&database), [both]);
}

#[test]
fn attack_outvotes_a_slip_but_not_a_place() {
    let database = with_imports(&[("attack", &[BEARS[1], "Malware:Milan"])]);
    add(
        &database,
        &report("a", &["Malware:Cozy Bear", "Location:Milan"]),
    );
    assert_eq!(
        entities(&database),
        ["Location:Milan", "Malware:Milan", "ThreatActor:APT29"]
    );
}

#[test]
fn the_analyst_names_an_entity_but_a_note_follows_the_catalogue() {
    let database = with_reports(&["ThreatActor:Cozy Bear|usesTool|Tool:PsExec"]);
    edit(&database, |tx| {
        create(tx, "ThreatActor:apt 28");
        tx.set_node_property(node(tx, "ThreatActor:Cozy Bear"), "ticket", 7)
            .unwrap();
        let stated = edge(tx, "ThreatActor:Cozy Bear|usesTool|Tool:PsExec");
        tx.set_edge_property(stated, "confidence", 0.1).unwrap();
    });
    load(&database, &import("attack", &BEARS));
    assert_eq!(
        entities(&database),
        ["ThreatActor:APT29", "ThreatActor:apt 28", "Tool:PsExec"]
    );
    assert_eq!(property(&database, "ThreatActor:APT29", "ticket"), 7.into());
    let properties = fact_properties(&database, "ThreatActor:APT29|usesTool|Tool:PsExec");
    assert_eq!(properties["confidence"], 0.1.into());
}

#[test]
fn the_catalogue_has_each_spelling_with_what_it_means_now() {
    let mut attack = import(
        "attack",
        &[
            "ThreatActor:A=One=Both",
            "ThreatActor:B=Both=Page",
            "Technique:T1",
        ],
    );
    attack.entities[2].title = Some("Phishing".into());
    let database = database();
    load(&database, &attack);
    try_fix(&database, Fix::RejectName("page")).unwrap();
    try_fix(
        &database,
        Fix::Merge {
            name: "A",
            into: "ThreatActor:Ours",
        },
    )
    .unwrap();

    let catalogue = Catalogue::read(&database.snapshot().unwrap(), ontology()).unwrap();
    let names = catalogue.names.iter();
    let names = names.map(|one| {
        format!(
            "{} {} {:?} {:?}",
            one.spelling, one.entity, one.role, one.authority
        )
    });
    assert_eq!(
        Vec::from_iter(names),
        [
            "A Ours Alias Analyst",
            "B B Primary Attack",
            "Both A Shared Attack",
            "Both B Shared Attack",
            "One Ours Alias Attack"
        ]
    );
    assert_eq!(
        (&*catalogue.titles[0].title, &*catalogue.titles[0].entity),
        ("Phishing", "T1")
    );
    assert_eq!(
        (&*catalogue.rejected[0].name, &catalogue.rejected[0].label),
        ("page", &None)
    );
}

#[test]
fn a_long_galaxy_needs_more_than_one_word_in_common_with_attack() {
    let stays_apart = |format: &str, lines: &[&str]| {
        let database = with_imports(&[("attack", &["ThreatActor:Sandworm=IRIDIUM=Voodoo Bear"])]);
        let others = (0..200).map(|number| format!("Malware:M{number}"));
        let all: Vec<_> = others
            .chain(lines.iter().map(|line| format!("ThreatActor:{line}")))
            .collect();
        load(
            &database,
            &ImportEvidence {
                format: format.into(),
                ..import("list", &all)
            },
        );
        entities(&database).len() > 201
    };
    let galaxy = crate::imports::GALAXY;
    assert!(stays_apart(galaxy, &["Iridium"]));
    assert!(stays_apart(galaxy, &["Voodoo Bear", "Sandworm"]));
    assert!(!stays_apart(galaxy, &["Voodoo Bear"]));
    assert!(!stays_apart(galaxy, &["Iridium=Voodoo Bear", "Sandworm"]));
    assert!(!stays_apart("STIX 2.1", &["Iridium", "Sandworm"]));
}

#[test]
fn corrections_follow_an_entity_that_a_new_release_renames() {
    let release = |actor: &str, tool: &str| {
        let mut evidence = import(
            "attack",
            &[
                format!("ThreatActor:{actor}|usesTool|Tool:Mimikatz"),
                format!("Tool:{tool}"),
            ],
        );
        let entities = evidence.entities.iter_mut().enumerate();
        entities.for_each(|(index, entity)| entity.id = Some(index.to_string()));
        evidence
    };
    let database = database();
    load(&database, &release("Turla", "Net"));
    try_fix(
        &database,
        Fix::RejectFact {
            subject: "Turla",
            relation: "uses",
            object: "Mimikatz",
        },
    )
    .unwrap();
    try_fix(&database, Fix::RejectName("Net")).unwrap();
    edit(&database, |tx| {
        _ = tx.set_node_property(node(tx, "ThreatActor:Turla"), "priority", 1)
    });
    load(&database, &release("Secret Blizzard", "Net Utility"));
    assert_eq!(
        entities(&database),
        ["ThreatActor:Secret Blizzard", "Tool:Mimikatz"]
    );
    assert_eq!(facts(&database), [""; 0]);
    assert_eq!(
        property(&database, "ThreatActor:Secret Blizzard", "priority"),
        1.into()
    );
}
