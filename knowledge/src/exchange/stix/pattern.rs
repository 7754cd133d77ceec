//! Finds the values that a STIX pattern asks for.

/// One test of a pattern that an object's property equals a value.
#[derive(Debug, PartialEq)]
pub(super) struct Equality {
    /// Such as `file`.
    pub object: String,
    /// Such as `hashes.SHA-256`, without quotes.
    pub path: String,
    pub value: String,
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Text(String),
    Mark(char),
}

pub(super) struct Pattern {
    /// Those by `=` or `IN` that are not negated.
    pub tests: Vec<Equality>,
    /// The objects on the two sides of each `AND` and `FOLLOWEDBY`.
    pub joined: Vec<(String, String)>,
}

impl Pattern {
    /// Gives `None` if the text is no pattern.
    pub fn parse(pattern: &str) -> Option<Self> {
        use Token::{Mark, Text, Word};
        let tokens = tokens(pattern)?;
        let mut rest = &tokens[..];
        let (mut found, mut joined) = (Vec::new(), Vec::new());
        let (mut previous, mut is_joined, mut is_open) = (None::<&String>, false, false);
        while let [first, after @ ..] = rest {
            rest = after;
            match (first, after) {
                (Mark('['), _) if !is_open => is_open = true,
                (Mark(']'), _) if is_open => is_open = false,
                (Mark('[' | ']'), _) => return None,
                (Word(object), [Mark(':'), after @ ..]) if is_open => {
                    if let Some(previous) = previous.replace(object)
                        && std::mem::take(&mut is_joined)
                    {
                        joined.push((previous.clone(), object.clone()));
                    }
                    let (path, after) = path(after)?;
                    let (values, after) = match after {
                        [Mark('='), Text(_), ..] => after.split_at(2),
                        [Mark('='), Mark('='), Text(_), ..] => after.split_at(3),
                        [Word(word), Mark('('), ..] if word == "IN" => {
                            after.split_at(after.iter().position(|token| *token == Mark(')'))?)
                        }
                        _ => (&[][..], after),
                    };
                    found.extend(values.iter().filter_map(|token| match token {
                        Text(value) => Some(Equality {
                            object: object.clone(),
                            path: path.clone(),
                            value: value.clone(),
                        }),
                        _ => None,
                    }));
                    rest = after;
                }
                (Word(word), _) if word == "AND" || word == "FOLLOWEDBY" => is_joined = true,
                _ => {}
            }
        }
        (previous.is_some() && !is_open).then_some(Self {
            tests: found,
            joined,
        })
    }
}

/// Reads `a.'b'[*].c` as `a.b.c`.
fn path(mut tokens: &[Token]) -> Option<(String, &[Token])> {
    use Token::{Mark, Text, Word};
    /// Each value of a list gets a copy of its path.
    const MAX_BYTES: usize = 500;
    let mut path = String::new();
    while let [Word(step) | Text(step), after @ ..] = tokens {
        path.push_str(step);
        tokens = after;
        while let [Mark('['), _, Mark(']'), after @ ..] = tokens {
            tokens = after;
        }
        let [Mark('.'), after @ ..] = tokens else {
            return (path.len() <= MAX_BYTES).then_some((path, tokens));
        };
        path.push('.');
        tokens = after;
    }
    None
}

fn tokens(pattern: &str) -> Option<Vec<Token>> {
    /// STIX's limit for the name of a type or a property.
    const MAX_WORD_BYTES: usize = 250;
    let in_word = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let (mut tokens, mut chars) = (Vec::new(), pattern.chars().peekable());
    while let Some(c) = chars.next() {
        if c == '\'' {
            let mut text = String::new();
            loop {
                match chars.next()? {
                    '\'' => break,
                    '\\' => text.push(chars.next()?),
                    other => text.push(other),
                }
            }
            tokens.push(Token::Text(text));
        } else if in_word(&c) {
            let rest = std::iter::from_fn(|| chars.next_if(in_word));
            let word: String = std::iter::once(c).chain(rest).collect();
            tokens.push((word.len() <= MAX_WORD_BYTES).then_some(Token::Word(word))?);
        } else if !c.is_whitespace() {
            tokens.push(Token::Mark(c));
        }
    }
    Some(tokens)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Pattern;

    fn values(pattern: &str) -> Option<Vec<String>> {
        let found = Pattern::parse(pattern)?.tests.into_iter();
        Some(
            found
                .map(|e| format!("{}:{}={}", e.object, e.path, e.value))
                .collect(),
        )
    }

    #[test]
    fn only_what_must_be_equal_is_found() {
        let pattern = r"([file:hashes.'SHA-256' = 'ab' AND file:size > 5] FOLLOWEDBY
            [domain-name:resolves_to_refs[*].value IN ('x', 'y') OR url:value = 'it\'s ] \\'
             OR url:value != 'no' OR url:value NOT = 'no' OR url:value NOT IN ('no')
             OR url:value LIKE 'no%' OR url:value >= 'no']) WITHIN 5 SECONDS
             START t'2020-01-01T00:00:00Z' STOP t'2021-01-01T00:00:00Z'";
        let expected = [
            "file:hashes.SHA-256=ab",
            "domain-name:resolves_to_refs.value=x",
            "domain-name:resolves_to_refs.value=y",
            r"url:value=it's ] \",
        ];
        assert_eq!(values(pattern).unwrap(), expected);
    }

    #[test]
    fn other_text_is_no_pattern() {
        for text in [
            "",
            "rule x {}",
            "[url:value = 'a",
            "[url:value = 'a'",
            "[url: = 'a']",
            "][",
        ] {
            assert_eq!(values(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_comes_back_from_its_quotes(value in r"[a-z'\\\[\]:=() é]{0,12}") {
            let quoted = value.replace('\\', r"\\").replace('\'', r"\'");
            let found = values(&format!("[url:value = '{quoted}']"));
            prop_assert_eq!(found, Some(vec![format!("url:value={value}")]));
        }

        #[test]
        fn any_run_of_tokens_yields_only_its_own_values(
            text in r"(\[a:b|\[|\]|\(|\)|'v'|'|\\|\.|:|=| IN | NOT |\*|é|,){0,24}"
        ) {
            let count = Pattern::parse(&text).map_or(0, |pattern| pattern.tests.len());
            prop_assert!(count <= text.matches('\'').count() / 2);
        }
    }
}
