//! Rules that rearrange steps without changing their result.

use super::{Planner, is_unique};
use crate::error::Result;
use crate::ir::{Aggregate, Aggregator, Expr, Op, Operator, Pattern, Slot, Slots, Step};
use crate::syntax::with_stack;

/// No more clauses join a pattern that has this many nodes and hops, which keeps planning quick.
const MOST_JOINED: usize = 24;

impl Planner<'_> {
    pub(super) fn rewrite(&mut self, steps: &mut Vec<Step>) -> Result<()> {
        // Whether the rows so far may be in an order that the user chose.
        let mut in_order = false;
        for mut step in std::mem::take(steps) {
            self.rewrite_inside(&mut step)?;
            match step.op {
                Op::Match(pattern) => self.add_match(steps, pattern),
                Op::Filter(test)
                    if let Some(pattern) = open_pattern(steps).filter(|_| !test.is_volatile()) =>
                {
                    pattern.filters.extend(test.conjuncts());
                }
                Op::Aggregate(mut aggregate) => {
                    let collects = aggregate
                        .aggregations
                        .iter()
                        .any(|one| one.function == Aggregator::Collect);
                    aggregate.ordered = in_order && (collects || !aggregate.keys.is_empty());
                    let deferred = self.group_by_nodes(&mut aggregate)?;
                    steps.push(Op::Aggregate(aggregate).into());
                    steps.extend(deferred);
                }
                Op::Slice(_) => add_slice(steps, step),
                _ => {
                    in_order |= matches!(
                        step.op,
                        Op::Sort(_) | Op::Unwind(..) | Op::Call(_) | Op::Apply(_)
                    );
                    steps.push(step);
                }
            }
        }
        Ok(())
    }

    fn rewrite_inside(&mut self, step: &mut Step) -> Result<()> {
        step.nested_mut()
            .iter_mut()
            .try_for_each(|steps| with_stack(|| self.rewrite(steps)))?;
        step.expressions_mut().into_iter().try_for_each(|expr| {
            expr.for_subqueries(&mut |subquery| self.rewrite(&mut subquery.steps))
        })
    }

    /// Joins neighbouring `MATCH` clauses into one pattern, so that either may supply the start.
    fn add_match(&mut self, steps: &mut Vec<Step>, mut pattern: Pattern) {
        self.labels
            .extend(pattern.nodes.iter().map(|&node| (node, Vec::new())));
        for test in &pattern.filters {
            if let Some((node, label)) = test
                .as_label_test()
                .filter(|(node, _)| pattern.nodes.contains(node))
            {
                self.labels.entry(node).or_default().push(label.clone());
            }
        }
        let small = |earlier: &&mut Pattern| earlier.nodes.len() + earlier.hops.len() < MOST_JOINED;
        match open_pattern(steps)
            .filter(small)
            .filter(|_| is_open(&pattern))
        {
            Some(earlier) => {
                let clause = earlier.hops.last().map_or(0, |hop| hop.clause + 1);
                pattern.hops.iter_mut().for_each(|hop| hop.clause = clause);
                earlier.nodes.extend(pattern.nodes);
                earlier.hops.extend(pattern.hops);
                earlier.paths.extend(pattern.paths);
                earlier.filters.extend(pattern.filters);
            }
            None => steps.push(Op::Match(pattern).into()),
        }
    }

    /// Groups by a node in place of a property that identifies it, and drops keys that follow from
    /// other keys. Returns the steps that compute the dropped keys afterwards, once for each group.
    fn group_by_nodes(&mut self, aggregate: &mut Aggregate) -> Result<Vec<Step>> {
        for counted in aggregate
            .aggregations
            .iter_mut()
            .filter(|one| one.function == Aggregator::Count && one.distinct)
        {
            if let Some(node) = self.identified_node(&counted.arguments[0])? {
                counted.arguments[0] = Expr::slot(node);
            }
        }
        let mut nodes: Slots = aggregate
            .keys
            .iter()
            .filter_map(|(_, key)| key.as_slot())
            .collect();
        let mut keys = Vec::new();
        for (_, key) in &aggregate.keys {
            if let Some(node) = self
                .identified_node(key)?
                .filter(|&node| nodes.insert(node))
            {
                keys.push((node, Expr::slot(node)));
            }
        }
        // Only nodes qualify: other values can group together and yet differ, as 1 and 1.0 do.
        nodes.retain(|node| self.labels.contains_key(node));
        let mut deferred = Vec::new();
        for (slot, key) in std::mem::take(&mut aggregate.keys) {
            let follows = !nodes.is_empty()
                && key.as_slot().is_none()
                && key.is_simple()
                && key.slots().is_subset(&nodes);
            if follows {
                deferred.push(Op::Project(slot, key).into())
            } else {
                keys.push((slot, key))
            }
        }
        aggregate.keys = keys;
        Ok(deferred)
    }

    /// The node, if this is a property that every node of its label has, each with its own value.
    fn identified_node(&mut self, expr: &Expr) -> Result<Option<Slot>> {
        let catalog = self.graph.catalog();
        let Some((node, key)) = expr.as_property().filter(|_| !self.writes) else {
            return Ok(None);
        };
        let Some(key) = catalog.key(key) else {
            return Ok(None);
        };
        let Some(labels) = self.labels.get(&node) else {
            return Ok(None);
        };
        let known = labels
            .iter()
            .filter_map(|label| catalog.label(label))
            .map(Some);
        for label in known.chain(labels.is_empty().then_some(None)) {
            if is_unique(self.graph, label, key)? {
                self.unique.push((label, key));
                return Ok(Some(node));
            }
        }
        Ok(None)
    }
}

