//! Galaxy clusters: names with their synonyms, origins and victims.

use serde::Deserialize;
use serde_json::Value;

use super::Code;
use crate::exchange::draft::Draft;
use crate::exchange::json::or_default;
use crate::exchange::links::Link;
use crate::exchange::names;
use crate::{ImportedEntity, ImportedFact, Tlp};

/// The label of the clusters of a galaxy, by how its type ends.
const GALAXIES: [(&str, &[&str]); 8] = [
    (
        "ThreatActor",
        &[
            "threat-actor",
            "intrusion-set",
            "activity-group",
            "ics-groups",
        ],
    ),
    ("Tool", &["mitre-tool", "attack-tool", "rmm-tool"]),
    (
        "Malware",
        &[
            "malware",
            "malpedia",
            "tool",
            "ransomware",
            "rat",
            "banker",
            "botnet",
            "stealer",
            "backdoor",
            "android",
            "exploit-kit",
            "cryptominers",
            "wiper",
            "ics-software",
        ],
    ),
    ("Campaign", &["campaign", "campaigns"]),
    ("Technique", &["attack-pattern"]),
    ("Target", &["sector"]),
    ("Location", &["country", "target-information", "region"]),
    ("Vulnerability", &["vulnerability"]),
];

/// The keys of a cluster's `meta` that state a fact: its relation, and the label of its object.
const FACTS: [(&str, &str, &str); 6] = [
    ("country", "originatesFrom", "Location"),
    ("cfr-suspected-state-sponsor", "originatesFrom", "Location"),
    ("cfr-suspected-victims", "targetsLocation", "Location"),
    ("suspected-victims", "targetsLocation", "Location"),
    ("cfr-target-category", "hasTargetedField", "Target"),
    ("targeted-sector", "hasTargetedField", "Target"),
];

/// What Malpedia adds to a name that it lists once for each platform.
const PLATFORMS: [&str; 12] = [
    "Windows",
    "ELF",
    "Android",
    "OS X",
    "iOS",
    "Python",
    "Powershell",
    "Javascript",
    "JAR",
    "PHP",
    "ASP",
    "VBS",
];

/// A file of `misp-galaxy/clusters`.
#[derive(Deserialize)]
pub struct Galaxy {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    uuid: Option<String>,
    #[serde(default)]
    version: Code,
    values: Vec<Cluster>,
}

#[derive(Default, Deserialize)]
pub(super) struct Cluster {
    pub value: String,
    pub uuid: Option<String>,
    description: Option<String>,
    /// A map, which PHP writes as a list if it is empty.
    #[serde(default)]
    meta: Value,
    #[serde(default, deserialize_with = "or_default")]
    related: Vec<Related>,
    #[serde(default)]
    revoked: Code,
    #[serde(default)]
    deleted: Code,
    #[serde(default)]
    distribution: Code,
    /// The organisation that made it, unless MISP ships it.
    #[serde(default)]
    orgc_id: Code,
}

#[derive(Deserialize)]
struct Related {
    #[serde(rename = "dest-uuid")]
    target: String,
    #[serde(rename = "type")]
    verb: String,
}

impl Galaxy {
    pub fn read(&self, draft: &mut Draft) {
        let evidence = &mut draft.evidence;
        evidence.format = crate::imports::GALAXY.into();
        evidence.id = format!(
            "galaxy:{}:{}",
            self.kind,
            self.uuid.as_deref().unwrap_or(&evidence.source)
        );
        evidence.name = format!("MISP galaxy {}", self.name.as_ref().unwrap_or(&self.kind));
        // A galaxy's releases have numbers and no dates. As seconds they keep their order.
        evidence.modified = self
            .version
            .number()
            .and_then(|n| jiff::Timestamp::from_second(n).ok());
        for cluster in &self.values {
            if cluster.read(&self.kind, None, draft).is_some()
                && let Some(from) = &cluster.uuid
            {
                draft
                    .links
                    .extend(cluster.related.iter().map(|related| Link {
                        from: from.clone(),
                        verb: related.verb.trim().to_owned(),
                        to: related.target.clone(),
                        is_whole: false,
                        fact: ImportedFact::default(),
                    }));
            }
        }
    }
}

impl Cluster {
    /// The cluster that a tag names.
    pub fn named(value: &str) -> Self {
        Self {
            value: value.to_owned(),
            ..Self::default()
        }
    }

