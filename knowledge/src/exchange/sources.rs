//! Files to import: finding them, unpacking them, and parsing each as what its content shows.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use quipu_engine::CsvOptions;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::csv::CsvFile;
use super::error::{Error, Result};
use super::json::{self, Shape};
use super::misp::event::{Event, Events};
use super::misp::galaxy::Galaxy;
use super::rdf::triples::Triples;
use super::shards::Line;
use super::stix::bundle::Bundle;
use super::{Syntax, literal};
use crate::Tlp;

/// The most bytes that one file may hold, once unpacked. A CSV file that is not gzipped has no limit.
pub const MAX_IMPORT_BYTES: u64 = 1 << 30;
/// How much of a file decides its format.
const HEAD_BYTES: u64 = 1 << 20;

/// Files that have been read and found well-formed, but are in no database yet.
#[derive(Default)]
#[must_use = "sources do nothing until they are imported"]
pub struct Sources {
    pub(super) files: Vec<Parsed>,
    pub(super) tables: Vec<CsvFile>,
    /// Those that are empty, and those of a folder that are in no known format.
    pub(super) skipped: usize,
    pub(super) marking: Option<Tlp>,
    pub(super) csv: CsvOptions,
}

pub(super) struct Parsed {
    /// An absolute path, a URL or `stdin`.
    pub source: String,
    pub sha256: String,
    pub content: Content,
}

pub(super) enum Content {
    Stix(Bundle),
    Galaxies(Vec<Galaxy>),
    Events(Vec<Event>),
    Rdf(Triples),
    Reports(Vec<Line>),
}

enum Found {
    Parsed(Parsed),
    Table(CsvFile),
    Empty,
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Json,
    Rdf(Syntax),
    Csv,
}

impl Sources {
    /// Reads files, and every file within folders; `-` is standard input.
    pub fn from_paths(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            list(path.as_ref(), true, &mut files)?;
        }
        let read = |(path, is_named): &(PathBuf, bool)| {
            let shown = path.display().to_string();
            let found = if shown == "-" {
                read("stdin", "stdin", None, io::stdin())?
            } else {
                let file = File::open(path).map_err(Error::at(path))?;
                let absolute = dunce::canonicalize(path).unwrap_or_else(|_| path.clone());
                read(
                    &shown,
                    &absolute.to_string_lossy(),
                    path.is_file().then_some(path),
                    file,
                )?
            };
            match found {
                Found::Unknown if *is_named => Err(unknown(&shown)),
                found => Ok(found),
            }
        };
        let found: Vec<_> = files.par_iter().map(read).collect();
        let first = paths
            .first()
            .map(|path| path.as_ref().display().to_string());
        Self::of(
            found.into_iter().collect::<Result<_>>()?,
            &first.unwrap_or_default(),
        )
    }

    /// Reads a file's content. `source` says where it is from.
    pub fn from_bytes(source: &str, bytes: &[u8]) -> Result<Self> {
        match read(source, source, None, bytes)? {
            Found::Unknown => Err(unknown(source)),
            found => Self::of(vec![found], source),
        }
    }

    /// Gives everything this marking. A stricter one in a file still holds.
    pub fn tlp(self, marking: Option<Tlp>) -> Self {
        Self { marking, ..self }
    }

    /// Sets how CSV files are read.
    pub fn csv_options(self, csv: CsvOptions) -> Self {
        Self { csv, ..self }
    }

    /// Whether all of it is STIX that lists techniques by their ATT&CK ids.
    pub fn looks_like_attack(&self) -> bool {
        let is_attack = |file: &Parsed| match &file.content {
            Content::Stix(bundle) => bundle
                .objects
                .iter()
                .any(|object| object.0.attack_id().is_some()),
            _ => false,
        };
        self.tables.is_empty() && self.files.iter().all(is_attack)
    }

    fn of(all: Vec<Found>, first: &str) -> Result<Self> {
        let mut sources = Self::default();
        for found in all {
            match found {
                Found::Parsed(file) => sources.files.push(file),
                Found::Table(table) => sources.tables.push(table),
                Found::Empty | Found::Unknown => sources.skipped += 1,
            }
        }
        if sources.files.is_empty() && sources.tables.is_empty() {
            return Err(malformed(first, "there is nothing to import in it".into()));
        }
        Ok(sources)
    }
}

