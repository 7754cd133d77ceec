//! Binds `WITH` and `RETURN`: grouping, aggregation, ordering and slicing.

use smol_str::SmolStr;

use super::expression::check_count;
use super::{Binder, Variable};
use crate::error::{Error, Result};
use crate::exec::row_count;
use crate::ir::{
    Aggregate, Aggregation, Aggregator, Expr, Op, Operator, Slice, Slot, Sort, Step, Type,
};
use crate::syntax::ast::{self, Clause, ClauseKind, ExprKind, Name, Projection};

/// What can be read once rows have been grouped.
pub(super) struct Grouping<'a> {
    /// Expressions whose value each group has, so that they can be written again.
    known: Vec<(&'a ast::Expr, Slot, Type)>,
    /// The scope before grouping, which the arguments of aggregations see. None once they are over.
    ungrouped: Option<Vec<Variable>>,
    aggregations: Vec<Aggregation>,
    /// Whether the expression being bound aggregates. Then only plain keys can be written again.
    aggregating: bool,
    /// How many variables at the end of the scope belong to comprehensions.
    locals: usize,
}

fn aggregator(expr: &ast::Expr) -> Option<Aggregator> {
    if let ExprKind::Function { name, .. } = &*expr.kind {
        Aggregator::named(&name.text)
    } else {
        None
    }
}

fn aggregates(expr: &ast::Expr) -> bool {
    aggregator(expr).is_some() || expr.kind.children().into_iter().any(aggregates)
}

/// Whether the expression is a variable, or a property of one.
fn is_plain(expr: &ast::Expr) -> bool {
    match &*expr.kind {
        ExprKind::Property(subject, _) => is_plain(subject),
        kind => matches!(kind, ExprKind::Variable(_)),
    }
}

