//! Writes a file of nodes and a file of edges.

use std::io::Write;
use std::path::Path;

use quipu_engine::ValueRef;

use super::{SENTENCE, SPACE, write_text};
use crate::exchange::destination::Staged;
use crate::exchange::error::{Error, Result};
use crate::exchange::literal::{self, Kind};
use crate::exchange::view::{Properties, View, has_evidence};

/// Writes `nodes.csv` and `edges.csv` into a folder, which is made if it is missing.
pub fn write_csv(view: &View, folder: &Path) -> Result<()> {
    if folder.is_file() {
        return Err(Error::Unfit(format!(
            "{} is a file: CSV is two files, so name a folder",
            folder.display()
        )));
    }
    let [of_nodes, of_edges] = view.columns()?;
    let has_evidence = has_evidence(view.graph)?;
    std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
    let (nodes, ()) = Staged::write(&folder.join("nodes.csv"), |out| {
        write_header(&format!(":ID{SPACE},:LABEL"), &of_nodes, None, out)?;
        view.stream(out, |entities, out| {
            for entity in entities {
                write!(out, "{},", entity.number)?;
                write_name(&entity.labels.join(";"), out);
                write_cells(&of_nodes, &view.properties(entity)?, out)?;
                out.push(b'\n');
            }
            Ok(())
        })
    })?;
    let (edges, ()) = Staged::write(&folder.join("edges.csv"), |out| {
        let ends = format!(":START_ID{SPACE},:END_ID{SPACE},:TYPE");
        write_header(&ends, &of_edges, has_evidence.then_some(SENTENCE), out)?;
        view.stream_facts(out, |fact, out| {
            write!(out, "{},{},", fact.subject.number, fact.object.number)?;
            write_name(fact.relation, out);
            write_cells(&of_edges, &view.fact_properties(fact)?, out)?;
            out.extend(has_evidence.then_some(b','));
            if let Some(sentence) = view.sentence(fact)? {
                write_text(&sentence.replace(['\r', '\n'], " "), out);
            }
            out.push(b'\n');
            Ok(())
        })
    })?;
    nodes.publish()?;
    edges.publish()
}

fn write_header(
    first: &str,
    columns: &[(&str, Kind)],
    last: Option<&str>,
    out: &mut dyn Write,
) -> Result<()> {
    let mut line = first.as_bytes().to_vec();
    for (name, kind) in columns {
        line.push(b',');
        match (kind.name.unwrap_or("string"), kind.is_list) {
            ("string", false) if !name.contains(':') => write_name(name, &mut line),
            (kind, is_list) => write_name(
                &format!("{name}:{kind}{}", if is_list { "[]" } else { "" }),
                &mut line,
            ),
        }
    }
    line.extend(
        last.iter()
            .flat_map(|last| [",", last])
            .flat_map(str::bytes),
    );
    line.push(b'\n');
    Ok(out.write_all(&line)?)
}

/// A heading, label or type, in quotes only if it needs them.
fn write_name(name: &str, out: &mut Vec<u8>) {
    if name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_:[]".contains(&byte))
    {
        out.extend(name.as_bytes());
    } else {
        write_text(name, out);
    }
}

fn write_cells(columns: &[(&str, Kind)], properties: &Properties, out: &mut Vec<u8>) -> Result<()> {
    let mut properties = properties.iter().peekable();
    for (name, kind) in columns {
        out.push(b',');
        match properties.next_if(|(other, _)| other == name) {
            None => {}
            Some((_, value)) if kind.is_list => {
                let items: Vec<_> = literal::items(value)
                    .map(|item| literal::text(&item).into_owned())
                    .collect();
                write_text(&items.join(";"), out);
            }
            Some((_, value @ (ValueRef::Int(_) | ValueRef::Float(_) | ValueRef::Bool(_)))) => {
                write!(out, "{value}")?
            }
            Some((_, value)) => write_text(&literal::text(value), out),
        }
    }
    Ok(())
}
