//! What a report said, as it said it: the value that extraction hands to derivation.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// All the evidence from one report. Its JSON form is a line of `quipu extract`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportEvidence {
    /// Where the report was read from: a path, or a path and a line number.
    pub source: String,
    /// The SHA-256 of the source's bytes, in lower-case hex. It identifies the report.
    pub sha256: String,
    /// The report's title, where it has one.
    pub title: Option<String>,
    /// The day of publication, where the report shows one.
    pub published: Option<Date>,
    /// The report's sharing marking, where it has one.
    pub tlp: Option<Tlp>,
    /// The cleaned text, which mentions point into.
    pub text: String,
    /// Every mention, in text order.
    pub entities: Vec<Mention>,
    /// Every statement, in text order.
    pub triples: Vec<Statement>,
}

/// One place where a report names an entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    /// The first byte of the spelling in the report's text.
    pub start: usize,
    /// The byte after its last.
    pub end: usize,
    /// An entity label of the ontology.
    pub label: String,
    /// The canonical form of the spelling.
    pub name: String,
    /// From 0 to 1.
    pub confidence: f64,
}

/// One sentence's claim that two mentioned entities are related.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The `name` of a mention in the same report.
    pub subject: String,
    /// That mention's label.
    pub subject_label: String,
    /// A relation of the ontology, by its forward name.
    pub relation: String,
    /// The `name` of a mention in the same report.
    pub object: String,
    /// That mention's label.
    pub object_label: String,
    /// From 0 to 1.
    pub confidence: f64,
    /// The sentence that states it, as the report's text has it.
    pub sentence: String,
    /// The sentence's page, from 1, in a format that has pages.
    pub page: Option<u32>,
}

/// A Traffic Light Protocol marking, from the loosest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Tlp {
    /// No limit on sharing; `WHITE` in TLP 1.0.
    Clear,
    /// Within the recipient's community.
    Green,
    /// Within the recipient's organisation and its clients.
    Amber,
    /// Within the recipient's organisation.
    #[serde(rename = "AMBER+STRICT")]
    AmberStrict,
    /// For the recipient alone.
    Red,
}
