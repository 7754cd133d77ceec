//! The ontology: which entities exist, how their names match, and which facts may link them.

mod extension;

use std::collections::HashSet;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::fold_name;

/// The entities and relations that a database allows, read from a TOML file.
///
/// ```
/// use quipu_knowledge::Ontology;
///
/// assert!(Ontology::threat().allows("Campaign", "usesMalware", "Malware"));
/// assert!(!Ontology::threat().allows("Malware", "usesMalware", "Campaign"));
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ontology {
    #[serde(default)]
    reports: bool,
    #[serde(default, rename = "entity")]
    entities: Vec<EntityType>,
    #[serde(default, rename = "relation")]
    relations: Vec<Relation>,
    #[serde(skip)]
    text: String,
}

/// One label of an ontology.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EntityType {
    /// The label of its nodes.
    pub label: String,
    /// What it stands for.
    #[serde(default)]
    pub description: String,
    /// The property that identifies a node.
    #[serde(default = "default_key")]
    pub key: String,
    /// When two names are the same.
    #[serde(default)]
    pub names: Matching,
    /// Labels of one kind exclude each other: a name gets only one of them.
    pub kind: Option<String>,
}

fn default_key() -> String {
    "name".to_owned()
}

/// When two names are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    /// When they are equal.
    #[default]
    Exact,
    /// When [`fold_name`] makes them equal. Reports vote on such a name's label.
    Loose,
}

/// One type of fact.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Relation {
    /// The type of its edges.
    pub name: String,
    /// What it stands for.
    #[serde(default)]
    pub description: String,
    /// The labels that it may start from.
    pub from: Vec<String>,
    /// The labels that it may lead to.
    pub to: Vec<String>,
    /// Whether both ends must have the same label.
    #[serde(default)]
    pub same_label: bool,
    /// Whether it reads the same in both directions.
    #[serde(default)]
    pub symmetric: bool,
    /// The name of the same edge read backwards.
    pub inverse: Option<String>,
    /// Other names of the same edge read forwards.
    #[serde(default)]
    pub synonyms: Vec<String>,
    verb: Option<String>,
}

impl Relation {
    /// Every allowed pair of labels, as (from, to).
    pub fn forms(&self) -> impl Iterator<Item = (&str, &str)> {
        self.from
            .iter()
            .flat_map(|from| self.to.iter().map(move |to| (from.as_str(), to.as_str())))
            .filter(|(from, to)| !self.same_label || from == to)
    }

    /// What it says, whatever the labels of its ends.
    pub fn verb(&self) -> &str {
        self.verb.as_deref().unwrap_or(&self.name)
    }

    /// Its own name, its inverse and its synonyms.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        let others = self.inverse.iter().chain(&self.synonyms);
        std::iter::once(&self.name).chain(others)
    }

    fn links(&self, from: &str, to: &str) -> bool {
        (!self.same_label || from == to)
            && self.from.iter().any(|label| label == from)
            && self.to.iter().any(|label| label == to)
    }
}

/// Why a text is no ontology.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OntologyError {
    /// It is not TOML of the right shape. The message gives the line.
    #[error("{0}")]
    Syntax(String),
    /// It defines no entity.
    #[error("the ontology has no [[entity]]")]
    Empty,
    /// It defines a label or a relation's name twice.
    #[error("`{0}` is defined twice")]
    Duplicate(String),
    /// It defines a name that the evidence uses.
    #[error("`{0}` is reserved for the evidence behind the facts")]
    Reserved(String),
    /// A relation refers to a label that is not defined.
    #[error("the relation `{relation}` refers to `{label}`, which is no [[entity]]")]
    UnknownLabel {
        /// The relation's name.
        relation: String,
        /// The missing label.
        label: String,
    },
    /// A relation allows no pair of labels, or is symmetric and allows one in one direction only.
    #[error(
        "the relation `{0}` needs labels in `from` and `to`, and the same in both if symmetric"
    )]
    BadEnds(String),
    /// An ontology for reports identifies an entity by something other than its name.
    #[error("with `reports = true`, the key of `{0}` must be `name`")]
    KeyIsNotName(String),
    /// An extension defines a label or a relation otherwise than the ontology does.
    #[error("the ontology defines `{0}` otherwise; an extension can only add to `from` and `to`")]
    Redefined(String),
}

