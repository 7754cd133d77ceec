//! Binds the subqueries and patterns that stand inside expressions.

use super::{Binder, Place};
use crate::error::{Error, Result, Span};
use crate::ir::{Expr, Op, Operator, Pattern, Slot, Step, Subquery, Type};
use crate::syntax::ast::{self, Gather};

impl<'a> Binder<'a> {
    /// A pattern as a condition, or in a comprehension. With no `map`, paths are what is collected.
    pub(super) fn pattern_subquery(
        &mut self,
        gather: Gather,
        pattern: &'a ast::Pattern,
        filter: Option<&'a ast::Expr>,
        map: Option<&'a ast::Expr>,
        span: Span,
    ) -> Result<Expr> {
        self.subquery(gather, span, |binder| {
            let mut bound = Pattern::default();
            let path = binder
                .match_into(&mut bound, std::slice::from_ref(pattern), filter)?
                .remove(0);
            let mut steps = vec![Op::Match(bound).into()];
            let result = (gather == Gather::Collect).then(|| binder.slot(""));
            if let Some(slot) = result {
                steps.push(Op::Project(slot, map.map_or(Ok(path), |map| binder.expr(map))?).into());
            }
            Ok((steps, result))
        })
    }

    pub(super) fn full_subquery(
        &mut self,
        gather: Gather,
        query: &'a ast::Query,
        span: Span,
    ) -> Result<(Expr, Type)> {
        let expr = self.subquery(gather, span, |binder| {
            match (gather, binder.query(query, Place::Expression)?) {
                (Gather::Collect, (steps, columns)) if columns.len() == 1 => {
                    Ok((steps, Some(columns[0].slot)))
                }
                (Gather::Collect, _) => Err(Error::syntax(
                    "COLLECT { … } must return exactly one column",
                    span,
                )),
                (_, (steps, _)) => Ok((steps, None)),
            }
        })?;
        let kind = match gather {
            Gather::Exists => Type::BOOL,
            Gather::Count => Type::INT,
            Gather::Collect => Type::LIST,
        };
        Ok((expr, kind))
    }

    fn subquery(
        &mut self,
        gather: Gather,
        span: Span,
        bind: impl FnOnce(&mut Self) -> Result<(Vec<Step>, Option<Slot>)>,
    ) -> Result<Expr> {
        let ((steps, result), imports) = self.enclosed(self.visible(), bind)?;
        let subquery = Subquery {
            gather,
            steps,
            result,
            origin: self.slot(""),
        };
        let imports: Vec<_> = imports.into_iter().map(Expr::slot).collect();
        Ok(Expr::new(
            Operator::Subquery(Box::new(subquery)),
            imports,
            span,
        ))
    }
}
