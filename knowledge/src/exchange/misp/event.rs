//! Events: attributes, and what the event's galaxies say that they indicate.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Deserialize;

use super::galaxy::Cluster;
use super::{Code, Tag};
use crate::exchange::draft::Draft;
use crate::exchange::json::or_default;
use crate::exchange::names;
use crate::{ImportEvidence, ImportedFact, Tlp, fold_name};

/// The confidence that an attribute indicates each of several things that its event names.
const ONE_OF_SEVERAL: f64 = 0.5;

/// An event, bare or in any of the wrappers of MISP's API.
#[derive(Deserialize)]
#[serde(try_from = "Event")]
pub struct Events(pub Vec<Event>);

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a MISP event")]
pub struct Event {
    response: Option<Vec<Events>>,
    #[serde(rename = "Event")]
    inner: Option<Box<Event>>,
    uuid: Option<String>,
    info: Option<String>,
    date: Option<Date>,
    timestamp: Code,
    distribution: Code,
    #[serde(rename = "Tag", deserialize_with = "or_default")]
    tags: Vec<Tag>,
    #[serde(rename = "Galaxy", deserialize_with = "or_default")]
    galaxies: Vec<Galaxy>,
    #[serde(rename = "Attribute", deserialize_with = "or_default")]
    attributes: Vec<Attribute>,
    #[serde(rename = "Object", deserialize_with = "or_default")]
    objects: Vec<Object>,
    #[serde(rename = "EventReport", deserialize_with = "or_default")]
    reports: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Galaxy {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default, rename = "GalaxyCluster")]
    clusters: Vec<Cluster>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    comment: Option<String>,
    deleted: Code,
    distribution: Code,
    #[serde(rename = "Tag", deserialize_with = "or_default")]
    tags: Vec<Tag>,
    #[serde(rename = "Attribute", deserialize_with = "or_default")]
    attributes: Vec<Attribute>,
    #[serde(rename = "ObjectReference", deserialize_with = "or_default")]
    references: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a MISP attribute")]
struct Attribute {
    #[serde(rename = "type")]
    kind: String,
    /// Text, but PyMISP writes a port or a size as a number.
    value: serde_json::Value,
    comment: Option<String>,
    #[serde(default)]
    to_ids: Code,
    #[serde(default)]
    deleted: Code,
    #[serde(default)]
    distribution: Code,
    #[serde(default, rename = "Tag", deserialize_with = "or_default")]
    tags: Vec<Tag>,
    #[serde(default, rename = "Galaxy", deserialize_with = "or_default")]
    galaxies: Vec<Galaxy>,
}

impl TryFrom<Event> for Events {
    type Error = &'static str;

    fn try_from(event: Event) -> Result<Self, Self::Error> {
        match event {
            Event {
                response: Some(all),
                ..
            } => Ok(Self(all.into_iter().flat_map(|some| some.0).collect())),
            Event {
                inner: Some(inner), ..
            } => Self::try_from(*inner),
            Event {
                info: None,
                uuid: None,
                ..
            } => Err("the event has neither `info` nor `uuid`"),
            event => Ok(Self(vec![event])),
        }
    }
}

impl Event {
    /// Gives an import the event's identity, dates and marking.
    fn describe(&self, evidence: &mut ImportEvidence) {
        let info = self
            .info
            .as_deref()
            .map(str::trim)
            .filter(|info| !info.is_empty());
        evidence.format = "MISP event".into();
        evidence.id = match &self.uuid {
            Some(uuid) => format!("event:{uuid}"),
            None => format!("event:{}:{}", evidence.source, info.unwrap_or_default()),
        };
        evidence.name = info.unwrap_or(&evidence.name).to_owned();
        evidence.published = self.date;
        evidence.modified = self
            .timestamp
            .number()
            .and_then(|second| Timestamp::from_second(second).ok());
        evidence.tlp = self.distribution.marking(&self.tags);
    }

    pub fn read(&self, draft: &mut Draft) {
        self.describe(&mut draft.evidence);
        let mut named = clusters(&self.galaxies, &self.tags, None, draft);
        let loose = self.attributes.iter().map(|attribute| (attribute, None));
        let grouped = self.objects.iter().flat_map(|object| {
            object
                .attributes
                .iter()
                .map(move |attribute| (attribute, Some(object)))
        });
        let mut indicators = Vec::new();
        for (attribute, object) in loose.chain(grouped) {
            if attribute.deleted.is_set() || object.is_some_and(|object| object.deleted.is_set()) {
                draft.leave_out("deleted attribute");
                continue;
            }
            let tlp = attribute.distribution.marking(&attribute.tags);
            let tlp = tlp.max(object.and_then(|object| object.distribution.marking(&object.tags)));
            let values = attribute.values();
            if values.is_empty() {
                draft.leave_out(format!("attribute ({})", attribute.kind));
            }
            let own = clusters(&attribute.galaxies, &attribute.tags, tlp, draft);
            let comments = [
                attribute.comment.as_deref(),
                object.and_then(|object| object.comment.as_deref()),
            ];
            let comment = comments
                .into_iter()
                .flatten()
                .find(|comment| !comment.trim().is_empty());
            for (label, name) in values {
                match draft.mention(label, &name, tlp) {
                    Some(entity) if !names::OBSERVABLES.contains(&label) => named.push(entity),
                    Some(entity) if attribute.to_ids.is_set() => {
                        indicators.push((entity, own.clone(), comment))
                    }
                    _ => {}
                }
            }
        }
        let suspects = Suspects::among(named, draft);
        for (entity, own, comment) in indicators {
            let own = Suspects::among(own, draft);
            let mut is_stated = false;
            for (object, confidence) in own.or(&suspects, comment.unwrap_or_default()) {
                let description = comment.map(str::to_owned);
                let fact = ImportedFact {
                    confidence,
                    description,
                    ..Default::default()
                };
                is_stated |= draft.state(entity, "indicates", object, fact);
            }
            if !is_stated {
                draft.leave_out("to_ids flag with no actor, campaign or malware to indicate");
            }
        }
        self.objects
            .iter()
            .flat_map(|object| &object.references)
            .for_each(|_| draft.leave_out("object reference"));
        self.reports
            .iter()
            .for_each(|_| draft.leave_out("event report"));
    }
}

