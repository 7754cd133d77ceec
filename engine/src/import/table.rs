//! The rows of an import, gathered from all its files into columns.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use crate::segment::builder::ColumnBuilder;
use crate::{Error, Node};

/// Distinct texts, numbered in the order in which they appear.
#[derive(Default)]
pub(super) struct Groups {
    pub names: Vec<String>,
    numbers: FxHashMap<String, u32>,
    latest: usize,
}

impl Groups {
    #[inline]
    pub fn number(&mut self, name: &str) -> u32 {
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
    pub files: Vec<(u32, PathBuf)>,
    /// (row, line), except for a row on the line after that of the row before.
    pub lines: Vec<(u32, u64)>,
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
