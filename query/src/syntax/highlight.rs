//! Names the pieces of any text, finished or not, for editors that colour and complete Cypher.

use std::ops::Range;

use super::KEYWORDS;
use super::token::{Kind, scan};

/// What a piece of a statement is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenKind {
    /// A word of the language.
    Keyword,
    /// A node's label.
    Label,
    /// A relationship's type.
    Type,
    /// A property, after a dot or as a key in a map.
    Property,
    /// A parameter, after its `$`.
    Parameter,
    /// Any other name: a variable, a function or a procedure.
    Name,
    /// A number.
    Number,
    /// A string with its quotes, of which the last may be missing.
    Text,
    /// One or more comments.
    Comment,
    /// An operator, a bracket or punctuation.
    Symbol,
}

/// The pieces of a text in order, without the white space between them.
///
/// ```
/// use quipu_query::{TokenKind, tokens};
///
/// assert_eq!(tokens("MATCH (m:Malw")[4], (9..13, TokenKind::Label));
/// ```
pub fn tokens(text: &str) -> Vec<(Range<usize>, TokenKind)> {
    let mut pieces: Vec<(Range<usize>, TokenKind)> = Vec::new();
    let mut brackets = Vec::new();
    let (mut before, mut kinds_before) = ("", [TokenKind::Symbol; 2]);
    let mut end = 0;
    for token in scan(text) {
        pieces.extend(comment(text, end..token.span.start));
        end = token.span.end;
        let written = token.span.of(text);
        let is_keyword = || KEYWORDS.iter().any(|one| one.eq_ignore_ascii_case(written));
        let is_in_map = brackets.last() == Some(&"{");
        let kind = match (token.kind, before) {
            (Kind::Number, _) => TokenKind::Number,
            (Kind::Unclosed, _) if written.starts_with('/') => TokenKind::Comment,
            (Kind::Text | Kind::Unclosed, _) if !written.starts_with('`') => TokenKind::Text,
            (Kind::Symbol, _) => TokenKind::Symbol,
            (_, "$") => TokenKind::Parameter,
            (_, ".") => TokenKind::Property,
            (_, "|" | "&") if matches!(kinds_before[0], TokenKind::Label | TokenKind::Type) => {
                kinds_before[0]
            }
            (_, ":") if brackets.last() == Some(&"-[") => TokenKind::Type,
            (_, ":") if !is_in_map => TokenKind::Label,
            _ if is_keyword() => TokenKind::Keyword,
            (_, "{" | ",") if is_in_map => TokenKind::Property,
            _ => TokenKind::Name,
        };
        match written {
            "[" if before == "-" => brackets.push("-["),
            "(" | "[" | "{" => brackets.push(written),
            ")" | "]" | "}" => drop(brackets.pop()),
            // Braces that open with a clause hold a subquery.
            _ if kind == TokenKind::Keyword && before == "{" => {
                brackets.pop();
                brackets.push("(");
            }
            _ => {}
        }
        pieces.push((token.span.start..end, kind));
        (before, kinds_before) = (written, [kinds_before[1], kind]);
    }
    pieces.extend(comment(text, end..text.len()));
    pieces
}

/// The comments in a gap between tokens.
fn comment(text: &str, gap: Range<usize>) -> Option<(Range<usize>, TokenKind)> {
    let blank = &text[gap.clone()];
    let start = gap.start + blank.find('/')?;
    let end = gap.start + blank.trim_end().len();
    Some((start..end, TokenKind::Comment))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_by_what_comes_before_it() {
        let text = "match (a:A|B {k: v})-[:r|s]->() // c\nWHERE a.end = $p AND EXISTS { MATCH (:C) } OR 'x";
        let named: Vec<_> = tokens(text)
            .into_iter()
            .filter(|token| token.1 != TokenKind::Symbol)
            .map(|(place, kind)| format!("{} {kind:?}", &text[place]))
            .collect();
        assert_eq!(
            named.join(", "),
            "match Keyword, a Name, A Label, B Label, k Property, v Name, r Type, s Type, \
             // c Comment, WHERE Keyword, a Name, end Property, p Parameter, AND Keyword, \
             EXISTS Keyword, MATCH Keyword, C Label, OR Keyword, 'x Text"
        );
    }
}
