//! Bulk import of CSV files with `neo4j-admin` headers, straight into a new segment.

mod cell;
mod header;
mod ids;
mod parser;
mod records;
mod rows;
mod table;
mod text;

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use roaring::RoaringBitmap;

use self::ids::IdMap;
use self::parser::{Context, CsvFile, LIST_SEPARATOR};
pub use self::rows::read_csv;
use self::table::{Origins, Table};
use crate::catalog::Space;
use crate::database::manifest::Manifest;
use crate::database::writer::Writer;

use crate::graph::validate::{Culprit, Violation};
use crate::segment::blocks::BlockWriter;
use crate::segment::builder::ColumnBuilder;
use crate::segment::column::ColumnLayout;
use crate::segment::edges::EdgesLayout;
use crate::segment::packed::Packed;
use crate::segment::{Contents, Owned, Owner, SetLayout, SetName};
use crate::{Catalog, Database, Error, Graph, KeyId, Reading, Result, TypeId};

/// How [`Database::import_csv`] reads its files.
#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    /// Whether ids are integers rather than strings, as with `neo4j-admin --id-type=integer`.
    pub integer_ids: bool,
}

/// What an import added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Imported {
    /// How many nodes.
    pub nodes: u64,
    /// How many edges.
    pub edges: u64,
}

impl Database {
    /// Adds the nodes and edges of CSV files, in any order, as one commit.
    ///
    /// An edge may also join a node that the database has, by its `id` property. A row that cannot
    /// be read, that breaks the schema or a constraint, or that would write provenance, gives
    /// [`Error::BadRow`] and nothing stays.
    pub fn import_csv(&self, files: &[impl AsRef<Path>], options: &CsvOptions) -> Result<Imported> {
        let mut writer = Writer::begin(self, &|| false)?;
        writer.make_room_for_segment()?;
        let [nodes, edges] = writer.view.graph.next_ids();
        let files: Vec<_> = files.iter().map(AsRef::as_ref).collect();
        writer.replace_manifest(|graph, out| {
            let (manifest, sources) = import(graph, &files, options, out)?;
            check(
                graph,
                &manifest.graph(self.directory(), &graph.segments)?,
                &sources,
            )?;
            Ok(manifest)
        })?;
        let [next_node, next_edge] = writer.view.graph.next_ids();
        Ok(Imported {
            nodes: next_node - nodes,
            edges: next_edge - edges,
        })
    }
}

/// Checks the graph that an import would leave, and blames a row for the first fault.
fn check(before: &Graph, after: &Graph, [nodes, edges]: &[Sources; 2]) -> Result<()> {
    for label in after.catalog().provenance_labels() {
        if let Some(node) = after
            .nodes_with(*label)?
            .range(before.node_bound()..)
            .next()
        {
            return Err(nodes.blame(node, provenance_refusal(after.catalog().label_name(*label))));
        }
    }
    after
        .check_rules()
        .map_err(|Violation { culprit, error }| match culprit {
            Culprit::Node(node) if node >= before.node_bound() => {
                nodes.blame(node, error.to_string())
            }
            Culprit::Edge(edge) if edge >= before.edge_bound() => {
                edges.blame(edge, error.to_string())
            }
            _ => error,
        })
}

fn provenance_refusal(label: &str) -> String {
    format!("{label} is provenance, which cannot be written from CSV")
}

/// The position that each row got, and where it came from.
struct Sources {
    positions: Vec<u32>,
    origins: Origins,
}

impl Sources {
    fn blame(&self, position: u32, reason: String) -> Error {
        let row = self.positions.iter().position(|other| *other == position);
        self.origins.blame(row.unwrap_or(0) as u32, reason)
    }
}

/// The segment being written.
struct Import<'a> {
    graph: &'a Graph,
    out: &'a BlockWriter,
    catalog: Catalog,
    contents: Contents,
}

/// Writes the files as a segment, and returns the manifest that stacks it on the graph.
fn import(
    graph: &Graph,
    files: &[&Path],
    options: &CsvOptions,
    out: BlockWriter,
) -> Result<(Manifest, [Sources; 2])> {
    let mut import = Import {
        graph,
        out: &out,
        catalog: Catalog::clone(graph.catalog()),
        contents: Contents::default(),
    };
    let sources = import.write(files, options)?;
    let Import {
        catalog,
        mut contents,
        ..
    } = import;
    let mut next_ids = graph.next_ids();
    for (owner, next_id) in Owner::BOTH.into_iter().zip(&mut next_ids) {
        let count = sources[owner as usize].positions.len() as u32;
        contents.owned[owner as usize] = Owned {
            first: graph.bound(owner),
            count,
            ids: Packed::counter(*next_id),
        };
        *next_id += u64::from(count);
    }
    let segment = contents.finish(out)?;
    Ok((
        Manifest::stacking(graph, graph.segments.len(), segment, next_ids, &catalog),
        sources,
    ))
}

