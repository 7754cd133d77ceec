//! The catalogue: a snapshot of the names that imports and the analyst have given.

use quipu_engine::{Direction, Graph, Node, TextMatch};
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::claim::{Identity, Topic};
use crate::corrections::{self, Correction, Origin, Verdict};
use crate::derive::Resolver;
use crate::derive::name::{SENSES, read_list};
use crate::derive::senses::Sense;
use crate::error::Result;
use crate::layout::{HAS_TEXT, KEY, NAME, TEXT};
use crate::{Ontology, Tlp};

/// The known names, for extraction to look for. Reports add nothing to it, and neither do imports
/// that are marked above GREEN: a mention that only they could find would give them away.
///
/// A mention keeps its name as the report writes it: derivation decides what that means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalogue {
    /// Each spelling once for each entity that it is given to, under the labels whose names match
    /// loosely. Rejected names are left out.
    pub names: Vec<KnownName>,
    /// What entities that are named by an id are called. Several may share a title.
    pub titles: Vec<Title>,
    /// The names that the analyst says are no entities.
    pub rejected: Vec<RejectedName>,
}

/// One spelling of one entity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KnownName {
    /// As its source writes it, such as `Cozy Bear`.
    pub spelling: String,
    /// The entity's label.
    pub label: String,
    /// The entity's name, such as `APT29`.
    pub entity: String,
    /// What the spelling is to the entity.
    pub role: Role,
    /// The highest authority that gives it.
    pub authority: Authority,
}

impl KnownName {
    fn meaning(&self) -> (&str, &str, &str) {
        (&self.spelling, &self.label, &self.entity)
    }
}

/// What a name is to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A source lists the entity under it.
    Primary,
    /// Another name, which means this entity alone.
    Alias,
    /// A name that others have too, and that therefore means none of them.
    Shared,
}

/// Who gives a name, from the highest authority to the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Authority {
    /// The analyst, in a correction.
    Analyst,
    /// MITRE ATT&CK.
    Attack,
    /// Any other import.
    Import,
}

/// What a technique is called.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Title {
    /// Such as `PowerShell`.
    pub title: String,
    /// The entity's label, such as `Technique`.
    pub label: String,
    /// The entity's name, such as `T1059.001`.
    pub entity: String,
}

/// A name that the analyst rejected. Derivation ignores its mentions in any case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RejectedName {
    /// The name.
    pub name: String,
    /// The label that it was rejected under, or none for every label.
    pub label: Option<String>,
}

impl Catalogue {
    /// Reads the catalogue of a graph.
    pub fn read(graph: &Graph, ontology: &Ontology) -> Result<Self> {
        let mut catalogue = Self::default();
        let mut resolver = Resolver::new(ontology);
        let corrections = Correction::<Identity>::all(graph)?;
        let keys = corrections.iter().map(|one| one.about.key(ontology));
        let corrected = resolver.with_relatives(graph, keys)?;

        for node in graph.among(NAME, &having(graph, SENSES)?)? {
            let key = graph.get(node, KEY)?.as_str().unwrap_or_default();
            if Ontology::is_exact_key(key) {
                continue;
            }
            let is_corrected = corrected.contains(key);
            for sense in read_list::<Sense>(graph, node, SENSES)? {
                for spelling in sense
                    .spellings
                    .into_iter()
                    .filter(|one| !sense.restricted.contains(one))
                {
                    let mut entity = Some(sense.entity.clone());
                    if is_corrected {
                        let written = Identity::new(&sense.entity.label, &spelling);
                        let meant = resolver.follow(graph, &written)?;
                        entity = entity
                            .filter(|_| meant.is_some() && sense.role == Role::Shared)
                            .or(meant);
                    }
                    catalogue.add(spelling, entity, sense.role, sense.authority);
                }
            }
        }

        for Correction { about, verdict, .. } in corrections {
            let role = match verdict {
                Verdict::Reject => {
                    let label = (!about.has_any_label()).then_some(about.label);
                    let name = about.name;
                    catalogue.rejected.push(RejectedName { name, label });
                    continue;
                }
                Verdict::Hold(hold) if hold.origin != Origin::Created => continue,
                Verdict::Hold(_) | Verdict::Split => Role::Primary,
                Verdict::Merge(_) => Role::Alias,
            };
            if ontology.is_loose(&about.label) && !is_restricted(graph, &mut resolver, &about)? {
                let entity = resolver.follow(graph, &about)?;
                catalogue.add(about.name, entity, role, Authority::Analyst);
            }
        }

        for node in having(graph, "title")? {
            for entity in Identity::of_node(graph, ontology, node)? {
                if !ontology.is_loose(&entity.label)
                    && !is_restricted(graph, &mut resolver, &entity)?
                {
                    catalogue
                        .titles
                        .extend(graph.text(node, "title")?.map(|title| Title {
                            title,
                            label: entity.label,
                            entity: entity.name,
                        }));
                }
            }
        }
        catalogue.names.sort_unstable_by(|a, b| {
            (a.meaning(), a.authority, a.role).cmp(&(b.meaning(), b.authority, b.role))
        });
        catalogue.names.dedup_by(|a, b| a.meaning() == b.meaning());
        catalogue.titles.sort_unstable();
        catalogue.rejected.sort_unstable();
        Ok(catalogue)
    }

    /// Whether no import has given it a name.
    pub fn is_empty(&self) -> bool {
        let is_imported = |name: &KnownName| name.authority != Authority::Analyst;
        self.titles.is_empty() && !self.names.iter().any(is_imported)
    }

    fn add(
        &mut self,
        spelling: String,
        entity: Option<Identity>,
        role: Role,
        authority: Authority,
    ) {
        if let Some(Identity { label, name }) = entity {
            self.names.push(KnownName {
                spelling,
                label,
                entity: name,
                role,
                authority,
            });
        }
    }
}

/// Whether a name is known only from sources that are marked above GREEN.
fn is_restricted(graph: &Graph, resolver: &mut Resolver, entity: &Identity) -> Result<bool> {
    let key = entity.key(resolver.ontology);
    let name = resolver.name(graph, &key)?;
    if !name.senses.is_empty() {
        return Ok(name
            .senses
            .iter()
            .all(|one| one.restricted == one.spellings));
    }
    for text in name.users(graph, TEXT)? {
        for &report in graph.linked(text, HAS_TEXT, Direction::In)?.nodes() {
            if !Tlp::restricts(graph.marking(report, "tlp")?) {
                return Ok(false);
            }
        }
    }
    Ok(name.has_sources() || Tlp::restricts(corrections::marking_of(graph, &key)?))
}

/// The nodes that have a text under this property.
fn having(graph: &Graph, property: &str) -> Result<Vec<Node>> {
    let Some(key) = graph.catalog().key(property) else {
        return Ok(Vec::new());
    };
    let column = graph.node_column(key);
    Ok(column.match_text(0..graph.node_bound(), TextMatch::StartsWith, "")?)
}
