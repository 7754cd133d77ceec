//! Notes the comparisons that are valid and often a mistake, so that they can be checked against a graph.

use super::{Binder, Mention};
use crate::ir::{Expr, Operator};
use crate::syntax::ast::{Arithmetic, Binary, Name};
use crate::value::Datum;
use crate::value::temporal::Kind;

/// The kind of date that an expression such as `date() - duration('P90D')` gives.
fn moment_kind(expr: &Expr) -> Option<Kind> {
    match expr.op {
        Operator::Binary(Binary::Arithmetic(Arithmetic::Add | Arithmetic::Subtract)) => {
            moment_kind(&expr.args[0])
        }
        Operator::Function(function) => {
            let family = function.name.split('.').next()?;
            Kind::DATED
                .into_iter()
                .find(|kind| kind.function() == family)
        }
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn mention_comparison(&mut self, subject: &Expr, other: &Expr) {
        let span = other.span;
        let is_date = |text: &str| {
            text.get(..10)
                .is_some_and(|start| start.parse::<jiff::civil::Date>().is_ok())
        };
        self.bound.mentions.push(match (&subject.op, &other.op) {
            (Operator::Property(key), Operator::Constant(Datum::Text(text))) if is_date(text) => {
                Mention::Compared {
                    key: key.clone(),
                    with: None,
                    span,
                }
            }
            (Operator::Property(key), _) if let with @ Some(_) = moment_kind(other) => {
                Mention::Compared {
                    key: key.clone(),
                    with,
                    span,
                }
            }
            (_, Operator::Constant(Datum::Text(text))) if subject.as_call("type").is_some() => {
                Mention::TypeText(Name {
                    text: text.clone(),
                    span,
                })
            }
            _ => return,
        });
    }
}
