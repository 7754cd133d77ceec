//! Works out, from the last step to the first, what each must deliver.
//!
//! This is where queries become cheap: a column that nothing reads is never built, and a hop whose
//! far end nothing reads is counted from degrees and not followed.

use super::Planner;
use crate::error::{Result, Span};
use crate::ir::{
    Aggregate, Aggregation, Aggregator, Demand, Expr, Op, Operator, Rows, Shape, Slot, Slots, Step,
};
use crate::syntax::ast::{Gather, Unary};
use crate::syntax::with_stack;

/// Where a merge counts its rows. No variable has this number.
const WEIGHT: Slot = Slot::MAX / 2;

/// What the steps after some point need.
#[derive(Clone)]
pub(super) struct Need {
    pub values: Slots,
    /// Slots of which it matters only whether they are null.
    presence: Slots,
    pub rows: Rows,
    /// The keys of the aggregation that the rows go to, if it takes them in any order and all at once.
    pub grouped_by: Option<Slots>,
}

impl Need {
    pub fn new(values: impl IntoIterator<Item = Slot>, rows: Rows) -> Need {
        Need {
            values: values.into_iter().collect(),
            presence: Slots::new(),
            rows,
            grouped_by: None,
        }
    }

    fn wants(&self, slot: Slot) -> bool {
        self.values.contains(&slot) || self.presence.contains(&slot)
    }

    /// Whether a step that finds `slots` can get by with saying how many it found.
    fn allows_tally(&self, slots: &[Slot]) -> bool {
        self.rows != Rows::Each && !slots.iter().any(|slot| self.values.contains(slot))
    }

    fn read(&mut self, expr: &Expr) {
        match (&expr.op, expr.args.first().and_then(Expr::as_slot)) {
            (Operator::Unary(Unary::IsNull | Unary::IsNotNull), Some(slot)) => {
                _ = self.presence.insert(slot)
            }
            _ => expr.add_slots(&mut self.values),
        }
    }

    fn provide(&mut self, slots: &[Slot]) {
        for slot in slots {
            self.values.remove(slot);
            self.presence.remove(slot);
        }
    }

    fn absorb(&mut self, inner: Need) {
        self.values.extend(inner.values);
        self.presence.extend(inner.presence);
    }
}

/// The slots that a step fills.
fn made_by(op: &Op) -> Vec<Slot> {
    match op {
        Op::Match(pattern) => {
            let edges = pattern.hops.iter().map(|hop| hop.leg.edge);
            edges
                .chain(pattern.nodes.iter().copied())
                .chain(pattern.paths.iter().map(|path| path.0))
                .collect()
        }
        Op::Scan(scan) => vec![scan.node],
        Op::Expand(expand) => {
            let edges = [&expand.leg]
                .into_iter()
                .chain(&expand.closing)
                .map(|leg| leg.edge);
            edges.chain(expand.target.unbound()).collect()
        }
        Op::Traverse(traverse) => {
            let locals = traverse
                .edge_tests
                .iter()
                .chain(&traverse.node_tests)
                .map(|test| test.0);
            locals
                .chain([traverse.leg.edge])
                .chain(traverse.target.unbound())
                .collect()
        }
        Op::Project(slot, _) | Op::Unwind(slot, _) => vec![*slot],
        Op::Optional { origin, steps } => steps
            .iter()
            .flat_map(|step| made_by(&step.op))
            .chain([*origin])
            .collect(),
        Op::Apply(apply) => {
            let status = apply.batching.iter().filter_map(|one| one.status);
            apply.outputs.iter().copied().chain(status).collect()
        }
        Op::Call(call) => call.yields.iter().map(|output| output.1).collect(),
        Op::Create(elements) => elements.iter().map(|element| element.slot).collect(),
        Op::Merge(merge) => merge.create.iter().map(|element| element.slot).collect(),
        Op::Filter(_)
        | Op::Aggregate(_)
        | Op::Sort(_)
        | Op::Slice(_)
        | Op::Set(_)
        | Op::Delete { .. } => Vec::new(),
    }
}

