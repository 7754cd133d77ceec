//! Random queries on random graphs must give the same rows with the planner's rules on and off.
//! `PROPTEST_CASES` scales it up.

mod common;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quipu_engine::{Database, Value as Stored};
use quipu_query::{Cypher, Options};

const QUERIES_PER_GRAPH: usize = 25;

/// A graph with loops, parallel edges, missing and mixed properties and deletions, partly in a
/// segment and partly in the log.
fn graph(random: &mut Rng, with_schema: bool, nodes: usize, edges: usize) -> Database {
    let database = Database::in_memory(with_schema.then(common::threat_schema)).unwrap();
    let (unique_names, clustered) = (with_schema || random.bool(), random.bool());
    for round in 0..2 {
        let mut transaction = database.begin().unwrap();
        for index in 0..[nodes, random.usize(..3)][round] {
            let mut labels = vec![
                LABELS[if clustered {
                    index * 3 / nodes
                } else {
                    random.usize(..3)
                }],
            ];
            labels.extend((random.u8(..8) == 0).then(|| LABELS[random.usize(..3)]));
            let node = transaction.create_node(&labels).unwrap();
            let name = if unique_names {
                index + round * nodes
            } else {
                random.usize(..nodes)
            };
            let mixed = [Stored::Null, 1.into(), 1.0.into(), 2.5.into(), "a".into()]
                [random.usize(..5)]
            .clone();
            for (key, value) in [
                ("name", format!("n{name}").into()),
                ("x", random.i64(0..6).into()),
                ("y", mixed),
            ] {
                transaction.set_node_property(node, key, value).unwrap();
            }
        }
        let live: Vec<_> = transaction.nodes().unwrap().iter().collect();
        for _ in 0..[edges, random.usize(..4)][round] {
            let [from, to] = [(); 2].map(|()| live[random.usize(..live.len())]);
            // The schema refuses some, which leaves them out.
            if let Ok(edge) = transaction.create_edge(from, TYPES[random.usize(..3)], to) {
                transaction
                    .set_edge_property(edge, "w", random.i64(0..4))
                    .unwrap();
            }
        }
        if random.u8(..4) == 0 {
            transaction
                .detach_delete_node(live[random.usize(..live.len())])
                .unwrap();
        }
        transaction.commit().unwrap();
        if round == 0 && random.bool() {
            database.compact().unwrap();
        }
    }
    database
}

const LABELS: [&str; 3] = ["Actor", "Malware", "Target"];
const TYPES: [&str; 5] = ["uses", "alias", "hits", "usedBy", "uses|hits"];

/// Writes one query, keeping track of its variables.
struct Writer<'r> {
    random: &'r mut Rng,
    nodes: Vec<String>,
    /// Other expressions that are in scope, each a whole number or null.
    numbers: Vec<String>,
    names: usize,
    /// How many more steps may multiply the rows.
    budget: usize,
}

