//! Finds the sources under paths, and reads them as a stream of documents' bytes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::limits::SOURCE_BYTES;
use crate::read::{BYTE_ORDER_MARK, has_extension};
use crate::{Cause, Failure};

/// Somewhere that reports come from.
pub enum Input {
    /// A file: one report, or one a line if its name ends in `.jsonl` or `.ndjson`.
    File(PathBuf),
    /// What such a file would hold.
    Bytes {
        /// The name to record. Its extension hints at the format.
        source: String,
        /// The content.
        bytes: Vec<u8>,
    },
    /// A stream of JSON objects, one a line, each with a report in its `text`.
    JsonLines {
        /// The name to record, to which each line's number is added.
        source: String,
        /// The stream, in UTF-8.
        reader: Box<dyn Read + Send>,
    },
    /// A path that could not be listed. It fails in its turn.
    Unreadable(Failure),
}

impl Input {
    /// The name that this input's reports are recorded under.
    pub fn source(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Bytes { source, .. }
            | Self::JsonLines { source, .. }
            | Self::Unreadable(Failure { source, .. }) => source.clone(),
        }
    }
}

/// Lists the files at and under `paths`, each folder in order of name; `-` is standard input.
///
/// Hidden entries of a folder are left out. Links are followed, and no folder is entered twice.
pub fn list_inputs(paths: &[impl AsRef<Path>]) -> Vec<Input> {
    let mut inputs = Vec::new();
    let mut entered = HashSet::new();
    let mut pending: Vec<_> = paths
        .iter()
        .rev()
        .map(|path| (path.as_ref().to_owned(), true))
        .collect();
    while let Some((path, named)) = pending.pop() {
        if named && path == Path::new("-") {
            inputs.push(Input::JsonLines {
                source: "stdin".into(),
                reader: Box::new(io::stdin()),
            });
            continue;
        }
        let visited = fs::metadata(&path).and_then(|metadata| {
            if metadata.is_dir() {
                if entered.insert(path.canonicalize()?) {
                    pending.extend(
                        entries(&path)?
                            .into_iter()
                            .rev()
                            .map(|entry| (entry, false)),
                    );
                }
            } else if named || metadata.is_file() {
                // A pipe or a device is read only on request, since it may never end.
                inputs.push(Input::File(path.clone()));
            }
            Ok(())
        });
        if let Err(error) = visited {
            let source = path.display().to_string();
            inputs.push(Input::Unreadable(Failure {
                source,
                cause: error.into(),
            }));
        }
    }
    inputs
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            entries.push(entry.path());
        }
    }
    entries.sort();
    Ok(entries)
}

/// One document, not yet parsed.
pub(crate) struct Raw {
    pub source: String,
    pub bytes: Result<Vec<u8>, Cause>,
    pub is_json_line: bool,
}

/// The documents of some inputs, read one at a time.
pub(crate) struct RawDocuments {
    inputs: std::vec::IntoIter<Input>,
    lines: Option<Lines>,
}

struct Lines {
    source: String,
    reader: BufReader<Box<dyn Read + Send>>,
    number: usize,
}

impl RawDocuments {
    pub fn new(inputs: Vec<Input>) -> Self {
        Self {
            inputs: inputs.into_iter(),
            lines: None,
        }
    }

    /// Whether the next document may have to wait for whoever writes the stream.
    pub fn may_block(&self) -> bool {
        self.lines
            .as_ref()
            .is_some_and(|lines| lines.reader.buffer().trim_ascii().is_empty())
    }

    /// Gives an input's document, or none if it is a stream of them.
    fn open(&mut self, input: Input) -> Result<Option<Vec<u8>>, Cause> {
        let source = input.source();
        let has_lines = has_extension(&source, &["jsonl", "ndjson"]);
        let reader: Box<dyn Read + Send> = match input {
            Input::Unreadable(failure) => return Err(failure.cause),
            Input::JsonLines { reader, .. } => reader,
            Input::File(path) if has_lines => Box::new(File::open(path)?),
            Input::Bytes { bytes, .. } if has_lines => Box::new(io::Cursor::new(bytes)),
            Input::File(path) => return read_file(&path).map(Some),
            Input::Bytes { bytes, .. } => return within_limit(bytes).map(Some),
        };
        self.lines = Some(Lines {
            source,
            reader: BufReader::with_capacity(1 << 20, reader),
            number: 0,
        });
        Ok(None)
    }
}

impl Iterator for RawDocuments {
    type Item = Raw;

    fn next(&mut self) -> Option<Raw> {
        loop {
            if let Some(lines) = &mut self.lines {
                let line = lines.read().transpose();
                let source = format!("{}:{}", lines.source, lines.number);
                if matches!(line, None | Some(Err(Cause::Io(_) | Cause::Unsupported(_)))) {
                    self.lines = None;
                }
                if let Some(bytes) = line {
                    return Some(Raw {
                        source,
                        bytes,
                        is_json_line: true,
                    });
                }
            }
            let input = self.inputs.next()?;
            let source = input.source();
            if let Some(bytes) = self.open(input).transpose() {
                return Some(Raw {
                    source,
                    bytes,
                    is_json_line: false,
                });
            }
        }
    }
}

impl Lines {
    /// Reads the next line that is not blank, without its ending.
    fn read(&mut self) -> Result<Option<Vec<u8>>, Cause> {
        loop {
            let mut line = Vec::new();
            self.number += 1;
            self.reader
                .by_ref()
                .take(SOURCE_BYTES as u64 + 1)
                .read_until(b'\n', &mut line)?;
            if line.is_empty() {
                return Ok(None);
            }
            if self.number == 1 && matches!(line[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
                return Err(Cause::Unsupported("JSON Lines in UTF-16, not UTF-8"));
            }
            if line.len() > SOURCE_BYTES && !line.ends_with(b"\n") {
                self.reader.skip_until(b'\n')?;
            }
            let line = within_limit(line)?;
            let line = line
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(&line)
                .trim_ascii();
            if !line.is_empty() {
                return Ok(Some(line.to_vec()));
            }
        }
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>, Cause> {
    let file = File::open(path)?;
    let length = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    Cause::check(length, SOURCE_BYTES, "bytes")?;
    let mut bytes = Vec::with_capacity(length);
    file.take(SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    within_limit(bytes)
}

fn within_limit(bytes: Vec<u8>) -> Result<Vec<u8>, Cause> {
    Cause::check(bytes.len(), SOURCE_BYTES, "bytes").map(|()| bytes)
}
