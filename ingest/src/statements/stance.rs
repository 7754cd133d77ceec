//! Whether a sentence asserts what it says, and how surely.

use super::reading::Reading;
use crate::text::lexicon::Class;
use crate::text::tokens::Token;

/// Whether the writer is unsure. "A suspected Chinese group" doubts only a description.
pub fn is_hedged(tokens: &[Token<'_>]) -> bool {
    tokens.iter().enumerate().any(|(index, token)| {
        let precedes = |words| tokens.get(index + 1).is_some_and(|next| next.is(words));
        let describes = || token.is("suspected alleged possible") && !precedes("to of that");
        token.has(Class::HEDGE) && token.text != "May" && !describes()
            || token.is("low") && precedes("confidence")
    })
}

impl Reading<'_> {
    /// Whether it can state a fact. A question cannot, nor the title in a citation, a forecast or a
    /// claim taken back.
    pub fn is_assertion(&self) -> bool {
        self.sentence.is_prose
            && !self.is_citation()
            && !self.is_reference()
            && !self.ends_with("?")
            && !self.says("wrong mistaken erroneous disproved retracted debunked refuted")
            && !(0..self.tokens.len()).any(|index| self.refutes(index) || self.foresees(index))
    }

    /// "… was false", though not "was a false flag".
    fn refutes(&self, index: usize) -> bool {
        self.is(
            index,
            "false incorrect untrue unfounded baseless inaccurate",
        ) && (self.has(index.wrapping_sub(1), Class::BE)
            || self.is(index.wrapping_sub(1), "proved proven"))
            && !self.is(index + 1, "flags positives")
    }

    /// "X could target", or "X will … in the future".
    fn foresees(&self, index: usize) -> bool {
        let verb = || {
            self.after(index)
                .find(|(_, word)| !word.is_auxiliary() || word.is("have"))
        };
        index < 5
            && self.is(index, "could might may will would")
            && self.tokens.iter().any(|token| token.text == "future")
            || self.is(index, "could might")
                && verb().is_some_and(|(_, verb)| verb.is("target attack hit strike"))
    }

    /// Whether the sentence ends in a link that is meant to be followed, as a citation does.
    pub fn is_citation(&self) -> bool {
        let is_live = |token: &Token<'_>| {
            token.mention.is_some() && token.text.starts_with("http") && !token.text.contains('[')
        };
        self.tokens.iter().rev().take(3).any(is_live)
    }

    /// Whether it is a numbered line of a list of references: "[4] A title".
    fn is_reference(&self) -> bool {
        let is_number = |token: &Token<'_>| token.text.parse::<u8>().is_ok();
        self.sentence.is_line
            && self.is(0, "[")
            && self.tokens.get(1).is_some_and(is_number)
            && self.is(2, "]")
    }
}
