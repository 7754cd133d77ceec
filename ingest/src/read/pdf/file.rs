//! A PDF whose objects are parsed when they are first asked for, within a budget of work.
//!
//! lopdf would load them all, with no bound, though text needs few of them.

use std::cell::{Cell, OnceCell};

use memchr::memmem;
use pdf_extract::encryption::decrypt_object;
use pdf_extract::{Dictionary, Document as Pdf, EncryptionState, Object, ObjectId, Stream};
use rustc_hash::{FxHashMap, FxHashSet};

use super::streams::unpack;
use super::syntax::{Lexer, Token};
use crate::Cause;
use crate::limits::{PDF_CONTENT_BYTES, PDF_OBJECTS, PDF_PAGES};

/// What a value costs of the budget to parse and keep, and to look at again.
const PARSING_COST: usize = 2 * size_of::<Object>();
const VISIT_COST: usize = 16;
/// How many objects may wait on another to be parsed, as a stream does on its length.
const MOST_WAITING: usize = 8;

/// Where an object is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// At this offset.
    At(usize),
    /// In the object stream of this number.
    Within(u32),
}

struct Entry {
    place: Place,
    object: OnceCell<Option<Box<Object>>>,
    container: OnceCell<Option<Box<Container>>>,
}

/// An object stream, unpacked.
struct Container {
    bytes: Vec<u8>,
    offsets: FxHashMap<u32, usize>,
}

/// A page, with the resources that it has or inherits.
#[derive(Clone, Copy)]
pub(super) struct Page<'a> {
    pub dictionary: &'a Dictionary,
    pub resources: Option<&'a Dictionary>,
}

pub(super) struct File<'a> {
    pub bytes: &'a [u8],
    pub trailer: Dictionary,
    entries: FxHashMap<u32, Entry>,
    encryption: Option<EncryptionState>,
    spent: Cell<usize>,
    waiting: Cell<usize>,
    losses: Cell<usize>,
    /// Whether an object that the table lacks is lost, and not merely null.
    is_rebuilt: bool,
}

impl<'a> File<'a> {
    /// A file of which no object is known yet.
    pub fn new(bytes: &'a [u8], is_rebuilt: bool) -> Self {
        Self {
            // Offsets count from the header.
            bytes: &bytes[memmem::find(bytes, b"%PDF-").unwrap_or(0)..],
            trailer: Dictionary::new(),
            entries: FxHashMap::default(),
            encryption: None,
            spent: Cell::new(0),
            waiting: Cell::new(0),
            losses: Cell::new(0),
            is_rebuilt,
        }
    }

    /// Records where an object is, unless that is known.
    pub fn add(&mut self, number: u32, place: Place) -> Result<(), Cause> {
        self.entries.entry(number).or_insert(Entry {
            place,
            object: OnceCell::new(),
            container: OnceCell::new(),
        });
        Cause::check(self.entries.len(), PDF_OBJECTS, "objects")
    }

