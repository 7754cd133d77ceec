//! Evaluates expressions, a column at a time.

use std::sync::Arc;

use regex::Regex;

use super::column::{pick, rows_where};
use super::{Batch, Column, Context, kernels};
use crate::error::{Error, Result};
use crate::functions::{Body, Function};
use crate::ir::{Expr, Operator};
use crate::syntax::ast::{Binary, Comparison, Logic, TextTest, Unary};
use crate::syntax::{MAX_NESTING, with_stack};
use crate::value::{self, Datum, Key, Walk};

/// The length from which `IN` turns a constant list into a set.
const LONG_LIST: usize = 12;

impl TextTest {
    pub fn passes(self, text: &str, part: &str) -> bool {
        match self {
            TextTest::StartsWith => text.starts_with(part),
            TextTest::EndsWith => text.ends_with(part),
            TextTest::Contains => text.contains(part),
        }
    }
}

/// The rows of a batch that an expression is evaluated on, with only the columns that it reads.
fn narrowed(batch: &Batch, rows: &[u32], expr: &Expr) -> Batch {
    if rows.len() == batch.len {
        return batch.clone();
    }
    batch.gather_if(rows, |slot| {
        expr.any(&|op| matches!(op, Operator::Slot(read) if *read == slot))
    })
}

impl Context<'_> {
    pub fn eval(&self, expr: &Expr, batch: &Batch) -> Result<Arc<Column>> {
        let column = match &expr.op {
            Operator::Slot(slot) => return Ok(batch.column(*slot).clone()),
            Operator::Constant(value) => Column::Same(value.clone()),
            Operator::Parameter(index) => Column::Same(self.run.parameters[*index].clone()),
            _ => with_stack(|| self.compute(expr, batch)).map_err(|error| error.at(expr.span))?,
        };
        Ok(Arc::new(column))
    }

    pub(super) fn eval_all(&self, exprs: &[Expr], batch: &Batch) -> Result<Vec<Arc<Column>>> {
        exprs.iter().map(|expr| self.eval(expr, batch)).collect()
    }

    /// The rows for which a test is true.
    pub(super) fn select(&self, test: &Expr, batch: &Batch) -> Result<Vec<u32>> {
        match test.op {
            Operator::Logic(Logic::And) => {
                return with_stack(|| self.select_all(&test.args, batch));
            }
            Operator::Logic(Logic::Or) => return with_stack(|| self.select_any(&test.args, batch)),
            _ => {}
        }
        if let Some(rows) = self.select_by_text(test, batch)? {
            return Ok(rows);
        }
        match &*self.eval(test, batch)? {
            Column::Bools(passes) => Ok(rows_where(passes.iter().copied())),
            other => {
                let passes = (0..batch.len)
                    .map(|row| Ok(other.at(row).truth()? == Some(true)))
                    .collect::<Result<Vec<_>>>();
                Ok(rows_where(
                    passes.map_err(|error| error.at(test.span))?.into_iter(),
                ))
            }
        }
    }

    /// The rows that pass every test. Each test sees only the rows that passed those before it.
    pub(super) fn select_all(&self, tests: &[Expr], batch: &Batch) -> Result<Vec<u32>> {
        let Some((first, rest)) = tests.split_first() else {
            return Ok((0..batch.len as u32).collect());
        };
        let mut rows = self.select(first, batch)?;
        for test in rest {
            if !rows.is_empty() {
                rows = pick(&rows, &self.select(test, &narrowed(batch, &rows, test))?);
            }
        }
        Ok(rows)
    }

    /// The rows that pass some test. Each test sees only the rows that failed those before it,
    /// unless it is one that cannot fail and is quickest on the whole batch.
    fn select_any(&self, tests: &[Expr], batch: &Batch) -> Result<Vec<u32>> {
        let mut passes = vec![false; batch.len];
        for test in tests {
            let passing = match self.select_by_text(test, batch)? {
                Some(rows) => rows,
                None => match rows_where(passes.iter().map(|passed| !passed)) {
                    open if open.is_empty() => break,
                    open => pick(&open, &self.select(test, &narrowed(batch, &open, test))?),
                },
            };
            passing
                .into_iter()
                .for_each(|row| passes[row as usize] = true);
        }
        Ok(rows_where(passes.into_iter()))
    }

    /// Makes a column row by row, within the limits on size and nesting.
    pub(super) fn build(
        &self,
        len: usize,
        mut value: impl FnMut(usize) -> Result<Datum>,
    ) -> Result<Column> {
        let (mut values, mut bytes) = (Vec::with_capacity(len), 0);
        for row in 0..len {
            let value = value(row)?;
            if value.bytes() > 0 {
                self.run.check()?;
                self.run.memory.allow(value.bytes().saturating_add(bytes))?;
                bytes += value.share_of_bytes();
                if value.depth() > MAX_NESTING {
                    return Err(Error::too_deep_value());
                }
            }
            values.push(value);
        }
        Ok(values.into())
    }

    /// Applies a function of single values to each row, or just once if no argument varies.
    pub(super) fn map(
        &self,
        args: &[Arc<Column>],
        len: usize,
        mut apply: impl FnMut(&[Datum]) -> Result<Datum>,
    ) -> Result<Column> {
        let mut values: Vec<_> = args
            .iter()
            .map(|arg| arg.same().cloned().unwrap_or_default())
            .collect();
        let constant = args.iter().all(|arg| arg.same().is_some());
        let column = self.build(if constant { 1 } else { len }, |row| {
            for (value, arg) in values
                .iter_mut()
                .zip(args)
                .filter(|(_, arg)| arg.same().is_none())
            {
                *value = arg.get(row);
            }
            apply(&values)
        })?;
        Ok(if constant {
            Column::Same(column.get(0))
        } else {
            column
        })
    }

    fn compute(&self, expr: &Expr, batch: &Batch) -> Result<Column> {
        let (args, len) = (expr.args.as_slice(), batch.len);
        // These decide for themselves which rows each argument is evaluated on.
        match &expr.op {
            Operator::Logic(logic) => return self.logic(*logic, args, batch),
            Operator::Coalesce => return self.coalesce(args, batch),
            Operator::Case { subject } => return self.case(*subject, args, batch),
            Operator::Iterate { kind, item } => return self.iterate(*kind, *item, args, batch),
            Operator::Reduce { total, item } => {
                return self.reduce_list(*total, *item, args, batch);
            }
            Operator::Subquery(subquery) => return self.subquery(subquery, batch),
            _ => {}
        }
        let args = self.eval_all(args, batch)?;
        let entries = |keys: &[smol_str::SmolStr], values: &[Datum]| {
            Vec::from_iter(keys.iter().cloned().zip(values.iter().cloned()))
        };
        match &expr.op {
            Operator::Property(key) => self.property(&args[0], key, len),
            Operator::HasLabel(label) => self.has_label(&args[0], label, len),
            Operator::List => self.map(&args, len, |items| Ok(Datum::list(items.iter().cloned()))),
            Operator::Map(keys) => {
                self.map(&args, len, |values| Ok(Datum::map(entries(keys, values))))
            }
            Operator::MapProjection { all, keys } => {
                self.map(&args, len, |values| match &values[0] {
                    Datum::Null => Ok(Datum::Null),
                    source => Ok(Datum::map(
                        [
                            if *all {
                                self.properties(source)?
                            } else {
                                Vec::new()
                            },
                            entries(keys, &values[1..]),
                        ]
                        .concat(),
                    )),
                })
            }
            Operator::Unary(operator) => self.unary(*operator, &args, len),
            Operator::Binary(operator) => self.binary(*operator, &args, len),
            Operator::Slice => self.map(&args, len, |args| {
                value::slice(&args[0], &args[1], &args[2])
            }),
            Operator::Function(function) => self.function(function, &args, len),
            Operator::Path => self.map(&args, len, |parts| self.path(parts)),
            Operator::Disjoint
                if let Some(differ) =
                    kernels::compare(Comparison::NotEqual, &args[0], &args[1]) =>
            {
                Ok(differ)
            }
            _ => self.map(&args, len, |args| {
                Ok((!args[0]
                    .as_sequence()
                    .iter()
                    .any(|edge| args[1].as_sequence().contains(edge)))
                .into())
            }),
        }
    }

    fn unary(&self, operator: Unary, args: &[Arc<Column>], len: usize) -> Result<Column> {
        match (operator, &*args[0]) {
            (Unary::Not, Column::Bools(values)) => {
                Ok(Column::Bools(values.iter().map(|value| !value).collect()))
            }
            (Unary::Not, _) => self.map(args, len, |args| {
                Ok(args[0].truth()?.map(|value| !value).into())
            }),
            (Unary::Minus, _) => self.map(args, len, |args| value::negate(&args[0])),
            (Unary::Plus, column) => Ok(column.clone()),
            (Unary::IsNull | Unary::IsNotNull, column) => Ok(Column::Bools(
                (0..len)
                    .map(|row| column.at(row).is_null() == (operator == Unary::IsNull))
                    .collect(),
            )),
        }
    }

    fn binary(&self, operator: Binary, args: &[Arc<Column>], len: usize) -> Result<Column> {
        let (left, right) = (&*args[0], &*args[1]);
        let typed = match operator {
            Binary::Compare(how) => kernels::compare(how, left, right),
            Binary::Arithmetic(how) => kernels::arithmetic(how, left, right),
            Binary::Text(test) => kernels::text_test(test, left, right),
            _ => None,
        };
        if let Some(column) = typed {
            return Ok(column);
        }
        let each = |apply: &mut dyn FnMut(&Datum, &Datum) -> Result<Datum>| {
            self.map(args, len, |pair| apply(&pair[0], &pair[1]))
        };
        match operator {
            Binary::Compare(how) => each(&mut |a, b| Ok(value::compare(how, a, b).into())),
            Binary::Arithmetic(how) => each(&mut |a, b| value::arithmetic(how, a, b)),
            Binary::Text(test) => each(&mut |a, b| {
                Ok(a.text()
                    .ok()
                    .zip(b.text().ok())
                    .map(|(a, b)| test.passes(a, b))
                    .into())
            }),
            Binary::Matches => {
                let mut last: Option<(Datum, Arc<Regex>)> = None;
                each(&mut |text, pattern| {
                    let (Datum::Text(text), Datum::Text(source)) = (text, pattern) else {
                        return Ok(Datum::Null);
                    };
                    let known = last.take().filter(|known| known.0 == *pattern);
                    let known = known.map_or_else(
                        || self.regex(source).map(|regex| (pattern.clone(), regex)),
                        Ok,
                    )?;
                    Ok(last.insert(known).1.is_match(text).into())
                })
            }
            Binary::In
                if let Some(list @ Datum::List(items)) = right.same()
                    && items.len() >= LONG_LIST
                    && len > 1
                    && list.depth() == 1 =>
            {
                let make = || Ok((list.clone(), items.iter().cloned().map(Key).collect()));
                let known = self.run.sets.get(Arc::as_ptr(items) as usize, make)?;
                let absent = if known.1.contains(&Key(Datum::Null)) {
                    Datum::Null
                } else {
                    false.into()
                };
                each(&mut |item, _| {
                    let present = known.1.contains(&Key(item.clone()))
                        && value::equals(item, item) == Some(true);
                    Ok(if item.is_null() {
                        Datum::Null
                    } else if present {
                        true.into()
                    } else {
                        absent.clone()
                    })
                })
            }
            Binary::In => each(&mut |item, list| Ok(value::member(item, list)?.into())),
            Binary::Index => each(&mut |subject, index| match (subject, index) {
                (Datum::Null, _) | (_, Datum::Null) => Ok(Datum::Null),
                (Datum::List(items), _) => Ok(value::index(items, index.int()?)),
                (Datum::Map(_) | Datum::Node(_) | Datum::Edge(_), _) => {
                    self.property_of(subject, index.text()?)
                }
                _ => Err(subject.is_not("a list or a map")),
            }),
        }
    }

    pub(super) fn regex(&self, source: &smol_str::SmolStr) -> Result<Arc<Regex>> {
        self.run
            .regexes
            .get(source.clone(), || super::java_regex::compile(source))
    }

    fn function(&self, function: &Function, args: &[Arc<Column>], len: usize) -> Result<Column> {
        match function.body {
            Body::Math(apply) if let Some(column) = kernels::math(apply, &args[0]) => Ok(column),
            Body::Text(rewrite) if let Some(column) = kernels::rewrite_texts(rewrite, args) => {
                Ok(column)
            }
            _ if function.volatile => self.build(len, |_| function.call(self, &[])),
            _ => self.map(args, len, |args| function.call(self, args)),
        }
    }

    fn path(&self, parts: &[Datum]) -> Result<Datum> {
        if parts.iter().any(Datum::is_null) {
            return Ok(Datum::Null);
        }
        let mut at = parts[0].node()?;
        let mut walk = Walk {
            nodes: vec![at],
            edges: Vec::new(),
        };
        for edge in parts[1..].iter().flat_map(Datum::as_sequence) {
            let ends = self.graph.edge(edge.edge()?)?;
            at = if ends.source == at {
                ends.target
            } else {
                ends.source
            };
            walk.nodes.push(at);
            walk.edges.push(edge.edge()?);
        }
        Ok(walk.into())
    }

    fn logic(&self, logic: Logic, operands: &[Expr], batch: &Batch) -> Result<Column> {
        // The value that settles the result whatever comes after.
        let decisive = Some(logic == Logic::Or).filter(|_| logic != Logic::Xor);
        let mut results = vec![Some(logic == Logic::And); batch.len];
        let mut open: Vec<u32> = (0..batch.len as u32).collect();
        for operand in operands {
            if open.is_empty() {
                break;
            }
            let column = self.eval(operand, &narrowed(batch, &open, operand))?;
            for (index, &row) in open.iter().enumerate() {
                let value = if let Column::Bools(values) = &*column {
                    Some(values[index])
                } else {
                    column.at(index).truth()?
                };
                let result = &mut results[row as usize];
                *result = match decisive {
                    None => result.zip(value).map(|(a, b)| a != b),
                    _ if value == decisive => value,
                    _ => result.and(value),
                };
            }
            open = pick(
                &open,
                &rows_where(
                    open.iter()
                        .map(|&row| decisive.is_none() || results[row as usize] != decisive),
                ),
            );
        }
        Ok(Column::of_truths(results))
    }

    /// Evaluates an expression for some rows, into their places.
    fn fill(&self, results: &mut [Datum], rows: &[u32], expr: &Expr, batch: &Batch) -> Result<()> {
        if !rows.is_empty() {
            let column = self.eval(expr, &narrowed(batch, rows, expr))?;
            rows.iter()
                .enumerate()
                .for_each(|(index, &row)| results[row as usize] = column.get(index));
        }
        Ok(())
    }

    fn coalesce(&self, choices: &[Expr], batch: &Batch) -> Result<Column> {
        let mut results = vec![Datum::Null; batch.len];
        for choice in choices {
            let open = rows_where(results.iter().map(Datum::is_null));
            self.fill(&mut results, &open, choice, batch)?;
        }
        Ok(results.into())
    }

    fn case(&self, has_subject: bool, args: &[Expr], batch: &Batch) -> Result<Column> {
        let subject = has_subject
            .then(|| self.eval(&args[0], batch))
            .transpose()?;
        let mut results = vec![Datum::Null; batch.len];
        let mut open: Vec<u32> = (0..batch.len as u32).collect();
        for branch in args[usize::from(has_subject)..].chunks(2) {
            let ([when, then], false) = (branch, open.is_empty()) else {
                self.fill(&mut results, &open, &branch[0], batch)?;
                break;
            };
            let tested = narrowed(batch, &open, when);
            let hits = match &subject {
                None => self.select(when, &tested)?,
                Some(subject) => {
                    let values = self.eval(when, &tested)?;
                    let equal = |(index, &row): (usize, &u32)| {
                        value::equals(&subject.at(row as usize), &values.at(index)) == Some(true)
                    };
                    rows_where(open.iter().enumerate().map(equal))
                }
            };
            let hits = pick(&open, &hits);
            self.fill(&mut results, &hits, then, batch)?;
            let mut hits = hits.iter().peekable();
            open.retain(|row| hits.next_if_eq(&row).is_none());
        }
        Ok(results.into())
    }
}