/// Lists files in order, each with whether it was named. A folder's hidden files and links to
/// other folders are passed over.
fn list(path: &Path, is_named: bool, files: &mut Vec<(PathBuf, bool)>) -> Result<()> {
    if !path.is_dir() || path == "-" {
        if is_named || path.is_file() {
            files.push((path.to_owned(), is_named));
        }
    } else if is_named || !path.is_symlink() {
        let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.map_err(Error::at(path))?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            list(&entry.path(), false, files)?;
        }
    }
    Ok(())
}

fn malformed(file: &str, fault: String) -> Error {
    Error::Malformed {
        file: file.to_owned(),
        fault,
    }
}

fn unknown(file: &str) -> Error {
    if file.to_ascii_lowercase().ends_with(".csv") {
        let fault =
            "there is no neo4j-admin header, such as id:ID,name,:LABEL or :START_ID,:END_ID,:TYPE";
        return malformed(file, fault.into());
    }
    let fault = "this is not STIX 2, MISP JSON, RDF, the output of `quipu extract` or CSV with \
                 neo4j-admin headers; `quipu ingest` reads reports";
    malformed(file, fault.into())
}

/// `path` is given if the file can be read a second time.
fn read<'a>(
    shown: &str,
    source: &str,
    path: Option<&Path>,
    mut input: impl Read + 'a,
) -> Result<Found> {
    let failed = |cause| Error::Io {
        file: shown.to_owned(),
        cause,
    };
    let mut magic = Vec::new();
    input
        .by_ref()
        .take(2)
        .read_to_end(&mut magic)
        .map_err(failed)?;
    let is_gzipped = magic == [0x1f, 0x8b];
    let input = io::Cursor::new(magic).chain(input);
    let mut input: Box<dyn Read + 'a> = if is_gzipped {
        Box::new(MultiGzDecoder::new(input))
    } else {
        Box::new(input)
    };
    let mut bytes = Vec::new();
    let mut read_to = |limit: u64, bytes: &mut Vec<u8>| {
        let outcome = input
            .by_ref()
            .take(limit - bytes.len() as u64)
            .read_to_end(bytes);
        outcome.map_err(|cause| match is_gzipped {
            true => malformed(
                shown,
                format!(
                    "the gzip stream breaks off after {} unpacked bytes: {cause}",
                    bytes.len()
                ),
            ),
            false => failed(cause),
        })
    };
    read_to(HEAD_BYTES, &mut bytes)?;
    let head = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    let Some(family) = family(&head, shown) else {
        let is_empty = head.trim().is_empty() && (bytes.len() as u64) < HEAD_BYTES;
        return Ok(if is_empty {
            Found::Empty
        } else {
            Found::Unknown
        });
    };
    if let Some(path) = path.filter(|_| family == Family::Csv && !is_gzipped) {
        return Ok(Found::Table(CsvFile::at(path, source, &head)?));
    }
    read_to(MAX_IMPORT_BYTES + 1, &mut bytes)?;
    if bytes.len() as u64 > MAX_IMPORT_BYTES {
        let fault = format!(
            "it holds more than {} GiB, the limit for one file",
            MAX_IMPORT_BYTES >> 30
        );
        return Err(malformed(shown, fault));
    }
    if family == Family::Csv {
        return Ok(Found::Table(CsvFile::holding(
            &bytes, shown, source, &head,
        )?));
    }
    let (content, sha256) = rayon::join(
        || parse(family, &bytes),
        || literal::hex(&Sha256::digest(&bytes)),
    );
    Ok(match content.map_err(|fault| malformed(shown, fault))? {
        Some(content) => Found::Parsed(Parsed {
            source: source.to_owned(),
            sha256,
            content,
        }),
        None => Found::Unknown,
    })
}

