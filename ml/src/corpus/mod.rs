//! Labelled text for training and scoring.

mod formats;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

const EXTENSIONS: [&str; 3] = ["jsonl", "conll", "iob"];

/// Which part of a corpus to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// To learn from.
    Train,
    /// To choose settings on.
    Dev,
    /// To report on.
    Test,
}

impl Split {
    fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Dev => "dev",
            Self::Test => "test",
        }
    }

    fn file_in(self, folder: &Path) -> Option<PathBuf> {
        let mut files = EXTENSIONS
            .iter()
            .map(|kind| folder.join(self.name()).with_extension(kind));
        files.find(|file| file.is_file())
    }
}

/// A labelled name, by its bytes in the text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(crate) struct Entity {
    pub start: usize,
    pub end: usize,
    pub label: String,
}

/// A labelled link between two names, each given by its first byte.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MarkedLink {
    /// None, for a subject that the sentence only implies.
    pub from: Option<usize>,
    pub to: usize,
    pub kind: String,
    /// Whether finding it is neither right nor wrong.
    #[serde(default)]
    pub doubtful: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Example {
    /// The document that it came from. A document is never on both sides of a split.
    pub document: String,
    pub text: String,
    /// In text order.
    pub entities: Vec<Entity>,
    /// All that it states; none if nobody has looked.
    pub links: Option<Vec<MarkedLink>>,
}

/// Labelled sentences from one source.
#[derive(Clone, Debug)]
pub struct Corpus {
    /// The name of its folder or file.
    pub name: String,
    /// The labels that it marks wherever they occur. Only these are scored, and only of these
    /// does an unmarked word teach anything.
    pub labels: Vec<String>,
    pub(crate) examples: Vec<Example>,
}

#[derive(Deserialize)]
struct Notes {
    labels: Vec<String>,
}

impl Corpus {
    /// Reads a JSON Lines or CoNLL file, one split of a corpus folder, or that split of every
    /// corpus folder within a folder.
    pub fn read(path: &Path, split: Split) -> Result<Vec<Self>> {
        if !path.is_dir() {
            return Ok(vec![Self::read_file(path, path)?]);
        }
        let mut folders = vec![path.to_owned()];
        if split.file_in(path).is_none() {
            let entries = std::fs::read_dir(path).map_err(Error::io(path))?;
            let paths = entries.map(|entry| Ok(entry.map_err(Error::io(path))?.path()));
            folders = paths.collect::<Result<_>>()?;
            folders.sort();
        }
        let read = |folder: &PathBuf| Some(Self::read_file(&split.file_in(folder)?, folder));
        let corpora: Vec<_> = folders.iter().filter_map(read).collect::<Result<_>>()?;
        if corpora.is_empty() {
            let name = split.name();
            let problem = format!("no {name}.jsonl or {name}.conll here or in the folders within");
            return Err(fault(path.display(), problem));
        }
        Ok(corpora)
    }

    /// The train and dev parts of each corpus at `path`. One with no dev file gives up a fifth of
    /// its documents for that.
    pub(crate) fn read_for_training(path: &Path) -> Result<Vec<(Self, Self)>> {
        let pair = |mut train: Self| {
            let folders = [path.to_owned(), path.join(&train.name)];
            let own = folders
                .iter()
                .find(|folder| Split::Train.file_in(folder).is_some());
            let dev = match own.and_then(|folder| Some((Split::Dev.file_in(folder)?, folder))) {
                Some((file, folder)) => Self::read_file(&file, folder)?,
                None => train.split_off_documents(),
            };
            Ok((train, dev))
        };
        Self::read(path, Split::Train)?
            .into_iter()
            .map(pair)
            .collect()
    }

    pub(crate) fn texts(&self) -> Vec<&str> {
        self.examples
            .iter()
            .map(|example| example.text.as_str())
            .collect()
    }

    /// The kind of each link that it marks.
    pub(crate) fn link_kinds(&self) -> impl Iterator<Item = &String> {
        let links = self.examples.iter().flat_map(|example| &example.links);
        links.flatten().map(|link| &link.kind)
    }

    fn split_off_documents(&mut self) -> Self {
        let documents: BTreeSet<_> = self.examples.iter().map(|e| e.document.clone()).collect();
        let mut documents = Vec::from_iter(documents);
        documents.sort_by_cached_key(|name| Sha256::digest(name).to_vec());
        let held: BTreeSet<_> = documents[..(documents.len() + 2) / 5].iter().collect();
        let examples = self
            .examples
            .extract_if(.., |e| held.contains(&e.document))
            .collect();
        Self {
            name: self.name.clone(),
            labels: self.labels.clone(),
            examples,
        }
    }

    fn read_file(file: &Path, named_after: &Path) -> Result<Self> {
        let examples = formats::read(file)?;
        let notes = file.with_file_name("corpus.json");
        let labels = if notes.is_file() {
            crate::model::read_json::<Notes>(&notes)?.labels
        } else {
            Vec::from_iter(labels_in(&examples))
        };
        let path = named_after.canonicalize().map_err(Error::io(named_after))?;
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            name,
            labels,
            examples,
        })
    }
}

pub(crate) fn labels_in(examples: &[Example]) -> BTreeSet<String> {
    examples
        .iter()
        .flat_map(|e| &e.entities)
        .map(|entity| entity.label.clone())
        .collect()
}

fn fault(place: impl Display, problem: impl Display) -> Error {
    Error::Corpus {
        place: place.to_string(),
        problem: problem.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_file_is_split_by_document() {
        let folder = tempfile::tempdir().unwrap();
        let line = |n| {
            format!(
                r#"{{"doc": "d{}", "text": "line {n}", "entities": []}}"#,
                n % 10
            )
        };
        let path = folder.path().join("notes.jsonl");
        std::fs::write(&path, (0..100).map(line).collect::<Vec<_>>().join("\n")).unwrap();

        let (train, dev) = Corpus::read_for_training(&path).unwrap().remove(0);
        assert_eq!((train.examples.len(), dev.examples.len()), (80, 20));
        let in_dev =
            |example: &Example| dev.examples.iter().any(|e| e.document == example.document);
        assert!(!train.examples.iter().any(in_dev));
    }
}
