//! Reads inputs into the pipeline, and passes over what the caller has already.

mod feed;
mod stream;
mod web;

use std::fs::{self, Metadata};
use std::ops::ControlFlow::{self, Continue};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use quipu_knowledge::Tlp;

use self::stream::Interruptible;
use crate::ledger::{Held, Ledger, Record};
use crate::pipeline::{Content, Hints, failed};
use crate::web::Client;
use crate::{Cause, Collection, Contents, Document, Input, Intake, Outcome, Place, Role};

/// A source with more documents than this has no record, and is read again each time.
const RECORD_DOCUMENTS: usize = 100_000;

/// What the caller has. With `()` that is nothing.
pub trait Holdings: Sync {
    /// Whether it has the document with this SHA-256.
    fn has(&self, _sha256: &str) -> bool {
        false
    }

    /// The SHA-256 of each document that it has from this source.
    fn held_at(&self, _source: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether it does not want a document with either of these.
    fn refuses(&self, _source: Option<&str>, _sha256: Option<&str>) -> bool {
        false
    }
}

impl Holdings for () {}

/// Finds the documents of inputs.
pub struct Gatherer<'a> {
    /// Decides what need not be parsed.
    pub holdings: &'a dyn Holdings,
    /// Shows what need not even be read.
    pub ledger: &'a Ledger,
    /// Fetches URLs.
    pub client: &'a mut Client,
}

impl Gatherer<'_> {
    /// Gives the documents of `inputs` to a pipeline, in order, until that ends.
    pub fn gather(self, inputs: Vec<Input>, intake: &Intake) {
        self.client.begin_round();
        let _ = inputs.into_iter().enumerate().try_for_each(|(at, input)| {
            let visit = Visit {
                holdings: self.holdings,
                ledger: self.ledger,
                intake,
                input: at,
                span: (0.0, 1.0),
                marking: None,
            };
            visit.input(input, self.client)
        });
    }
}

/// The reading of one input, or of one entry of it.
#[derive(Clone, Copy)]
struct Visit<'a> {
    holdings: &'a dyn Holdings,
    ledger: &'a Ledger,
    intake: &'a Intake<'a>,
    input: usize,
    /// The share of the input that lies before this part, and the part's own.
    span: (f64, f64),
    marking: Option<Tlp>,
}

/// What a source turned out to hold; none if that is not known in full.
type Found = ControlFlow<(), Option<Record>>;

/// A source whose documents are being read.
struct Origin<'a> {
    source: &'a str,
    /// Whether the source means the same thing next time.
    is_lasting: bool,
    hints: Hints,
}

