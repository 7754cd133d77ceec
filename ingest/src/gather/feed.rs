//! Reads the entries of an RSS or Atom feed.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use feed_rs::model::{self, Text};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use quick_xml::events::Event;
use quipu_knowledge::Tlp;
use regex::bytes::{Captures, Regex};
use sha2::{Digest, Sha256};

use super::marking;
use crate::failure::contain;
use crate::limits::{HTML_DEPTH, TEXT_BYTES};
use crate::pipeline::{Content, Hints};
use crate::read::decode;
use crate::{Cause, Warning};

/// An entry with this much of its own is taken for the whole article, and not for its opening.
const ARTICLE_BYTES: usize = 4_000;

/// What a feed says of one article.
pub(super) struct Entry {
    /// Tells it from the feed's others.
    pub id: String,
    /// Changes when the feed says that the article has.
    pub version: String,
    pub link: Option<String>,
    title: Option<String>,
    published: Option<Date>,
    pub tlp: Option<Tlp>,
    /// The text that the feed carries, as a web page.
    page: Option<String>,
    /// Whether that is the whole article.
    pub is_whole: bool,
}

/// Whether the root element of an XML document is that of a feed.
pub(super) fn is_feed(bytes: &[u8]) -> bool {
    static ROOT: LazyLock<Regex> = LazyLock::new(|| {
        let prologue = r"(?:\s|<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*";
        let root = r"<(?:rss[\s>]|(?:\w+:)?feed[\s>]|\w+:RDF\s[^>]*purl\.org/rss/)";
        Regex::new(&format!(r"(?s-u)^(?:\xef\xbb\xbf)?{prologue}{root}")).expect("a valid pattern")
    });
    let head = &bytes[..bytes.len().min(8 << 10)];
    head.iter().take(64).any(|&byte| byte == b'<') && ROOT.is_match(head)
}

pub(super) fn entries(bytes: &[u8]) -> Result<Vec<Entry>, Cause> {
    Cause::check(bytes.len(), TEXT_BYTES, "bytes of text")?;
    let bytes = &*escape_ampersands(bytes);
    check_depth(bytes)?;
    // The parser's own ids for entries that have none are random.
    let parser = feed_rs::parser::Builder::new().id_generator(|_, _, _| String::new());
    let feed = contain(|| parser.build().parse(bytes).map_err(Cause::damaged))?;
    let texts = [&feed.title, &feed.description, &feed.rights]
        .into_iter()
        .flatten();
    let categories = feed.categories.iter().map(|category| &*category.term);
    let tlp = marking(texts.map(|text| &*text.content).chain(categories));
    let entries = feed.entries.into_iter();
    let mut entries: Vec<_> = entries.map(|entry| Entry::new(entry, tlp)).collect();

    // An article may be listed twice. A link that different ones have is none's own, and under it
    // they would replace each other.
    let mut owners = HashMap::<_, HashSet<_>>::new();
    entries.retain(|entry| {
        let owners = owners.entry(entry.link.clone()).or_default();
        owners.insert((entry.title.clone(), entry.published)) || entry.link.is_none()
    });
    for entry in &mut entries {
        if entry.page.is_some() && owners[&entry.link].len() > 1 {
            entry.link = None;
        }
    }
    Ok(entries)
}

/// Publishers write `AT&T`, which is no XML.
fn escape_ampersands(bytes: &[u8]) -> Cow<'_, [u8]> {
    static AMPERSAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s-u)<!\[CDATA\[.*?(?:\]\]>|$)|&(?:#?\w+;)?").expect("a valid pattern")
    });
    AMPERSAND.replace_all(bytes, |found: &Captures| match &found[0] {
        b"&" => b"&amp;".to_vec(),
        other => other.to_vec(),
    })
}

/// The feed parser recurses, and would overflow its stack.
fn check_depth(bytes: &[u8]) -> Result<(), Cause> {
    let text = decode(bytes, None);
    let (mut reader, mut depth) = (quick_xml::Reader::from_str(&text), 0_usize);
    loop {
        match reader.read_event().map_err(Cause::damaged)? {
            Event::Start(_) => depth += 1,
            Event::End(_) if depth > 1 => depth -= 1,
            // What follows the root, such as a cache's footer, is never read.
            Event::End(_) | Event::Eof => return Ok(()),
            _ => {}
        }
        Cause::check(depth, HTML_DEPTH, "nested elements")?;
    }
}

impl Entry {
    pub fn hints(&self) -> Hints {
        Hints {
            title: self.title.clone(),
            published: self.published,
            ..Hints::default()
        }
    }

    /// The text that the feed carries, as a document.
    pub fn content(&self, warning: Option<Warning>) -> Option<Content> {
        let hints = Hints {
            name: Some("entry.html".into()),
            warning,
            ..self.hints()
        };
        Some(Content::File(self.page.clone()?.into(), Box::new(hints)))
    }

