//! Takes the members out of a zip or tar archive, in memory and within an allowance.

use std::io::{self, BufReader, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use zip::ZipArchive;
use zip::result::ZipError;

use super::contents::{Stream, read_whole, stream_failure};
use crate::Cause;
use crate::failure::contain;
use crate::limits::{ARCHIVE_GROWTH, ARCHIVE_MEMBERS, SOURCE_BYTES};

const TAR_BLOCK: u64 = 512;
/// The bytes of long names and attributes that may come before a member of a tar archive.
const TAR_HEADER_BYTES: u64 = 1 << 20;

pub(super) trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

/// What an archive may still unpack to, together with those in it. Clones count together.
#[derive(Clone)]
pub(super) struct Allowance(Arc<Counts>);

struct Counts {
    most_bytes: usize,
    bytes: AtomicUsize,
    members: AtomicUsize,
}

impl Allowance {
    pub fn for_archive_of(size: u64) -> Self {
        let grown = size.saturating_mul(ARCHIVE_GROWTH as u64);
        let grown = usize::try_from(grown).unwrap_or(usize::MAX);
        Self(Arc::new(Counts {
            most_bytes: grown.saturating_add(SOURCE_BYTES),
            bytes: AtomicUsize::new(0),
            members: AtomicUsize::new(0),
        }))
    }

    /// `stream`, failing once the allowance is spent.
    pub fn meter<R: Read>(&self, stream: R) -> impl Read + use<R> {
        Metered(stream, self.clone())
    }

    pub fn is_spent(&self) -> bool {
        self.check(0, 0).is_err()
    }

    /// Fails if there is no room for so much more.
    fn check(&self, members: usize, bytes: usize) -> Result<(), Cause> {
        let members = self.0.members.load(Relaxed) + members;
        Cause::check(members, ARCHIVE_MEMBERS, "members")?;
        let bytes = self.0.bytes.load(Relaxed).saturating_add(bytes);
        Cause::check(bytes, self.0.most_bytes, "unpacked bytes")
    }

    fn spend(&self, members: usize, bytes: usize) -> Result<(), Cause> {
        self.0.members.fetch_add(members, Relaxed);
        self.0.bytes.fetch_add(bytes, Relaxed);
        self.check(0, 0)
    }
}

struct Metered<R>(R, Allowance);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.spend(0, count).map_err(io::Error::other)?;
        Ok(count)
    }
}

/// A file in an archive.
pub(super) struct Member {
    /// Its path, which never leads out of the archive.
    pub name: String,
    pub bytes: Result<Vec<u8>, Cause>,
}

pub(super) enum Archive {
    Zip {
        zip: ZipArchive<BufReader<Box<dyn Seekable>>>,
        next: usize,
    },
    Tar {
        stream: Stream,
        /// The bytes before the next header.
        unread: u64,
    },
}

impl Archive {
    /// Opens a zip archive, unless its own table puts it past the allowance.
    pub fn zip(file: Box<dyn Seekable>, allowance: &Allowance) -> Result<Self, Cause> {
        let zip = contain(|| ZipArchive::new(BufReader::new(file)).map_err(zip_failure))?;
        let sizes = (0..zip.len()).filter_map(|index| Some(zip.by_index_data(index).ok()?.size()));
        // A member past the limit fails alone, and is never unpacked.
        let bytes: u64 = sizes.filter(|&size| size <= SOURCE_BYTES as u64).sum();
        allowance.check(zip.len(), bytes.try_into().unwrap_or(usize::MAX))?;
        Ok(Self::Zip { zip, next: 0 })
    }

    pub fn tar(stream: Stream) -> Self {
        Self::Tar { stream, unread: 0 }
    }

    /// Whether a zip archive holds the parts of one document, as a DOCX does.
    pub fn is_office_document(file: &mut impl Seekable) -> bool {
        let zip = contain(|| ZipArchive::new(BufReader::new(file)).map_err(zip_failure));
        zip.is_ok_and(|zip| {
            ["[Content_Types].xml", "mimetype"]
                .iter()
                .any(|name| zip.index_for_name(name).is_some())
        })
    }

