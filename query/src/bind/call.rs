//! Binds `CALL`, of procedures and of subqueries.

use super::expression::check_count;
use super::{Binder, Place, Variable};
use crate::error::{Error, ErrorKind, Result, Span, suggestion};
use crate::functions;
use crate::ir::{Apply, Batching, Call, Expr, Op, Operator, Step, Type};
use crate::procedures::Procedure;
use crate::syntax::ast::{self, Clause, ClauseKind, Imports, Name, OnError, Query, Yields};

impl<'a> Binder<'a> {
    /// A call that is the whole query (`standalone`) may leave out its arguments and its `YIELD`.
    pub(super) fn call(
        &mut self,
        call: &'a ast::Call,
        standalone: bool,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let Name { text: name, span } = &call.procedure;
        let procedure = self.procedures.find(name).cloned().ok_or_else(|| {
            let hint = match functions::find(name, 0) {
                Some(function) => format!("; it is a function: RETURN {}(…)", function.name),
                None if name.starts_with("apoc.") => "; Quipu has no APOC".to_owned(),
                // `gds.pageRank.stream` is near `pageRank` in one of its parts.
                None => {
                    let words = [name.as_str()]
                        .into_iter()
                        .chain(name.split('.').filter(|part| part.len() > 4));
                    words
                        .map(|word| suggestion(word, self.procedures.names()))
                        .find(|near| !near.is_empty())
                        .unwrap_or_default()
                }
            };
            Error::new(
                ErrorKind::Procedure,
                format!("there is no procedure `{name}`{hint}"),
            )
            .at(*span)
        })?;
        let arguments = self.arguments(call, &procedure, standalone)?;
        let mut yields = Vec::new();
        match &call.yields {
            Yields::Named(items) => {
                for (output, alias) in items {
                    let index = procedure
                        .outputs
                        .iter()
                        .position(|known| known.0 == output.text)
                        .ok_or_else(|| {
                            let all: Vec<_> = procedure
                                .outputs
                                .iter()
                                .map(|known| known.0.as_str())
                                .collect();
                            let message = format!(
                                "{name} has no output `{}`; it yields {}",
                                output.text,
                                all.join(", ")
                            );
                            Error::syntax(message, output.span)
                        })?;
                    yields.push((
                        index,
                        self.declare(alias.as_ref().unwrap_or(output), procedure.outputs[index].1)?,
                    ));
                }
            }
            _ if standalone => {
                for (index, (output, kind)) in procedure.outputs.iter().enumerate() {
                    yields.push((
                        index,
                        self.shadow(
                            &Name {
                                text: output.clone(),
                                span: *span,
                            },
                            *kind,
                        ),
                    ));
                }
            }
            _ if procedure.outputs.is_empty() => {}
            _ => {
                return Err(Error::syntax(
                    "inside a query, a call must name the outputs that it uses with YIELD",
                    *span,
                ));
            }
        }
        steps.push(
            Op::Call(Call {
                procedure,
                arguments,
                yields,
                span: *span,
            })
            .into(),
        );
        if let Some(filter) = &call.filter {
            steps.push(Op::Filter(self.predicate(filter)?).into());
        }
        Ok(())
    }

    fn arguments(
        &mut self,
        call: &'a ast::Call,
        procedure: &Procedure,
        standalone: bool,
    ) -> Result<Vec<Expr>> {
        let span = call.procedure.span;
        let given = match &call.arguments {
            None if standalone => {
                let required = procedure.inputs.iter().take(procedure.required);
                let parameters =
                    required.map(|(name, _)| Operator::Parameter(self.parameter(name, span)));
                return Ok(parameters
                    .map(|parameter| Expr::new(parameter, [], span))
                    .collect());
            }
            given => given.as_deref().unwrap_or_default(),
        };
        check_count(
            &procedure.name,
            procedure.required,
            procedure.inputs.len(),
            given.len(),
            span,
        )?;
        given
            .iter()
            .zip(&procedure.inputs)
            .map(|(argument, (_, kind))| Ok(self.expect(argument, *kind)?.0))
            .collect()
    }

    /// `SHOW`, and the clauses after it. Unless those return something, the result is what it yields.
    pub(super) fn show(
        &mut self,
        call: &'a ast::Call,
        rest: &'a [Clause],
    ) -> Result<(Vec<Step>, Vec<Variable>)> {
        let mut steps = Vec::new();
        self.call(call, true, &mut steps)?;
        let yielded = self.scope.clone();
        let (more, returned) = self.branch(rest, Place::Show)?;
        steps.extend(more);
        if !returned.is_empty() {
            return Ok((steps, returned));
        }
        let kept = yielded.iter().filter_map(|column| self.find(&column.name));
        Ok((steps, kept.cloned().collect()))
    }

