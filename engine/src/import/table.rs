//! Parses a file's rows in parallel, and gathers those of all files into columns.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::cell::{CellType, integer};
use super::header::{Header, Heading, Role};
use super::ids::{IdMap, id_key};
use super::records::{Field, Records};
use crate::segment::Owner;
use crate::segment::builder::ColumnBuilder;
use crate::transaction::{MAX_POSITIONS, too_many};
use crate::{Error, Graph, Node, Result, Value, ValueRef};

/// How much text one task parses.
const CHUNK_BYTES: usize = 1 << 19;
/// Separates the items of a list, and a node's labels.
pub(super) const LIST_SEPARATOR: char = ';';

/// Distinct texts, numbered in the order in which they appear.
#[derive(Default)]
pub(super) struct Groups {
    pub names: Vec<String>,
    numbers: FxHashMap<String, u32>,
    latest: usize,
}

impl Groups {
    #[inline]
    fn number(&mut self, name: &str) -> u32 {
        // Rows tend to come in runs.
        if self
            .names
            .get(self.latest)
            .is_none_or(|latest| latest != name)
        {
            self.latest = self
                .numbers
                .get(name)
                .map_or(self.names.len(), |number| *number as usize);
            if self.latest == self.names.len() {
                self.numbers.insert(name.to_owned(), self.latest as u32);
                self.names.push(name.to_owned());
            }
        }
        self.latest as u32
    }
}

/// The rows of all node files, or of all edge files. A column's positions are row numbers.
#[derive(Default)]
pub(super) struct Table {
    /// Label lists or types, as written.
    pub groups: Groups,
    /// The group of each row.
    pub row_groups: Vec<u32>,
    /// For edges, the start and end of each row.
    pub ends: Vec<[Node; 2]>,
    /// For nodes, by id space.
    pub ids: BTreeMap<String, ColumnBuilder>,
    pub columns: BTreeMap<String, ColumnBuilder>,
    pub origins: Origins,
}

impl Table {
    /// How many rows each group has.
    pub fn group_sizes(&self) -> Vec<u32> {
        let mut sizes = vec![0; self.groups.names.len()];
        for run in self.row_groups.chunk_by(u32::eq) {
            sizes[run[0] as usize] += run.len() as u32;
        }
        sizes
    }
}

/// Where rows came from, for error messages.
#[derive(Default)]
pub(super) struct Origins {
    /// Each file, with its first row.
    files: Vec<(u32, PathBuf)>,
    /// (row, line), except for a row on the line after that of the row before.
    lines: Vec<(u32, u64)>,
}

impl Origins {
    pub fn blame(&self, row: u32, reason: String) -> Error {
        let file = self.files.iter().rfind(|(first, _)| *first <= row);
        let line = self
            .lines
            .iter()
            .rfind(|(first, _)| *first <= row)
            .map(|(first, line)| line + u64::from(row - first));
        Error::BadRow {
            path: file.map(|(_, path)| path.clone()).unwrap_or_default(),
            line: line.unwrap_or(0),
            reason,
        }
    }
}

/// What parsing any row of one file needs.
pub(super) struct Parser<'a> {
    pub path: &'a Path,
    pub header: &'a Header,
    pub integer_ids: bool,
    /// The nodes of this import, by id space.
    pub id_maps: &'a BTreeMap<String, IdMap>,
    /// The nodes that the database already has.
    pub graph: &'a Graph,
}

/// The rows that start within one stretch of a file. Rows and lines count from 0.
#[derive(Default)]
struct Chunk {
    start: usize,
    end: usize,
    line_count: u64,
    lines: Vec<(u32, u64)>,
    groups: Groups,
    row_groups: Vec<u32>,
    ends: Vec<[Node; 2]>,
    ids: ColumnBuilder,
    /// One for each heading.
    columns: Vec<ColumnBuilder>,
    failure: Option<(u64, String)>,
}

