//! Expressions over slots.

use smol_str::SmolStr;

use super::{Slot, Slots, Step};
use crate::error::{Result, Span};
use crate::functions::Function;
use crate::syntax::ast::{Binary, Comparison, Gather, Iteration, Logic, Unary};
use crate::syntax::with_stack;
use crate::value::Datum;

#[derive(Clone, Debug)]
pub struct Expr {
    pub op: Operator,
    pub args: Vec<Expr>,
    pub span: Span,
}

/// Each variant's comment lists its arguments where they are not plain.
#[derive(Clone, Debug)]
pub enum Operator {
    Constant(Datum),
    Parameter(usize),
    Slot(Slot),
    Property(SmolStr),
    /// Tests a node's label or a relationship's type.
    HasLabel(SmolStr),
    List,
    Map(Vec<SmolStr>),
    /// The source, then a value for each key. With `all`, the source's own entries come too.
    MapProjection {
        all: bool,
        keys: Vec<SmolStr>,
    },
    Unary(Unary),
    Binary(Binary),
    Logic(Logic),
    /// The list, and both bounds.
    Slice,
    Function(&'static Function),
    Coalesce,
    /// The subject if there is one, each test and its result, and the default.
    Case {
        subject: bool,
    },
    /// The list, the test, and the value to keep.
    Iterate {
        kind: Iteration,
        item: Slot,
    },
    /// The first total, the list, and the next total.
    Reduce {
        total: Slot,
        item: Slot,
    },
    /// The first node, then each relationship or list of them.
    Path,
    /// Whether two relationships, or lists of them, have none in common.
    Disjoint,
    /// The outer slots that it reads.
    Subquery(Box<Subquery>),
}

#[derive(Clone, Debug)]
pub struct Subquery {
    pub gather: Gather,
    pub steps: Vec<Step>,
    /// What `Gather::Collect` collects.
    pub result: Option<Slot>,
    /// Carries the number of the outer row through the steps.
    pub origin: Slot,
}

impl Expr {
    pub fn new(op: Operator, args: impl Into<Vec<Expr>>, span: Span) -> Expr {
        Expr {
            op,
            args: args.into(),
            span,
        }
    }

    pub fn constant(value: impl Into<Datum>) -> Expr {
        Expr::new(Operator::Constant(value.into()), [], Span::default())
    }

    pub fn slot(slot: Slot) -> Expr {
        Expr::new(Operator::Slot(slot), [], Span::default())
    }

    /// An operator applied to this expression alone.
    pub fn then(self, op: Operator) -> Expr {
        let span = self.span;
        Expr::new(op, [self], span)
    }

    pub fn equals(self, other: Expr) -> Expr {
        let span = other.span;
        Expr::new(
            Operator::Binary(Binary::Compare(Comparison::Equal)),
            [self, other],
            span,
        )
    }

    pub fn as_slot(&self) -> Option<Slot> {
        if let Operator::Slot(slot) = self.op {
            Some(slot)
        } else {
            None
        }
    }

    /// The slot and key of `slot.key`.
    pub fn as_property(&self) -> Option<(Slot, &SmolStr)> {
        if let Operator::Property(key) = &self.op {
            Some((self.args[0].as_slot()?, key))
        } else {
            None
        }
    }

    /// The slot and label of `slot:Label`.
    pub fn as_label_test(&self) -> Option<(Slot, &SmolStr)> {
        if let Operator::HasLabel(label) = &self.op {
            Some((self.args[0].as_slot()?, label))
        } else {
            None
        }
    }

    /// The arguments, if this is a call to the named function.
    pub fn as_call(&self, name: &str) -> Option<&[Expr]> {
        matches!(self.op, Operator::Function(function) if function.name == name)
            .then_some(&self.args)
    }

    /// Whether this expression or one inside it passes the test.
    pub fn any(&self, test: &impl Fn(&Operator) -> bool) -> bool {
        test(&self.op) || self.args.iter().any(|arg| arg.any(test))
    }

    /// Whether it may give another answer each time, so that it must run once for every row.
    pub fn is_volatile(&self) -> bool {
        self.any(&|op| match op {
            Operator::Function(function) => function.volatile,
            Operator::Subquery(subquery) => subquery.steps.iter().any(Step::is_volatile),
            _ => false,
        })
    }

    /// Whether it may be copied, or run for rows that the query would never have reached.
    pub fn is_simple(&self) -> bool {
        !self.any(&|op| matches!(op, Operator::Subquery(_))) && !self.is_volatile()
    }

    /// The slots that it reads.
    pub fn slots(&self) -> Slots {
        let mut slots = Slots::new();
        self.add_slots(&mut slots);
        slots
    }

    pub fn add_slots(&self, slots: &mut Slots) {
        self.args.iter().for_each(|arg| arg.add_slots(slots));
        match self.op {
            Operator::Slot(slot) => _ = slots.insert(slot),
            Operator::Iterate { item, .. } => _ = slots.remove(&item),
            Operator::Reduce { total, item } => _ = (slots.remove(&total), slots.remove(&item)),
            _ => {}
        }
    }

    /// Visits the subqueries in this expression, but not those inside them.
    pub fn for_subqueries(
        &mut self,
        visit: &mut impl FnMut(&mut Subquery) -> Result<()>,
    ) -> Result<()> {
        match &mut self.op {
            Operator::Subquery(subquery) => with_stack(|| visit(subquery)),
            _ => self
                .args
                .iter_mut()
                .try_for_each(|arg| arg.for_subqueries(visit)),
        }
    }

    /// Splits `a AND b AND c` into its parts.
    pub fn conjuncts(self) -> Vec<Expr> {
        match self.op {
            Operator::Logic(Logic::And) => {
                self.args.into_iter().flat_map(Expr::conjuncts).collect()
            }
            _ => vec![self],
        }
    }
}
