//! Resolves a syntax tree's names to slots, checks its types, and lays its clauses out as steps.
//! Binding needs no graph.

mod call;
mod comparison;
mod expression;
mod pattern;
mod projection;
mod subquery;
mod update;

use smol_str::SmolStr;

use self::call::refuse_inner_batches;
pub use self::pattern::{Drawn, Mention};
use crate::error::{Error, Result, Span, suggestion};
use crate::ir::{Aggregate, Apply, Expr, Op, Slot, Step, Type};
use crate::procedures::Procedures;
use crate::syntax::ast::{Clause, ClauseKind, Name, Query};
use crate::syntax::with_stack;

/// A query that is ready to be planned.
#[derive(Debug, Default)]
pub struct Bound {
    pub steps: Vec<Step>,
    pub columns: Vec<(SmolStr, Slot)>,
    /// Each parameter, at its first use.
    pub parameters: Vec<Name>,
    /// The name of each slot, empty for those that have none.
    pub slot_names: Vec<SmolStr>,
    /// The names that the query reads by, for warnings.
    pub mentions: Vec<Mention>,
}

#[derive(Clone, Debug)]
struct Variable {
    name: SmolStr,
    slot: Slot,
    kind: Type,
}

/// What a query is part of, which decides how it may end.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Statement,
    /// What follows `SHOW`.
    Show,
    Call,
    Expression,
}

struct Binder<'a> {
    text: &'a str,
    procedures: &'a Procedures,
    bound: Bound,
    scope: Vec<Variable>,
    /// The variables of an enclosing query, which `WITH` does not hide.
    outer: Vec<Variable>,
    /// Every slot read so far, from which a subquery learns what it imports.
    read: Vec<Slot>,
    /// Set while binding what comes after the grouping in `WITH` or `RETURN`.
    grouping: Option<projection::Grouping<'a>>,
}

pub fn bind(text: &str, query: &Query, procedures: &Procedures) -> Result<Bound> {
    let (scope, outer, read) = Default::default();
    let mut binder = Binder {
        text,
        procedures,
        bound: Bound::default(),
        scope,
        outer,
        read,
        grouping: None,
    };
    let (steps, columns) = match query.branches.as_slice() {
        [only]
            if let [
                Clause {
                    kind: ClauseKind::Call(call),
                    ..
                },
            ] = only.as_slice() =>
        {
            let mut steps = Vec::new();
            binder.call(call, true, &mut steps)?;
            (steps, std::mem::take(&mut binder.scope))
        }
        [only]
            if let [
                Clause {
                    kind: ClauseKind::Show(call),
                    ..
                },
                rest @ ..,
            ] = only.as_slice() =>
        {
            binder.show(call, rest)?
        }
        _ => binder.query(query, Place::Statement)?,
    };
    refuse_inner_batches(&steps)?;
    let columns = columns
        .into_iter()
        .map(|column| (column.name, column.slot))
        .collect();
    Ok(Bound {
        steps,
        columns,
        ..binder.bound
    })
}

impl<'a> Binder<'a> {
    fn slot(&mut self, name: &str) -> Slot {
        self.bound.slot_names.push(name.into());
        self.bound.slot_names.len() - 1
    }

    fn find(&self, name: &str) -> Option<&Variable> {
        self.scope
            .iter()
            .rev()
            .chain(self.outer.iter().rev())
            .find(|variable| variable.name == name)
    }

    fn resolve(&mut self, name: &str, span: Span) -> Result<Variable> {
        let Some(variable) = self.find(name).cloned() else {
            let near = suggestion(
                name,
                self.scope
                    .iter()
                    .chain(&self.outer)
                    .map(|known| known.name.as_str()),
            );
            return Err(Error::syntax(
                format!("the variable `{name}` is not defined{near}"),
                span,
            ));
        };
        self.read.push(variable.slot);
        Ok(variable)
    }

