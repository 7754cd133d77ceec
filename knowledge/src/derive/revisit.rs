//! Which earlier reports and imports a change must link again.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Graph, Node, RoaringBitmap};

use super::entities::Settled;
use super::facts::Facts;
use super::intake::Reach;
use super::resolver::Resolver;
use crate::access::Access;
use crate::claim::{Claim, Topic};
use crate::corrections::{Correction, Verdict};
use crate::error::Result;
use crate::imports::Listing;
use crate::layout::{HAS_TEXT, IMPORTED_ENTITY, TEXT};

type Keys = BTreeSet<String>;

/// The keys of the names whose sources may now say something else.
pub(super) struct Revisit {
    /// Those under which a report's name now means another node.
    moved: Keys,
    /// Those whose sources must be linked again, even if they mean what they did.
    unlinked: Keys,
    /// The subjects and the objects of facts whose rejections came, went or moved.
    disputed: [Keys; 2],
    /// Those whose listings may mean another entity, or have another alias.
    stirred: Keys,
}

impl Revisit {
    /// Also has the facts of corrections redrawn: of the `changed`, and of those whose ends shifted.
    pub fn plan<'o>(
        graph: &Graph,
        resolver: &mut Resolver<'o>,
        reach: Reach,
        settled: &Settled,
        changed: &[Claim],
        facts: &mut Facts<'o>,
    ) -> Result<Self> {
        let ontology = resolver.ontology;
        let mut shifted = resolver.with_relatives(graph, settled.shifted.iter().cloned())?;
        shifted.extend(reach.ruled);
        let corrections = Correction::claims_on(graph, &shifted)?;
        for claim in corrections.iter().map(|one| &one.about).chain(changed) {
            redraw(graph, resolver, settled, facts, claim)?;
        }

        let rejections = corrections
            .iter()
            .filter(|one| one.verdict == Verdict::Reject);
        let claims = rejections.map(|one| &one.about).chain(changed);
        let mut disputed = [Keys::new(), Keys::new()];
        for (side, keys) in disputed.iter_mut().enumerate() {
            let ends = claims.clone().map(|one| [&one.subject, &one.object][side]);
            *keys = resolver.with_relatives(graph, ends.map(|end| end.key(ontology)))?;
            // An end that shifted may have had any of the others for a relative until now.
            if !keys.is_disjoint(&shifted) {
                keys.extend(shifted.iter().cloned());
            }
        }

        let mut stirred = resolver.with_relatives(graph, settled.changed.iter().cloned())?;
        stirred.extend(reach.regiven.into_iter().chain(shifted));
        Ok(Self {
            moved: settled.moved.clone(),
            unlinked: reach.unlinked,
            disputed,
            stirred,
        })
    }

    /// Whether a report's statement between names with these keys must be linked again.
    pub fn concerns(&self, ends: [String; 2]) -> bool {
        let is_moved = |key| self.moved.contains(key) || self.unlinked.contains(key);
        let is_disputed = |key| self.disputed.iter().any(|keys| keys.contains(key));
        ends.iter().any(is_moved) || ends.iter().all(is_disputed)
    }

    /// The reports that use these names, each with whether one may mean another entity now.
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

    /// For each import, its listings that use these names, each with whether its statements
    /// must be linked again even if it means what it did.
    pub fn listings(
        &self,
        graph: &Graph,
        resolver: &mut Resolver,
    ) -> Result<BTreeMap<Node, BTreeMap<Node, bool>>> {
        let [subjects, objects] = &self.disputed;
        let mut has_listed_object = false;
        for key in objects {
            has_listed_object |= !resolver.name(graph, key)?.senses.is_empty();
        }
        let subjects = subjects.iter().filter(|_| has_listed_object);
        let unlinked = self.unlinked.iter().chain(subjects).map(|key| (key, true));
        let others = self
            .stirred
            .iter()
            .chain(&self.moved)
            .map(|key| (key, false));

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

/// Has the fact written again that a claim was about, and the one that it is about now.
fn redraw<'o>(
    graph: &Graph,
    resolver: &mut Resolver<'o>,
    settled: &Settled,
    facts: &mut Facts<'o>,
    claim: &Claim,
) -> Result<()> {
    let ontology = resolver.ontology;
    let mut former = |end| match settled.former.get(end) {
        Some(former) => Ok(former.clone()),
        None => resolver.locate(graph, end),
    };
    let ends = former(&claim.subject)?.zip(former(&claim.object)?);
    let was = ends.and_then(|(subject, object)| claim.between(ontology, &subject, &object));
    let is = resolver.fact(graph, claim)?;
    was.into_iter()
        .chain(is)
        .for_each(|fact| facts.redraw(fact));
    Ok(())
}