/// Whether more may join a pattern. More tests would change which paths are shortest.
fn is_open(pattern: &Pattern) -> bool {
    pattern.hops.iter().all(|hop| hop.shortest.is_none())
        && !pattern.filters.iter().any(Expr::is_volatile)
}

fn open_pattern(steps: &mut [Step]) -> Option<&mut Pattern> {
    match &mut steps.last_mut()?.op {
        Op::Match(pattern) if is_open(pattern) => Some(pattern),
        _ => None,
    }
}

/// Tells a sort or `DISTINCT` how few rows are wanted, and moves projections to after the cut.
fn add_slice(steps: &mut Vec<Step>, step: Step) {
    let Op::Slice(slice) = &step.op else { return };
    let enough = Some(slice.clone()).filter(|slice| slice.limit.is_some() && !step.is_volatile());
    let mut sort = steps.pop_if(|last| matches!(last.op, Op::Sort(_)));
    let (mut early, mut late) = (Vec::new(), Vec::new());
    let mut needed_early = Slots::new();
    while let Some(Step {
        op: Op::Project(slot, value),
        ..
    }) = steps.pop_if(|last| matches!(last.op, Op::Project(..)))
    {
        let keys = sort.iter_mut().flat_map(Step::expressions_mut);
        if needed_early.contains(&slot) || !inline(keys.collect(), slot, &value) {
            value.add_slots(&mut needed_early);
            early.push(Op::Project(slot, value).into());
        } else {
            late.push(Op::Project(slot, value).into());
        }
    }
    match (&mut sort, steps.last_mut()) {
        (
            Some(Step {
                op: Op::Sort(sort), ..
            }),
            _,
        ) => sort.enough = enough,
        (
            _,
            Some(Step {
                op: Op::Aggregate(distinct),
                ..
            }),
        ) if distinct.aggregations.is_empty() && enough.is_some() => {
            (distinct.enough, distinct.ordered) = (enough, true);
        }
        _ => {}
    }
    steps.extend(
        early
            .into_iter()
            .rev()
            .chain(sort)
            .chain([step])
            .chain(late.into_iter().rev()),
    );
}

/// Puts `value` in place of `slot` in sort keys, if that is cheap and safe. A sort evaluates a
/// key only for the rows that the keys before it leave in the running.
fn inline(mut keys: Vec<&mut Expr>, slot: Slot, value: &Expr) -> bool {
    let cheap = !value.any(&|op| !matches!(op, Operator::Slot(_) | Operator::Property(_)));
    keys.retain(|key| key.slots().contains(&slot));
    if !keys.iter().all(|key| cheap && key.as_slot().is_some()) {
        return false;
    }
    keys.into_iter().for_each(|key| *key = value.clone());
    true
}
