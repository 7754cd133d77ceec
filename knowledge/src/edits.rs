//! Turning what a user wrote to the graph into the analyst's evidence, so that it lasts.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Change, Direction, Edge, Graph, Node, Transaction, Value};

use crate::Ontology;
use crate::access::{Access, Properties};
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::corrections::{self, Correction, Hold, Origin, Verdict, hold_on};
use crate::derive::{Resolver, Touched, derive};
use crate::error::{Error, Result};
use crate::layout::MENTIONS;
use crate::statements::Statements;

/// Records a transaction's own writes as corrections, and derives what follows from them. Call it
/// once, just before committing a transaction that wrote entities and facts directly.
///
/// What was created or changed is held, what was deleted is rejected, and the former name of a
/// renamed entity is merged into the new one. Only the transaction's net effect counts. Giving an
/// entity a name that sources use for another is refused.
pub fn record_edits(tx: &mut Transaction, ontology: &Ontology) -> Result<()> {
    if !ontology.takes_reports() || tx.changes().is_empty() {
        return Ok(());
    }
    tx.validate()?;
    let (mut nodes, mut edges) = (BTreeSet::new(), BTreeSet::new());
    for change in tx.changes() {
        match *change {
            Change::NodeCreated(node)
            | Change::NodeDeleted(node)
            | Change::LabelAdded(node, _)
            | Change::LabelRemoved(node, _)
            | Change::NodeProperty(node, _) => nodes.insert(node),
            Change::EdgeCreated(edge)
            | Change::EdgeDeleted(edge)
            | Change::EdgeProperty(edge, _) => edges.insert(edge),
        };
    }

    let before = tx.before()?;
    let mut recorder = Recorder::new(tx, &before, ontology);
    let renamed = recorder.record_entities(nodes)?;
    recorder.record_facts(edges, renamed)?;
    let touched = recorder.touched;
    derive(tx, ontology, touched)
}

/// Holds what was loaded in bulk among an entity and these edges, as if the analyst had written
/// it, so that a correction can move it or take it away, and be undone.
pub(crate) fn adopt(
    tx: &mut Transaction,
    ontology: &Ontology,
    entity: Option<Node>,
    edges: Vec<Edge>,
) -> Result<()> {
    let before = tx.before()?;
    let mut recorder = Recorder::new(tx, &before, ontology);
    let mut loaded = BTreeSet::new();
    for edge in edges {
        if let Some(fact) = Fact::of_edge(&before, ontology, edge)?
            && !recorder.was_accounted_for(&fact)?
        {
            loaded.insert(edge);
        }
    }
    recorder.record_facts(loaded, Vec::new())?;
    if let Some(node) = entity
        && !recorder.is_derived(node)?
    {
        recorder.record_entities(BTreeSet::from([node]))?;
    }
    let touched = recorder.touched;
    derive(tx, ontology, touched)
}

/// Compares a transaction's graph with the one before it. Earlier verdicts are read from the one
/// before, so that names may be swapped within a transaction.
struct Recorder<'a, 'o> {
    tx: &'a mut Transaction,
    before: &'a Graph,
    ontology: &'o Ontology,
    touched: Touched<'o>,
    /// Both read the graph before.
    resolver: Resolver<'o>,
    statements: Statements,
}

impl<'a, 'o> Recorder<'a, 'o> {
    fn new(tx: &'a mut Transaction, before: &'a Graph, ontology: &'o Ontology) -> Self {
        Self {
            tx,
            before,
            ontology,
            touched: Touched::default(),
            resolver: Resolver::new(ontology),
            statements: Statements::default(),
        }
    }

    /// Whether a statement or a hold spoke for a fact.
    fn was_accounted_for(&mut self, fact: &Fact<'o>) -> Result<bool> {
        Ok(self.statements.support(self.before, fact)?
            || self.resolver.hold_on(self.before, fact)?.is_some())
    }

