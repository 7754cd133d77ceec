//! All that is known of one entity.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::algo::{Links, Method, Scope, Search};
use quipu_engine::{Direction, Node};
use quipu_knowledge::fold_name;
use serde::Serialize;

use super::reader::{ACTOR, HAS_ALIAS, OBSERVABLES, ORIGINATES_FROM, Reader};
use super::{Entity, Source, SourceKind, Support};
use crate::knowledge::Tlp;
use crate::{Result, Snapshot};

const SIMILAR: usize = 5;

/// The sections in order: a heading, and the relations that it lists, read forwards or backwards.
const HEADINGS: [(&str, Direction, &[&str]); 18] = {
    use Direction::{In, Out};
    [
        ("Also called", Out, &["hasAlias"]),
        ("Origin", Out, &["originatesFrom"]),
        ("Indicates", Out, &["indicates"]),
        ("Launched by", In, &["hasAssociatedCampaign"]),
        (
            "Used by",
            In,
            &[
                "hasAssociatedMalware",
                "usesMalware",
                "usesTool",
                "usesTechnique",
            ],
        ),
        ("Attacked by", In, &["hasTargetedField", "targetsLocation"]),
        ("Exploited by", In, &["exploits"]),
        ("Delivered by", In, &["delivers"]),
        ("Home of", In, &["originatesFrom"]),
        ("Malware", Out, &["hasAssociatedMalware", "usesMalware"]),
        ("Delivers", Out, &["delivers"]),
        ("Tools", Out, &["usesTool"]),
        ("Campaigns", Out, &["hasAssociatedCampaign"]),
        ("Techniques", Out, &["usesTechnique"]),
        ("Exploits", Out, &["exploits"]),
        ("Targets", Out, &["hasTargetedField"]),
        ("Victims in", Out, &["targetsLocation"]),
        ("Indicators", In, &["indicates"]),
    ]
};

/// An entity with its facts, its history and its likes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// The entity.
    #[serde(flatten)]
    pub entity: Entity,
    /// The other names that are merged into it, each in one spelling.
    pub aliases: Vec<String>,
    /// Its id in an imported catalogue, such as `G0016`.
    pub external_id: Option<String>,
    /// What a catalogue says of it.
    pub description: Option<String>,
    /// The strictest marking among its sources.
    pub tlp: Option<Tlp>,
    /// Its facts.
    pub sections: Vec<Section>,
    /// The reports that name it, oldest first, and then those with no date.
    pub timeline: Vec<Event>,
    /// The imports that name it.
    pub imports: Vec<Source>,
    /// The entities with the same label that have most in common with it.
    pub similar: Vec<Similar>,
}

/// Facts of one sort.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Section {
    /// What they are, such as `Malware` or `Used by`.
    pub heading: String,
    /// Those with actors first, and then the best supported.
    pub facts: Vec<Related>,
}

/// The far end of a fact.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Related {
    /// The stored name of the fact's type.
    pub relation: String,
    /// The entity at that end.
    #[serde(flatten)]
    pub entity: Entity,
    /// The sums of the fact's evidence.
    #[serde(flatten)]
    pub support: Support,
}

/// A report in an entity's history.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The report.
    #[serde(flatten)]
    pub report: Source,
    /// The names that it links to the entity, and no earlier report did. Indicators are left out.
    pub new: Vec<String>,
}

/// An entity that is like another.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Similar {
    /// The entity.
    #[serde(flatten)]
    pub entity: Entity,
    /// Jaccard's index: the share of the neighbours of either that both have.
    pub score: f64,
    /// The names of those neighbours, the rarest first.
    pub shared: Vec<String>,
}

impl Snapshot {
    /// An entity's aliases, facts, timeline and similar entities.
    pub fn profile(&self, entity: &Entity) -> Result<Profile> {
        let reader = Reader::new(self)?;
        let node = reader.node_of(entity)?;
        let (reports, imports): (Vec<_>, Vec<_>) = (reader.mentioning(node)?.into_iter())
            .partition(|(_, source)| source.kind == SourceKind::Report);
        let markings = reports.iter().chain(&imports).map(|(_, source)| source.tlp);
        Ok(Profile {
            tlp: markings.max().flatten(),
            entity: reader.entity(node)?,
            aliases: distinct(reader.aliases(node)?, &entity.name),
            external_id: reader.text(node, "external_id")?,
            description: reader.text(node, "description")?,
            sections: sections(&reader, node)?,
            timeline: timeline(&reader, node, reports)?,
            imports: imports.into_iter().map(|(_, source)| source).collect(),
            similar: self
                .database
                .0
                .threads
                .run(|| similar(&reader, node, &entity.label))?,
        })
    }
}

