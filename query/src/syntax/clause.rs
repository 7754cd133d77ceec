//! The grammar of statements and their clauses.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::multi::{many0, many1};
use nom::sequence::{delimited, preceded, separated_pair, terminated};

use super::ast::{
    Assignment, Batching, Binary, Body, Call, Clause, ClauseKind, Expr, ExprKind, Imports,
    LabelExpr, Mode, Name, OnError, Projection, Query, Statement, Yields,
};
use super::command::{command, database_creation, show};
use super::cursor::{
    Cursor, Parsed, after, commas, commas_until, dotted_name, fail, flag, name, the,
};
use super::expression::{expression, postfixed};
use super::pattern::pattern;
use super::token::Kind;
use crate::error::Error;
use crate::value::Datum;

/// The language's keywords, for completion and highlighting.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "ALL", "AND", "AS", "ASC", "ASCENDING", "BY", "CALL", "CASE", "CONSTRAINT", "CONSTRAINTS", "CONTAINS",
    "CREATE", "DATABASES", "DELETE", "DESC", "DESCENDING", "DETACH", "DISTINCT", "DROP", "ELSE", "END", "ENDS",
    "EXISTS", "EXPLAIN", "FALSE", "FINISH", "FOR", "FOREACH", "IF", "IN", "INDEX", "INDEXES", "IS", "LIMIT",
    "LOAD", "MATCH", "MERGE", "NOT", "NULL", "OFFSET", "ON", "OPTIONAL", "OR", "ORDER", "PROFILE", "REMOVE",
    "REQUIRE", "RETURN", "SET", "SHOW", "SKIP", "STARTS", "THEN", "TRANSACTIONS", "TRUE", "UNION", "UNIQUE",
    "UNWIND", "USE", "WHEN", "WHERE", "WITH", "XOR", "YIELD",
];

