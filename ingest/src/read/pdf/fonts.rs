//! Copies a font into the form that pdf-extract reads rightly, quickly and without a panic.
//!
//! The copy has only the codes that the document uses, and no program unless its encoding is needed.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use encoding_rs::Encoding;
use pdf_extract::{Dictionary, Object, Stream, dictionary};

use super::cmap::{self, Letters};
use super::file::File;
use super::streams::unpack;
use super::syntax::{self, Lexer, Token};
use crate::Cause;

/// What a font, and a code that its map assigns, cost of the budget.
const FONT_COST: usize = 16 << 10;
const CODE_COST: usize = 64;

/// How a font's strings spell its glyphs.
#[derive(Clone, Copy)]
enum Codes {
    /// A byte each, in a simple font.
    Simple,
    /// A byte each, in a composite font.
    Short,
    /// Two bytes each.
    Long,
    /// As text in this encoding.
    Text(&'static Encoding),
}

pub(super) struct Font<'a> {
    dictionary: &'a Dictionary,
    codes: Codes,
    /// Whether each code has been shown.
    is_used: Vec<bool>,
    /// How many units of text space make an em. Only a Type 3 font has other than one.
    pub em: f32,
    /// Whether its copy turned out to name no letter for a whole alphabet of glyphs.
    pub is_mute: Cell<bool>,
}

impl<'a> Font<'a> {
    /// A font, unless nothing says which letters its glyphs are.
    pub fn new(file: &File<'_>, dictionary: &'a Dictionary) -> Option<Self> {
        file.spend(FONT_COST).ok()?;
        let codes = if file.name(dictionary, b"Subtype") != Some(b"Type0") {
            Codes::Simple
        } else if let Some(encoding) = file.name(dictionary, b"Encoding").and_then(text_encoding) {
            Codes::Text(encoding)
        } else if matches!(file.entry(dictionary, b"ToUnicode")?, Object::Name(_)) {
            Codes::Text(encoding_rs::UTF_16BE)
        } else if plain(file, dictionary, b"Encoding").is_some_and(|m| cmap::has_short_codes(&m)) {
            Codes::Short
        } else {
            Codes::Long
        };
        let mut font = Self {
            dictionary,
            codes,
            is_used: Vec::new(),
            em: 1.0,
            is_mute: Cell::new(false),
        };
        if dictionary.has(b"FontMatrix") {
            let widths = font.widths(file).filter(|&width| width > 0.0);
            let (count, sum) = widths.fold((0.0, 0.0), |(n, sum), width| (n + 1.0, sum + width));
            let em = sum / count / 500.0;
            if em.is_normal() && !(0.3..3.0).contains(&em) {
                font.em = em;
            }
        }
        Some(font)
    }

    /// Notes the codes of a string, and respells them as the copy of the font will want them.
    pub fn take_in(&mut self, string: &mut Vec<u8>) {
        match self.codes {
            Codes::Simple => return string.iter().for_each(|&code| self.note(code.into())),
            Codes::Short => *string = string.iter().flat_map(|&code| [0, code]).collect(),
            Codes::Long => string.truncate(string.len() & !1),
            Codes::Text(encoding) => {
                let (text, _) = encoding.decode_without_bom_handling(string);
                *string = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            }
        }
        for &code in string.as_chunks().0 {
            self.note(u16::from_be_bytes(code).into());
        }
    }

    fn note(&mut self, code: usize) {
        if code >= self.is_used.len() {
            self.is_used.resize(code + 1, false);
        }
        self.is_used[code] = true;
    }

    /// The copy for pdf-extract. `can_draw` says whether that reads a font without a panic.
    pub fn copy(
        &self,
        file: &File<'_>,
        can_draw: impl Fn(&Dictionary) -> bool,
    ) -> Result<Dictionary, Cause> {
        let codes = (0..=u16::MAX).zip(&self.is_used);
        let used: BTreeSet<_> = codes.filter(|(_, is)| **is).map(|(code, _)| code).collect();
        let map = plain(file, self.dictionary, b"ToUnicode").unwrap_or_default();
        let (mut letters, assigned) = cmap::read(&map, &used);
        file.spend((assigned + used.len()) * CODE_COST + self.is_used.len())?;
        let mut copy = match self.codes {
            Codes::Simple => self.simple(file, &used, &mut letters),
            Codes::Short | Codes::Long => composite(self.composite_widths(file, &used)),
            Codes::Text(_) => {
                letters = used.iter().map(|&code| (code, vec![code])).collect();
                letters.retain(|code, _| char::from_u32((*code).into()).is_some());
                let width = |code| if code < 0x2e80 { 500.0 } else { 1000.0 };
                composite(used.iter().map(|&code| (code, width(code))).collect())
            }
        };
        let is_composite = !matches!(self.codes, Codes::Simple);
        self.is_mute
            .set(is_composite && letters.is_empty() && used.len() >= 20);
        if !letters.is_empty() {
            let map = Stream::new(Dictionary::new(), cmap::write(&letters));
            copy.set("ToUnicode", map);
        }
        if copy.has(b"FontDescriptor") && !can_draw(&copy) {
            copy.remove(b"FontDescriptor");
        }
        Ok(copy)
    }

