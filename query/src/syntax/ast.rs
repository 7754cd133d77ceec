//! The syntax tree: a query as it was written, before names are resolved.

use smol_str::SmolStr;

use crate::error::Span;
use crate::value::Datum;

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: SmolStr,
    pub span: Span,
}

#[derive(Debug)]
pub struct Statement {
    pub mode: Mode,
    /// The name after `USE`.
    pub database: Option<Name>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Run,
    Explain,
    Profile,
}

#[derive(Debug)]
pub enum Body {
    Query(Query),
    Command(Command),
    /// A command that has nothing to do here, with any warning about that.
    Idle(Option<(&'static str, Span)>),
}

/// A change to the indexes. A uniqueness constraint is a unique index.
#[derive(Clone, Debug)]
pub enum Command {
    CreateIndex {
        name: Option<Name>,
        label: Name,
        keys: Vec<Name>,
        unique: bool,
        if_absent: bool,
    },
    DropIndex {
        name: Name,
        unique: bool,
        if_present: bool,
    },
}

/// One or more branches joined by `UNION`.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub branches: Vec<Vec<Clause>>,
    pub distinct: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    pub kind: ClauseKind,
    /// The clause's first word.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClauseKind {
    Match {
        optional: bool,
        patterns: Vec<Pattern>,
        filter: Option<Expr>,
    },
    Unwind {
        list: Expr,
        variable: Name,
    },
    LoadCsv {
        url: Expr,
        has_headers: bool,
        variable: Name,
        separator: Option<Expr>,
    },
    With(Projection),
    Return(Projection),
    Call(Call),
    /// A call that needs neither `YIELD` nor `RETURN`.
    Show(Call),
    Subquery {
        imports: Option<Imports>,
        query: Query,
        batching: Option<Batching>,
    },
    /// `OPTIONAL CALL`, around a call or a subquery.
    Optional(Box<Clause>),
    Finish,
    Create(Vec<Pattern>),
    Merge {
        pattern: Pattern,
        on_create: Vec<Assignment>,
        on_match: Vec<Assignment>,
    },
    /// `SET` and `REMOVE`.
    Set(Vec<Assignment>),
    Delete {
        detach: bool,
        targets: Vec<Expr>,
    },
    Foreach {
        variable: Name,
        list: Expr,
        body: Vec<Clause>,
    },
}

/// `IN TRANSACTIONS OF 100 ROWS ON ERROR CONTINUE REPORT STATUS AS s`.
#[derive(Clone, Debug, PartialEq)]
pub struct Batching {
    pub rows: Option<Expr>,
    pub on_error: OnError,
    pub status: Option<Name>,
    pub span: Span,
}

/// What follows a batch that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// The statement fails.
    Fail,
    /// The other batches run.
    Continue,
    /// They do not, and the statement goes on.
    Break,
}

