//! Parses a file's rows, in parallel.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use super::cell::{CellType, DecimalMarks, integer};
use super::header::{Header, Heading, Role};
use super::ids::{Ends, IdMap, id_key};
use super::records::{Field, Records, UNCLOSED_QUOTE};
use super::table::{Groups, Table};
use super::text::Window;
use super::{CsvOptions, provenance_refusal};
use crate::segment::Owner;
use crate::segment::builder::ColumnBuilder;
use crate::transaction::{MAX_POSITIONS, too_many};
use crate::{Error, Graph, Node, Result, Value, ValueRef};

/// How much text one task parses.
const CHUNK_BYTES: usize = 1 << 18;
const CHUNKS_PER_THREAD: usize = 8;
/// Separates the items of a list, and a node's labels.
pub(super) const LIST_SEPARATOR: char = ';';

/// What rows are read against.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub options: &'a CsvOptions,
    /// The nodes of this import, by id space.
    pub id_maps: &'a BTreeMap<String, IdMap>,
    /// The nodes that the database already has.
    pub graph: &'a Graph,
}

/// A file whose header has been read.
pub(super) struct CsvFile<'a> {
    window: Window<'a>,
    header: Header,
    /// Where the rows start. It has no text, which the window owns.
    place: Records<'static>,
}

impl<'a> CsvFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let window = Window::open(
            path,
            CHUNK_BYTES * CHUNKS_PER_THREAD * rayon::current_num_threads(),
        )?;
        let bad_header = |(line, reason)| Error::BadRow {
            path: path.to_owned(),
            line,
            reason,
        };
        let (header, place) = Header::find(&window.text).map_err(bad_header)?;
        Ok(Self {
            place: place.within(""),
            window,
            header,
        })
    }

    pub fn owner(&self) -> Owner {
        self.header.owner
    }

    /// Appends the file's rows to a table.
    pub fn parse(self, context: Context, table: &mut Table) -> Result<()> {
        let Self {
            mut window,
            header,
            mut place,
        } = self;
        let marks = vec![DecimalMarks::default(); header.headings.len()];
        let mut parser = Parser {
            header: &header,
            context,
            marks,
        };
        table
            .origins
            .files
            .push((table.row_groups.len() as u32, window.path.to_owned()));
        loop {
            parser.parse_window(&window, &mut place, table)?;
            if window.is_last() {
                break;
            }
            window.advance(std::mem::take(&mut place.offset))?;
        }
        parser.marks.into_iter().find_map(DecimalMarks::unclear).map_or(Ok(()), |(row, cell)| {
 let reason = format!("in {cell:?} the mark may be for decimals or thousands: write the column with decimal points and no thousands separators");
 Err(table.origins.blame(row, reason))
})
    }
}

struct Parser<'a> {
    header: &'a Header,
    context: Context<'a>,
    /// One for each heading.
    marks: Vec<DecimalMarks>,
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
    ends: Ends,
    ids: ColumnBuilder,
    /// One for each heading.
    columns: Vec<(ColumnBuilder, DecimalMarks)>,
    /// Why the row at `end` cannot be read.
    failure: Option<String>,
}