    fn composite_widths(&self, file: &File<'_>, used: &BTreeSet<u16>) -> BTreeMap<u16, f32> {
        let descendant = file.list(self.dictionary, b"DescendantFonts").next();
        let descendant = descendant.and_then(|font| font.as_dict().ok());
        let descendant = descendant.unwrap_or(self.dictionary);
        let default = file.number(descendant, b"DW").unwrap_or(1000.0);
        let mut widths: BTreeMap<_, _> = used.iter().map(|&code| (code, default)).collect();
        let mut items = file.list(descendant, b"W");
        let number = |item: Option<&Object>| file.resolve(item?)?.as_float().ok();
        while let (Some(first), Some(second)) = (number(items.next()), items.next()) {
            let first = first as u16;
            let (last, run) = match second {
                Object::Array(run) => (f32::from(first) + run.len() as f32 - 1.0, Ok(run)),
                last => (number(Some(last)).unwrap_or(0.0), Err(items.next())),
            };
            for (&code, width) in widths.range_mut(first..=first.max(last as u16)) {
                let given = run.map_or_else(|all| all, |run| run.get(usize::from(code - first)));
                *width = number(given).unwrap_or(default);
                if file.spend(4).is_err() {
                    break;
                }
            }
        }
        widths
    }

    /// The entries of `Widths`, in thousandths of a unit of text space.
    fn widths(&self, file: &'a File<'a>) -> impl Iterator<Item = f32> + use<'a> {
        let matrix = file.list(self.dictionary, b"FontMatrix").next();
        let scale = matrix.and_then(|x| x.as_float().ok());
        let scale = scale.map_or(1.0, |x| x.abs() * 1000.0);
        let widths = file.list(self.dictionary, b"Widths");
        widths.map(move |width| width.as_float().unwrap_or(0.0) * scale)
    }

    fn simple(&self, file: &File<'_>, used: &BTreeSet<u16>, letters: &mut Letters) -> Dictionary {
        let name = file.name(self.dictionary, b"BaseFont").unwrap_or_default();
        let mut copy = dictionary! { "Subtype" => "Type1", "BaseFont" => core_font(name) };
        let given: Vec<_> = self.widths(file).take(256).collect();
        if !given.is_empty() {
            // A width for every code that is used: pdf-extract is slow over a missing one.
            let offset = file.number(self.dictionary, b"FirstChar").unwrap_or(0.0) as usize;
            let [first, last] = [used.first(), used.last()].map(|code| *code.unwrap_or(&0));
            let width = |code| given.get(usize::from(code).checked_sub(offset)?);
            let widths = (first..=last).map(|code: u16| width(code).unwrap_or(&0.0) / self.em);
            copy.set("FirstChar", first);
            copy.set("LastChar", last);
            copy.set("Widths", widths.map(Object::from).collect::<Vec<_>>());
            if letters.len() == used.len() {
                return copy;
            }
        }
        self.add_encoding(file, used, letters, &mut copy);
        copy
    }

    fn add_encoding(
        &self,
        file: &File<'_>,
        used: &BTreeSet<u16>,
        letters: &mut Letters,
        copy: &mut Dictionary,
    ) {
        let encoding = file.dictionary(self.dictionary, b"Encoding");
        let base = match encoding {
            Some(encoding) => file.name(encoding, b"BaseEncoding"),
            None => file.name(self.dictionary, b"Encoding"),
        };
        let known = ["WinAnsiEncoding", "MacRomanEncoding", "MacExpertEncoding"];
        let base = known.into_iter().find(|name| base == Some(name.as_bytes()));

        let mut names = encoding.map_or_else(BTreeMap::new, |found| differences(file, found));
        let is_unnamed = |code: &u16| !names.contains_key(code) && !letters.contains_key(code);
        if base.is_none()
            && used.iter().any(is_unnamed)
            && let Some(descriptor) = file.dictionary(self.dictionary, b"FontDescriptor")
        {
            if let Some(program) = plain(file, descriptor, b"FontFile") {
                names = built_in_names(&program).chain(names).collect();
            } else if names.is_empty()
                && let Some(program) = plain(file, descriptor, b"FontFile3")
            {
                let program = Stream::new(dictionary! { "Subtype" => "Type1C" }, program);
                copy.set("FontDescriptor", dictionary! { "FontFile3" => program });
            }
        }
        let mut differences = Vec::new();
        for (code, name) in names.into_iter().filter(|(code, _)| used.contains(code)) {
            let name = String::from_utf8_lossy(&name);
            let name = name.split('.').next().unwrap_or_default();
            if let Some(spelt) = spelt_out(name) {
                letters.entry(code).or_insert(spelt);
            }
            differences.extend([code.into(), Object::from(name)]);
        }
        let base = base.unwrap_or(known[0]);
        let encoding = dictionary! { "BaseEncoding" => base, "Differences" => differences };
        copy.set("Encoding", encoding);
    }
}

