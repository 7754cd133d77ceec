//! The third step of derivation: tying sources and their statements to entities.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quipu_engine::{Direction, Graph, Node, Transaction};

use super::Touched;
use super::facts::{Facts, Support};
use super::resolver::{Located, Resolver};
use super::revisit::Revisit;
use super::tally::{Usages, usages};
use crate::access::{self, Access};
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::error::Result;
use crate::imports::{self, Listing};
use crate::layout::{MENTIONS, NAMES, OBJECT, STATEMENT, STATES, SUBJECT};
use crate::reports::StoredReport;
use crate::{ReportEvidence, copies};

/// The relation that an imported alias becomes when it names another entity.
const HAS_ALIAS: &str = "hasAlias";

pub(super) struct Linker<'a, 'o> {
    pub resolver: &'a mut Resolver<'o>,
    pub facts: &'a mut Facts<'o>,
    /// The entities that are about to go.
    pub orphans: &'a BTreeMap<Node, Identity>,
}

impl<'o> Linker<'_, 'o> {
    /// Links the new sources, and the earlier ones that must be revisited. `used` has the names of
    /// each added report.
    pub fn link(
        &mut self,
        tx: &mut Transaction,
        touched: &Touched,
        used: &[Usages],
        revisit: &Revisit,
    ) -> Result<()> {
        let mut reports = revisit.reports(tx, self.resolver)?;
        let mut listings = revisit.listings(tx, self.resolver)?;
        for ((stored, evidence), used) in touched.added.iter().zip(used) {
            reports.remove(&stored.report);
            self.link_new_report(tx, stored, evidence, used)?;
        }
        for (report, has_moved) in reports {
            self.relink_report(tx, report, has_moved, revisit)?;
        }
        for &import in &touched.imports {
            listings.remove(&import);
            self.link_new_import(tx, import)?;
        }
        for (import, listings) in listings {
            self.relink_import(tx, import, &listings)?;
        }
        Ok(())
    }

    /// Links a report whose statements are all new, and adds it to the sums of its facts.
    fn link_new_report(
        &mut self,
        tx: &mut Transaction,
        stored: &StoredReport,
        evidence: &ReportEvidence,
        used: &Usages,
    ) -> Result<()> {
        let meanings = self.link_names(tx, stored.report, used)?;
        // Each fact with its best confidence.
        let mut stated = BTreeMap::<Fact, f64>::new();
        for (&node, statement) in stored.statements.iter().zip(&evidence.triples) {
            let written = Claim::of_statement(statement);
            let ends = (meanings.get(&written.subject)).zip(meanings.get(&written.object));
            if let Some(fact) = self.link_statement(tx, node, &written, ends)? {
                let best = stated.entry(fact).or_default();
                *best = best.max(statement.confidence);
            }
        }
        let mut uncounted: BTreeSet<_> = stated.keys().copied().collect();
        for copy in copies::others_like(tx, stored.report)? {
            if uncounted.is_empty() {
                break;
            }
            for fact in Fact::all_stated_by(tx, self.resolver.ontology, copy)? {
                uncounted.remove(&fact);
            }
        }
        for (fact, confidence) in stated {
            let reports = i64::from(uncounted.contains(&fact));
            let support = Support::of_reports(reports, Some(confidence), evidence.published);
            self.facts.gain(fact, support);
        }
        Ok(())
    }

    /// Links again the statements of a report that a change concerns, and its names if any has moved.
    fn relink_report(
        &mut self,
        tx: &mut Transaction,
        report: Node,
        has_moved: bool,
        revisit: &Revisit,
    ) -> Result<()> {
        let (ontology, stored) = (self.resolver.ontology, StoredReport::at(tx, report)?);
        if has_moved {
            self.link_names(tx, report, &usages(ontology, &stored.read(tx)?))?;
        }
        for node in stored.statements {
            let written = Claim::written_in(tx, node)?;
            if revisit.concerns([&written.subject, &written.object].map(|end| end.key(ontology))) {
                let subject = self.resolver.locate_mention(tx, &written.subject)?;
                let object = self.resolver.locate_mention(tx, &written.object)?;
                let ends = subject.as_ref().zip(object.as_ref());
                let gained = self.link_statement(tx, node, &written, ends)?;
                gained.inspect(|&fact| self.facts.recount(fact));
            }
        }
        Ok(())
    }

    /// Has a report mention the entities that its names mean, and returns those.
    fn link_names<'u>(
        &mut self,
        tx: &mut Transaction,
        report: Node,
        used: &'u Usages,
    ) -> Result<HashMap<&'u Identity, Located>> {
        let mut meanings = HashMap::new();
        let mut counts = BTreeMap::<Node, i64>::new();
        for (written, usage) in used {
            if let Some(located) = self.resolver.locate_mention(tx, written)? {
                *counts.entry(located.node).or_default() += usage.mentions;
                meanings.insert(written, located);
            }
        }
        link_mentions(tx, report, counts)?;
        Ok(meanings)
    }

    /// Links an import whose statements are all new, and adds it to the sums of its facts.
    fn link_new_import(&mut self, tx: &mut Transaction, import: Node) -> Result<()> {
        let listings = Listing::all_of(tx, import)?.into_iter();
        let listings = listings.map(|listing| (listing, true)).collect();
        for (statement, fact) in self.link_import(tx, import, &listings)? {
            let support = Support::of_import(tx, import, statement)?;
            self.facts.gain(fact, support);
        }
        Ok(())
    }

    /// Links some of an import's listings again. The statements of one are linked too if it means
    /// another entity now, or if it comes with `true`.
    fn relink_import(
        &mut self,
        tx: &mut Transaction,
        import: Node,
        listings: &BTreeMap<Node, bool>,
    ) -> Result<()> {
        for (_, fact) in self.link_import(tx, import, listings)? {
            self.facts.recount(fact);
        }
        Ok(())
    }

    /// Returns the statements that now support another fact.
    fn link_import(
        &mut self,
        tx: &mut Transaction,
        import: Node,
        listings: &BTreeMap<Node, bool>,
    ) -> Result<Vec<(Node, Fact<'o>)>> {
        let mut gained = Vec::new();
        let mut meanings = HashMap::new();
        for (&node, &is_unlinked) in listings {
            let listing = Listing::read(tx, self.resolver.ontology, node)?;
            let meaning = self.resolver.locate(tx, &listing.written)?;
            let has_moved = point(tx, node, SUBJECT, meaning.as_ref().map(|one| one.node))?;
            self.link_aliases(tx, node, &listing, meaning.as_ref(), &mut gained)?;
            if has_moved || is_unlinked {
                meanings.insert(node, meaning);
            }
        }
        if meanings.is_empty() {
            return Ok(gained);
        }

        let all = Listing::all_of(tx, import)?;
        let mut counts = BTreeMap::<Node, i64>::new();
        for &listing in &all {
            if let Some(entity) = tx.first_linked(listing, SUBJECT, Direction::Out)? {
                *counts.entry(entity).or_default() += 1;
            }
        }
        link_mentions(tx, import, counts)?;

        let mut statements = imports::statements(tx, import, &all)?;
        statements.retain(|(_, ends)| ends.iter().any(|end| meanings.contains_key(end)));
        for (statement, [subject, object]) in statements {
            let written = Claim::written_in(tx, statement)?;
            for (listing, end) in [(subject, &written.subject), (object, &written.object)] {
                if let std::collections::hash_map::Entry::Vacant(unknown) = meanings.entry(listing)
                {
                    unknown.insert(self.resolver.locate(tx, end)?);
                }
            }
            let ends = meanings[&subject].as_ref().zip(meanings[&object].as_ref());
            let fact = self.link_statement(tx, statement, &written, ends)?;
            gained.extend(fact.map(|fact| (statement, fact)));
        }
        Ok(gained)
    }

    /// Gives a listing one statement for each alias that names another entity of the graph.
    fn link_aliases(
        &mut self,
        tx: &mut Transaction,
        node: Node,
        listing: &Listing,
        meaning: Option<&Located>,
        gained: &mut Vec<(Node, Fact<'o>)>,
    ) -> Result<()> {
        let ontology = self.resolver.ontology;
        let mut former = BTreeMap::new();
        for statement in tx.among(STATEMENT, tx.linked(node, NAMES, Direction::In)?.nodes())? {
            former.insert(Claim::written_in(tx, statement)?.object.name, statement);
        }
        for (key, alias) in &listing.aliases {
            let written = Claim {
                subject: listing.written.clone(),
                relation: HAS_ALIAS.to_owned(),
                object: Identity::new(&listing.written.label, alias),
            };
            let Some((subject, other)) = meaning.zip(self.resolver.locate(tx, &written.object)?)
            else {
                continue;
            };
            let name = self.resolver.name(tx, key)?;
            if name.split(ontology, &written.object.label).is_some()
                || self.orphans.contains_key(&other.node)
                || self.read(tx, &written, subject, &other)?.is_none()
            {
                continue;
            }
            let statement = match former.remove(alias) {
                Some(statement) => statement,
                None => state_alias(tx, node, listing, &written)?,
            };
            let fact = self.link_statement(tx, statement, &written, Some((subject, &other)))?;
            gained.extend(fact.map(|fact| (statement, fact)));
        }
        for statement in former.into_values() {
            let fact = Fact::of_statement(tx, ontology, statement)?;
            fact.inspect(|&fact| self.facts.recount(fact));
            tx.detach_delete_node(statement)?;
        }
        Ok(())
    }

    /// Ties a statement to its ends, or to nothing. Returns its fact if that is a new one for it.
    fn link_statement(
        &mut self,
        tx: &mut Transaction,
        statement: Node,
        written: &Claim,
        ends: Option<(&Located, &Located)>,
    ) -> Result<Option<Fact<'o>>> {
        let fact = match ends {
            Some((subject, object)) => self.read(tx, written, subject, object)?,
            None => None,
        };
        let former = Fact::of_statement(tx, self.resolver.ontology, statement)?;
        let gained = fact.filter(|_| fact != former);
        if let Some(former) = former.filter(|_| fact != former) {
            self.facts.recount(former);
        }
        if let Some(fact) = gained {
            self.facts.adopt_if_stranger(tx, self.resolver, fact)?;
        }
        let ends = ends.filter(|_| fact.is_some());
        point(
            tx,
            statement,
            SUBJECT,
            ends.map(|(subject, _)| subject.node),
        )?;
        point(tx, statement, OBJECT, ends.map(|(_, object)| object.node))?;
        let relation = fact.map_or(written.relation.as_str(), |fact| fact.relation);
        tx.set_node_property(statement, "relation", relation)?;
        Ok(gained)
    }

    /// What a statement says of today's entities. It says nothing if the fact is rejected, if both
    /// ends are one entity, or if the ontology has no such relation between their labels.
    fn read(
        &mut self,
        graph: &Graph,
        written: &Claim,
        subject: &Located,
        object: &Located,
    ) -> Result<Option<Fact<'o>>> {
        let fact = written.between(self.resolver.ontology, subject, object);
        let Some(fact) = fact.filter(|_| subject.node != object.node) else {
            return Ok(None);
        };
        let meant = Claim {
            subject: subject.entity.clone(),
            relation: fact.relation.to_owned(),
            object: object.entity.clone(),
        };
        let rejections = self.resolver.rejections(graph, &meant, written)?;
        Ok(rejections.is_empty().then_some(fact))
    }
}

