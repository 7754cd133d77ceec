//! Writes GraphML.

use std::io::Write;

use quick_xml::escape::escape;

use super::error::Result;
use super::inert::{Escape, write_inert};
use super::literal::{self, Kind};
use super::view::{Properties, View};

/// Writes entities as nodes with a `label`, and facts as edges with a `type`.
pub fn write_graphml(view: &View, out: &mut dyn Write) -> Result<()> {
    write_inert(Escape::Reference, out, |out| write_document(view, out))
}

fn write_document(view: &View, out: &mut dyn Write) -> Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#
    )?;
    let [of_nodes, of_edges] = view.columns()?;
    let nodes = Keys {
        owner: "node",
        own: "label",
        columns: of_nodes,
    };
    let edges = Keys {
        owner: "edge",
        own: "type",
        columns: of_edges,
    };
    nodes.declare(out)?;
    edges.declare(out)?;
    writeln!(out, r#"<graph edgedefault="directed">"#)?;
    view.stream(out, |entities, out| {
        for entity in entities {
            write!(out, r#"<node id="n{}">"#, entity.number)?;
            nodes.write(&entity.labels.join(";"), &view.properties(entity)?, out)?;
        }
        Ok(())
    })?;
    view.stream_facts(out, |fact, out| {
        let (source, target) = (fact.subject.number, fact.object.number);
        write!(out, r#"<edge source="n{source}" target="n{target}">"#)?;
        edges.write(fact.relation, &view.fact_properties(fact)?, out)
    })?;
    Ok(writeln!(out, "</graph>\n</graphml>")?)
}

/// The attributes of nodes, or of edges.
struct Keys<'a> {
    owner: &'static str,
    /// The one that is no property.
    own: &'static str,
    columns: Vec<(&'a str, Kind)>,
}

impl Keys<'_> {
    fn declare(&self, out: &mut dyn Write) -> Result<()> {
        let Self { owner, own, .. } = self;
        writeln!(
            out,
            r#"<key id="{own}" for="{owner}" attr.name="{own}" attr.type="string"/>"#
        )?;
        for (index, (name, kind)) in self.columns.iter().enumerate() {
            let kind = match kind.name {
                Some(name @ ("boolean" | "long" | "double")) if !kind.is_list => name,
                _ => "string",
            };
            let (mark, name) = (
                if name == own { "_" } else { "" },
                escape(literal::xml_safe(name)),
            );
            writeln!(
                out,
                r#"<key id="{owner}{index}" for="{owner}" attr.name="{mark}{name}" attr.type="{kind}"/>"#
            )?;
        }
        Ok(())
    }

    /// Writes an element's data, and closes it.
    fn write(&self, own: &str, properties: &Properties, out: &mut Vec<u8>) -> Result<()> {
        let owner = self.owner;
        write!(
            out,
            r#"<data key="{}">{}</data>"#,
            self.own,
            escape(literal::xml_safe(own))
        )?;
        for (name, value) in properties {
            let index = self.columns.partition_point(|(other, _)| other < name);
            let text = literal::text(value);
            let text = escape(literal::xml_safe(&text));
            write!(out, r#"<data key="{owner}{index}">{text}</data>"#)?;
        }
        Ok(writeln!(out, "</{owner}>")?)
    }
}
