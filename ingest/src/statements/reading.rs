//! A sentence as tokens, with the entity that each name, pronoun or "the group" stands for.

use quipu_ml::Answer;

use super::stance;
use crate::entities::{Found, Label};
use crate::text::lexicon::{self, Class};
use crate::text::sentences::Sentence;
use crate::text::tokens::{Token, tokenize};

/// The entity that a token stands for.
#[derive(Clone, Copy, Debug)]
pub struct Referent {
    /// A mention of it.
    pub mention: usize,
    pub label: Label,
    /// One for a name; less for a word that refers back to one.
    pub certainty: f32,
}

impl Referent {
    /// The entity of one of these mentions.
    fn named(mentions: &[Found], mention: usize) -> Self {
        Self {
            mention,
            label: mentions[mention].label,
            certainty: 1.0,
        }
    }

    /// The same entity, less surely.
    pub fn weakened(self, factor: f32) -> Self {
        Self {
            certainty: self.certainty * factor,
            ..self
        }
    }

    /// Whether it can be the subject of a fact.
    pub fn acts(self) -> bool {
        matches!(
            self.label,
            Label::ThreatActor | Label::Campaign | Label::Malware
        )
    }
}

/// One sentence, ready for the rules.
pub struct Reading<'a> {
    /// The sentence's position in the report.
    pub number: usize,
    pub sentence: &'a Sentence,
    pub tokens: Vec<Token<'a>>,
    /// One for each token.
    pub referents: Vec<Option<Referent>>,
    pub mentions: &'a [Found],
    /// The model's answer, if it has a view of the sentence.
    pub answer: Option<&'a Answer>,
    pub opens_paragraph: bool,
    /// Whether the writer is unsure of what it says.
    pub is_hedged: bool,
}

impl<'a> Reading<'a> {
    pub fn new(
        text: &'a str,
        number: usize,
        sentence: &'a Sentence,
        mentions: &'a [Found],
        answer: Option<&'a Answer>,
    ) -> Self {
        let first = mentions.partition_point(|found| found.range.start < sentence.range.start);
        let within = (first..)
            .zip(&mentions[first..])
            .take_while(|(_, found)| found.range.start < sentence.range.end);
        let mut within = within
            .map(|(index, found)| (index, found.range.clone()))
            .peekable();
        let is_needed = sentence.is_prose || within.peek().is_some();
        let tokens = if is_needed {
            tokenize(text, sentence.range.clone(), within)
        } else {
            Vec::new()
        };
        let referents = tokens
            .iter()
            .map(|token| {
                token
                    .mention
                    .map(|mention| Referent::named(mentions, mention))
            })
            .collect();
        let gap = text[..sentence.range.start].chars().rev();
        Self {
            number,
            sentence,
            is_hedged: stance::is_hedged(&tokens),
            tokens,
            referents,
            mentions,
            answer,
            opens_paragraph: gap.take_while(|c| c.is_whitespace()).any(|c| c == '\n'),
        }
    }

    /// The tokens that are mentions, with their entities.
    pub fn named(&self) -> impl Iterator<Item = (usize, Referent)> + Clone {
        let referents = self.referents.iter().enumerate();
        referents.filter_map(|(index, referent)| {
            Some((
                index,
                referent.filter(|_| self.tokens[index].mention.is_some())?,
            ))
        })
    }

    /// The entity that the mention at `index` names, even if it has come to stand for an alias.
    pub fn own_referent(&self, index: usize) -> Option<Referent> {
        Some(Referent::named(self.mentions, self.tokens[index].mention?))
    }

    /// Lets the mention at `index` stand for `name` from now on.
    pub fn make_alias(&mut self, index: usize, name: Referent) {
        self.referents[index] = Some(Referent {
            certainty: 1.0,
            ..name
        });
    }

    pub fn names_actor(&self) -> bool {
        self.named()
            .any(|(_, named)| named.label == Label::ThreatActor)
    }

    /// The "the group" or "the malware" that the sentence opens with, if it stands for a threat.
    pub fn opening_referent(&self) -> Option<(usize, Referent)> {
        let mut opening = self.referents.iter().enumerate().take(6);
        let (index, referent) =
            opening.find_map(|(index, referent)| Some((index, (*referent)?)))?;
        let noun = if referent.label == Label::Malware {
            Class::MALWARE
        } else {
            Class::ACTOR
        };
        (referent.acts() && self.has(index, noun)).then_some((index, referent))
    }

    pub fn label(&self, index: usize) -> Option<Label> {
        self.referents
            .get(index)
            .copied()
            .flatten()
            .map(|referent| referent.label)
    }

    /// Whether there is a token at `index`, and it is in one of these classes.
    pub fn has(&self, index: usize, class: Class) -> bool {
        self.tokens.get(index).is_some_and(|token| token.has(class))
    }

