//! Writes values in PackStream.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use jiff::civil;
use quipu::Value;
use quipu::cypher::{Node, Path, Relationship};

use super::chunks::chunked;
use super::{EPOCH, SECONDS_PER_DAY, marker, tag};

/// Appends a message with these fields.
pub fn write_message(out: &mut Vec<u8>, tag: u8, fields: &[Value]) {
    chunked(out, |out| {
        let mut packer = Packer(out);
        packer.structure(tag, fields.len() as u8);
        fields.iter().for_each(|field| packer.value(field));
    });
}

/// Appends the message that carries one row.
pub fn write_record(out: &mut Vec<u8>, row: &[Value]) {
    chunked(out, |out| {
        let mut packer = Packer(out);
        packer.structure(tag::RECORD, 1);
        packer.list(row, Packer::value);
    });
}

struct Packer<'a>(&'a mut Vec<u8>);

impl Packer<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.0.push(marker::NULL),
            Value::Bool(false) => self.0.push(marker::FALSE),
            Value::Bool(true) => self.0.push(marker::TRUE),
            Value::Int(int) => self.int(*int),
            Value::Float(float) => self.marked(marker::FLOAT, &float.to_be_bytes()),
            Value::String(text) => self.string(text),
            Value::Bytes(bytes) => {
                self.size(None, marker::BYTES, bytes.len());
                self.0.extend(bytes);
            }
            Value::List(items) => self.list(items, Self::value),
            Value::Map(map) => self.map(map),
            Value::Node(node) => self.node(node),
            Value::Relationship(relationship) => self.relationship(relationship),
            Value::Path(path) => self.path(path),
            Value::Date(date) => {
                let days = seconds((*date).into()) / SECONDS_PER_DAY;
                self.ints(tag::DATE, &[days]);
            }
            Value::LocalTime(time) => self.ints(tag::LOCAL_TIME, &[nanos_of_day(*time)]),
            Value::Time(time, offset) => {
                self.ints(tag::TIME, &[nanos_of_day(*time), (*offset).into()]);
            }
            Value::LocalDateTime(local) => {
                let nanos = local.subsec_nanosecond().into();
                self.ints(tag::LOCAL_DATE_TIME, &[seconds(*local), nanos]);
            }
            Value::DateTime(moment) => {
                let offset = i64::from(moment.offset);
                let utc = seconds(moment.local) - offset;
                let nanos = moment.local.subsec_nanosecond().into();
                let Some(zone) = &moment.zone else {
                    return self.ints(tag::DATE_TIME, &[utc, nanos, offset]);
                };
                self.structure(tag::ZONED_DATE_TIME, 3);
                self.int(utc);
                self.int(nanos);
                self.string(zone);
            }
            Value::Duration(span) => {
                let fields = [span.months, span.days, span.seconds, span.nanos.into()];
                self.ints(tag::DURATION, &fields);
            }
        }
    }

    fn marked(&mut self, marker: u8, bytes: &[u8]) {
        self.0.push(marker);
        self.0.extend(bytes);
    }

    fn int(&mut self, int: i64) {
        let bytes = int.to_be_bytes();
        match int {
            -16..=127 => self.0.push(bytes[7]),
            -128..=-17 => self.marked(marker::INT_8, &bytes[7..]),
            _ if i16::try_from(int).is_ok() => self.marked(marker::INT_16, &bytes[6..]),
            _ if i32::try_from(int).is_ok() => self.marked(marker::INT_32, &bytes[4..]),
            _ => self.marked(marker::INT_64, &bytes),
        }
    }

    /// A query's memory limit keeps every size within 32 bits.
    fn size(&mut self, tiny: Option<u8>, sized: u8, size: usize) {
        let bytes = (size as u32).to_be_bytes();
        match (tiny, size) {
            (Some(tiny), ..16) => self.0.push(tiny | bytes[3]),
            (_, ..0x100) => self.marked(sized, &bytes[3..]),
            (_, ..0x1_0000) => self.marked(sized + 1, &bytes[2..]),
            _ => self.marked(sized + 2, &bytes),
        }
    }

    fn string(&mut self, text: &str) {
        self.size(Some(marker::TINY_STRING), marker::STRING, text.len());
        self.0.extend(text.as_bytes());
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.size(Some(marker::TINY_LIST), marker::LIST, items.len());
        items.iter().for_each(|item| write(self, item));
    }

    fn map(&mut self, map: &BTreeMap<String, Value>) {
        self.size(Some(marker::TINY_MAP), marker::MAP, map.len());
        for (key, value) in map {
            self.string(key);
            self.value(value);
        }
    }

    fn structure(&mut self, tag: u8, fields: u8) {
        self.0.extend([marker::STRUCTURE | fields, tag]);
    }

    fn ints(&mut self, tag: u8, fields: &[i64]) {
        self.structure(tag, fields.len() as u8);
        fields.iter().for_each(|&field| self.int(field));
    }

    /// The text that `elementId()` gives.
    fn element_id(&mut self, kind: char, id: u64) {
        let digits = id.checked_ilog10().unwrap_or(0) as usize + 1;
        self.size(Some(marker::TINY_STRING), marker::STRING, 1 + digits);
        let _ = write!(self.0, "{kind}{id}");
    }

    fn node(&mut self, node: &Node) {
        self.structure(tag::NODE, 4);
        self.int(node.id as i64);
        self.list(&node.labels, |packer, label| packer.string(label));
        self.map(&node.properties);
        self.element_id('n', node.id);
    }

    fn relationship(&mut self, relationship: &Relationship) {
        let Relationship { id, start, end, .. } = *relationship;
        self.structure(tag::RELATIONSHIP, 8);
        [id, start, end].iter().for_each(|&id| self.int(id as i64));
        self.string(&relationship.type_name);
        self.map(&relationship.properties);
        self.element_id('r', id);
        self.element_id('n', start);
        self.element_id('n', end);
    }

    /// Each node and relationship once, then the steps: a relationship's place counted from 1,
    /// negative if it is walked backwards, and the next node's place counted from 0.
    fn path(&mut self, path: &Path) {
        let (nodes, node_places) = distinct(&path.nodes, |node| node.id);
        let (relationships, places) = distinct(&path.relationships, |relationship| relationship.id);
        let mut steps = Vec::new();
        for (step, relationship) in path.relationships.iter().enumerate() {
            let forwards = relationship.start == path.nodes[step].id;
            let place = places[step] + 1;
            steps.extend([if forwards { place } else { -place }, node_places[step + 1]]);
        }
        self.structure(tag::PATH, 3);
        self.list(&nodes, |packer, node| packer.node(node));
        self.list(&relationships, |packer, relationship| {
            packer.structure(tag::UNBOUND_RELATIONSHIP, 4);
            packer.int(relationship.id as i64);
            packer.string(&relationship.type_name);
            packer.map(&relationship.properties);
            packer.element_id('r', relationship.id);
        });
        self.list(&steps, |packer, step| packer.int(*step));
    }
}

/// The distinct items, and each item's place among them.
fn distinct<T>(items: &[T], id: impl Fn(&T) -> u64) -> (Vec<&T>, Vec<i64>) {
    let (mut kept, mut known) = (Vec::new(), HashMap::new());
    let place = |item| {
        *known.entry(id(item)).or_insert_with(|| {
            kept.push(item);
            kept.len() as i64 - 1
        })
    };
    let places = items.iter().map(place).collect();
    (kept, places)
}

/// Whole seconds since 1970, rounded down.
fn seconds(local: civil::DateTime) -> i64 {
    let nanos = local.duration_since(EPOCH).as_nanos();
    nanos.div_euclid(1_000_000_000) as i64
}

fn nanos_of_day(time: civil::Time) -> i64 {
    time.duration_since(civil::Time::MIN).as_nanos() as i64
}
