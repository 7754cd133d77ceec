//! Lays a pattern out as steps, with each test placed as early as it can run.

use quipu_engine::Direction;
use smol_str::SmolStr;

use super::Planner;
use super::demand::Need;
use super::order::{Access, Move};
use crate::error::{Result, Span};
use crate::ir::{
    Expand, Expr, Hop, Leg, LookupBy, Op, Operator, Pattern, Scan, Slot, Slots, Step, Taken,
    Target, Traverse,
};
use crate::syntax::ast::{Iteration, Length, Unary};

/// The estimated cost from which a pattern's first scan is shared between threads however short it is.
const HEAVY: f64 = 200_000.0;

struct Layout<'a> {
    planner: &'a Planner<'a>,
    hops: Vec<Hop>,
    /// The hops laid out so far.
    done: Vec<usize>,
    /// The paths and tests still to place, with the slots that they read.
    paths: Vec<(Slot, Expr)>,
    tests: Vec<(Slots, Expr)>,
    /// The pattern's slots that have no value yet.
    pending: Slots,
    steps: Vec<Step>,
    heavy: bool,
}

impl Planner<'_> {
    pub(super) fn pattern(
        &self,
        pattern: Pattern,
        need: &Need,
        one_row: bool,
    ) -> Result<Vec<Step>> {
        let accesses = self.accesses(&pattern)?;
        let (moves, cost) = self.order(&pattern, &accesses, need)?;
        let Pattern {
            nodes,
            hops,
            paths,
            filters,
        } = pattern;
        let answered = |filter| {
            moves.iter().any(|step| {
                matches!(step, Move::Scan(_, Some(used)) if accesses[*used].filter == filter && accesses[*used].lookup.by != LookupBy::Relationship)
            })
        };
        let tests = filters
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !answered(*index))
            .map(|(_, test)| (test.slots(), test));
        let pending = nodes
            .into_iter()
            .chain(hops.iter().map(|hop| hop.leg.edge))
            .chain(paths.iter().map(|path| path.0))
            .collect();
        let mut layout = Layout {
            planner: self,
            hops,
            done: Vec::new(),
            paths,
            tests: tests.collect(),
            pending,
            steps: Vec::new(),
            heavy: cost > HEAVY,
        };
        for (index, &step) in moves.iter().enumerate() {
            if self.optimise {
                layout.place_ready(false);
            }
            match step {
                Move::Scan(node, access) => layout.scan(
                    node,
                    access.map(|used| &accesses[used]),
                    one_row && index == 0,
                ),
                Move::Follow { hop, .. } if layout.done.contains(&hop) => {}
                Move::Follow { hop, backwards } => match layout.hops[hop].length {
                    Some(length) => layout.traverse(hop, backwards, length),
                    None => layout.expand(hop, backwards),
                },
            }
        }
        layout.place_ready(true);
        Ok(layout.steps)
    }
}

