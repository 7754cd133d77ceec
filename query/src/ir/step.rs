//! The steps of a query. Each takes the rows of the one before.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use quipu_engine::{Catalog, Direction, TypeId};
use smol_str::SmolStr;

use super::{Expr, Operator, Slot};
use crate::error::Span;
use crate::procedures::Procedure;
use crate::syntax::ast::{Arrow, Length, Name, OnError, Shortest};

#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    /// Numbers the step within its plan.
    pub id: usize,
    /// What later steps need of its rows.
    pub demand: Demand,
}

#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// The slots that are read later, in order. The rest are never copied.
    pub slots: Vec<Slot>,
    /// Set if nothing later looks at what this step finds, so it need only say how much it found.
    pub tally: bool,
    pub rows: Rows,
}

/// How exactly later steps need to see repeated rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rows {
    /// One by one.
    #[default]
    Each,
    /// One row may stand for many, with a weight.
    Counted,
    /// Repeats make no difference.
    Distinct,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Planning replaces this by scans, expansions, traversals and filters.
    Match(Pattern),
    Scan(Scan),
    Expand(Box<Expand>),
    Traverse(Box<Traverse>),
    Filter(Expr),
    Project(Slot, Expr),
    Unwind(Slot, Expr),
    /// Keeps a row for which the steps find nothing. `origin` carries the row's number through them.
    Optional {
        origin: Slot,
        steps: Vec<Step>,
    },
    Apply(Apply),
    Call(Call),
    Aggregate(Aggregate),
    Sort(Sort),
    Slice(Slice),
    Create(Vec<Element>),
    Merge(Box<Merge>),
    Set(Vec<Assignment>),
    Delete {
        detach: bool,
        targets: Vec<Expr>,
    },
}

/// Everything that one `MATCH` asks for.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    /// The nodes that are not yet bound. Their labels are among the filters.
    pub nodes: Vec<Slot>,
    pub hops: Vec<Hop>,
    pub paths: Vec<(Slot, Expr)>,
    pub filters: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Hop {
    pub leg: Leg,
    pub to: Slot,
    pub length: Option<Length>,
    pub shortest: Option<Shortest>,
    /// Tells merged `MATCH` clauses apart, since relationships need differ only within one.
    pub clause: usize,
}

/// The relationships to follow from a node.
#[derive(Clone, Debug)]
pub struct Leg {
    pub from: Slot,
    pub edge: Slot,
    /// Any of these names; if none, any type.
    pub types: Vec<SmolStr>,
    pub arrow: Arrow,
}

/// Pairs each row with nodes.
#[derive(Clone, Debug)]
pub struct Scan {
    pub node: Slot,
    pub labels: Vec<SmolStr>,
    pub lookup: Option<Lookup>,
    /// Tests of the node alone, worked out once for all rows.
    pub filters: Vec<Expr>,
    /// Relationships that the node must have, which narrows the range to scan.
    pub leading_to: Option<Leg>,
    /// Whether each node leads to so much work that even a few are worth sharing between threads.
    pub heavy: bool,
}

/// Finds nodes from a value in the row.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub by: LookupBy,
    pub value: Expr,
    /// Whether the value is a list of values, any of which will do.
    pub any_of: bool,
    /// How many look-ups the plan has made, which tells when an index in memory would pay.
    pub uses: Arc<AtomicUsize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LookupBy {
    Property(SmolStr),
    Id,
    ElementId,
    /// The value is the node.
    Identity,
    /// The value is a relationship that starts or ends at the node.
    Relationship,
}

/// Follows one relationship.
#[derive(Clone, Debug)]
pub struct Expand {
    pub leg: Leg,
    /// A second relationship that must reach the same node, found by intersecting sorted lists.
    pub closing: Option<Leg>,
    pub target: Target,
    /// Relationships of the same `MATCH` that this one must differ from.
    pub taken: Vec<Taken>,
}

