//! The smallest writes: how the log spells each, and what each does to a graph.

use std::sync::Arc;

use crate::catalog::{Definitions, Space};
use crate::codec::{Decoder, Encoder};
use crate::segment::Owner;
use crate::{Edge, EdgeInfo, Graph, KeyId, LabelId, Node, TypeId, Value};

/// A write that has been checked. Applying one reads no segment, which keeps opening quick.
pub(crate) enum Op {
    /// Gives a name the next id.
    Intern(Space, String),
    Define(Box<Definitions>),
    /// Takes the next position and the next id, as does `CreateEdge`.
    CreateNode,
    CreateEdge(EdgeInfo),
    /// Follows the removal of the node's edges and labels.
    DeleteNode(Node),
    DeleteEdge(Edge),
    SetLabel(Node, LabelId, bool),
    SetProperty(Owner, u32, KeyId, Value),
}

const INTERN: u8 = 1;
const DEFINE: u8 = 2;
const CREATE_NODE: u8 = 3;
const CREATE_EDGE: u8 = 4;
const DELETE_NODE: u8 = 5;
const DELETE_EDGE: u8 = 6;
const ADD_LABEL: u8 = 7;
const REMOVE_LABEL: u8 = 8;
const SET_NODE_PROPERTY: u8 = 9;
const SET_EDGE_PROPERTY: u8 = 10;

impl Op {
    pub fn encode(&self, buffer: &mut Vec<u8>) {
        let out = &mut Encoder(buffer);
        match self {
            Self::Intern(space, name) => out.byte(INTERN).byte(*space as u8).bytes(name.as_bytes()),
            Self::Define(definitions) => out.byte(DEFINE).bytes(definitions.to_json().as_bytes()),
            Self::CreateNode => out.byte(CREATE_NODE),
            Self::CreateEdge(edge) => out
                .byte(CREATE_EDGE)
                .unsigned(edge.edge_type.0)
                .unsigned(edge.source)
                .unsigned(edge.target),
            Self::DeleteNode(node) => out.byte(DELETE_NODE).unsigned(*node),
            Self::DeleteEdge(edge) => out.byte(DELETE_EDGE).unsigned(*edge),
            Self::SetLabel(node, label, member) => out
                .byte(if *member { ADD_LABEL } else { REMOVE_LABEL })
                .unsigned(*node)
                .unsigned(label.0),
            Self::SetProperty(owner, position, key, value) => {
                out.byte([SET_NODE_PROPERTY, SET_EDGE_PROPERTY][*owner as usize]);
                out.unsigned(*position).unsigned(key.0).value(value)
            }
        };
    }

    /// Reads one write, if it is well formed and refers only to what `graph` has.
    pub fn decode(input: &mut Decoder, graph: &Graph) -> Option<Self> {
        let below = |input: &mut Decoder, bound: usize| {
            input
                .unsigned()
                .filter(|number: &u32| (*number as usize) < bound)
        };
        let position = |input: &mut Decoder, owner| below(input, graph.bound(owner) as usize);
        let name = |input: &mut Decoder, space| below(input, graph.catalog.names(space).len());
        Some(match input.byte()? {
            INTERN => Self::Intern(
                *Space::ALL.get(usize::from(input.byte()?))?,
                input.text()?.to_owned(),
            ),
            DEFINE => Self::Define(serde_json::from_str(input.text()?).ok()?),
            CREATE_NODE => Self::CreateNode,
            CREATE_EDGE => Self::CreateEdge(EdgeInfo {
                edge_type: TypeId(name(input, Space::Type)?),
                source: position(input, Owner::Node)?,
                target: position(input, Owner::Node)?,
            }),
            DELETE_NODE => Self::DeleteNode(position(input, Owner::Node)?),
            DELETE_EDGE => Self::DeleteEdge(position(input, Owner::Edge)?),
            code @ (ADD_LABEL | REMOVE_LABEL) => Self::SetLabel(
                position(input, Owner::Node)?,
                LabelId(name(input, Space::Label)?),
                code == ADD_LABEL,
            ),
            code @ (SET_NODE_PROPERTY | SET_EDGE_PROPERTY) => {
                let owner = Owner::BOTH[usize::from(code == SET_EDGE_PROPERTY)];
                Self::SetProperty(
                    owner,
                    position(input, owner)?,
                    KeyId(name(input, Space::Key)?),
                    input.value()?.into_owned(),
                )
            }
            _ => return None,
        })
    }

    pub fn apply(self, graph: &mut Graph) {
        match self {
            Self::Intern(space, name) => {
                Arc::make_mut(&mut graph.catalog).intern(space, &name);
                graph.fit_catalog();
            }
            Self::Define(definitions) => {
                Arc::make_mut(&mut graph.catalog).define(*definitions);
                graph.fit_catalog();
            }
            Self::CreateNode => {
                let node = graph.node_bound();
                graph.recent_nodes += 1;
                if let Some(live) = graph.live_nodes.get_mut() {
                    live.insert(node);
                }
            }
            Self::CreateEdge(info) => {
                let edge = graph.edge_bound();
                graph.recent_edges.push(info);
                graph.types[info.edge_type.0 as usize].insert(info.source, info.target, edge);
            }
            Self::DeleteNode(node) => {
                graph.deleted_nodes.set(node, true);
                if let Some(live) = graph.live_nodes.get_mut() {
                    live.remove(node);
                }
            }
            Self::DeleteEdge(edge) => {
                let recent_ends = graph
                    .recent_edge(edge)
                    .map(|info| (info.source, info.target));
                if let Some(edge_type) = graph.type_of(edge) {
                    graph.types[edge_type.0 as usize].delete(edge, recent_ends);
                }
            }
            Self::SetLabel(node, label, member) => graph.labels[label.0 as usize].set(node, member),
            Self::SetProperty(owner, position, key, value) => {
                graph.columns[owner as usize][key.0 as usize].set(position, value);
            }
        }
    }
}