fn state_alias(
    tx: &mut Transaction,
    node: Node,
    listing: &Listing,
    written: &Claim,
) -> Result<Node> {
    let properties = [
        ("written", written.to_values().into()),
        ("confidence", 1.0.into()),
        ("tlp", tx.get(node, "tlp")?.into_owned()),
    ];
    let statement = access::create(tx, STATEMENT, properties)?;
    tx.create_edge(listing.import, STATES, statement)?;
    tx.create_edge(statement, NAMES, node)?;
    Ok(statement)
}

fn link_mentions(tx: &mut Transaction, source: Node, counts: BTreeMap<Node, i64>) -> Result<()> {
    let mut former: BTreeMap<_, _> = tx
        .linked(source, MENTIONS, Direction::Out)?
        .iter()
        .collect();
    for (entity, count) in counts {
        let edge = match former.remove(&entity) {
            Some(edge) => edge,
            None => tx.create_edge(source, MENTIONS, entity)?,
        };
        tx.set_edge_property(edge, "count", count)?;
    }
    for edge in former.into_values() {
        tx.delete_edge(edge)?;
    }
    Ok(())
}

/// Makes a node's one edge of this type lead to `target`, or removes it. Returns whether it led
/// elsewhere.
fn point(tx: &mut Transaction, node: Node, role: &str, target: Option<Node>) -> Result<bool> {
    let former = tx.linked(node, role, Direction::Out)?.iter().next();
    if former.map(|(entity, _)| entity) == target {
        return Ok(false);
    }
    if let Some((_, edge)) = former {
        tx.delete_edge(edge)?;
    }
    if let Some(target) = target {
        tx.create_edge(node, role, target)?;
    }
    Ok(true)
}