/// The node that a hop must reach.
#[derive(Clone, Debug)]
pub struct Target {
    pub node: Slot,
    /// Whether the row has the node already.
    pub bound: bool,
    pub labels: Vec<SmolStr>,
    /// Tests of the node alone.
    pub filters: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Taken {
    pub edge: Slot,
    /// Its nodes: the stored source first, if `directed`.
    pub ends: [Slot; 2],
    pub directed: bool,
}

/// Follows a chain of relationships.
#[derive(Clone, Debug)]
pub struct Traverse {
    pub leg: Leg,
    pub target: Target,
    pub length: Length,
    pub shortest: Option<Shortest>,
    /// Whether it runs against the pattern, so that its lists must be turned round.
    pub backwards: bool,
    /// Relationships, and lists of them, that it must avoid.
    pub taken: Vec<Slot>,
    /// Tests that every relationship or node on the way must pass, and the slot that each reads.
    pub edge_tests: Vec<(Slot, Expr)>,
    pub node_tests: Vec<(Slot, Expr)>,
    /// Tests of a whole path. A shortest path is the shortest of those that pass.
    pub accept: Vec<Step>,
}

/// Runs each branch for each row: a `UNION`, `CALL { … }` or `FOREACH`.
#[derive(Clone, Debug)]
pub struct Apply {
    pub imports: Vec<Slot>,
    pub branches: Vec<Vec<Step>>,
    /// What the branches return. If nothing, each row passes once.
    pub outputs: Vec<Slot>,
    pub batching: Option<Box<Batching>>,
}

/// Commits a subquery's writes after every so many rows.
#[derive(Clone, Debug)]
pub struct Batching {
    /// It reads no slot.
    pub rows: Expr,
    pub on_error: OnError,
    /// Where each row is told what became of its batch.
    pub status: Option<Slot>,
    pub span: Span,
}

impl Batching {
    pub const USUAL_ROWS: i64 = 1000;
}

#[derive(Clone, Debug)]
pub struct Call {
    pub procedure: Arc<Procedure>,
    pub arguments: Vec<Expr>,
    /// Each yielded output's number, and its slot.
    pub yields: Vec<(usize, Slot)>,
    pub span: Span,
}

/// Groups rows. With no aggregations it is `DISTINCT`.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub keys: Vec<(Slot, Expr)>,
    pub aggregations: Vec<Aggregation>,
    /// Whether the order of the rows shows in the result.
    pub ordered: bool,
    /// For `DISTINCT` before a limit: it may stop once it has the rows for this slice.
    pub enough: Option<Slice>,
    /// A count that becomes the weight of each row.
    pub weight: Option<Slot>,
}

