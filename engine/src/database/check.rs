//! Verifies a whole database: its bytes, its structure and its rules.

use super::Database;
use super::view::View;
use crate::segment::Owner;
use crate::{Direction, Error, Graph, Mask, Result, TypeId, codec};

/// What [`Database::check`] went through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checked {
    /// The manifest, the log and the segments.
    pub files: u64,
    /// The size of the log and the segments.
    pub bytes: u64,
    /// How many nodes there are.
    pub nodes: u64,
    /// How many edges there are.
    pub edges: u64,
}

impl Database {
    /// Reads every file afresh. Verifies each checksum, that both directions of each edge agree and
    /// end at live nodes, that each value decodes and is in its index, and the schema and constraints.
    pub fn check(&self) -> Result<Checked> {
        let View { graph, applied, .. } = View::load(self.directory(), &[])?;
        let mut bytes = applied;
        for segment in &graph.segments {
            bytes += segment.blocks.verify_all()?;
        }
        check_columns(&graph)?;
        let live = Mask::new(graph.nodes()?);
        let inconsistent = |what: &str, name: &str| {
            Error::damaged(self.path(), format!("the {what} {name} is inconsistent"))
        };
        for edge_type in graph.catalog().types() {
            if !edges_agree(&graph, edge_type, &live)? {
                return Err(inconsistent(
                    "relationship type",
                    graph.catalog().type_name(edge_type),
                ));
            }
        }
        for label in graph.catalog().labels() {
            if !graph.nodes_with(label)?.is_subset(graph.nodes()?) {
                return Err(inconsistent("label", graph.catalog().label_name(label)));
            }
        }
        graph.check_rules().map_err(|violation| violation.error)?;
        Ok(Checked {
            files: graph.segments.len() as u64 + 2,
            bytes,
            nodes: graph.node_count(),
            edges: graph.edge_count(),
        })
    }
}

fn check_columns(graph: &Graph) -> Result<()> {
    for segment in &graph.segments {
        for owner in Owner::BOTH {
            for column in &segment.columns[owner as usize] {
                let mut entries = Vec::new();
                column.for_each(|position, value| {
                    if column.layout.index.is_some() {
                        entries.push([codec::hash(&value), position]);
                    }
                })?;
                let indexed = column
                    .layout
                    .index
                    .map_or(Ok(true), |index| index.holds(&column.blocks, entries))?;
                if !indexed || column.layout.rows.span().end > segment.positions(owner).end {
                    return Err(column.blocks.damaged("a column is inconsistent"));
                }
            }
        }
    }
    Ok(())
}

fn edges_agree(graph: &Graph, edge_type: TypeId, live: &Mask) -> Result<bool> {
    let mut sides = [Vec::new(), Vec::new()];
    for direction in Direction::BOTH {
        let csr = graph.adjacency(edge_type, direction).csr()?;
        for (node, slots) in csr.rows(csr.span()) {
            let ends = |other| {
                if direction == Direction::Out {
                    [node, other]
                } else {
                    [other, node]
                }
            };
            sides[direction as usize]
                .extend(slots.map(|slot| (ends(csr.targets()[slot]), csr.edge(slot))));
        }
    }
    let [outgoing, mut incoming] = sides;
    let sorted = incoming.is_sorted_by_key(|([source, target], _)| (*target, *source));
    incoming.sort_unstable();
    Ok(sorted
        && outgoing == incoming
        && outgoing.len() as u64 == graph.type_count(edge_type)
        && outgoing
            .iter()
            .all(|(ends, _)| ends.iter().all(|node| live.contains(*node))))
}
