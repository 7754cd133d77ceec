//! The schema, as data: which labels exist and which edges may join them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a database accepts. A database without one takes any graph.
///
/// Every node needs at least one label, and all its labels must be listed. An edge needs a listed
/// type with a pair that matches one label of each end. Properties are free, apart from keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schema {
    /// The node labels.
    pub labels: Vec<LabelDef>,
    /// The relationship types.
    pub types: Vec<TypeDef>,
    /// Text that the engine stores for the caller and never reads.
    pub metadata: String,
}

/// One node label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabelDef {
    /// The label.
    pub name: String,
    /// A property that every such node has, and no two share. It is indexed.
    pub key: Option<String>,
    /// Whether these nodes record where facts came from. Algorithms leave them out unless asked,
    /// and [`Transaction::guard_provenance`](crate::Transaction::guard_provenance) protects them.
    pub provenance: bool,
}

/// One relationship type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TypeDef {
    /// The name under which edges are stored.
    pub name: String,
    /// The allowed (from label, to label).
    pub pairs: Vec<(String, String)>,
    /// Names for the same edge read backwards.
    pub inverses: Vec<String>,
    /// Other names for the same edge read forwards.
    pub synonyms: Vec<String>,
    /// Whether the edge means the same in both directions.
    pub symmetric: bool,
}

impl Schema {
    /// The definition of a label.
    pub fn label(&self, name: &str) -> Option<&LabelDef> {
        self.labels.iter().find(|label| label.name == name)
    }

    /// The definition of the type that has this name, inverse or synonym.
    pub fn edge_type(&self, name: &str) -> Option<&TypeDef> {
        self.types
            .iter()
            .find(|definition| definition.names().any(|known| known == name))
    }

    /// Checks that no name is empty or used twice, and that every pair names listed labels.
    pub fn validate(&self) -> Result<()> {
        distinct("label", self.labels.iter().map(|label| label.name.as_str()))?;
        distinct(
            "relationship type",
            self.types.iter().flat_map(TypeDef::names),
        )?;
        for definition in &self.types {
            let mut ends = definition.pairs.iter().flat_map(|(from, to)| [from, to]);
            if let Some(unknown) = ends.find(|end| self.label(end).is_none()) {
                let name = &definition.name;
                return Err(Error::Schema(format!(
                    "{name} joins the unknown label {unknown}"
                )));
            }
        }
        Ok(())
    }
}

impl TypeDef {
    /// The stored name, then the synonyms and inverses.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name]
            .into_iter()
            .chain(&self.synonyms)
            .chain(&self.inverses)
            .map(String::as_str)
    }
}

fn distinct<'a>(kind: &str, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        if name.is_empty() {
            return Err(Error::Schema(format!(
                "the schema has a {kind} with no name"
            )));
        }
        if !seen.insert(name) {
            return Err(Error::Schema(format!(
                "the schema defines the {kind} {name} twice"
            )));
        }
    }
    Ok(())
}

/// A secondary index or, if `unique`, a uniqueness constraint, on nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexDef {
    /// Its name, unique in the database.
    pub name: String,
    /// The label that it covers.
    pub label: String,
    /// Its properties, at least one.
    pub keys: Vec<String>,
    /// Whether two nodes that have all the properties must differ in one.
    pub unique: bool,
}
