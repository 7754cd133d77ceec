//! Binds expressions and infers their types.

use super::{Binder, Mention};
use crate::error::{Error, ErrorKind, Result, Span, suggestion};
use crate::functions;
use crate::ir::{Aggregator, Expr, Operator, Slot, Type};
use crate::syntax::ast::{
    self, Arithmetic, Binary, ExprKind, Gather, Iteration, LabelExpr, Logic, Name, Unary,
};
use crate::syntax::with_stack;
use crate::value::Datum;

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        Ok(self.typed(expr)?.0)
    }

    /// Binds an expression that must be able to have the `wanted` type.
    pub(super) fn expect(&mut self, expr: &'a ast::Expr, wanted: Type) -> Result<(Expr, Type)> {
        let (bound, kind) = self.typed(expr)?;
        if !kind.may_be(wanted) {
            return Err(Error::syntax(
                format!("expected {wanted}, found {kind}"),
                expr.span,
            ));
        }
        Ok((bound, kind))
    }

    /// Binds a condition, which is the one place where a bare pattern may stand.
    pub(super) fn predicate(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        match &*expr.kind {
            ExprKind::Pattern(pattern) if pattern.shortest.is_none() => {
                for name in pattern.variables() {
                    self.resolve(&name.text, name.span)?;
                }
                self.pattern_subquery(Gather::Exists, pattern, None, None, expr.span)
            }
            _ => Ok(self.expect(expr, Type::BOOL)?.0),
        }
    }

    pub(super) fn typed(&mut self, expr: &'a ast::Expr) -> Result<(Expr, Type)> {
        if let Some(grouped) = self.grouped(expr)? {
            return Ok(grouped);
        }
        let (mut bound, kind) = with_stack(|| self.bind_kind(&expr.kind, expr.span))?;
        bound.span = expr.span;
        Ok((bound, kind))
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a ast::Expr>) -> Result<(Vec<Expr>, Type)> {
        let (bound, kinds): (_, Vec<_>) = exprs
            .into_iter()
            .map(|expr| self.typed(expr))
            .collect::<Result<_>>()?;
        Ok((
            bound,
            kinds.into_iter().reduce(Type::or).unwrap_or(Type::ANY),
        ))
    }

    fn bind_kind(&mut self, kind: &'a ExprKind, span: Span) -> Result<(Expr, Type)> {
        let keys = |entries: &[(Name, ast::Expr)]| {
            entries.iter().map(|(key, _)| key.text.clone()).collect()
        };
        let (op, args, kind) = match kind {
            ExprKind::Literal(value) => (
                Operator::Constant(value.clone()),
                vec![],
                literal_type(value),
            ),
            ExprKind::Parameter(name) => (
                Operator::Parameter(self.parameter(name, span)),
                vec![],
                Type::ANY,
            ),
            ExprKind::Variable(name) => {
                let variable = self.resolve(name, span)?;
                (Operator::Slot(variable.slot), vec![], variable.kind)
            }
            ExprKind::Property(subject, key) => (
                Operator::Property(key.text.clone()),
                vec![self.owner(subject, key)?],
                Type::ANY,
            ),
            ExprKind::HasLabels(subject, labels) => {
                let (subject, kind) = self.expect(subject, Type::ELEMENT)?;
                return Ok((
                    self.label_test(&subject, labels, !kind.may_be(Type::EDGE)),
                    Type::BOOL,
                ));
            }
            ExprKind::List(items) => {
                let (items, kind) = self.all(items)?;
                (Operator::List, items, kind.list())
            }
            ExprKind::Map(entries) => (
                Operator::Map(keys(entries)),
                self.all(entries.iter().map(|e| &e.1))?.0,
                Type::MAP,
            ),
            ExprKind::MapProjection {
                source,
                all,
                entries,
            } => {
                let mut args = vec![self.expect(source, Type::ELEMENT | Type::MAP)?.0];
                args.extend(self.all(entries.iter().map(|entry| &entry.1))?.0);
                (
                    Operator::MapProjection {
                        all: *all,
                        keys: keys(entries),
                    },
                    args,
                    Type::MAP,
                )
            }
            ExprKind::Unary(operator, operand) => {
                let (operand, kind) = match operator {
                    Unary::Not => (self.predicate(operand)?, Type::BOOL),
                    Unary::Minus | Unary::Plus => {
                        self.expect(operand, Type::NUMBER | Type::TEMPORAL)?
                    }
                    Unary::IsNull | Unary::IsNotNull => (self.expr(operand)?, Type::BOOL),
                };
                (Operator::Unary(*operator), vec![operand], kind)
            }
            ExprKind::Binary(operator, left, right) => return self.binary(*operator, left, right),
            ExprKind::Logic(logic, operands) => {
                let operands = operands.iter().map(|operand| self.predicate(operand));
                (
                    Operator::Logic(*logic),
                    operands.collect::<Result<_>>()?,
                    Type::BOOL,
                )
            }
            ExprKind::Slice { list, from, to } => {
                let (list, kind) = self.expect(list, Type::LIST)?;
                let mut bound = |given: &'a Option<_>, open: i64| {
                    given
                        .as_ref()
                        .map_or(Ok(Expr::constant(open)), |e| self.expr(e))
                };
                (
                    Operator::Slice,
                    vec![list, bound(from, 0)?, bound(to, i64::MAX)?],
                    kind,
                )
            }
            ExprKind::Function {
                name,
                distinct,
                star,
                arguments,
            } => {
                return self.function(name, *distinct || *star, arguments);
            }
            ExprKind::Case {
                subject,
                branches,
                otherwise,
            } => {
                let mut args = self.all(subject)?.0;
                for (when, then) in branches {
                    args.push(if subject.is_some() {
                        self.expr(when)?
                    } else {
                        self.predicate(when)?
                    });
                    args.push(self.expr(then)?);
                }
                args.push(
                    otherwise
                        .as_ref()
                        .map_or(Ok(Expr::constant(Datum::Null)), |e| self.expr(e))?,
                );
                (
                    Operator::Case {
                        subject: subject.is_some(),
                    },
                    args,
                    Type::ANY,
                )
            }
            ExprKind::Iterate {
                kind,
                variable,
                list,
                filter,
                map,
            } => {
                let (list, list_type) = self.expect(list, Type::LIST)?;
                self.with_locals([(variable, list_type.item())], |binder, [item]| {
                    let filter = filter
                        .as_ref()
                        .map_or(Ok(Expr::constant(true)), |test| binder.predicate(test))?;
                    let (map, kept) = map
                        .as_ref()
                        .map_or(Ok((Expr::slot(item), list_type.item())), |e| {
                            binder.typed(e)
                        })?;
                    let result = if *kind == Iteration::List {
                        kept.list()
                    } else {
                        Type::BOOL
                    };
                    Ok((
                        Operator::Iterate { kind: *kind, item },
                        vec![list, filter, map],
                        result,
                    ))
                })?
            }
            ExprKind::Reduce {
                total,
                initial,
                variable,
                list,
                step,
            } => {
                let (initial, (list, list_type)) =
                    (self.expr(initial)?, self.expect(list, Type::LIST)?);
                self.with_locals(
                    [(total, Type::ANY), (variable, list_type.item())],
                    |binder, [total, item]| {
                        Ok((
                            Operator::Reduce { total, item },
                            vec![initial, list, binder.expr(step)?],
                            Type::ANY,
                        ))
                    },
                )?
            }
            ExprKind::Pattern(pattern) => {
                let Some(shortest) = pattern.shortest else {
                    let message = "a pattern is not a value; use EXISTS { … }, COUNT { … } or [pattern | value]";
                    return Err(Error::syntax(message, span));
                };
                let paths = self.pattern_subquery(Gather::Collect, pattern, None, None, span)?;
                match shortest {
                    ast::Shortest::All => return Ok((paths, Type::PATH.list())),
                    ast::Shortest::One => (
                        Operator::Binary(Binary::Index),
                        vec![paths, Expr::constant(0_i64)],
                        Type::PATH,
                    ),
                }
            }
            ExprKind::PatternComprehension {
                pattern,
                filter,
                map,
            } => {
                return Ok((
                    self.pattern_subquery(
                        Gather::Collect,
                        pattern,
                        filter.as_ref(),
                        Some(map),
                        span,
                    )?,
                    Type::LIST,
                ));
            }
            ExprKind::Subquery(gather, query) => return self.full_subquery(*gather, query, span),
        };
        Ok((folded(Expr::new(op, args, span)), kind))
    }

    pub(super) fn parameter(&mut self, name: &str, span: Span) -> usize {
        let parameters = &mut self.bound.parameters;
        parameters
            .iter()
            .position(|known| known.text == name)
            .unwrap_or_else(|| {
                parameters.push(Name {
                    text: name.into(),
                    span,
                });
                parameters.len() - 1
            })
    }

    /// Binds the `subject` of `subject.key`.
    fn owner(&mut self, subject: &'a ast::Expr, key: &Name) -> Result<Expr> {
        let (bound, kind) = self.typed(subject)?;
        if !kind.may_be(Type::ELEMENT | Type::MAP | Type::TEMPORAL) {
            let class = if kind == Type::PATH {
                ErrorKind::Syntax
            } else {
                ErrorKind::Type
            };
            return Err(Error::new(class, format!("{kind} has no properties")).at(subject.span));
        }
        if !kind.may_be(Type::MAP | Type::TEMPORAL) {
            self.bound.mentions.push(Mention::Key(key.clone()));
        }
        Ok(bound)
    }

    pub(super) fn label_test(&mut self, subject: &Expr, labels: &LabelExpr, of_node: bool) -> Expr {
        let (logic, parts) = match labels {
            LabelExpr::Label(label) => {
                self.bound
                    .mentions
                    .extend(of_node.then(|| Mention::Label(label.clone())));
                return subject.clone().then(Operator::HasLabel(label.text.clone()));
            }
            LabelExpr::Not(inner) => {
                return self
                    .label_test(subject, inner, of_node)
                    .then(Operator::Unary(Unary::Not));
            }
            LabelExpr::All(parts) => (Logic::And, parts),
            LabelExpr::Any(parts) => (Logic::Or, parts),
        };
        if subject.as_slot().is_none() {
            // The subject is named once and not copied for each label: `all(x IN [subject] WHERE …)`.
            let item = self.slot("");
            let test = self.label_test(&Expr::slot(item), labels, of_node);
            let args = [subject.clone().then(Operator::List), test, Expr::slot(item)];
            return Expr::new(
                Operator::Iterate {
                    kind: Iteration::All,
                    item,
                },
                args,
                subject.span,
            );
        }
        let parts: Vec<_> = parts
            .iter()
            .map(|part| with_stack(|| self.label_test(subject, part, of_node)))
            .collect();
        Expr::new(Operator::Logic(logic), parts, subject.span)
    }

    fn binary(
        &mut self,
        operator: Binary,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
    ) -> Result<(Expr, Type)> {
        let (left_type, right_type) = match operator {
            Binary::Arithmetic(Arithmetic::Modulo | Arithmetic::Power) => {
                (Type::NUMBER, Type::NUMBER)
            }
            Binary::Arithmetic(how) if how != Arithmetic::Add => {
                (Type::NUMBER | Type::TEMPORAL, Type::NUMBER | Type::TEMPORAL)
            }
            Binary::In => (Type::ANY, Type::LIST),
            _ => (Type::ANY, Type::ANY),
        };
        let ((a, left_type), (b, right_type)) = (
            self.expect(left, left_type)?,
            self.expect(right, right_type)?,
        );
        if let Binary::Compare(_) = operator {
            self.mention_comparison(&a, &b);
            self.mention_comparison(&b, &a);
        }
        let numeric = |kind: Type| kind | Type::NUMBER == Type::NUMBER;
        let kind = match operator {
            Binary::Arithmetic(_) if numeric(left_type) && numeric(right_type) => Type::NUMBER,
            Binary::Index if left_type | Type::LIST == Type::LIST => left_type.item(),
            Binary::Arithmetic(_) | Binary::Index => Type::ANY,
            _ => Type::BOOL,
        };
        Ok((
            Expr::new(Operator::Binary(operator), [a, b], left.span),
            kind,
        ))
    }

    fn function(
        &mut self,
        name: &Name,
        modified: bool,
        arguments: &'a [ast::Expr],
    ) -> Result<(Expr, Type)> {
        let written = name.span.of(self.text);
        let refuse = |message: String| Err(Error::syntax(message, name.span));
        if Aggregator::named(&name.text).is_some() {
            self.all(arguments)?;
            return refuse(format!(
                "{written}() cannot aggregate here; compute it as an item of WITH or RETURN"
            ));
        }
        match (name.text.as_str(), arguments) {
            _ if modified => {
                return refuse(format!(
                    "{written}() does not aggregate, so it takes neither DISTINCT nor *"
                ));
            }
            ("coalesce", [_, ..]) => {
                let (args, kind) = self.all(arguments)?;
                return Ok((Expr::new(Operator::Coalesce, args, name.span), kind));
            }
            ("exists", [test]) if matches!(*test.kind, ExprKind::Pattern(_)) => {
                return Ok((self.predicate(test)?, Type::BOOL));
            }
            ("exists", [value]) => {
                return Ok((
                    self.expr(value)?.then(Operator::Unary(Unary::IsNotNull)),
                    Type::BOOL,
                ));
            }
            ("coalesce" | "exists", _) => {
                return refuse(format!("{written}() has the wrong number of arguments"));
            }
            _ => {}
        }
        let Some(function) = functions::find(&name.text, arguments.len()) else {
            let hint = match self.procedures.find(&name.text) {
                Some(procedure) => {
                    format!("; it is a procedure: CALL {}(…) YIELD …", procedure.name)
                }
                None => suggestion(written, functions::function_names()),
            };
            return refuse(format!("there is no function `{written}`{hint}"));
        };
        check_count(
            function.name,
            function.required,
            function.parameters.len(),
            arguments.len(),
            name.span,
        )?;
        let args = arguments
            .iter()
            .zip(function.parameters)
            .map(|(argument, &kind)| Ok(self.expect(argument, kind)?.0));
        let args = args.collect::<Result<Vec<_>>>()?;
        Ok((
            Expr::new(Operator::Function(function), args, name.span),
            function.returns,
        ))
    }

    /// Binds the body of a comprehension, in which some variables of its own are defined.
    fn with_locals<T, const N: usize>(
        &mut self,
        locals: [(&Name, Type); N],
        bind: impl FnOnce(&mut Self, [Slot; N]) -> Result<T>,
    ) -> Result<T> {
        let slots = locals.map(|(name, kind)| self.shadow(name, kind));
        self.count_locals(N as isize);
        let body = bind(self, slots);
        self.count_locals(-(N as isize));
        self.scope.truncate(self.scope.len() - N);
        body
    }
}