impl Aggregate {
    pub fn new(keys: Vec<(Slot, Expr)>, aggregations: Vec<Aggregation>) -> Aggregate {
        Aggregate {
            keys,
            aggregations,
            ordered: true,
            enough: None,
            weight: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Aggregation {
    pub slot: Slot,
    pub function: Aggregator,
    pub distinct: bool,
    /// None for `count(*)`; the value, and for a percentile its rank too.
    pub arguments: Vec<Expr>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregator {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Collect,
    StDev,
    StDevP,
    PercentileCont,
    PercentileDisc,
}

impl Aggregator {
    pub const NAMES: [(&str, Aggregator); 10] = [
        ("count", Aggregator::Count),
        ("sum", Aggregator::Sum),
        ("avg", Aggregator::Avg),
        ("min", Aggregator::Min),
        ("max", Aggregator::Max),
        ("collect", Aggregator::Collect),
        ("stDev", Aggregator::StDev),
        ("stDevP", Aggregator::StDevP),
        ("percentileCont", Aggregator::PercentileCont),
        ("percentileDisc", Aggregator::PercentileDisc),
    ];

    pub fn named(name: &str) -> Option<Aggregator> {
        Self::NAMES
            .iter()
            .find(|known| known.0.eq_ignore_ascii_case(name))
            .map(|known| known.1)
    }
}

#[derive(Clone, Debug)]
pub struct Sort {
    /// Each key, and whether it descends.
    pub keys: Vec<(Expr, bool)>,
    /// Only the rows for this slice are wanted.
    pub enough: Option<Slice>,
}

#[derive(Clone, Debug)]
pub struct Slice {
    pub skip: Option<Expr>,
    pub limit: Option<Expr>,
}

/// A node or relationship to create.
#[derive(Clone, Debug)]
pub struct Element {
    pub slot: Slot,
    pub shape: Shape,
    pub properties: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Node(Vec<Name>),
    Edge { from: Slot, name: Name, to: Slot },
}

#[derive(Clone, Debug)]
pub struct Merge {
    pub find: Vec<Step>,
    pub create: Vec<Element>,
    pub on_create: Vec<Assignment>,
    pub on_match: Vec<Assignment>,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub target: Expr,
    pub change: Change,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Change {
    /// The key and the value.
    Property(Expr, Expr),
    Properties {
        map: Expr,
        replace: bool,
    },
    Labels {
        labels: Vec<Name>,
        add: bool,
    },
}

impl From<Op> for Step {
    fn from(op: Op) -> Step {
        Step {
            op,
            id: 0,
            demand: Demand::default(),
        }
    }
}

/// Defines the accessors of a step's parts twice, for `&` and `&mut`.
macro_rules! parts {
    ($expressions:ident, $nested:ident, $iter:ident $(, $m:tt)?) => {
        /// The expressions that the step itself evaluates.
        pub fn $expressions(&$($m)? self) -> Vec<&$($m)? Expr> {
            fn created(elements: &$($m)? [Element]) -> impl Iterator<Item = &$($m)? Expr> {
                elements.$iter().flat_map(|element| &$($m)? element.properties)
            }
            fn assigned(assignments: &$($m)? [Assignment]) -> impl Iterator<Item = &$($m)? Expr> {
                assignments.$iter().flat_map(|Assignment { target, change, .. }| match change {
                    Change::Property(key, value) => vec![target, key, value],
                    Change::Properties { map, .. } => vec![target, map],
                    Change::Labels { .. } => vec![target],
                })
            }
            match &$($m)? self.op {
                Op::Match(Pattern { paths, filters, .. }) => paths.$iter().map(|(_, path)| path).chain(filters).collect(),
                Op::Scan(Scan { lookup, filters, .. }) => {
                    lookup.$iter().map(|lookup| &$($m)? lookup.value).chain(filters).collect()
                }
                Op::Expand(expand) => expand.target.filters.$iter().collect(),
                Op::Traverse(traverse) => {
                    let Traverse { edge_tests, node_tests, .. } = &$($m)? **traverse;
                    edge_tests.$iter().chain(node_tests).map(|(_, test)| test).collect()
                }
                Op::Filter(expr) | Op::Project(_, expr) | Op::Unwind(_, expr) => vec![expr],
                Op::Optional { .. } | Op::Apply(_) => Vec::new(),
                Op::Call(Call { arguments: exprs, .. }) | Op::Delete { targets: exprs, .. } => exprs.$iter().collect(),
                Op::Aggregate(Aggregate { keys, aggregations, .. }) => {
                    let arguments = aggregations.$iter().flat_map(|one| &$($m)? one.arguments);
                    keys.$iter().map(|(_, key)| key).chain(arguments).collect()
                }
                Op::Sort(sort) => sort.keys.$iter().map(|(key, _)| key).collect(),
                Op::Slice(Slice { skip, limit }) => skip.$iter().chain(limit).collect(),
                Op::Create(elements) => created(elements).collect(),
                Op::Merge(merge) => {
                    let Merge { create, on_create, on_match, .. } = &$($m)? **merge;
                    created(create).chain(assigned(on_create)).chain(assigned(on_match)).collect()
                }
                Op::Set(assignments) => assigned(assignments).collect(),
            }
        }

        /// The lists of steps inside this one, apart from those in its expressions.
        pub fn $nested(&$($m)? self) -> &$($m)? [Vec<Step>] {
            let steps = match &$($m)? self.op {
                Op::Apply(apply) => return &$($m)? apply.branches,
                Op::Optional { steps, .. } => steps,
                Op::Merge(merge) => &$($m)? merge.find,
                Op::Traverse(traverse) => &$($m)? traverse.accept,
                _ => return &$($m)? [],
            };
            parts!(@one steps $($m)?)
        }
    };
    (@one $steps:ident) => { std::slice::from_ref($steps) };
    (@one $steps:ident mut) => { std::slice::from_mut($steps) };
}

impl Step {
    parts!(expressions, nested, iter);
    parts!(expressions_mut, nested_mut, iter_mut, mut);

    pub fn writes(&self) -> bool {
        match &self.op {
            Op::Create(_) | Op::Merge(_) | Op::Set(_) | Op::Delete { .. } => true,
            Op::Apply(apply) => {
                apply.batching.is_some() || apply.branches.iter().flatten().any(Step::writes)
            }
            _ => false,
        }
    }

    pub fn batching(&self) -> Option<&Batching> {
        match &self.op {
            Op::Apply(apply) => apply.batching.as_deref(),
            _ => None,
        }
    }

    /// Whether it must see its rows together, and so ends a pipeline.
    pub fn gathers(&self) -> bool {
        matches!(self.op, Op::Aggregate(_) | Op::Sort(_) | Op::Slice(_))
    }

    pub fn is_volatile(&self) -> bool {
        let nested = || self.nested().iter().flatten().any(Step::is_volatile);
        self.expressions().into_iter().any(Expr::is_volatile) || nested()
    }

    /// Whether it, or a step inside it, follows relationships of variable length.
    pub fn traverses(&self) -> bool {
        let inside = |op: &Operator| matches!(op, Operator::Subquery(subquery) if subquery.steps.iter().any(Step::traverses));
        matches!(self.op, Op::Traverse(_))
            || self.nested().iter().flatten().any(Step::traverses)
            || self.expressions().into_iter().any(|expr| expr.any(&inside))
    }
}

impl Demand {
    pub fn wants(&self, slot: Slot) -> bool {
        self.slots.binary_search(&slot).is_ok()
    }
}

impl Target {
    /// The node's slot, if the hop is what fills it.
    pub fn unbound(&self) -> Option<Slot> {
        (!self.bound).then_some(self.node)
    }
}

impl Hop {
    /// The hop followed from one end, and the node that it then reaches.
    pub fn followed(&self, backwards: bool) -> (Leg, Slot) {
        match backwards {
            false => (self.leg.clone(), self.to),
            true => (
                Leg {
                    from: self.to,
                    arrow: self.leg.arrow.reversed(),
                    ..self.leg.clone()
                },
                self.leg.from,
            ),
        }
    }
}

impl Leg {
    /// The stored types and directions that the leg follows, each once.
    pub fn resolve(&self, catalog: &Catalog) -> Vec<(TypeId, Direction)> {
        let drawn: &[Direction] = match self.arrow {
            Arrow::Right => &[Direction::Out],
            Arrow::Left => &[Direction::In],
            Arrow::Either => &Direction::BOTH,
        };
        let all = catalog
            .types()
            .filter(|_| self.types.is_empty())
            .map(|known| catalog.type_name(known));
        let mut lanes = Vec::new();
        for (id, reading) in self
            .types
            .iter()
            .map(SmolStr::as_str)
            .chain(all)
            .filter_map(|name| catalog.edge_type(name))
        {
            lanes.extend(
                drawn
                    .iter()
                    .flat_map(|&way| reading.directions(way))
                    .map(|&way| (id, way)),
            );
        }
        lanes.sort_unstable_by_key(|&(id, way)| (id, way == Direction::In));
        lanes.dedup();
        lanes
    }
}
