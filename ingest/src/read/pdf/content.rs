//! Reduces a page to its text and transform operators, with its forms drawn in place.
//!
//! pdf-extract panics on many colours and pictures, ignores a form's position, confuses fonts of
//! one name in different forms, and ignores the `'` and `"` operators. None of that is left for it.
//! It is also slow to parse an operator, so it gets none that changes nothing.

use std::io::Write;
use std::rc::Rc;

use memchr::memmem;
use pdf_extract::{Dictionary, Object, Stream};
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::{File, Page};
use super::fonts::Font;
use super::streams::unpack;
use super::syntax::{self, Lexer, Token};
use crate::Cause;
use crate::limits::{PDF_FORM_DEPTH, PDF_PAGE_OPERATORS, PDF_STREAM_BYTES};

/// What a byte of reduced content costs of the budget.
const REDUCED_BYTE_COST: usize = 4;
/// Kerning is put off until it adds up to this many thousandths of an em: far less than a space.
const SLIGHT_KERNING: f32 = 25.0;

/// Content for pdf-extract. It leaves the graphics state as it found it.
#[derive(Default)]
pub(super) struct Reduced {
    pub bytes: Vec<u8>,
    /// Its operators, and the strings in their arrays.
    pub pieces: usize,
    /// The fonts that it names: `/F0` is the first of [`Reducer::fonts`].
    pub fonts: FxHashSet<usize>,
    /// The bytes of its strings, and of those left out because their font cannot be decoded.
    pub shown: usize,
    pub dropped: usize,
}

/// Reduces the pages of one document, and gathers their fonts.
pub(super) struct Reducer<'a> {
    file: &'a File<'a>,
    pub fonts: Vec<Font<'a>>,
    /// By the address of a font's dictionary: its place, or none if it cannot be decoded.
    font_places: FxHashMap<*const Dictionary, Option<usize>>,
    /// By a form's address, and the font that it inherits.
    forms: FxHashMap<(*const Stream, Option<usize>), Rc<Reduced>>,
    /// Whether any page has a picture.
    pub has_pictures: bool,
    /// The forms being drawn.
    within: Vec<*const Stream>,
}

/// The operators that set the [`TextState::settings`], in their order.
const SETTINGS: [&str; 4] = ["Tc", "Tw", "Tz", "Ts"];

#[derive(Clone, Copy)]
struct TextState {
    font: Option<usize>,
    size: f32,
    leading: f32,
    settings: [f32; 4],
}

impl TextState {
    const INITIAL: Self = Self {
        font: None,
        size: 0.0,
        leading: 0.0,
        settings: [0.0, 0.0, 100.0, 0.0],
    };
    /// Equal to no state, so that all is written.
    const UNKNOWN: Self = Self {
        settings: [f32::NAN; 4],
        ..Self::INITIAL
    };
}