    /// Adds its entity, and the facts in its `meta`.
    pub fn read(&self, galaxy: &str, tlp: Option<Tlp>, draft: &mut Draft) -> Option<usize> {
        let is_deprecated = self
            .meta("deprecated")
            .chain(self.meta("revoked"))
            .any(|flag| flag == "true");
        if self.revoked.is_set() || self.deleted.is_set() || is_deprecated {
            draft.leave_out(format!("revoked or deprecated cluster ({galaxy})"));
            return None;
        }
        let Some(label) = self.label(galaxy).or_else(|| draft.label(galaxy)) else {
            draft.leave_out(format!("cluster ({galaxy})"));
            return None;
        };
        // The clusters that MISP ships are public, though they come with distribution 0.
        let tlp = tlp.max(
            self.distribution
                .marking(&[])
                .filter(|_| self.orgc_id.is_set()),
        );
        let entity = draft.add_written(ImportedEntity {
            tlp,
            ..self.entity(label)
        })?;
        let percent = self
            .meta("attribution-confidence")
            .find_map(|text| text.parse::<u8>().ok());
        for (key, relation, label) in FACTS {
            let mut values = self.meta(key).filter(|value| !value.is_empty()).peekable();
            if values.peek().is_some()
                && draft
                    .relation(&draft.evidence.entities[entity].label, relation, label)
                    .is_none()
            {
                draft.leave_out(format!("cluster meta ({key})"));
                continue;
            }
            for value in values {
                let known = match label {
                    "Target" => names::known_sector(value),
                    _ => names::known_place(value),
                };
                let object = known.and_then(|name| draft.mention(label, name, tlp));
                let confidence = percent
                    .filter(|_| relation == "originatesFrom")
                    .map(|percent| f64::from(percent.min(100)) / 100.0);
                let fact = ImportedFact {
                    confidence,
                    ..Default::default()
                };
                if !object.is_some_and(|object| draft.state(entity, relation, object, fact)) {
                    draft.leave_out(format!("cluster meta ({key})"));
                }
            }
        }
        Some(entity)
    }

    fn meta(&self, key: &str) -> impl Iterator<Item = &str> {
        let value = &self.meta[key];
        let all = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().filter_map(Value::as_str).map(str::trim)
    }

    fn label(&self, galaxy: &str) -> Option<&'static str> {
        let ends_in = |kind: &&str| {
            galaxy
                .strip_suffix(kind)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('-'))
        };
        let (label, _) = GALAXIES
            .iter()
            .find(|(_, kinds)| kinds.iter().any(ends_in))?;
        // Most of the galaxy `tool` is malware.
        let is_tool = galaxy == "tool"
            && self
                .meta("type")
                .any(|kind| kind.to_ascii_lowercase().ends_with("tool"));
        Some(if is_tool { "Tool" } else { label })
    }

    fn entity(&self, label: &str) -> ImportedEntity {
        // The galaxies that mirror ATT&CK write `Turla - G0010`.
        let value = self.value.trim();
        let is_id =
            |id: &str| names::is_attack_id(id) || names::identified("Technique", id).is_some();
        let (name, id) = match value.rsplit_once(" - ") {
            Some((name, id)) if is_id(id) => (name, Some(id)),
            _ => (value, self.meta("external_id").find(|id| is_id(id))),
        };
        let known = match label {
            "Technique" => id,
            "Target" => names::known_sector(name),
            // The galaxy `region` writes `142 - Asia`.
            "Location" => self
                .meta("ISO")
                .chain(name.rsplit(" - ").next())
                .find_map(names::known_place)
                .or(self
                    .description
                    .as_deref()
                    .filter(|cased| cased.eq_ignore_ascii_case(name))),
            _ => name
                .strip_suffix(')')
                .and_then(|name| name.rsplit_once(" ("))
                .and_then(|(name, platform)| {
                    PLATFORMS
                        .iter()
                        .any(|known| known.eq_ignore_ascii_case(platform))
                        .then_some(name)
                }),
        };
        // A synonym of a part of a sector would draw other sectors into it.
        let synonyms = self
            .meta("synonyms")
            .filter(|_| !matches!(label, "Target" | "Location"));
        let description = self
            .description
            .as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty() && known.is_none());
        ImportedEntity {
            label: label.to_owned(),
            name: known.unwrap_or(name).to_owned(),
            aliases: synonyms.map(str::to_owned).collect(),
            title: id.filter(|_| label == "Technique").map(|_| name.to_owned()),
            external_id: id.filter(|id| names::is_attack_id(id)).map(str::to_owned),
            properties: description
                .map(|text| ("description".into(), text.into()))
                .into_iter()
                .collect(),
            id: self.uuid.clone(),
            ..Default::default()
        }
    }
}
