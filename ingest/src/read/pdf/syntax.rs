//! Divides PDF syntax into tokens, and builds objects of them. Files, page content and character
//! maps all share it.

use pdf_extract::{Dictionary, Object};

use crate::limits::PDF_OBJECT_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(&'a [u8]),
    /// Without its slash, and with its escapes.
    Name(&'a [u8]),
    /// A string in parentheses, without them and with its escapes.
    Literal(&'a [u8]),
    /// The digits of a string in angle brackets.
    Hex(&'a [u8]),
    ArrayOpen,
    ArrayClose,
    DictionaryOpen,
    DictionaryClose,
    /// An operator or a keyword.
    Word(&'a [u8]),
}

const SPACE: u8 = 1;
const DELIMITER: u8 = 2;
const NUMERIC: u8 = 4;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            0 | b'\t' | b'\n' | 0x0c | b'\r' | b' ' => SPACE,
            b'(' | b')' | b'<' | b'>' | b'[' | b']' | b'{' | b'}' | b'/' | b'%' => DELIMITER,
            b'0'..=b'9' | b'+' | b'-' | b'.' => NUMERIC,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

fn is(class: u8, byte: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    /// What is still to be read.
    pub rest: &'a [u8],
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            self.span(|byte| is(SPACE, byte));
            let (&first, after) = self.rest.split_first()?;
            if is(NUMERIC, first) {
                return Some(Token::Number(self.span(|byte| is(NUMERIC, byte))));
            } else if !is(DELIMITER, first) {
                return Some(Token::Word(self.word()));
            }
            self.rest = after;
            return Some(match (first, after) {
                (b'/', _) => Token::Name(self.word()),
                (b'(', _) => Token::Literal(self.literal()),
                (b'[', _) => Token::ArrayOpen,
                (b']', _) => Token::ArrayClose,
                (b'<', [b'<', rest @ ..]) => {
                    self.rest = rest;
                    Token::DictionaryOpen
                }
                (b'>', [b'>', rest @ ..]) => {
                    self.rest = rest;
                    Token::DictionaryClose
                }
                (b'<', _) => {
                    let digits = self.span(|byte| byte != b'>');
                    self.rest = self.rest.get(1..).unwrap_or_default();
                    Token::Hex(digits)
                }
                (b'%', _) => {
                    self.span(|byte| !matches!(byte, b'\r' | b'\n'));
                    continue;
                }
                _ => continue,
            });
        }
    }
}

impl<'a> Lexer<'a> {
    pub fn new(rest: &'a [u8]) -> Self {
        Self { rest }
    }

    #[inline(always)]
    fn span(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        let end = self.rest.iter().position(|&byte| !belongs(byte));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn word(&mut self) -> &'a [u8] {
        self.span(|byte| !is(SPACE | DELIMITER, byte))
    }

    fn literal(&mut self) -> &'a [u8] {
        let (mut depth, mut at) = (0_usize, 0);
        while let Some(&byte) = self.rest.get(at) {
            match byte {
                b'\\' => at += 1,
                b'(' => depth += 1,
                b')' if depth == 0 => break,
                b')' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        let literal = &self.rest[..at.min(self.rest.len())];
        self.rest = self.rest.get(at + 1..).unwrap_or_default();
        literal
    }

    /// Takes the next token if it is `wanted`.
    pub fn accept(&mut self, wanted: Token<'_>) -> bool {
        let mut ahead = *self;
        let is_next = ahead.next() == Some(wanted);
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Takes the next token if it is a whole number.
    pub fn whole<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.span(|byte| is(SPACE, byte));
        let mut ahead = *self;
        let digits = ahead.span(|byte| is(NUMERIC, byte));
        let number = str::from_utf8(digits).ok()?.parse().ok()?;
        *self = ahead;
        Some(number)
    }

    /// Reads an object, short of any stream, and counts the values in it. It is none if it is
    /// malformed, too deep or too large.
    pub fn object(&mut self) -> (Option<Object>, usize) {
        let (token, mut room) = (self.next(), MOST_ITEMS);
        let object = token.and_then(|token| self.object_from(token, PDF_OBJECT_DEPTH, &mut room));
        (object, MOST_ITEMS - room)
    }

    fn object_from(&mut self, token: Token<'_>, depth: usize, room: &mut usize) -> Option<Object> {
        *room = room.checked_sub(1)?;
        Some(match token {
            Token::Number(digits) => match Lexer::new(digits).whole::<i64>() {
                Some(whole) => self.reference(whole).unwrap_or(Object::Integer(whole)),
                None => Object::Real(number(digits)),
            },
            Token::Name(escaped) => Object::Name(name(escaped)),
            Token::Literal(_) | Token::Hex(_) => Object::string_literal(token.string()?),
            Token::ArrayOpen => {
                let (mut items, depth) = (Vec::new(), depth.checked_sub(1)?);
                loop {
                    match self.next()? {
                        Token::ArrayClose => break Object::Array(items),
                        token => items.push(self.object_from(token, depth, room)?),
                    }
                }
            }
            Token::DictionaryOpen => {
                let (mut entries, depth) = (Dictionary::new(), depth.checked_sub(1)?);
                loop {
                    match self.next()? {
                        Token::DictionaryClose | Token::Word(b"endobj") => break entries.into(),
                        Token::Name(key) => match self.next()? {
                            Token::DictionaryClose => break entries.into(),
                            token => entries.set(name(key), self.object_from(token, depth, room)?),
                        },
                        _ => {}
                    }
                }
            }
            Token::Word(b"true") => Object::Boolean(true),
            Token::Word(b"false") => Object::Boolean(false),
            Token::Word(b"endobj") | Token::ArrayClose | Token::DictionaryClose => return None,
            Token::Word(_) => Object::Null,
        })
    }

    /// Reads the rest of `12 0 R`, if that is what follows.
    fn reference(&mut self, number: i64) -> Option<Object> {
        let mut ahead = *self;
        let id = (number.try_into().ok()?, ahead.whole()?);
        ahead.span(|byte| is(SPACE, byte));
        self.rest = ahead.rest.strip_prefix(b"R")?;
        Some(Object::Reference(id))
    }
}

/// The values in one object, each of which takes far more memory than its spelling.
const MOST_ITEMS: usize = 500_000;

impl Token<'_> {
    /// The bytes of a string.
    pub fn string(self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_string(&mut bytes).then_some(bytes)
    }

    /// Appends the bytes of a string, and says whether this is one.
    pub fn append_string(self, bytes: &mut Vec<u8>) -> bool {
        match self {
            Self::Literal(escaped) => unescape(escaped, bytes),
            Self::Hex(digits) => {
                let mut digits = digits.iter().filter_map(|&digit| hex_digit(digit));
                while let Some(high) = digits.next() {
                    bytes.push(high << 4 | digits.next().unwrap_or(0));
                }
            }
            _ => return false,
        }
        true
    }
}

fn hex_digit(digit: u8) -> Option<u8> {
    char::from(digit).to_digit(16).map(|value| value as u8)
}

fn unescape(escaped: &[u8], bytes: &mut Vec<u8>) {
    let mut rest = escaped.iter().copied().peekable();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        match rest.next() {
            Some(b'n') => bytes.push(b'\n'),
            Some(b'r') => bytes.push(b'\r'),
            Some(b't') => bytes.push(b'\t'),
            Some(b'b') => bytes.push(0x08),
            Some(b'f') => bytes.push(0x0c),
            Some(b'\r') => drop(rest.next_if_eq(&b'\n')),
            Some(b'\n') | None => {}
            Some(first @ b'0'..=b'7') => {
                let more = std::iter::from_fn(|| rest.next_if(|c| matches!(c, b'0'..=b'7')));
                let add = |code: u8, digit| code << 3 | (digit - b'0');
                bytes.push(more.take(2).fold(first - b'0', add));
            }
            Some(other) => bytes.push(other),
        }
    }
}

/// A name without its `#` escapes.
pub(super) fn name(mut escaped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(escaped.len());
    while let [first, rest @ ..] = escaped {
        escaped = rest;
        if let (b'#', [high, low, rest @ ..]) = (first, rest)
            && let (Some(high), Some(low)) = (hex_digit(*high), hex_digit(*low))
        {
            bytes.push(high << 4 | low);
            escaped = rest;
        } else {
            bytes.push(*first);
        }
    }
    bytes
}

/// A number's value, read as leniently as viewers do, and within what any page needs.
pub(super) fn number(digits: &[u8]) -> f32 {
    let (mut value, mut divisor, mut sign, mut in_fraction) = (0.0_f64, 1.0, 1.0, false);
    for &digit in digits.iter().take(24) {
        match digit {
            b'0'..=b'9' => {
                value = value * 10.0 + f64::from(digit - b'0');
                divisor *= if in_fraction { 10.0 } else { 1.0 };
            }
            b'-' if value == 0.0 => sign = -1.0,
            b'.' if !in_fraction => in_fraction = true,
            b'+' => {}
            _ => break,
        }
    }
    (sign * (value / divisor).min(1e9)) as f32
}
