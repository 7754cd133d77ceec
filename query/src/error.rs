//! Errors and warnings, each able to point at the part of the query that caused it.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// The result of preparing or running a query.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The first eight follow the openCypher TCK's classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not a valid query.
    Syntax,
    /// The query is well formed but asks for something impossible.
    Semantic,
    /// A value has the wrong type for its use.
    Type,
    /// An argument is outside what a function or procedure takes.
    Argument,
    /// A parameter was not given.
    ParameterMissing,
    /// A deleted node or relationship was read.
    EntityNotFound,
    /// A write breaks the ontology or a constraint.
    Constraint,
    /// There is no such procedure.
    Procedure,
    /// An integer overflowed or was divided by zero.
    Arithmetic,
    /// The query writes, and was run against a snapshot.
    ReadOnly,
    /// The query was cancelled.
    Cancelled,
    /// The query needs more memory than its limit, or builds values nested too deeply.
    Limit,
    /// The store failed: see [`std::error::Error::source`].
    Storage,
    /// There is such an index or constraint already.
    AlreadyExists,
    /// The database does not answer to the name that it was called by.
    DatabaseNotFound,
    /// The file of a `LOAD CSV` is missing, malformed or out of bounds.
    File,
}

/// A range of bytes in the query. It takes no part in comparisons, so that two expressions
/// written alike in different places are equal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Span {
    pub fn of(self, text: &str) -> &str {
        &text[self.start..self.end]
    }

    pub fn to(self, last: Span) -> Span {
        Span {
            start: self.start,
            end: last.end,
        }
    }
}

/// A place in the query. It displays as the line with a caret under that place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// Bytes from the start of the query.
    pub offset: usize,
    /// The line, counted from 1.
    pub line: usize,
    /// The character in that line, counted from 1.
    pub column: usize,
    excerpt: String,
}

impl Position {
    /// Characters of a long line shown on each side of the place.
    const CONTEXT: usize = 80;

    pub(crate) fn new(text: &str, span: Span) -> Self {
        let (before, after) = text.split_at(span.start);
        let lead = before.rsplit('\n').next().unwrap_or_default();
        let rest = after.lines().next().unwrap_or_default();
        let column = lead.chars().count() + 1;
        let hidden = (column - 1).saturating_sub(Self::CONTEXT);
        // Control characters would move the caret, or drive the terminal.
        let show = |part: &str, skip| -> String {
            let shown = part.chars().skip(skip).take(Self::CONTEXT);
            shown
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect()
        };
        let marked = &rest[..rest.len().min(span.end - span.start)];
        let lead = show(lead, hidden);
        let carets = "^".repeat(show(marked, 0).width().max(1));
        Position {
            offset: span.start,
            line: before.matches('\n').count() + 1,
            column,
            excerpt: format!(
                "  {lead}{}\n  {}{carets}",
                show(rest, 0),
                " ".repeat(lead.width())
            ),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "(line {}, column {})\n{}",
            self.line, self.column, self.excerpt
        )
    }
}

/// Why a query failed. It displays as the message, then the line with a caret.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    position: Option<Position>,
    source: Option<quipu_engine::Error>,
}

impl Error {
    /// An error with no position yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Error(Box::new(Details {
            kind,
            message,
            span: None,
            position: None,
            source: None,
        }))
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause in one line, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the query the error lies, if in one place.
    pub fn position(&self) -> Option<&Position> {
        self.0.position.as_ref()
    }

    pub(crate) fn syntax(message: impl Into<String>, span: Span) -> Self {
        Error::new(ErrorKind::Syntax, message).at(span)
    }

    pub(crate) fn wrong_type(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Type, message)
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Argument, message)
    }

    pub(crate) fn from_store(kind: ErrorKind, source: quipu_engine::Error) -> Self {
        let mut error = Error::new(kind, source.to_string());
        error.0.source = Some(source);
        error
    }

    /// Places the error, unless something further in has placed it already.
    pub(crate) fn at(mut self, span: Span) -> Self {
        let placeless = matches!(self.kind(), ErrorKind::Cancelled | ErrorKind::Storage);
        if !placeless && span.end > 0 {
            self.0.span.get_or_insert(span);
        }
        self
    }

    /// Works out the line and column, as the error leaves the crate.
    pub(crate) fn locate(mut self, text: &str) -> Self {
        self.0.position = self.0.span.map(|span| Position::new(text, span));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.position()
            .map_or(Ok(()), |position| write!(f, " {position}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        // The message repeats the store's, so the chain goes on from that error's own cause.
        self.0.source.as_ref()?.source()
    }
}

/// A part of a valid query that can match nothing, such as a misspelt label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What is wrong, and the likely fix.
    pub message: String,
    /// Where it is.
    pub position: Position,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.message, self.position)
    }
}

/// "; did you mean …?" with the candidate nearest to `name`, or nothing if none is near.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let plain = |word: &str| {
        word.chars()
            .take(64)
            .collect::<String>()
            .to_lowercase()
            .replace('_', "")
    };
    let wanted = plain(name);
    let near = candidates.into_iter().filter_map(|candidate| {
        let known = plain(candidate);
        let distance = strsim::osa_distance(&wanted, &known);
        let part = wanted.len() >= 4 && known.contains(&wanted);
        (distance <= wanted.len() / 3 || part).then_some((distance, candidate))
    });
    near.min()
        .map(|(_, best)| format!("; did you mean `{best}`?"))
        .unwrap_or_default()
}