    /// Whether there is a token at `index`, and it is one of the space-separated `words`.
    pub fn is(&self, index: usize, words: &str) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is(words))
    }

    /// Whether the mention at `index` is a word such as "Japanese" or "energy" that describes
    /// another.
    pub fn is_modifier(&self, index: usize) -> bool {
        self.tokens[index]
            .mention
            .is_some_and(|mention| self.mentions[mention].is_modifier)
    }

    /// Whether any of its tokens is one of the space-separated `words`.
    pub fn says(&self, words: &str) -> bool {
        self.tokens.iter().any(|token| token.is(words))
    }

    /// Whether its last token is this mark.
    pub fn ends_with(&self, mark: &str) -> bool {
        self.tokens.last().is_some_and(|last| last.is(mark))
    }

    /// Whether it is a line in title case: as often another article's, in a sidebar, as the report's.
    pub fn is_headline(&self) -> bool {
        let is_telling = |token: &&Token<'_>| {
            token.mention.is_none() && token.text.len() > 3 && !token.has(Class::FUNCTION)
        };
        let mut words = self.tokens.iter().filter(is_telling);
        self.sentence.is_line
            && words.clone().count() >= 4
            && words.all(|word| !word.text.starts_with(char::is_lowercase))
    }

    /// Whether it opens with attackers who are expressly not the ones last named: "Another group".
    pub fn brings_in_strangers(&self) -> bool {
        let is_stranger = |index: usize| {
            self.is(
                index,
                "another other different separate unrelated unknown unidentified unnamed",
            ) && (1..=3).any(|ahead| self.has(index + ahead, Class::ACTOR))
                && !self.is(index.wrapping_sub(1), "the this previously like unlike")
        };
        (0..3).any(is_stranger) && !self.names_actor()
    }

    /// Whether any of its tokens is in one of these classes.
    pub fn has_any(&self, class: Class) -> bool {
        self.tokens.iter().any(|token| token.has(class))
    }

    /// Whether the place at `index` is a language or a theme: "Greek-speaking", "Korean lures".
    pub fn is_scenery(&self, index: usize) -> bool {
        let ending = self.tokens[index]
            .text
            .rsplit('-')
            .next()
            .unwrap_or_default();
        self.has(index + 1, Class::SCENERY) || lexicon::classes(ending).has(Class::SCENERY)
    }

    /// The tokens before `index`, nearest first, without what is in brackets that it is not in.
    pub fn before(&self, index: usize) -> impl Iterator<Item = (usize, &Token<'a>)> + Clone {
        outside_brackets(self.tokens[..index].iter().enumerate().rev(), ")", "(")
    }

    /// The tokens after `index`, likewise.
    pub fn after(&self, index: usize) -> impl Iterator<Item = (usize, &Token<'a>)> + Clone {
        outside_brackets(self.tokens.iter().enumerate().skip(index + 1), "(", ")")
    }

    /// Whether the name at `index` is only held up for comparison: "unlike X", "similar to X",
    /// "X-like".
    pub fn is_compared(&self, index: usize) -> bool {
        // In "Unlike X and Y, Z relies on", the comma ends the list.
        let acts = self.after(index).next().is_some_and(|(_, verb)| {
            verb.is_auxiliary() || verb.has(Class::USE | Class::TARGET | Class::EXPLOIT)
        });
        let mut before = self.before(index).take(8).take_while(|(at, token)| {
            !token.is(",")
                || !acts && self.label(at.wrapping_sub(1)) == self.label(index) && *at > 3
        });
        let is_the_same = self.is(index.wrapping_sub(1), "as")
            && self
                .before(index)
                .take(8)
                .any(|(_, token)| token.is("same"));
        before.any(|(_, token)| token.has(Class::COMPARISON))
            || is_the_same
            || self
                .before(index)
                .take(7)
                .any(|(at, word)| word.is("based") && self.is(at + 1, "on"))
            || self.is(index.wrapping_sub(1), "like") && index == 1
            || self.is(index + 1, "like style")
    }
}

/// No rule looks further than this from its starting point, so a long list costs no more than
/// its length.
const HORIZON: usize = 90;

fn outside_brackets<'a, 'text: 'a>(
    tokens: impl Iterator<Item = (usize, &'a Token<'text>)> + Clone,
    enters: &'static str,
    leaves: &'static str,
) -> impl Iterator<Item = (usize, &'a Token<'text>)> + Clone {
    let marked = tokens
        .take(HORIZON)
        .scan(0_usize, move |depth, (index, token)| {
            let was_inside = *depth > 0;
            *depth = (*depth + usize::from(token.text == enters))
                .saturating_sub(usize::from(token.text == leaves));
            Some((!was_inside && *depth == 0).then_some((index, token)))
        });
    marked.flatten()
}
