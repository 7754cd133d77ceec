//! Neo4j's `db.schema` procedures, which describe a graph by what it holds.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Graph, KeyId, LabelId, Value as Stored, ValueRef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Procedure;
use super::describe::{create_statement, table};
use crate::error::Result;
use crate::value::{Datum, StandIn};

pub(super) fn procedures() -> [Procedure; 3] {
    [
        table(
            "db.schema.visualization",
            ["nodes", "relationships"],
            |graph| Ok(vec![picture(graph)?]),
        ),
        table(
            "db.schema.nodeTypeProperties",
            [
                "nodeType",
                "nodeLabels",
                "propertyName",
                "propertyTypes",
                "mandatory",
            ],
            node_properties,
        ),
        table(
            "db.schema.relTypeProperties",
            ["relType", "propertyName", "propertyTypes", "mandatory"],
            relationship_properties,
        ),
    ]
}

/// The sets of labels that nodes have, each sorted, and by node the place of its set among them.
fn label_sets(graph: &Graph) -> Result<(Vec<Vec<&str>>, Vec<u32>)> {
    let (mut sets, mut places) = (Vec::new(), FxHashMap::<Vec<LabelId>, u32>::default());
    let mut place_of = vec![0; graph.node_bound() as usize];
    for node in graph.nodes()? {
        place_of[node as usize] = *places
            .entry(graph.labels(node)?)
            .or_insert_with_key(|labels| {
                let names = labels
                    .iter()
                    .map(|&label| graph.catalog().label_name(label));
                sets.push(Vec::from_iter(BTreeSet::from_iter(names)));
                sets.len() as u32 - 1
            });
    }
    Ok((sets, place_of))
}

/// A node for each label, and a relationship wherever a type joins two. As in Neo4j, their ids are
/// negative.
fn picture(graph: &Graph) -> Result<[Datum; 2]> {
    let (catalog, (sets, place_of)) = (graph.catalog(), label_sets(graph)?);
    let mut joins = BTreeSet::new();
    for edge_type in catalog.types() {
        let csr = graph.adjacency(edge_type, Direction::Out).csr()?;
        let mut pairs = FxHashSet::default();
        for (source, slots) in csr.rows(csr.span()) {
            let pair = |&target: &u32| [source, target].map(|end| place_of[end as usize] as usize);
            pairs.extend(csr.targets()[slots].iter().map(pair));
        }
        for [from, to] in pairs {
            let ends = sets[from]
                .iter()
                .flat_map(|from| sets[to].iter().map(move |to| [*from, *to]));
            joins.extend(ends.map(|ends| (catalog.type_name(edge_type), ends)));
        }
    }

    let mut id = 0u64;
    let mut next_id = || {
        id = id.wrapping_sub(1);
        id
    };
    let mut nodes = BTreeMap::new();
    for &label in BTreeSet::from_iter(sets.iter().flatten()) {
        let own = |unique| {
            let indexes = catalog.indexes().iter();
            indexes.filter(move |index| index.label == label && index.unique == unique)
        };
        let node = StandIn::Node {
            id: next_id(),
            labels: Datum::list([label.into()]),
        };
        let properties = [
            ("name", label.into()),
            (
                "indexes",
                Datum::list(own(false).map(|index| index.keys.join(",").into())),
            ),
            (
                "constraints",
                Datum::list(own(true).map(|index| create_statement(index).into())),
            ),
        ];
        nodes.insert(label, node.with(properties));
    }
    let relationships = Datum::list(joins.into_iter().map(|(name, ends)| {
        let (id, ends) = (next_id(), ends.map(|label| nodes[label].clone()));
        StandIn::Relationship {
            id,
            type_name: name.into(),
            ends,
        }
        .with([("name", name.into())])
    }));
    Ok([Datum::list(nodes.into_values()), relationships])
}

/// The name of a type, and whether the value is a list of that.
type ValueType = (&'static str, bool);

/// The properties of some nodes or relationships.
#[derive(Default)]
struct Census {
    owners: u64,
    /// How many have each key, and the types of its values.
    keys: BTreeMap<KeyId, (u64, BTreeSet<ValueType>)>,
}

impl Census {
    fn add(&mut self, properties: Vec<(KeyId, ValueRef<'_>)>) {
        self.owners += 1;
        for (key, value) in properties {
            let (count, types) = self.keys.entry(key).or_default();
            *count += 1;
            types.insert(match value.into_owned() {
                Stored::List(items) => (items.first().map_or("String", type_name), true),
                single => (type_name(&single), false),
            });
        }
    }

    /// Each key, its types and whether all have it. Owners with no properties give one row of nulls.
    fn rows(&self, graph: &Graph) -> Vec<[Datum; 3]> {
        if self.keys.is_empty() && self.owners > 0 {
            return vec![[Datum::Null, Datum::Null, false.into()]];
        }
        let spelt = |&(name, is_list): &ValueType| {
            format!("{name}{}", if is_list { "Array" } else { "" }).into()
        };
        let rows = self.keys.iter().map(|(&key, (count, types))| {
            [
                graph.catalog().key_name(key).into(),
                Datum::list(types.iter().map(spelt)),
                (*count == self.owners).into(),
            ]
        });
        rows.collect()
    }
}

/// What Neo4j 5 calls a value's type here.
fn type_name(value: &Stored) -> &'static str {
    match value {
        Stored::Bool(_) => "Boolean",
        Stored::Int(_) => "Long",
        Stored::Float(_) => "Double",
        Stored::String(_) => "String",
        Stored::Bytes(_) => "ByteArray",
        Stored::Date(_) => "Date",
        Stored::LocalTime(_) => "LocalTime",
        Stored::Time(..) => "Time",
        Stored::LocalDateTime(_) => "LocalDateTime",
        Stored::DateTime(_) => "DateTime",
        Stored::Duration(_) => "Duration",
        Stored::Null | Stored::List(_) => "Any",
    }
}

fn node_properties(graph: &Graph) -> Result<Vec<[Datum; 5]>> {
    let (sets, place_of) = label_sets(graph)?;
    let mut all = Vec::from_iter(sets.iter().map(|_| Census::default()));
    for node in graph.nodes()? {
        all[place_of[node as usize] as usize].add(graph.node_properties(node)?);
    }
    let mut rows = Vec::new();
    for (labels, census) in sets.iter().zip(all) {
        let name: String = labels.iter().map(|label| format!(":`{label}`")).collect();
        let labels = Datum::list(labels.iter().map(|&label| label.into()));
        let row = |[key, types, mandatory]: [Datum; 3]| {
            [name.as_str().into(), labels.clone(), key, types, mandatory]
        };
        rows.extend(census.rows(graph).into_iter().map(row));
    }
    Ok(rows)
}

fn relationship_properties(graph: &Graph) -> Result<Vec<[Datum; 4]>> {
    let mut rows = Vec::new();
    for edge_type in graph.catalog().types() {
        let (csr, mut census) = (
            graph.adjacency(edge_type, Direction::Out).csr()?,
            Census::default(),
        );
        for slot in 0..csr.targets().len() {
            census.add(graph.edge_properties(csr.edge(slot))?);
        }
        let name = format!(":`{}`", graph.catalog().type_name(edge_type));
        let row =
            |[key, types, mandatory]: [Datum; 3]| [name.as_str().into(), key, types, mandatory];
        rows.extend(census.rows(graph).into_iter().map(row));
    }
    Ok(rows)
}
