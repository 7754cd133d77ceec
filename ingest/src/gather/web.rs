//! Reads a URL: a page or file, or a feed and the articles that it lists.

use std::ops::ControlFlow::{self, Continue};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use regex::Regex;

use super::feed::{self, Entry};
use super::{Found, Origin, Visit, marking};
use crate::ledger::{Held, Record};
use crate::pipeline::{Content, Hints};
use crate::text::pattern;
use crate::web::{Client, Fetched, Target, Validators, WebError};
use crate::{Cause, Contents, Outcome, Role, Warning};

/// A page that forwards, and is longer than this, may have something to say as well.
const FORWARDER_BYTES: usize = 2_000;

impl Visit<'_> {
    pub(super) fn url(self, source: &str, url: &str, client: &mut Client) -> ControlFlow<()> {
        if self.holdings.refuses(Some(source), None) {
            return self.forgotten();
        }
        let record = self.recall(source, source).unwrap_or_default();
        let fetched =
            Target::named(url).and_then(|url| self.fetch(client, url, &record.validators));
        let found = match fetched {
            Err(error) => return self.fail(source.to_owned(), error),
            Ok(None) => return self.replay(source, &record),
            Ok(Some(fetched)) if feed::is_feed(&fetched.bytes) => {
                self.feed(source, &fetched, client)?
            }
            Ok(Some(fetched)) => self.page(source, fetched, Hints::default())?,
        };
        // With no validators, the next request gets it all, and what failed is tried again.
        self.ledger.set(source, &found.unwrap_or_default());
        Continue(())
    }

    fn fetch(
        self,
        client: &mut Client,
        target: Target,
        validators: &Validators,
    ) -> Result<Option<Fetched>, WebError> {
        let is_closed = self.intake.is_closed;
        client.fetch(target, validators, &|| is_closed.load(Relaxed))
    }

    fn forgotten(self) -> ControlFlow<()> {
        let place = self.place(1.0, Role::Passing);
        self.intake.pass(place, Outcome::Forgotten)
    }

    fn page(self, source: &str, fetched: Fetched, hints: Hints) -> Found {
        if is_forwarder(&fetched.bytes) {
            let failed = self.fail(source.to_owned(), WebError::Forwarder);
            return failed.map_continue(|()| None);
        }
        let mut names = fetched.names();
        let marking = marking(names.iter().map(String::as_str)).max(self.marking);
        let origin = Origin {
            source,
            is_lasting: true,
            hints: Hints {
                name: names.pop(),
                content_type: fetched.content_type,
                ..hints
            },
        };
        let contents = Contents::of_bytes(source.to_owned(), fetched.bytes);
        let found = Self { marking, ..self }.contents(contents, &origin)?;
        let validators = fetched.validators;
        Continue(found.map(|record| Record {
            validators,
            ..record
        }))
    }

    fn feed(self, source: &str, feed: &Fetched, client: &mut Client) -> Found {
        let entries = match feed::entries(&feed.bytes) {
            Ok(entries) => entries,
            Err(cause) => return self.fail(source.to_owned(), cause).map_continue(|()| None),
        };
        let (mut documents, mut is_whole) = (Vec::new(), true);
        let share = 1.0 / entries.len() as f64;
        for (at, entry) in entries.iter().enumerate() {
            let visit = Self {
                span: (share * at as f64, share),
                marking: entry.tlp,
                ..self
            };
            let target = entry.link.as_ref().map(|link| feed.link(link));
            let is_feed =
                |target: &Result<Target, _>| target.as_ref().is_ok_and(|to| to.shown() == source);
            let target = target.filter(|target| !is_feed(target));
            let name = match &target {
                Some(Ok(target)) => target.shown(),
                _ => format!("{source}#{}", entry.id),
            };
            let key = format!("{source} {} {name}", entry.id);
            let found = match self.recall(&key, &name) {
                Some(record) if record.version == entry.version => {
                    visit.replay(&name, &record)?;
                    Some(record)
                }
                earlier => {
                    // A feed speaks for its own host alone, and rewrites only what it wrote itself.
                    let is_article = entry.is_whole
                        && matches!(&target, Some(Ok(target)) if feed.shares_host(target))
                        && (earlier.is_some() || !self.would_replace(&name, entry));
                    let (target, earlier) =
                        (target.filter(|_| !is_article), earlier.unwrap_or_default());
                    let found = visit.entry(&name, entry, target, earlier, client)?;
                    found.map(|record| self.remember(&key, entry, record))
                }
            };
            is_whole &= found.is_some();
            let held = found.into_iter().flat_map(|record| record.documents);
            documents.extend(held.map(|held| Held {
                source: held.source.or_else(|| Some(name.clone())),
                ..held
            }));
        }
        Continue(is_whole.then(|| Record {
            validators: feed.validators.clone(),
            documents,
            ..Record::default()
        }))
    }

    fn remember(self, key: &str, entry: &Entry, mut record: Record) -> Record {
        // The page may be read again some other way, and this record must not undo that.
        for held in &mut record.documents {
            held.role = Role::Passing;
        }
        record.separator = None;
        record.version.clone_from(&entry.version);
        self.ledger.set(key, &record);
        record
    }

    /// Reads an entry's article from `target`, or without one from the feed.
    fn entry(
        self,
        source: &str,
        entry: &Entry,
        target: Option<Result<Target, WebError>>,
        mut earlier: Record,
        client: &mut Client,
    ) -> Found {
        if self.holdings.refuses(Some(source), None) {
            self.forgotten()?;
            // No document has this hash, so the record holds only while its source is refused.
            return Continue(Some(Record::of(Held::default())));
        }
        match target.map(|target| self.fetch(client, target?, &earlier.validators)) {
            None => self.own_text(source, entry, None),
            Some(Err(error)) => self.own_text(source, entry, Some(error)),
            Some(Ok(None)) => {
                for held in &mut earlier.documents {
                    held.marking = entry.tlp;
                }
                self.replay(source, &earlier)?;
                Continue(Some(earlier))
            }
            // A feed is no article, and feeds that link to each other would never end.
            Some(Ok(Some(fetched))) if feed::is_feed(&fetched.bytes) => {
                self.own_text(source, entry, Some(WebError::Feed))
            }
            Some(Ok(Some(fetched))) => self.page(source, fetched, entry.hints()),
        }
    }

    /// Takes the text that the feed carries: as the article, or because of `error` in its stead.
    fn own_text(self, source: &str, entry: &Entry, error: Option<WebError>) -> Found {
        let content = entry.content(error.clone().map(Warning::FeedText));
        // A summary never takes the place of the article.
        let Some(content) =
            content.filter(|_| error.is_none() || !self.would_replace(source, entry))
        else {
            let cause = error.map_or(Cause::Empty, Cause::Web);
            return self.fail(source.to_owned(), cause).map_continue(|()| None);
        };
        let place = self.place(1.0, Role::Lasting);
        let held = self.document(place, source, source.to_owned(), content)?;
        let is_final = error.is_none_or(|error| error.is_final());
        Continue(is_final.then(|| Record::of(held)))
    }

    /// Whether the graph has something other than the entry's own text under this source.
    fn would_replace(self, source: &str, entry: &Entry) -> bool {
        let is_held = |content: Content| self.holdings.has(&content.sha256());
        !self.holdings.held_at(source).is_empty() && !entry.content(None).is_some_and(is_held)
    }
}

fn is_forwarder(page: &[u8]) -> bool {
    static REFRESH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)<meta\b[^>]*\bcontent=["']?\d+\s*;\s*url="#));
    page.len() < FORWARDER_BYTES && REFRESH.is_match(&String::from_utf8_lossy(page))
}