impl Layout<'_> {
    /// Adds the paths and tests whose slots are all bound. Volatile tests wait for the `end`.
    fn place_ready(&mut self, end: bool) {
        let mut ready = self.take_ready(end);
        self.steps.append(&mut ready);
    }

    fn take_ready(&mut self, end: bool) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for (slot, path) in self
            .paths
            .extract_if(.., |(_, path)| path.slots().is_disjoint(&self.pending))
        {
            steps.push(Op::Project(slot, path).into());
        }
        for step in &steps {
            if let Op::Project(slot, _) = step.op {
                self.pending.remove(&slot);
            }
        }
        let ready = self.tests.extract_if(.., |(slots, test)| {
            slots.is_disjoint(&self.pending) && (end || !test.is_volatile())
        });
        let mut ready: Vec<Expr> = ready.map(|(_, test)| test).collect();
        ready.sort_by_key(|test| !test.is_simple());
        steps.extend(ready.into_iter().map(|test| Step::from(Op::Filter(test))));
        steps
    }

    /// Takes the labels of a node that is about to be bound.
    fn take_labels(&mut self, node: Slot) -> Vec<SmolStr> {
        let label = |test: &Expr| {
            test.as_label_test()
                .filter(|found| found.0 == node)
                .map(|found| found.1.clone())
        };
        let tests = self.tests.extract_if(.., |(_, test)| {
            self.planner.optimise && label(test).is_some()
        });
        tests.filter_map(|(_, test)| label(&test)).collect()
    }

    /// Takes the tests that read nothing but this node.
    fn take_own_tests(&mut self, node: Slot) -> Vec<Expr> {
        let own = |(slots, test): &mut (Slots, Expr)| {
            self.planner.optimise && slots.iter().eq([&node]) && test.is_simple()
        };
        self.tests
            .extract_if(.., own)
            .map(|(_, test)| test)
            .collect()
    }

    fn target(&mut self, node: Slot) -> Target {
        match self.pending.remove(&node) {
            true => Target {
                node,
                bound: false,
                labels: self.take_labels(node),
                filters: self.take_own_tests(node),
            },
            false => Target {
                node,
                bound: true,
                labels: Vec::new(),
                filters: Vec::new(),
            },
        }
    }

    /// The tests of a scan that runs once stay apart from it, where they run in parallel.
    fn scan(&mut self, node: Slot, access: Option<&Access>, once: bool) {
        self.pending.remove(&node);
        let labels = self.take_labels(node);
        let filters = if once || access.is_some() {
            Vec::new()
        } else {
            self.take_own_tests(node)
        };
        let required = self
            .hops
            .iter()
            .filter(|hop| self.planner.optimise && hop.length.is_none_or(|length| length.min > 0));
        let mut legs = required.flat_map(|hop| [hop.followed(false).0, hop.followed(true).0]);
        let leading_to = legs
            .find(|leg| leg.from == node)
            .filter(|_| labels.is_empty());
        let lookup = access.map(|access| access.lookup.clone());
        self.steps.push(
            Op::Scan(Scan {
                node,
                labels,
                lookup,
                filters,
                leading_to,
                heavy: self.heavy,
            })
            .into(),
        );
    }

    /// The hops laid out so far that might match the same relationship as this one.
    fn rivals(&self, number: usize) -> Vec<&Hop> {
        let catalog = self.planner.graph.catalog();
        let same = |a: &SmolStr, b: &SmolStr| {
            a == b
                || catalog
                    .edge_type(a)
                    .zip(catalog.edge_type(b))
                    .is_some_and(|(a, b)| a.0 == b.0)
        };
        let hop = &self.hops[number];
        let overlaps = |other: &&Hop| {
            let (ours, theirs) = (&hop.leg.types, &other.leg.types);
            let shared = ours.is_empty()
                || theirs.is_empty()
                || ours.iter().any(|a| theirs.iter().any(|b| same(a, b)));
            other.clause == hop.clause
                && other.shortest.or(hop.shortest).is_none()
                && (shared || !self.planner.optimise)
        };
        self.done
            .iter()
            .map(|&done| &self.hops[done])
            .filter(overlaps)
            .collect()
    }

    fn finish_hop(&mut self, number: usize) {
        self.pending.remove(&self.hops[number].leg.edge);
        self.done.push(number);
    }

    fn expand(&mut self, number: usize, backwards: bool) {
        let (leg, to) = self.hops[number].followed(backwards);
        let (simple, others): (Vec<_>, Vec<_>) = self
            .rivals(number)
            .into_iter()
            .partition(|rival| rival.length.is_none() && self.planner.optimise);
        let taken = simple.into_iter().map(|rival| self.taken(rival)).collect();
        let mut apart: Vec<_> = others
            .into_iter()
            .map(|rival| (rival.leg.edge, leg.edge))
            .collect();
        let closing = self.closing(number, to);
        self.finish_hop(number);
        if let Some((number, closing)) = &closing {
            apart.extend(
                self.rivals(*number)
                    .into_iter()
                    .map(|rival| (rival.leg.edge, closing.edge)),
            );
            self.finish_hop(*number);
        }
        let expand = Expand {
            leg,
            closing: closing.map(|(_, leg)| leg),
            target: self.target(to),
            taken,
        };
        self.steps.push(Op::Expand(Box::new(expand)).into());
        let disjoint = |(a, b)| {
            Expr::new(
                Operator::Disjoint,
                [Expr::slot(a), Expr::slot(b)],
                Span::default(),
            )
        };
        self.steps.extend(
            apart
                .into_iter()
                .map(|pair| Step::from(Op::Filter(disjoint(pair)))),
        );
    }

    fn taken(&self, hop: &Hop) -> Taken {
        let lanes = hop.leg.resolve(self.planner.graph.catalog());
        // A type that a query has yet to create has no lane, so its direction is unknown.
        let all = |direction| !self.planner.writes && lanes.iter().all(|lane| lane.1 == direction);
        let ends = if all(Direction::In) {
            [hop.to, hop.leg.from]
        } else {
            [hop.leg.from, hop.to]
        };
        Taken {
            edge: hop.leg.edge,
            ends,
            directed: all(Direction::In) || all(Direction::Out),
        }
    }

    /// Another hop from a bound node to the unbound node `to`, which closes a cycle.
    fn closing(&self, first: usize, to: Slot) -> Option<(usize, Leg)> {
        let wanted = self.planner.optimise && self.pending.contains(&to);
        let open = (0..self.hops.len())
            .filter(|number| wanted && *number != first && self.hops[*number].length.is_none());
        let ways = open.flat_map(|number| {
            [false, true].map(|backwards| (number, self.hops[number].followed(backwards)))
        });
        ways.filter(|(_, (leg, end))| *end == to && !self.pending.contains(&leg.from))
            .map(|(number, (leg, _))| (number, leg))
            .next()
    }

    fn traverse(&mut self, number: usize, backwards: bool, length: Length) {
        let (leg, to) = self.hops[number].followed(backwards);
        let shortest = self.hops[number].shortest;
        if shortest.is_some() {
            self.place_ready(false);
        }
        let taken = self
            .rivals(number)
            .into_iter()
            .map(|rival| rival.leg.edge)
            .collect();
        let (edge_tests, node_tests) = (
            self.take_step_tests(leg.edge, "relationships"),
            self.take_step_tests(leg.edge, "nodes"),
        );
        let target = self.target(to);
        // Tests of the far end come after a search for shortest paths; tests of the path go into it.
        let mut after = shortest.map_or(Vec::new(), |_| self.take_ready(false));
        self.finish_hop(number);
        let mut accept = shortest.map_or(Vec::new(), |_| self.take_ready(false));
        after.extend(
            accept
                .iter()
                .filter(|step| matches!(step.op, Op::Project(..)))
                .cloned(),
        );
        if !accept.iter().any(|step| matches!(step.op, Op::Filter(_))) {
            accept.clear();
        }
        let traverse = Traverse {
            leg,
            target,
            length,
            shortest,
            backwards,
            taken,
            edge_tests,
            node_tests,
            accept,
        };
        self.steps.push(Op::Traverse(Box::new(traverse)).into());
        self.steps.append(&mut after);
    }

    /// Takes tests such as `all(x IN nodes(path) WHERE …)`, which can prune the search at each step.
    fn take_step_tests(&mut self, edges: Slot, part: &str) -> Vec<(Slot, Expr)> {
        let is_whole_path = |slot| {
            self.paths.iter().any(|(path, parts)| {
                *path == slot && parts.args.len() == 2 && parts.args[1].as_slot() == Some(edges)
            })
        };
        let step_test = |test: &Expr| {
            let Operator::Iterate {
                kind: kind @ (Iteration::All | Iteration::None),
                item,
            } = test.op
            else {
                return None;
            };
            let [list, inner, _] = test.args.as_slice() else {
                return None;
            };
            let of_path = list
                .as_call(part)
                .and_then(|args| args[0].as_slot())
                .is_some_and(is_whole_path);
            let of_edges = part == "relationships" && list.as_slot() == Some(edges);
            let usable = self.planner.optimise
                && (of_path || of_edges)
                && inner.is_simple()
                && inner.slots().is_disjoint(&self.pending);
            usable.then(|| {
                (
                    item,
                    if kind == Iteration::All {
                        inner.clone()
                    } else {
                        inner.clone().then(Operator::Unary(Unary::Not))
                    },
                )
            })
        };
        let mut taken = Vec::new();
        self.tests
            .retain(|(_, test)| step_test(test).map(|found| taken.push(found)).is_none());
        taken
    }
}