impl<'a> Reducer<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        Self {
            file,
            fonts: Vec::new(),
            font_places: FxHashMap::default(),
            forms: FxHashMap::default(),
            has_pictures: false,
            within: Vec::new(),
        }
    }

    pub fn page(&mut self, page: Page<'a>) -> Result<Reduced, Cause> {
        let mut bytes = Vec::new();
        for part in self.file.list(page.dictionary, b"Contents") {
            if let Object::Stream(part) = part {
                let part = unpack(self.file, part)?;
                if bytes.is_empty() {
                    bytes = part;
                } else {
                    bytes.push(b'\n');
                    bytes.extend(part);
                }
            }
            Cause::check(bytes.len(), PDF_STREAM_BYTES, "unpacked bytes in one page")?;
        }
        self.within.clear();
        let writer = Writer::new(TextState::INITIAL, TextState::INITIAL);
        self.reduce(&bytes, page.resources, writer)
    }

    fn reduce(
        &mut self,
        bytes: &[u8],
        resources: Option<&'a Dictionary>,
        mut writer: Writer,
    ) -> Result<Reduced, Cause> {
        // Many forms are drawings, which need no parsing.
        if memmem::find(bytes, b"BT").is_none() && memmem::find(bytes, b"Do").is_none() {
            return Ok(Reduced::default());
        }
        let file = self.file;
        let resource = |kind: &[u8], name: &[u8]| {
            file.entry(file.dictionary(resources?, kind)?, &syntax::name(name))
        };
        let mut fonts = FxHashMap::default();
        let mut lexer = Lexer::new(bytes);
        let mut operands = Vec::new();
        while let Some(token) = lexer.next() {
            let Token::Word(operator) = token else {
                if operands.len() < PDF_PAGE_OPERATORS {
                    operands.push(token);
                }
                continue;
            };
            match (operator, &operands[..]) {
                (b"q", _) => writer.save()?,
                (b"Q", _) => writer.restore(),
                (b"BT", _) => writer.begins_text = true,
                (b"cm", [_, _, _, _, _, _]) => writer.transform(&operands),
                (b"Tm", [_, _, _, _, _, _]) => {
                    writer.begins_text = false;
                    writer.copy(&operands, b"Tm\n");
                }
                (b"Td" | b"TD", [_, Token::Number(down)]) => {
                    if operator == b"TD" {
                        writer.wanted.leading = -syntax::number(down);
                    }
                    writer.begin_text();
                    writer.copy(&operands, b"Td\n");
                }
                (b"T*", _) => writer.next_line(),
                (b"TL", [Token::Number(leading)]) => {
                    writer.wanted.leading = syntax::number(leading);
                }
                (b"Tc", [value]) => writer.set(0, value),
                (b"Tw", [value]) => writer.set(1, value),
                (b"Tz", [value]) => writer.set(2, value),
                (b"Ts", [value]) => writer.set(3, value),
                (b"Tf", [.., Token::Name(name), Token::Number(size)]) => {
                    let find = || self.font(resource(b"Font", name)?.as_dict().ok()?);
                    writer.wanted.font = *fonts.entry(*name).or_insert_with(find);
                    writer.wanted.size = syntax::number(size);
                }
                (b"Tj" | b"TJ", _) => writer.show(&operands, &mut self.fonts),
                (b"'" | b"\"", [spacings @ .., string]) => {
                    if let [word, character] = spacings {
                        writer.set(0, character);
                        writer.set(1, word);
                    }
                    writer.next_line();
                    writer.show(&[*string], &mut self.fonts);
                }
                (b"Do", [.., Token::Name(name)]) => {
                    file.spend(64)?;
                    if let Some(Object::Stream(form)) = resource(b"XObject", name) {
                        let form = self.form(form, resources, writer.wanted)?;
                        file.spend(form.bytes.len() + form.fonts.len())?;
                        writer.insert(&form);
                    } else {
                        self.has_pictures = true;
                    }
                }
                (b"ID", _) => lexer.rest = after_picture(lexer.rest),
                _ => {}
            }
            operands.clear();
            let unit = "text operators in one page";
            Cause::check(writer.output.pieces, PDF_PAGE_OPERATORS, unit)?;
        }
        let reduced = writer.finish();
        file.spend(reduced.bytes.len() * REDUCED_BYTE_COST)?;
        Ok(reduced)
    }

    fn form(
        &mut self,
        form: &'a Stream,
        outer_resources: Option<&'a Dictionary>,
        inherited: TextState,
    ) -> Result<Rc<Reduced>, Cause> {
        let key = (std::ptr::from_ref(form), inherited.font);
        if let Some(reduced) = self.forms.get(&key) {
            return Ok(Rc::clone(reduced));
        } else if self.within.contains(&key.0) {
            return Ok(Rc::default());
        }
        Cause::check(self.within.len() + 1, PDF_FORM_DEPTH, "nested forms")?;
        let mut writer = Writer::new(inherited, TextState::UNKNOWN);
        let matrix = self.file.list(&form.dict, b"Matrix");
        let matrix: Vec<_> = matrix.filter_map(|item| item.as_float().ok()).collect();
        if let [a, b, c, d, e, f] = matrix[..] {
            writer.write(format_args!("{a:.6} {b:.6} {c:.6} {d:.6} {e:.2} {f:.2} cm"));
        }
        let resources = self.file.dictionary(&form.dict, b"Resources");
        self.within.push(key.0);
        let reduced = unpack(self.file, form)
            .and_then(|bytes| self.reduce(&bytes, resources.or(outer_resources), writer));
        self.within.pop();
        let reduced = match reduced {
            Err(Cause::Damaged(_)) => {
                self.file.note_loss();
                Rc::default()
            }
            reduced => Rc::new(reduced?),
        };
        self.forms.insert(key, Rc::clone(&reduced));
        Ok(reduced)
    }

    fn font(&mut self, font: &'a Dictionary) -> Option<usize> {
        *self.font_places.entry(font).or_insert_with(|| {
            self.fonts.push(Font::new(self.file, font)?);
            Some(self.fonts.len() - 1)
        })
    }
}

