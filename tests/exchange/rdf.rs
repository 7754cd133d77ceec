//! Reading RDF that other tools wrote.

use quipu::exchange::Format;

use crate::{assert_has, column, database, exported, facts, fault, import};

pub const TURTLE: &str = r#"# Some other vocabulary.
@prefix : <http://example.org/cti#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Wiper rdfs:subClassOf :Malware .
:moth a :Threat_Actor ; rdfs:label "Motte"@de, "Cinder Moth"@en ;
    :hasTargetedField :banks ; :originatesFrom "DPRK" ; :likes :Ember_Two .
:Ember_Two a :Wiper ; :isUsedBy :moth .
:paris a :Restaurant .
"#;

pub const XML: &str = r#"<?xml version="1.0"?>
<!DOCTYPE rdf:RDF [<!ENTITY c "http://example.org/cti#">]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://example.org/cti#">
  <ThreatActor rdf:about="&c;Moth"><uses><Malware rdf:about="&c;Ember"/></uses></ThreatActor>
</rdf:RDF>"#;

#[test]
fn classes_and_relations_are_known_by_their_names() {
    let database = database();
    let summary = import(&database, "a", TURTLE);
    assert_eq!(
        facts(&database),
        [
            "Cinder Moth hasAssociatedMalware Ember Two",
            "Cinder Moth hasTargetedField financial-services",
            "Cinder Moth originatesFrom North Korea",
        ]
    );
    assert_eq!(
        column(
            &database,
            "MATCH (a:ThreatActor) UNWIND a.aliases AS n RETURN n"
        ),
        ["Motte"]
    );
    assert_eq!(
        Vec::from_iter(summary.left_out.keys()),
        ["Restaurant", "triple (likes)"]
    );
}

#[test]
fn n_triples_and_xml_are_recognised() {
    let triples =
        "<http://e.org/Moth> <http://e.org/hasAssociatedMalware> <http://e.org/Ember> .\n";
    for text in [triples, XML] {
        let database = database();
        import(&database, "a", text);
        assert_eq!(facts(&database), ["Moth hasAssociatedMalware Ember"]);
    }
}

#[test]
fn the_marking_of_a_document_covers_it() {
    let database = database();
    import(&database, "a", format!("{TURTLE}<> :tlp :RED ."));
    assert!(!exported(&database, Format::Turtle).contains("Moth"));
}

#[test]
fn malformed_rdf_is_refused_with_the_place() {
    assert_has(&fault(format!("{TURTLE}:a :b ;")), "line 9");
    assert_has(&fault(XML.replace("</uses>", "")), "line 4");
    assert_has(
        &fault(XML.replace("</rdf:RDF>", "")),
        "ends within an element",
    );
    assert_has(
        &fault(XML.replace("]>", r#"<!ENTITY d "&c;&c;">]>"#)),
        "entity holds another",
    );
}
