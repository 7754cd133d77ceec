//! The names that the one database answers to.

use crate::error::{Error, ErrorKind, Result};

/// What Neo4j's clients call a database when they name none.
pub const USUAL: &str = "neo4j";
/// Where they send `SHOW DATABASES`.
const SYSTEM: &str = "system";

#[derive(Clone, Default)]
pub struct Names {
    /// Those beside [`USUAL`], in lower case.
    pub aliases: Vec<String>,
}

impl Names {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        let names = names.into_iter().map(|name| name.to_lowercase());
        let mut aliases: Vec<_> = names.filter(|name| name != USUAL).collect();
        aliases.dedup();
        Self { aliases }
    }

    pub fn has(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(USUAL) || self.aliases.contains(&name.to_lowercase())
    }

    /// A script that is meant for another database, such as one for tests, must not change this one.
    pub fn check(&self, name: &str, writes: bool) -> Result<()> {
        if self.has(name) || !writes && name.eq_ignore_ascii_case(SYSTEM) {
            return Ok(());
        }
        let aliases: String = self
            .aliases
            .iter()
            .map(|alias| format!(", `{alias}`"))
            .collect();
        let purpose = if writes { " to write to" } else { "" };
        let message = format!(
            "there is no database `{name}`{purpose}: this one answers to `{USUAL}`{aliases}"
        );
        Err(Error::new(ErrorKind::DatabaseNotFound, message))
    }
}
