//! The parts of a STIX 2.0 or 2.1 bundle that an import reads, and the checks on them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::Value;

use super::EXTENSION;
use crate::exchange::json::or_default;

/// A bundle, or the envelope of a TAXII server.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bundle {
    pub id: String,
    pub objects: Vec<Checked>,
    /// No part of the standard, but some tools write it.
    pub object_marking_refs: Vec<String>,
}

/// An object that has what its type requires.
#[derive(Deserialize)]
#[serde(try_from = "Object")]
pub struct Checked(pub Object);

/// An object of any type. A field that custom types use in other ways is a `Value`.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a STIX object")]
pub struct Object {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub spec_version: Option<String>,
    pub modified: Option<Timestamp>,
    pub revoked: Option<bool>,
    pub x_mitre_deprecated: Option<bool>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub confidence: Value,
    #[serde(deserialize_with = "or_default")]
    pub aliases: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub x_mitre_aliases: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub x_opencti_aliases: Vec<String>,
    pub x_mitre_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub labels: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub external_references: Vec<Reference>,
    #[serde(deserialize_with = "or_default")]
    pub kill_chain_phases: Vec<Phase>,
    #[serde(deserialize_with = "or_default")]
    pub object_marking_refs: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub granular_markings: Vec<GranularMarking>,
    #[serde(deserialize_with = "or_default")]
    pub object_refs: Vec<String>,
    pub relationship_type: Option<String>,
    pub source_ref: Option<String>,
    pub target_ref: Option<String>,
    pub pattern: Option<String>,
    pub pattern_type: Option<String>,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub indicator_types: Vec<String>,
    pub identity_class: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub sectors: Vec<String>,
    pub country: Option<String>,
    pub region: Option<String>,
    pub city: Option<String>,
    pub value: Value,
    pub hashes: Option<BTreeMap<String, String>>,
    pub definition: Option<Box<Value>>,
    pub extensions: Option<Box<Value>>,
    /// The observables within STIX 2.0's `observed-data`.
    pub objects: Option<BTreeMap<String, Object>>,
    /// What Quipu's extension says, once the object has been checked.
    #[serde(skip)]
    pub own: Option<Box<Own>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub source_name: String,
    pub external_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub phase_name: String,
}

#[derive(Deserialize)]
pub struct GranularMarking {
    pub marking_ref: Option<String>,
}

/// Quipu's extension: an entity or a fact as the graph had it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Own {
    pub label: Option<String>,
    pub name: Option<String>,
    pub aliases: Vec<String>,
    pub relation: Option<String>,
    pub reversed: bool,
    pub confidence: Option<f64>,
    pub first_seen: Option<Date>,
    pub last_seen: Option<Date>,
}

impl TryFrom<Object> for Checked {
    type Error = String;

    fn try_from(mut object: Object) -> Result<Self, String> {
        let Object { kind, id, .. } = &object;
        if kind.is_empty() || id.is_empty() {
            let (known, missing) = if id.is_empty() {
                (kind, "id")
            } else {
                (id, "type")
            };
            return Err(format!("the object {known:?} has no `{missing}`"));
        }
        if !id
            .strip_prefix(kind)
            .is_some_and(|rest| rest.starts_with("--"))
        {
            return Err(format!(
                "the id {id:?} does not start with its type, `{kind}--`,"
            ));
        }
        let required: &[_] = match &**kind {
            _ if object.is_withdrawn() => &[],
            "relationship" => &[
                ("relationship_type", &object.relationship_type),
                ("source_ref", &object.source_ref),
                ("target_ref", &object.target_ref),
            ],
            "indicator" => &[("pattern", &object.pattern)],
            "intrusion-set" | "threat-actor" | "tool" | "campaign" | "attack-pattern"
            | "vulnerability" | "identity" => &[("name", &object.name)],
            _ => &[],
        };
        if let Some((missing, _)) = required.iter().find(|(_, value)| value.is_none()) {
            return Err(format!("the object {id:?} has no `{missing}`"));
        }
        let own = object
            .extensions
            .as_ref()
            .and_then(|all| all.get(EXTENSION));
        let own = own.map(Box::<Own>::deserialize).transpose();
        object.own = own.map_err(|error| format!("in the extension of {id:?}, {error}"))?;
        Ok(Self(object))
    }
}

impl Object {
    pub fn is_withdrawn(&self) -> bool {
        self.revoked == Some(true) || self.x_mitre_deprecated == Some(true)
    }

    /// Its id in any domain of ATT&CK.
    pub fn attack_id(&self) -> Option<&str> {
        let is_attack = |reference: &&Reference| {
            let source = reference.source_name.to_ascii_lowercase();
            source.starts_with("mitre") && source.contains("att")
        };
        let mut references = self.external_references.iter().filter(is_attack);
        references
            .find_map(|reference| reference.external_id.as_deref())
            .or(self.x_mitre_id.as_deref())
    }
}
