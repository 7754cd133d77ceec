//! The tally of a statement's writes.

use std::fmt;

/// What a statement changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Nodes created.
    pub nodes_created: u64,
    /// Nodes deleted.
    pub nodes_deleted: u64,
    /// Relationships created.
    pub relationships_created: u64,
    /// Relationships deleted, including those of `DETACH DELETE`.
    pub relationships_deleted: u64,
    /// Properties that got another value or were removed.
    pub properties_set: u64,
    /// Labels put on nodes, including new ones.
    pub labels_added: u64,
    /// Labels taken off nodes.
    pub labels_removed: u64,
    /// Indexes created.
    pub indexes_added: u64,
    /// Indexes dropped.
    pub indexes_removed: u64,
    /// Constraints created.
    pub constraints_added: u64,
    /// Constraints dropped.
    pub constraints_removed: u64,
}

impl Counts {
    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        *self == Counts::default()
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Counts) {
        self.nodes_created += more.nodes_created;
        self.nodes_deleted += more.nodes_deleted;
        self.relationships_created += more.relationships_created;
        self.relationships_deleted += more.relationships_deleted;
        self.properties_set += more.properties_set;
        self.labels_added += more.labels_added;
        self.labels_removed += more.labels_removed;
        self.indexes_added += more.indexes_added;
        self.indexes_removed += more.indexes_removed;
        self.constraints_added += more.constraints_added;
        self.constraints_removed += more.constraints_removed;
    }
}

/// As in "created 2 nodes, set 1 property".
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            ("created", self.nodes_created, "node", "nodes"),
            ("deleted", self.nodes_deleted, "node", "nodes"),
            (
                "created",
                self.relationships_created,
                "relationship",
                "relationships",
            ),
            (
                "deleted",
                self.relationships_deleted,
                "relationship",
                "relationships",
            ),
            ("set", self.properties_set, "property", "properties"),
            ("added", self.labels_added, "label", "labels"),
            ("removed", self.labels_removed, "label", "labels"),
            ("added", self.indexes_added, "index", "indexes"),
            ("removed", self.indexes_removed, "index", "indexes"),
            ("added", self.constraints_added, "constraint", "constraints"),
            (
                "removed",
                self.constraints_removed,
                "constraint",
                "constraints",
            ),
        ];
        let said = all.iter().filter(|part| part.1 > 0);
        let parts: Vec<_> = said
            .map(|&(verb, count, one, many)| {
                format!("{verb} {count} {}", if count == 1 { one } else { many })
            })
            .collect();
        f.write_str(&if parts.is_empty() {
            "no changes".to_owned()
        } else {
            parts.join(", ")
        })
    }
}