impl Writer<'_> {
    fn one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn fresh(&mut self, letter: char) -> String {
        self.names += 1;
        format!("{letter}{}", self.names)
    }

    fn known_node(&mut self) -> String {
        self.pick(&self.nodes.clone())
    }

    fn node(&mut self, reuse: bool) -> String {
        let label = if self.one_in(3) {
            format!(":{}", self.pick(&LABELS))
        } else {
            String::new()
        };
        if !self.nodes.is_empty() && (reuse || self.budget == 0) {
            return format!("({}{label})", self.known_node());
        }
        self.budget = self.budget.saturating_sub(1);
        let name = self.fresh('n');
        self.nodes.push(name.clone());
        let properties = if self.one_in(6) {
            self.pick(&[" {name: 'n1'}", " {x: 2}", " {y: 1}"])
        } else {
            ""
        };
        format!("({name}{label}{properties})")
    }

    fn arrow(&mut self, inside: &str) -> String {
        let types = if self.one_in(4) {
            String::new()
        } else {
            format!(":{}", self.pick(&TYPES))
        };
        let (name, rest) = inside.split_at(inside.find(['*', '{']).unwrap_or(inside.len()));
        let (left, right) = self.pick(&[("-", "->"), ("<-", "-"), ("-", "-")]);
        format!("{left}[{name}{types}{rest}]{right}")
    }

    fn edge(&mut self) -> String {
        let name = self.fresh('r');
        if self.budget >= 2 && self.one_in(4) {
            self.budget -= 1;
            self.numbers.push(format!("size({name})"));
            let length = self.pick(&[
                "*0..1",
                "*1..2",
                "*..2",
                "*2",
                "*0..2 {w: 1}",
                "*..4 {w: 2}",
            ]);
            return self.arrow(&format!("{name}{length}"));
        }
        self.numbers.push(format!("{name}.w"));
        self.arrow(&name)
    }

    fn number(&mut self) -> String {
        match self.random.u8(..8) {
            0 => format!("COUNT {{ ({}){}() }}", self.known_node(), self.arrow("")),
            1 | 2 if !self.numbers.is_empty() => self.pick(&self.numbers.clone()),
            3 => format!("id({})", self.known_node()),
            _ => format!("{}.x", self.known_node()),
        }
    }

    fn test(&mut self) -> String {
        let (a, b) = (self.known_node(), self.known_node());
        match self.random.u8(..14) {
            0 => format!("{a}.name IN ['n0', 'n2', 'n2', null]"),
            1 => format!(
                "{a}.name {} 'n1'",
                self.pick(&["STARTS WITH", "ENDS WITH", "CONTAINS", "=", "<>", "<", "=~"])
            ),
            2 => format!("{a} {} {b}", self.pick(&["=", "<>"])),
            3 => format!("{}({a}){}({b})", self.pick(&["", "NOT "]), self.arrow("")),
            4 => format!(
                "{}({a}){}(:{})",
                self.pick(&["", "NOT "]),
                self.arrow(""),
                self.pick(&LABELS)
            ),
            5 => format!("({a}){}({b})", self.arrow("*1..3")),
            6 => format!("({} OR {a}:Actor)", self.test()),
            7 => format!(
                "{a}.y {}",
                self.pick(&["IS NULL", "= 1.0", "> 1", "<> 'a'"])
            ),
            8 => format!(
                "{} {} {}",
                self.number(),
                self.pick(&["=", "<"]),
                self.number()
            ),
            9 => format!("{a}.name = {b}.name"),
            _ => format!(
                "{} {} {}",
                self.number(),
                self.pick(&["=", "<", ">="]),
                self.random.u8(..4)
            ),
        }
    }

    fn filter(&mut self) -> String {
        let tests: Vec<_> = (0..self.random.usize(..3)).map(|_| self.test()).collect();
        if tests.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", tests.join(" AND "))
        }
    }

    fn chain(&mut self) -> String {
        let reuse = !self.one_in(4);
        let mut chain = self.node(reuse);
        for _ in 0..self.random.usize(..3) {
            let (edge, reuse) = (self.edge(), self.one_in(5));
            chain += &(edge + &self.node(reuse));
        }
        chain
    }

    fn shortest(&mut self) -> String {
        let (path, reuse) = (self.fresh('p'), self.one_in(2));
        let (function, length) = (
            self.pick(&["shortestPath", "allShortestPaths"]),
            self.pick(&["*..3", "*0..2", "*2..3"]),
        );
        let pattern = format!(
            "{}{}{}",
            self.node(true),
            self.arrow(length),
            self.node(reuse)
        );
        self.numbers.push(format!("length({path})"));
        let tests = [
            "",
            "",
            " WHERE all(r IN relationships(P) WHERE r.w > 0)",
            " WHERE none(n IN nodes(P) WHERE n.x = 1)",
            " WHERE length(P) > 1",
        ];
        format!(
            "MATCH {path} = {function}({pattern}){}",
            self.pick(&tests).replace("(P)", &format!("({path})"))
        )
    }

    fn clause(&mut self) -> String {
        match self.random.u8(..8) {
            0 if !self.nodes.is_empty() => {
                let (node, count) = (self.known_node(), self.fresh('c'));
                let with = format!("WITH {node}, {} AS {count}", self.aggregate());
                (self.nodes, self.numbers, self.budget) =
                    (vec![node], vec![count], self.budget.max(1));
                with + &self.filter()
            }
            1 if !self.nodes.is_empty() => {
                format!("WITH {}*{}", self.pick(&["", "DISTINCT "]), self.filter())
            }
            2 if !self.nodes.is_empty() => {
                format!("OPTIONAL MATCH {}{}", self.chain(), self.filter())
            }
            3 if self.budget > 0 && self.names < 6 => self.shortest(),
            4 => format!("MATCH {}, {}{}", self.chain(), self.chain(), self.filter()),
            _ => format!("MATCH {}{}", self.chain(), self.filter()),
        }
    }

    fn aggregate(&mut self) -> String {
        match self.random.u8(..7) {
            0 => format!("count({})", self.known_node()),
            1 => format!(
                "count(DISTINCT {}{})",
                self.known_node(),
                self.pick(&["", ".name", ".y"])
            ),
            2 | 3 => format!("{}({})", self.pick(&["sum", "min", "max"]), self.number()),
            4 => format!("size(collect({}))", self.number()),
            _ => "count(*)".to_owned(),
        }
    }

    /// Returns the query, and whether its rows are in a fixed order.
    fn query(&mut self) -> (String, bool) {
        let clauses: Vec<_> = (0..self.random.usize(1..4))
            .map(|_| self.clause())
            .collect();
        let mut items = Vec::new();
        for _ in 0..self.random.usize(..3) {
            items.push(if self.one_in(3) {
                self.number()
            } else {
                self.known_node() + self.pick(&["", ".name"])
            });
            if self.one_in(8) {
                items.push(
                    self.pick(&["labels(N)[0]", "toUpper(right(N.name, 1))"])
                        .replace('N', &self.known_node()),
                );
            }
        }
        if items.is_empty() || self.one_in(2) {
            items.insert(0, self.aggregate());
        }
        let named: Vec<_> = items
            .iter()
            .enumerate()
            .map(|(index, item)| format!("{item} AS v{index}"))
            .collect();
        let query = format!(
            "{} RETURN {}{}",
            clauses.join(" "),
            self.pick(&["", "", "DISTINCT "]),
            named.join(", ")
        );
        let keys: Vec<_> = (0..items.len())
            .map(|index| format!("v{index}{}", self.pick(&["", " DESC"])))
            .collect();
        match self.pick(&[
            None,
            None,
            Some(""),
            Some(" LIMIT 3"),
            Some(" SKIP 2 LIMIT 5"),
        ]) {
            Some(slice) => (format!("{query} ORDER BY {}{slice}", keys.join(", ")), true),
            None => (query, false),
        }
    }
}