impl Parser<'_> {
    /// Appends the whole records from a place on, and moves the place past them.
    fn parse_window(
        &mut self,
        window: &Window,
        place: &mut Records,
        table: &mut Table,
    ) -> Result<()> {
        let (origin, bytes) = (place.within(&window.text), window.text.as_bytes());
        let mut stretches = Vec::new();
        let mut start = origin.offset;
        while start < bytes.len() {
            let least = bytes.len().min(start + CHUNK_BYTES);
            let end = memchr::memchr(b'\n', &bytes[least..])
                .map_or(bytes.len(), |distance| least + distance + 1);
            stretches.push((start, end));
            start = end;
        }
        let parse = |parser: &Self, (offset, end)| {
            parser.parse_chunk(
                Records {
                    offset,
                    line: 0,
                    ..origin
                },
                end,
            )
        };
        let chunks: Vec<_> = stretches
            .par_iter()
            .with_max_len(1)
            .map(|stretch| parse(self, *stretch))
            .collect();
        for (mut chunk, (_, end)) in chunks.into_iter().zip(stretches) {
            if chunk.start != place.offset {
                // The line break that was taken for its start lies within quotes.
                chunk = parse(self, (place.offset, end));
            }
            let line = place.line + chunk.line_count;
            let unfinished = chunk
                .failure
                .take_if(|reason| reason == UNCLOSED_QUOTE && !window.is_last())
                .is_some();
            if let Some(reason) = chunk.failure {
                return Err(Error::BadRow {
                    path: window.path.to_owned(),
                    line,
                    reason,
                });
            }
            self.append(&chunk, place.line, table)?;
            (place.offset, place.line) = (chunk.end, line);
            if unfinished {
                break;
            }
        }
        Ok(())
    }

    fn append(&mut self, chunk: &Chunk, first_line: u64, table: &mut Table) -> Result<()> {
        if table.row_groups.len() + chunk.row_groups.len()
            > (MAX_POSITIONS - self.context.graph.bound(self.header.owner)) as usize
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
        table.ends.extend_from_slice(&chunk.ends.nodes);
        for ((heading, so_far), (column, marks)) in self
            .header
            .headings
            .iter()
            .zip(&mut self.marks)
            .zip(&chunk.columns)
        {
            so_far.extend(marks, first_row);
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
            .map(|_| Default::default())
            .collect();
        let mut chunk = Chunk {
            start: records.offset,
            columns,
            ..Chunk::default()
        };
        let id_maps = [0, 1].map(|side| {
            self.context
                .id_maps
                .get(&self.header.with_role(Role::End(side))?.space)
        });
        let (mut fields, mut labels, mut expected_line) = (Vec::new(), String::new(), None);
        while records.offset < end {
            let start = records;
            let mut outcome = records.read(&mut fields).map_err(str::to_owned);
            if outcome.is_ok() && !fields.iter().all(Field::is_blank) {
                if expected_line.replace(start.line + 1) != Some(start.line) {
                    chunk
                        .lines
                        .push((chunk.row_groups.len() as u32, start.line));
                }
                outcome = self.parse_row(&fields, id_maps, &mut labels, &mut chunk);
            }
            if let Err(reason) = outcome {
                (records, chunk.failure) = (start, Some(reason));
                break;
            }
        }
        chunk.ends.resolve(id_maps);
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
        let mut edge_type = "";
        if self.header.owner == Owner::Node && self.is_total(fields) {
            return Err("this looks like a row of totals: remove it, or give it a label".into());
        }
        if self.header.owner == Owner::Edge {
            chunk.ends.nodes.push([0; 2]);
        }
        labels.clear();
        for ((heading, field), (column, marks)) in
            headings.iter().zip(fields).zip(&mut chunk.columns)
        {
            let text = &*field.text;
            let not = |expected| {
                format!(
                    "{} in the column {:?} is not {expected}",
                    ValueRef::String(text),
                    heading.text
                )
            };
            if let Role::Property {
                cell: CellType::Float,
                list,
            } = heading.role
            {
                match list {
                    true => text
                        .split(LIST_SEPARATOR)
                        .for_each(|item| marks.note(row, item)),
                    false => marks.note(row, text),
                }
            }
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
                    if !id_maps[side].is_some_and(|ids| chunk.ends.look_up(row, side, ids, &id)) {
                        chunk.ends.nodes[row as usize][side] =
                            self.stored_node(heading, &id, text.trim_ascii())?;
                    }
                }
                Role::Label => labels.extend([text, ";"]),
                Role::Type => edge_type = text.trim_ascii(),
            }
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

    /// A spreadsheet's last row, which would otherwise become a node.
    #[inline]
    fn is_total(&self, fields: &[Field]) -> bool {
        fields[0].text.eq_ignore_ascii_case("total")
            && self
                .header
                .headings
                .iter()
                .zip(fields)
                .any(|(heading, field)| heading.role == Role::Label && field.is_blank())
    }

    /// An id as a key, and as a property.
    #[inline]
    fn id<'t>(
        &self,
        heading: &Heading,
        text: &'t str,
    ) -> Result<(ValueRef<'t>, ValueRef<'t>), &'static str> {
        let text = text.trim_ascii();
        if heading
            .integer_ids
            .unwrap_or(self.context.options.integer_ids)
        {
            integer(text).map(|id| (ValueRef::Int(id), ValueRef::Int(id)))
        } else {
            Ok((id_key(text), ValueRef::String(text)))
        }
    }

    /// Looks for an id that this import lacks among the nodes that the database has.
    #[cold]
    fn stored_node(&self, heading: &Heading, id: &ValueRef, text: &str) -> Result<Node, String> {
        let catalog = self.context.graph.catalog();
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
                    self.context
                        .graph
                        .find_nodes(label, key, value)
                        .map_err(|error| error.to_string())?,
                );
            }
        }
        match found[..] {
            [node] => match self.context.graph.check_not_provenance(node) {
                Err(Error::Provenance(label)) => Err(provenance_refusal(&label)),
                outcome => outcome.map(|()| node).map_err(|error| error.to_string()),
            },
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