    /// Adds a variable, which hides any other of its name.
    fn shadow(&mut self, name: &Name, kind: Type) -> Slot {
        let slot = self.slot(&name.text);
        self.scope.push(Variable {
            name: name.text.clone(),
            slot,
            kind,
        });
        slot
    }

    fn declare(&mut self, name: &Name, kind: Type) -> Result<Slot> {
        self.check_free(&name.text, name.span)?;
        Ok(self.shadow(name, kind))
    }

    fn check_free(&self, name: &str, span: Span) -> Result<()> {
        match self.find(name) {
            Some(_) => Err(Error::syntax(
                format!("the variable `{name}` is already defined"),
                span,
            )),
            None => Ok(()),
        }
    }

    /// Binds an inner query that sees `outer`, and says which of the slots made before it are read.
    fn enclosed<T>(
        &mut self,
        outer: Vec<Variable>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Slot>)> {
        let (first_slot, first_read) = (self.bound.slot_names.len(), self.read.len());
        let saved = (
            std::mem::take(&mut self.scope),
            std::mem::replace(&mut self.outer, outer),
            self.grouping.take(),
        );
        let inner = with_stack(|| bind(self))?;
        (self.scope, self.outer, self.grouping) = saved;
        let mut imports = self.read.split_off(first_read);
        imports.retain(|&slot| slot < first_slot);
        imports.sort_unstable();
        imports.dedup();
        self.read.extend(&imports);
        Ok((inner, imports))
    }

    fn visible(&self) -> Vec<Variable> {
        self.outer.iter().chain(&self.scope).cloned().collect()
    }

    /// The steps of a query, and the columns that it returns.
    fn query(&mut self, query: &'a Query, place: Place) -> Result<(Vec<Step>, Vec<Variable>)> {
        self.union(query, |binder, clauses| binder.branch(clauses, place))
    }

    fn union(
        &mut self,
        query: &'a Query,
        bind: impl Fn(&mut Self, &'a [Clause]) -> Result<(Vec<Step>, Vec<Variable>)>,
    ) -> Result<(Vec<Step>, Vec<Variable>)> {
        if let [only] = query.branches.as_slice() {
            return bind(self, only);
        }
        let mut apply = Apply {
            imports: Vec::new(),
            branches: Vec::new(),
            outputs: Vec::new(),
            batching: None,
        };
        let mut columns: Vec<Variable> = Vec::new();
        for clauses in &query.branches {
            let ((mut steps, returned), imports) =
                self.enclosed(self.visible(), |binder| bind(binder, clauses))?;
            if apply.branches.is_empty() {
                let fresh = |column: &Variable| Variable {
                    name: column.name.clone(),
                    slot: self.slot(&column.name),
                    kind: Type::ANY,
                };
                columns = returned.iter().map(fresh).collect();
            }
            let differ = || {
                Error::syntax(
                    "every part of a UNION must return the same column names",
                    clauses[0].span,
                )
            };
            if returned.len() != columns.len() {
                return Err(differ());
            }
            for column in &columns {
                let source = returned
                    .iter()
                    .find(|source| source.name == column.name)
                    .ok_or_else(differ)?;
                steps.push(Op::Project(column.slot, Expr::slot(source.slot)).into());
            }
            apply.imports.extend(imports);
            apply.branches.push(steps);
        }
        apply.outputs = columns.iter().map(|column| column.slot).collect();
        let keys: Vec<_> = apply
            .outputs
            .iter()
            .map(|&slot| (slot, Expr::slot(slot)))
            .collect();
        let mut steps = vec![Op::Apply(apply).into()];
        if query.distinct && !keys.is_empty() {
            steps.push(Op::Aggregate(Aggregate::new(keys, Vec::new())).into());
        }
        Ok((steps, columns))
    }

    fn branch(
        &mut self,
        clauses: &'a [Clause],
        place: Place,
    ) -> Result<(Vec<Step>, Vec<Variable>)> {
        let mut steps = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            let before = steps.len();
            self.clause(clause, &mut steps)?;
            if place == Place::Expression && steps[before..].iter().any(Step::writes) {
                return Err(Error::syntax(
                    "a subquery in an expression cannot write",
                    clause.span,
                ));
            }
            match (&clause.kind, clauses.get(index + 1)) {
                (ClauseKind::Return(_), None) => {
                    return Ok((steps, std::mem::take(&mut self.scope)));
                }
                (ClauseKind::Finish, Some(next)) => {
                    return Err(Error::syntax("nothing can follow FINISH", next.span));
                }
                (ClauseKind::Finish, None) => {}
                (ClauseKind::Return(_), Some(next)) => {
                    return Err(Error::syntax(
                        "nothing can follow RETURN; use WITH to go on",
                        next.span,
                    ));
                }
                (_, None)
                    if matches!(place, Place::Statement | Place::Call)
                        && !steps.last().is_some_and(|last| ends_query(last, clause)) =>
                {
                    return Err(Error::syntax(
                        "a query must end with RETURN or with a clause that writes",
                        clause.span,
                    ));
                }
                _ => {}
            }
        }
        Ok((steps, Vec::new()))
    }

