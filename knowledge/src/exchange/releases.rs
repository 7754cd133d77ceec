//! How a new import bears on the others: which it replaces, refers to, updates and revokes.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use quipu_engine::Graph;

use super::draft::Draft;
use super::error::Result;
use super::links::{Ends, Link};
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
    let brings =
        |what: fn(&ImportEvidence) -> bool| drafts.iter().any(|draft| what(&draft.evidence));
    let (brings_bundles, brings_objects) = (brings(is_stix), brings(has_objects));
    let mut links = drafts.iter().flat_map(|draft| &draft.links);
    let is_waited_for = brings_objects && headers.iter().any(|header| !header.pending.is_empty());
    let needs_objects = is_waited_for || links.any(|link| !link.is_whole);
    let mut stored = Vec::new();
    for header in &headers {
        if is_stix(header) && brings_bundles || has_objects(header) && needs_objects {
            stored.extend(read_import(graph, &header.id)?);
        }
    }
    // What is copied from a draft into another import must carry the marking that the draft will have.
    let level = |new: &ImportEvidence| {
        let earlier = headers
            .iter()
            .filter(|old| old.id == new.id || old.sha256 == new.sha256);
        earlier
            .map(|old| old.tlp)
            .chain([new.tlp, marking])
            .max()
            .flatten()
    };

    let waiting: Vec<Vec<_>> = (stored.iter())
        .map(|old| {
            old.pending
                .iter()
                .filter_map(|link| Link::from_pending(link))
                .collect()
        })
        .collect();
    let new = drafts
        .iter()
        .map(|draft| (&draft.evidence, level(&draft.evidence)));
    let all = new.chain(stored.iter().map(|old| (old, old.tlp)));
    let links = drafts
        .iter()
        .flat_map(|draft| &draft.links)
        .chain(waiting.iter().flatten());
    let ends = Ends::find(
        links,
        all.filter(|(import, _)| has_objects(import)).collect(),
    );
    for draft in drafts.iter_mut() {
        draft.resolve(&ends);
        identify(&mut draft.evidence, &headers, &stored);
        keep_stored_order(&mut draft.evidence, &stored);
    }

    // Each with whether it has changed.
    let mut others = Vec::new();
    for (mut old, links) in stored.into_iter().zip(waiting) {
        if !drafts
            .iter()
            .any(|new| new.evidence.id == old.id && new.evidence.modified >= old.modified)
        {
            let pending = std::mem::take(&mut old.pending).len();
            let mut resumed = Draft::new(drafts[0].ontology, old);
            resumed.links = links;
            resumed.resolve(&ends);
            let has_changed = resumed.evidence.pending.len() != pending;
            others.push((resumed.evidence, has_changed));
        }
    }
    if brings_bundles {
        apply_versions(drafts, &mut others, level);
    }
    Ok(others
        .into_iter()
        .filter_map(|(import, has_changed)| has_changed.then_some(import))
        .collect())
}

/// Links that waited were stored last. That alone does not make the same file another release.
fn keep_stored_order(new: &mut ImportEvidence, stored: &[ImportEvidence]) {
    let size = |import: &ImportEvidence| {
        [
            import.entities.len(),
            import.facts.len(),
            import.pending.len(),
        ]
    };
    if let Some(old) = stored
        .iter()
        .find(|old| old.id == new.id && old.sha256 == new.sha256 && size(old) == size(new))
    {
        new.entities.clone_from(&old.entities);
        new.facts.clone_from(&old.facts);
    }
}

/// Puts the latest version of each STIX object into every bundle that has it.
fn apply_versions(
    drafts: &mut [Draft],
    others: &mut [(ImportEvidence, bool)],
    level: impl Fn(&ImportEvidence) -> Option<Tlp>,
) {
    let new = drafts
        .iter()
        .map(|draft| (&draft.evidence, level(&draft.evidence)));
    let all = new.chain(others.iter().map(|(old, _)| (old, old.tlp)));
    let bundles = all.clone().filter(|(import, _)| is_stix(import));
    if bundles.clone().count() < 2 {
        return;
    }
    // Only its creator may version an object, and other bundles carry copies of ATT&CK's.
    let versions = [
        Versions::of(bundles.clone()),
        Versions::of(bundles.filter(|(import, _)| import.is_attack)),
    ];
    let update =
        |import: &ImportEvidence| versions[usize::from(import.is_attack)].applied_to(import);
    let updates: Vec<_> = all
        .map(|(import, _)| is_stix(import).then(|| update(import))?)
        .collect();
    let mut updates = updates.into_iter();
    for (draft, updated) in drafts.iter_mut().zip(&mut updates) {
        if let Some(updated) = updated {
            for _ in updated.facts.len()..draft.evidence.facts.len() {
                draft.leave_out("relationship that another bundle revokes or updates");
            }
            draft.evidence = updated;
        }
    }
    for (other, updated) in others.iter_mut().zip(updates) {
        if let Some(updated) = updated {
            *other = (updated, true);
        }
    }
}

fn is_stix(import: &ImportEvidence) -> bool {
    import.format.starts_with("STIX")
}

/// Whether other sources can refer to what it lists.
fn has_objects(import: &ImportEvidence) -> bool {
    is_stix(import) || import.format == crate::imports::GALAXY
}

/// Finds the import of which this is a release, where its format does not say.
fn identify(new: &mut ImportEvidence, headers: &[ImportEvidence], stored: &[ImportEvidence]) {
    if new.format.starts_with("MISP") {
        return;
    }
    if let Some(same) = headers
        .iter()
        .find(|old| old.sha256 == new.sha256 && old.format == new.format)
    {
        (new.id, new.name, new.source) = (same.id.clone(), same.name.clone(), same.source.clone());
        return;
    }
    if new.id.starts_with("attack:") {
        return identify_attack(new, stored);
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

/// A release is about as large as those before it, or larger. An excerpt replaces none, and keeps
/// none out by being newer.
fn identify_attack(new: &mut ImportEvidence, stored: &[ImportEvidence]) {
    let size = |import: &ImportEvidence| object_ids(import).count();
    let of_domain = stored
        .iter()
        .filter(|old| old.id.split(' ').next() == Some(&new.id));
    let Some(largest) = of_domain.max_by_key(|old| size(old)) else {
        return;
    };
    let is_excerpt = 2 * size(new) < size(largest);
    if is_excerpt {
        new.name.push_str(" (excerpt)");
    }
    new.id = if is_excerpt || new.modified < largest.modified && size(new) > 2 * size(largest) {
        format!("{} {}", new.id, new.sha256)
    } else {
        largest.id.clone()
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
