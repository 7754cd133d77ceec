//! Recognises the lists of other names that follow a name: "X (aka Y and Z)".

use std::ops::Range;

use crate::text::lexicon::Class;
use crate::text::tokens::Token;

/// The most tokens from a name to the first of its other names.
const REACH: usize = 12;

/// The tokens of each name that `tokens[head]` is said to go by as well.
///
/// A name is a mention, or a run of capitalised words.
pub fn announced(tokens: &[Token<'_>], head: usize) -> Vec<Range<usize>> {
    match first_announced(tokens, head) {
        Some(first) => list(tokens, first),
        None => fronted(tokens, head),
    }
}

/// The names before `tokens[head]` in "Also known as Y and Z, X is …".
fn fronted(tokens: &[Token<'_>], head: usize) -> Vec<Range<usize>> {
    let is_subject = head > 0
        && tokens[head - 1].is(",")
        && tokens.get(head + 1).is_some_and(|next| !next.separates());
    let opening = &tokens[..head.min(5)];
    let cue = opening
        .windows(2)
        .position(|pair| pair[0].has(Class::NAMING) && pair[1].is("as"));
    let cue = cue.filter(|&cue| {
        is_subject
            && opening[..cue]
                .iter()
                .all(|token| token.is_auxiliary() || token.is(","))
    });
    let names = cue.map_or_else(Vec::new, |cue| list(&tokens[..head - 1], cue + 2));
    if names.last().is_some_and(|last| last.end == head - 1) {
        names
    } else {
        Vec::new()
    }
}

fn first_announced(tokens: &[Token<'_>], head: usize) -> Option<usize> {
    let mut following = tokens.iter().enumerate().skip(head + 1).take(REACH);
    let (mut is_another, mut is_aside) = (false, false);
    let (_, cue) = following.find(|(_, token)| {
        is_another |= token.is(
            "also formerly previously otherwise publicly better sometimes commonly others other",
        );
        is_aside |= token.is("( [ , - – — which is was");
        let leads_on = token.is(
            "( [ , - – — which that who we others other otherwise better sometimes more a \
                an the threat goes",
        ) || token.is_auxiliary()
            || token.has(Class::ACTOR | Class::MALWARE | Class::REPORTER);
        !leads_on
    })?;
    let needs_no_as =
        cue.is("aka a.k.a alias aliases") || cue.is("called named dubbed call") && is_another;
    if !cue.has(Class::NAMING)
        || !(needs_no_as || is_aside || is_another)
        || cue.is("detected identified") && !is_another
    {
        return None;
    }
    let mut before = following
        .clone()
        .take_while(|(_, token)| token.mention.is_none() && !token.is(", ) for"));
    let after_as = before
        .find(|(_, token)| token.is("as name names"))
        .map(|(index, _)| index + 1);
    let next = following.find(|(_, token)| !token.is(". :"))?.0;
    if needs_no_as && !tokens[next].is("by as") {
        Some(next)
    } else {
        after_as
    }
}

/// The names listed from `tokens[first]` on.
fn list(tokens: &[Token<'_>], first: usize) -> Vec<Range<usize>> {
    let is_capitalised = |token: &Token<'_>| {
        token.mention.is_none()
            && token.text.starts_with(char::is_uppercase)
            && !token.has(Class::FUNCTION)
    };
    let mut names = Vec::new();
    let mut at = first;
    let mut is_last = false;
    loop {
        at += usize::from(tokens.get(at).is_some_and(|token| token.is("the")));
        let rest = &tokens[at.min(tokens.len())..];
        let length = match rest.first() {
            Some(token) if token.mention.is_some() => {
                1 + rest[1..]
                    .iter()
                    .take_while(|token| is_capitalised(token) && token.class.is_empty())
                    .count()
            }
            _ => rest
                .iter()
                .take_while(|token| is_capitalised(token))
                .count(),
        };
        if length == 0 || length > 3 {
            return names;
        }
        names.push(at..at + length);
        at += length;
        at += tokens[at..]
            .iter()
            .take_while(|token| token.has(Class::ACTOR | Class::MALWARE))
            .count();
        // Who uses the name: "Y by Acme", "Y (Acme)".
        match &tokens[at..] {
            [by, who, ..] if by.is("by") && is_capitalised(who) => {
                at += 1 + tokens[at + 1..]
                    .iter()
                    .take_while(|token| is_capitalised(token))
                    .count()
            }
            [open, inside @ ..] if open.is("( [") => {
                at += inside
                    .iter()
                    .take(4)
                    .position(|close| close.is(") ]"))
                    .map_or(0, |length| length + 2);
            }
            _ => {}
        }
        let separators = tokens[at..]
            .iter()
            .take_while(|token| token.separates())
            .count();
        if separators == 0 || is_last {
            return names;
        }
        is_last = tokens[at + separators - 1].is("and &");
        at += separators;
    }
}

/// The mentions that follow `tokens[head]` alone in brackets, or after a slash: "X (Y, Z)", "X/Y".
pub fn implied(tokens: &[Token<'_>], head: usize) -> Vec<usize> {
    let nouns = tokens[head + 1..]
        .iter()
        .take_while(|token| token.has(Class::ACTOR | Class::MALWARE))
        .count();
    let open = head + 1 + nouns;
    match &tokens[open..] {
        [slash, next, ..] if slash.is("/") && next.mention.is_some() => vec![open + 1],
        [bracket, inside @ ..] if bracket.is("(") => {
            let length = inside
                .iter()
                .take_while(|token| token.mention.is_some() || token.separates())
                .count();
            let is_closed = inside.get(length).is_some_and(|token| token.is(")"));
            (open + 1..open + 1 + length)
                .filter(|&index| is_closed && tokens[index].mention.is_some())
                .collect()
        }
        _ => Vec::new(),
    }
}
