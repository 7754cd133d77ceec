//! Relationships between objects that are known by their ids, and may lie in other sources.

use std::collections::{HashMap, HashSet};

use super::draft::Draft;
use crate::{ImportEvidence, ImportedEntity, ImportedFact, Tlp};

pub(super) struct Link {
    pub from: String,
    pub verb: String,
    pub to: String,
    /// Whether the file has both ends, even if they have no place.
    pub is_whole: bool,
    /// All but the ends and the relation.
    pub fact: ImportedFact,
}

impl Link {
    /// The form in which it is stored until its other end is imported.
    fn to_pending(&self) -> String {
        let (ends, fact) = ([&self.from, &self.verb, &self.to], &self.fact);
        let days = [fact.first_seen, fact.last_seen];
        serde_json::json!([
            ends,
            days,
            fact.confidence,
            fact.description,
            fact.tlp,
            fact.id,
            fact.modified
        ])
        .to_string()
    }

    pub fn from_pending(text: &str) -> Option<Self> {
        let ((from, verb, to), (first_seen, last_seen), confidence, description, tlp, id, modified) =
            serde_json::from_str(text).ok()?;
        let fact = ImportedFact {
            confidence,
            first_seen,
            last_seen,
            description,
            tlp,
            id,
            modified,
            ..Default::default()
        };
        Some(Self {
            from,
            verb,
            to,
            is_whole: false,
            fact,
        })
    }
}

/// The objects that links lead to outside their own source, as bare names with their markings.
pub(super) struct Ends(HashMap<String, Vec<ImportedEntity>>);

impl Ends {
    /// Looks among imports, each with its marking. Of several that have an id, ATT&CK names it.
    pub fn find<'a>(
        links: impl Iterator<Item = &'a Link>,
        mut imports: Vec<(&ImportEvidence, Option<Tlp>)>,
    ) -> Self {
        let wanted: HashSet<_> = links
            .filter(|link| !link.is_whole)
            .flat_map(|link| [&*link.from, &*link.to])
            .collect();
        imports.sort_by_key(|(import, _)| (!import.is_attack, &import.name));
        let mut found: HashMap<String, (usize, Vec<ImportedEntity>)> = HashMap::new();
        for (number, (import, marking)) in imports.into_iter().enumerate() {
            for entity in &import.entities {
                // MISP cites an ATT&CK object by the UUID of its id.
                let ids = entity
                    .id
                    .iter()
                    .flat_map(|id| [Some(&**id), id.split_once("--").map(|(_, uuid)| uuid)]);
                for id in ids.flatten().filter(|id| wanted.contains(id)) {
                    let (first, copies) =
                        found.entry(id.to_owned()).or_insert((number, Vec::new()));
                    if *first == number {
                        let (label, name, tlp) = (
                            entity.label.clone(),
                            entity.name.clone(),
                            entity.tlp.max(marking),
                        );
                        copies.push(ImportedEntity {
                            label,
                            name,
                            tlp,
                            id: entity.id.clone(),
                            ..Default::default()
                        });
                    }
                }
            }
        }
        Self(
            found
                .into_iter()
                .map(|(id, (_, copies))| (id, copies))
                .collect(),
        )
    }
}

impl Draft<'_> {
    /// Turns the links into facts. One whose end is nowhere yet becomes pending.
    pub fn resolve(&mut self, elsewhere: &Ends) {
        let mut by_id: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, entity) in self.evidence.entities.iter().enumerate() {
            if let Some(id) = &entity.id {
                by_id.entry(id.clone()).or_default().push(index);
            }
        }
        for link in std::mem::take(&mut self.links) {
            let verb = &link.verb;
            let labels = |id: &String| match by_id.get(id) {
                Some(own) => own
                    .iter()
                    .map(|&index| &*self.evidence.entities[index].label)
                    .collect(),
                None if link.is_whole => Vec::new(),
                None => Vec::from_iter(
                    elsewhere
                        .0
                        .get(id)
                        .into_iter()
                        .flatten()
                        .map(|copy| &*copy.label),
                ),
            };
            let (sources, targets) = (labels(&link.from), labels(&link.to));
            if !link.is_whole && (sources.is_empty() || targets.is_empty()) && self.knows(verb) {
                self.evidence.pending.push(link.to_pending());
                self.leave_out(format!(
                    "relationship ({verb}) that waits for its other end"
                ));
                continue;
            }
            // Only observables come several to an id, and no relation joins two lists of them.
            let fits = |from: &&str| {
                targets
                    .iter()
                    .any(|to| self.ontology.is_none() || self.relation(from, verb, to).is_some())
            };
            if sources.len().min(targets.len()) != 1 || !sources.iter().any(fits) {
                self.leave_out(format!("relationship ({verb})"));
                continue;
            }
            for id in [&link.from, &link.to] {
                if !by_id.contains_key(id) {
                    let copies = elsewhere.0[id]
                        .iter()
                        .filter_map(|copy| self.add(copy.clone()));
                    by_id.insert(id.clone(), copies.collect());
                }
            }
            for &source in &by_id[&link.from] {
                for &target in &by_id[&link.to] {
                    self.state(source, verb, target, link.fact.clone());
                }
            }
        }
    }
}
