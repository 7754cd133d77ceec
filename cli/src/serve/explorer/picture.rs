//! Values as the page shows them, and the nodes and edges among them.

use std::collections::{BTreeMap, HashSet};

use quipu::Value;
use quipu::cypher::{Node, Relationship};
use serde::Serialize;
use serde_json::{Value as Json, json};

/// Longer text is cut, in characters.
const LONGEST_TEXT: usize = 2_000;
const LONGEST_NAME: usize = 300;
const LONGEST_LIST: usize = 2_000;
const MOST_BYTES: usize = 32 << 20;

/// The nodes and edges that some values hold, each once, in the order in which they came.
#[derive(Default, Serialize)]
pub struct Picture {
    nodes: Vec<Json>,
    edges: Vec<Json>,
    #[serde(skip)]
    node_ids: HashSet<u64>,
    #[serde(skip)]
    edge_ids: HashSet<u64>,
    #[serde(skip)]
    ends: Vec<u64>,
    /// About how many bytes of JSON the values have made.
    #[serde(skip)]
    bytes: usize,
}

impl Picture {
    /// Whether the values have made as much JSON as a page should get.
    pub fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES
    }

    /// A value as JSON in which a map cannot pass for a node. Numbers go as text, since
    /// JavaScript's hold only 53 bits.
    pub fn cell(&mut self, value: &Value) -> Json {
        self.bytes += 32;
        match value {
            Value::Null => Json::Null,
            Value::String(text) => self.text(text, LONGEST_TEXT).into(),
            Value::Int(_) | Value::Float(_) => json!({"number": value.to_string()}),
            Value::List(items) => {
                let cell = |item| (!self.is_full()).then(|| self.cell(item));
                let shown: Vec<_> = items.iter().take(LONGEST_LIST).map_while(cell).collect();
                json!({"list": shown, "length": items.len()})
            }
            Value::Map(map) => json!({"map": self.entries(map)}),
            Value::Node(node) => json!({"node": self.node(node)}),
            Value::Relationship(edge) => json!({"edge": self.edge(edge)}),
            Value::Path(path) => {
                let nodes: Vec<_> = path.nodes.iter().map(|node| self.node(node)).collect();
                let edges = path.relationships.iter().map(|edge| self.edge(edge));
                json!({"path": nodes, "edges": edges.collect::<Vec<_>>()})
            }
            other => self.text(&other.to_string(), LONGEST_TEXT).into(),
        }
    }

    /// A map as a list of pairs.
    pub fn entries(&mut self, map: &BTreeMap<String, Value>) -> Json {
        let entry =
            |(key, value): (&String, _)| json!([self.text(key, LONGEST_NAME), self.cell(value)]);
        map.iter().map(entry).collect()
    }

    /// Adds a node, and returns its id.
    pub fn node(&mut self, node: &Node) -> u64 {
        if self.node_ids.insert(node.id) {
            self.bytes += LONGEST_NAME;
            self.nodes.push(outline(node));
        }
        node.id
    }

    /// Adds an edge, and returns its id.
    pub fn edge(&mut self, edge: &Relationship) -> u64 {
        if self.edge_ids.insert(edge.id) {
            let Relationship { id, start, end, .. } = *edge;
            let kind = self.text(&edge.type_name, LONGEST_NAME);
            let reports = edge.properties.get("reports").and_then(Value::as_int);
            self.ends.extend([start, end]);
            self.edges.push(
                json!({"id": id, "type": kind, "start": start, "end": end, "reports": reports}),
            );
        }
        edge.id
    }

    /// The ends of its edges that it lacks.
    pub fn missing_ends(&self) -> Vec<u64> {
        let mut known = self.node_ids.clone();
        let ends = self.ends.iter().copied();
        ends.filter(|&end| known.insert(end)).collect()
    }

    fn text(&mut self, text: &str, longest: usize) -> String {
        let shown = cut(text, longest);
        self.bytes += shown.len() + 32;
        shown
    }
}

/// As much of a node as the page needs to draw it.
pub fn outline(node: &Node) -> Json {
    let label = node.labels.first().map_or("", String::as_str);
    json!({"id": node.id, "label": label, "name": cut(&caption(node), LONGEST_NAME)})
}

fn cut(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// What a node is called: its name, with a technique's title, or else its first text.
fn caption(node: &Node) -> String {
    let text = |key| node.properties.get(key).and_then(Value::as_str);
    let any_text = || node.properties.values().find_map(Value::as_str);
    match (text("name"), text("title")) {
        (Some(name), Some(title)) if name != title => format!("{name} {title}"),
        (name, title) => (name.or(title).or(text("sentence")).or_else(any_text))
            .map_or_else(|| format!("#{}", node.id), str::to_owned),
    }
}