    fn new(entry: model::Entry, feed_tlp: Option<Tlp>) -> Self {
        let title = entry.title.as_ref().map(plain_title);
        let title = title.filter(|title| !title.is_empty());
        let content = entry.content.and_then(|content| {
            let is_markup = content.content_type.as_str().contains("html");
            Some(markup(content.body?, is_markup))
        });
        let summary = entry.summary.map(|summary| {
            let is_markup = summary.content_type.as_str().contains("html");
            markup(summary.content, is_markup)
        });
        let categories = entry.categories.iter().map(|category| &*category.term);
        let rights = entry.rights.map(|rights| rights.content);
        let texts = [&title, &summary, &content, &rights].into_iter().flatten();
        let tlp = marking(texts.map(String::as_str).chain(categories)).max(feed_tlp);
        let body = summary.into_iter().chain(content).max_by_key(String::len);
        let body = body.filter(|body| !body.trim().is_empty());

        let mut links = entry.links.into_iter();
        let link = links.find(|link| {
            link.target.is_none() && link.rel.as_deref().is_none_or(|rel| rel == "alternate")
        });
        let link = link.map(|link| link.href.trim().to_owned());
        let link = link.filter(|link| !link.is_empty());
        let day = entry.published.or(entry.updated).and_then(|time| {
            let time = Timestamp::from_second(time.timestamp()).ok()?;
            Some(Offset::UTC.to_datetime(time).date())
        });
        let date = day.map(|day| day.to_string()).unwrap_or_default();
        let heading = escape(title.as_deref().unwrap_or_default());
        let page = body.as_ref().map(|body| {
            format!(
                "<!doctype html><html><head><title>{heading}</title>\
                 <meta property='article:published_time' content='{date}'></head>\
                 <body><article><h1>{heading}</h1><div>{body}</div></article></body></html>"
            )
        });
        let digest = |text: String| hex::encode(&Sha256::digest(text)[..8]);
        Self {
            id: match &*entry.id {
                "" => digest(format!(
                    "{:?}",
                    (link.as_ref().or(body.as_ref()), &title, day)
                )),
                id => digest(id.to_owned()),
            },
            version: digest(format!("{:?}", (entry.updated, &link, &page, tlp))),
            is_whole: body.is_some_and(|body| body.len() >= ARTICLE_BYTES),
            link,
            title,
            published: day,
            tlp,
            page,
        }
    }
}

fn plain_title(title: &Text) -> String {
    let content = &title.content[..title.content.floor_char_boundary(1_000)];
    let text = if title.content_type.as_str().contains("html") {
        dom_query::Document::fragment(content).text().to_string()
    } else {
        content.to_owned()
    };
    let cleaned = crate::text::clean(&text);
    cleaned.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn markup(text: String, is_markup: bool) -> String {
    if is_markup {
        return text;
    }
    escape(&text).replace("\n\n", "<p>")
}

fn escape(text: &str) -> String {
    quick_xml::escape::partial_escape(text).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feed_is_known_by_its_root() {
        let prologue =
            "\u{feff}\n<?xml version='1.0'?><!-- <a> --><!DOCTYPE rss [<!ENTITY a 'b'>]>";
        for root in [
            "<rss version='2.0'>",
            "<feed>",
            "<rdf:RDF xmlns='http://purl.org/rss/1.0/'>",
        ] {
            assert!(is_feed(format!("{prologue}{root}").as_bytes()), "{root}");
        }
        for other in [
            "<html><rss>",
            "<feedback>",
            "Write <rss> first.",
            "<rdf:RDF >",
        ] {
            assert!(!is_feed(other.as_bytes()), "{other}");
        }
    }

    #[test]
    fn an_atom_entry_has_its_page_its_date_and_its_marking() {
        let feed = "<feed xmlns='http://www.w3.org/2005/Atom'><entry><id>1</id>\
            <title type='html'>R&amp;amp;D &lt;b>stolen&lt;/b></title><category term='TLP:AMBER'/>\
            <link rel='replies' href='/comments'/><link href='/post'/>\
            <updated>2024-03-05T10:00:00Z</updated><summary>Run &lt;script> now.</summary>\
            </entry></feed>";
        let entry = entries(feed.as_bytes()).unwrap().remove(0);
        assert_eq!(entry.link.as_deref(), Some("/post"));
        assert_eq!(entry.title.as_deref(), Some("R&D stolen"));
        assert_eq!(entry.published, Some(jiff::civil::date(2024, 3, 5)));
        assert_eq!(entry.tlp, Some(Tlp::Amber));
        assert!(entry.page.unwrap().contains("Run &lt;script&gt; now."));
    }

    #[test]
    fn a_bare_ampersand_is_text_and_a_marking_counts_wherever_it_stands() {
        let feed = "<rss version='2.0' xmlns:content='http://purl.org/rss/1.0/modules/content/'>\
            <channel><copyright>TLP:GREEN</copyright>\
            <item><title>AT&T &amp; co</title><link>/a?b=1&c=2</link></item>\
            <item><content:encoded><![CDATA[<p>TLP:RED</p> a & b]]></content:encoded></item>\
            </channel></rss>";
        let [first, second] = &entries(feed.as_bytes()).unwrap()[..] else {
            panic!("not two entries")
        };
        assert_eq!(first.title.as_deref(), Some("AT&T & co"));
        assert_eq!(first.link.as_deref(), Some("/a?b=1&c=2"));
        assert!(second.page.as_ref().unwrap().contains(" a & b"));
        assert_eq!([first.tlp, second.tlp], [Some(Tlp::Green), Some(Tlp::Red)]);
    }

    #[test]
    fn nesting_is_bounded() {
        let feed = format!(
            "<rss version='2.0'><channel><item>{}",
            "<media:group>".repeat(50_000)
        );
        assert!(matches!(
            entries(feed.as_bytes()),
            Err(Cause::TooLarge { .. })
        ));
    }
}
