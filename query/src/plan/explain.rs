//! Describes a plan's steps, for `EXPLAIN` and `PROFILE`.

use std::fmt::from_fn;

use smol_str::SmolStr;

use crate::bind::Bound;
use crate::ir::{Element, Expr, Leg, LookupBy, Op, Operator, Shape, Slice, Slot, Step, Target};
use crate::syntax::ast::{Arrow, Binary, Length, Shortest, Unary};
use crate::syntax::with_stack;
use crate::value::{write_name, write_string};

/// One step. Its operator is indented by how deeply the step is nested.
pub struct Line {
    pub id: usize,
    pub operator: String,
    pub details: String,
}

struct Describer<'a> {
    text: &'a str,
    bound: &'a Bound,
    lines: Vec<Line>,
}

/// The steps in the order in which rows pass through them.
pub fn explain(steps: &[Step], bound: &Bound, text: &str) -> Vec<Line> {
    let mut describer = Describer {
        text,
        bound,
        lines: Vec::new(),
    };
    describer.steps(steps, 0);
    describer.lines
}

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}

fn names<'a>(names: impl IntoIterator<Item = &'a SmolStr>, separator: &str) -> String {
    let each = names.into_iter().enumerate();
    each.map(|(index, name)| {
        format!(
            "{}{}",
            if index == 0 { ":" } else { separator },
            from_fn(|f| write_name(f, name))
        )
    })
    .collect()
}