fn plain(file: &File<'_>, dictionary: &Dictionary, key: &[u8]) -> Option<Vec<u8>> {
    let stream = file.entry(dictionary, key)?.as_stream().ok()?;
    unpack(file, stream).inspect_err(|_| file.note_loss()).ok()
}

/// The encoding of the text in a font with one of the predefined character maps.
fn text_encoding(map: &[u8]) -> Option<&'static Encoding> {
    let encodings = [
        ("UCS2", encoding_rs::UTF_16BE),
        ("UTF16", encoding_rs::UTF_16BE),
        ("UTF8", encoding_rs::UTF_8),
        ("RKSJ", encoding_rs::SHIFT_JIS),
        ("GB", encoding_rs::GB18030),
        ("B5", encoding_rs::BIG5),
        ("KSC", encoding_rs::EUC_KR),
        ("EUC", encoding_rs::EUC_JP),
    ];
    let map = String::from_utf8_lossy(map);
    let found = encodings.into_iter().find(|(name, _)| map.contains(name));
    found.map(|(_, encoding)| encoding)
}

/// Each width is given as `code [width]`: pdf-extract misreads `first last width`.
fn composite(widths: BTreeMap<u16, f32>) -> Dictionary {
    let widths = widths.into_iter();
    let widths = widths.flat_map(|(code, width)| [code.into(), vec![width.into()].into()]);
    let descendant = dictionary! {
        "FontDescriptor" => Dictionary::new(),
        "W" => widths.collect::<Vec<Object>>(),
    };
    dictionary! {
        "Subtype" => "Type0",
        "BaseFont" => "Composite",
        "Encoding" => "Identity-H",
        "DescendantFonts" => vec![descendant.into()],
    }
}

/// The standard font whose widths stand in, if the font called `name` gives none.
fn core_font(name: &[u8]) -> &'static str {
    let name = String::from_utf8_lossy(name);
    let is_italic = name.contains("Italic");
    match (name.contains("Times"), name.contains("Bold"), is_italic) {
        _ if name.contains("Courier") => "Courier",
        (true, false, false) => "Times-Roman",
        (true, false, true) => "Times-Italic",
        (true, true, false) => "Times-Bold",
        (true, true, true) => "Times-BoldItalic",
        (false, false, _) => "Helvetica",
        (false, true, _) => "Helvetica-Bold",
    }
}

/// The names that an encoding gives to glyphs, by code.
fn differences(file: &File<'_>, encoding: &Dictionary) -> BTreeMap<u16, Vec<u8>> {
    let (mut names, mut code) = (BTreeMap::new(), 0);
    for item in file.list(encoding, b"Differences").take(1024) {
        match item {
            Object::Name(name) if code < 256 => {
                names.insert(code, name[..name.len().min(64)].into());
                code += 1;
            }
            Object::Integer(first) => code = (*first).try_into().unwrap_or(u16::MAX),
            _ => {}
        }
    }
    names
}

/// The `dup 65 /A put` entries in the part of a Type 1 program that is not encrypted.
fn built_in_names(program: &[u8]) -> impl Iterator<Item = (u16, Vec<u8>)> {
    let end = memchr::memmem::find(program, b"eexec").unwrap_or(program.len());
    let mut lexer = Lexer::new(&program[..end]);
    let entries = std::iter::from_fn(move || {
        lexer.find(|&token| token == Token::Word(b"dup"))?;
        Some(match (lexer.whole::<u8>(), lexer.next()?) {
            (Some(code), Token::Name(name)) => Some((code.into(), syntax::name(name))),
            _ => None,
        })
    });
    entries.flatten()
}

/// The letters of a glyph whose name spells them, as `f_f_i` and `uni0041` do.
fn spelt_out(name: &str) -> Option<Vec<u16>> {
    let letter = |part: &str| match part.strip_prefix("uni") {
        Some(hex) if hex.len() == 4 => char::from_u32(u32::from_str_radix(hex, 16).ok()?),
        _ => part.parse().ok().filter(|_| name.contains('_')),
    };
    let letters: Option<String> = name.split('_').map(letter).collect();
    Some(letters?.encode_utf16().collect())
}