fn agree(
    seed: u64,
    with_schema: bool,
    (nodes, edges): (usize, usize),
    budget: usize,
) -> Result<(), TestCaseError> {
    let mut random = Rng::with_seed(seed);
    let (database, cypher) = (graph(&mut random, with_schema, nodes, edges), Cypher::new());
    for _ in 0..QUERIES_PER_GRAPH {
        let (query, ordered) = Writer {
            random: &mut random,
            nodes: Vec::new(),
            numbers: Vec::new(),
            names: 0,
            budget,
        }
        .query();
        let statement = cypher
            .prepare(&query)
            .unwrap_or_else(|error| panic!("{error}"));
        let [optimised, plain] = [true, false].map(|optimise| {
            let found = common::run(
                &database,
                &statement,
                &Options {
                    optimise,
                    ..Options::default()
                },
            );
            let rows = found.unwrap_or_else(|error| panic!("{query}: {error}")).0;
            let mut rows: Vec<_> = rows.iter().map(|row| format!("{row:?}")).collect();
            if !ordered {
                rows.sort();
            }
            rows
        });
        let first = optimised.iter().zip(&plain).find(|(a, b)| a != b);
        prop_assert!(
            optimised == plain,
            "{query}\n{} rows against {}: {first:?}",
            optimised.len(),
            plain.len()
        );
    }
    Ok(())
}

fn config(share: u32) -> ProptestConfig {
    let usual = ProptestConfig::default();
    ProptestConfig {
        cases: usual.cases / share,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..usual
    }
}

proptest! {
    #![proptest_config(config(2))]

    #[test]
    fn plans_agree_on_small_graphs(seed: u64, with_schema: bool, nodes in 2..9_usize, edges in 0..16_usize) {
        agree(seed, with_schema, (nodes, if with_schema { 3 * edges } else { edges }), 4)?;
    }
}

proptest! {
    #![proptest_config(config(64))]

    /// Enough rows for many batches, several threads, and the step that adapts to its tests.
    #[test]
    fn plans_agree_on_larger_graphs(seed: u64, with_schema: bool) {
        agree(seed, with_schema, (150, if with_schema { 1500 } else { 500 }), 2)?;
    }
}

/// Shapes that the random queries seldom reach, on a graph large enough for every fast path.
#[test]
fn plans_agree_on_heavy_queries() {
    let (database, cypher) = (
        graph(&mut Rng::with_seed(1), false, 200, 2400),
        Cypher::new(),
    );
    for query in [
        "MATCH (a)-[:uses]->()-[:hits]->()-[:alias]->(d) RETURN d.x AS k, count(*) AS n",
        "MATCH (a:Actor)-[:uses]-()-[:hits]->()-[:alias]->(d) RETURN 1 AS k, count(DISTINCT d) AS n",
        "MATCH (a)-[:uses]->()-[r:hits]-(c) RETURN [id(a), id(c)] AS k, sum(r.w) AS n",
        "MATCH (a)-[:uses]-()-[:hits]-(c) WITH a, c, count(*) AS k RETURN k, count(*) AS n",
        "MATCH (a)-->(b)-->(c) WHERE c.x = 1 AND c.y = 1 RETURN a.name AS k, count(DISTINCT c) AS n",
        "MATCH (a)-[:uses]-(b)-[r:uses]-(c)-[:uses]-(a) RETURN a AS k, sum(r.w) AS n",
        "MATCH ()-[:uses]->()-[r]->() RETURN type(r) AS k, count(*) AS n",
        "MATCH (a)-->(b)-->(c) WITH a, c ORDER BY c.name DESC, id(c), id(a) RETURN 1 AS k, collect(id(a)) AS n",
    ] {
        let statement = cypher.prepare(&format!("{query} ORDER BY k")).unwrap();
        let rows = |optimise| {
            common::run(
                &database,
                &statement,
                &Options {
                    optimise,
                    ..Options::default()
                },
            )
            .unwrap()
            .0
        };
        assert!(
            !rows(true).is_empty() && rows(true) == rows(false),
            "{query}"
        );
    }
}
