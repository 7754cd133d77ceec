//! Binds the patterns that are searched for.

use smol_str::SmolStr;

use super::Binder;
use crate::error::{Error, Result, Span};
use crate::ir::{Expr, Hop, Leg, Operator, Pattern, Slot, Type};
use crate::syntax::ast::{self, Arrow, EdgePattern, ExprKind, Iteration, Name, NodePattern, Unary};
use crate::value::temporal::Kind;

/// The most nodes in one search, since planning takes time in the cube of their number.
pub(super) const MAX_NODES: usize = 250;

/// A use of a name that the graph may not know.
#[derive(Clone, Debug)]
pub enum Mention {
    Label(Name),
    Type(Name),
    Key(Name),
    /// A property that is compared with a date or time of some kind, or with one in quotes.
    Compared {
        key: SmolStr,
        with: Option<Kind>,
        span: Span,
    },
    /// A string that `type()` is compared with.
    TypeText(Name),
    Hop(Drawn),
    /// A warning that holds in any graph.
    Note(&'static str, Span),
    /// A node variable and its labels, which hold wherever a pattern uses it again.
    Labelled(Slot, Vec<SmolStr>),
}

/// One relationship as it is drawn, between nodes with these labels.
#[derive(Clone, Debug)]
pub struct Drawn {
    pub left: Vec<SmolStr>,
    pub types: Vec<SmolStr>,
    pub arrow: Arrow,
    /// Whether it may take several steps.
    pub long: bool,
    pub right: Vec<SmolStr>,
    pub span: Span,
}

impl ast::Pattern {
    pub(super) fn nodes(&self) -> impl Iterator<Item = &NodePattern> {
        [&self.start]
            .into_iter()
            .chain(self.hops.iter().map(|(_, node)| node))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &Name> {
        let edges = self.hops.iter().map(|(edge, _)| &edge.variable);
        self.nodes()
            .map(|node| &node.variable)
            .chain(edges)
            .flatten()
    }
}

/// The slots of one chain of nodes and relationships.
struct Chain {
    nodes: Vec<Slot>,
    edges: Vec<Slot>,
}

pub(super) fn path_of(first: Slot, edges: &[Slot]) -> Expr {
    let parts: Vec<_> = [&first]
        .into_iter()
        .chain(edges)
        .map(|&slot| Expr::slot(slot))
        .collect();
    Expr::new(Operator::Path, parts, Span::default())
}

impl<'a> Binder<'a> {
    pub(super) fn matching(
        &mut self,
        patterns: &'a [ast::Pattern],
        filter: Option<&'a ast::Expr>,
    ) -> Result<Pattern> {
        let mut bound = Pattern::default();
        self.match_into(&mut bound, patterns, filter)?;
        Ok(bound)
    }

    /// Binds patterns and their condition, and returns an expression for each one's path.
    pub(super) fn match_into(
        &mut self,
        bound: &mut Pattern,
        patterns: &'a [ast::Pattern],
        filter: Option<&'a ast::Expr>,
    ) -> Result<Vec<Expr>> {
        if patterns
            .iter()
            .map(|pattern| 1 + pattern.hops.len())
            .sum::<usize>()
            > MAX_NODES
        {
            let message =
                format!("one MATCH can have at most {MAX_NODES} nodes; split it into several");
            return Err(Error::syntax(message, patterns[0].start.span));
        }
        // Every variable is declared first, since any condition may use any of them.
        let chains = patterns
            .iter()
            .map(|pattern| self.chain(pattern, bound))
            .collect::<Result<Vec<_>>>()?;
        for (pattern, chain) in patterns.iter().zip(&chains) {
            for (node, &slot) in pattern.nodes().zip(&chain.nodes) {
                bound
                    .filters
                    .extend(self.conditions(slot, &node.properties, &node.filter)?);
            }
            for (index, (edge, _)) in pattern.hops.iter().enumerate() {
                bound
                    .filters
                    .extend(self.edge_conditions(edge, chain.edges[index])?);
                self.mention_hop(edge, chain.nodes[index], chain.nodes[index + 1]);
            }
        }
        if let Some(filter) = filter {
            bound.filters.extend(self.predicate(filter)?.conjuncts());
        }
        Ok(chains
            .iter()
            .map(|chain| path_of(chain.nodes[0], &chain.edges))
            .collect())
    }

    fn chain(&mut self, pattern: &'a ast::Pattern, bound: &mut Pattern) -> Result<Chain> {
        if pattern.shortest.is_some() && pattern.hops.len() != 1 {
            return Err(Error::syntax(
                "a shortest path takes a pattern with exactly one relationship",
                pattern.start.span,
            ));
        }
        let mut chain = Chain {
            nodes: vec![self.node(&pattern.start, bound)?],
            edges: Vec::new(),
        };
        if pattern.hops.is_empty() && !bound.nodes.contains(&chain.nodes[0]) {
            bound
                .filters
                .push(Expr::slot(chain.nodes[0]).then(Operator::Unary(Unary::IsNotNull)));
        }
        for (edge, node) in &pattern.hops {
            let (slot, to) = (self.edge(edge, bound)?, self.node(node, bound)?);
            let types = edge.types.iter().map(|name| name.text.clone()).collect();
            let leg = Leg {
                from: chain.nodes[chain.edges.len()],
                edge: slot,
                types,
                arrow: edge.arrow,
            };
            bound.hops.push(Hop {
                leg,
                to,
                length: edge.length,
                shortest: pattern.shortest.filter(|_| edge.length.is_some()),
                clause: 0,
            });
            chain.edges.push(slot);
            chain.nodes.push(to);
        }
        if let Some(name) = &pattern.variable {
            bound.paths.push((
                self.declare(name, Type::PATH)?,
                path_of(chain.nodes[0], &chain.edges),
            ));
        }
        Ok(chain)
    }