pub(super) fn check_count(
    name: &str,
    least: usize,
    most: usize,
    given: usize,
    span: Span,
) -> Result<()> {
    if (least..=most).contains(&given) {
        return Ok(());
    }
    let wanted = if least == most {
        least.to_string()
    } else {
        format!("{least} to {most}")
    };
    let plural = if most == 1 { "" } else { "s" };
    Err(Error::syntax(
        format!("{name}() takes {wanted} argument{plural}, not {given}"),
        span,
    ))
}

fn literal_type(value: &Datum) -> Type {
    match value {
        Datum::Bool(_) => Type::BOOL,
        Datum::Int(_) => Type::INT,
        Datum::Float(_) => Type::FLOAT,
        Datum::Text(_) => Type::TEXT,
        _ => Type::ANY,
    }
}

/// Builds a list of constants once, rather than for each batch.
fn folded(expr: Expr) -> Expr {
    let constant = |arg: &Expr| {
        if let Operator::Constant(value) = &arg.op {
            Some(value.clone())
        } else {
            None
        }
    };
    match expr.op {
        Operator::List
            if let Some(items) = expr.args.iter().map(constant).collect::<Option<Vec<_>>>() =>
        {
            Expr::constant(Datum::list(items))
        }
        _ => expr,
    }
}
