//! Guesses how many rows a scan, a test or a hop gives. A bad guess costs time, never correctness.

use quipu_engine::KeyId;
use smol_str::SmolStr;

use super::Planner;
use crate::error::Result;
use crate::ir::{Expr, Hop, Leg, Lookup, LookupBy, Operator, Slot};
use crate::syntax::ast::{Binary, Comparison, Length, Logic, Unary};
use crate::value::Datum;

/// The share of a label's nodes that have one given value of a property that is not a key.
const EQUALITY: f64 = 0.02;
/// The length of a list that is not known until the query runs.
const LIST_LENGTH: f64 = 10.0;

/// The share of rows that pass a test.
pub(super) fn selectivity(test: &Expr) -> f64 {
    match test.op {
        Operator::Binary(Binary::Compare(Comparison::Equal)) => EQUALITY,
        Operator::Binary(Binary::Compare(Comparison::NotEqual))
        | Operator::Unary(Unary::Not | Unary::IsNotNull) => 0.9,
        Operator::Binary(Binary::Compare(_)) => 0.3,
        Operator::Binary(_) => 0.05,
        Operator::Logic(Logic::Or) => test.args.iter().map(selectivity).sum::<f64>().min(1.0),
        _ => 0.5,
    }
}

/// The node that a test picks out by a value, and how. `hops` lets a known relationship pick its node.
pub(super) fn lookups<'a>(
    test: &'a Expr,
    hops: &'a [Hop],
) -> impl Iterator<Item = (Slot, Lookup)> + 'a {
    let (sides, any_of): (&[usize], _) = match test.op {
        Operator::Binary(Binary::Compare(Comparison::Equal)) => (&[0, 1], false),
        Operator::Binary(Binary::In) => (&[0], true),
        _ => (&[], false),
    };
    sides.iter().filter_map(move |&side| {
        let (subject, value) = (&test.args[side], &test.args[1 - side]);
        let called = |name| subject.as_call(name)?[0].as_slot();
        let (node, by) = if let Some((node, key)) = subject.as_property() {
            (node, LookupBy::Property(key.clone()))
        } else if let Some(node) = called("id") {
            (node, LookupBy::Id)
        } else if let Some(node) = called("elementId") {
            (node, LookupBy::ElementId)
        } else {
            let slot = subject.as_slot()?;
            let hop = hops
                .iter()
                .find(|hop| hop.leg.edge == slot && hop.length.is_none());
            hop.map_or((slot, LookupBy::Identity), |hop| {
                (hop.leg.from, LookupBy::Relationship)
            })
        };
        value.is_simple().then(|| {
            (
                node,
                Lookup {
                    by,
                    value: value.clone(),
                    any_of,
                    uses: Default::default(),
                },
            )
        })
    })
}

impl Planner<'_> {
    /// How many nodes have all these labels, at most.
    pub(super) fn population(&self, labels: &[SmolStr]) -> Result<f64> {
        let mut count = self.graph.node_count();
        for label in labels {
            let nodes = self
                .graph
                .catalog()
                .label(label)
                .map(|label| self.graph.nodes_with(label))
                .transpose()?;
            count = count.min(nodes.map_or(0, |nodes| nodes.len()));
        }
        Ok(count.max(1) as f64)
    }

    pub(super) fn lookup_rows(&self, lookup: &Lookup, population: f64) -> f64 {
        let catalog = self.graph.catalog();
        let each = match &lookup.by {
            LookupBy::Property(key) => match catalog.key(key) {
                Some(KeyId::NAME) | None => 1.0,
                Some(key) if catalog.is_indexed(key) => 1.2,
                Some(_) => (population * EQUALITY).sqrt().max(2.0),
            },
            _ => 1.0,
        };
        each * match &lookup.value.op {
            _ if !lookup.any_of => 1.0,
            Operator::Constant(Datum::List(items)) => items.len() as f64,
            _ => LIST_LENGTH,
        }
    }

    /// How many edges a leg can follow, and from how many nodes.
    pub(super) fn edges_and_sources(&self, leg: &Leg) -> (f64, f64) {
        let (mut edges, mut sources) = (0, 1);
        for (edge_type, direction) in leg.resolve(self.graph.catalog()) {
            edges += self.graph.type_count(edge_type);
            sources = sources.max(self.graph.adjacency(edge_type, direction).row_estimate());
        }
        (edges as f64, sources as f64)
    }
}

/// How many paths of these lengths start at a node with `fan` edges.
pub(super) fn paths(fan: f64, length: Option<Length>) -> f64 {
    let Some(Length { min, max }) = length else {
        return fan;
    };
    let min = min.min(8);
    (min..=max.min(min + 4))
        .map(|hops| fan.powi(hops as i32))
        .sum()
}
