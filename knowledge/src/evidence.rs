//! What a source said, as it said it: the values that extraction and imports hand to derivation.

use jiff::Timestamp;
use jiff::civil::Date;
use quipu_engine::Value;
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

/// All the evidence from one release of a structured source, such as a STIX bundle or a MISP event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImportEvidence {
    /// What all releases of the source share, such as `attack:enterprise-attack` or a UUID.
    pub id: String,
    /// What people call it. Its facts list this name in `imports`.
    pub name: String,
    /// Where it was read from: a path or a URL.
    pub source: String,
    /// The SHA-256 of the bytes that were read, in lower-case hex.
    pub sha256: String,
    /// The format that it was read from, such as `STIX 2.1`.
    pub format: String,
    /// When this release was made. An older release never replaces a newer one.
    pub modified: Option<Timestamp>,
    /// The day of publication, for a source that is an account of events.
    pub published: Option<Date>,
    /// The marking of the whole source.
    pub tlp: Option<Tlp>,
    /// Whether it is MITRE ATT&CK, whose names come before those of other imports.
    pub is_attack: bool,
    /// What it lists. One label and name may occur several times.
    pub entities: Vec<ImportedEntity>,
    /// What it says of them.
    pub facts: Vec<ImportedFact>,
    /// The ids of the objects that it revokes, each with the time. Derivation does not read them.
    pub withdrawn: Vec<(String, Option<Timestamp>)>,
    /// Its relationships to objects that no import has yet, as its reader wrote them down.
    /// Derivation does not read them.
    pub pending: Vec<String>,
}

/// An entity as one import lists it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImportedEntity {
    /// An entity label of the ontology.
    pub label: String,
    /// Its primary name, in canonical form.
    pub name: String,
    /// Its other names. They count only for a label whose names match loosely.
    pub aliases: Vec<String>,
    /// What a technique is called, its name being its id.
    pub title: Option<String>,
    /// Its id in a public catalogue, such as `G0016`.
    pub external_id: Option<String>,
    /// Further properties for its node, such as `description`.
    pub properties: Vec<(String, Value)>,
    /// Its own marking, which also covers its facts. The import's applies too.
    pub tlp: Option<Tlp>,
    /// Its id in the source, such as a STIX id. Derivation does not read it.
    pub id: Option<String>,
    /// The time of this version of it. Derivation does not read it.
    pub modified: Option<Timestamp>,
}

/// One import's claim that two of its entities are related.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImportedFact {
    /// An index into the import's `entities`.
    pub subject: usize,
    /// A relation of the ontology, by its forward name.
    pub relation: String,
    /// An index into the import's `entities`.
    pub object: usize,
    /// From 0 to 1. None counts as 1.
    pub confidence: Option<f64>,
    /// When it was first seen. None counts as the import's day of publication.
    pub first_seen: Option<Date>,
    /// When it was last seen. None counts as `first_seen`.
    pub last_seen: Option<Date>,
    /// The source's words for it, which become the statement's `sentence`.
    pub description: Option<String>,
    /// Its own marking. Those of its ends and of the import apply too.
    pub tlp: Option<Tlp>,
    /// Its id in the source, such as a STIX id. Derivation does not read it.
    pub id: Option<String>,
    /// The time of this version of it. Derivation does not read it.
    pub modified: Option<Timestamp>,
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

impl Tlp {
    /// Every level, from the loosest to the strictest.
    pub const ALL: [Self; 5] = [
        Self::Clear,
        Self::Green,
        Self::Amber,
        Self::AmberStrict,
        Self::Red,
    ];

    /// Whether a marking keeps its source out of an export by default.
    pub(crate) fn restricts(marking: Option<Self>) -> bool {
        marking > Some(Self::Green)
    }

    /// The level as it is stored and printed, such as `AMBER+STRICT`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clear => "CLEAR",
            Self::Green => "GREEN",
            Self::Amber => "AMBER",
            Self::AmberStrict => "AMBER+STRICT",
            Self::Red => "RED",
        }
    }
}

impl std::fmt::Display for Tlp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads a level in any letter case, with or without `TLP:`. `WHITE` is `CLEAR`.
impl std::str::FromStr for Tlp {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let upper = text.trim().to_ascii_uppercase().replace(['-', '_'], "+");
        let name = match upper.strip_prefix("TLP:").unwrap_or(&upper).trim() {
            "WHITE" => "CLEAR",
            name => name,
        };
        let level = Self::ALL.into_iter().find(|level| level.name() == name);
        level.ok_or_else(|| crate::Error::UnknownMarking(text.to_owned()))
    }
}
