//! Cutting Cypher into statements as its lines arrive.

use quipu::cypher::{split_statements, take_statement};

/// A line and a column of the input, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    fn after(mut self, text: &str) -> Self {
        for c in text.chars() {
            self = match c {
                '\n' => Self {
                    line: self.line + 1,
                    column: 1,
                },
                _ => Self {
                    column: self.column + 1,
                    ..self
                },
            };
        }
        self
    }
}

/// A statement, and where in the input it starts.
#[derive(Debug, PartialEq, Eq)]
pub struct Statement {
    pub text: String,
    pub start: Place,
}

/// The input that has not been run yet.
pub struct Script {
    text: String,
    /// How many bytes of `text` have been handed out, and the place after them.
    taken: usize,
    place: Place,
    may_have_end: bool,
}

impl Script {
    pub fn new() -> Self {
        Self {
            text: String::new(),
            taken: 0,
            place: Place { line: 1, column: 1 },
            may_have_end: false,
        }
    }

    /// Adds one or more lines.
    pub fn push(&mut self, lines: &str) {
        self.text.drain(..std::mem::take(&mut self.taken));
        self.text
            .push_str(lines.strip_prefix('\u{feff}').unwrap_or(lines));
        self.text.push('\n');
        self.may_have_end = lines.contains(';');
    }

    /// Whether no statement has been begun.
    pub fn is_empty(&self) -> bool {
        quipu::cypher::is_complete(&self.text[self.taken..])
    }

    /// The next statement that a semicolon ends.
    pub fn next_complete(&mut self) -> Option<Statement> {
        let pending = &self.text[self.taken..];
        let (text, rest) = self.may_have_end.then(|| take_statement(pending))??;
        let statement = self.locate(text);
        let length = pending.len() - rest.len();
        self.place = self.place.after(&pending[..length]);
        self.taken += length;
        Some(statement)
    }

    /// The last statement of the input, which needs no semicolon.
    pub fn finish(self) -> Option<Statement> {
        split_statements(&self.text[self.taken..])
            .first()
            .map(|text| self.locate(text))
    }

    /// Places a slice of the pending text.
    fn locate(&self, text: &str) -> Statement {
        let offset = text.as_ptr().addr() - self.text.as_ptr().addr();
        Statement {
            text: text.to_owned(),
            start: self.place.after(&self.text[self.taken..offset]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_know_where_they_start() {
        let at = |text: &str, line, column| {
            Some(Statement {
                text: text.to_owned(),
                start: Place { line, column },
            })
        };
        let mut script = Script::new();
        script.push("\u{feff}RETURN 'é;'; RETURN");
        assert_eq!(script.next_complete(), at("RETURN 'é;'", 1, 1));
        assert_eq!(script.next_complete(), None);
        assert!(!script.is_empty());
        script.push("2; // two");
        assert_eq!(script.next_complete(), at("RETURN\n2", 1, 14));
        assert!(script.is_empty());
        script.push("  RETURN 3");
        assert_eq!(script.finish(), at("RETURN 3", 3, 3));
    }
}
