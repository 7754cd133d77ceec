//! How a new import bears on the others: which it replaces, refers to, updates and revokes.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use quipu_engine::Graph;

use super::draft::Draft;
use super::error::Result;
use super::shards::is_lasting;
use crate::{ImportEvidence, ImportedEntity, ImportedFact, Tlp, list_imports, read_import};

/// Gives each draft its id and its facts. Returns the stored imports that they change. `marking` is
/// the one that the drafts are about to be given.
pub(super) fn reconcile(
    graph: &Graph,
    drafts: &mut [Draft],
    marking: Option<Tlp>,
) -> Result<Vec<ImportEvidence>> {
    let headers = list_imports(graph)?;
    let has_bundles = drafts.iter().any(|draft| is_stix(&draft.evidence));
    let refers_elsewhere = drafts
        .iter()
        .flat_map(|draft| &draft.links)
        .any(|link| !link.is_whole);
    let mut stored = Vec::new();
    for header in &headers {
        if is_stix(header) && has_bundles || has_objects(header) && refers_elsewhere {
            stored.extend(read_import(graph, &header.id)?);
        }
    }
    link(drafts, &stored);
    for draft in drafts.iter_mut() {
        identify(&mut draft.evidence, &headers, &stored);
    }

    let is_replaced = |old: &ImportEvidence| {
        drafts
            .iter()
            .any(|new| new.evidence.id == old.id && new.evidence.modified >= old.modified)
    };
    stored.retain(|old| is_stix(old) && !is_replaced(old));
    let bundles = drafts
        .iter()
        .map(|draft| &draft.evidence)
        .filter(|import| is_stix(import));
    if !has_bundles || stored.len() + bundles.clone().count() < 2 {
        return Ok(Vec::new());
    }
    let levels: HashMap<_, _> = headers
        .iter()
        .map(|header| (&header.id, header.tlp))
        .collect();
    let level = |import: &ImportEvidence| import.tlp.max(levels.get(&import.id).copied().flatten());
    let new = bundles.map(|import| (import, level(import).max(marking)));
    let all = new.chain(stored.iter().map(|import| (import, import.tlp)));
    // Only its creator may version an object, and other bundles carry copies of ATT&CK's.
    let versions = [
        Versions::of(all.clone()),
        Versions::of(all.filter(|(import, _)| import.is_attack)),
    ];
    let update =
        |import: &ImportEvidence| versions[usize::from(import.is_attack)].applied_to(import);
    let changed = stored.iter().filter_map(update).collect();
    let updated: Vec<_> = drafts
        .iter()
        .map(|draft| is_stix(&draft.evidence).then(|| update(&draft.evidence))?)
        .collect();
    for (draft, updated) in drafts.iter_mut().zip(updated) {
        if let Some(updated) = updated {
            let outdated = draft.evidence.facts.len() - updated.facts.len();
            (0..outdated).for_each(|_| {
                draft.leave_out("relationship that another bundle revokes or updates")
            });
            draft.evidence = updated;
        }
    }
    Ok(changed)
}

fn is_stix(import: &ImportEvidence) -> bool {
    import.format.starts_with("STIX")
}

/// Whether other sources can refer to what it lists.
fn has_objects(import: &ImportEvidence) -> bool {
    is_stix(import) || import.format == "MISP galaxy"
}

/// Resolves the links of the drafts, among themselves and against stored imports.
pub(super) fn link(drafts: &mut [Draft], stored: &[ImportEvidence]) {
    let links = drafts
        .iter()
        .flat_map(|draft| &draft.links)
        .filter(|link| !link.is_whole);
    let wanted: HashSet<_> = links.flat_map(|link| [&*link.from, &*link.to]).collect();
    // For each id, the first import that has it, and the entities that it gives there.
    let mut known: HashMap<String, (usize, Vec<ImportedEntity>)> = HashMap::new();
    let imports = drafts.iter().map(|draft| &draft.evidence).chain(stored);
    for (number, import) in imports.enumerate() {
        for entity in &import.entities {
            // MISP cites an ATT&CK object by the UUID of its id.
            let ids = entity
                .id
                .iter()
                .flat_map(|id| [Some(&**id), id.split_once("--").map(|(_, uuid)| uuid)]);
            for id in ids.flatten().filter(|id| wanted.contains(id)) {
                let (first, copies) = known.entry(id.to_owned()).or_insert((number, Vec::new()));
                let tlp = entity.tlp.max(import.tlp);
                if *first == number {
                    let (label, name) = (entity.label.clone(), entity.name.clone());
                    copies.push(ImportedEntity {
                        label,
                        name,
                        tlp,
                        id: entity.id.clone(),
                        ..Default::default()
                    });
                } else if tlp.is_some() {
                    copies
                        .iter_mut()
                        .for_each(|copy| copy.tlp = copy.tlp.max(tlp));
                }
            }
        }
    }
    for draft in drafts {
        draft.resolve(|id| {
            known
                .get(id)
                .map(|(_, copies)| copies.clone())
                .unwrap_or_default()
        });
    }
}

