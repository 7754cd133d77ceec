//! Finds the documents in a source: itself, its lines, or the members of the archives in it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::read::MultiGzDecoder;

use super::archive::{Allowance, Archive, Seekable, is_tar};
use super::format::{GZIP, ZIP, decode, has_extension};
use super::json_lines::{Lines, describes_document, is_utf16};
use crate::Cause;
use crate::limits::{ARCHIVE_DEPTH, SOURCE_BYTES};

/// Enough of a file's start to hold any signature.
const HEAD_BYTES: u64 = 512;

pub(super) type Stream = Box<dyn Read + Send>;

/// One document, not yet parsed.
#[derive(Debug)]
pub struct Raw {
    /// Where it is, such as `a.pdf`, `a.zip/b.pdf` or `a.jsonl:7`.
    pub source: String,
    /// Its bytes, or why they cannot be had.
    pub bytes: Result<Vec<u8>, Cause>,
    /// Whether it is a line of JSON Lines.
    pub is_json_line: bool,
}

/// The documents of one source, read one at a time and in memory.
///
/// A zip, tar or gzip archive gives those of its members, and JSON Lines give one a line. The
/// content says which a source is, whatever its name.
pub struct Contents {
    /// What is being read, each within the one before it.
    open: Vec<Level>,
    allowance: Allowance,
    /// The place in the source, and its size unless it is a stream.
    position: Arc<AtomicU64>,
    size: Option<u64>,
}

struct Level {
    source: String,
    /// How many archives lie around its documents.
    depth: usize,
    has_members: bool,
    content: Content,
}

enum Content {
    Document(Result<Vec<u8>, Cause>),
    Lines(Lines),
    Archive(Archive),
}

impl Contents {
    /// The documents in a file, which are recorded under `source`.
    pub fn of_file(source: String, path: &Path) -> Self {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
        let (file, size) = match opened {
            Ok((metadata, file)) => (
                Ok(Box::new(file) as _),
                metadata.is_file().then_some(metadata.len()),
            ),
            Err(error) => (Err(error.into()), None),
        };
        Self::new(source, file, size)
    }

    /// The documents in what a file would hold.
    pub fn of_bytes(source: String, bytes: Vec<u8>) -> Self {
        let size = bytes.len() as u64;
        Self::new(source, Ok(Box::new(Cursor::new(bytes))), Some(size))
    }

    /// The lines of a stream of JSON Lines, of which nothing is read yet.
    pub fn of_json_lines(source: String, stream: Box<dyn Read + Send>) -> Self {
        let level = Level {
            source,
            depth: 0,
            has_members: false,
            content: Content::Lines(Lines::new(stream)),
        };
        Self {
            open: vec![level],
            allowance: Allowance::for_archive_of(0),
            position: Arc::default(),
            size: None,
        }
    }

    /// Whether this is an archive or JSON Lines, with documents still to come.
    pub fn is_collection(&self) -> bool {
        let first = self.open.first();
        first.is_some_and(|level| !matches!(level.content, Content::Document(_)))
    }

    /// How much of the source has been read, from 0 to 1. It stays 0 for a stream.
    pub fn share(&self) -> f64 {
        let share = |size: u64| self.position.load(Relaxed) as f64 / size.max(1) as f64;
        self.size.map_or(0.0, share).min(1.0)
    }

    /// Whether the next document may have to wait for whoever writes the stream.
    pub fn may_block(&self) -> bool {
        matches!(&self.open[..], [Level { content: Content::Lines(lines), .. }] if lines.may_block())
    }

    fn new(source: String, file: Result<Box<dyn Seekable>, Cause>, size: Option<u64>) -> Self {
        let mut contents = Self {
            open: Vec::new(),
            allowance: Allowance::for_archive_of(size.unwrap_or(SOURCE_BYTES as u64)),
            position: Arc::default(),
            size,
        };
        let file = file.map(|file| Box::new(Tracked(file, contents.position.clone())) as _);
        contents.enter(source, 0, file, size);
        contents
    }

    /// Makes `file` the next thing to be read. Its `size` is none if it is a pipe.
    fn enter(
        &mut self,
        source: String,
        mut depth: usize,
        file: Result<Box<dyn Seekable>, Cause>,
        size: Option<u64>,
    ) {
        let content = file.and_then(|mut file| {
            let head = head_of(&mut file)?;
            if head.starts_with(ZIP) && size.is_some() {
                self.open_zip(file, &mut depth)
            } else {
                self.open_stream(&source, head, file, size.unwrap_or(0), &mut depth)
            }
        });
        self.open.push(Level {
            source,
            depth,
            has_members: false,
            content: content.unwrap_or_else(|cause| Content::Document(Err(cause))),
        });
    }

    fn open_zip(&self, mut file: Box<dyn Seekable>, depth: &mut usize) -> Result<Content, Cause> {
        if Archive::is_office_document(&mut file) {
            file.rewind()?;
            return Ok(Content::Document(read_whole(file, 0)));
        }
        descend(depth)?;
        Ok(Content::Archive(Archive::zip(file, &self.allowance)?))
    }

