//! Runs the analyst's own query, within limits on its rows.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Result, bail};
use quipu::cypher::Warning;
use quipu::{Row, Value};
use serde_json::{Value as Json, json};

use super::answers::View;
use super::picture::{Picture, outline};

const MOST_ROWS: usize = 10_000;
/// How many of its texts are tried as names.
const MOST_NAMES: usize = 5_000;

impl View<'_> {
    pub fn table(&self, cypher: &str) -> Result<Json> {
        let started = Instant::now();
        let statement = self.database.prepare(cypher)?;
        if statement.writes() {
            bail!("the explorer only reads: write with `quipu query` or `quipu repl`");
        }
        let warnings = Mutex::new(Vec::new());
        let warn = |warning: &Warning| {
            let mut all = warnings.lock().unwrap_or_else(PoisonError::into_inner);
            all.push(warning.message.clone());
        };
        let (mut picture, mut rows, mut is_cut) = (Picture::default(), Vec::new(), false);
        self.query(&statement).on_warning(&warn).for_each(|row| {
            is_cut = rows.len() == MOST_ROWS || picture.is_full();
            if is_cut {
                return Break(());
            }
            rows.push(Json::from_iter(
                row.values().iter().map(|value| picture.cell(value)),
            ));
            Continue(())
        })?;
        let millis = started.elapsed().as_secs_f64() * 1e3;
        self.add_nodes(&picture.missing_ends(), &mut picture)?;

        let mut answer = json!({
            "named": self.named(&rows)?,
            "columns": statement.columns(),
            "cut": is_cut,
            "warnings": warnings.into_inner().unwrap_or_default(),
            "millis": millis,
            "picture": picture,
        });
        answer["rows"] = rows.into();
        Ok(answer)
    }

    /// The texts in the rows that are the name of exactly one node, each with that node.
    fn named(&self, rows: &[Json]) -> Result<Vec<Json>> {
        let cells = rows.iter().filter_map(Json::as_array).flatten();
        let items = cells.flat_map(|cell| match cell["list"].as_array() {
            Some(items) => &items[..],
            None => std::slice::from_ref(cell),
        });
        let texts: Vec<_> = items.filter_map(Json::as_str).take(MOST_NAMES).collect();
        let found = self.query(
            "UNWIND $texts AS text WITH DISTINCT text MATCH (n {name: text})
             WITH text, collect(n) AS nodes WHERE size(nodes) = 1 RETURN text, nodes[0]",
        );
        let found = found.param("texts", texts).rows()?;
        let pair = |row: Row| match row.values() {
            [Value::String(text), Value::Node(node)] => Some(json!([text, outline(node)])),
            _ => None,
        };
        Ok(found.iter().filter_map(pair).collect())
    }
}
