//! Sorts rows into a few classes whose members are bound to share their grouping keys, so that
//! the keys are evaluated and looked up once for each class.

use rustc_hash::FxHashMap;

use super::{Batch, Column, Context};
use crate::error::Result;
use crate::ir::Expr;

/// Each row's class, and the first row of each class.
pub(super) struct Classes {
    pub of_row: Vec<u32>,
    pub firsts: Vec<u32>,
}

impl Classes {
    fn by(signatures: impl Iterator<Item = u64>) -> Classes {
        let (mut known, mut firsts, mut last) = (FxHashMap::default(), Vec::new(), None);
        let of_row = signatures.enumerate().map(|(row, signature)| match last {
            Some((same, class)) if same == signature => class,
            _ => {
                let class = *known.entry(signature).or_insert(firsts.len() as u32);
                firsts.extend((class as usize == firsts.len()).then_some(row as u32));
                last.insert((signature, class)).1
            }
        });
        Classes {
            of_row: of_row.collect(),
            firsts,
        }
    }
}

impl Context<'_> {
    /// The classes for a key that is a relationship's type or a node's labels, or a part of those.
    pub(super) fn classes(&self, key: &Expr, batch: &Batch) -> Result<Option<Classes>> {
        let subject = |name| {
            key.as_call(name)?[0]
                .as_slot()
                .map(|slot| &**batch.column(slot))
        };
        if let Some(Column::Edges(edges)) = subject("type") {
            return Ok(Some(Classes::by(edges.iter().map(|&edge| {
                self.graph
                    .type_of(edge)
                    .map_or(u64::MAX, |known| known.0.into())
            }))));
        }
        let catalog = self.graph.catalog();
        if let Some(column @ Column::Nodes(nodes)) = subject("labels")
            && catalog.labels().len() <= 64
            && column.present(batch.len).is_none()
        {
            let mut signatures = vec![0_u64; nodes.len()];
            for (bit, label) in catalog.labels().enumerate() {
                let members = self.members(&[catalog.label_name(label).into()], nodes.len())?;
                signatures
                    .iter_mut()
                    .zip(nodes)
                    .for_each(|(signature, &node)| {
                        *signature |= u64::from(members.contains(node)) << bit
                    });
            }
            return Ok(Some(Classes::by(signatures.into_iter())));
        }
        let mut varying = key.args.iter().filter(|arg| !arg.slots().is_empty());
        match (varying.next(), varying.next()) {
            (Some(only), None) if key.is_simple() => self.classes(only, batch),
            _ => Ok(None),
        }
    }
}
