//! Divides a sentence into words and marks, in which each mention counts as one word.

use std::ops::Range;

use super::lexicon::{self, Class};

/// A word, a punctuation mark or a whole mention.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// As the text has it.
    pub text: &'a str,
    /// Its first byte in the text.
    pub start: usize,
    /// A mention has none.
    pub class: Class,
    /// Which of the report's mentions it is.
    pub mention: Option<usize>,
}

impl Token<'_> {
    /// Its bytes in the text.
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Whether it is one of the space-separated `words`, in any letter case, and no mention.
    pub fn is(&self, words: &str) -> bool {
        let mut words = words.as_bytes().split(|&byte| byte == b' ');
        self.mention.is_none() && words.any(|word| word.eq_ignore_ascii_case(self.text.as_bytes()))
    }

    /// Whether it is in one of these classes.
    pub fn has(&self, class: Class) -> bool {
        self.class.has(class)
    }

    /// Whether it is a word or a mention, and not a mark.
    pub fn is_word(&self) -> bool {
        self.mention.is_some() || self.text.starts_with(char::is_alphanumeric)
    }

    /// Whether it parts the items of a list.
    pub fn separates(&self) -> bool {
        self.is(", and or / & \n")
    }

    /// Whether it is the ending of a possessive.
    pub fn is_possessive(&self) -> bool {
        self.is("'s ’s")
    }

    /// Whether it may stand between a subject and its verb: "has", "also", "recently".
    pub fn is_auxiliary(&self) -> bool {
        self.has(Class::AUXILIARY)
            || self.mention.is_none() && self.text.ends_with("ly") && !self.has(Class::MALWARE)
    }

    /// Whether it has the form of a past participle.
    pub fn is_participle(&self) -> bool {
        self.mention.is_none() && self.text.ends_with("ed")
            || self.is("run built written spread sent hit struck seen found known undertaken")
    }
}

/// Divides `text[sentence]`. `mentions` are numbered ranges in order; one within another is
/// passed over.
///
/// Quotation marks are left out, and so are hyphens next to a mention.
pub fn tokenize<'a>(
    text: &'a str,
    sentence: Range<usize>,
    mentions: impl Iterator<Item = (usize, Range<usize>)>,
) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    let mut at = sentence.start;
    for (index, range) in mentions {
        if range.start >= at && range.end <= sentence.end {
            push_words(text, at..range.start, &mut tokens);
            at = range.end;
            tokens.push(Token {
                start: range.start,
                text: &text[range],
                class: Class::default(),
                mention: Some(index),
            });
        }
    }
    push_words(text, at..sentence.end, &mut tokens);
    tokens
}

fn push_words<'a>(text: &'a str, range: Range<usize>, tokens: &mut Vec<Token<'a>>) {
    let mut start = range.start;
    while let Some(first) = text[start..range.end].chars().next() {
        let rest = &text[start..range.end];
        let clitic = ["'s", "’s", "n't", "n’t"].into_iter().find(|clitic| {
            rest.strip_prefix(clitic)
                .is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        });
        let length = match clitic {
            Some(clitic) => clitic.len(),
            None if first.is_alphanumeric() => word_length(rest),
            None => first.len_utf8(),
        };
        let word = &rest[..length];
        // After a colon that ends a line, each line is an item of a list.
        let parts_items = first == '\n'
            && (tokens.last().is_some_and(|last| last.is(":"))
                || tokens.iter().rev().take(8).any(|token| token.is("\n")));
        let is_bullet = tokens.last().is_some_and(|last| last.is("\n")) && !first.is_alphanumeric();
        if parts_items
            || !is_bullet
                && (!first.is_whitespace()
                    && !matches!(
                        word,
                        "\"" | "'" | "“" | "”" | "‘" | "’" | "*" | "`" | "-" | "\u{2011}"
                    )
                    || word == "-" && text[..start].ends_with(' '))
        {
            tokens.push(Token {
                text: word,
                start,
                class: lexicon::classes(word),
                mention: None,
            });
        }
        start += length;
    }
}

/// A word runs on over a hyphen, a dot, an underscore or an ampersand that has no space beside it.
fn word_length(text: &str) -> usize {
    let mut characters = text.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        let joins = matches!(c, '-' | '.' | '_' | '&')
            && characters
                .peek()
                .is_some_and(|(_, next)| next.is_alphanumeric());
        if !c.is_alphanumeric() && !joins
            || at > 0
                && c == 'n'
                && (text[at..].starts_with("n't") || text[at..].starts_with("n’t"))
        {
            return at;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_are_single_tokens_and_endings_come_off() {
        let text = "“Red Kite’s” state-run C&C didn't, a.k.a. X";
        let tokens = tokenize(text, 0..text.len(), [(7, 3..11)].into_iter());
        let words: Vec<_> = tokens.iter().map(|token| token.text).collect();
        assert_eq!(
            words,
            [
                "Red Kite",
                "’s",
                "state-run",
                "C&C",
                "did",
                "n't",
                ",",
                "a.k.a",
                ".",
                "X"
            ]
        );
        assert_eq!(tokens[0].mention, Some(7));
    }
}
