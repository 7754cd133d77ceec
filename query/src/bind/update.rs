//! Binds the clauses that write.

use super::Binder;
use super::pattern::{MAX_NODES, path_of, property_entries, property_test};
use crate::error::{Error, Result};
use crate::ir::{
    Apply, Assignment, Change, Element, Expr, Hop, Leg, Merge, Op, Operator, Pattern, Shape, Slot,
    Step, Type,
};
use crate::syntax::ast::{self, Arrow, Clause, ClauseKind, EdgePattern, Name, NodePattern};

impl<'a> Binder<'a> {
    pub(super) fn create(
        &mut self,
        patterns: &'a [ast::Pattern],
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        for pattern in patterns {
            if let Some((edge, _)) = pattern
                .hops
                .iter()
                .find(|(edge, _)| edge.arrow == Arrow::Either)
            {
                return Err(Error::syntax(
                    "a relationship is created with exactly one direction",
                    edge.span,
                ));
            }
            let (elements, path) = self.elements(pattern)?;
            match steps.last_mut() {
                // A script of thousands of CREATE clauses is one step.
                Some(Step {
                    op: Op::Create(earlier),
                    ..
                }) => earlier.extend(elements),
                _ => steps.push(Op::Create(elements).into()),
            }
            steps.extend(path);
        }
        Ok(())
    }

    /// What a pattern creates, in order, and the step that then names its path.
    fn elements(&mut self, pattern: &'a ast::Pattern) -> Result<(Vec<Element>, Option<Step>)> {
        if pattern.shortest.is_some() {
            return Err(Error::syntax(
                "a shortest path cannot be created",
                pattern.start.span,
            ));
        }
        let mut elements = Vec::new();
        let first = self.new_node(&pattern.start, pattern.hops.is_empty(), &mut elements)?;
        let (mut left, mut edges) = (first, Vec::new());
        for (edge, node) in &pattern.hops {
            let right = self.new_node(node, false, &mut elements)?;
            let element = self.new_edge(edge, left, right)?;
            edges.push(element.slot);
            elements.push(element);
            left = right;
        }
        let path = pattern
            .variable
            .as_ref()
            .map(|name| self.declare(name, Type::PATH))
            .transpose()?;
        Ok((
            elements,
            path.map(|slot| Op::Project(slot, path_of(first, &edges)).into()),
        ))
    }

    fn new_node(
        &mut self,
        node: &'a NodePattern,
        alone: bool,
        elements: &mut Vec<Element>,
    ) -> Result<Slot> {
        if let Some(slot) = self.existing(node.variable.as_ref(), Type::NODE)? {
            if alone || node.labels.is_some() || node.properties.is_some() {
                return Err(Error::syntax(
                    "this variable is already bound, so its node cannot be created again",
                    node.span,
                ));
            }
            return Ok(slot);
        }
        let labels = node
            .labels
            .as_ref()
            .map_or(Some(Vec::new()), |labels| labels.plain());
        let Some(labels) = labels.filter(|_| node.filter.is_none()) else {
            return Err(Error::syntax(
                "a new node takes plain labels and properties only",
                node.span,
            ));
        };
        let properties = node
            .properties
            .as_ref()
            .map(|map| self.expr(map))
            .transpose()?;
        let slot = self.fresh(node.variable.as_ref(), Type::NODE);
        elements.push(Element {
            slot,
            shape: Shape::Node(labels),
            properties,
            span: node.span,
        });
        Ok(slot)
    }

    fn new_edge(&mut self, edge: &'a EdgePattern, left: Slot, right: Slot) -> Result<Element> {
        if let Some(name) = &edge.variable {
            self.check_free(&name.text, name.span)?;
        }
        let ([name], None, None) = (edge.types.as_slice(), edge.length, &edge.filter) else {
            return Err(Error::syntax(
                "a new relationship takes exactly one type, and no length or WHERE",
                edge.span,
            ));
        };
        let (from, to) = if edge.arrow == Arrow::Left {
            (right, left)
        } else {
            (left, right)
        };
        let properties = edge
            .properties
            .as_ref()
            .map(|map| self.expr(map))
            .transpose()?;
        let slot = self.fresh(edge.variable.as_ref(), Type::EDGE);
        Ok(Element {
            slot,
            shape: Shape::Edge {
                from,
                name: name.clone(),
                to,
            },
            properties,
            span: edge.span,
        })
    }