pub fn statement(input: Cursor<'_>) -> Parsed<'_, Statement> {
    let modes = alt((
        the("EXPLAIN").map(|_| Mode::Explain),
        the("PROFILE").map(|_| Mode::Profile),
    ));
    let body = alt((
        database_creation.map(|database| (Some(database), Body::Idle(None))),
        alt((command, query.map(Body::Query))).map(|body| (None, body)),
    ));
    // Neo4j's choice of version and runtime means nothing here.
    let settings = || {
        after(
            "CYPHER",
            (
                opt(alt((the("5"), the("25")))),
                many0((name, the("="), name)),
            ),
        )
    };
    let (input, (_, mode, _, used, (created, body), closed)) = (
        settings(),
        opt(modes),
        settings(),
        after("USE", dotted_name),
        body,
        flag(";"),
    )
        .parse(input)?;
    match input.token(0).kind {
        Kind::End => Ok((
            input,
            Statement {
                mode: mode.unwrap_or(Mode::Run),
                database: created.or(used),
                body,
            },
        )),
        _ if closed => input.expected("one statement only"),
        _ => input.expected("a clause or the end of the query"),
    }
}

fn query(input: Cursor<'_>) -> Parsed<'_, Query> {
    let union = (the("UNION"), flag("ALL"), flag("DISTINCT"), cut(clauses));
    let (rest, (first, others)) = (clauses, many0(union)).parse(input)?;
    let distinct = others.first().is_some_and(|&(_, all, ..)| !all);
    if let Some(&(span, ..)) = others.iter().find(|&&(_, all, ..)| all == distinct) {
        return Err(fail(Error::syntax(
            "UNION and UNION ALL cannot be mixed",
            span,
        )));
    }
    let branches = [first]
        .into_iter()
        .chain(others.into_iter().map(|(.., branch)| branch))
        .collect();
    Ok((rest, Query { branches, distinct }))
}

/// The inside of `EXISTS { … }` or `COUNT { … }`, where a bare pattern stands for a `MATCH`.
pub fn subquery_body(input: Cursor<'_>) -> Parsed<'_, Query> {
    if input.token(0).kind == Kind::Word && !input.is(1, "=") {
        return query(input);
    }
    let (rest, kind) = matching(input, false)?;
    let clause = Clause {
        kind,
        span: input.token(0).span,
    };
    Ok((
        rest,
        Query {
            branches: vec![vec![clause]],
            distinct: false,
        },
    ))
}

fn clauses(input: Cursor<'_>) -> Parsed<'_, Vec<Clause>> {
    input.nested(|input| many1(clause).parse(input))
}

fn clause(start: Cursor<'_>) -> Parsed<'_, Clause> {
    let input = start.skip(1);
    let word = smol_str::StrExt::to_ascii_uppercase_smolstr(start.written(0));
    let (rest, kind) = match word.as_str() {
        "MATCH" => cut(|input| matching(input, false)).parse(input)?,
        "OPTIONAL" if input.is(0, "CALL") => clause
            .map(|call| ClauseKind::Optional(Box::new(call)))
            .parse(input)?,
        "OPTIONAL" => cut(preceded(the("MATCH"), |input| matching(input, true))).parse(input)?,
        "UNWIND" => cut(separated_pair(expression, the("AS"), name))
            .map(|(list, variable)| ClauseKind::Unwind { list, variable })
            .parse(input)?,
        "WITH" => cut((projection, after("WHERE", expression)))
            .map(filtered)
            .parse(input)?,
        "ORDER" | "SKIP" | "OFFSET" | "LIMIT" => {
            let all = || Projection {
                star: true,
                ..Projection::default()
            };
            cut((|input| ordering(input, all()), after("WHERE", expression)))
                .map(filtered)
                .parse(start)?
        }
        "RETURN" => cut(projection).map(ClauseKind::Return).parse(input)?,
        "CALL" if input.is_name(0) => cut(call).map(ClauseKind::Call).parse(input)?,
        "CALL" => cut(subquery).parse(input)?,
        "SHOW" => cut(show).map(ClauseKind::Show).parse(input)?,
        "FINISH" => (input, ClauseKind::Finish),
        "CREATE" => commas(pattern).map(ClauseKind::Create).parse(input)?,
        "MERGE" => cut(merge).parse(input)?,
        "SET" => commas(assignment).map(ClauseKind::Set).parse(input)?,
        "REMOVE" => commas(removal).map(ClauseKind::Set).parse(input)?,
        "DELETE" | "DETACH" => cut((flag("DETACH"), the("DELETE"), commas(expression)))
            .map(|(detach, _, targets)| ClauseKind::Delete { detach, targets })
            .parse(start)?,
        "NODETACH" => cut(preceded(the("DELETE"), commas(expression)))
            .map(|targets| ClauseKind::Delete {
                detach: false,
                targets,
            })
            .parse(input)?,
        "FOREACH" => cut(delimited(the("("), foreach, the(")"))).parse(input)?,
        "USE" => return unsupported("USE comes once, at the start of a statement", start),
        "LOAD" => cut(load_csv).parse(input)?,
        _ => return start.expected("a clause such as MATCH or RETURN"),
    };
    Ok((
        rest,
        Clause {
            kind,
            span: start.token(0).span,
        },
    ))
}

/// `CSV WITH HEADERS FROM url AS row FIELDTERMINATOR ';'`.
fn load_csv(input: Cursor<'_>) -> Parsed<'_, ClauseKind> {
    let headers = delimited(the("CSV"), after("WITH", the("HEADERS")), the("FROM"));
    (
        headers,
        expression,
        preceded(the("AS"), name),
        after("FIELDTERMINATOR", expression),
    )
        .map(|(headers, url, variable, separator)| ClauseKind::LoadCsv {
            url,
            has_headers: headers.is_some(),
            variable,
            separator,
        })
        .parse(input)
}

fn filtered((projection, filter): (Projection, Option<Expr>)) -> ClauseKind {
    ClauseKind::With(Projection {
        filter,
        ..projection
    })
}

fn matching(input: Cursor<'_>, optional: bool) -> Parsed<'_, ClauseKind> {
    (commas(pattern), many0(hint), after("WHERE", expression))
        .map(|(patterns, _, filter)| ClauseKind::Match {
            optional,
            patterns,
            filter,
        })
        .parse(input)
}

/// `USING INDEX n:Label(key)` and its like, which the planner does without.
fn hint(input: Cursor<'_>) -> Parsed<'_, ()> {
    let subject = || (name, the(":"), name);
    let kind = opt(alt((the("RANGE"), the("TEXT"), the("POINT"))));
    let keys = delimited(the("("), commas(name), the(")"));
    let forms = alt((
        (the("SCAN"), subject()).map(drop),
        (the("JOIN"), the("ON"), commas(name)).map(drop),
        (kind, the("INDEX"), flag("SEEK"), subject(), keys).map(drop),
    ));
    preceded(the("USING"), cut(forms)).parse(input)
}

fn projection(input: Cursor<'_>) -> Parsed<'_, Projection> {
    let (input, (distinct, star)) = (flag("DISTINCT"), flag("*")).parse(input)?;
    let mut items = commas((expression, after("AS", name)));
    let (input, items) = if star {
        after(",", items)
            .map(Option::unwrap_or_default)
            .parse(input)?
    } else {
        items.parse(input)?
    };
    ordering(
        input,
        Projection {
            distinct,
            star,
            items,
            ..Projection::default()
        },
    )
}

/// Adds any `ORDER BY`, `SKIP` and `LIMIT` to a projection.
fn ordering(input: Cursor<'_>, projection: Projection) -> Parsed<'_, Projection> {
    let descending = alt((the("DESC"), the("DESCENDING"))).map(|_| true);
    let ascending = opt(alt((the("ASC"), the("ASCENDING")))).map(|_| false);
    let order = after(
        "ORDER",
        preceded(
            the("BY"),
            commas((expression, alt((descending, ascending)))),
        ),
    );
    let skip = opt(preceded(alt((the("SKIP"), the("OFFSET"))), cut(expression)));
    let (rest, (order, skip, limit)) = (order, skip, after("LIMIT", expression)).parse(input)?;
    let order = order.unwrap_or_default();
    Ok((
        rest,
        Projection {
            order,
            skip,
            limit,
            ..projection
        },
    ))
}

pub fn unsupported<'a, T>(message: &str, at: Cursor<'a>) -> Parsed<'a, T> {
    Err(fail(Error::syntax(message, at.token(0).span)))
}

fn call(input: Cursor<'_>) -> Parsed<'_, Call> {
    let arguments = after("(", |input| commas_until(input, expression, ")"));
    (dotted_name, arguments, yields)
        .map(|(procedure, arguments, (yields, filter))| Call {
            procedure,
            arguments,
            yields,
            filter,
        })
        .parse(input)
}

/// `YIELD a, b AS c WHERE test`.
pub fn yields(input: Cursor<'_>) -> Parsed<'_, (Yields, Option<Expr>)> {
    let named = commas((name, after("AS", name))).map(Yields::Named);
    let outputs = after("YIELD", alt((the("*").map(|_| Yields::All), named)));
    (
        outputs.map(|outputs| outputs.unwrap_or(Yields::Unstated)),
        after("WHERE", expression),
    )
        .parse(input)
}

fn subquery(input: Cursor<'_>) -> Parsed<'_, ClauseKind> {
    let named = (|input| commas_until(input, name, ")")).map(Imports::Named);
    let imports = after(
        "(",
        alt(((the("*"), the(")")).map(|_| Imports::All), named)),
    );
    (imports, delimited(the("{"), query, the("}")), opt(batching))
        .map(|(imports, query, batching)| ClauseKind::Subquery {
            imports,
            query,
            batching,
        })
        .parse(input)
}

/// `IN TRANSACTIONS` and its options. There is one writer, so `CONCURRENT` changes nothing.
fn batching(start: Cursor<'_>) -> Parsed<'_, Batching> {
    let concurrent = alt((the("CONCURRENT"), preceded(expression, the("CONCURRENT"))));
    let (mut input, _) = (the("IN"), opt(concurrent), cut(the("TRANSACTIONS"))).parse(start)?;
    let mut batching = Batching {
        rows: None,
        on_error: OnError::Fail,
        status: None,
        span: input.since(start),
    };
    loop {
        if input.is(0, "OF") {
            let rows = terminated(expression, alt((the("ROW"), the("ROWS"))));
            (input, batching.rows) = after("OF", rows).parse(input)?;
        } else if input.is(0, "ON") {
            let choices = alt((
                the("CONTINUE").map(|_| OnError::Continue),
                the("BREAK").map(|_| OnError::Break),
                the("FAIL").map(|_| OnError::Fail),
            ));
            (input, batching.on_error) =
                cut(preceded(the("ERROR"), choices)).parse(input.skip(1))?;
        } else if input.is(0, "REPORT") {
            let status = preceded((the("STATUS"), the("AS")), name);
            (input, batching.status) = after("REPORT", status).parse(input)?;
        } else {
            return Ok((input, batching));
        }
    }
}

fn merge(input: Cursor<'_>) -> Parsed<'_, ClauseKind> {
    let when = alt((the("CREATE").map(|_| true), the("MATCH").map(|_| false)));
    let action = preceded(
        the("ON"),
        cut(separated_pair(when, the("SET"), commas(assignment))),
    );
    let (rest, (pattern, actions)) = (pattern, many0(action)).parse(input)?;
    let (mut on_create, mut on_match) = (Vec::new(), Vec::new());
    for (created, assignments) in actions {
        if created {
            &mut on_create
        } else {
            &mut on_match
        }
        .extend(assignments);
    }
    Ok((
        rest,
        ClauseKind::Merge {
            pattern,
            on_create,
            on_match,
        },
    ))
}

fn foreach(input: Cursor<'_>) -> Parsed<'_, ClauseKind> {
    (name, the("IN"), expression, the("|"), clauses)
        .map(|(variable, _, list, _, body)| ClauseKind::Foreach {
            variable,
            list,
            body,
        })
        .parse(input)
}

/// The owner and key of `n.key` or `n[key]`.
fn property(expr: &Expr) -> Option<(Expr, Expr)> {
    match &*expr.kind {
        ExprKind::Property(owner, key) => Some((
            owner.clone(),
            Expr::new(ExprKind::Literal(Datum::Text(key.text.clone())), key.span),
        )),
        ExprKind::Binary(Binary::Index, owner, key) => Some((owner.clone(), key.clone())),
        _ => None,
    }
}

fn assignment(input: Cursor<'_>) -> Parsed<'_, Assignment> {
    let (input, target) = postfixed(input)?;
    if let Some((target, key)) = property(&target) {
        let (rest, value) = preceded(the("="), expression).parse(input)?;
        return Ok((rest, Assignment::Property { target, key, value }));
    }
    if let ExprKind::HasLabels(target, labels) = *target.kind {
        return relabelling(input, target, labels, true);
    }
    let operator = alt((the("+=").map(|_| false), the("=").map(|_| true)));
    let (rest, (replace, map)) = (operator, expression).parse(input)?;
    Ok((
        rest,
        Assignment::Properties {
            target,
            map,
            replace,
        },
    ))
}

fn removal(input: Cursor<'_>) -> Parsed<'_, Assignment> {
    let (rest, target) = postfixed(input)?;
    if let Some((target, key)) = property(&target) {
        let value = Expr::new(ExprKind::Literal(Datum::Null), key.span);
        return Ok((rest, Assignment::Property { target, key, value }));
    }
    match *target.kind {
        ExprKind::HasLabels(target, labels) => relabelling(rest, target, labels, false),
        _ => input.expected("a property or a label to remove"),
    }
}

fn relabelling(
    rest: Cursor<'_>,
    target: Expr,
    labels: LabelExpr,
    add: bool,
) -> Parsed<'_, Assignment> {
    let labels = labels.plain().ok_or_else(|| {
        fail(Error::syntax(
            "labels are written as :A:B here",
            target.span,
        ))
    })?;
    Ok((
        rest,
        Assignment::Labels {
            target,
            labels,
            add,
        },
    ))
}

impl LabelExpr {
    /// The labels of `:A:B`, or nothing if the expression has alternatives or negations.
    pub fn plain(&self) -> Option<Vec<Name>> {
        match self {
            LabelExpr::Label(label) => Some(vec![label.clone()]),
            LabelExpr::All(parts) => Some(
                parts
                    .iter()
                    .map(Self::plain)
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            ),
            LabelExpr::Any(_) | LabelExpr::Not(_) => None,
        }
    }
}