/// What follows the data of a picture within content: an `EI` that text surrounds.
fn after_picture(data: &[u8]) -> &[u8] {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let mut rests = memmem::find_iter(data, b"EI").map(|at| &data[at + 2..]);
    let rest = rests.find(|rest| {
        rest.first().is_none_or(u8::is_ascii_whitespace) && rest.iter().take(8).all(is_text)
    });
    rest.unwrap_or_default()
}

/// Writes reduced content, and a change of state only once some text needs it.
struct Writer {
    output: Reduced,
    /// The state that the content has set, and the one that the output has.
    wanted: TextState,
    written: TextState,
    saved: Vec<Saved>,
    /// Whether a `BT` is owed, which a `Tm` makes needless.
    begins_text: bool,
    codes: Vec<u8>,
}

/// A `q`, which is written only if a `cm` follows it.
struct Saved {
    wanted: TextState,
    written: Option<Checkpoint>,
}

/// The output as it was before a `q`.
struct Checkpoint {
    state: TextState,
    length: usize,
    pieces: usize,
    shown: usize,
}

impl Writer {
    fn new(wanted: TextState, written: TextState) -> Self {
        Self {
            output: Reduced {
                bytes: b"q\n".into(),
                ..Reduced::default()
            },
            wanted,
            written,
            saved: Vec::new(),
            begins_text: true,
            codes: Vec::new(),
        }
    }

    fn finish(mut self) -> Reduced {
        while !self.saved.is_empty() {
            self.restore();
        }
        self.copy(&[], b"Q\n");
        if self.output.shown == 0 {
            self.output.bytes = Vec::new();
            self.output.pieces = 0;
        }
        self.output
    }

    fn write(&mut self, operation: std::fmt::Arguments<'_>) {
        writeln!(self.output.bytes, "{operation}").expect("a vector takes any write");
        self.output.pieces += 1;
    }