impl Describer<'_> {
    fn steps(&mut self, steps: &[Step], depth: usize) {
        for step in steps {
            let (operator, details) = self.step(step);
            self.lines.push(Line {
                id: step.id,
                operator: format!("{}{operator}", "· ".repeat(depth)),
                details,
            });
            step.nested()
                .iter()
                .for_each(|inner| with_stack(|| self.steps(inner, depth + 1)));
            step.expressions()
                .into_iter()
                .for_each(|expr| self.subqueries(expr, depth + 1));
        }
    }

    fn subqueries(&mut self, expr: &Expr, depth: usize) {
        match &expr.op {
            Operator::Subquery(subquery) => with_stack(|| self.steps(&subquery.steps, depth)),
            _ => expr.args.iter().for_each(|arg| self.subqueries(arg, depth)),
        }
    }

    fn step(&self, step: &Step) -> (&'static str, String) {
        let or_tally = |listing, counting| if step.demand.tally { counting } else { listing };
        match &step.op {
            Op::Match(_) => ("Match", String::new()),
            Op::Scan(scan) => {
                let node = format!(
                    "({}{}){}",
                    self.slot(scan.node),
                    names(&scan.labels, ":"),
                    self.tests(&scan.filters)
                );
                let Some(lookup) = &scan.lookup else {
                    return (or_tally("Scan", "CountNodes"), node);
                };
                let by = match &lookup.by {
                    LookupBy::Property(key) => key,
                    LookupBy::Id => "id",
                    LookupBy::ElementId => "elementId",
                    LookupBy::Identity => "node",
                    LookupBy::Relationship => "relationship",
                };
                (
                    "Lookup",
                    format!(
                        "{node} by {by} {} {}",
                        if lookup.any_of { "IN" } else { "=" },
                        self.expr(&lookup.value)
                    ),
                )
            }
            Op::Expand(expand) => {
                let legs = [&expand.leg].into_iter().chain(&expand.closing);
                let hops = joined(legs.map(|leg| self.hop(leg, None, &expand.target)));
                let operator = match (&expand.closing, expand.target.bound) {
                    (Some(_), _) => or_tally("Intersect", "CountIntersection"),
                    (_, true) => "Connect",
                    _ => or_tally("Expand", "CountEdges"),
                };
                (operator, hops + &self.tests(&expand.target.filters))
            }
            Op::Traverse(traverse) => {
                let operator = match traverse.shortest {
                    Some(Shortest::One) => "ShortestPath",
                    Some(Shortest::All) => "AllShortestPaths",
                    None => or_tally("Paths", "Reach"),
                };
                let tests = traverse
                    .edge_tests
                    .iter()
                    .chain(&traverse.node_tests)
                    .map(|test| &test.1);
                let tests = self.tests(tests.chain(&traverse.target.filters));
                (
                    operator,
                    self.hop(&traverse.leg, Some(traverse.length), &traverse.target) + &tests,
                )
            }
            Op::Filter(test) => ("Filter", self.expr(test)),
            Op::Project(slot, value) => ("Project", self.named(*slot, value)),
            Op::Unwind(slot, list) => ("Unwind", self.named(*slot, list)),
            Op::Optional { .. } => ("Optional", String::new()),
            Op::Apply(apply) => (
                if apply.branches.len() > 1 {
                    "Union"
                } else {
                    "Subquery"
                },
                joined(apply.outputs.iter().map(|&slot| self.slot(slot))),
            ),
            Op::Call(call) => (
                "Call",
                format!(
                    "{}({})",
                    call.procedure.name,
                    joined(call.arguments.iter().map(|e| self.expr(e)))
                ),
            ),
            Op::Aggregate(aggregate) if aggregate.weight.is_some() => {
                ("CountRepeats", self.slot(aggregate.keys[0].0))
            }
            Op::Aggregate(aggregate) => {
                let keys = joined(
                    aggregate
                        .keys
                        .iter()
                        .map(|(slot, key)| self.named(*slot, key)),
                );
                let totals = joined(aggregate.aggregations.iter().map(|one| self.slot(one.slot)));
                match (totals.is_empty(), keys.is_empty()) {
                    (true, _) => ("Distinct", keys),
                    (_, true) => ("Aggregate", totals),
                    _ => ("Aggregate", format!("{totals} by {keys}")),
                }
            }
            Op::Sort(sort) => {
                let keys = sort
                    .keys
                    .iter()
                    .map(|(key, descends)| self.expr(key) + if *descends { " DESC" } else { "" });
                (
                    if sort.enough.is_some() { "Top" } else { "Sort" },
                    joined(keys),
                )
            }
            Op::Slice(Slice { skip, limit }) => {
                let counts = [("SKIP", skip), ("LIMIT", limit)].into_iter();
                (
                    "Slice",
                    joined(counts.filter_map(|(word, count)| {
                        Some(format!("{word} {}", self.expr(count.as_ref()?)))
                    })),
                )
            }
            Op::Create(elements) => ("Create", self.elements(elements)),
            Op::Merge(merge) => ("Merge", self.elements(&merge.create)),
            Op::Set(assignments) => (
                "Set",
                joined(assignments.iter().map(|one| self.expr(&one.target))),
            ),
            Op::Delete { detach, targets } => (
                if *detach { "DetachDelete" } else { "Delete" },
                joined(targets.iter().map(|e| self.expr(e))),
            ),
        }
    }

    fn slot(&self, slot: Slot) -> String {
        match self.bound.slot_names[slot].as_str() {
            "" => format!("_{slot}"),
            name => name.to_owned(),
        }
    }

    fn named(&self, slot: Slot, value: &Expr) -> String {
        let (name, value) = (self.slot(slot), self.expr(value));
        if name == value {
            name
        } else {
            format!("{value} AS {name}")
        }
    }

    fn tests<'e>(&self, tests: impl IntoIterator<Item = &'e Expr>) -> String {
        let each = tests.into_iter().enumerate();
        each.map(|(index, test)| {
            format!(
                " {} {}",
                if index == 0 { "WHERE" } else { "AND" },
                self.expr(test)
            )
        })
        .collect()
    }

    fn hop(&self, leg: &Leg, length: Option<Length>, target: &Target) -> String {
        let length = length.map_or(String::new(), |Length { min, max }| match max {
            usize::MAX => format!("*{min}.."),
            _ => format!("*{min}..{max}"),
        });
        let (left, right) = (
            if leg.arrow == Arrow::Left { "<" } else { "" },
            if leg.arrow == Arrow::Right { ">" } else { "" },
        );
        let edge = format!(
            "{}{}{length}",
            self.bound.slot_names[leg.edge],
            names(&leg.types, "|")
        );
        format!(
            "({}){left}-[{edge}]-{right}({}{})",
            self.slot(leg.from),
            self.slot(target.node),
            names(&target.labels, ":")
        )
    }

    fn elements(&self, elements: &[Element]) -> String {
        joined(elements.iter().map(|element| match &element.shape {
            Shape::Node(labels) => format!(
                "({}{})",
                self.slot(element.slot),
                names(labels.iter().map(|label| &label.text), ":")
            ),
            Shape::Edge { from, name, to } => format!(
                "({})-[{}]->({})",
                self.slot(*from),
                names([&name.text], ""),
                self.slot(*to)
            ),
        }))
    }

    /// Spells out what the binder or planner may have made up, and quotes the rest from the query.
    fn expr(&self, expr: &Expr) -> String {
        let arg = |index: usize| self.expr(&expr.args[index]);
        match &expr.op {
            Operator::Slot(slot) => self.slot(*slot),
            Operator::Constant(crate::value::Datum::Text(text)) => {
                from_fn(|f| write_string(f, text)).to_string()
            }
            Operator::Property(key) => format!("{}.{key}", arg(0)),
            Operator::HasLabel(label) => arg(0) + &names([label], ""),
            Operator::Binary(how @ Binary::Compare(_)) => {
                format!("{} {} {}", arg(0), how.symbol(), arg(1))
            }
            Operator::Unary(Unary::IsNotNull) => format!("{} IS NOT NULL", arg(0)),
            Operator::Unary(Unary::Not) => format!("NOT {}", arg(0)),
            Operator::Disjoint => format!("disjoint({}, {})", arg(0), arg(1)),
            Operator::Path => format!("path({})", joined((0..expr.args.len()).map(arg))),
            _ => expr
                .span
                .of(self.text)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        }
    }
}