impl Ontology {
    /// The built-in threat ontology.
    pub fn threat() -> &'static Ontology {
        static THREAT: LazyLock<Ontology> = LazyLock::new(|| {
            Ontology::parse(include_str!("../../threat-ontology.toml"))
                .expect("the built-in ontology is valid")
        });
        &THREAT
    }

    /// Reads the text of an ontology file.
    pub fn parse(text: &str) -> Result<Ontology, OntologyError> {
        let mut ontology = Self::parse_unchecked(text)?;
        ontology.validate()?;
        ontology.text = text.to_owned();
        Ok(ontology)
    }

    fn parse_unchecked(text: &str) -> Result<Ontology, OntologyError> {
        toml::from_str(text)
            .map_err(|error| OntologyError::Syntax(error.to_string().trim_end().to_owned()))
    }

    /// The text that it was read from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether a database with this ontology takes reports, and so keeps evidence.
    pub fn takes_reports(&self) -> bool {
        self.reports
    }

    /// Its labels, in the file's order.
    pub fn entities(&self) -> &[EntityType] {
        &self.entities
    }

    /// Its relations, in the file's order.
    pub fn relations(&self) -> &[Relation] {
        &self.relations
    }

    /// The entity type with this label.
    pub fn entity(&self, label: &str) -> Option<&EntityType> {
        self.entities.iter().find(|entity| entity.label == label)
    }

    /// The relation with this forward name.
    pub fn relation(&self, name: &str) -> Option<&Relation> {
        self.relations.iter().find(|relation| relation.name == name)
    }

    /// Whether `relation`, by its forward name, may lead from one label to the other.
    pub fn allows(&self, from: &str, relation: &str, to: &str) -> bool {
        self.relation(relation)
            .is_some_and(|relation| relation.links(from, to))
    }

    /// The relation that says of these labels what `stated` says: itself, or one with its verb.
    pub(crate) fn restate(&self, from: &str, stated: &str, to: &str) -> Option<&Relation> {
        let stated = self.relation(stated)?;
        std::iter::once(stated)
            .chain(&self.relations)
            .find(|relation| relation.verb() == stated.verb() && relation.links(from, to))
    }

    /// The label's kind; a label without one is a kind of its own.
    pub(crate) fn kind<'a>(&'a self, label: &'a str) -> &'a str {
        self.entity(label)
            .and_then(|entity| entity.kind.as_deref())
            .unwrap_or(label)
    }

    /// Whether two labels are of one kind.
    pub(crate) fn are_akin(&self, one: &str, other: &str) -> bool {
        one == other || self.kind(one) == self.kind(other)
    }

    pub(crate) fn is_loose(&self, label: &str) -> bool {
        label == crate::claim::ANY_LABEL
            || self
                .entity(label)
                .is_some_and(|entity| entity.names == Matching::Loose)
    }

    /// What all spellings of a name share. Loose labels share their keys, which is how they come
    /// to be voted on together. Only an exact key has a space, so the two sorts never meet.
    pub(crate) fn name_key(&self, label: &str, name: &str) -> String {
        self.is_loose(label)
            .then(|| fold_name(name))
            .filter(|folded| !folded.is_empty())
            .unwrap_or_else(|| format!("{label} {name}"))
    }

    pub(crate) fn is_exact_key(key: &str) -> bool {
        key.contains(' ')
    }

    fn validate(&self) -> Result<(), OntologyError> {
        if self.entities.is_empty() {
            return Err(OntologyError::Empty);
        }
        let labels = self.entities.iter().map(|entity| &entity.label);
        self.validate_names(labels, &crate::layout::LABELS)?;
        let types = self.relations.iter().flat_map(Relation::names);
        self.validate_names(types, &crate::layout::TYPES)?;

        if self.reports
            && let Some(entity) = self.entities.iter().find(|entity| entity.key != "name")
        {
            return Err(OntologyError::KeyIsNotName(entity.label.clone()));
        }
        for relation in &self.relations {
            let mut ends = relation.from.iter().chain(&relation.to);
            if let Some(label) = ends.find(|label| self.entity(label).is_none()) {
                return Err(OntologyError::UnknownLabel {
                    relation: relation.name.clone(),
                    label: label.clone(),
                });
            }
            let one_way = relation.forms().any(|(from, to)| !relation.links(to, from));
            if relation.forms().next().is_none() || (relation.symmetric && one_way) {
                return Err(OntologyError::BadEnds(relation.name.clone()));
            }
        }
        Ok(())
    }

    fn validate_names<'a>(
        &self,
        names: impl Iterator<Item = &'a String>,
        reserved: &[&str],
    ) -> Result<(), OntologyError> {
        let mut seen = HashSet::new();
        for name in names {
            if self.reports && reserved.contains(&name.as_str()) {
                return Err(OntologyError::Reserved(name.clone()));
            }
            if !seen.insert(name) {
                return Err(OntologyError::Duplicate(name.clone()));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_links_only_equal_labels() {
        let threat = Ontology::threat();
        assert!(threat.allows("Malware", "hasAlias", "Malware"));
        assert!(!threat.allows("ThreatActor", "hasAlias", "Malware"));
    }

    #[test]
    fn a_statement_follows_its_verb_to_other_labels() {
        let restated = |from, stated, to| {
            Ontology::threat()
                .restate(from, stated, to)
                .map(|relation| relation.name.as_str())
        };
        assert_eq!(
            restated("ThreatActor", "hasAssociatedMalware", "Tool"),
            Some("usesTool")
        );
        assert_eq!(
            restated("Campaign", "usesTool", "Malware"),
            Some("usesMalware")
        );
        assert_eq!(restated("Malware", "hasAssociatedMalware", "Malware"), None);
    }

    #[test]
    fn a_faulty_file_is_refused_with_its_cause() {
        let person = "[[entity]]\nlabel = 'Person'\n";
        let knows = "[[relation]]\nname = 'knows'\nfrom = ['Person']\n";
        for (text, cause) in [
            (String::new(), "no [[entity]]"),
            (format!("{person}lable = 'x'"), "line 3"),
            (format!("{person}{person}"), "`Person` is defined twice"),
            (format!("{person}{knows}to = ['Pet']"), "refers to `Pet`"),
            (format!("{person}{knows}to = []"), "needs labels"),
            (
                format!("{person}{knows}to = ['Person']\ninverse = 'knows'"),
                "twice",
            ),
            (
                format!("reports = true\n{person}key = 'id'"),
                "must be `name`",
            ),
            (
                "reports = true\n[[entity]]\nlabel = 'Report'".to_owned(),
                "reserved",
            ),
        ] {
            let error = Ontology::parse(&text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