fn uses_any(expr: &ast::Expr, variables: &[Variable]) -> bool {
    match &*expr.kind {
        ExprKind::Variable(name) => variables.iter().any(|variable| variable.name == *name),
        kind => kind
            .children()
            .into_iter()
            .any(|child| uses_any(child, variables)),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn projection(
        &mut self,
        projection: &'a Projection,
        clause: &Clause,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let returns = matches!(clause.kind, ClauseKind::Return(_));
        let mut columns = self.starred(projection.star, returns);
        if returns && columns.is_empty() && projection.items.is_empty() {
            return Err(Error::syntax(
                "RETURN * has no variables to return",
                clause.span,
            ));
        }
        let starred = columns.len();
        let mut values: Vec<(Slot, Expr)> = columns
            .iter()
            .map(|column| (column.slot, Expr::slot(column.slot)))
            .collect();
        let mut known = Vec::new();
        for (expr, alias) in &projection.items {
            let name = self.column_name(expr, alias.as_ref(), returns)?;
            if columns.iter().any(|column| column.name == name) {
                let span = alias.as_ref().map_or(expr.span, |alias| alias.span);
                return Err(Error::syntax(
                    format!("two columns are named `{name}`"),
                    span,
                ));
            }
            let (mut slot, mut kind) = (None, Type::ANY);
            if !aggregates(expr) {
                let value;
                (value, kind) = self.typed(expr)?;
                let kept = *slot.insert(value.as_slot().unwrap_or_else(|| self.slot(&name)));
                known.push((expr, kept, kind));
                values.push((kept, value));
            }
            columns.push(Variable {
                slot: slot.unwrap_or_else(|| self.slot(&name)),
                name,
                kind,
            });
        }

        let aggregating = known.len() < projection.items.len();
        if aggregating || projection.distinct {
            self.group(projection, values, known, &mut columns[starred..], steps)?;
            self.scope.clear();
        } else {
            let computed = values
                .into_iter()
                .filter(|(slot, value)| value.as_slot() != Some(*slot));
            steps.extend(computed.map(|(slot, value)| Step::from(Op::Project(slot, value))));
        }
        self.scope.extend(columns.iter().cloned());
        self.order_and_slice(projection, steps)?;
        if let Some(filter) = &projection.filter {
            let tests = self.after_grouping(filter, Self::predicate)?.conjuncts();
            steps.extend(tests.into_iter().map(|test| Step::from(Op::Filter(test))));
        }
        self.grouping = None;
        self.scope = columns;
        Ok(())
    }

    /// The variables that `*` stands for, by name.
    fn starred(&mut self, star: bool, returns: bool) -> Vec<Variable> {
        let mut all = match (star, returns && self.scope.is_empty()) {
            (false, _) => return Vec::new(),
            (_, true) => self.outer.clone(),
            (_, false) => self.scope.clone(),
        };
        all.sort_by(|a, b| a.name.cmp(&b.name));
        self.read.extend(all.iter().map(|variable| variable.slot));
        all
    }

    fn column_name(
        &self,
        expr: &ast::Expr,
        alias: Option<&Name>,
        returns: bool,
    ) -> Result<SmolStr> {
        match (alias, &*expr.kind) {
            (Some(alias), _) => Ok(alias.text.clone()),
            (_, ExprKind::Variable(name)) => Ok(name.clone()),
            (_, ExprKind::MapProjection { source, .. }) => self.column_name(source, None, returns),
            _ if returns => Ok(expr.span.of(self.text).into()),
            _ => Err(Error::syntax(
                "an expression in WITH needs a name: add AS",
                expr.span,
            )),
        }
    }

    /// Groups by `keys`, and computes the items that aggregate into their `columns`.
    fn group(
        &mut self,
        projection: &'a Projection,
        mut keys: Vec<(Slot, Expr)>,
        known: Vec<(&'a ast::Expr, Slot, Type)>,
        columns: &mut [Variable],
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let mut seen = crate::ir::Slots::new();
        keys.retain(|key| seen.insert(key.0));
        let ungrouped = self.scope.clone();
        self.scope.retain(|variable| seen.contains(&variable.slot));
        let mut computed = Vec::new();
        self.grouping = Some(Grouping {
            known,
            ungrouped: Some(ungrouped),
            aggregations: Vec::new(),
            aggregating: true,
            locals: 0,
        });
        for ((expr, _), column) in projection
            .items
            .iter()
            .zip(columns)
            .filter(|((expr, _), _)| aggregates(expr))
        {
            let value;
            (value, column.kind) = self.typed(expr)?;
            computed.push((expr, column.slot, column.kind, value));
        }
        let Some(grouping) = &mut self.grouping else {
            return Ok(());
        };
        grouping.ungrouped = None;
        let aggregations = std::mem::take(&mut grouping.aggregations);
        steps.push(Op::Aggregate(Aggregate::new(keys, aggregations)).into());
        for (expr, slot, kind, value) in computed {
            grouping.known.push((expr, slot, kind));
            steps.push(Op::Project(slot, value).into());
        }
        Ok(())
    }

    /// Binds an expression that repeats a grouping key or aggregates; nothing for any other.
    pub(super) fn grouped(&mut self, expr: &'a ast::Expr) -> Result<Option<(Expr, Type)>> {
        let Some(grouping) = &self.grouping else {
            return Ok(None);
        };
        let variable = if let ExprKind::Variable(name) = &*expr.kind {
            Some(name)
        } else {
            None
        };
        if variable.is_some_and(|name| self.find(name).is_some()) {
            return Ok(None);
        }
        let repeatable = !grouping.aggregating || is_plain(expr) || aggregates(expr);
        let locals = &self.scope[self.scope.len() - grouping.locals..];
        let repeated = grouping
            .known
            .iter()
            .find(|known| repeatable && known.0.kind == expr.kind);
        if let Some(&(_, slot, kind)) = repeated.filter(|_| !uses_any(expr, locals)) {
            return Ok(Some((
                Expr {
                    span: expr.span,
                    ..Expr::slot(slot)
                },
                kind,
            )));
        }
        let Some(ungrouped) = &grouping.ungrouped else {
            return Ok(None);
        };
        if let Some(name) =
            variable.filter(|name| ungrouped.iter().any(|known| known.name == **name))
        {
            let message = format!(
                "`{name}` is used beside an aggregation, but is not a grouping key; return it as a column of its own"
            );
            return Err(Error::syntax(message, expr.span));
        }
        let Some(function) = aggregator(expr).filter(|_| locals.is_empty()) else {
            return Ok(None);
        };
        let scope = std::mem::replace(&mut self.scope, ungrouped.clone());
        let grouping = self.grouping.take();
        let (aggregation, kind) = self.aggregation(function, expr)?;
        (self.scope, self.grouping) = (scope, grouping);
        let slot = aggregation.slot;
        if let Some(grouping) = &mut self.grouping {
            grouping.known.push((expr, slot, kind));
            grouping.aggregations.push(aggregation);
        }
        Ok(Some((Expr::slot(slot), kind)))
    }

    pub(super) fn count_locals(&mut self, change: isize) {
        if let Some(grouping) = &mut self.grouping {
            grouping.locals = grouping.locals.saturating_add_signed(change);
        }
    }

    fn aggregation(
        &mut self,
        function: Aggregator,
        expr: &'a ast::Expr,
    ) -> Result<(Aggregation, Type)> {
        let ExprKind::Function {
            name,
            distinct,
            star,
            arguments,
        } = &*expr.kind
        else {
            return Err(Error::syntax("expected an aggregation", expr.span));
        };
        let wanted = match function {
            Aggregator::Count if *star && !distinct => 0,
            Aggregator::PercentileCont | Aggregator::PercentileDisc => 2,
            _ => 1,
        };
        check_count(
            name.span.of(self.text),
            wanted,
            wanted,
            arguments.len(),
            name.span,
        )?;
        let (arguments, kinds): (Vec<_>, Vec<_>) = arguments
            .iter()
            .map(|argument| self.typed(argument))
            .collect::<Result<_>>()?;
        if arguments.iter().any(Expr::is_volatile) {
            return Err(Error::syntax(
                "a random value cannot be aggregated directly; name it in a WITH first",
                expr.span,
            ));
        }
        let kind = match function {
            Aggregator::Count => Type::INT,
            Aggregator::Collect => kinds[0].list(),
            Aggregator::Min | Aggregator::Max => kinds[0],
            _ => Type::NUMBER | Type::TEMPORAL,
        };
        let slot = self.slot(expr.span.of(self.text));
        Ok((
            Aggregation {
                slot,
                function,
                distinct: *distinct,
                arguments,
                span: expr.span,
            },
            kind,
        ))
    }

    fn after_grouping(
        &mut self,
        expr: &'a ast::Expr,
        bind: fn(&mut Self, &'a ast::Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        if let Some(grouping) = &mut self.grouping {
            grouping.aggregating = aggregates(expr);
        }
        bind(self, expr)
    }

    fn order_and_slice(&mut self, projection: &'a Projection, steps: &mut Vec<Step>) -> Result<()> {
        if !projection.order.is_empty() {
            let keys = projection
                .order
                .iter()
                .map(|(key, descends)| Ok((self.after_grouping(key, Self::expr)?, *descends)));
            steps.push(
                Op::Sort(Sort {
                    keys: keys.collect::<Result<_>>()?,
                    enough: None,
                })
                .into(),
            );
        }
        let mut count =
            |expr: &'a Option<ast::Expr>| expr.as_ref().map(|expr| self.count(expr)).transpose();
        let (skip, limit) = (count(&projection.skip)?, count(&projection.limit)?);
        if skip.is_some() || limit.is_some() {
            steps.push(Op::Slice(Slice { skip, limit }).into());
        }
        Ok(())
    }

    fn count(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        let (count, _) = self.expect(expr, Type::INT)?;
        if !count.slots().is_empty() || count.any(&|op| matches!(op, Operator::Subquery(_))) {
            return Err(Error::syntax(
                "SKIP and LIMIT cannot depend on variables or on the graph",
                expr.span,
            ));
        }
        if let Operator::Constant(value) = &count.op {
            row_count(value, expr.span)?;
        }
        Ok(count)
    }
}
