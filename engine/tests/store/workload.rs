//! Random writes, applied to a transaction and to the model alike.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::civil::{date, time};
use quipu_engine::{Database, DateTime, Duration, IndexDef, Result, Transaction, Value};

use crate::oracle::{Model, ModelEdge, ModelNode, Properties};

const LABELS: [&str; 3] = ["A", "B", "C"];
const TYPES: [&str; 3] = ["r", "s", "t"];
/// Each but the last keeps to one type, so that every layout of a column is reached.
const KEYS: [&str; 5] = ["name", "int", "decimal", "float", "any"];

/// A value of every type.
pub fn every_value() -> Vec<Value> {
    let (day, clock) = (date(2021, 1, 8), time(23, 59, 1, 123_456_789));
    let instant = |zone: Option<&str>| DateTime {
        local: day.to_datetime(clock),
        offset: -18_000,
        zone: zone.map(Into::into),
    };
    vec![
        true.into(),
        false.into(),
        1.into(),
        1.0.into(),
        i64::MIN.into(),
        f64::INFINITY.into(),
        "".into(),
        "ab\0é".into(),
        Value::Bytes(vec![0, 255]),
        Value::List(vec![]),
        Value::List(vec![2.into(), "b".into(), Value::List(vec![day.into()])]),
        date(-9999, 12, 31).into(),
        Value::LocalTime(clock),
        Value::Time(clock, 3600),
        Value::LocalDateTime(day.to_datetime(clock)),
        instant(None).into(),
        instant(Some("America/New_York")).into(),
        Duration {
            months: -14,
            days: 3,
            seconds: i64::MAX,
            nanos: 5,
        }
        .into(),
    ]
}

fn property(rng: &mut Rng) -> (&'static str, Value) {
    let key = rng.choice(KEYS).unwrap();
    let value = match key {
        _ if rng.u8(..8) == 0 => Value::Null,
        "name" => (0..rng.u8(..5))
            .map(|_| rng.choice(['a', 'b', 'é']).unwrap())
            .collect::<String>()
            .into(),
        "int" => (rng.i64(-100..100) << rng.choice([0, 0, 0, 8, 24, 56]).unwrap()).into(),
        "decimal" => (f64::from(rng.i32(-999..999)) / 100.0).into(),
        "float" => rng.f64().into(),
        _ => rng.choice(every_value()).unwrap(),
    };
    (key, value)
}

fn assign(properties: &mut Properties, key: &str, value: Value) -> bool {
    match value {
        Value::Null => properties.remove(key).is_some(),
        value => properties.insert(key.into(), value.clone()) != Some(value),
    }
}

fn pick<K: Copy + Ord, V>(rng: &mut Rng, map: &BTreeMap<K, V>) -> Option<K> {
    // Half of the picks are of the first few, which makes hubs, parallel edges and self-loops.
    let limit = if rng.bool() { 3 } else { map.len() };
    rng.choice(map.keys().copied().take(limit))
}

/// Makes one random write.
pub fn write(rng: &mut Rng, transaction: &mut Transaction, model: &mut Model) -> Result<()> {
    let (Some(id), Some(other), 3..) = (
        pick(rng, &model.nodes),
        pick(rng, &model.nodes),
        rng.u8(..16),
    ) else {
        let labels: Vec<_> = (0..rng.u8(..3))
            .map(|_| rng.choice(LABELS).unwrap())
            .collect();
        let node = transaction.create_node(&labels)?;
        let copy = ModelNode {
            labels: labels.into_iter().map(Into::into).collect(),
            ..Default::default()
        };
        assert!(
            model
                .nodes
                .insert(transaction.node_id(node)?, copy)
                .is_none()
        );
        return Ok(());
    };
    let node = transaction.node_by_id(id)?.unwrap();
    let (label, (key, value)) = (rng.choice(LABELS).unwrap(), property(rng));
    let copy = model.nodes.get_mut(&id).unwrap();
    match (rng.u8(..40), pick(rng, &model.edges)) {
        (0..2, _) => {
            assert!(transaction.detach_delete_node(node)?);
            assert_eq!(transaction.node_by_id(id)?, None);
            model.nodes.remove(&id);
            model.edges.retain(|_, edge| !edge.ends.contains(&id));
        }
        (2..4, _) => assert_eq!(
            transaction.add_label(node, label)?,
            copy.labels.insert(label.into())
        ),
        (4..6, _) => assert_eq!(
            transaction.remove_label(node, label)?,
            copy.labels.remove(label)
        ),
        (6, _) => {
            let index = IndexDef {
                name: key.into(),
                label: label.into(),
                keys: vec![key.into()],
                unique: false,
            };
            assert!(transaction.drop_index(key)? || transaction.create_index(index)?);
        }
        (7..10, Some(id)) => {
            assert!(transaction.delete_edge(transaction.edge_by_id(id)?.unwrap())?);
            assert_eq!(transaction.edge_by_id(id)?, None);
            model.edges.remove(&id);
        }
        (10..18, Some(id)) => {
            let changed = transaction.set_edge_property(
                transaction.edge_by_id(id)?.unwrap(),
                key,
                value.clone(),
            )?;
            assert_eq!(
                changed,
                assign(
                    &mut model.edges.get_mut(&id).unwrap().properties,
                    key,
                    value
                )
            );
        }
        (18..29, _) => assert_eq!(
            transaction.set_node_property(node, key, value.clone())?,
            assign(&mut copy.properties, key, value)
        ),
        _ => {
            let edge_type = rng.choice(TYPES).unwrap();
            let edge = transaction.create_edge(
                node,
                edge_type,
                transaction.node_by_id(other)?.unwrap(),
            )?;
            let copy = ModelEdge {
                edge_type: edge_type.into(),
                ends: [id, other],
                properties: Properties::new(),
            };
            assert!(
                model
                    .edges
                    .insert(transaction.edge_id(edge)?, copy)
                    .is_none()
            );
        }
    }
    Ok(())
}

/// Begins a transaction and makes so many random writes in it.
pub fn prepare(
    rng: &mut Rng,
    database: &Database,
    model: &mut Model,
    writes: usize,
) -> Result<Transaction> {
    let mut transaction = database.begin()?;
    (0..writes).try_for_each(|_| write(rng, &mut transaction, model))?;
    Ok(transaction)
}

/// Fills a database so that it has two segments and a log, and returns what it holds.
pub fn fill(database: &Database, seed: u64) -> Model {
    let (mut rng, mut model) = (Rng::with_seed(seed), Model::default());
    for (writes, log_limit) in [(600, 0), (30, 0), (10, 4096), (10, 4096)] {
        prepare(
            &mut rng,
            &database.clone().with_log_limit(log_limit),
            &mut model,
            writes,
        )
        .unwrap()
        .commit()
        .unwrap();
    }
    model
}