/// The content decides. The name only chooses whose error a file of no format gets.
fn family(head: &str, name: &str) -> Option<Family> {
    let name = name.to_ascii_lowercase();
    let is_named = |endings: &[&str]| {
        endings
            .iter()
            .any(|end| name.trim_end_matches(".gz").ends_with(end))
    };
    // A title above the header of a table may start with anything.
    if is_named(&[".csv", ".tsv"]) && !head.starts_with("{\"") && has_header(head) {
        return Some(Family::Csv);
    }
    let mut start = head.trim_start();
    while start.starts_with('#') {
        start = start
            .split_once('\n')
            .map_or("", |(_, rest)| rest.trim_start());
    }
    let word = start
        .split(|c: char| c.is_whitespace() || c == '>')
        .next()
        .unwrap_or_default();
    let after = start.get(1..).unwrap_or_default().trim_start();
    let is_keyword = ["@prefix", "@base", "prefix", "base"]
        .iter()
        .any(|keyword| word.eq_ignore_ascii_case(keyword));
    Some(match start.chars().next()? {
        '{' => Family::Json,
        '[' if after.starts_with('{') || after.trim_end() == "]" => Family::Json,
        '<' if after.starts_with(['?', '!']) || !start[word.len()..].starts_with('>') => head
            .contains("22-rdf-syntax-ns#")
            .then_some(Family::Rdf(Syntax::Xml))?,
        '<' if word.contains([':', '#']) => Family::Rdf(Syntax::Turtle),
        _ if is_keyword && start.contains('<')
            || word.starts_with("_:")
            || is_named(&[".ttl", ".nt"]) =>
        {
            Family::Rdf(Syntax::Turtle)
        }
        _ if has_header(head) => Family::Csv,
        _ => return None,
    })
}

/// Whether one of the first lines has a heading that only `neo4j-admin` uses.
fn has_header(head: &str) -> bool {
    const MAX_TITLE_LINES: usize = 50;
    let lines = head.lines().take(MAX_TITLE_LINES);
    let mut headings = lines.flat_map(|line| line.split([',', ';', '\t', '|', '\r', '(', '{']));
    headings.any(|heading| {
        let role = heading
            .trim_end_matches([' ', '"'])
            .rsplit_once(':')
            .map_or("", |(_, role)| role.trim());
        ["ID", "START_ID", "LABEL"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(role))
    })
}

fn parse(family: Family, bytes: &[u8]) -> Result<Option<Content>, String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let line = json::line_at(&*text, text.find('\u{fffd}').unwrap_or_default());
        return Err(format!(
            "the text is not {} at line {line}",
            encoding.name()
        ));
    }
    if let Family::Rdf(syntax) = family {
        return Ok(Some(Content::Rdf(Triples::parse(&text, syntax)?)));
    }
    let Some(shape) = json::shape(&text)? else {
        return Ok(None);
    };
    Ok(Some(match shape {
        Shape::Bundle => {
            let joined = json::documents(&text)?
                .into_iter()
                .reduce(|mut all: Bundle, next| {
                    all.objects.extend(next.objects);
                    all.object_marking_refs.extend(next.object_marking_refs);
                    all
                });
            Content::Stix(joined.unwrap_or_default())
        }
        Shape::StixObjects => Content::Stix(Bundle {
            objects: json::documents(&text)?,
            ..Bundle::default()
        }),
        Shape::Galaxy => Content::Galaxies(json::documents(&text)?),
        Shape::Event => Content::Events(
            json::documents(&text)?
                .into_iter()
                .flat_map(|Events(events)| events)
                .collect(),
        ),
        Shape::Extraction => Content::Reports(json::documents(&text)?),
    }))
}
