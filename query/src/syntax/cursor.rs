//! Tokens as nom's input, with the small parsers that the grammar is built from.

use nom::combinator::{cut, opt};
use nom::error::{ErrorKind, ParseError};
use nom::multi::separated_list1;
use nom::sequence::preceded;
use nom::{Err, IResult, Input, Needed, Parser};

use super::ast::Name;
use super::token::{Kind, Token, too_deep};
use super::{KEYWORDS, MAX_NESTING, with_stack};
use crate::error::{Error, Result, Span, suggestion};

/// The tokens still to be read.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    tokens: &'a [Token],
    /// Where the last token read ended.
    read_to: usize,
    depth: usize,
}

pub enum Mistake {
    /// Something else was wanted at this token: a description, or a literal word or symbol.
    Expected {
        at: Token,
        what: &'static str,
        literal: bool,
    },
    Other(Error),
}

pub type Parsed<'a, T> = IResult<Cursor<'a>, T, Mistake>;

impl<'a> Cursor<'a> {
    /// The token `ahead` places on; past the end, the `End` token.
    pub fn token(&self, ahead: usize) -> Token {
        let end = Token {
            kind: Kind::End,
            span: Span {
                start: self.read_to,
                end: self.read_to,
            },
            reach: 0,
        };
        self.tokens.get(ahead).copied().unwrap_or(end)
    }

    pub fn written(&self, ahead: usize) -> &'a str {
        self.token(ahead).span.of(self.text)
    }

    /// Whether the token `ahead` places on is this word or symbol.
    pub fn is(&self, ahead: usize, expected: &str) -> bool {
        self.written(ahead).eq_ignore_ascii_case(expected)
    }

    pub fn is_name(&self, ahead: usize) -> bool {
        matches!(self.token(ahead).kind, Kind::Word | Kind::Quoted)
    }

    pub fn skip(self, count: usize) -> Self {
        self.take_from(count.min(self.tokens.len()))
    }

    /// The text read between `start` and here.
    pub fn since(&self, start: Cursor<'_>) -> Span {
        let start = start.token(0).span.start;
        Span {
            start,
            end: self.read_to.max(start),
        }
    }

    pub fn expected<T>(self, what: &'static str) -> Parsed<'a, T> {
        Err(Err::Error(Mistake::Expected {
            at: self.token(0),
            what,
            literal: false,
        }))
    }

    /// Runs a parser that may call itself, within the nesting limit.
    pub fn nested<T>(self, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        if self.depth > MAX_NESTING {
            return Err(fail(too_deep(self.token(0).span)));
        }
        let (rest, value) = with_stack(|| {
            parser(Cursor {
                depth: self.depth + 1,
                ..self
            })
        })?;
        Ok((
            Cursor {
                depth: self.depth,
                ..rest
            },
            value,
        ))
    }
}

pub fn fail(error: Error) -> Err<Mistake> {
    Err::Failure(Mistake::Other(error))
}

/// A keyword or a symbol.
pub fn the<'a>(expected: &'static str) -> impl Fn(Cursor<'a>) -> Parsed<'a, Span> + Copy {
    move |input| match input.is(0, expected) {
        true => Ok((input.skip(1), input.token(0).span)),
        false => Err(Err::Error(Mistake::Expected {
            at: input.token(0),
            what: expected,
            literal: true,
        })),
    }
}

/// Whether a keyword or symbol comes next, reading it if so.
pub fn flag<'a>(expected: &'static str) -> impl Fn(Cursor<'a>) -> Parsed<'a, bool> {
    move |input| {
        Ok(if input.is(0, expected) {
            (input.skip(1), true)
        } else {
            (input, false)
        })
    }
}

/// An optional part that, once its opening word is seen, must be whole.
pub fn after<'a, T>(
    opening: &'static str,
    parser: impl Parser<Cursor<'a>, Output = T, Error = Mistake>,
) -> impl Parser<Cursor<'a>, Output = Option<T>, Error = Mistake> {
    opt(preceded(the(opening), cut(parser)))
}

/// One or more items with commas between them.
pub fn commas<'a, T>(
    item: impl Parser<Cursor<'a>, Output = T, Error = Mistake>,
) -> impl Parser<Cursor<'a>, Output = Vec<T>, Error = Mistake> {
    separated_list1(the(","), cut(item))
}

/// Any number of items with commas between them, and the closing bracket.
pub fn commas_until<'a, T>(
    input: Cursor<'a>,
    item: impl Parser<Cursor<'a>, Output = T, Error = Mistake>,
    close: &'static str,
) -> Parsed<'a, Vec<T>> {
    if input.is(0, close) {
        return Ok((input.skip(1), Vec::new()));
    }
    (commas(item), cut(the(close)))
        .map(|(items, _)| items)
        .parse(input)
}

