//! The names that a database knows, and its schema and indexes resolved to those names.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::{Direction, IndexDef, Schema};

/// An interned node label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(pub u32);

/// An interned relationship type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub u32);

/// An interned property key, shared by nodes and edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyId(pub u32);

impl KeyId {
    /// `name`, which every database knows and indexes.
    pub const NAME: Self = Self(0);
}

/// How a relationship name reads the stored edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    /// As stored: the type's own name or a synonym.
    Forward,
    /// Backwards: an inverse name.
    Inverse,
    /// Either way round: a symmetric type.
    Symmetric,
}

impl Reading {
    /// The stored directions to follow for a step in `direction` under this name.
    pub fn directions(self, direction: Direction) -> &'static [Direction] {
        match (self, direction) {
            (Self::Symmetric, _) => &Direction::BOTH,
            (Self::Forward, Direction::Out) | (Self::Inverse, Direction::In) => &[Direction::Out],
            _ => &[Direction::In],
        }
    }
}

/// The three name spaces, numbered as in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Label = 0,
    Type = 1,
    Key = 2,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Label, Self::Type, Self::Key];
}

/// What the user has declared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definitions {
    pub schema: Option<Schema>,
    pub indexes: Vec<IndexDef>,
}

impl Definitions {
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// Keys whose values no two nodes of a label may share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unique {
    pub label: LabelId,
    pub keys: Vec<KeyId>,
    /// Whether every node of the label must have the keys.
    pub required: bool,
}

#[derive(Clone, Debug, Default)]
struct Names {
    names: Vec<String>,
    ids: FxHashMap<String, u32>,
}

/// Names, schema and indexes. Once committed, a name keeps its id for good.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    spaces: [Names; 3],
    definitions: Definitions,
    rules: Rules,
}

/// The definitions in terms of ids.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    readings: FxHashMap<String, (TypeId, Reading)>,
    provenance: Vec<LabelId>,
    indexed: FxHashSet<KeyId>,
    pub labels: FxHashSet<LabelId>,
    pub pairs: FxHashMap<TypeId, Vec<(LabelId, LabelId)>>,
    pub unique: Vec<Unique>,
}

impl Catalog {
    pub(crate) fn new(names: &[Vec<String>; 3], definitions: Definitions) -> Self {
        let mut catalog = Self::default();
        catalog.intern(Space::Key, "name");
        for (space, names) in Space::ALL.into_iter().zip(names) {
            for name in names {
                catalog.intern(space, name);
            }
        }
        catalog.define(definitions);
        catalog
    }

    /// The schema, if the database has one.
    pub fn schema(&self) -> Option<&Schema> {
        self.definitions.schema.as_ref()
    }

    /// The indexes and constraints that were asked for.
    pub fn indexes(&self) -> &[IndexDef] {
        &self.definitions.indexes
    }

    /// Whether nodes are indexed by this key on disk. An index serves every label.
    pub fn is_indexed(&self, key: KeyId) -> bool {
        key == KeyId::NAME || self.rules.indexed.contains(&key)
    }

    /// The id of a label that is in the schema or has been used.
    pub fn label(&self, name: &str) -> Option<LabelId> {
        self.find(Space::Label, name).map(LabelId)
    }

    /// The stored type behind a name, inverse or synonym, and how that name reads it.
    pub fn edge_type(&self, name: &str) -> Option<(TypeId, Reading)> {
        let declared = self.rules.readings.get(name).copied();
        declared.or_else(|| Some((TypeId(self.find(Space::Type, name)?), Reading::Forward)))
    }

    /// The id of a property key that has been used.
    pub fn key(&self, name: &str) -> Option<KeyId> {
        self.find(Space::Key, name).map(KeyId)
    }

    /// The name of a label of this catalog.
    pub fn label_name(&self, label: LabelId) -> &str {
        &self.names(Space::Label)[label.0 as usize]
    }

    /// The stored name of a type of this catalog.
    pub fn type_name(&self, edge_type: TypeId) -> &str {
        &self.names(Space::Type)[edge_type.0 as usize]
    }

    /// The name of a key of this catalog.
    pub fn key_name(&self, key: KeyId) -> &str {
        &self.names(Space::Key)[key.0 as usize]
    }

    /// Every label, including those that no node has now.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = LabelId> + use<> {
        (0..self.names(Space::Label).len() as u32).map(LabelId)
    }

    /// Every stored type, including those that no edge has now.
    pub fn types(&self) -> impl ExactSizeIterator<Item = TypeId> + use<> {
        (0..self.names(Space::Type).len() as u32).map(TypeId)
    }

    /// Every key, including those that nothing has now.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = KeyId> + use<> {
        (0..self.names(Space::Key).len() as u32).map(KeyId)
    }

    /// The labels that the schema marks as provenance.
    pub fn provenance_labels(&self) -> &[LabelId] {
        &self.rules.provenance
    }

    pub(crate) fn names(&self, space: Space) -> &[String] {
        &self.spaces[space as usize].names
    }

    pub(crate) fn find(&self, space: Space, name: &str) -> Option<u32> {
        self.spaces[space as usize].ids.get(name).copied()
    }

    pub(crate) fn intern(&mut self, space: Space, name: &str) -> u32 {
        self.find(space, name).unwrap_or_else(|| {
            let Names { names, ids } = &mut self.spaces[space as usize];
            let id = names.len() as u32;
            names.push(name.to_owned());
            ids.insert(name.to_owned(), id);
            id
        })
    }

    pub(crate) fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Replaces the definitions. The log relies on the order in which this interns their names.
    pub(crate) fn define(&mut self, definitions: Definitions) {
        let mut rules = Rules::default();
        for definition in definitions.schema.iter().flat_map(|schema| &schema.labels) {
            let label = LabelId(self.intern(Space::Label, &definition.name));
            rules.labels.insert(label);
            if definition.provenance {
                rules.provenance.push(label);
            }
            if let Some(key) = &definition.key {
                let key = KeyId(self.intern(Space::Key, key));
                rules.indexed.insert(key);
                rules.unique.push(Unique {
                    label,
                    keys: vec![key],
                    required: true,
                });
            }
        }
        for definition in definitions.schema.iter().flat_map(|schema| &schema.types) {
            let id = TypeId(self.intern(Space::Type, &definition.name));
            for name in definition.names() {
                let reading = if definition.symmetric {
                    Reading::Symmetric
                } else if definition.inverses.iter().any(|inverse| inverse == name) {
                    Reading::Inverse
                } else {
                    Reading::Forward
                };
                rules.readings.insert(name.to_owned(), (id, reading));
            }
            let pairs = rules.pairs.entry(id).or_default();
            for (from, to) in &definition.pairs {
                let [from, to] = [from, to].map(|name| LabelId(self.intern(Space::Label, name)));
                pairs.push((from, to));
                if definition.symmetric && from != to {
                    pairs.push((to, from));
                }
            }
        }
        for index in &definitions.indexes {
            let label = LabelId(self.intern(Space::Label, &index.label));
            let keys: Vec<_> = index
                .keys
                .iter()
                .map(|key| KeyId(self.intern(Space::Key, key)))
                .collect();
            rules.indexed.extend(&keys);
            if index.unique {
                rules.unique.push(Unique {
                    label,
                    keys,
                    required: false,
                });
            }
        }
        self.rules = rules;
        self.definitions = definitions;
    }
}
