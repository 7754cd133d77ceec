//! Splits query text into tokens, and reads the values of literals.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, one_of, satisfy};
use nom::combinator::{opt, recognize, value};
use nom::multi::{many0_count, many1_count};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::MAX_NESTING;
use crate::error::{Error, Result, Span};
use crate::value::Datum;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A name in backticks.
    Quoted,
    Number,
    Text,
    Symbol,
    /// A string, name or comment that the input ends inside.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    /// For an opening bracket, how many tokens on its partner lies; otherwise 0.
    pub reach: usize,
}

type Lexed<'a, T> = IResult<&'a str, T, ()>;

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn blank(input: &str) -> Lexed<'_, usize> {
    many0_count(alt((
        take_while1(|c: char| c.is_whitespace() || c == '\u{feff}'),
        preceded(tag("//"), take_till(|c| c == '\n')),
        delimited(tag("/*"), take_until("*/"), tag("*/")),
    )))
    .parse(input)
}

fn number(input: &str) -> Lexed<'_, &str> {
    let digits = || (digit1, many0_count((char('_'), digit1)));
    let fraction = || (char('.'), digits());
    let mantissa = alt((
        recognize((digits(), opt(fraction()))),
        recognize(fraction()),
    ));
    let exponent = (one_of("eE"), opt(one_of("+-")), digit1);
    // Trailing letters belong to the token: they are hexadecimal digits, or a mistake.
    recognize((mantissa, opt(exponent), take_while(is_word_part))).parse(input)
}

fn string<'a>(
    quote: char,
    stops: &'static str,
) -> impl Parser<&'a str, Output = usize, Error = ()> {
    let piece = alt((is_not(stops), recognize((char('\\'), anychar))));
    delimited(char(quote), many0_count(piece), char(quote))
}

fn token(input: &str) -> Lexed<'_, Kind> {
    let pair = alt((
        tag("<>"),
        tag("<="),
        tag(">="),
        tag("=~"),
        tag("+="),
        tag(".."),
        tag("!="),
        tag("||"),
    ));
    alt((
        value(
            Kind::Word,
            (
                satisfy(|c| c.is_alphabetic() || c == '_'),
                take_while(is_word_part),
            ),
        ),
        value(Kind::Symbol, one_of("()[]{},:-*")),
        value(Kind::Number, number),
        value(Kind::Text, alt((string('\'', "'\\"), string('"', "\"\\")))),
        value(
            Kind::Quoted,
            many1_count((char('`'), take_till(|c| c == '`'), char('`'))),
        ),
        value(
            Kind::Unclosed,
            (
                alt((tag("/*"), recognize(one_of("'\"`")))),
                take_while(|_| true),
            ),
        ),
        value(Kind::Symbol, alt((pair, recognize(anychar)))),
    ))
    .parse(input)
}

/// The tokens of any text at all, without white space and comments.
pub fn scan(text: &str) -> impl Iterator<Item = Token> + '_ {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (start, _) = blank(rest).ok()?;
        let (after, kind) = token(start).ok()?;
        rest = after;
        let span = Span {
            start: text.len() - start.len(),
            end: text.len() - after.len(),
        };
        Some(Token {
            kind,
            span,
            reach: 0,
        })
    })
}

/// The tokens of a statement, with brackets paired and a last token of kind `End`.
pub fn tokenize(text: &str) -> Result<Vec<Token>> {
    let mut tokens: Vec<Token> = Vec::with_capacity(64);
    let mut open = Vec::new();
    for token in scan(text) {
        let index = tokens.len();
        match (token.kind, token.span.of(text)) {
            (Kind::Unclosed, rest) => {
                let what = match rest.as_bytes()[0] {
                    b'/' => "comment",
                    b'`' => "name",
                    _ => "string",
                };
                return Err(Error::syntax(
                    format!("this {what} is never closed"),
                    token.span,
                ));
            }
            (Kind::Symbol, "(" | "[" | "{") if open.len() == MAX_NESTING => {
                return Err(too_deep(token.span));
            }
            (Kind::Symbol, "(" | "[" | "{") => open.push(index),
            (Kind::Symbol, ")" | "]" | "}") => {
                if let Some(partner) = open.pop() {
                    tokens[partner].reach = index - partner;
                }
            }
            _ => {}
        }
        tokens.push(token);
    }
    let end = tokens.last().map_or(0, |last| last.span.end);
    tokens.push(Token {
        kind: Kind::End,
        span: Span { start: end, end },
        reach: 0,
    });
    Ok(tokens)
}

pub fn too_deep(span: Span) -> Error {
    Error::syntax(
        format!("the query nests more than {MAX_NESTING} levels deep"),
        span,
    )
}

/// The value of a number token. The sign is read with it, since the least integer has no negation.
pub fn number_value(written: &str, negative: bool, span: Span) -> Result<Datum> {
    let plain = written.replace('_', "");
    let (digits, radix) = match plain.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        _ => (plain.as_str(), 10),
    };
    let too_large = || Error::syntax(format!("the number {written} is too large"), span);
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let magnitude = i128::from_str_radix(digits, radix).map_err(|_| too_large())?;
        let signed = if negative { -magnitude } else { magnitude };
        return i64::try_from(signed)
            .map(Datum::Int)
            .map_err(|_| too_large());
    }
    match plain.parse::<f64>() {
        Ok(float) if float.is_finite() => Ok(Datum::Float(if negative { -float } else { float })),
        Ok(_) => Err(too_large()),
        Err(_) => Err(Error::syntax(format!("`{written}` is not a number"), span)),
    }
}

/// The value of a string token. An unknown escape such as `\d` stays as written, for regular expressions.
pub fn string_value(written: &str, span: Span) -> Result<String> {
    let mut rest = &written[1..written.len() - 1];
    let mut text = String::with_capacity(rest.len());
    while let Some((before, escape)) = rest.split_once('\\') {
        text.push_str(before);
        let (c, length) = match escape.as_bytes().first() {
            Some(&c @ (b'\\' | b'\'' | b'"')) => (char::from(c), 1),
            Some(b'b') => ('\u{8}', 1),
            Some(b'f') => ('\u{c}', 1),
            Some(b'n') => ('\n', 1),
            Some(b'r') => ('\r', 1),
            Some(b't') => ('\t', 1),
            Some(b'u') => unicode_escape(escape).ok_or_else(|| {
                Error::syntax(
                    r"\u needs four hexadecimal digits; write \\ for a backslash",
                    span,
                )
            })?,
            _ => ('\\', 0),
        };
        text.push(c);
        rest = &escape[length..];
    }
    text.push_str(rest);
    Ok(text)
}

/// Reads `uXXXX`, or a surrogate pair `uXXXX\uXXXX`, and says how long it was.
fn unicode_escape(escape: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(escape.get(at..at + 4)?, 16).ok();
    let second = (escape.get(5..7) == Some("\\u")).then(|| unit(7)).flatten();
    let c = char::decode_utf16([unit(1)?].into_iter().chain(second))
        .next()?
        .ok()?;
    Some((c, 6 * c.len_utf16() - 1))
}