/// The slots that a step reads other than through expressions.
fn read_by(op: &Op) -> Vec<Slot> {
    let ends = |shape: &Shape| {
        if let Shape::Edge { from, to, .. } = *shape {
            vec![from, to]
        } else {
            Vec::new()
        }
    };
    match op {
        Op::Expand(expand) => {
            let taken = expand
                .taken
                .iter()
                .flat_map(|taken| [taken.edge, taken.ends[0], taken.ends[1]]);
            let sources = [&expand.leg]
                .into_iter()
                .chain(&expand.closing)
                .map(|leg| leg.from);
            sources.chain(taken).chain([expand.target.node]).collect()
        }
        Op::Traverse(traverse) => [
            &[traverse.leg.from, traverse.target.node],
            &traverse.taken[..],
        ]
        .concat(),
        Op::Apply(apply) => apply.imports.clone(),
        Op::Create(elements) => elements
            .iter()
            .flat_map(|element| ends(&element.shape))
            .collect(),
        Op::Merge(merge) => merge
            .create
            .iter()
            .flat_map(|element| ends(&element.shape))
            .collect(),
        _ => Vec::new(),
    }
}

impl Planner<'_> {
    /// Plans `steps`, and turns `need` from what follows them into what they need themselves.
    /// `one_row` says that they run once, on one row.
    pub(super) fn plan(
        &mut self,
        steps: &mut Vec<Step>,
        need: &mut Need,
        one_row: bool,
    ) -> Result<()> {
        let mut planned = Vec::with_capacity(steps.len() + 4);
        while let Some(mut step) = steps.pop() {
            if !self.optimise {
                need.rows = Rows::Each;
            }
            let first = one_row && steps.is_empty();
            match step.op {
                Op::Match(pattern) => steps.extend(self.pattern(pattern, need, first)?),
                Op::Project(slot, _) if self.optimise && !need.wants(slot) && !self.writes => {}
                _ => {
                    with_stack(|| self.plan_step(&mut step, need, first))?;
                    steps.extend(self.merge_before(&step, steps, need));
                    planned.push(step);
                }
            }
        }
        steps.extend(planned.into_iter().rev());
        Ok(())
    }

    /// When all that is left of the rows is a node that a hop has reached, many of them are alike.
    /// Merging those before the next hop keeps a chain of hops from multiplying its work.
    fn merge_before(&self, step: &Step, before: &[Step], need: &Need) -> Option<Step> {
        let costly = match &step.op {
            Op::Expand(_) => !step.demand.tally,
            Op::Traverse(_) => true,
            Op::Aggregate(aggregate) => aggregate
                .keys
                .iter()
                .any(|(_, key)| key.as_slot().is_none()),
            _ => false,
        };
        let mut hops = before
            .iter()
            .rev()
            .filter(|step| !matches!(step.op, Op::Filter(_)));
        let (Op::Expand(last), previous) = (&hops.next()?.op, &hops.next()?.op) else {
            return None;
        };
        // One node's neighbours seldom repeat.
        let repeats = !matches!(previous, Op::Scan(scan) if scan.lookup.is_some());
        let node = last.target.unbound()?;
        let alone = need.values.iter().eq([&node]) && need.presence.is_empty();
        if !(costly && repeats && alone && need.grouped_by.is_some() && need.rows != Rows::Each) {
            return None;
        }
        let weight = (need.rows == Rows::Counted).then_some(WEIGHT);
        let count = |slot| Aggregation {
            slot,
            function: Aggregator::Count,
            distinct: false,
            arguments: Vec::new(),
            span: Span::default(),
        };
        let merge = Aggregate::new(
            vec![(node, Expr::slot(node))],
            weight.map(count).into_iter().collect(),
        );
        Some(
            Op::Aggregate(Aggregate {
                ordered: false,
                weight,
                ..merge
            })
            .into(),
        )
    }

    fn plan_step(&mut self, step: &mut Step, need: &mut Need, one_row: bool) -> Result<()> {
        let made = made_by(&step.op);
        let tally = match &step.op {
            Op::Scan(scan) => need.allows_tally(&made) && scan.lookup.is_none(),
            Op::Traverse(traverse) => {
                need.rows == Rows::Distinct && need.allows_tally(&[traverse.leg.edge])
            }
            _ => need.allows_tally(&made),
        };
        step.id = self.step_count;
        self.step_count += 1;
        step.demand = Demand {
            slots: need.values.union(&need.presence).copied().collect(),
            tally,
            rows: need.rows,
        };

        self.plan_nested(step, &made, need, one_row)?;
        if let Op::Aggregate(aggregate) = &step.op {
            *need = aggregate_need(aggregate);
        } else {
            step.expressions()
                .into_iter()
                .for_each(|expr| need.read(expr));
            need.values.extend(read_by(&step.op));
            need.provide(&made);
        }
        if step.writes() || step.is_volatile() || matches!(step.op, Op::Sort(_) | Op::Slice(_)) {
            need.rows = Rows::Each;
        }
        step.expressions_mut().into_iter().try_for_each(|expr| {
            expr.for_subqueries(&mut |subquery| {
                let rows = match subquery.gather {
                    Gather::Exists => Rows::Distinct,
                    Gather::Count => Rows::Counted,
                    Gather::Collect => Rows::Each,
                };
                let mut need =
                    Need::new(subquery.result.into_iter().chain([subquery.origin]), rows);
                self.plan(&mut subquery.steps, &mut need, false)
            })
        })
    }

    fn plan_nested(
        &mut self,
        step: &mut Step,
        made: &[Slot],
        need: &mut Need,
        one_row: bool,
    ) -> Result<()> {
        let inner = match &step.op {
            Op::Optional { origin, .. } => {
                let own = |slots: &Slots| {
                    made.iter()
                        .copied()
                        .filter(|slot| slots.contains(slot))
                        .collect::<Slots>()
                };
                let mut inner = Need {
                    values: own(&need.values),
                    presence: own(&need.presence),
                    rows: need.rows,
                    grouped_by: None,
                };
                inner.values.insert(*origin);
                inner
            }
            Op::Apply(_) => Need::new(
                made.iter().copied().filter(|&slot| need.wants(slot)),
                Rows::Each,
            ),
            Op::Merge(_) => Need::new(made.iter().copied(), Rows::Each),
            _ => Need::new([], Rows::Each),
        };
        let one_row = one_row && !matches!(step.op, Op::Traverse(_));
        for steps in step.nested_mut() {
            let mut inner = inner.clone();
            self.plan(steps, &mut inner, one_row)?;
            need.absorb(inner);
        }
        Ok(())
    }
}

fn aggregate_need(aggregate: &Aggregate) -> Need {
    let mut need = Need::new([], Rows::Distinct);
    aggregate.keys.iter().for_each(|(_, key)| need.read(key));
    need.grouped_by = (!aggregate.ordered).then(|| {
        aggregate
            .keys
            .iter()
            .filter_map(|(_, key)| key.as_slot())
            .collect()
    });
    for aggregation in &aggregate.aggregations {
        need.rows = match aggregation.function {
            _ if aggregation.distinct => need.rows,
            Aggregator::Min | Aggregator::Max => need.rows,
            Aggregator::Count | Aggregator::Sum | Aggregator::Avg if need.rows != Rows::Each => {
                Rows::Counted
            }
            _ => Rows::Each,
        };
        match (
            aggregation.function,
            aggregation.distinct,
            aggregation.arguments.first().and_then(Expr::as_slot),
        ) {
            (Aggregator::Count, false, Some(slot)) => _ = need.presence.insert(slot),
            _ => aggregation
                .arguments
                .iter()
                .for_each(|argument| need.read(argument)),
        }
    }
    need
}
