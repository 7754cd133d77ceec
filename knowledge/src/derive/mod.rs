//! The one function that derives entities and facts from evidence.
//!
//! Its result depends on the evidence that the graph holds, and not on the order in which that
//! came. It works in four steps, each on only what a change touches:
//!
//! 1. Each [`name`] takes in the change: reports go into its [`tally`], imports into its [`senses`].
//! 2. [`entities`] asks the [`resolver`] what each name means, and writes those nodes with their
//!    [`properties`].
//! 3. [`links`] ties reports, imports and their statements to those entities: the new, and
//!    those that it must [`revisit`].
//! 4. [`facts`] sums up the statements between each pair of entities in one edge.
//!
//! A new report costs the same however many there are, because it only adds to tallies and to the
//! sums on edges. Earlier sources are read again only when a name changes its meaning, and earlier
//! statements only when a fact loses one.

mod entities;
mod facts;
mod links;
pub(crate) mod name;
mod properties;
mod resolver;
mod revisit;
pub(crate) mod senses;
mod tally;

use std::collections::{BTreeSet, HashSet};

use quipu_engine::{Graph, Node, Transaction};

use crate::access::Access;
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::corrections::{self, Correction, Verdict};
use crate::error::Result;
use crate::imports::Listing;
use crate::layout::{CORRECTION, IMPORTED_ENTITY, NAMES};
use crate::reports::StoredReport;
use crate::statements::Statements;
use crate::{Ontology, ReportEvidence, Tlp, copies};
use entities::Settled;
use facts::Facts;
use links::Linker;
pub(crate) use resolver::{Located, Resolver};
use revisit::Revisit;
pub(crate) use tally::{Usages, usages};

/// A change of evidence that has been stored, and from which nothing has been derived yet.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    pub added: Vec<(StoredReport, &'a ReportEvidence)>,
    /// The new reports, which have yet to be compared with the others.
    pub ungrouped: Vec<Node>,
    /// The names that each removed report used.
    pub removed: Vec<Usages>,
    /// The strictest marking among the removed reports and imports.
    pub lost_marking: Option<Tlp>,
    /// The imports that were added.
    pub imports: Vec<Node>,
    /// The keys of the names that removed imports used, or that have another marking.
    pub unlisted: BTreeSet<String>,
    /// The keys of the names whose holds changed.
    pub held: BTreeSet<String>,
    /// The keys of the names whose other corrections changed, and of those that they led to.
    pub ruled: BTreeSet<String>,
    /// The entities that are no longer held.
    pub released: Vec<Identity>,
    /// The facts whose corrections changed, other than by a write to their edges.
    pub claims: Vec<Claim>,
    /// The keys of the names whose sources must be linked again, even if they mean what they did.
    pub unlinked: BTreeSet<String>,
    /// The facts that lost a statement, or whose edges the analyst wrote.
    pub facts: BTreeSet<Fact<'a>>,
}

impl Touched<'_> {
    /// Notes that a verdict on an entity was stored or deleted.
    pub fn note(&mut self, ontology: &Ontology, about: &Identity, verdict: &Verdict) {
        let keys = match verdict {
            Verdict::Hold(_) => &mut self.held,
            _ => &mut self.ruled,
        };
        keys.insert(about.key(ontology));
        keys.extend(verdict.target().map(|into| into.key(ontology)));
    }

    /// Deletes a correction about an entity.
    pub fn retract(
        &mut self,
        tx: &mut Transaction,
        ontology: &Ontology,
        correction: Correction<Identity>,
    ) -> Result<()> {
        tx.delete_node(correction.node)?;
        self.note(ontology, &correction.about, &correction.verdict);
        if correction.verdict.as_hold().is_some() {
            self.ruled.insert(correction.about.key(ontology));
            self.released.push(correction.about);
        }
        Ok(())
    }
}