    /// Writes an operator whose operands are numbers, each in a spelling that lopdf parses.
    fn copy(&mut self, operands: &[Token<'_>], operator: &[u8]) {
        let bytes = &mut self.output.bytes;
        for operand in operands {
            match operand {
                Token::Number(digits) if is_plain_number(digits) => bytes.extend_from_slice(digits),
                Token::Number(digits) => bytes.extend(syntax::number(digits).to_string().bytes()),
                _ => bytes.push(b'0'),
            }
            bytes.push(b' ');
        }
        bytes.extend_from_slice(operator);
        self.output.pieces += 1;
    }

    fn save(&mut self) -> Result<(), Cause> {
        self.saved.push(Saved {
            wanted: self.wanted,
            written: None,
        });
        Cause::check(self.saved.len(), PDF_PAGE_OPERATORS, "nested states")
    }

    fn restore(&mut self) {
        let Some(saved) = self.saved.pop() else {
            return;
        };
        self.wanted = saved.wanted;
        let Some(before) = saved.written else { return };
        self.written = before.state;
        if before.shown == self.output.shown {
            self.output.bytes.truncate(before.length);
            self.output.pieces = before.pieces;
        } else {
            self.copy(&[], b"Q\n");
        }
    }

    fn transform(&mut self, matrix: &[Token<'_>]) {
        if let Some(Saved { written, .. }) = self.saved.last_mut()
            && written.is_none()
        {
            *written = Some(Checkpoint {
                state: self.written,
                length: self.output.bytes.len(),
                pieces: self.output.pieces,
                shown: self.output.shown,
            });
            self.copy(&[], b"q\n");
        }
        self.copy(matrix, b"cm\n");
    }

    fn set(&mut self, setting: usize, value: &Token<'_>) {
        if let Token::Number(digits) = value {
            self.wanted.settings[setting] = syntax::number(digits);
        }
    }

    fn begin_text(&mut self) {
        if std::mem::take(&mut self.begins_text) {
            self.copy(&[], b"BT\n");
        }
    }

    fn next_line(&mut self) {
        self.begin_text();
        let down = -self.wanted.leading;
        self.write(format_args!("0 {down} Td"));
    }

    fn insert(&mut self, form: &Reduced) {
        self.output.bytes.extend_from_slice(&form.bytes);
        self.output.pieces += form.pieces;
        self.output.fonts.extend(&form.fonts);
        self.output.shown += form.shown;
        self.output.dropped += form.dropped;
    }

    fn write_state(&mut self, font: usize, em: f32) {
        let (wanted, written) = (self.wanted, self.written);
        if (wanted.font, wanted.size) != (written.font, written.size) {
            let size = (wanted.size * em).clamp(-1e9, 1e9);
            self.write(format_args!("/F{font} {size} Tf"));
            self.output.fonts.insert(font);
        }
        for (index, operator) in SETTINGS.iter().enumerate() {
            if wanted.settings[index] != written.settings[index] {
                self.write(format_args!("{} {operator}", wanted.settings[index]));
            }
        }
        self.written = wanted;
    }

    /// Shows the strings among `operands`, with the numbers between them as kerning.
    fn show(&mut self, operands: &[Token<'_>], fonts: &mut [Font<'_>]) {
        let Some(place) = self.wanted.font else {
            let strings = operands.iter().filter_map(|operand| operand.string());
            self.output.dropped += strings.map(|codes| codes.len()).sum::<usize>();
            return;
        };
        let font = &mut fonts[place];
        self.begin_text();
        self.write_state(place, font.em);
        let start = self.output.bytes.len();
        self.output.bytes.extend_from_slice(b"[(");
        let (mut kerning, mut is_one_string) = (0.0, true);
        for operand in operands {
            if let Token::Number(digits) = operand {
                kerning += syntax::number(digits) / font.em;
                if kerning.abs() > SLIGHT_KERNING {
                    let whole = std::mem::take(&mut kerning).round() as i32;
                    write!(self.output.bytes, "){whole}(").expect("a vector takes any write");
                    self.output.pieces += 1;
                    is_one_string = false;
                }
            } else if operand.append_string(&mut self.codes) {
                font.take_in(&mut self.codes);
                self.output.shown += self.codes.len();
                for code in self.codes.drain(..) {
                    if matches!(code, b'(' | b')' | b'\\') {
                        self.output.bytes.push(b'\\');
                    }
                    self.output.bytes.push(code);
                }
            }
        }
        if is_one_string {
            self.output.bytes.remove(start);
        }
        self.copy(&[], if is_one_string { b")Tj\n" } else { b")]TJ\n" });
    }
}

fn is_plain_number(spelling: &[u8]) -> bool {
    let unsigned = spelling.strip_prefix(b"-").unwrap_or(spelling);
    let digits = unsigned.iter().filter(|byte| byte.is_ascii_digit()).count();
    (1..16).contains(&digits)
        && (digits == unsigned.len() || digits + 1 == unsigned.len() && unsigned.contains(&b'.'))
}