    /// The next file that is not hidden. After an error, no more can be had.
    pub fn next_member(&mut self, allowance: &Allowance) -> Result<Option<Member>, Cause> {
        contain(|| match self {
            Self::Zip { zip, next } => next_in_zip(zip, next, allowance),
            Self::Tar { stream, unread } => next_in_tar(stream, unread, allowance),
        })
    }
}

fn next_in_zip(
    zip: &mut ZipArchive<impl Read + Seek>,
    next: &mut usize,
    allowance: &Allowance,
) -> Result<Option<Member>, Cause> {
    while *next < zip.len() {
        allowance.spend(1, 0)?;
        let index = *next;
        *next += 1;
        let entry = zip.by_index_data(index).map_err(zip_failure)?;
        let name = entry.name().map_err(zip_failure)?;
        let Some(name) = visible_name(&name).filter(|_| entry.is_file()) else {
            continue;
        };
        let bytes = if entry.encrypted() {
            Err(Cause::Locked)
        } else {
            let size = entry.size();
            let file = zip.by_index(index).map_err(zip_failure);
            file.and_then(|file| read_whole(allowance.meter(file), size))
        };
        allowance.check(0, 0)?;
        return Ok(Some(Member { name, bytes }));
    }
    if zip.has_duplicate_names() {
        return Err(Cause::damaged(
            "it has members of one name, and only the last of those was read",
        ));
    }
    Ok(None)
}

/// The tar crate's entries borrow their archive, so it is given each header as a new one.
fn next_in_tar(
    stream: &mut Stream,
    unread: &mut u64,
    allowance: &Allowance,
) -> Result<Option<Member>, Cause> {
    loop {
        let skipped = io::copy(&mut stream.take(*unread), &mut io::sink());
        if skipped.map_err(stream_failure)? < *unread {
            return Err(Cause::damaged("it is cut short"));
        }
        let mut archive = tar::Archive::new(stream.take(TAR_HEADER_BYTES));
        let entry = archive.entries().map_err(stream_failure)?.next();
        let Some(entry) = entry.transpose().map_err(stream_failure)? else {
            // A checksum, if there is one, comes last.
            io::copy(stream, &mut io::sink()).map_err(stream_failure)?;
            return Ok(None);
        };
        allowance.spend(1, 0)?;
        let size = entry.size();
        *unread = size.checked_next_multiple_of(TAR_BLOCK).unwrap_or(size);
        let name = visible_name(&String::from_utf8_lossy(&entry.path_bytes()));
        let Some(name) = name.filter(|_| entry.header().entry_type().is_file()) else {
            continue;
        };
        let bytes = read_whole(stream.take(size), size);
        if size <= SOURCE_BYTES as u64 {
            *unread -= size;
            match bytes {
                Ok(ref bytes) if bytes.len() as u64 == size => {}
                Ok(_) => return Err(Cause::Damaged(format!("it is cut short, in {name}"))),
                Err(cause) => return Err(cause),
            }
        }
        return Ok(Some(Member { name, bytes }));
    }
}

pub(super) fn is_tar(head: &[u8]) -> bool {
    head.get(257..263)
        .is_some_and(|magic| magic.starts_with(b"ustar") && head[..257].contains(&0))
}

/// A member's path without `.` and `..`, unless it is hidden or is what a desktop leaves behind.
fn visible_name(path: &str) -> Option<String> {
    let parts = path.split(['/', '\\']);
    let parts: Vec<_> = parts
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect();
    let is_hidden = |part: &&str| {
        part.starts_with('.')
            || part.starts_with("~$")
            || matches!(*part, "__MACOSX" | "Thumbs.db" | "desktop.ini")
    };
    (!parts.is_empty() && !parts.iter().any(is_hidden)).then(|| parts.join("/"))
}

pub(super) fn zip_failure(error: ZipError) -> Cause {
    match error {
        ZipError::Io(error) => stream_failure(error),
        ZipError::CompressionMethodNotSupported(_) => {
            Cause::Unsupported("packed by a method other than deflate")
        }
        error => Cause::damaged(error),
    }
}
