//! The TLP level of each object of a bundle.

use std::collections::HashMap;

use serde_json::Value;

use super::MARKINGS;
use super::bundle::Object;
use crate::Tlp;

/// MITRE's copyright notice, which excerpts of ATT&CK cite without defining.
const ATTACK_COPYRIGHT: &str = "marking-definition--fa42a846-8d90-4e51-bc29-71d5b4802168";

pub(super) struct Levels<'a> {
    /// By the id of a marking. One that is no TLP level has none.
    defined: HashMap<&'a str, Option<Tlp>>,
    /// By the id of an object: the strictest marking of the reports and groupings that hold it.
    inherited: HashMap<&'a str, Tlp>,
}

impl<'a> Levels<'a> {
    pub fn new(objects: &[&'a Object]) -> Self {
        let definitions = objects
            .iter()
            .filter(|object| object.kind == "marking-definition");
        let defined = definitions.map(|object| (&*object.id, level_defined_by(object)));
        let standard = MARKINGS.iter().map(|&(level, id)| (id, Some(level)));
        let mut levels = Self {
            defined: defined
                .chain(standard)
                .chain([(ATTACK_COPYRIGHT, None)])
                .collect(),
            inherited: HashMap::new(),
        };
        for container in objects {
            if matches!(&*container.kind, "report" | "grouping" | "observed-data")
                && let Some(level) = levels.own(container)
            {
                for id in &container.object_refs {
                    let strictest = levels.inherited.entry(id).or_insert(level);
                    *strictest = level.max(*strictest);
                }
            }
        }
        levels
    }

    /// An object's own marking, or without one that of what holds it.
    pub fn of(&self, object: &Object) -> Option<Tlp> {
        self.own(object)
            .or_else(|| self.inherited.get(&*object.id).copied())
    }

    /// A marking that is not defined may be any level, so it counts as AMBER.
    pub fn of_marking(&self, id: &str) -> Option<Tlp> {
        self.defined.get(id).copied().unwrap_or(Some(Tlp::Amber))
    }

    /// A marking of one property covers the whole object.
    fn own(&self, object: &Object) -> Option<Tlp> {
        let granular = object
            .granular_markings
            .iter()
            .filter_map(|marking| marking.marking_ref.as_ref());
        let marked = object
            .object_marking_refs
            .iter()
            .chain(granular)
            .map(|id| self.of_marking(id));
        marked
            .chain(object.labels.iter().map(|label| Tlp::of_tag(label)))
            .max()
            .flatten()
    }
}

fn level_defined_by(marking: &Object) -> Option<Tlp> {
    let extensions = marking.extensions.as_deref().and_then(Value::as_object);
    let parts = extensions
        .into_iter()
        .flat_map(|all| all.values())
        .chain(marking.definition.as_deref());
    let levels = parts.flat_map(|part| {
        let text = |key| part.get(key).and_then(Value::as_str);
        let level = |key| text(key).and_then(Tlp::of_word);
        [
            level("tlp"),
            level("tlp_2_0"),
            text("statement").and_then(level_within),
        ]
    });
    levels
        .chain([marking.name.as_deref().and_then(Tlp::of_tag)])
        .max()
        .flatten()
}

/// The strictest level that a statement names.
fn level_within(statement: &str) -> Option<Tlp> {
    let lower = statement.to_ascii_lowercase();
    let after = lower.split("tlp").skip(1);
    after.filter_map(Tlp::of_word).max()
}