    /// `LOAD CSV` is a call that yields the rows.
    pub(super) fn load_csv(
        &mut self,
        url: &'a ast::Expr,
        has_headers: bool,
        variable: &Name,
        separator: Option<&'a ast::Expr>,
    ) -> Result<Op> {
        let separator = match separator {
            Some(separator) => self.expect(separator, Type::TEXT)?.0,
            None => Expr::constant(","),
        };
        let arguments = vec![self.expect(url, Type::TEXT)?.0, separator];
        let procedure = self.procedures.load_csv(has_headers);
        let yields = vec![(0, self.declare(variable, procedure.outputs[0].1)?)];
        Ok(Op::Call(Call {
            procedure: procedure.into(),
            arguments,
            yields,
            span: url.span,
        }))
    }

    pub(super) fn optional_call(&mut self, call: &'a Clause, steps: &mut Vec<Step>) -> Result<()> {
        let (known, mut inner) = (self.scope.len(), Vec::new());
        self.clause(call, &mut inner)?;
        if self.scope.len() == known {
            // A call that returns nothing keeps every row as it is.
            steps.extend(inner);
        } else if inner.iter().any(Step::writes) {
            return Err(Error::syntax(
                "OPTIONAL CALL cannot both write and return rows",
                call.span,
            ));
        } else {
            let origin = self.slot("");
            steps.push(
                Op::Optional {
                    origin,
                    steps: inner,
                }
                .into(),
            );
        }
        Ok(())
    }

    pub(super) fn call_subquery(
        &mut self,
        imports: Option<&Imports>,
        query: &'a Query,
        span: Span,
    ) -> Result<Apply> {
        let visible = self.visible();
        let outer = match imports {
            None => Vec::new(),
            Some(Imports::All) => visible.clone(),
            Some(Imports::Named(names)) => names
                .iter()
                .map(|name| self.resolve(&name.text, name.span))
                .collect::<Result<_>>()?,
        };
        let ((mut steps, columns), imports) = self.enclosed(outer, |binder| {
            binder.union(query, |binder, clauses| {
                // Without a list of imports, a leading WITH brings variables in.
                if imports.is_none() && matches!(clauses[0].kind, ClauseKind::With(_)) {
                    binder.scope = visible.clone();
                }
                binder.branch(clauses, Place::Call)
            })
        })?;
        let mut outputs = Vec::new();
        for column in columns {
            let slot = self.declare(
                &Name {
                    text: column.name,
                    span,
                },
                column.kind,
            )?;
            steps.push(Op::Project(slot, Expr::slot(column.slot)).into());
            outputs.push(slot);
        }
        Ok(Apply {
            imports,
            branches: vec![steps],
            outputs,
            batching: None,
        })
    }

    pub(super) fn batching(&mut self, batching: &'a ast::Batching) -> Result<Box<Batching>> {
        let &ast::Batching { on_error, span, .. } = batching;
        let (rows, _) = self.enclosed(Vec::new(), |binder| match &batching.rows {
            Some(rows) => Ok(binder.expect(rows, Type::INT)?.0),
            None => Ok(Expr::constant(Batching::USUAL_ROWS)),
        })?;
        if !rows.is_simple() {
            return Err(Error::syntax(
                "the rows of a batch are a number or a parameter",
                rows.span,
            ));
        }
        let status = match &batching.status {
            Some(name) if on_error == OnError::Fail => {
                let message = "REPORT STATUS needs ON ERROR CONTINUE or ON ERROR BREAK";
                return Err(Error::syntax(message, name.span));
            }
            Some(name) => Some(self.declare(name, Type::MAP)?),
            None => None,
        };
        Ok(Box::new(Batching {
            rows,
            on_error,
            status,
            span,
        }))
    }
}

/// Only a step of the statement itself can commit.
pub(super) fn refuse_inner_batches(steps: &[Step]) -> Result<()> {
    let mut inner: Vec<_> = steps.iter().flat_map(Step::nested).flatten().collect();
    while let Some(step) = inner.pop() {
        if let Some(batching) = step.batching() {
            let message = "IN TRANSACTIONS cannot be inside a subquery or a UNION";
            return Err(Error::syntax(message, batching.span));
        }
        inner.extend(step.nested().iter().flatten());
    }
    Ok(())
}