    /// Opens the stream of which `head` has been read, and `rest` has not.
    fn open_stream(
        &self,
        source: &str,
        mut head: Vec<u8>,
        rest: Stream,
        size: u64,
        depth: &mut usize,
    ) -> Result<Content, Cause> {
        let whole = |head, rest| Box::new(Cursor::new(head).chain(rest)) as Stream;
        if head.starts_with(ZIP) {
            let bytes = read_whole(whole(head, rest), size)?;
            return self.open_zip(Box::new(Cursor::new(bytes)), depth);
        } else if head.starts_with(GZIP) {
            descend(depth)?;
            let plain = MultiGzDecoder::new(whole(head, rest));
            let mut plain: Stream = Box::new(self.allowance.meter(plain));
            return self.open_stream(source, head_of(&mut plain)?, plain, 0, depth);
        } else if is_tar(&head) {
            descend(depth)?;
            return Ok(Content::Archive(Archive::tar(whole(head, rest))));
        }

        let mut rest = BufReader::new(rest);
        let mut has_lines = has_extension(source, &["jsonl", "ndjson"]);
        let is_unsure = head.contains(&b'{') && !has_lines;
        if is_unsure && decode(&head, None).trim_start().starts_with('{') {
            let mut limited = rest.by_ref().take(SOURCE_BYTES as u64);
            let read = if is_utf16(&head) {
                limited.read_to_end(&mut head)
            } else {
                limited.read_until(b'\n', &mut head)
            };
            read.map_err(stream_failure)?;
            has_lines = describes_document(&head);
        }
        let stream = whole(head, Box::new(rest));
        Ok(if has_lines {
            Content::Lines(Lines::new(stream))
        } else {
            Content::Document(read_whole(stream, size))
        })
    }
}

impl Iterator for Contents {
    type Item = Raw;

    fn next(&mut self) -> Option<Raw> {
        loop {
            let mut level = self.open.pop()?;
            let bytes = match &mut level.content {
                Content::Document(bytes) => std::mem::replace(bytes, Err(Cause::Empty)),
                Content::Lines(lines) => {
                    let Some(bytes) = lines.read().transpose() else {
                        continue;
                    };
                    let source = format!("{}:{}", level.source, lines.number);
                    self.open.push(level);
                    return Some(Raw {
                        source,
                        bytes,
                        is_json_line: true,
                    });
                }
                Content::Archive(archive) => match archive.next_member(&self.allowance) {
                    Ok(None) if level.has_members => continue,
                    Ok(None) => Err(Cause::Empty),
                    Ok(Some(member)) => {
                        let source = format!("{}/{}", level.source, member.name);
                        let depth = level.depth;
                        level.has_members = true;
                        let size = member.bytes.as_ref().map_or(0, Vec::len) as u64;
                        let file = member.bytes.map(|bytes| Box::new(Cursor::new(bytes)) as _);
                        self.open.push(level);
                        self.enter(source, depth, file, Some(size));
                        continue;
                    }
                    Err(cause) => {
                        if self.allowance.is_spent() {
                            self.open.clear();
                        }
                        Err(cause)
                    }
                },
            };
            return Some(Raw {
                source: level.source,
                bytes,
                is_json_line: false,
            });
        }
    }
}

/// A file that tells how far it has been read.
struct Tracked(Box<dyn Seekable>, Arc<AtomicU64>);

impl Read for Tracked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

impl Seek for Tracked {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to).inspect(|&at| self.1.store(at, Relaxed))
    }
}

fn descend(depth: &mut usize) -> Result<(), Cause> {
    *depth += 1;
    Cause::check(*depth, ARCHIVE_DEPTH, "nested archives")
}

fn head_of(stream: &mut impl Read) -> Result<Vec<u8>, Cause> {
    read_whole(stream.take(HEAD_BYTES), HEAD_BYTES)
}

/// Reads all of a stream that is said to hold `size` bytes, unless it is past the limit.
pub(super) fn read_whole(stream: impl Read, size: u64) -> Result<Vec<u8>, Cause> {
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    Cause::check(size, SOURCE_BYTES, "bytes")?;
    let mut bytes = Vec::with_capacity(size);
    let mut limited = stream.take(SOURCE_BYTES as u64 + 1);
    limited.read_to_end(&mut bytes).map_err(stream_failure)?;
    Cause::check(bytes.len(), SOURCE_BYTES, "bytes").map(|()| bytes)
}

/// Tells a limit, and a decoder's complaint, from the operating system's failure.
pub(super) fn stream_failure(error: io::Error) -> Cause {
    match error.downcast::<Cause>() {
        Ok(cause) => cause,
        Err(error) if error.raw_os_error().is_none() => Cause::damaged(error),
        Err(error) => error.into(),
    }
}
