//! Turning what a user wrote to the graph into the analyst's evidence, so that it lasts.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Change, Direction, Edge, Graph, Node, Transaction, Value};

use crate::Ontology;
use crate::access::{Access, Properties};
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::corrections::{self, Correction, Hold, Verdict, hold_on};
use crate::derive::{Touched, derive, meanings};
use crate::error::{Error, Result};
use crate::layout::MENTIONS;

/// Records a transaction's own writes as corrections, and derives what follows from them. Call it
/// once, just before committing a transaction that wrote entities and facts directly.
///
/// What was created or changed is held, what was deleted is rejected, and the former name of a
/// renamed entity is merged into the new one. Only the transaction's net effect counts. Giving an
/// entity a name that reports use for another is refused.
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
    let mut recorder = Recorder {
        tx,
        before: &before,
        ontology,
        touched: Touched::default(),
    };
    let renamed = recorder.record_entities(nodes)?;
    recorder.record_facts(edges, renamed)?;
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
}

impl<'o> Recorder<'_, 'o> {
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
                }
                hold.created |= is_new;
                held.push((entity, hold, is_new));
            }
        }

        for (gone, fate) in &fates {
            let key = gone.key(ontology);
            for merge in Correction::<Identity>::merged_into(self.before, &key)? {
                if merge.verdict == Verdict::Merge(gone.clone()) {
                    self.rule_on_entity(&merge.about, fate)?;
                    self.touched.unlinked.insert(merge.about.key(ontology));
                }
            }
            self.rule_on_entity(gone, fate)?;
            self.touched.unlinked.insert(key);
        }
        for (entity, hold, is_new) in held {
            if is_new {
                for rejection in Correction::rejections(self.tx, ontology, &entity)? {
                    self.tx.delete_node(rejection.node)?;
                }
            }
            self.rule_on_entity(&entity, &Verdict::Hold(hold))?;
        }
        if !renamed.is_empty() {
            self.carry_rejections_over(&fates)?;
        }
        Ok(renamed)
    }

    /// Statements follow names, so taking another node's name would silently take its facts.
    fn check_name_is_free(&self, node: Node, entity: &Identity) -> Result<()> {
        let ontology = self.ontology;
        for holder in meanings(self.before, &entity.key(ontology))? {
            if ontology.kind(&holder.label) == ontology.kind(&entity.label)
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
                created: true,
                set: properties(self.tx)?,
            });
        };
        let earlier = hold_on(self.before, self.ontology, was)?;
        let is_derived = self.before.degree(node, MENTIONS, Direction::In)? > 0;
        Ok(updated(
            earlier,
            is_derived,
            properties(self.before)?,
            properties(self.tx)?,
        ))
    }

    fn rule_on_entity(&mut self, entity: &Identity, verdict: &Verdict) -> Result<()> {
        self.touched.corrected.insert(entity.key(self.ontology));
        corrections::record(self.tx, self.ontology, entity, verdict)
    }

    /// Makes the facts that were rejected under a former name rejected under the new one too.
    fn carry_rejections_over(&mut self, fates: &BTreeMap<Identity, Verdict>) -> Result<()> {
        let ontology = self.ontology;
        let likeness = |entity: &Identity| {
            (
                ontology.kind(&entity.label).to_owned(),
                entity.key(ontology),
            )
        };
        let mut successors = BTreeMap::new();
        for (gone, fate) in fates {
            if let Verdict::Merge(into) = fate {
                successors.insert(likeness(gone), into);
            }
        }
        for Correction {
            mut about, verdict, ..
        } in Correction::<Claim>::all(self.before)?
        {
            let mut is_affected = false;
            for end in [&mut about.subject, &mut about.object] {
                if let Some(&successor) = successors.get(&likeness(end)) {
                    *end = successor.clone();
                    is_affected = true;
                }
            }
            if is_affected && verdict == Verdict::Reject {
                corrections::record(self.tx, ontology, &about, &verdict)?;
                self.touched.unlinked.insert(about.subject.key(ontology));
            }
        }
        Ok(())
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
        let mut earlier = BTreeMap::new();
        for fact in facts.keys() {
            if let Some(claim) = fact.claim(self.before, ontology)?
                && let Some(Correction {
                    node,
                    verdict: Verdict::Hold(hold),
                    ..
                }) = Correction::about(self.before, ontology, &claim)?
            {
                self.tx.delete_node(node)?;
                earlier.insert(*fact, hold);
            }
        }
        for (fact, edited) in facts {
            self.record_fact(fact, &edited, earlier.remove(&fact))?;
        }
        Ok(())
    }

    fn record_fact(
        &mut self,
        fact: Fact<'o>,
        edited: &[Edge],
        mut hold: Option<Hold>,
    ) -> Result<()> {
        let ontology = self.ontology;
        // A fact that went with one of its ends is not rejected on its own account.
        let Some(claim) = fact.claim(self.tx, ontology)? else {
            return Ok(());
        };
        let existed = |edge: &Edge| *edge < self.before.edge_bound();
        let edges = fact.edges(self.tx)?;
        if edges.is_empty() {
            if edited.iter().any(existed) {
                corrections::record(self.tx, ontology, &claim, &Verdict::Reject)?;
                self.unlink(fact, &claim)?;
            }
            return Ok(());
        }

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
                let is_derived = hold.is_none() && !fact.statements(self.tx)?.is_empty();
                let hold =
                    hold.insert(updated(hold.clone(), is_derived, was, properties(self.tx)?));
                hold.created |= !existed(&edge);
            }
        }
        let Some(hold) = hold else {
            return Ok(());
        };
        self.lift_rejections(fact, &claim)?;
        corrections::record(self.tx, ontology, &claim, &Verdict::Hold(hold))?;
        self.touched.facts.insert(fact);
        for (node, end) in [(fact.subject, &claim.subject), (fact.object, &claim.object)] {
            if hold_on(self.tx, ontology, end)?.is_none() {
                let hold = self.hold_on_entity(node, Some(end))?;
                self.rule_on_entity(end, &Verdict::Hold(hold))?;
            }
        }
        Ok(())
    }

    /// Removes the rejections of a fact. One between two other nodes with like names stays.
    fn lift_rejections(&mut self, fact: Fact, claim: &Claim) -> Result<()> {
        for Correction { node, about, .. } in Correction::rejections(self.tx, self.ontology, claim)?
        {
            let has_ends =
                about.subject.node(self.tx)?.is_some() && about.object.node(self.tx)?.is_some();
            if !has_ends || about.is(claim, self.ontology) {
                self.tx.delete_node(node)?;
                self.unlink(fact, claim)?;
            }
        }
        Ok(())
    }

    /// Has a fact's statements linked again. They are among the reports of either end.
    fn unlink(&mut self, fact: Fact, claim: &Claim) -> Result<()> {
        let reports = |node| self.tx.degree(node, MENTIONS, Direction::In);
        let rarer = if reports(fact.subject)? < reports(fact.object)? {
            &claim.subject
        } else {
            &claim.object
        };
        self.touched.unlinked.insert(rarer.key(self.ontology));
        Ok(())
    }
}

/// A hold after its properties went from `was` to `is`. Of something derived from reports, only
/// the properties that changed become the analyst's; of something loaded in bulk, all do.
fn updated(earlier: Option<Hold>, is_derived: bool, was: Properties, is: Properties) -> Hold {
    let mut hold = earlier.unwrap_or_else(|| Hold {
        created: false,
        set: if is_derived {
            Properties::new()
        } else {
            was.clone()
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
