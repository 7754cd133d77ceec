//! Finds the stored statements of facts.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use quipu_engine::{Direction, Graph, Node};

use crate::access::Access;
use crate::claim::Fact;
use crate::error::Result;
use crate::layout::{OBJECT, SUBJECT};

/// Reads each entity's statements once, so that the many facts of a hub do not each read them. It
/// does not notice statements that are linked or unlinked after that.
#[derive(Default)]
pub(crate) struct Statements(HashMap<(Node, &'static str), Vec<Node>>);

impl Statements {
    /// Those that are linked to a fact.
    pub fn of(&mut self, graph: &Graph, fact: &Fact) -> Result<Vec<Node>> {
        let mut found = Vec::new();
        for (from, to) in fact.readings() {
            let ends = [(from, SUBJECT), (to, OBJECT)];
            for end @ (node, role) in ends {
                if let Entry::Vacant(unread) = self.0.entry(end) {
                    let linked = graph.linked(node, role, Direction::In)?;
                    unread.insert(linked.nodes().to_vec());
                }
            }
            let mut lists = ends.map(|end| &self.0[&end]);
            lists.sort_by_key(|list| list.len());
            for &statement in lists[0] {
                if lists[1].binary_search(&statement).is_ok()
                    && graph.get(statement, "relation")?.as_str() == Some(fact.relation)
                {
                    found.push(statement);
                }
            }
        }
        Ok(found)
    }

    /// Whether any is linked to a fact.
    pub fn support(&mut self, graph: &Graph, fact: &Fact) -> Result<bool> {
        Ok(!self.of(graph, fact)?.is_empty())
    }
}