/// Leaves one spelling of each other name, in mixed case if there is one.
fn distinct(mut aliases: Vec<String>, name: &str) -> Vec<String> {
    let is_one_case =
        |alias: &str| !(alias.contains(char::is_uppercase) && alias.contains(char::is_lowercase));
    aliases.sort_by_cached_key(|alias| (fold_name(alias), is_one_case(alias), alias.len()));
    aliases.dedup_by_key(|alias| fold_name(alias));
    aliases.retain(|alias| fold_name(alias) != fold_name(name));
    aliases
}

fn sections(reader: &Reader, node: Node) -> Result<Vec<Section>> {
    let mut sections = BTreeMap::<(usize, String), Vec<Related>>::new();
    let mut keys = BTreeMap::new();
    for step in reader.steps(node, &[])? {
        let relation = reader.graph.catalog().type_name(step.edge_type);
        let key = keys
            .entry((relation, step.direction == Direction::In))
            .or_insert_with(|| heading(reader, relation, step.direction));
        sections.entry(key.clone()).or_default().push(Related {
            relation: relation.to_owned(),
            entity: reader.entity(step.other)?,
            support: reader.support(step.edge)?,
        });
    }
    let section = |((_, heading), mut facts): (_, Vec<Related>)| {
        let sources = |fact: &Related| fact.support.reports + fact.support.imports.len() as u64;
        let confidence = |fact: &Related| fact.support.confidence.unwrap_or(0.0);
        let is_actor = |fact: &Related| fact.entity.label == ACTOR;
        facts.sort_by(|a, b| {
            (is_actor(b), sources(b))
                .cmp(&(is_actor(a), sources(a)))
                .then(confidence(b).total_cmp(&confidence(a)))
                .then_with(|| a.entity.name.cmp(&b.entity.name))
        });
        Section { heading, facts }
    };
    Ok(sections.into_iter().map(section).collect())
}

/// A section's place and heading. A relation of the user's own goes by its name.
fn heading(reader: &Reader, relation: &str, direction: Direction) -> (usize, String) {
    let defined = reader
        .ontology
        .as_ref()
        .and_then(|one| one.relation(relation));
    let is_forwards = direction == Direction::Out || defined.is_some_and(|one| one.symmetric);
    let place = HEADINGS.iter().position(|(_, way, relations)| {
        (*way == Direction::Out) == is_forwards && relations.contains(&relation)
    });
    let heading = match (place, defined.and_then(|one| one.inverse.as_deref())) {
        (Some(place), _) => HEADINGS[place].0.to_owned(),
        _ if is_forwards => relation.to_owned(),
        (_, Some(inverse)) => inverse.to_owned(),
        _ => format!("{relation} from"),
    };
    (place.unwrap_or(HEADINGS.len()), heading)
}

fn timeline(reader: &Reader, node: Node, mut reports: Vec<(Node, Source)>) -> Result<Vec<Event>> {
    let observables = reader.labelled(&OBSERVABLES)?;
    let mut linked = BTreeMap::<Node, BTreeSet<_>>::new();
    for direction in Direction::BOTH {
        for claim in reader.claims(node, direction)? {
            if !observables.contains(claim.other) {
                linked
                    .entry(claim.report)
                    .or_default()
                    .insert(reader.name(claim.other)?);
            }
        }
    }
    reports.sort_by_key(|(_, report)| (report.published.is_none(), report.published));
    let mut seen = BTreeSet::new();
    let event = |(node, report)| {
        let names = linked.remove(&node).unwrap_or_default().into_iter();
        let new = names
            .filter(|&name| seen.insert(name))
            .map(str::to_owned)
            .collect();
        Event { report, new }
    };
    Ok(reports.into_iter().map(event).collect())
}

fn similar(reader: &Reader, node: Node, label: &str) -> Result<Vec<Similar>> {
    if OBSERVABLES.contains(&label) {
        return Ok(Vec::new());
    }
    let catalog = reader.graph.catalog();
    // An actor's home is none of its victims, and a shared name is no likeness.
    let types = reader.fact_types_but(&[ORIGINATES_FROM, HAS_ALIAS]);
    let labels = reader
        .entity_labels
        .iter()
        .map(|&id| catalog.label_name(id));
    let labels = labels.filter(|label| !OBSERVABLES.contains(label));
    let scope = Scope {
        types: types.map(|id| catalog.type_name(id).to_owned()).collect(),
        labels: labels.map(str::to_owned).collect(),
        ..Scope::default()
    };
    let search = Search {
        label: Some(label.to_owned()),
        method: Method::Jaccard,
        via: true,
    };
    let found = Links::new(reader.graph, &scope)?.similar(node, &search)?;
    let describe = |candidate: quipu_engine::algo::Candidate| {
        Ok(Similar {
            entity: reader.entity(candidate.node)?,
            score: candidate.score,
            shared: reader.names(reader.rarest(candidate.via, usize::MAX)?)?,
        })
    };
    found.into_iter().take(SIMILAR).map(describe).collect()
}