pub fn name(input: Cursor<'_>) -> Parsed<'_, Name> {
    let (token, written) = (input.token(0), input.written(0));
    let text = match token.kind {
        Kind::Word => written.into(),
        Kind::Quoted => written[1..written.len() - 1].replace("``", "`").into(),
        _ => return input.expected("a name"),
    };
    Ok((
        input.skip(1),
        Name {
            text,
            span: token.span,
        },
    ))
}

/// A name such as `db.labels`.
pub fn dotted_name(input: Cursor<'_>) -> Parsed<'_, Name> {
    let (rest, parts) = separated_list1(the("."), name).parse(input)?;
    let parts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).collect();
    Ok((
        rest,
        Name {
            text: parts.join(".").into(),
            span: rest.since(input),
        },
    ))
}

/// Runs the grammar over all the tokens, and words any mistake for the user.
pub fn parse_all<'a, T>(
    text: &'a str,
    tokens: &'a [Token],
    grammar: impl FnOnce(Cursor<'a>) -> Parsed<'a, T>,
) -> Result<T> {
    match grammar(Cursor {
        text,
        tokens,
        read_to: 0,
        depth: 0,
    }) {
        Ok((_, parsed)) => Ok(parsed),
        Err(Err::Error(mistake) | Err::Failure(mistake)) => Err(mistake.describe(text)),
        Err(Err::Incomplete(_)) => Err(Error::syntax("the query is incomplete", Span::default())),
    }
}

impl Mistake {
    fn describe(self, text: &str) -> Error {
        let (at, wanted) = match self {
            Mistake::Other(error) => return error,
            Mistake::Expected {
                at,
                what,
                literal: true,
            } => (at, format!("`{what}`")),
            Mistake::Expected { at, what, .. } => (at, what.to_owned()),
        };
        let written = at.span.of(text);
        let found = match at.kind {
            Kind::End => "the end of the query".to_owned(),
            Kind::Text => "a string".to_owned(),
            _ if written.eq_ignore_ascii_case("NOT") => {
                format!("`{written}`; it goes first, as in NOT x IN list")
            }
            _ if written.eq_ignore_ascii_case("GROUP") => {
                format!("`{written}`; rows are grouped by the columns that do not aggregate")
            }
            Kind::Word
                if !KEYWORDS
                    .iter()
                    .any(|word| word.eq_ignore_ascii_case(written)) =>
            {
                format!(
                    "`{written}`{}",
                    suggestion(written, KEYWORDS.iter().copied())
                )
            }
            _ if written.contains(['‘', '’', '“', '”']) => {
                format!("`{written}`; use straight quotes")
            }
            _ => format!("`{}`", written.escape_debug()),
        };
        Error::syntax(format!("expected {wanted}, found {found}"), at.span)
    }
}

impl<'a> ParseError<Cursor<'a>> for Mistake {
    fn from_error_kind(input: Cursor<'a>, _: ErrorKind) -> Self {
        Mistake::Expected {
            at: input.token(0),
            what: "something else",
            literal: false,
        }
    }

    fn append(_: Cursor<'a>, _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

impl<'a> Input for Cursor<'a> {
    type Item = &'a Token;
    type Iter = std::slice::Iter<'a, Token>;
    type IterIndices = std::iter::Enumerate<Self::Iter>;

    fn input_len(&self) -> usize {
        self.tokens.len()
    }

    fn take(&self, count: usize) -> Self {
        Cursor {
            tokens: &self.tokens[..count],
            ..*self
        }
    }

    fn take_from(&self, count: usize) -> Self {
        let (read, tokens) = self.tokens.split_at(count);
        Cursor {
            tokens,
            read_to: read.last().map_or(self.read_to, |last| last.span.end),
            ..*self
        }
    }

    fn take_split(&self, count: usize) -> (Self, Self) {
        (self.take_from(count), self.take(count))
    }

    fn position<P: Fn(Self::Item) -> bool>(&self, predicate: P) -> Option<usize> {
        self.tokens.iter().position(predicate)
    }

    fn iter_elements(&self) -> Self::Iter {
        self.tokens.iter()
    }

    fn iter_indices(&self) -> Self::IterIndices {
        self.tokens.iter().enumerate()
    }

    fn slice_index(&self, count: usize) -> Result<usize, Needed> {
        if count <= self.tokens.len() {
            Ok(count)
        } else {
            Err(Needed::Unknown)
        }
    }
}
