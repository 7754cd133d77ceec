//! Finding entities by a part of a name, or by one that is misspelt.

use std::cmp::Reverse;

use quipu_engine::{Node, RoaringBitmap};
use quipu_knowledge::vocabulary::Refanged;
use serde::Serialize;

use super::Entity;
use super::reader::{OBSERVABLES, Reader};
use crate::{Result, Snapshot};

/// This many of the best and shortest matches are ranked by their number of facts.
const SHORTLIST: usize = 500;
const SUGGESTIONS: usize = 3;
/// The properties besides `name` and `aliases` by which an entity is known.
const OTHER_NAMES: [&str; 2] = ["title", "external_id"];

/// An entity that a search found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The entity.
    #[serde(flatten)]
    pub entity: Entity,
    /// The alias, title or id that matched, unless its name did.
    pub alias: Option<String>,
}

/// How well a spelling fits what was typed; the least is the best.
type Fit = usize;

impl Snapshot {
    /// The entities with a name or an alias that is, begins with or contains the text, in that
    /// order, and then by their number of facts. Only letters and digits count, in any case.
    pub fn search(&self, text: &str, label: Option<&str>, limit: usize) -> Result<Vec<Match>> {
        let reader = Reader::new(self)?;
        let mut wanted = String::new();
        simplify(&Refanged::new(text).text, &mut wanted);
        let nodes = match label {
            Some(label) => reader.labelled(&[label])?,
            None if wanted.is_empty() => reader.named()?,
            None => reader.entities()?,
        };
        let fit = |spelling: &str| match spelling.find(&wanted)? {
            0 if spelling.len() == wanted.len() => Some(0),
            0 => Some(1),
            _ => Some(2),
        };
        reader.fittest(&nodes, limit, fit)
    }
}

impl Reader<'_> {
    fn entities(&self) -> Result<RoaringBitmap> {
        let mut nodes = RoaringBitmap::new();
        for &label in &self.entity_labels {
            nodes |= self.graph.nodes_with(label)?;
        }
        Ok(nodes)
    }

    /// The entities that have names, as opposed to values.
    pub(super) fn named(&self) -> Result<RoaringBitmap> {
        Ok(self.entities()? - self.labelled(&OBSERVABLES)?)
    }

    /// All that an entity is known by, its name first.
    pub(super) fn spellings(&self, node: Node) -> Result<Vec<String>> {
        let mut all = Vec::new();
        self.each_spelling([node], |_, spelling| all.push(spelling.to_owned()))?;
        Ok(all)
    }

    pub(super) fn each_spelling(
        &self,
        nodes: impl IntoIterator<Item = Node>,
        mut visit: impl FnMut(Node, &str),
    ) -> Result<()> {
        let catalog = self.graph.catalog();
        let keys = ["name"]
            .iter()
            .chain(&OTHER_NAMES)
            .filter_map(|name| catalog.key(name));
        let columns: Vec<_> = keys.map(|key| self.graph.node_column(key)).collect();
        let has_aliases = catalog.key("aliases").is_some();
        for node in nodes {
            for column in &columns {
                if let Some(spelling) = column.get(node)?.as_str() {
                    visit(node, spelling);
                }
            }
            if has_aliases {
                self.aliases(node)?
                    .iter()
                    .for_each(|alias| visit(node, alias));
            }
        }
        Ok(())
    }

    /// The entities whose names are a slip or two from this one, or contain it.
    pub(super) fn nearest(&self, name: &str, label: Option<&str>) -> Result<Vec<Match>> {
        let mut wanted = String::new();
        simplify(name, &mut wanted);
        let slips = (wanted.chars().count() / 3).min(3);
        let letters = |text: &str| text.bytes().fold(0u64, |set, byte| set | 1 << (byte % 64));
        let wanted_letters = letters(&wanted);
        let fit = |spelling: &str| {
            // A slip adds one letter and removes another at most, which is quicker to rule out.
            let may_be_near = spelling.len().abs_diff(wanted.len()) <= slips
                && (letters(spelling) ^ wanted_letters).count_ones() as usize <= 2 * slips;
            let distance = may_be_near.then(|| strsim::osa_distance(spelling, &wanted));
            let near = distance.filter(|&distance| distance <= slips);
            let contains = slips > 0 && spelling.contains(&wanted);
            [near, contains.then_some(2)].into_iter().flatten().min()
        };
        let nodes = match label {
            Some(label) => self.labelled(&[label])?,
            None => self.named()?,
        };
        self.fittest(&nodes, SUGGESTIONS, fit)
    }

    /// Ranks nodes by the best `fit` of their simplified spellings.
    fn fittest(
        &self,
        nodes: &RoaringBitmap,
        limit: usize,
        fit: impl Fn(&str) -> Option<Fit>,
    ) -> Result<Vec<Match>> {
        let (mut found, mut simple) = (Vec::<(Fit, usize, Node)>::new(), String::new());
        self.each_spelling(nodes, |node, spelling| {
            simplify(spelling, &mut simple);
            let Some(entry) = fit(&simple).map(|fit| (fit, simple.len(), node)) else {
                return;
            };
            match found.last_mut() {
                Some(last) if last.2 == node => *last = entry.min(*last),
                _ => found.push(entry),
            }
        })?;
        let shortlist = SHORTLIST.max(limit);
        if found.len() > shortlist {
            found.select_nth_unstable(shortlist);
            found.truncate(shortlist);
        }
        let key = |(fit, _, node)| Ok((fit, Reverse(self.degree(node)?), self.name(node)?, node));
        let mut ranked: Vec<_> = found.into_iter().map(key).collect::<Result<_>>()?;
        ranked.sort_unstable();
        let as_match = |(best, _, name, node)| {
            let alias = self.spellings(node)?.into_iter().find(|spelling| {
                simplify(spelling, &mut simple);
                fit(&simple) == Some(best)
            });
            Ok(Match {
                entity: self.entity(node)?,
                alias: alias.filter(|alias| alias != name),
            })
        };
        ranked.into_iter().take(limit).map(as_match).collect()
    }
}

/// Replaces `simple` with the text's letters and digits, in lower case.
fn simplify(text: &str, simple: &mut String) {
    simple.clear();
    for c in text.chars().filter(|c| c.is_alphanumeric()) {
        if c.is_ascii() {
            simple.push(c.to_ascii_lowercase());
        } else {
            simple.extend(c.to_lowercase());
        }
    }
}