    /// Returns the nodes that go on under another name or label.
    fn record_entities(&mut self, nodes: BTreeSet<Node>) -> Result<Vec<Node>> {
        let ontology = self.ontology;
        let mut fates = BTreeMap::new();
        let mut held = Vec::new();
        let mut renamed = Vec::new();
        for node in nodes {
            let was = Identity::of_node(self.before, ontology, node)?;
            let is = Identity::of_node(self.tx, ontology, node)?;
            for gone in was.iter().filter(|former| !is.contains(former)) {
                let fate = is.first().cloned().map_or(Verdict::Reject, Verdict::Merge);
                fates.insert(gone.clone(), fate);
                renamed.extend(is.first().map(|_| node));
            }
            for entity in is {
                let mut hold = self.hold_on_entity(node, was.first())?;
                let is_new = !was.contains(&entity);
                if is_new {
                    self.check_name_is_free(node, &entity)?;
                    hold.origin = Origin::Created;
                }
                held.push((entity, hold, is_new));
            }
        }

        for (gone, fate) in &fates {
            let key = gone.key(ontology);
            // Merges go with a renamed entity, and not with the name, which another may take.
            for merge in Correction::<Identity>::merged_into(self.before, &key)? {
                if merge.verdict.target() == Some(gone) && fate.target().is_some() {
                    self.rule_on_entity(&merge.about, fate)?;
                    self.touched.retract(self.tx, ontology, merge)?;
                }
            }
            let marking = corrections::marking_of(self.before, &key)?;
            if let Some(hold) = Correction::holding(self.tx, ontology, gone)? {
                self.touched.retract(self.tx, ontology, hold)?;
            }
            self.rule_on_entity(gone, fate)?;
            corrections::mark(self.tx, corrections::naming(self.tx, &key)?, marking)?;
            self.touched.unlinked.insert(key);
        }
        for (entity, hold, is_new) in held {
            if is_new {
                self.lift_rulings(&entity)?;
            }
            self.rule_on_entity(&entity, &Verdict::Hold(hold))?;
        }
        Ok(renamed)
    }

    /// Removes what keeps a new entity from existing: rejections of its name, and merges of it.
    fn lift_rulings(&mut self, entity: &Identity) -> Result<()> {
        let ontology = self.ontology;
        for correction in Correction::<Identity>::with_key(self.tx, &entity.key(ontology))? {
            let is_in_the_way = match correction.verdict {
                Verdict::Reject => correction.about.is_like(entity, ontology),
                Verdict::Merge(_) => correction.about == *entity,
                Verdict::Hold(_) | Verdict::Split => false,
            };
            if is_in_the_way {
                self.touched.retract(self.tx, ontology, correction)?;
            }
        }
        Ok(())
    }

    /// Statements follow names, so taking another node's name would silently take its facts.
    fn check_name_is_free(&mut self, node: Node, entity: &Identity) -> Result<()> {
        let ontology = self.ontology;
        let (resolver, key) = (&mut self.resolver, entity.key(ontology));
        if !resolver.name(self.before, &key)?.has_sources() {
            return Ok(());
        }
        for holder in resolver.meanings(self.before, &key)? {
            if ontology.are_akin(&holder.label, &entity.label)
                && let Some(other) = holder.node(self.before)?
                && other != node
                && self.tx.has_node(other)?
            {
                return Err(Error::NameTaken {
                    name: entity.name.clone(),
                    label: holder.label,
                    holder: holder.name,
                });
            }
        }
        Ok(())
    }

    /// The terms on which to hold a node as it is now, given its former identity.
    fn hold_on_entity(&self, node: Node, was: Option<&Identity>) -> Result<Hold> {
        let properties = |graph: &Graph| -> Result<Properties> {
            let mut properties = graph.by_name(graph.node_properties(node)?);
            properties.remove("name");
            Ok(properties)
        };
        let Some(was) = was else {
            return Ok(Hold {
                origin: Origin::Created,
                set: properties(self.tx)?,
            });
        };
        let earlier = hold_on(self.before, self.ontology, was)?;
        Ok(updated(
            earlier,
            self.is_derived(node)?,
            properties(self.before)?,
            properties(self.tx)?,
        ))
    }

    /// Whether a source, or a name that was merged into it, spoke for an entity.
    fn is_derived(&self, node: Node) -> Result<bool> {
        let mut is_derived = self.before.degree(node, MENTIONS, Direction::In)? > 0;
        for entity in Identity::of_node(self.before, self.ontology, node)? {
            let key = entity.key(self.ontology);
            is_derived |= !Correction::<Identity>::merged_into(self.before, &key)?.is_empty();
        }
        Ok(is_derived)
    }

    fn rule_on_entity(&mut self, entity: &Identity, verdict: &Verdict) -> Result<()> {
        self.touched.note(self.ontology, entity, verdict);
        corrections::record(self.tx, self.ontology, entity, verdict).map(drop)
    }