    /// The slot of a variable that is already defined, which must suit its place in the pattern.
    pub(super) fn existing(
        &mut self,
        variable: Option<&Name>,
        wanted: Type,
    ) -> Result<Option<Slot>> {
        let Some(name) = variable.filter(|name| self.find(&name.text).is_some()) else {
            return Ok(None);
        };
        let known = self.resolve(&name.text, name.span)?;
        if !known.kind.may_be(wanted) {
            let message = format!(
                "`{}` is {}, and cannot stand for {wanted} here",
                name.text, known.kind
            );
            return Err(Error::syntax(message, name.span));
        }
        Ok(Some(known.slot))
    }

    pub(super) fn fresh(&mut self, variable: Option<&Name>, kind: Type) -> Slot {
        match variable {
            Some(name) => self.shadow(name, kind),
            None => self.slot(""),
        }
    }

    fn node(&mut self, node: &NodePattern, bound: &mut Pattern) -> Result<Slot> {
        let slot = self
            .existing(node.variable.as_ref(), Type::NODE)?
            .unwrap_or_else(|| {
                let slot = self.fresh(node.variable.as_ref(), Type::NODE);
                bound.nodes.push(slot);
                slot
            });
        if let Some(labels) = &node.labels {
            bound
                .filters
                .extend(self.label_test(&Expr::slot(slot), labels, true).conjuncts());
            let plain = labels.plain().into_iter().flatten().map(|label| label.text);
            self.bound
                .mentions
                .push(Mention::Labelled(slot, plain.collect()));
        }
        Ok(slot)
    }

    fn edge(&mut self, edge: &EdgePattern, bound: &mut Pattern) -> Result<Slot> {
        let kind = if edge.length.is_some() {
            Type::EDGE.list()
        } else {
            Type::EDGE
        };
        self.bound
            .mentions
            .extend(edge.types.iter().cloned().map(Mention::Type));
        let Some(known) = self.existing(edge.variable.as_ref(), kind)? else {
            return Ok(self.fresh(edge.variable.as_ref(), kind));
        };
        if bound.hops.iter().any(|hop| hop.leg.edge == known) {
            return Err(Error::syntax(
                "one MATCH cannot use a relationship twice",
                edge.span,
            ));
        }
        let slot = self.slot("");
        bound
            .filters
            .push(Expr::slot(slot).equals(Expr::slot(known)));
        Ok(slot)
    }

    /// The tests that `{key: value}` and `WHERE` inside an element stand for.
    fn conditions(
        &mut self,
        slot: Slot,
        properties: &'a Option<ast::Expr>,
        filter: &'a Option<ast::Expr>,
    ) -> Result<Vec<Expr>> {
        let mut tests = filter.as_ref().map_or(Ok(Vec::new()), |filter| {
            self.predicate(filter).map(Expr::conjuncts)
        })?;
        for (key, value) in property_entries(properties.as_ref())? {
            self.bound.mentions.push(Mention::Key(key.clone()));
            tests.push(property_test(slot, &key.text, self.expr(value)?));
        }
        Ok(tests)
    }

    /// For a variable-length relationship, the tests hold for each of its edges.
    fn edge_conditions(&mut self, edge: &'a EdgePattern, slot: Slot) -> Result<Vec<Expr>> {
        if edge.length.is_none() {
            return self.conditions(slot, &edge.properties, &edge.filter);
        }
        let depth = self.scope.len();
        let item = self.fresh(edge.variable.as_ref(), Type::EDGE);
        let tests = self.conditions(item, &edge.properties, &edge.filter)?;
        self.scope.truncate(depth);
        let for_all = Operator::Iterate {
            kind: Iteration::All,
            item,
        };
        let each = |test| {
            Expr::new(
                for_all.clone(),
                [Expr::slot(slot), test, Expr::slot(item)],
                edge.span,
            )
        };
        Ok(tests.into_iter().map(each).collect())
    }

    fn mention_hop(&mut self, edge: &EdgePattern, left: Slot, right: Slot) {
        if edge.length.is_some_and(|length| length.min == 0) {
            return;
        }
        let [left, right] = [left, right].map(|node| {
            let labelled = self
                .bound
                .mentions
                .iter()
                .filter_map(|mention| match mention {
                    Mention::Labelled(slot, labels) if *slot == node => {
                        Some(labels.iter().cloned())
                    }
                    _ => None,
                });
            labelled.flatten().collect()
        });
        let (types, long) = (
            edge.types.iter().map(|name| name.text.clone()).collect(),
            edge.length.is_some(),
        );
        self.bound.mentions.push(Mention::Hop(Drawn {
            left,
            types,
            arrow: edge.arrow,
            long,
            right,
            span: edge.span,
        }));
    }
}

pub(super) fn property_test(slot: Slot, key: &SmolStr, value: Expr) -> Expr {
    Expr::slot(slot)
        .then(Operator::Property(key.clone()))
        .equals(value)
}

/// The entries of a property map that is searched for, and so must have its keys written out.
pub(super) fn property_entries(properties: Option<&ast::Expr>) -> Result<&[(Name, ast::Expr)]> {
    match properties {
        None => Ok(&[]),
        Some(map) if let ExprKind::Map(entries) = &*map.kind => Ok(entries),
        Some(other) => Err(Error::syntax(
            "a parameter cannot stand for a whole map here; write {key: $value}",
            other.span,
        )),
    }
}