    fn clause(&mut self, clause: &'a Clause, steps: &mut Vec<Step>) -> Result<()> {
        let op = match &clause.kind {
            ClauseKind::Match {
                optional,
                patterns,
                filter,
            } => {
                let op = Op::Match(self.matching(patterns, filter.as_ref())?);
                if *optional {
                    Op::Optional {
                        origin: self.slot(""),
                        steps: vec![op.into()],
                    }
                } else {
                    op
                }
            }
            ClauseKind::Unwind { list, variable } => {
                let (list, kind) = self.typed(list)?;
                Op::Unwind(
                    self.declare(
                        variable,
                        if kind.may_be(Type::LIST) {
                            kind.item()
                        } else {
                            kind
                        },
                    )?,
                    list,
                )
            }
            ClauseKind::LoadCsv {
                url,
                has_headers,
                variable,
                separator,
            } => self.load_csv(url, *has_headers, variable, separator.as_ref())?,
            ClauseKind::With(projection) => return self.projection(projection, clause, steps),
            ClauseKind::Return(projection) => return self.projection(projection, clause, steps),
            ClauseKind::Call(call) | ClauseKind::Show(call) => {
                return self.call(call, false, steps);
            }
            ClauseKind::Subquery {
                imports,
                query,
                batching,
            } => {
                let mut apply = self.call_subquery(imports.as_ref(), query, clause.span)?;
                apply.batching = batching
                    .as_ref()
                    .map(|one| self.batching(one))
                    .transpose()?;
                Op::Apply(apply)
            }
            ClauseKind::Optional(call) => return self.optional_call(call, steps),
            ClauseKind::Finish => return Ok(()),
            ClauseKind::Create(patterns) => return self.create(patterns, steps),
            ClauseKind::Merge {
                pattern,
                on_create,
                on_match,
            } => return self.merge(pattern, on_create, on_match, steps),
            ClauseKind::Set(assignments) => Op::Set(self.assignments(assignments)?),
            ClauseKind::Delete { detach, targets } => self.delete(*detach, targets)?,
            ClauseKind::Foreach {
                variable,
                list,
                body,
            } => self.foreach(variable, list, body)?,
        };
        steps.push(op.into());
        Ok(())
    }
}

/// Whether a query may end with this clause, whose last step is given, though it returns nothing.
fn ends_query(last: &Step, clause: &Clause) -> bool {
    match clause.kind {
        ClauseKind::Match { .. }
        | ClauseKind::Unwind { .. }
        | ClauseKind::LoadCsv { .. }
        | ClauseKind::With(_) => false,
        ClauseKind::Optional(ref call) => ends_query(last, call),
        ClauseKind::Call(_) | ClauseKind::Show(_) => {
            matches!(&last.op, Op::Call(call) if call.yields.is_empty())
        }
        ClauseKind::Subquery { .. } => {
            matches!(&last.op, Op::Apply(apply) if apply.outputs.is_empty())
        }
        _ => true,
    }
}