impl Parser<'_> {
    /// Appends the records from a place on.
    pub fn parse(&self, mut place: Records, table: &mut Table) -> Result<()> {
        table
            .origins
            .files
            .push((table.row_groups.len() as u32, self.path.to_owned()));
        let (origin, bytes) = (place, place.text.as_bytes());
        let mut starts = vec![place.offset];
        while let Some(from) = starts.last().map(|last| last + CHUNK_BYTES)
            && let Some(distance) = bytes
                .get(from..)
                .and_then(|rest| memchr::memchr(b'\n', rest))
        {
            starts.push(from + distance + 1);
        }
        let stretches: Vec<_> = starts
            .iter()
            .copied()
            .zip(starts[1..].iter().copied().chain([bytes.len()]))
            .collect();
        // A few at a time, so that their buffers are reused and a bad row is reported early.
        for batch in stretches.chunks(8 * rayon::current_num_threads()) {
            let parse = |(offset, end)| {
                self.parse_chunk(
                    Records {
                        offset,
                        line: 0,
                        ..origin
                    },
                    end,
                )
            };
            let chunks: Vec<_> = batch.par_iter().copied().map(parse).collect();
            for (mut chunk, (_, end)) in chunks.into_iter().zip(batch) {
                if chunk.start != place.offset {
                    // The line break that was taken for its start lies within quotes.
                    chunk = parse((place.offset, *end));
                }
                if let Some((line, reason)) = chunk.failure {
                    return Err(Error::BadRow {
                        path: self.path.to_owned(),
                        line: place.line + line,
                        reason,
                    });
                }
                self.append(&chunk, place.line, table)?;
                (place.offset, place.line) = (chunk.end, place.line + chunk.line_count);
            }
        }
        Ok(())
    }

    fn append(&self, chunk: &Chunk, first_line: u64, table: &mut Table) -> Result<()> {
        if table.row_groups.len() + chunk.row_groups.len()
            > (MAX_POSITIONS - self.graph.bound(self.header.owner)) as usize
        {
            return Err(too_many(self.header.owner));
        }
        let first_row = table.row_groups.len() as u32;
        table.origins.lines.extend(
            chunk
                .lines
                .iter()
                .map(|(row, line)| (first_row + row, first_line + line)),
        );
        let numbers: Vec<_> = chunk
            .groups
            .names
            .iter()
            .map(|name| table.groups.number(name))
            .collect();
        table.row_groups.extend(
            chunk
                .row_groups
                .iter()
                .map(|group| numbers[*group as usize]),
        );
        table.ends.extend_from_slice(&chunk.ends);
        for (heading, column) in self.header.headings.iter().zip(&chunk.columns) {
            if heading.role == Role::Id {
                table
                    .ids
                    .entry(heading.space.clone())
                    .or_default()
                    .append(&chunk.ids, first_row);
            }
            if !column.is_empty() {
                table
                    .columns
                    .entry(heading.name.clone())
                    .or_default()
                    .append(column, first_row);
            }
        }
        Ok(())
    }

    fn parse_chunk(&self, mut records: Records, end: usize) -> Chunk {
        let columns = self
            .header
            .headings
            .iter()
            .map(|_| ColumnBuilder::default())
            .collect();
        let mut chunk = Chunk {
            start: records.offset,
            columns,
            ..Chunk::default()
        };
        let id_maps = [0, 1].map(|side| {
            self.id_maps
                .get(&self.header.with_role(Role::End(side))?.space)
        });
        let (mut fields, mut labels, mut expected_line) = (Vec::new(), String::new(), None);
        while records.offset < end && chunk.failure.is_none() {
            let line = records.line;
            let mut outcome = records.read(&mut fields).map_err(str::to_owned);
            if outcome.is_ok() && !fields.iter().all(Field::is_blank) {
                if expected_line.replace(line + 1) != Some(line) {
                    chunk.lines.push((chunk.row_groups.len() as u32, line));
                }
                outcome = self.parse_row(&fields, id_maps, &mut labels, &mut chunk);
            }
            chunk.failure = outcome.err().map(|reason| (line, reason));
        }
        Chunk {
            end: records.offset,
            line_count: records.line,
            ..chunk
        }
    }

    #[inline]
    fn parse_row(
        &self,
        fields: &[Field],
        id_maps: [Option<&IdMap>; 2],
        labels: &mut String,
        chunk: &mut Chunk,
    ) -> Result<(), String> {
        let headings = &self.header.headings;
        if fields.len() != headings.len() {
            let needed = headings
                .iter()
                .rposition(|heading| heading.role != Role::Blank)
                .map_or(0, |last| last + 1);
            if fields.len() < needed || !fields[needed..].iter().all(Field::is_blank) {
                return Err(format!(
                    "the row has {} fields, and the header has {needed}",
                    fields.len()
                ));
            }
        }
        let row = chunk.row_groups.len() as u32;
        let (mut ends, mut edge_type) = ([0; 2], "");
        labels.clear();
        for ((heading, field), column) in headings.iter().zip(fields).zip(&mut chunk.columns) {
            let text = &*field.text;
            let not = |expected| {
                format!(
                    "{} in the column {:?} is not {expected}",
                    ValueRef::String(text),
                    heading.text
                )
            };
            match heading.role {
                Role::Ignore => {}
                Role::Id | Role::End(_) | Role::Type if field.is_blank() => {
                    return Err(format!("the column {:?} is empty", heading.text));
                }
                Role::Property {
                    cell: CellType::String,
                    list: false,
                } if field.quoted || !text.is_empty() => column.push(row, &text.into()),
                Role::Property { list: true, .. } if field.quoted && text.is_empty() => {
                    column.push(row, &Value::List(Vec::new()).as_ref())
                }
                _ if field.is_blank() => {}
                Role::Blank => {
                    return Err(format!(
                        "{} is in a column that has no heading",
                        ValueRef::String(text)
                    ));
                }
                Role::Property { cell, list: false } => {
                    column.push(row, &cell.parse(text).map_err(not)?)
                }
                Role::Property { cell, list: true } => {
                    let items = text
                        .split(LIST_SEPARATOR)
                        .map(|item| cell.parse(item).map(ValueRef::into_owned));
                    column.push(
                        row,
                        &ValueRef::Other(Box::new(Value::List(
                            items.collect::<Result<_, _>>().map_err(not)?,
                        ))),
                    );
                }
                Role::Id => {
                    let (id, stored) = self.id(heading, text).map_err(not)?;
                    chunk.ids.push(row, &id);
                    if !heading.name.is_empty() {
                        column.push(row, &stored);
                    }
                    labels.extend(heading.label.iter().flat_map(|label| [label, ";"]));
                }
                Role::End(side) => {
                    let (id, _) = self.id(heading, text).map_err(not)?;
                    ends[side] = match id_maps[side].and_then(|ids| ids.get(&id)) {
                        Some(node) => node,
                        None => self.stored_node(heading, &id, text.trim_ascii())?,
                    };
                }
                Role::Label => labels.extend([text, ";"]),
                Role::Type => edge_type = text.trim_ascii(),
            }
        }
        if self.header.owner == Owner::Edge {
            chunk.ends.push(ends);
        }
        chunk
            .row_groups
            .push(
                chunk
                    .groups
                    .number(if labels.is_empty() { edge_type } else { labels }),
            );
        Ok(())
    }

    /// An id as a key, and as a property.
    #[inline]
    fn id<'t>(
        &self,
        heading: &Heading,
        text: &'t str,
    ) -> Result<(ValueRef<'t>, ValueRef<'t>), &'static str> {
        let text = text.trim_ascii();
        if heading.integer_ids.unwrap_or(self.integer_ids) {
            integer(text).map(|id| (ValueRef::Int(id), ValueRef::Int(id)))
        } else {
            Ok((id_key(text), ValueRef::String(text)))
        }
    }

    /// Looks for an id that this import lacks among the nodes that the database has.
    #[cold]
    fn stored_node(&self, heading: &Heading, id: &ValueRef, text: &str) -> Result<Node, String> {
        let catalog = self.graph.catalog();
        let name = if heading.name.is_empty() {
            "id"
        } else {
            &heading.name
        };
        let label = catalog.label(&heading.space);
        let mut found = Vec::new();
        if let Some(key) = catalog
            .key(name)
            .filter(|_| label.is_some() || heading.space.is_empty())
        {
            for value in [&ValueRef::String(text)]
                .into_iter()
                .chain(id.as_int().map(|_| id))
            {
                found.extend(
                    self.graph
                        .find_nodes(label, key, value)
                        .map_err(|error| error.to_string())?,
                );
            }
        }
        match found[..] {
            [node] => Ok(node),
            [] => Err(format!(
                "no node has the id {id}, which is in the column {:?}",
                heading.text
            )),
            _ => Err(format!(
                "{} nodes in the database have the {name} {id}",
                found.len()
            )),
        }
    }
}
