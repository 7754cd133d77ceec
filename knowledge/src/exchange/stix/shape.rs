//! Which STIX object an entity becomes, and under which id.

use std::borrow::Cow;
use std::fmt;

use uuid::{Uuid, uuid};

use super::TYPES;
use crate::access::Access;
use crate::exchange::error::Result;
use crate::exchange::names;
use crate::exchange::view::{Entity, Fact, View};

/// The standard's namespace for the ids of observables.
const OBSERVABLES: Uuid = uuid!("00abedb4-aa42-466c-9c01-fed23315a9b7");
/// Quipu's namespace for all other ids. It must never change.
const OTHERS: Uuid = uuid!("c7e2a9d4-3b61-4f08-a5d7-92e14c6b80f3");
/// The type of what has no other. Any object may be related to it, and every tool can read it.
pub const FALLBACK: &str = "identity";

#[derive(Clone, Copy)]
pub struct Id {
    pub kind: &'static str,
    uuid: Uuid,
}

impl Id {
    /// The id of anything but an observable, from what identifies it.
    pub fn of(kind: &'static str, parts: &[&[u8]]) -> Self {
        let name = [kind.as_bytes(), &parts.join(&0)].join(&0);
        Self {
            kind,
            uuid: Uuid::new_v5(&OTHERS, &name),
        }
    }

    pub fn of_entity(view: &View, entity: Entity) -> Result<Self> {
        let (labels, serial) = (entity.labels.join(";"), view.serial(entity)?);
        let known = TYPES
            .iter()
            .find(|(label, _)| *label == labels)
            .map(|(_, kind)| *kind);
        let kind = match known {
            Some(kind) if names::OBSERVABLES.contains(&&*labels) => {
                let value = value(&labels, entity.name).filter(|_| serial.is_none());
                // Two spellings of one URL cannot share its id.
                let is_taken = |value: &str| {
                    view.graph
                        .find_one(&labels, "name", value)
                        .map(|other| other.is_some_and(|other| view.entity_at(other).is_some()))
                };
                match value {
                    Some(value) if value == entity.name || !is_taken(&value)? => {
                        return Ok(Self::of_observable(kind, &value));
                    }
                    _ => FALLBACK,
                }
            }
            Some("location")
                if names::country_code(entity.name)
                    .or_else(|| names::region(entity.name))
                    .is_none() =>
            {
                FALLBACK
            }
            known => known.unwrap_or(FALLBACK),
        };
        let serial = serial.map(|serial| serial.to_string()).unwrap_or_default();
        Ok(Self::of(
            kind,
            &[labels.as_bytes(), entity.name.as_bytes(), serial.as_bytes()],
        ))
    }

    fn of_observable(kind: &'static str, value: &str) -> Self {
        let contributing = match names::hash_algorithm(value).filter(|_| kind == "file") {
            Some(algorithm) => serde_json::json!({"hashes": {algorithm: value}}),
            None => serde_json::json!({"value": value}),
        };
        Self {
            kind,
            uuid: Uuid::new_v5(&OBSERVABLES, contributing.to_string().as_bytes()),
        }
    }

    pub fn of_fact(fact: Fact, subject: Self, object: Self) -> Self {
        let twin = fact.twin.to_string();
        Self::of(
            "relationship",
            &[
                subject.uuid.as_bytes(),
                fact.relation.as_bytes(),
                object.uuid.as_bytes(),
                twin.as_bytes(),
            ],
        )
    }

    pub fn is_observable(self) -> bool {
        matches!(
            self.kind,
            "domain-name" | "ipv4-addr" | "ipv6-addr" | "url" | "email-addr" | "file"
        )
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}--{}", self.kind, self.uuid)
    }
}

impl serde::Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An observable's value, if STIX's schemas take it. They are stricter than the world is.
pub fn value<'a>(label: &str, name: &'a str) -> Option<Cow<'a, str>> {
    let is_host = |host: &str| {
        host.split('.').all(|part| {
            let is_reserved = part.get(2..4) == Some("--") && !part.starts_with("xn--");
            !part.contains('_') && !part.starts_with('-') && !part.ends_with('-') && !is_reserved
        })
    };
    names::identified(label, name).filter(|canonical| canonical == name)?;
    let is_valid = match label {
        "Domain" => is_host(name) && !name.contains(|c: char| c.is_uppercase()),
        "Email" => name.split_once('@').is_some_and(|(user, host)| {
            name.is_ascii()
                && !host.contains('_')
                && user
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
        }),
        "URL" => {
            let authority = name.split_once("://")?.1.split(['/', '?', '#']).next()?;
            let port = match authority.strip_prefix('[') {
                Some(rest) => {
                    rest.split_once(']')
                        .filter(|(address, _)| address.parse::<std::net::Ipv6Addr>().is_ok())?
                        .1
                }
                None if authority.contains(['[', ']']) => return None,
                None => &authority[authority.find(':').unwrap_or(authority.len())..],
            };
            let is_port = port.is_empty()
                || port
                    .strip_prefix(':')
                    .is_some_and(|port| port.bytes().all(|byte| byte.is_ascii_digit()));
            return is_port.then(|| names::strict_url(name).into());
        }
        _ => true,
    };
    is_valid.then_some(name.into())
}

/// STIX's word for a fact between two types, and whether it is said from the object.
pub fn verb(from: &str, relation: &str, to: &str) -> (&'static str, bool) {
    let is_attacker = matches!(from, "intrusion-set" | "campaign" | "malware");
    let verb = match (relation, to) {
        ("hasAssociatedCampaign", "campaign") if from == "intrusion-set" => {
            return ("attributed-to", true);
        }
        (
            "hasAssociatedMalware" | "usesMalware" | "usesTool" | "usesTechnique",
            "malware" | "tool" | "attack-pattern",
        ) if is_attacker => "uses",
        ("exploits", "vulnerability") if from == "malware" => "exploits",
        ("exploits", "vulnerability")
        | ("hasTargetedField" | "targetsLocation", "identity" | "location")
            if is_attacker =>
        {
            "targets"
        }
        ("originatesFrom", "location") if is_attacker => "originates-from",
        ("delivers", "malware" | "tool") if from == "malware" => "drops",
        ("indicates", "intrusion-set" | "campaign" | "malware" | "tool") if from == "indicator" => {
            "indicates"
        }
        _ => "related-to",
    };
    (verb, false)
}

#[cfg(test)]
mod tests {
    use super::Id;

    #[test]
    fn observables_get_the_ids_of_the_standard() {
        assert_eq!(
            Id::of_observable("domain-name", "example.com").to_string(),
            "domain-name--bedb4899-d24b-5401-bc86-8f6b4cc18ec7"
        );
        assert_eq!(
            Id::of_observable("file", "d41d8cd98f00b204e9800998ecf8427e").to_string(),
            "file--02fff920-f614-527c-81d1-6353633a6d21"
        );
    }
}