impl Visit<'_> {
    fn input(self, input: Input, client: &mut Client) -> ControlFlow<()> {
        let source = input.source();
        let (contents, is_lasting) = match input {
            Input::File(path) => return self.file(&source, &path),
            Input::Url(url) => return self.url(&source, &url, client),
            Input::Unreadable(failure) => return self.fail(failure.source, failure.cause),
            Input::Bytes { bytes, .. } => (Contents::of_bytes(source.clone(), bytes), true),
            Input::JsonLines { reader, .. } => {
                match Interruptible::new(reader, self.intake.is_closed.clone()) {
                    Ok(lines) => (
                        Contents::of_json_lines(source.clone(), Box::new(lines)),
                        false,
                    ),
                    Err(error) => return self.fail(source, error),
                }
            }
        };
        self.contents(contents, &Origin::local(&source, is_lasting))?;
        Continue(())
    }

    fn file(self, source: &str, path: &Path) -> ControlFlow<()> {
        let metadata = fs::metadata(path).ok().filter(Metadata::is_file);
        let version = metadata.as_ref().and_then(fingerprint);
        if let Some(record) = version.as_ref().and_then(|_| self.recall(source, source))
            && Some(&record.version) == version.as_ref()
        {
            return self.replay(source, &record);
        }
        let contents = Contents::of_file(source.to_owned(), path);
        let found = self.contents(contents, &Origin::local(source, metadata.is_some()))?;
        if let Some((record, version)) = found.zip(version) {
            self.ledger.set(source, &Record { version, ..record });
        }
        Continue(())
    }

    /// The ledger's record, if reading the same documents again would add nothing.
    fn recall(self, key: &str, source: &str) -> Option<Record> {
        let is_settled = |held: &Held| self.settled(held.source_or(source), held).is_some();
        let record = self.ledger.get(key)?;
        record.documents.iter().all(is_settled).then_some(record)
    }

    /// The outcome of a document that needs no parsing.
    fn settled(self, source: &str, held: &Held) -> Option<Outcome> {
        let (lasting, sha256) = ((held.role != Role::Line).then_some(source), &held.sha256);
        if self.holdings.refuses(lasting, Some(sha256)) {
            return Some(Outcome::Forgotten);
        }
        // A copy's name may mark or date what the graph has, which reading it will show.
        let adds_nothing =
            || !Document::is_described_by(source) || self.holdings.held_at(source).contains(sha256);
        (self.holdings.has(sha256) && adds_nothing()).then(|| Outcome::Known {
            source: source.to_owned(),
            sha256: sha256.clone(),
        })
    }

    /// Gives the outcomes that reading a source would give, from its record.
    fn replay(self, source: &str, record: &Record) -> ControlFlow<()> {
        for (at, held) in record.documents.iter().enumerate() {
            let share = (at + 1) as f64 / record.documents.len() as f64;
            // It is unsettled only if someone has just removed it.
            let outcome = self.settled(held.source_or(source), held);
            let outcome = outcome.unwrap_or(Outcome::Forgotten);
            let mut place = self.place(share, held.role);
            place.marking = held.marking;
            self.intake.pass(place, outcome)?;
        }
        self.end(source, record.separator, Vec::new())
    }

    fn contents(self, mut contents: Contents, origin: &Origin) -> Found {
        let mut record = Record::default();
        let mut unread = Vec::new();
        while let Some(raw) = contents.next() {
            let source = origin.name_of(&raw.source);
            if let Some(within) = source
                .strip_prefix(origin.source)
                .filter(|_| origin.is_lasting)
            {
                record.separator = record.separator.or(within.chars().next());
            }
            let share = if source == origin.source {
                1.0
            } else {
                contents.share()
            };
            let role = match (origin.is_lasting, raw.is_json_line) {
                (false, _) => Role::Passing,
                (true, false) => Role::Lasting,
                (true, true) => Role::Line,
            };
            let place = self.place(share, role);
            let held = match raw.bytes {
                Err(cause) => {
                    // The lines after it may be lost as well.
                    let file = raw.source.rsplit_once(':').filter(|_| raw.is_json_line);
                    unread.push(origin.name_of(file.map_or(&raw.source, |(file, _)| file)));
                    self.intake.pass(place, failed(source, cause))?;
                    Vec::new()
                }
                Ok(bytes) if raw.is_json_line => {
                    vec![self.document(place, origin.source, source, Content::JsonLine(bytes))?]
                }
                Ok(bytes) if feed::is_feed(&bytes) => {
                    let held = self.saved_feed(place, &source, &bytes)?;
                    // Entries drop out of a feed as they age, and are no less true for it.
                    unread.push(source);
                    held
                }
                Ok(bytes) => {
                    let content = Content::File(bytes, origin.hints_for(&source));
                    vec![self.document(place, origin.source, source, content)?]
                }
            };
            if record.documents.len() <= RECORD_DOCUMENTS {
                record.documents.extend(held);
            }
        }
        let is_whole = unread.is_empty() && record.documents.len() <= RECORD_DOCUMENTS;
        self.end(origin.source, record.separator, unread)?;
        Continue(is_whole.then_some(record))
    }

    /// Reads the text that a saved feed carries. A file is a report, so no link in it is requested.
    fn saved_feed(self, place: Place, source: &str, bytes: &[u8]) -> ControlFlow<(), Vec<Held>> {
        let entries = match feed::entries(bytes) {
            Ok(entries) => entries,
            Err(cause) => {
                self.fail(source.to_owned(), cause)?;
                Vec::new()
            }
        };
        let mut held = Vec::new();
        for entry in entries {
            let name = format!("{source}#{}", entry.id);
            let marking = place.marking.max(entry.tlp);
            let place = Place { marking, ..place };
            match entry.content(None) {
                Some(content) => held.push(self.document(place, source, name, content)?),
                None => self.fail(name, Cause::Empty)?,
            }
        }
        Continue(held)
    }

    /// Sends a document of `origin` on, to be parsed unless it is settled.
    fn document(
        self,
        place: Place,
        origin: &str,
        source: String,
        content: Content,
    ) -> ControlFlow<(), Held> {
        let held = Held {
            source: (source != origin).then(|| source.clone()),
            sha256: content.sha256(),
            role: place.role,
            marking: place.marking,
        };
        match self.settled(&source, &held) {
            Some(outcome) => self.intake.pass(place, outcome)?,
            None => self
                .intake
                .extract(place, source, held.sha256.clone(), content)?,
        }
        Continue(held)
    }

    /// Says that a source has ended, if it is a collection.
    fn end(self, source: &str, separator: Option<char>, unread: Vec<String>) -> ControlFlow<()> {
        let Some(separator) = separator else {
            return Continue(());
        };
        let prefix = format!("{source}{separator}");
        let ended = Outcome::Ended(Collection { prefix, unread });
        self.intake.pass(self.place(1.0, Role::Passing), ended)
    }

    fn fail(self, source: String, cause: impl Into<Cause>) -> ControlFlow<()> {
        let place = self.place(1.0, Role::Passing);
        self.intake.pass(place, failed(source, cause))
    }

    fn place(self, share: f64, role: Role) -> Place {
        Place {
            input: self.input,
            share: self.span.0 + self.span.1 * share,
            role,
            marking: self.marking,
        }
    }
}

