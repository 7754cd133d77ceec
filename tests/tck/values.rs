//! Reads the values in the kit's tables, and puts results in a form that compares with them.
//! It shares no code with the parser under test.

use quipu_query::{Node, Path, Properties, Relationship, Value};

pub fn read(text: &str) -> Value {
    let mut reader = Reader(text);
    let value = reader.value();
    assert!(reader.0.trim().is_empty(), "cannot read {text}");
    value
}

struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.0
            .trim_start()
            .strip_prefix(symbol)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn word(&mut self, also: &str) -> &'a str {
        let text = self.0.trim_start();
        let word;
        (word, self.0) = text.split_at(
            text.find(|c: char| !c.is_alphanumeric() && !also.contains(c))
                .unwrap_or(text.len()),
        );
        word
    }

    fn until<T>(&mut self, close: &str, item: fn(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self));
            self.eat(",");
        }
        items
    }

    fn quoted(&mut self, quote: char) -> String {
        let (mut text, mut characters) = (String::new(), self.0.chars());
        while let Some(c) = characters.next().filter(|&c| c != quote) {
            text.push(
                if c == '\\' && characters.as_str().starts_with([quote, '\\']) {
                    characters.next().unwrap()
                } else {
                    c
                },
            );
        }
        self.0 = characters.as_str();
        text
    }

    fn name(&mut self) -> String {
        if self.eat("`") {
            self.quoted('`')
        } else {
            self.word("_").to_owned()
        }
    }

    fn entries(&mut self) -> Properties {
        let entry = |reader: &mut Self| {
            let key = reader.name();
            assert!(reader.eat(":"), "cannot read {}", reader.0);
            (key, reader.value())
        };
        self.until("}", entry).into_iter().collect()
    }

    /// The names and properties of a node or relationship, and its closing bracket.
    fn element(&mut self, close: &str) -> (Vec<String>, Properties) {
        let names = std::iter::from_fn(|| self.eat(":").then(|| self.name())).collect();
        let properties = if self.eat("{") {
            self.entries()
        } else {
            Properties::new()
        };
        assert!(self.eat(close), "cannot read {}", self.0);
        (names, properties)
    }

    fn node(&mut self, id: u64) -> Node {
        let (labels, properties) = self.element(")");
        Node {
            id,
            labels,
            properties,
        }
    }

    fn relationship(&mut self, start: u64, end: u64) -> Relationship {
        let (mut names, properties) = self.element("]");
        Relationship {
            id: 0,
            type_name: names.remove(0),
            start,
            end,
            properties,
        }
    }

    fn path(&mut self) -> Path {
        let mut path = Path {
            nodes: vec![self.node(0)],
            relationships: Vec::new(),
        };
        while !self.eat(">") {
            let next = path.nodes.len() as u64;
            let (start, end) = if self.eat("<-[") {
                (next, next - 1)
            } else {
                (next - 1, next)
            };
            self.eat("-[");
            path.relationships.push(self.relationship(start, end));
            assert!(self.eat("->(") || self.eat("-("));
            path.nodes.push(self.node(next));
        }
        path
    }

    fn value(&mut self) -> Value {
        match () {
            _ if self.eat("'") => self.quoted('\'').into(),
            _ if self.eat("(") => self.node(0).into(),
            _ if self.eat("<(") => self.path().into(),
            _ if self.eat("{") => self.entries().into(),
            _ if self.0.trim_start().starts_with("[:") && self.eat("[") => {
                self.relationship(0, 0).into()
            }
            _ if self.eat("[") => self.until("]", Self::value).into(),
            _ => match self.word(".-+") {
                "null" => Value::Null,
                word @ ("true" | "false") => (word == "true").into(),
                word => word
                    .parse()
                    .map_or_else(|_| Value::Float(word.parse().expect(word)), Value::Int),
            },
        }
    }
}

/// A value as text that leaves out what the kit does not specify: ids, the order of labels, the
/// sign of zero and, if `any_order`, the order of lists.
pub fn canonical(value: &Value, any_order: bool) -> String {
    plain(value, any_order).to_string()
}

fn plain(value: &Value, any_order: bool) -> Value {
    let map = |map: &Properties| {
        map.iter()
            .map(|(key, value)| (key.clone(), plain(value, any_order)))
            .collect()
    };
    let node = |node: &Node| {
        let mut labels = node.labels.clone();
        labels.sort();
        Node {
            id: node.id,
            labels,
            properties: map(&node.properties),
        }
    };
    let relationship = |one: &Relationship| Relationship {
        properties: map(&one.properties),
        ..one.clone()
    };
    match value {
        Value::Float(number) => Value::Float(number + 0.0),
        Value::List(items) => {
            let mut items: Vec<_> = items.iter().map(|item| plain(item, any_order)).collect();
            if any_order {
                items.sort_by_key(Value::to_string);
            }
            items.into()
        }
        Value::Map(entries) => Value::Map(map(entries)),
        Value::Node(one) => node(one).into(),
        Value::Relationship(one) => relationship(one).into(),
        Value::Path(path) => Path {
            nodes: path.nodes.iter().map(node).collect(),
            relationships: path.relationships.iter().map(relationship).collect(),
        }
        .into(),
        _ => value.to_iso().map_or_else(|| value.clone(), Value::String),
    }
}
