//! How the model's links and the rules for wording come to one statement.

use quipu_ingest::{Document, Tag};
use quipu_ml::{Answer, Link, Span};

use crate::{NAMES, evidence_of};

/// Subject, kind, object and probability. An empty subject is only implied.
type Told<'a> = (&'a str, &'a str, &'a str, f32);

/// A model that gives these links in every sentence that has their ends.
struct Linker<'a>(&'a [Told<'a>]);

impl Tag for Linker<'_> {
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error> {
        NAMES.tag(sentences)
    }

    fn read(&self, sentences: &[&str]) -> Result<Vec<Answer>, quipu_ml::Error> {
        let answer = |(sentence, spans): (&&str, Vec<Span>)| {
            let links = self.0.iter().filter_map(|&(from, kind, to, probability)| {
                Some(Link {
                    from: Some(sentence.find(from)?).filter(|_| !from.is_empty()),
                    to: sentence.find(to)?,
                    kind: kind.into(),
                    probability,
                })
            });
            Answer {
                spans,
                links: links.collect(),
                link_kinds: ["uses", "targets"]
                    .into_iter()
                    .chain(self.0.iter().map(|link| link.1))
                    .map(Into::into)
                    .collect(),
            }
        };
        Ok(sentences
            .iter()
            .zip(self.tag(sentences)?)
            .map(answer)
            .collect())
    }
}

fn weighed(text: &str, links: &[Told<'_>]) -> Vec<(String, f64)> {
    let evidence = evidence_of(Document::from_text(text.into()), &Linker(links));
    let facts = evidence.triples.iter().map(|fact| {
        let words = format!("{} {} {}", fact.subject, fact.relation, fact.object);
        (words, fact.confidence)
    });
    facts.collect()
}

fn facts(text: &str, links: &[Told<'_>]) -> Vec<String> {
    weighed(text, links)
        .into_iter()
        .map(|(fact, _)| fact)
        .collect()
}

const USES_NETTLE: Told<'static> = ("Red Kite", "uses", "Nettle", 0.99);

#[test]
fn a_sure_link_states_what_no_rule_covers() {
    let text = "For Red Kite, the way in was Nettle.";
    assert!(facts(text, &[]).is_empty());
    assert!(facts(text, &[("Red Kite", "uses", "Nettle", 0.3)]).is_empty());
    assert_eq!(
        facts(text, &[USES_NETTLE]),
        ["Red Kite hasAssociatedMalware Nettle"]
    );
}

#[test]
fn two_witnesses_are_surer_than_one() {
    let confidence = |probability| {
        let links = [("Red Kite", "uses", "Nettle", probability)];
        weighed("Red Kite deployed Nettle.", &links)[0].1
    };
    assert!(confidence(0.99) > 0.9 && confidence(0.99) > confidence(0.4));
}

#[test]
fn an_implied_subject_is_the_threat_in_mind() {
    let text = "The Red Kite group is back. For the group, the way in was Nettle.";
    assert_eq!(
        facts(text, &[("", "uses", "Nettle", 0.99)]),
        ["Red Kite hasAssociatedMalware Nettle"]
    );
}

#[test]
fn a_link_needs_two_names_that_the_ontology_can_tie() {
    let text = "For Red Kite, the way in was Nettle.";
    for link in [
        ("Red Kite", "uses", "way", 0.99),
        ("Nettle", "uses", "Red Kite", 0.99),
        ("Red Kite", "alias", "Nettle", 0.99),
        ("Red Kite", "admires", "Nettle", 0.99),
    ] {
        assert!(facts(text, &[link]).is_empty(), "{link:?}");
    }
}

#[test]
fn the_model_is_not_believed_of_what_asserts_nothing() {
    for text in [
        "For Red Kite, was the way in Nettle?",
        "For Red Kite, the way in was not Nettle.",
        "Red Kite has a program that is similar to Nettle.",
        "Tags: Red Kite, Nettle, espionage",
        "[4] Red Kite and the story of Nettle, a talk",
    ] {
        assert!(facts(text, &[USES_NETTLE]).is_empty(), "{text}");
    }
}

#[test]
fn an_alias_needs_a_sign_of_naming() {
    let link = [("Red Kite", "alias", "Blue Fox", 0.99)];
    assert!(facts("Red Kite and Blue Fox were busy in May.", &link).is_empty());
    assert_eq!(
        facts("What we call Red Kite is Blue Fox in other reports.", &link),
        ["Red Kite hasAlias Blue Fox"]
    );
}

#[test]
fn names_that_only_stand_together_need_a_surer_link() {
    let link = [("Red Kite", "uses", "Nettle", 0.75)];
    assert!(
        facts(
            "Our yearbook gives a page to Red Kite and two to Nettle.",
            &link
        )
        .is_empty()
    );
    assert_eq!(
        facts("With Red Kite, the victims all had Nettle.", &link),
        ["Red Kite hasAssociatedMalware Nettle"]
    );
}

#[test]
fn in_a_denial_the_wording_decides_alone() {
    let text = "Red Kite deployed Nettle but did not use Dusk.";
    assert_eq!(
        facts(text, &[("Red Kite", "uses", "Dusk", 0.99)]),
        ["Red Kite hasAssociatedMalware Nettle"]
    );
}

#[test]
fn the_models_silence_counts_only_where_it_could_have_seen() {
    let surest = |text: &str| weighed(text, &[])[0].1;
    let few = surest("Red Kite attacked Peru and Chile.");
    let many = surest("Red Kite attacked Peru, Chile, Kenya, Laos, Oman, Fiji, Mali and Nepal.");
    assert!(few < 0.85 && many > 0.9, "{few} {many}");
    // This model has learned no aliases.
    assert!(surest("Red Kite, also known as Blue Fox, is back.") > 0.9);
}

#[test]
fn an_alias_that_the_wording_gives_to_one_name_is_no_others() {
    let text = "We saw Dusk and Nettle (aka Ember).";
    assert_eq!(
        facts(
            text,
            &[
                ("Dusk", "alias", "Ember", 0.99),
                ("Nettle", "alias", "Ember", 0.99)
            ]
        ),
        ["Nettle hasAlias Ember"]
    );
}