impl<'a> Origin<'a> {
    fn local(source: &'a str, is_lasting: bool) -> Self {
        Self {
            source,
            is_lasting,
            hints: Hints::default(),
        }
    }

    /// The source of a document within this one. Within a URL it is a fragment, since a longer
    /// path is some other page's.
    fn name_of(&self, found: &str) -> String {
        match found
            .strip_prefix(self.source)
            .and_then(|rest| rest.get(1..))
        {
            Some(within) if crate::web::is_url(self.source) => format!("{}#{within}", self.source),
            _ => found.to_owned(),
        }
    }

    /// What is said about an archive is not true of its members.
    fn hints_for(&self, source: &str) -> Box<Hints> {
        if source != self.source {
            return Box::default();
        }
        Box::new(self.hints.clone())
    }
}

/// The strictest marking in any of some texts.
fn marking<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Tlp> {
    let of = |text: &str| Document::from_text(text.to_owned()).tlp;
    texts.filter_map(of).max()
}

/// What changes when a file does. A file that is so new that it could change again within the same
/// tick of its clock has none.
fn fingerprint(metadata: &Metadata) -> Option<String> {
    #[cfg(not(unix))]
    let (changed, identity) = (metadata.modified().ok()?, metadata.created().ok());
    // Tools put the time of modification back; that of the last change they cannot.
    #[cfg(unix)]
    let (changed, identity) = {
        use std::os::unix::fs::MetadataExt;
        let seconds = metadata.ctime().try_into().ok()?;
        let since = Duration::new(seconds, metadata.ctime_nsec().try_into().ok()?);
        (UNIX_EPOCH + since, metadata.ino())
    };
    let is_coarse = changed.duration_since(UNIX_EPOCH).ok()?.subsec_nanos() == 0;
    let tick = Duration::from_millis(if is_coarse { 2_000 } else { 50 });
    let (length, modified) = (metadata.len(), metadata.modified().ok()?);
    (changed.elapsed().ok()? > tick).then(|| format!("{:?}", (length, modified, changed, identity)))
}
