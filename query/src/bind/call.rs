//! Binds calls to procedures.

use super::Binder;
use super::expression::check_count;
use crate::error::{Error, ErrorKind, Result, suggestion};
use crate::functions;
use crate::ir::{Call, Expr, Op, Operator, Step};
use crate::procedures::Procedure;
use crate::syntax::ast::{self, Name, Yields};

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
                None if name.starts_with("db.schema.") => {
                    "; see db.ontology() and db.labels()".to_owned()
                }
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
}
