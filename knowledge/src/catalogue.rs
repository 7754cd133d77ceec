//! The catalogue: a snapshot of the names that imports and the analyst have given.

use quipu_engine::Graph;
use serde::{Deserialize, Serialize};

use crate::Ontology;
use crate::error::Result;

/// The known names, for extraction to look for. Reports add nothing to it.
///
/// A mention keeps its name as the report writes it: derivation decides what that means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalogue {
    /// Each spelling once for each entity that it is given to, under the labels whose names match
    /// loosely. Rejected names are left out.
    pub names: Vec<KnownName>,
    /// What entities that are named by an id are called. Several may share a title.
    pub titles: Vec<Title>,
    /// The names that the analyst says are no entities.
    pub rejected: Vec<RejectedName>,
}

/// One spelling of one entity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KnownName {
    /// As its source writes it, such as `Cozy Bear`.
    pub spelling: String,
    /// The entity's label.
    pub label: String,
    /// The entity's name, such as `APT29`.
    pub entity: String,
    /// What the spelling is to the entity.
    pub role: Role,
    /// The highest authority that gives it.
    pub authority: Authority,
}

/// What a name is to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A source lists the entity under it.
    Primary,
    /// Another name, which means this entity alone.
    Alias,
    /// A name that others have too, and that therefore means none of them.
    Shared,
}

/// Who gives a name, from the highest authority to the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Authority {
    /// The analyst, in a correction.
    Analyst,
    /// MITRE ATT&CK.
    Attack,
    /// Any other import.
    Import,
}

/// What a technique is called.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Title {
    /// Such as `PowerShell`.
    pub title: String,
    /// The entity's label, such as `Technique`.
    pub label: String,
    /// The entity's name, such as `T1059.001`.
    pub entity: String,
}

/// A name that the analyst rejected. Derivation ignores its mentions in any case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RejectedName {
    /// The name.
    pub name: String,
    /// The label that it was rejected under, or none for every label.
    pub label: Option<String>,
}

impl Catalogue {
    /// Reads the catalogue of a graph.
    pub fn read(_graph: &Graph, _ontology: &Ontology) -> Result<Self> {
        Ok(Self::default())
    }

    /// Whether no import has given it a name.
    pub fn is_empty(&self) -> bool {
        let is_imported = |name: &KnownName| name.authority != Authority::Analyst;
        self.titles.is_empty() && !self.names.iter().any(is_imported)
    }
}