    pub(super) fn merge(
        &mut self,
        pattern: &'a ast::Pattern,
        on_create: &'a [ast::Assignment],
        on_match: &'a [ast::Assignment],
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        if pattern.hops.len() >= MAX_NODES {
            return Err(Error::syntax(
                format!("one MERGE can have at most {MAX_NODES} nodes"),
                pattern.start.span,
            ));
        }
        let edges = pattern.hops.iter().map(|(edge, _)| edge);
        for properties in pattern
            .nodes()
            .map(|node| &node.properties)
            .chain(edges.clone().map(|edge| &edge.properties))
        {
            property_entries(properties.as_ref())?;
        }
        let (create, path) = self.elements(pattern)?;
        let find = vec![Op::Match(searching_for(&create, edges.map(|edge| edge.arrow))).into()];
        let merge = Merge {
            find,
            create,
            on_create: self.assignments(on_create)?,
            on_match: self.assignments(on_match)?,
        };
        steps.push(Op::Merge(Box::new(merge)).into());
        steps.extend(path);
        Ok(())
    }

    pub(super) fn assignments(
        &mut self,
        assignments: &'a [ast::Assignment],
    ) -> Result<Vec<Assignment>> {
        let bind = |assignment: &'a ast::Assignment| {
            let (target, kind, change) = match assignment {
                ast::Assignment::Property { target, key, value } => (
                    target,
                    Type::ELEMENT,
                    Change::Property(self.expect(key, Type::TEXT)?.0, self.expr(value)?),
                ),
                ast::Assignment::Properties {
                    target,
                    map,
                    replace,
                } => {
                    let (map, _) = self.expect(map, Type::MAP | Type::ELEMENT)?;
                    (
                        target,
                        Type::ELEMENT,
                        Change::Properties {
                            map,
                            replace: *replace,
                        },
                    )
                }
                ast::Assignment::Labels {
                    target,
                    labels,
                    add,
                } => (
                    target,
                    Type::NODE,
                    Change::Labels {
                        labels: labels.clone(),
                        add: *add,
                    },
                ),
            };
            Ok(Assignment {
                target: self.expect(target, kind)?.0,
                change,
                span: target.span,
            })
        };
        assignments.iter().map(bind).collect()
    }

    pub(super) fn delete(&mut self, detach: bool, targets: &'a [ast::Expr]) -> Result<Op> {
        let targets = targets
            .iter()
            .map(|target| Ok(self.expect(target, Type::ELEMENT | Type::PATH)?.0));
        Ok(Op::Delete {
            detach,
            targets: targets.collect::<Result<_>>()?,
        })
    }

    pub(super) fn foreach(
        &mut self,
        variable: &Name,
        list: &'a ast::Expr,
        body: &'a [Clause],
    ) -> Result<Op> {
        let (steps, imports) = self.enclosed(self.visible(), |binder| {
            let (list, kind) = binder.expect(list, Type::LIST)?;
            let mut steps = vec![Op::Unwind(binder.shadow(variable, kind.item()), list).into()];
            for clause in body {
                use ClauseKind::{Create, Delete, Foreach, Merge, Set};
                if !matches!(
                    clause.kind,
                    Create(_) | Merge { .. } | Set(_) | Delete { .. } | Foreach { .. }
                ) {
                    return Err(Error::syntax(
                        "FOREACH takes only clauses that write",
                        clause.span,
                    ));
                }
                binder.clause(clause, &mut steps)?;
            }
            Ok(steps)
        })?;
        Ok(Op::Apply(Apply {
            imports,
            branches: vec![steps],
            outputs: Vec::new(),
            batching: None,
        }))
    }
}

/// The pattern that matches what `elements` would create. A relationship with no arrow matches both ways.
fn searching_for(elements: &[Element], mut arrows: impl Iterator<Item = Arrow>) -> Pattern {
    let mut pattern = Pattern::default();
    for Element {
        slot,
        shape,
        properties,
        ..
    } in elements
    {
        match shape {
            Shape::Node(labels) => {
                pattern.nodes.push(*slot);
                let tests = labels
                    .iter()
                    .map(|label| Expr::slot(*slot).then(Operator::HasLabel(label.text.clone())));
                pattern.filters.extend(tests);
            }
            Shape::Edge { from, name, to } => {
                let arrow = if arrows.next() == Some(Arrow::Either) {
                    Arrow::Either
                } else {
                    Arrow::Right
                };
                let leg = Leg {
                    from: *from,
                    edge: *slot,
                    types: vec![name.text.clone()],
                    arrow,
                };
                pattern.hops.push(Hop {
                    leg,
                    to: *to,
                    length: None,
                    shortest: None,
                    clause: 0,
                });
            }
        }
        if let Some(Expr {
            op: Operator::Map(keys),
            args,
            ..
        }) = properties
        {
            pattern.filters.extend(
                keys.iter()
                    .zip(args)
                    .map(|(key, value)| property_test(*slot, key, value.clone())),
            );
        }
    }
    pattern
}