impl Import<'_> {
    /// Reads the files and writes all their arrays. Returns the sources of the nodes and of the edges.
    fn write(&mut self, files: &[&Path], options: &CsvOptions) -> Result<[Sources; 2]> {
        let (graph, out) = (self.graph, self.out);
        let parse = |file: CsvFile, id_maps: &_, table: &mut _| {
            file.parse(
                Context {
                    options,
                    id_maps,
                    graph,
                },
                table,
            )
        };
        let (mut nodes, mut edge_files) = (Table::default(), Vec::new());
        for path in files {
            let file = CsvFile::open(path)?;
            match file.owner() {
                Owner::Node => parse(file, &BTreeMap::new(), &mut nodes)?,
                Owner::Edge => edge_files.push(file),
            }
        }
        let node_sources = self.place_nodes(&mut nodes)?;
        let id_maps = map_ids(nodes.ids, &node_sources)?;
        let node_columns = self.name_columns(nodes.columns);
        let is_indexed = |key| graph.catalog().is_indexed(key);
        let (node_columns, edge_sources) = rayon::join(
            || write_columns(out, node_columns, &node_sources, is_indexed),
            || {
                let mut edges = Table::default();
                for file in edge_files {
                    parse(file, &id_maps, &mut edges)?;
                }
                drop(id_maps);
                self.write_edges(edges)
            },
        );
        for mut layout in node_columns? {
            // The new values have not been compared with any that the database has.
            layout.distinct &= graph.node_column(KeyId(layout.key)).len_estimate() == 0;
            self.contents.columns[Owner::Node as usize].push(layout);
        }
        Ok([node_sources, edge_sources?])
    }

    /// Gives nodes with the same labels consecutive positions, and writes the labels.
    fn place_nodes(&mut self, table: &mut Table) -> Result<Sources> {
        let mut members: BTreeMap<u32, RoaringBitmap> = BTreeMap::new();
        let mut next = Vec::new();
        let mut first = self.graph.node_bound();
        for (labels, count) in table.groups.names.iter().zip(table.group_sizes()) {
            for label in labels
                .split(LIST_SEPARATOR)
                .map(str::trim)
                .filter(|label| !label.is_empty())
            {
                members
                    .entry(self.catalog.intern(Space::Label, label))
                    .or_default()
                    .insert_range(first..first + count);
            }
            next.push(first);
            first += count;
        }
        for (label, nodes) in members {
            self.contents.sets.push(SetLayout::write(
                self.out,
                SetName::Label(label),
                nodes,
                RoaringBitmap::new(),
            )?);
        }
        let mut positions = std::mem::take(&mut table.row_groups);
        for slot in &mut positions {
            let next = &mut next[*slot as usize];
            *slot = std::mem::replace(next, *next + 1);
        }
        Ok(Sources {
            positions,
            origins: std::mem::take(&mut table.origins),
        })
    }

    fn write_edges(&mut self, table: Table) -> Result<Sources> {
        let resolve = |name: &String| {
            let known = self.catalog.edge_type(name);
            known.unwrap_or_else(|| {
                (
                    TypeId(self.catalog.intern(Space::Type, name)),
                    Reading::Forward,
                )
            })
        };
        let readings: Vec<_> = table.groups.names.iter().map(resolve).collect();
        let mut by_type = vec![Vec::new(); self.catalog.types().len()];
        for ((edge_type, _), count) in readings.iter().zip(table.group_sizes()) {
            by_type[edge_type.0 as usize].reserve(count as usize);
        }
        let Table {
            ends,
            row_groups,
            columns,
            origins,
            ..
        } = table;
        for (row, (group, [start, end])) in (0..).zip(row_groups.iter().zip(ends)) {
            let (edge_type, reading) = readings[*group as usize];
            by_type[edge_type.0 as usize].push(if reading == Reading::Inverse {
                [end, start, row]
            } else {
                [start, end, row]
            });
        }
        let mut next = self.graph.edge_bound();
        let mut jobs = Vec::new();
        for (edge_type, edges) in self
            .catalog
            .types()
            .zip(by_type)
            .filter(|(_, edges)| !edges.is_empty())
        {
            let count = edges.len() as u32;
            jobs.push((edge_type, next, edges));
            next += count;
        }
        let write =
            |(edge_type, first, edges)| EdgesLayout::write(self.out, edge_type, first, edges);
        let (layouts, rows): (_, Vec<_>) = jobs
            .into_par_iter()
            .with_max_len(1)
            .map(write)
            .collect::<Result<_>>()?;
        self.contents.edges = layouts;
        let mut sources = Sources {
            positions: row_groups,
            origins,
        };
        for (edge, row) in (self.graph.edge_bound()..).zip(rows.into_iter().flatten()) {
            sources.positions[row as usize] = edge;
        }
        let columns = self.name_columns(columns);
        self.contents.columns[Owner::Edge as usize] =
            write_columns(self.out, columns, &sources, |_| false)?;
        Ok(sources)
    }

    fn name_columns(
        &mut self,
        columns: BTreeMap<String, ColumnBuilder>,
    ) -> Vec<(KeyId, ColumnBuilder)> {
        columns
            .into_iter()
            .map(|(name, column)| (KeyId(self.catalog.intern(Space::Key, &name)), column))
            .collect()
    }
}

fn map_ids(
    spaces: BTreeMap<String, ColumnBuilder>,
    nodes: &Sources,
) -> Result<BTreeMap<String, IdMap>> {
    let repeated = |(node, id)| nodes.blame(node, format!("an earlier node has the id {id}"));
    let map = |(space, mut ids): (String, ColumnBuilder)| {
        ids.renumber(&nodes.positions);
        Ok((space, IdMap::new(ids).map_err(repeated)?))
    };
    spaces.into_iter().map(map).collect()
}

fn write_columns(
    out: &BlockWriter,
    columns: Vec<(KeyId, ColumnBuilder)>,
    sources: &Sources,
    indexed: impl Fn(KeyId) -> bool + Sync,
) -> Result<Vec<ColumnLayout>> {
    let write = |(key, mut column): (KeyId, ColumnBuilder)| {
        column.renumber(&sources.positions);
        column.write(out, key, indexed(key))
    };
    columns.into_par_iter().map(write).collect()
}