/// The variables in `CALL (a, b) { … }`.
#[derive(Clone, Debug, PartialEq)]
pub enum Imports {
    All,
    Named(Vec<Name>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projection {
    pub distinct: bool,
    pub star: bool,
    pub items: Vec<(Expr, Option<Name>)>,
    /// Each key, and whether it descends.
    pub order: Vec<(Expr, bool)>,
    pub skip: Option<Expr>,
    pub limit: Option<Expr>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub procedure: Name,
    /// Absent when written without brackets: the arguments are then parameters.
    pub arguments: Option<Vec<Expr>>,
    pub yields: Yields,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Yields {
    Unstated,
    All,
    /// Each output and its alias.
    Named(Vec<(Name, Option<Name>)>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Assignment {
    Property {
        target: Expr,
        key: Expr,
        value: Expr,
    },
    Properties {
        target: Expr,
        map: Expr,
        replace: bool,
    },
    Labels {
        target: Expr,
        labels: Vec<Name>,
        add: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub variable: Option<Name>,
    pub shortest: Option<Shortest>,
    pub start: NodePattern,
    pub hops: Vec<(EdgePattern, NodePattern)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortest {
    One,
    All,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodePattern {
    pub variable: Option<Name>,
    pub labels: Option<LabelExpr>,
    pub properties: Option<Expr>,
    pub filter: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EdgePattern {
    pub variable: Option<Name>,
    pub types: Vec<Name>,
    pub arrow: Arrow,
    pub length: Option<Length>,
    pub properties: Option<Expr>,
    pub filter: Option<Expr>,
    pub span: Span,
}

/// Which way a relationship is drawn, read from left to right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrow {
    Right,
    Left,
    #[default]
    Either,
}

impl Arrow {
    pub fn reversed(self) -> Arrow {
        match self {
            Arrow::Right => Arrow::Left,
            Arrow::Left => Arrow::Right,
            Arrow::Either => Arrow::Either,
        }
    }
}

/// The bounds of a variable-length relationship. No upper bound is `usize::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Length {
    pub min: usize,
    pub max: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LabelExpr {
    Label(Name),
    All(Vec<LabelExpr>),
    Any(Vec<LabelExpr>),
    Not(Box<LabelExpr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub span: Span,
    /// Levels of expression from here down, which the parser bounds.
    pub height: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Literal(Datum),
    Parameter(SmolStr),
    Variable(SmolStr),
    Property(Expr, Name),
    HasLabels(Expr, LabelExpr),
    List(Vec<Expr>),
    Map(Vec<(Name, Expr)>),
    MapProjection {
        source: Expr,
        all: bool,
        entries: Vec<(Name, Expr)>,
    },
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
    Logic(Logic, Vec<Expr>),
    Slice {
        list: Expr,
        from: Option<Expr>,
        to: Option<Expr>,
    },
    /// The name is in lower case. `count(*)` has no arguments and `star` set.
    Function {
        name: Name,
        distinct: bool,
        star: bool,
        arguments: Vec<Expr>,
    },
    Case {
        subject: Option<Expr>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    },
    Iterate {
        kind: Iteration,
        variable: Name,
        list: Expr,
        filter: Option<Expr>,
        map: Option<Expr>,
    },
    Reduce {
        total: Name,
        initial: Expr,
        variable: Name,
        list: Expr,
        step: Expr,
    },
    Pattern(Pattern),
    PatternComprehension {
        pattern: Pattern,
        filter: Option<Expr>,
        map: Expr,
    },
    Subquery(Gather, Query),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Not,
    Minus,
    Plus,
    IsNull,
    IsNotNull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Compare(Comparison),
    Arithmetic(Arithmetic),
    Text(TextTest),
    Matches,
    In,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextTest {
    StartsWith,
    EndsWith,
    Contains,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

/// What becomes of the items of a list that pass a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Iteration {
    List,
    All,
    Any,
    None,
    Single,
}

/// What becomes of the rows of a subquery in an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gather {
    Exists,
    Count,
    Collect,
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Expr {
        let height = 1 + kind
            .children()
            .iter()
            .map(|child| child.height)
            .max()
            .unwrap_or(0);
        Expr {
            kind: Box::new(kind),
            span,
            height,
        }
    }

    pub fn variable(name: &Name) -> Expr {
        Expr::new(ExprKind::Variable(name.text.clone()), name.span)
    }
}

impl ExprKind {
    /// The operands, leaving out those inside patterns and subqueries.
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match self {
            Literal(_) | Parameter(_) | Variable(_) | Pattern(_) | Subquery(..) => vec![],
            Property(inner, _) | HasLabels(inner, _) | Unary(_, inner) => vec![inner],
            List(items)
            | Logic(_, items)
            | Function {
                arguments: items, ..
            } => items.iter().collect(),
            Map(entries) => entries.iter().map(|(_, value)| value).collect(),
            MapProjection {
                source, entries, ..
            } => entries
                .iter()
                .map(|(_, value)| value)
                .chain([source])
                .collect(),
            Binary(_, left, right) => vec![left, right],
            Slice {
                list,
                from: a,
                to: b,
            }
            | Iterate {
                list,
                filter: a,
                map: b,
                ..
            } => [list].into_iter().chain(a).chain(b).collect(),
            Case {
                subject,
                branches,
                otherwise,
            } => {
                let arms = branches.iter().flat_map(|(when, then)| [when, then]);
                arms.chain(subject).chain(otherwise).collect()
            }
            Reduce {
                initial,
                list,
                step,
                ..
            } => vec![initial, list, step],
            PatternComprehension { filter, map, .. } => filter.iter().chain([map]).collect(),
        }
    }
}

impl Binary {
    /// The operator as it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Binary::Compare(Comparison::Equal) => "=",
            Binary::Compare(Comparison::NotEqual) => "<>",
            Binary::Compare(Comparison::Less) => "<",
            Binary::Compare(Comparison::LessOrEqual) => "<=",
            Binary::Compare(Comparison::Greater) => ">",
            Binary::Compare(Comparison::GreaterOrEqual) => ">=",
            Binary::Arithmetic(Arithmetic::Add) => "+",
            Binary::Arithmetic(Arithmetic::Subtract) => "-",
            Binary::Arithmetic(Arithmetic::Multiply) => "*",
            Binary::Arithmetic(Arithmetic::Divide) => "/",
            Binary::Arithmetic(Arithmetic::Modulo) => "%",
            Binary::Arithmetic(Arithmetic::Power) => "^",
            Binary::Text(TextTest::StartsWith) => "STARTS WITH",
            Binary::Text(TextTest::EndsWith) => "ENDS WITH",
            Binary::Text(TextTest::Contains) => "CONTAINS",
            Binary::Matches => "=~",
            Binary::In => "IN",
            Binary::Index => "[]",
        }
    }
}