    /// Counts work, as so many bytes of content, and fails once there has been too much.
    pub fn spend(&self, bytes: usize) -> Result<(), Cause> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        Cause::check(self.spent.get(), PDF_CONTENT_BYTES, "bytes of content")
    }

    /// Records that something which was asked for could not be read whole.
    pub fn note_loss(&self) {
        self.losses.set(self.losses.get() + 1);
    }

    pub fn losses(&self) -> usize {
        self.losses.get()
    }

    /// Opens an encrypted file with the empty password.
    pub fn unlock(&mut self) -> Result<(), Cause> {
        let Some(settings) = self.dictionary(&self.trailer, b"Encrypt") else {
            return Ok(());
        };
        let mut pdf = Pdf::new();
        let settings = pdf.add_object(settings.clone());
        pdf.trailer.set("Encrypt", settings);
        let id: Vec<_> = self.list(&self.trailer, b"ID").cloned().collect();
        pdf.trailer.set("ID", id);
        pdf.authenticate_user_password("")
            .map_err(|_| Cause::Locked)?;
        self.encryption = Some(EncryptionState::decode(&pdf, "").map_err(|_| Cause::Locked)?);
        Ok(())
    }

    /// Follows a reference, if `object` is one.
    pub fn resolve<'b>(&'b self, mut object: &'b Object) -> Option<&'b Object> {
        for _ in 0..MOST_WAITING {
            match object {
                Object::Reference((number, _)) => object = self.object(*number)?,
                Object::Null => return None,
                _ => return Some(object),
            }
        }
        None
    }

    pub fn entry<'b>(&'b self, dictionary: &'b Dictionary, key: &[u8]) -> Option<&'b Object> {
        self.resolve(dictionary.as_hashmap().get(key)?)
    }

    pub fn dictionary<'b>(&'b self, outer: &'b Dictionary, key: &[u8]) -> Option<&'b Dictionary> {
        self.entry(outer, key)?.as_dict().ok()
    }

    pub fn name<'b>(&'b self, dictionary: &'b Dictionary, key: &[u8]) -> Option<&'b [u8]> {
        self.entry(dictionary, key)?.as_name().ok()
    }

    pub fn number(&self, dictionary: &Dictionary, key: &[u8]) -> Option<f32> {
        self.entry(dictionary, key)?.as_float().ok()
    }

    pub fn text(&self, dictionary: &Dictionary, key: &[u8]) -> Option<String> {
        let string = self.entry(dictionary, key)?;
        self.spend(string.as_str().ok()?.len() * VISIT_COST).ok()?;
        pdf_extract::decode_text_string(string).ok()
    }

    /// The items of an entry that is an array, or else the entry alone.
    pub fn list<'b>(
        &'b self,
        dictionary: &'b Dictionary,
        key: &[u8],
    ) -> impl Iterator<Item = &'b Object> + use<'a, 'b> {
        let items = match self.entry(dictionary, key) {
            Some(Object::Array(items)) => &items[..],
            other => other.map(std::slice::from_ref).unwrap_or_default(),
        };
        let is_affordable = self.spend(items.len() * VISIT_COST).is_ok();
        let items = items.iter().take_while(move |_| is_affordable);
        items.map(|item| self.resolve(item).unwrap_or(&Object::Null))
    }

    /// The pages in order, with none for one that cannot be found.
    pub fn pages(&self) -> Result<Vec<Option<Page<'_>>>, Cause> {
        let catalog = self.dictionary(&self.trailer, b"Root");
        let root = catalog.and_then(|catalog| self.dictionary(catalog, b"Pages"));
        let mut pending = Vec::from_iter(root.map(|root| (Some(root), None)));
        let (mut pages, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some((node, inherited)) = pending.pop() {
            let page = node.map(|dictionary| Page {
                dictionary,
                resources: self.dictionary(dictionary, b"Resources").or(inherited),
            });
            match page {
                Some(node) if node.dictionary.has(b"Kids") => {
                    let count = self.number(node.dictionary, b"Count").unwrap_or(0.0);
                    Cause::check(count as usize, PDF_PAGES, "pages")?;
                    if seen.insert(std::ptr::from_ref(node.dictionary)) {
                        let first = pending.len();
                        let kids = self.list(node.dictionary, b"Kids");
                        pending.extend(kids.map(|kid| (kid.as_dict().ok(), node.resources)));
                        pending[first..].reverse();
                    }
                }
                _ => pages.push(page),
            }
            Cause::check(pages.len(), PDF_PAGES, "pages")?;
        }
        self.spend(0)?;
        Ok(pages)
    }

    /// The numbers of the objects in an object stream.
    pub fn members_of(&self, container: u32) -> Vec<u32> {
        let members = self.container(container).map(|found| found.offsets.keys());
        members.into_iter().flatten().copied().collect()
    }

    fn object(&self, number: u32) -> Option<&Object> {
        let Some(entry) = self.entries.get(&number) else {
            if self.is_rebuilt {
                self.note_loss();
            }
            return None;
        };
        let object = self.once(&entry.object, || match entry.place {
            Place::At(offset) => {
                let (id, mut object) = self.parse_at(offset).filter(|(id, _)| id.0 == number)?;
                if let Some(encryption) = &self.encryption {
                    // What fails is most often an empty string. A stream will fail to unpack.
                    let _ = decrypt_object(encryption, id, &mut object);
                }
                Some(object)
            }
            Place::Within(container) => {
                let container = self.container(container)?;
                let spelling = container.bytes.get(*container.offsets.get(&number)?..)?;
                self.parse(&mut Lexer::new(spelling))
            }
        });
        if object.is_none() {
            self.note_loss();
        }
        object
    }

    fn container(&self, number: u32) -> Option<&Container> {
        self.once(&self.entries.get(&number)?.container, || {
            let stream = self.object(number)?.as_stream().ok()?;
            let bytes = unpack(self, stream).ok()?;
            let first = self.number(&stream.dict, b"First")? as usize;
            let mut index = Lexer::new(bytes.get(..first)?);
            self.spend(first * 4).ok()?;
            let offsets =
                std::iter::from_fn(|| Some((index.whole()?, first.checked_add(index.whole()?)?)));
            let offsets = offsets.collect();
            Some(Container { bytes, offsets })
        })
    }

    /// Fills `cell` if it is empty. A file may well make that depend on the cell itself.
    fn once<'b, T>(
        &self,
        cell: &'b OnceCell<Option<Box<T>>>,
        load: impl FnOnce() -> Option<T>,
    ) -> Option<&'b T> {
        if cell.get().is_none() && self.waiting.get() < MOST_WAITING && self.spend(64).is_ok() {
            self.waiting.set(self.waiting.get() + 1);
            let loaded = load().map(Box::new);
            self.waiting.set(self.waiting.get() - 1);
            cell.get_or_init(|| loaded);
        }
        cell.get()?.as_deref()
    }

    pub fn parse(&self, lexer: &mut Lexer<'_>) -> Option<Object> {
        self.spend(0).ok()?;
        let before = lexer.rest.len();
        let (object, values) = lexer.object();
        let _ = self.spend(before - lexer.rest.len() + values * PARSING_COST);
        object
    }

    /// Parses the `12 0 obj` at `offset`, with its stream unless that is a picture.
    pub fn parse_at(&self, offset: usize) -> Option<(ObjectId, Object)> {
        let mut lexer = Lexer::new(self.bytes.get(offset..)?);
        let id = (lexer.whole()?, lexer.whole()?);
        lexer.rest = lexer.rest.trim_ascii_start().strip_prefix(b"obj")?;
        let dictionary = match self.parse(&mut lexer)? {
            Object::Dictionary(dictionary) => dictionary,
            other => return Some((id, other)),
        };
        let is_picture = self.name(&dictionary, b"Subtype") == Some(b"Image");
        let body = lexer.rest.trim_ascii_start().strip_prefix(b"stream");
        let Some(body) = body.filter(|_| !is_picture) else {
            return Some((id, dictionary.into()));
        };
        let body = [&b" "[..], b"\r", b"\n"].iter().fold(body, |body, ending| {
            body.strip_prefix(*ending).unwrap_or(body)
        });
        let ends_at = |&length: &usize| {
            let after = body.get(length..).unwrap_or_default();
            Lexer::new(&after[..after.len().min(32)]).accept(Token::Word(b"endstream"))
        };
        let length = self.entry(&dictionary, b"Length");
        let length = length.and_then(|length| usize::try_from(length.as_i64().ok()?).ok());
        let length = (length.filter(ends_at)).or_else(|| memmem::find(body, b"endstream"));
        self.spend(length.unwrap_or(body.len())).ok()?;
        Some((id, Stream::new(dictionary, body[..length?].into()).into()))
    }
}
