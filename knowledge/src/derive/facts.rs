//! The last step of derivation: summing up the statements of each fact in one edge.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::civil::Date;
use quipu_engine::{Direction, Edge, Graph, Node, Transaction, Value};

use super::resolver::Resolver;
use crate::access::{self, Access};
use crate::claim::Fact;
use crate::copies;
use crate::corrections::{self, Hold, Origin, Verdict};
use crate::error::Result;
use crate::layout::{CORRECTION, IMPORT, STATES};
use crate::statements::Statements;

/// What some sources say for a fact. Joining is commutative, so their order does not matter.
#[derive(Default)]
pub(super) struct Support {
    confidence: Option<f64>,
    reports: i64,
    first_seen: Option<Date>,
    last_seen: Option<Date>,
    /// Their names, in order.
    imports: Vec<String>,
}

impl Support {
    /// Of a report, which counts as one, or as none if a copy of it has been counted.
    pub fn of_reports(reports: i64, confidence: Option<f64>, published: Option<Date>) -> Self {
        Self {
            confidence,
            reports,
            first_seen: published,
            last_seen: published,
            imports: Vec::new(),
        }
    }

    pub fn of_import(graph: &Graph, import: Node, statement: Node) -> Result<Self> {
        let first_seen = access::date(graph.get(statement, "first_seen")?);
        let last_seen = access::date(graph.get(statement, "last_seen")?);
        let known = first_seen.or(last_seen);
        let known = known.or(access::date(graph.get(import, "published")?));
        Ok(Self {
            confidence: graph.get(statement, "confidence")?.as_float(),
            reports: 0,
            first_seen: known,
            last_seen: last_seen.or(known),
            imports: Vec::from_iter(graph.text(import, "name")?),
        })
    }

    fn of_edge(graph: &Graph, edge: Edge) -> Result<Self> {
        let get = |property| graph.get_of_edge(edge, property);
        Ok(Self {
            confidence: get("confidence")?.as_float(),
            reports: get("reports")?.as_int().unwrap_or(0),
            first_seen: access::date(get("first_seen")?),
            last_seen: access::date(get("last_seen")?),
            imports: access::texts(get("imports")?),
        })
    }

    /// None if there are no statements.
    fn of_statements(graph: &Graph, statements: Vec<Node>) -> Result<Option<Self>> {
        let mut sum = None::<Self>;
        let mut counted = HashSet::new();
        for statement in statements {
            let Some(source) = graph.first_linked(statement, STATES, Direction::In)? else {
                continue;
            };
            let support = if graph.is(source, IMPORT)? {
                Self::of_import(graph, source, statement)?
            } else {
                Self::of_reports(
                    counted.insert(copies::original(graph, source)?).into(),
                    graph.get(statement, "confidence")?.as_float(),
                    access::date(graph.get(source, "published")?),
                )
            };
            sum.get_or_insert_default().join(support);
        }
        Ok(sum)
    }

    /// Adds support that shares no report with this.
    fn join(&mut self, other: Self) {
        let confidences = self.confidence.into_iter().chain(other.confidence);
        self.confidence = confidences.reduce(f64::max);
        self.reports += other.reports;
        self.first_seen = self.first_seen.into_iter().chain(other.first_seen).min();
        self.last_seen = self.last_seen.max(other.last_seen);
        for import in other.imports {
            if let Err(place) = self.imports.binary_search(&import) {
                self.imports.insert(place, import);
            }
        }
    }

    fn properties(self) -> [(&'static str, Value); 5] {
        let imports = Some(self.imports).filter(|names| !names.is_empty());
        [
            ("confidence", self.confidence.into()),
            ("reports", self.reports.into()),
            ("first_seen", self.first_seen.into()),
            ("last_seen", self.last_seen.into()),
            ("imports", imports.map(access::strings).into()),
        ]
    }
}

/// The facts that one derivation must write.
pub(super) struct Facts<'o> {
    /// Those that new sources add to.
    gained: BTreeMap<Fact<'o>, Support>,
    /// Those that must be summed up from all their statements.
    stale: BTreeSet<Fact<'o>>,
    /// Those among the stale whose holds may have changed.
    redrawn: BTreeSet<Fact<'o>>,
}

impl<'o> Facts<'o> {
    pub fn new(stale: BTreeSet<Fact<'o>>) -> Self {
        Self {
            gained: BTreeMap::new(),
            stale,
            redrawn: BTreeSet::new(),
        }
    }

