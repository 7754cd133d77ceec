//! Hands CSV files to the store's bulk import, or reads them through it as a source.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use quipu_engine::{CsvOptions, Database, Direction, Imported, Value};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{SENTENCE, SPACE, Unmark, unspell};
use crate::access::Access;
use crate::exchange::draft::Draft;
use crate::exchange::error::{Error, Result};
use crate::exchange::{literal, store};
use crate::{ImportedEntity, ImportedFact, Ontology};

pub struct CsvFile {
    /// What errors call it.
    shown: PathBuf,
    source: String,
    /// Its content, if that had to be unpacked or unmarked.
    copy: Option<NamedTempFile>,
    /// Whether `quipu export` wrote it.
    pub is_export: bool,
    /// Whether it is from a graph with evidence.
    pub had_evidence: bool,
}

impl CsvFile {
    /// `head` is how the file starts.
    pub fn at(path: &Path, source: &str, head: &str) -> Result<Self> {
        let file = Self::new(path, source, head);
        if !file.is_export {
            return Ok(file);
        }
        let copied = File::open(path)
            .and_then(|input| file.copied(BufReader::with_capacity(1 << 16, input)));
        copied.map_err(Error::at(path))
    }

    pub fn holding(bytes: &[u8], shown: &str, source: &str, head: &str) -> Result<Self> {
        let shown = Path::new(shown);
        Self::new(shown, source, head)
            .copied(bytes)
            .map_err(Error::at(shown))
    }

    fn new(shown: &Path, source: &str, head: &str) -> Self {
        let header = head.lines().next().unwrap_or_default();
        let is_export = header.contains(&format!("ID{SPACE}"));
        Self {
            shown: shown.to_owned(),
            source: source.to_owned(),
            copy: None,
            is_export,
            had_evidence: is_export && header.contains(SENTENCE),
        }
    }

    fn copied(self, mut input: impl BufRead) -> io::Result<Self> {
        let mut copy = NamedTempFile::new()?;
        let mut out = BufWriter::with_capacity(1 << 16, &mut copy);
        let (mut unmark, mut line) = (Unmark::new(), Vec::new());
        while self.is_export && input.read_until(b'\n', &mut line)? > 0 {
            line.retain(|byte| unmark.keeps(*byte));
            match std::str::from_utf8(&line) {
                Ok(text) if !text.is_ascii() => out.write_all(unspell(text).as_bytes())?,
                _ => out.write_all(&line)?,
            }
            line.clear();
        }
        io::copy(&mut input, &mut out)?;
        out.flush()?;
        drop(out);
        Ok(Self {
            copy: Some(copy),
            ..self
        })
    }

    fn path(&self) -> &Path {
        self.copy.as_ref().map_or(&self.shown, NamedTempFile::path)
    }
}

/// Loads files in bulk, as one commit.
pub fn load(database: &Database, files: &[&CsvFile], options: &CsvOptions) -> Result<Imported> {
    let paths: Vec<_> = files.iter().map(|file| file.path()).collect();
    database.import_csv(&paths, options).map_err(|mut error| {
        if let quipu_engine::Error::BadRow { path, .. } = &mut error
            && let Some(file) = files.iter().find(|file| file.path() == path)
        {
            path.clone_from(&file.shown);
        }
        error.into()
    })
}

/// Reads files as sources. Each export numbers its nodes anew, so each folder of them is one.
pub fn drafts<'a>(
    files: &[&CsvFile],
    options: &CsvOptions,
    ontology: Option<&'a Ontology>,
) -> Result<Vec<Draft<'a>>> {
    let folder = |file: &CsvFile| {
        Path::new(&file.source)
            .parent()
            .filter(|_| file.is_export)
            .map(Path::to_owned)
    };
    let mut files = files.to_vec();
    files.sort_by_key(|file| (folder(file), &file.source));
    let sets = files.chunk_by(|a, b| folder(a) == folder(b));
    sets.map(|set| {
        let mut hasher = Sha256::new();
        for file in set {
            hasher.update(std::fs::read(file.path()).map_err(Error::at(&file.shown))?);
        }
        let mut header = store::header(&set[0].source, &literal::hex(&hasher.finalize()));
        header.format = "CSV".into();
        if let Some(name) = folder(set[0]).as_deref().and_then(Path::file_name) {
            header.name = name.to_string_lossy().into_owned();
        }
        let scratch = Database::in_memory(None)?;
        load(&scratch, set, options)?;
        let mut draft = Draft::new(ontology, header);
        read_graph(&*scratch.snapshot()?, &mut draft)?;
        if set[0].is_export {
            draft.keep_own_aliases();
        }
        Ok(draft)
    })
    .collect()
}

fn read_graph(graph: &quipu_engine::Graph, draft: &mut Draft) -> Result<()> {
    let catalog = graph.catalog();
    let mut entities = Vec::new();
    for node in 0..graph.node_bound() {
        let labels: Vec<_> = graph
            .labels(node)?
            .into_iter()
            .map(|label| catalog.label_name(label))
            .collect();
        let mut entity = ImportedEntity {
            label: labels.join(";"),
            ..Default::default()
        };
        for (name, value) in graph.by_name(graph.node_properties(node)?) {
            Draft::describe_entity(&mut entity, &name, value);
        }
        entities.push(draft.add(entity));
    }
    for edge_type in catalog.types() {
        let (verb, csr) = (
            catalog.type_name(edge_type),
            graph.adjacency(edge_type, Direction::Out).csr()?,
        );
        for (source, slots) in csr.rows(csr.span()) {
            for slot in slots {
                let mut fact = ImportedFact::default();
                for (key, value) in graph.edge_properties(csr.edge(slot))? {
                    let value: Value = value.into_owned();
                    draft.describe_fact(&mut fact, catalog.key_name(key), value);
                }
                let ends = entities[source as usize].zip(entities[csr.targets()[slot] as usize]);
                if !ends.is_some_and(|(from, to)| draft.state(from, verb, to, fact)) {
                    draft.leave_out(format!("relationship ({verb})"));
                }
            }
        }
    }
    Ok(())
}
