//! A graph in plain maps, and a comparison of every way of reading the store with it.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{
    Column, Coverage, Direction, EdgeId, Graph, KeyId, NodeId, Result, TextMatch, Value, ValueRef,
};

pub type Properties = BTreeMap<String, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelNode {
    pub labels: BTreeSet<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelEdge {
    pub edge_type: String,
    pub ends: [NodeId; 2],
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub nodes: BTreeMap<NodeId, ModelNode>,
    pub edges: BTreeMap<EdgeId, ModelEdge>,
}

impl Model {
    /// Copies a graph out of the store.
    pub fn read(graph: &Graph) -> Result<Self> {
        let catalog = graph.catalog();
        let named = |properties: Vec<(KeyId, ValueRef)>| -> Properties {
            let properties = properties.into_iter();
            properties
                .map(|(key, value)| (catalog.key_name(key).into(), value.into_owned()))
                .collect()
        };
        let mut model = Self::default();
        for node in graph.nodes()? {
            let labels = graph
                .labels(node)?
                .iter()
                .map(|label| catalog.label_name(*label).into())
                .collect();
            let properties = named(graph.node_properties(node)?);
            model
                .nodes
                .insert(graph.node_id(node)?, ModelNode { labels, properties });
            for (edge_type, target, edge) in graph.edges_of(node, Direction::Out)? {
                let copy = ModelEdge {
                    edge_type: catalog.type_name(edge_type).into(),
                    ends: [graph.node_id(node)?, graph.node_id(target)?],
                    properties: named(graph.edge_properties(edge)?),
                };
                assert!(
                    model.edges.insert(graph.edge_id(edge)?, copy).is_none(),
                    "an edge is listed twice"
                );
            }
        }
        Ok(model)
    }

    /// Panics unless each kind of read either fails or answers as the model does.
    pub fn compare(&self, graph: &Graph) -> Result<()> {
        assert_eq!(*self, Self::read(graph)?);
        assert_eq!(
            (graph.node_count(), graph.edge_count()),
            (self.nodes.len() as u64, self.edges.len() as u64)
        );
        self.compare_adjacency(graph)?;
        let mut nodes = BTreeMap::new();
        for (id, node) in &self.nodes {
            nodes.insert(graph.node_by_id(*id)?.unwrap(), &node.properties);
        }
        let mut edges = BTreeMap::new();
        for (id, edge) in &self.edges {
            edges.insert(graph.edge_by_id(*id)?.unwrap(), &edge.properties);
        }
        for key in graph.catalog().keys() {
            let name = graph.catalog().key_name(key);
            compare_column(graph.node_column(key), name, &nodes)?;
            compare_column(graph.edge_column(key), name, &edges)?;
            for label in graph.catalog().labels() {
                let values: Vec<_> = graph
                    .nodes_with(label)?
                    .iter()
                    .map(|node| nodes[&node].get(name))
                    .collect();
                let unique = |index: usize| {
                    values[index].is_some() && !values[..index].contains(&values[index])
                };
                assert!(!graph.is_unique(label, key)? || (0..values.len()).all(unique));
            }
            for value in nodes
                .values()
                .filter_map(|properties| properties.get(name))
                .take(8)
            {
                let equal = |other: &Value| {
                    other == value
                        || other
                            .as_ref()
                            .as_float()
                            .is_some_and(|number| value.as_ref().as_float() == Some(number))
                };
                assert_eq!(
                    graph.find_nodes(None, key, &value.as_ref())?,
                    having(&nodes, name, equal)
                );
            }
        }
        Ok(())
    }

    fn compare_adjacency(&self, graph: &Graph) -> Result<()> {
        for edge_type in graph.catalog().types() {
            let mut edges = Vec::new();
            for (id, edge) in self
                .edges
                .iter()
                .filter(|(_, edge)| edge.edge_type == graph.catalog().type_name(edge_type))
            {
                let position = graph.edge_by_id(*id)?.unwrap();
                let info = graph.edge(position)?;
                assert_eq!(
                    (
                        info.edge_type,
                        [graph.node_id(info.source)?, graph.node_id(info.target)?]
                    ),
                    (edge_type, edge.ends)
                );
                edges.push((info.source, info.target, position));
            }
            assert_eq!(graph.type_count(edge_type), edges.len() as u64);
            for direction in Direction::BOTH {
                edges.sort();
                compare_direction(graph, graph.adjacency(edge_type, direction), &edges)?;
                edges
                    .iter_mut()
                    .for_each(|(node, neighbour, _)| std::mem::swap(node, neighbour));
            }
        }
        Ok(())
    }
}

/// `edges` are sorted (node, neighbour, edge).
fn compare_direction(
    graph: &Graph,
    adjacency: quipu_engine::Adjacency,
    edges: &[(u32, u32, u32)],
) -> Result<()> {
    for row in edges.chunk_by(|a, b| a.0 == b.0) {
        let (node, first, _) = row[0];
        let parallel: Vec<_> = row
            .iter()
            .filter(|entry| entry.1 == first)
            .map(|entry| entry.2)
            .collect();
        assert_eq!(adjacency.between(node, first)?, parallel);
        assert_eq!(adjacency.degree(node)?, row.len());
        assert_eq!(
            adjacency
                .neighbours(node)?
                .iter()
                .map(|(other, edge)| (node, other, edge))
                .collect::<Vec<_>>(),
            row
        );
    }
    let csr = adjacency.csr()?;
    let middle = graph.node_bound() / 2;
    let rows = csr.rows(0..middle).chain(csr.rows(middle..u32::MAX));
    let scanned: Vec<_> = rows
        .flat_map(|(node, slots)| {
            slots.map(move |slot| (node, csr.targets()[slot], csr.edge(slot)))
        })
        .collect();
    assert_eq!(scanned, edges);
    assert_eq!(
        (0..graph.node_bound())
            .map(|node| csr.degree(node))
            .sum::<usize>(),
        edges.len()
    );
    for label in graph.catalog().labels() {
        let members = graph.nodes_with(label)?;
        let mask = graph.label_mask(label, 1000)?.unwrap();
        assert!(
            [0..middle, middle..u32::MAX]
                .into_iter()
                .flat_map(|range| mask.list(range))
                .eq(members)
        );
        assert!(
            (0..graph.node_bound() + 70).all(|node| mask.contains(node) == members.contains(node))
        );
        let covered = edges.iter().filter(|entry| mask.contains(entry.1)).count();
        match adjacency.coverage(label)? {
            Coverage::None => assert_eq!(covered, 0),
            Coverage::All => assert_eq!(covered, edges.len()),
            Coverage::Some => {}
        }
    }
    Ok(())
}

fn having(
    owners: &BTreeMap<u32, &Properties>,
    key: &str,
    test: impl Fn(&Value) -> bool,
) -> Vec<u32> {
    owners
        .iter()
        .filter(|(_, properties)| properties.get(key).is_some_and(&test))
        .map(|(position, _)| *position)
        .collect()
}

fn compare_column(column: Column, key: &str, owners: &BTreeMap<u32, &Properties>) -> Result<()> {
    let positions: Vec<_> = owners.keys().copied().collect();
    let (mut ints, mut floats) = (vec![7], vec![7.0]);
    let no_int = column.gather_ints(&positions, &mut ints)?;
    let no_float = column.gather_floats(&positions, &mut floats)?;
    for (index, properties) in owners.values().enumerate() {
        let gathered = match [&no_int, &no_float].map(|missing| missing.contains(&(index as u32))) {
            [false, _] => Some(Value::Int(ints[index])),
            [_, false] => Some(Value::Float(floats[index])),
            _ => None,
        };
        assert_eq!(
            gathered.as_ref(),
            properties
                .get(key)
                .filter(|value| matches!(value, Value::Int(_) | Value::Float(_)))
        );
    }
    let mut texts = Vec::new();
    column.for_each_text(&positions, |text| texts.push(text))?;
    assert!(
        texts.into_iter().eq(owners
            .values()
            .map(|properties| properties.get(key)?.as_str()))
    );
    for needle in ["", "ab", "éa"] {
        for test in [
            TextMatch::Contains,
            TextMatch::StartsWith,
            TextMatch::EndsWith,
        ] {
            let accepts = |text: &str| match test {
                TextMatch::Contains => text.contains(needle),
                TextMatch::StartsWith => text.starts_with(needle),
                TextMatch::EndsWith => text.ends_with(needle),
            };
            let found = [
                column.match_text(0..9, test, needle)?,
                column.match_text(9..u32::MAX, test, needle)?,
            ];
            assert_eq!(
                found.concat(),
                having(owners, key, |value| value.as_str().is_some_and(accepts))
            );
        }
    }
    Ok(())
}
