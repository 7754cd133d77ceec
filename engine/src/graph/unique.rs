//! Tells a planner when a property identifies the nodes of a label, constraint or not.

use roaring::RoaringBitmap;

use crate::segment::column::{Kinds, Values};
use crate::{Column, Graph, KeyId, LabelId, Result, codec};

impl Graph {
    /// Whether every node of the label has the key and no two share a value, so that grouping by
    /// the value is grouping by node. It may be wrongly false, and is never wrongly true.
    ///
    /// It is true for a schema's keys, and for an indexed key whose strings or integers are
    /// distinct across all labels. The first call after a write looks at the values in the log.
    pub fn is_unique(&self, label: LabelId, key: KeyId) -> Result<bool> {
        let declared = self
            .catalog
            .rules()
            .unique
            .iter()
            .any(|rule| rule.required && rule.label == label && rule.keys == [key]);
        if declared && !self.unvalidated {
            return Ok(true);
        }
        let members = self.label_set(label);
        self.identifies(Some(label), key, members.edits.len() as u64, members.get()?)
    }

    /// As [`Graph::is_unique`], for all nodes whatever their labels.
    pub fn is_unique_everywhere(&self, key: KeyId) -> Result<bool> {
        let changes = u64::from(self.recent_nodes) + self.deleted_nodes.edits.len() as u64;
        self.identifies(None, key, changes, self.nodes()?)
    }

    /// `changes` counts the writes that have changed `nodes`.
    fn identifies(
        &self,
        label: Option<LabelId>,
        key: KeyId,
        changes: u64,
        nodes: &RoaringBitmap,
    ) -> Result<bool> {
        let column = self.node_column(key);
        let writes = changes + column.layers.writes;
        let (_, unique) = column.layers.unique.revise(label, |last| match last {
            Some(last @ (then, _)) if then == writes => Ok(last),
            _ => Ok((writes, column.identifies(nodes)?)),
        })?;
        Ok(unique)
    }
}

impl Column<'_> {
    /// Whether it is known, from what the segments have noted, that each node has a value of its own.
    pub(crate) fn identifies(&self, nodes: &RoaringBitmap) -> Result<bool> {
        Ok(self.is_distinct()? && self.covers(nodes)?)
    }
    /// Whether it is known that no two live nodes share a value. Each segment has noted whether its
    /// own values differ from each other and from older ones, which leaves the recent ones.
    pub(crate) fn is_distinct(&self) -> Result<bool> {
        let layers = self.layers;
        if !matches!(layers.kinds, Kinds::STRING | Kinds::INT)
            || !layers.stored.iter().all(|part| part.layout.distinct)
        {
            return Ok(false);
        }
        for (node, value) in &layers.recent {
            let value = value.as_ref();
            let is_rival = |other| Ok(other != *node && codec::equal(&self.get(other)?, &value));
            if !value.is_null()
                && self.graph.has_node(*node)?
                && !self
                    .confirm(self.candidates(codec::hash(&value))?, is_rival)?
                    .is_empty()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether each of the nodes has a value.
    fn covers(&self, nodes: &RoaringBitmap) -> Result<bool> {
        let mut lacking = nodes.clone();
        let note = |lacking: &mut RoaringBitmap, node, present: bool| {
            if present {
                lacking.remove(node);
            } else if nodes.contains(node) {
                lacking.insert(node);
            }
        };
        for part in &self.layers.stored {
            let rows = &part.layout.rows;
            if rows.len() == rows.span().len()
                && !matches!(part.layout.values, Values::Mixed { .. })
            {
                lacking.remove_range(rows.span());
            } else {
                part.for_each(|node, value| note(&mut lacking, node, !value.is_null()))?;
            }
        }
        for (node, value) in &self.layers.recent {
            note(&mut lacking, *node, !value.as_ref().is_null());
        }
        Ok(lacking.is_empty())
    }
}