    fn record_facts(&mut self, edited: BTreeSet<Edge>, renamed: Vec<Node>) -> Result<()> {
        let ontology = self.ontology;
        let mut edges = edited.clone();
        for node in renamed {
            for direction in Direction::BOTH {
                edges.extend(
                    self.tx
                        .edges_of(node, direction)?
                        .into_iter()
                        .map(|(.., edge)| edge),
                );
            }
        }
        let mut facts = BTreeMap::<Fact, Vec<Edge>>::new();
        for edge in edges {
            if let Some(fact) = Fact::of_edge(self.tx, ontology, edge)? {
                facts.entry(fact).or_default().extend(edited.get(&edge));
            }
        }

        // All former holds go first, because another fact may now have the names of one.
        let (mut earlier, mut markings) = (BTreeMap::new(), BTreeMap::new());
        for fact in facts.keys() {
            if let Some(claim) = fact.claim(self.before, ontology)?
                && let Some(Correction {
                    node,
                    verdict: Verdict::Hold(hold),
                    ..
                }) = Correction::holding(self.before, ontology, &claim)?
            {
                markings.insert(*fact, self.before.marking(node, "tlp")?);
                self.tx.delete_node(node)?;
                earlier.insert(*fact, hold);
            }
        }
        let (mut resolver, mut ends) = (Resolver::new(ontology), BTreeSet::new());
        for (fact, edited) in facts {
            if let Some((hold, claim)) = self.record_fact(fact, &edited, earlier.remove(&fact))? {
                corrections::mark(self.tx, vec![hold], markings.remove(&fact).flatten())?;
                self.lift_rejections(&mut resolver, fact, &claim)?;
                ends.extend([(fact.subject, claim.subject), (fact.object, claim.object)]);
            }
        }
        for (node, end) in ends {
            if hold_on(self.tx, ontology, &end)?.is_none() {
                let hold = self.hold_on_entity(node, Some(&end))?;
                self.rule_on_entity(&end, &Verdict::Hold(hold))?;
            }
        }
        Ok(())
    }

    /// Returns the correction that holds the fact, if one does, and the fact by its names.
    fn record_fact(
        &mut self,
        fact: Fact<'o>,
        edited: &[Edge],
        mut hold: Option<Hold>,
    ) -> Result<Option<(Node, Claim)>> {
        let ontology = self.ontology;
        // A fact that went with one of its ends is not rejected on its own account.
        let Some(claim) = fact.claim(self.tx, ontology)? else {
            return Ok(None);
        };
        let bound = self.before.edge_bound();
        let existed = |edge: &Edge| *edge < bound;
        let edges = fact.edges(self.tx)?;
        if edges.is_empty() {
            if edited.iter().any(existed) {
                corrections::record(self.tx, ontology, &claim, &Verdict::Reject)?;
                self.touched.claims.push(claim);
            }
            return Ok(None);
        }

        let is_derived = edited.iter().any(existed) && self.was_accounted_for(&fact)?;
        // A fact that was deleted and drawn again starts afresh.
        hold = hold.filter(|_| edges.iter().any(existed));
        for &edge in edited {
            if self.tx.has_edge(edge)? {
                let properties =
                    |graph: &Graph| graph.edge_properties(edge).map(|all| graph.by_name(all));
                let was = if existed(&edge) {
                    properties(self.before)?
                } else {
                    Properties::new()
                };
                let hold =
                    hold.insert(updated(hold.clone(), is_derived, was, properties(self.tx)?));
                if !existed(&edge) {
                    hold.origin = Origin::Created;
                }
            }
        }
        let Some(hold) = hold else {
            return Ok(None);
        };
        let held = corrections::record(self.tx, ontology, &claim, &Verdict::Hold(hold))?;
        self.touched.facts.insert(fact);
        Ok(Some((held, claim)))
    }

    /// Removes the rejections of a fact. One between two other nodes with like names stays.
    fn lift_rejections(
        &mut self,
        resolver: &mut Resolver<'o>,
        fact: Fact<'o>,
        claim: &Claim,
    ) -> Result<()> {
        for Correction { node, about, .. } in resolver.rejections(self.tx, claim, claim)? {
            if resolver
                .fact(self.tx, &about)?
                .is_none_or(|rejected| rejected == fact)
            {
                self.tx.delete_node(node)?;
                self.touched.claims.push(about);
            }
        }
        Ok(())
    }
}

/// A hold after its properties went from `was` to `is`. Of something derived from sources, only
/// the properties that changed become the analyst's; of something loaded in bulk, all do.
fn updated(earlier: Option<Hold>, is_derived: bool, was: Properties, is: Properties) -> Hold {
    let mut hold = earlier.unwrap_or_else(|| match is_derived {
        true => Hold::default(),
        false => Hold {
            origin: Origin::Loaded,
            set: was.clone(),
        },
    });
    for removed in was.keys().filter(|key| !is.contains_key(*key)) {
        hold.set.insert(removed.clone(), Value::Null);
    }
    hold.set.extend(
        is.into_iter()
            .filter(|(key, value)| was.get(key) != Some(value)),
    );
    hold
}
