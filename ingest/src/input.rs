//! The places that reports come from, and finding those under paths.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::read::decode;
use crate::{Failure, web};

/// The word that stands for ATT&CK among the sources of a watch.
pub const ATTACK_SOURCE: &str = "attack";

/// Somewhere that reports come from.
pub enum Input {
    /// A file: one report, JSON Lines, an archive or a saved feed.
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
    /// A page, a file or a feed on the web.
    Url(String),
    /// A path that could not be listed. It fails in its turn.
    Unreadable(Failure),
}

impl Input {
    /// The name that this input's reports are recorded under.
    pub fn source(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Url(url) => web::shown(url),
            Self::Bytes { source, .. }
            | Self::JsonLines { source, .. }
            | Self::Unreadable(Failure { source, .. }) => source.clone(),
        }
    }
}

/// Lists the files at and under `paths`, each folder in order of name. A URL stands for
/// itself, and `-` for standard input.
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
        if let Some(url) = path.to_str().filter(|text| named && web::is_url(text)) {
            inputs.push(Input::Url(url.to_owned()));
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

/// Reads a file that lists sources, one a line. A `#` at the start of a line or after a space opens
/// a comment, and a path is relative to the file.
pub fn read_source_list(file: &Path) -> io::Result<Vec<PathBuf>> {
    let bytes = fs::read(file)?;
    let folder = file.parent().unwrap_or(Path::new(""));
    let source = |line: &str| {
        let line = format!(" {line}").replace("\t#", " #");
        let source = line.split(" #").next()?.trim().trim_matches('"');
        match source {
            "" => None,
            _ if source == ATTACK_SOURCE || web::is_url(source) => Some(source.into()),
            _ => Some(folder.join(source)),
        }
    };
    Ok(decode(&bytes, None).lines().filter_map(source).collect())
}
