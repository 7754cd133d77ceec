//! Runs the scripts in `scripts/`, and compares what each statement gives with what is recorded
//! under it in lines that start with `//>`. `QUIPU_RECORD=1` records anew: read the diff after.
//!
//! A script whose name starts with `threats` gets a schema, and a report that mentions an actor.

mod common;

use std::fmt::Write;
use std::path::Path;

use quipu_engine::Database;
use quipu_query::{Cypher, Options, Result, Value, take_statement};

const MARK: &str = "//>";

fn database(name: &str) -> Database {
    let database =
        Database::in_memory(name.starts_with("threats").then(common::threat_schema)).unwrap();
    if name.starts_with("threats") {
        let mut transaction = database.begin().unwrap();
        let [report, actor] = [("Report", "r.pdf"), ("Actor", "Bear")].map(|(label, name)| {
            let node = transaction.create_node(&[label]).unwrap();
            transaction.set_node_property(node, "name", name).unwrap();
            node
        });
        transaction.create_edge(report, "mentions", actor).unwrap();
        transaction.commit().unwrap();
    }
    database
}

fn outcome(database: &Database, cypher: &Cypher, text: &str) -> Result<String> {
    let statement = cypher.prepare(text)?;
    let warnings = statement.warnings(&*database.snapshot()?);
    let (rows, counts) = common::run(database, &statement, &Options::default())?;
    let mut lines: Vec<_> = warnings
        .iter()
        .map(|warning| format!("warning: {warning}"))
        .collect();
    lines.extend((!statement.columns().is_empty()).then(|| statement.columns().join(" | ")));
    let cell = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    lines.extend(
        rows.iter()
            .map(|row| row.iter().map(cell).collect::<Vec<_>>().join(" | ")),
    );
    lines.extend(statement.writes().then(|| counts.to_string()));
    Ok(lines.join("\n"))
}

fn recorded(name: &str, script: &str) -> String {
    let (database, cypher) = (database(name), Cypher::new());
    let script: String = script
        .lines()
        .filter(|line| !line.starts_with(MARK))
        .flat_map(|line| [line, "\n"])
        .collect();
    let (mut rest, mut output) = (script.as_str(), String::new());
    while let Some((statement, after)) = take_statement(rest) {
        output += &rest[..rest.len() - after.len()];
        let outcome = outcome(&database, &cypher, statement)
            .unwrap_or_else(|error| format!("{:?} error: {error}", error.kind()));
        outcome
            .lines()
            .for_each(|line| write!(output, "\n{}", format!("{MARK} {line}").trim_end()).unwrap());
        rest = after;
    }
    output + rest
}

#[test]
fn scripts_give_what_is_recorded() {
    for entry in
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts")).unwrap()
    {
        let path = entry.unwrap().path();
        let script = std::fs::read_to_string(&path).unwrap();
        let found = recorded(&path.file_name().unwrap().to_string_lossy(), &script);
        if std::env::var_os("QUIPU_RECORD").is_some() {
            std::fs::write(&path, &found).unwrap();
            continue;
        }
        for (index, (expected, found)) in script
            .lines()
            .chain([""])
            .zip(found.lines().chain([""]))
            .enumerate()
        {
            assert_eq!(expected, found, "{}, line {}", path.display(), index + 1);
        }
    }
}
