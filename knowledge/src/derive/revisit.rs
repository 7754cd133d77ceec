//! Which earlier reports and imports a change must link again.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Graph, Node, RoaringBitmap};

use super::resolver::Resolver;
use crate::access::Access;
use crate::claim::{Claim, Topic};
use crate::error::Result;
use crate::imports::Listing;
use crate::layout::{HAS_TEXT, IMPORTED_ENTITY, TEXT};

type Keys = BTreeSet<String>;

/// The keys of the names whose sources may now say something else.
#[derive(Default)]
pub(super) struct Revisit {
    /// Those under which a report's name now means another node.
    pub moved: Keys,
    /// Those whose sources must be linked again, even if they mean what they did.
    pub unlinked: Keys,
    /// The subjects and the objects of facts whose rejections came, went or moved.
    pub disputed: [Keys; 2],
}

impl Revisit {
    /// Notes the claims that are or were rejected. An end that is among the `shifted` keys may have
    /// meant any of those until now.
    pub fn dispute(
        &mut self,
        graph: &Graph,
        resolver: &mut Resolver,
        claims: &[&Claim],
        shifted: &Keys,
    ) -> Result<()> {
        let ontology = resolver.ontology;
        for (side, disputed) in self.disputed.iter_mut().enumerate() {
            let ends = claims.iter().map(|one| [&one.subject, &one.object][side]);
            *disputed = resolver.with_relatives(graph, ends.map(|end| end.key(ontology)))?;
            if !disputed.is_disjoint(shifted) {
                disputed.extend(shifted.iter().cloned());
            }
        }
        Ok(())
    }

    /// Whether a report's statement between names with these keys must be linked again.
    pub fn concerns(&self, ends: [String; 2]) -> bool {
        let is_moved = |key| self.moved.contains(key) || self.unlinked.contains(key);
        let is_disputed = |key| self.disputed.iter().any(|keys| keys.contains(key));
        ends.iter().any(is_moved) || ends.iter().all(is_disputed)
    }

    /// Each with whether one of its names may have moved.
    pub fn reports(&self, graph: &Graph, resolver: &mut Resolver) -> Result<BTreeMap<Node, bool>> {
        let mut texts_using = |keys: &Keys| -> Result<RoaringBitmap> {
            let mut texts = RoaringBitmap::new();
            for key in keys {
                texts.extend(resolver.name(graph, key)?.users(graph, TEXT)?);
            }
            Ok(texts)
        };
        let disputed = texts_using(&self.disputed[0])? & texts_using(&self.disputed[1])?;
        let moved = texts_using(&self.moved)? | texts_using(&self.unlinked)?;
        let mut reports = BTreeMap::new();
        for text in disputed | &moved {
            let report = graph.first_linked(text, HAS_TEXT, Direction::In)?;
            reports.extend(report.map(|report| (report, moved.contains(text))));
        }
        Ok(reports)
    }

    /// For each import, its listings that use these names or the `stirred`, each with whether its
    /// statements must be linked again even if it means what it did.
    pub fn listings(
        &self,
        graph: &Graph,
        resolver: &mut Resolver,
        stirred: &Keys,
    ) -> Result<BTreeMap<Node, BTreeMap<Node, bool>>> {
        let [subjects, objects] = &self.disputed;
        let mut has_listed_object = false;
        for key in objects {
            has_listed_object |= !resolver.name(graph, key)?.senses.is_empty();
        }
        let subjects = subjects.iter().filter(|_| has_listed_object);
        let unlinked = self.unlinked.iter().chain(subjects).map(|key| (key, true));
        let others = stirred.iter().chain(&self.moved).map(|key| (key, false));

        let mut imports = BTreeMap::<Node, BTreeMap<Node, bool>>::new();
        for (key, is_unlinked) in unlinked.chain(others) {
            let name = resolver.name(graph, key)?;
            if name.senses.is_empty() {
                continue;
            }
            for listing in name.users(graph, IMPORTED_ENTITY)? {
                let listings = imports.entry(Listing::import(graph, listing)?).or_default();
                *listings.entry(listing).or_default() |= is_unlinked;
            }
        }
        Ok(imports)
    }
}