/// Brings entities, facts and their provenance in line with the evidence.
pub(crate) fn derive<'a>(
    tx: &mut Transaction,
    ontology: &'a Ontology,
    mut touched: Touched<'a>,
) -> Result<()> {
    let ungrouped = std::mem::take(&mut touched.ungrouped);
    copies::join_all(tx, ontology, &ungrouped, &mut touched)?;
    let mut resolver = Resolver::new(ontology);
    for entity in &touched.released {
        let given = &mut resolver.name(tx, &entity.key(ontology))?.given;
        given.entry(entity.clone()).or_insert(Some(entity.clone()));
    }
    let added = touched.added.iter();
    let used: Vec<_> = added.map(|(_, report)| usages(ontology, report)).collect();
    let counted = count_reports(tx, &mut resolver, &touched, &used)?;
    let relisted = list_imports(tx, &mut resolver, &touched)?;

    let mut ruled = std::mem::take(&mut touched.ruled);
    ruled.extend(relisted);
    let regiven = ruled.iter().chain(&touched.held).chain(&touched.unlinked);
    let regiven = resolver.with_relatives(tx, regiven.cloned())?;
    let ruled = resolver.with_relatives(tx, ruled)?;
    let unlinked = resolver.with_relatives(tx, std::mem::take(&mut touched.unlinked))?;
    let mut keys = resolver.with_relatives(tx, counted)?;
    keys.extend(regiven.iter().cloned());
    let mut settled = entities::settle(tx, &mut resolver, &keys, &regiven)?;

    let mut facts = Facts::new(touched.facts.clone());
    let mut shifted = resolver.with_relatives(tx, std::mem::take(&mut settled.shifted))?;
    shifted.extend(ruled);
    let mut disputed = Vec::from_iter(&touched.claims);
    let corrections = Correction::claims_on(tx, &shifted)?;
    for Correction { about, verdict, .. } in &corrections {
        redraw(tx, &mut resolver, &settled, &mut facts, about)?;
        disputed.extend((*verdict == Verdict::Reject).then_some(about));
    }
    for claim in &touched.claims {
        redraw(tx, &mut resolver, &settled, &mut facts, claim)?;
    }
    let mut revisit = Revisit {
        moved: std::mem::take(&mut settled.moved),
        unlinked,
        ..Revisit::default()
    };
    revisit.dispute(tx, &mut resolver, &disputed, &shifted)?;

    let mut stirred = resolver.with_relatives(tx, std::mem::take(&mut settled.changed))?;
    stirred.extend(regiven.into_iter().chain(shifted));
    let mut reports = revisit.reports(tx, &mut resolver)?;
    let mut listings = revisit.listings(tx, &mut resolver, &stirred)?;

    let mut linker = Linker {
        resolver: &mut resolver,
        facts: &mut facts,
        orphans: &settled.orphans,
    };
    for ((stored, evidence), used) in touched.added.iter().zip(&used) {
        reports.remove(&stored.report);
        linker.link_new_report(tx, stored, evidence, used)?;
    }
    for (report, has_moved) in reports {
        linker.relink_report(tx, report, has_moved, &revisit)?;
    }
    for &import in &touched.imports {
        listings.remove(&import);
        linker.link_new_import(tx, import)?;
    }
    for (import, listings) in listings {
        linker.relink_import(tx, import, &listings)?;
    }
    facts.write(tx, &mut resolver)?;
    bequeath_marking(tx, &mut resolver, &touched)?;
    settled.delete_orphans(tx)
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

/// Marks the corrections that are all that is left of what removed sources said, as those were.
fn bequeath_marking<'o>(
    tx: &mut Transaction,
    resolver: &mut Resolver<'o>,
    touched: &Touched<'o>,
) -> Result<()> {
    if !Tlp::restricts(touched.lost_marking) || tx.count(CORRECTION)? == 0 {
        return Ok(());
    }
    let mut heirs = Vec::new();
    let reported = touched
        .removed
        .iter()
        .flatten()
        .map(|(_, usage)| &usage.key);
    for key in reported.chain(&touched.unlisted) {
        if !resolver.name(tx, key)?.has_sources() {
            heirs.extend(corrections::naming(tx, key)?);
        }
    }
    let mut statements = Statements::default();
    for fact in &touched.facts {
        let holds = resolver.holds_on(tx, fact)?;
        if !holds.is_empty() && !statements.support(tx, fact)? {
            heirs.extend(holds.iter().map(|hold| hold.node));
        }
    }
    corrections::mark(tx, heirs, touched.lost_marking)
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