/// Adds the clusters that are attached, and those that only a tag names.
fn clusters(galaxies: &[Galaxy], tags: &[Tag], tlp: Option<Tlp>, draft: &mut Draft) -> Vec<usize> {
    let mut found = Vec::new();
    let mut attached = std::collections::HashSet::new();
    for galaxy in galaxies {
        for cluster in &galaxy.clusters {
            found.extend(cluster.read(&galaxy.kind, tlp, draft));
            attached.insert((&*galaxy.kind, &*cluster.value));
            attached.extend(cluster.uuid.as_deref().map(|uuid| (&*galaxy.kind, uuid)));
        }
    }
    for tag in tags {
        if let Some((galaxy, value)) = tag
            .name()
            .strip_prefix("misp-galaxy:")
            .and_then(|rest| rest.split_once('='))
            && attached.insert((galaxy, value.trim_matches('"')))
        {
            found.extend(Cluster::named(value.trim_matches('"')).read(galaxy, tlp, draft));
        }
    }
    // An event keeps the titles of its day, which ATT&CK has since given to other ids.
    found
        .iter()
        .for_each(|&entity| draft.evidence.entities[entity].title = None);
    found
}

/// The actors, campaigns and malware that an event or an attribute names.
struct Suspects([Vec<Suspect>; 3]);

struct Suspect {
    entity: usize,
    /// Its name and its aliases, folded.
    names: Vec<String>,
}

impl Suspects {
    /// An event that names more than this many of one label is a digest, and about none of them.
    const MAX: usize = 100;

    fn among(entities: Vec<usize>, draft: &Draft) -> Self {
        Self(["ThreatActor", "Campaign", "Malware"].map(|label| {
            let mut suspects: Vec<Suspect> = Vec::new();
            for &entity in &entities {
                let listed = &draft.evidence.entities[entity];
                let names: Vec<_> = [&listed.name]
                    .into_iter()
                    .chain(&listed.aliases)
                    .map(|name| fold_name(name))
                    .collect();
                if listed.label == label && !suspects.iter().any(|other| other.names[0] == names[0])
                {
                    suspects.push(Suspect { entity, names });
                }
                if suspects.len() > Self::MAX {
                    return Vec::new();
                }
            }
            suspects
        }))
    }

    /// What an attribute with these suspects indicates, in an event with others.
    fn or(&self, event: &Self, comment: &str) -> Vec<(usize, Option<f64>)> {
        let words: Vec<_> = comment
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let phrases = (1..=3).flat_map(|length| words.windows(length));
        let phrases: std::collections::HashSet<_> =
            phrases.map(|words| fold_name(&words.join(" "))).collect();
        let (mut sure, mut possible) = (Vec::new(), [Vec::new(), Vec::new(), Vec::new()]);
        for ((own, all), possible) in self.0.iter().zip(&event.0).zip(&mut possible) {
            let commented = all
                .iter()
                .filter(|suspect| suspect.names.iter().any(|name| phrases.contains(name)));
            let chosen: Vec<_> = match (&own[..], &all[..]) {
                ([], [_]) => all.iter().collect(),
                ([], _) => commented.collect(),
                _ => own.iter().collect(),
            };
            if chosen.is_empty() {
                possible.extend(
                    all.iter()
                        .map(|suspect| (suspect.entity, Some(ONE_OF_SEVERAL))),
                );
            }
            sure.extend(chosen.iter().map(|suspect| (suspect.entity, None)));
        }
        // Several actors are mostly one actor in several galaxies. Several malware are not.
        let [actors, campaigns, malware] = possible;
        sure.extend(actors);
        if sure.is_empty() {
            [campaigns, malware].concat()
        } else {
            sure
        }
    }
}

impl Attribute {
    /// The labels and names of the entities in its value, which may be two joined by `|`.
    fn values(&self) -> Vec<(&'static str, String)> {
        let value = self.value.as_str().unwrap_or_default();
        let parts = match self.kind.split_once('|').zip(value.rsplit_once('|')) {
            Some(((first, second), (left, right))) => vec![(first, left), (second, right)],
            None => vec![(&*self.kind, value)],
        };
        let entity = |(kind, value): (&str, &str)| match kind {
            "md5"
            | "sha1"
            | "sha256"
            | "sha512"
            | "domain"
            | "hostname"
            | "ip"
            | "ip-src"
            | "ip-dst"
            | "email"
            | "email-src"
            | "email-reply-to"
            | "whois-registrant-email" => names::observable(value),
            "url" | "uri" => names::web_address(value),
            "malware-sample" => {
                names::observable(value.rsplit('|').next()?).filter(|(label, _)| *label == "Hash")
            }
            "vulnerability" => Some(("Vulnerability", value.to_owned())),
            "threat-actor" => Some(("ThreatActor", value.to_owned())),
            "campaign-name" => Some(("Campaign", value.to_owned())),
            "target-org" => Some(("Target", value.to_owned())),
            "target-location" => Some(("Location", value.to_owned())),
            _ => None,
        };
        parts.into_iter().filter_map(entity).collect()
    }
}
