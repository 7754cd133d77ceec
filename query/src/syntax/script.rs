//! Finds where statements end in a script, without parsing them.

use super::token::{Kind, scan};

/// Splits off the first statement that a semicolon ends, and returns it with the text after it.
/// Semicolons in strings, names and comments end nothing, and empty statements are skipped.
pub fn take_statement(script: &str) -> Option<(&str, &str)> {
    let mut start = None;
    for token in scan(script) {
        if token.span.of(script) != ";" {
            start.get_or_insert(token.span.start);
        } else if let Some(start) = start {
            return Some((
                script[start..token.span.start].trim_end(),
                &script[token.span.end..],
            ));
        }
    }
    None
}

/// The statements of a whole script. The last needs no semicolon.
pub fn split_statements(script: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut rest = script;
    while let Some((statement, after)) = take_statement(rest) {
        statements.push(statement);
        rest = after;
    }
    let unfinished = scan(rest).find(|token| token.span.of(rest) != ";");
    statements.extend(unfinished.map(|first| rest[first.span.start..].trim_end()));
    statements
}

/// Whether a shell can stop reading: the input ends with a semicolon, or holds only comments.
pub fn is_complete(input: &str) -> bool {
    scan(input)
        .last()
        .is_none_or(|last| last.kind == Kind::Symbol && last.span.of(input) == ";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn semicolons_in_strings_and_comments_end_nothing() {
        let script = "RETURN ';' ;; // a; b\nRETURN `;` /* ; */; RETURN 3\n";
        assert_eq!(
            split_statements(script),
            ["RETURN ';'", "RETURN `;` /* ; */", "RETURN 3"]
        );
        assert!(split_statements("; // nothing").is_empty());
    }

    #[test]
    fn input_is_complete_after_its_semicolon() {
        assert!(is_complete("RETURN 1; // done"));
        assert!(!is_complete("RETURN 1"));
        assert!(!is_complete("RETURN 'a;"));
    }
}
