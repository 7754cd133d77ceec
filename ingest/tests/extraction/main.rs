//! Extraction through its public interface. A list of names stands in for the model.

mod archives;
mod catalogue;
mod entities;
mod links;
mod mutation;
mod observables;
mod pdf;
mod pipeline;
mod readers;
mod statements;

use quipu_ingest::{Document, Gazetteer, Report, Tag};
use quipu_knowledge::{Ontology, ReportEvidence};
use quipu_ml::Span;

/// A tagger that knows some spellings, with their labels.
struct Names<'a>(&'a [(&'a str, &'a str)]);

const NAMES: Names<'static> = Names(&[
    ("Red Kite", "ThreatActor"),
    ("Blue Fox", "ThreatActor"),
    ("Nettle", "Malware"),
    ("Dusk", "Malware"),
    ("Ember", "Malware"),
    ("Pliers", "Tool"),
    ("Operation Snow", "Campaign"),
]);

impl Tag for Names<'_> {
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error> {
        let spans_of = |sentence: &&str| {
            let spans = self.0.iter().flat_map(|&(name, label)| {
                sentence.match_indices(name).map(move |(start, _)| Span {
                    start,
                    end: start + name.len(),
                    label: label.into(),
                    confidence: 0.99,
                })
            });
            spans.collect()
        };
        Ok(sentences.iter().map(spans_of).collect())
    }
}

fn evidence_of(document: Document, tagger: &dyn Tag) -> ReportEvidence {
    guided_evidence_of(document, tagger, &Gazetteer::default())
}

/// The evidence of a document, checked for what must hold of all evidence.
fn guided_evidence_of(
    document: Document,
    tagger: &dyn Tag,
    gazetteer: &Gazetteer,
) -> ReportEvidence {
    let report = Report::new(document);
    let answers = tagger
        .read(&report.sentences_to_tag().collect::<Vec<_>>())
        .unwrap();
    let evidence = report.into_evidence("test".into(), "0".into(), &answers, gazetteer);
    assert!(evidence.entities.is_sorted_by_key(|mention| mention.start));
    for mention in &evidence.entities {
        assert!(
            evidence
                .text
                .get(mention.start..mention.end)
                .is_some_and(|spelling| !spelling.is_empty()),
            "{mention:?}"
        );
        assert!(
            !mention.name.is_empty() && (0.0..=1.0).contains(&mention.confidence),
            "{mention:?}"
        );
    }
    let is_mentioned = |label: &str, name: &str| {
        evidence
            .entities
            .iter()
            .any(|mention| mention.label == label && mention.name == name)
    };
    for fact in &evidence.triples {
        assert!(
            Ontology::threat().allows(&fact.subject_label, &fact.relation, &fact.object_label),
            "{fact:?}"
        );
        assert!(
            is_mentioned(&fact.subject_label, &fact.subject)
                && is_mentioned(&fact.object_label, &fact.object),
            "{fact:?}"
        );
        assert!(
            evidence.text.contains(&fact.sentence) && (0.0..=1.0).contains(&fact.confidence),
            "{fact:?}"
        );
    }
    evidence
}

fn evidence(text: &str) -> ReportEvidence {
    evidence_of(Document::from_text(text.into()), &NAMES)
}

/// Each mention as `Label name`.
fn mentions(evidence: &ReportEvidence) -> Vec<String> {
    evidence
        .entities
        .iter()
        .map(|mention| format!("{} {}", mention.label, mention.name))
        .collect()
}
