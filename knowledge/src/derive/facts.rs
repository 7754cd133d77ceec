//! The third step of derivation: summing up the statements of each fact in one edge.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use quipu_engine::{Direction, Edge, Graph, Node, Transaction, Value};

use crate::Ontology;
use crate::access::{self, Access};
use crate::claim::Fact;
use crate::corrections::{self, Hold, Verdict};
use crate::error::Result;
use crate::layout::STATES;

/// What some reports say for a fact. Joining is commutative, so their order does not matter.
#[derive(Clone, Copy, Default)]
struct Support {
    confidence: Option<f64>,
    reports: i64,
    first_seen: Option<Date>,
    last_seen: Option<Date>,
}

impl Support {
    fn of_report(confidence: Option<f64>, published: Option<Date>) -> Self {
        Self {
            confidence,
            reports: 1,
            first_seen: published,
            last_seen: published,
        }
    }

    fn of_edge(graph: &Graph, edge: Edge) -> Result<Self> {
        let get = |property| graph.get_of_edge(edge, property);
        Ok(Self {
            confidence: get("confidence")?.as_float(),
            reports: get("reports")?.as_int().unwrap_or(0),
            first_seen: access::date(get("first_seen")?),
            last_seen: access::date(get("last_seen")?),
        })
    }

    fn of_statements(graph: &Graph, statements: Vec<Node>) -> Result<Self> {
        let mut by_report = BTreeMap::<Node, Option<f64>>::new();
        for statement in statements {
            if let Some(report) = graph.first_linked(statement, STATES, Direction::In)? {
                let best = by_report.entry(report).or_default();
                *best = higher(*best, graph.get(statement, "confidence")?.as_float());
            }
        }
        by_report
            .into_iter()
            .try_fold(Self::default(), |sum, (report, confidence)| {
                let published = access::date(graph.get(report, "published")?);
                Ok(sum.join(Self::of_report(confidence, published)))
            })
    }

    /// The support of both, which must share no report.
    fn join(self, other: Self) -> Self {
        Self {
            confidence: higher(self.confidence, other.confidence),
            reports: self.reports + other.reports,
            first_seen: self.first_seen.into_iter().chain(other.first_seen).min(),
            last_seen: self.last_seen.max(other.last_seen),
        }
    }

    fn properties(self) -> [(&'static str, Value); 4] {
        [
            ("confidence", self.confidence.into()),
            ("reports", self.reports.into()),
            ("first_seen", self.first_seen.into()),
            ("last_seen", self.last_seen.into()),
        ]
    }
}

fn higher(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

/// The facts that one derivation must write.
pub(super) struct Facts<'o> {
    ontology: &'o Ontology,
    /// Those that new reports add to.
    gained: BTreeMap<Fact<'o>, Support>,
    /// Those that must be summed up from all their statements.
    stale: BTreeSet<Fact<'o>>,
}

impl<'o> Facts<'o> {
    pub fn new(ontology: &'o Ontology, stale: BTreeSet<Fact<'o>>) -> Self {
        Self {
            ontology,
            gained: BTreeMap::new(),
            stale,
        }
    }

    /// Notes the facts that one new report states, each with its confidence.
    pub fn gain(&mut self, stated: BTreeMap<Fact<'o>, f64>, published: Option<Date>) {
        for (fact, confidence) in stated {
            let sum = self.gained.entry(fact).or_default();
            *sum = sum.join(Support::of_report(Some(confidence), published));
        }
    }

    pub fn recount(&mut self, fact: Fact<'o>) {
        self.stale.insert(fact);
    }

    /// Holds a fact that is about to get its first statement although its edge exists. Such an
    /// edge was loaded in bulk, as were its ends, which are held by now.
    pub fn adopt_if_stranger(&self, tx: &mut Transaction, fact: Fact<'o>) -> Result<()> {
        let ontology = self.ontology;
        if !self.stale.contains(&fact)
            && let Some(&edge) = fact.edges(tx)?.first()
            && let Some(claim) = fact.claim(tx, ontology)?
            && corrections::hold_on(tx, ontology, &claim.subject)?.is_some()
            && corrections::hold_on(tx, ontology, &claim.object)?.is_some()
            && corrections::hold_on(tx, ontology, &claim)?.is_none()
            && fact.statements(tx)?.is_empty()
        {
            let set = tx.by_name(tx.edge_properties(edge)?);
            corrections::record(
                tx,
                ontology,
                &claim,
                &Verdict::Hold(Hold {
                    created: false,
                    set,
                }),
            )?;
        }
        Ok(())
    }

    /// Creates, updates or deletes the edge of each fact.
    pub fn write(self, tx: &mut Transaction) -> Result<()> {
        let all: BTreeSet<_> = self.stale.iter().chain(self.gained.keys()).collect();
        for fact in all {
            let hold = match fact.claim(tx, self.ontology)? {
                Some(claim) => corrections::hold_on(tx, self.ontology, &claim)?,
                None => None,
            };
            let edges = fact.edges(tx)?;
            // The edge of a held fact may carry the analyst's figures in place of the sums.
            let gained = self
                .gained
                .get(fact)
                .filter(|_| hold.is_none() && !self.stale.contains(fact));
            let support = match (gained, edges.first()) {
                (Some(gained), Some(&edge)) => gained.join(Support::of_edge(tx, edge)?),
                (Some(gained), None) => *gained,
                (None, _) => Support::of_statements(tx, fact.statements(tx)?)?,
            };
            if support.reports > 0 || hold.is_some() {
                write_edges(tx, fact, edges, support, hold.unwrap_or_default())?;
            } else {
                for edge in edges {
                    tx.delete_edge(edge)?;
                }
            }
        }
        Ok(())
    }
}

fn write_edges(
    tx: &mut Transaction,
    fact: &Fact,
    mut edges: Vec<Edge>,
    mut support: Support,
    hold: Hold,
) -> Result<()> {
    if edges.is_empty() {
        edges.push(tx.create_edge(fact.subject, fact.relation, fact.object)?);
        for (key, value) in &hold.set {
            tx.set_edge_property(edges[0], key, value.clone())?;
        }
    }
    if hold.created {
        support.confidence = Some(1.0);
    }
    for edge in edges {
        for (key, value) in support.properties() {
            if !hold.set.contains_key(key) {
                tx.set_edge_property(edge, key, value)?;
            }
        }
    }
    Ok(())
}
