//! The first step of derivation: taking a change into the names that it touches.

use std::collections::{BTreeSet, HashSet};

use quipu_engine::Transaction;

use super::resolver::Resolver;
use super::{Touched, Usages, senses};
use crate::claim::Topic;
use crate::error::Result;
use crate::imports::Listing;
use crate::layout::{IMPORTED_ENTITY, NAMES};

/// The keys of the names that a change reaches. Each set has the relatives of its members.
pub(super) struct Reach {
    pub all: BTreeSet<String>,
    /// Those whose listings or corrections changed, and the unlinked.
    pub regiven: BTreeSet<String>,
    /// Those of the regiven where more than a hold changed.
    pub ruled: BTreeSet<String>,
    /// Those whose sources must be linked again, even if they mean what they did.
    pub unlinked: BTreeSet<String>,
}

/// `used` has the names of each added report.
pub(super) fn take_in(
    tx: &mut Transaction,
    resolver: &mut Resolver,
    touched: &Touched,
    used: &[Usages],
) -> Result<Reach> {
    for entity in &touched.released {
        let given = &mut resolver.name(tx, &entity.key(resolver.ontology))?.given;
        given.entry(entity.clone()).or_insert(Some(entity.clone()));
    }
    let counted = count_reports(tx, resolver, touched, used)?;
    let mut ruled = list_imports(tx, resolver, touched)?;
    ruled.extend(touched.ruled.iter().cloned());

    let regiven = ruled.iter().chain(&touched.held).chain(&touched.unlinked);
    let regiven = resolver.with_relatives(tx, regiven.cloned())?;
    let mut all = resolver.with_relatives(tx, counted)?;
    all.extend(regiven.iter().cloned());
    Ok(Reach {
        all,
        regiven,
        ruled: resolver.with_relatives(tx, ruled)?,
        unlinked: resolver.with_relatives(tx, touched.unlinked.iter().cloned())?,
    })
}

/// Counts reports into and out of the tallies, and returns the keys of those.
fn count_reports(
    tx: &mut Transaction,
    resolver: &mut Resolver,
    touched: &Touched,
    used: &[Usages],
) -> Result<HashSet<String>> {
    let mut keys = HashSet::new();
    for (written, usage) in touched.removed.iter().flatten() {
        resolver
            .name(tx, &usage.key)?
            .tally
            .count(written, usage, -1);
        keys.insert(usage.key.clone());
    }
    for ((stored, _), usages) in touched.added.iter().zip(used) {
        let mut linked = HashSet::new();
        for (written, usage) in usages {
            let name = resolver.name(tx, &usage.key)?;
            name.tally.count(written, usage, 1);
            if linked.insert(&usage.key) {
                let node = name.ensure_node(tx)?;
                tx.create_edge(stored.text, NAMES, node)?;
                keys.insert(usage.key.clone());
            }
        }
    }
    Ok(keys)
}

/// Finds the senses of the names that added and removed imports use, and of all names that a chain
/// of listings connects to those. Returns the keys that anything has changed for.
fn list_imports(
    tx: &mut Transaction,
    resolver: &mut Resolver,
    touched: &Touched,
) -> Result<BTreeSet<String>> {
    let ontology = resolver.ontology;
    let mut changed = touched.unlisted.clone();
    let mut listings = Vec::new();
    let mut seen = HashSet::new();
    for &import in &touched.imports {
        for node in Listing::all_of(tx, import)? {
            let listing = Listing::read(tx, ontology, node)?;
            for key in listing.keys().collect::<BTreeSet<_>>() {
                let name = resolver.name(tx, key)?.ensure_node(tx)?;
                tx.create_edge(node, NAMES, name)?;
                changed.insert(key.clone());
            }
            seen.insert(node);
            listings.push(listing);
        }
    }

    let mut keys: HashSet<_> = changed.iter().cloned().collect();
    let mut pending: Vec<_> = changed.iter().cloned().collect();
    while let Some(key) = pending.pop() {
        for node in resolver.name(tx, &key)?.users(tx, IMPORTED_ENTITY)? {
            if seen.insert(node) {
                let listing = Listing::read(tx, ontology, node)?;
                let unseen = listing.keys().filter(|key| keys.insert((*key).clone()));
                pending.extend(unseen.cloned());
                listings.push(listing);
            }
        }
    }

    let mut senses = senses::senses(ontology, &listings);
    for key in keys {
        let senses = senses.remove(&key).unwrap_or_default();
        let name = resolver.name(tx, &key)?;
        if name.senses != senses {
            // The entities that it leaves lose an alias.
            changed.extend(name.relatives(ontology));
            changed.insert(key);
            name.senses = senses;
        }
    }
    Ok(changed)
}