    pub fn gain(&mut self, fact: Fact<'o>, support: Support) {
        self.gained.entry(fact).or_default().join(support);
    }

    pub fn recount(&mut self, fact: Fact<'o>) {
        self.stale.insert(fact);
    }

    pub fn redraw(&mut self, fact: Fact<'o>) {
        self.stale.insert(fact);
        self.redrawn.insert(fact);
    }

    /// Holds a fact that is about to get its first statement although its edge exists. Such an
    /// edge was loaded in bulk, as were its ends, which are held by now.
    pub fn adopt_if_stranger(
        &self,
        tx: &mut Transaction,
        resolver: &mut Resolver<'o>,
        fact: Fact<'o>,
    ) -> Result<()> {
        let ontology = resolver.ontology;
        if tx.count(CORRECTION)? > 0
            && !self.stale.contains(&fact)
            && let Some(&edge) = fact.edges(tx)?.first()
            && let Some(claim) = fact.claim(tx, ontology)?
            && corrections::hold_on(tx, ontology, &claim.subject)?.is_some()
            && corrections::hold_on(tx, ontology, &claim.object)?.is_some()
            && resolver.hold_on(tx, &fact)?.is_none()
            && !Statements::default().support(tx, &fact)?
        {
            let hold = Hold {
                origin: Origin::Loaded,
                set: tx.by_name(tx.edge_properties(edge)?),
            };
            corrections::record(tx, ontology, &claim, &Verdict::Hold(hold))?;
        }
        Ok(())
    }

    /// Creates, updates or deletes the edge of each fact.
    pub fn write(self, tx: &mut Transaction, resolver: &mut Resolver<'o>) -> Result<()> {
        let mut statements = Statements::default();
        let gained = self.gained.into_iter();
        let gained = gained.filter(|(fact, _)| !self.stale.contains(fact));
        let gained = gained.map(|(fact, support)| (fact, Some(support)));
        for (fact, gained) in gained.chain(self.stale.iter().map(|&fact| (fact, None))) {
            let hold = resolver.hold_on(tx, &fact)?;
            let edges = fact.edges(tx)?;
            // The edge of a held fact may carry the analyst's figures in place of the sums.
            let support = match gained.filter(|_| hold.is_none()) {
                Some(mut gained) => {
                    if let Some(&edge) = edges.first() {
                        gained.join(Support::of_edge(tx, edge)?);
                    }
                    Some(gained)
                }
                None => Support::of_statements(tx, statements.of(tx, &fact)?)?,
            };
            if support.is_none() && hold.is_none() {
                edges
                    .into_iter()
                    .try_for_each(|edge| tx.delete_edge(edge).map(drop))?;
                continue;
            }
            let is_redrawn = self.redrawn.contains(&fact);
            write_edges(
                tx,
                &fact,
                edges,
                support.unwrap_or_default(),
                hold,
                is_redrawn,
            )?;
        }
        Ok(())
    }
}

fn write_edges(
    tx: &mut Transaction,
    fact: &Fact,
    mut edges: Vec<Edge>,
    mut support: Support,
    hold: Option<Hold>,
    is_redrawn: bool,
) -> Result<()> {
    let Hold { origin, set } = hold.unwrap_or_default();
    if origin == Origin::Created {
        support.confidence = Some(1.0);
    }
    let sums = support.properties();
    let mut chosen = access::Properties::new();
    match edges[..] {
        [] => {
            edges.push(tx.create_edge(fact.subject, fact.relation, fact.object)?);
            chosen = set.clone();
        }
        // Edges that the analyst drew side by side each keep their own properties.
        [edge] if is_redrawn => {
            chosen = tx.by_name(tx.edge_properties(edge)?);
            chosen.retain(|key, _| sums.iter().all(|(sum, _)| sum != key));
            chosen.values_mut().for_each(|value| *value = Value::Null);
            chosen.extend(set.clone());
        }
        _ => {}
    }
    for (key, value) in chosen {
        tx.set_edge_property(edges[0], &key, value)?;
    }
    for (key, value) in sums {
        if !set.contains_key(key) {
            for &edge in &edges {
                tx.set_edge_property(edge, key, value.clone())?;
            }
        }
    }
    Ok(())
}