/// Finds the import of which this is a release, where its format does not say.
fn identify(new: &mut ImportEvidence, headers: &[ImportEvidence], stored: &[ImportEvidence]) {
    if new.format.starts_with("MISP") || new.id.starts_with("attack:") {
        return;
    }
    if let Some(same) = headers
        .iter()
        .find(|old| old.sha256 == new.sha256 && old.format == new.format)
    {
        (new.id, new.name, new.source) = (same.id.clone(), same.name.clone(), same.source.clone());
        return;
    }
    let has_its_path = |old: &ImportEvidence| old.source == new.source && is_lasting(&new.source);
    let earlier = if is_stix(new) {
        // A feed's next batch may come under the same name, so the content must agree too.
        let ids: HashSet<_> = object_ids(new).collect();
        let is_akin = |old: &ImportEvidence| {
            has_its_path(old)
                || old.is_attack && new.is_attack
                || !new.id.is_empty() && old.id.starts_with(&format!("{} ", new.id))
        };
        stored.iter().find(|old| {
            is_stix(old) && !old.id.starts_with("attack:") && is_akin(old) && {
                let kept = object_ids(old).filter(|id| ids.contains(id)).count();
                // What is older would be skipped, so it must not be mostly news either.
                2 * kept > object_ids(old).count()
                    && (new.modified >= old.modified || 2 * kept > ids.len())
            }
        })
    } else {
        headers
            .iter()
            .find(|old| has_its_path(old) && old.format == new.format)
    };
    new.id = match earlier {
        Some(earlier) => earlier.id.clone(),
        None => format!("{} {}", new.id, new.sha256).trim_start().to_owned(),
    };
}

fn object_ids(import: &ImportEvidence) -> impl Iterator<Item = &str> {
    let entities = import
        .entities
        .iter()
        .filter_map(|entity| entity.id.as_deref());
    let facts = import.facts.iter().filter_map(|fact| fact.id.as_deref());
    entities
        .chain(facts)
        .chain(import.withdrawn.iter().map(|(id, _)| &**id))
}

/// The latest version of each STIX object in any bundle.
struct Versions<'a>(HashMap<&'a str, Version<'a>>);

#[derive(Default)]
struct Version<'a> {
    /// When it was modified, and whether that withdrew it.
    rank: (Option<Timestamp>, bool),
    /// The entities that it gives, each with the marking of its import.
    entities: Vec<(&'a ImportedEntity, Option<Tlp>)>,
}

impl<'a> Versions<'a> {
    fn of(imports: impl Iterator<Item = (&'a ImportEvidence, Option<Tlp>)>) -> Self {
        let mut latest: HashMap<_, Version> = HashMap::new();
        let mut note = |id: Option<&'a str>, rank, entity| {
            let Some(id) = id else { return };
            let version = latest.entry(id).or_default();
            if rank > version.rank {
                *version = Version {
                    rank,
                    entities: Vec::new(),
                };
            }
            if rank == version.rank {
                version.entities.extend(entity);
            }
        };
        for (import, tlp) in imports {
            for entity in &import.entities {
                note(
                    entity.id.as_deref(),
                    (entity.modified, false),
                    Some((entity, tlp)),
                );
            }
            for fact in &import.facts {
                note(fact.id.as_deref(), (fact.modified, false), None);
            }
            for (id, time) in &import.withdrawn {
                note(Some(id), (time.or(Some(Timestamp::MAX)), true), None);
            }
        }
        Self(latest)
    }

    fn later(&self, id: &Option<String>, modified: Option<Timestamp>) -> Option<&Version<'a>> {
        self.0
            .get(id.as_deref()?)
            .filter(|version| version.rank > (modified, false))
    }

    /// The import with the latest versions in place of its own, unless it has them.
    fn applied_to(&self, import: &ImportEvidence) -> Option<ImportEvidence> {
        let mut updated = ImportEvidence {
            entities: Vec::new(),
            facts: Vec::new(),
            ..import.clone()
        };
        let mut places = Vec::new();
        for entity in &import.entities {
            let current = match self.later(&entity.id, entity.modified) {
                None => Some(entity.clone()),
                Some(Version { entities, .. }) => {
                    let same = entities.iter().find(|(new, _)| new.name == entity.name);
                    let renamed = entities.first().filter(|(new, _)| {
                        new.label == entity.label
                            && entities.iter().all(|(other, _)| other.name == new.name)
                    });
                    same.or(renamed).map(|&(new, tlp)| match entity.modified {
                        // The end of a link into another bundle stays a bare name.
                        None => ImportedEntity {
                            name: new.name.clone(),
                            tlp: new.tlp.max(tlp),
                            ..entity.clone()
                        },
                        Some(_) => ImportedEntity {
                            tlp: new.tlp.max(tlp),
                            ..new.clone()
                        },
                    })
                }
            };
            places.push(current.is_some().then_some(updated.entities.len()));
            updated.entities.extend(current);
        }
        for fact in &import.facts {
            if let (Some(subject), Some(object)) = (places[fact.subject], places[fact.object])
                && self.later(&fact.id, fact.modified).is_none()
            {
                updated.facts.push(ImportedFact {
                    subject,
                    object,
                    ..fact.clone()
                });
            }
        }
        (updated != *import).then_some(updated)
    }
}
