//! The grammar of `CASE`.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::many1;
use nom::sequence::{preceded, separated_pair, terminated};

use super::ast::{Binary, Comparison, Expr, ExprKind, Logic, Unary};
use super::cursor::{Cursor, Parsed, after, commas, fail, the};
use super::expression::{Infix, expression, infix, level};

pub fn case(input: Cursor<'_>) -> Parsed<'_, ExprKind> {
    let (input, subject) = opt(expression).parse(input)?;
    let branch = preceded(
        the("WHEN"),
        cut(separated_pair(commas(case_test), the("THEN"), expression)),
    );
    let (rest, (written, otherwise)) =
        terminated((many1(branch), after("ELSE", expression)), the("END")).parse(input)?;
    let plain = written
        .iter()
        .all(|(tests, _)| matches!(tests.as_slice(), [CaseTest::Value(_)]));
    // Other tests repeat the subject in each, which must not grow without bound.
    let repeated = subject
        .as_ref()
        .filter(|subject| !plain && subject.height <= 4);
    let mut branches = Vec::new();
    for (tests, then) in written {
        let tests = tests.into_iter().map(|test| match (test, repeated) {
            (test, Some(subject)) => Ok(test.applied_to(subject)),
            (CaseTest::Value(value), _) if plain => Ok(value),
            _ => Err(fail(crate::Error::syntax(
                "these WHEN tests need a simple subject after CASE; name it in a WITH",
                input.token(0).span,
            ))),
        });
        let mut tests = tests.collect::<Result<Vec<_>, _>>()?;
        let span = tests[0].span;
        branches.push((
            if tests.len() == 1 {
                tests.remove(0)
            } else {
                Expr::new(ExprKind::Logic(Logic::Or, tests), span)
            },
            then,
        ));
    }
    Ok((
        rest,
        ExprKind::Case {
            subject: subject.filter(|_| plain),
            branches,
            otherwise,
        },
    ))
}

/// What follows `WHEN`: a value, or the rest of a test of the subject, such as `> 3` or `IS NULL`.
enum CaseTest {
    Value(Expr),
    Binary(Binary, Expr),
    Unary(Unary),
}

impl CaseTest {
    fn applied_to(self, subject: &Expr) -> Expr {
        let kind = match self {
            CaseTest::Value(value) => {
                ExprKind::Binary(Binary::Compare(Comparison::Equal), subject.clone(), value)
            }
            CaseTest::Binary(operator, value) => ExprKind::Binary(operator, subject.clone(), value),
            CaseTest::Unary(operator) => ExprKind::Unary(operator, subject.clone()),
        };
        Expr::new(kind, subject.span)
    }
}

fn case_test(input: Cursor<'_>) -> Parsed<'_, CaseTest> {
    match infix(input) {
        Some((Infix::Postfix(operator), _, tokens)) => {
            Ok((input.skip(tokens), CaseTest::Unary(operator)))
        }
        Some((Infix::Binary(operator), level::COMPARISON | level::PREDICATE, tokens)) => expression
            .map(|value| CaseTest::Binary(operator, value))
            .parse(input.skip(tokens)),
        _ => expression.map(CaseTest::Value).parse(input),
    }
}
