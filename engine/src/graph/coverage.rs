//! Tells a planner whether the nodes that some edges lead to have a label.

use std::cell::LazyCell;

use roaring::RoaringBitmap;

use crate::{Adjacency, Direction, LabelId, Mask, Result};

/// How many of the nodes that some edges lead to have a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Certainly none, or there are no edges.
    None,
    /// Perhaps some.
    Some,
    /// Certainly all, so the label needs no test.
    All,
}

/// What has been seen so far. It only grows, so it errs towards [`Coverage::Some`].
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    inside: bool,
    outside: bool,
    /// How many of the graph's recent edges, and of the label's edits, it has taken in.
    edges: usize,
    edits: usize,
}

impl Adjacency<'_> {
    /// Whether the neighbours have a label. The first call may pass over them all, and later ones
    /// look only at the writes since.
    pub fn coverage(&self, label: LabelId) -> Result<Coverage> {
        if self.edges.len() == 0 {
            return Ok(Coverage::None);
        }
        let (graph, set) = (self.graph, self.graph.label_set(label));
        let survey = self
            .edges
            .coverage
            .revise((self.direction, label), |last| {
                let (members, deleted) = (set.get()?, graph.deleted_nodes.get()?);
                let mut survey = match last {
                    Some(last) => last,
                    None => Survey {
                        edits: set.edits.len(),
                        ..self.survey_segments(members, deleted)?
                    },
                };
                let edges = graph.recent_edges[survey.edges..]
                    .iter()
                    .filter(|edge| edge.edge_type == self.edge_type);
                for node in edges.map(|edge| {
                    if self.direction == Direction::Out {
                        edge.target
                    } else {
                        edge.source
                    }
                }) {
                    survey.note(members.contains(node), || deleted.contains(node));
                }
                let backward = graph.adjacency(self.edge_type, self.direction.reverse());
                for node in &set.edits[survey.edits..] {
                    if backward.degree(*node)? > 0 {
                        survey.note(members.contains(*node), || false);
                    }
                }
                Ok(Survey {
                    edges: graph.recent_edges.len(),
                    edits: set.edits.len(),
                    ..survey
                })
            })?;
        Ok(match (survey.inside, survey.outside) {
            (false, _) => Coverage::None,
            (true, true) => Coverage::Some,
            (true, false) => Coverage::All,
        })
    }

    fn survey_segments(&self, members: &RoaringBitmap, deleted: &RoaringBitmap) -> Result<Survey> {
        let mask = LazyCell::new(|| Mask::new(members));
        let mut survey = Survey::default();
        for part in &self.edges.stored {
            let rows = part.rows(self.direction.reverse());
            let within = |set: &RoaringBitmap| set.range_cardinality(rows.span());
            match within(members) {
                0 => survey.outside = true,
                count if count + within(deleted) == rows.span().len() as u64 => {
                    survey.inside = true
                }
                _ => {
                    let _settled = rows.load(&part.blocks)?.try_for_each(|_, node| {
                        survey.note(mask.contains(node), || deleted.contains(node));
                        if survey.inside && survey.outside {
                            Err(())
                        } else {
                            Ok(())
                        }
                    });
                }
            }
        }
        Ok(survey)
    }
}

impl Survey {
    /// A deleted node has lost its labels, but its edges too.
    #[inline]
    fn note(&mut self, member: bool, deleted: impl FnOnce() -> bool) {
        self.inside |= member;
        self.outside = self.outside || !(member || deleted());
    }
}
