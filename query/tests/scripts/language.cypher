// What Neo4j has beyond the TCK.
CREATE (a:Person {name: 'Ann', age: 31, seen: date('2024-03-09')}), (b:Person:Admin {name: 'Bo', age: 45}),
       (c:Person {name: 'Cy', seen: date('2023-01-02')}), (d:Host {name: 'db-1'}), (e:Host {name: 'web-1'}),
       (a)-[:knows {since: 2020}]->(b), (b)-[:knows {since: 2010}]->(c), (a)-[:knows {since: 2001}]->(c),
       (c)-[:runs]->(d), (b)-[:runs]->(e), (e)-[:calls]->(d);
//> created 5 nodes, created 6 relationships, set 12 properties, added 6 labels

// Shortest paths. Tests of the path choose among paths; they do not just reject the shortest.
MATCH p = shortestPath((:Person {name: 'Ann'})-[*]->(:Host {name: 'db-1'})) RETURN [n IN nodes(p) | n.name] AS way;
//> way
//> ['Ann', 'Cy', 'db-1']
MATCH p = allShortestPaths((:Person {name: 'Bo'})-[*]-(:Host {name: 'db-1'})) RETURN [n IN nodes(p) | n.name] AS way ORDER BY way;
//> way
//> ['Bo', 'Cy', 'db-1']
//> ['Bo', 'web-1', 'db-1']
MATCH p = shortestPath((:Person {name: 'Ann'})-[*]->(:Host {name: 'db-1'})) WHERE none(n IN nodes(p) WHERE n.name = 'Cy')
RETURN [n IN nodes(p) | n.name] AS way;
//> way
//> ['Ann', 'Bo', 'web-1', 'db-1']
MATCH p = shortestPath((:Person {name: 'Ann'})-[*]->(:Person {name: 'Cy'})) WHERE length(p) > 1 RETURN length(p);
//> length(p)
//> 2
MATCH p = ANY SHORTEST (:Person {name: 'Ann'})-->+(h:Host) RETURN h.name, length(p) ORDER BY h.name;
//> h.name | length(p)
//> db-1 | 2
//> web-1 | 2
MATCH (a {name: 'Cy'}), (b {name: 'Ann'}) RETURN shortestPath((a)-[*]->(b)) AS along, shortestPath((a)-[*]-(b)) AS any;
//> along | any
//> null | (:Person {name: 'Cy', seen: 2023-01-02})<-[:knows {since: 2001}]-(:Person {age: 31, name: 'Ann', seen: 2024-03-09})

// From a node to itself the shortest path is a cycle, which uses no relationship twice.
MATCH p = ALL SHORTEST (a {name: 'Ann'})--+(a) RETURN [n IN nodes(p) | n.name] AS way ORDER BY way;
//> way
//> ['Ann', 'Bo', 'Cy', 'Ann']
//> ['Ann', 'Cy', 'Bo', 'Ann']
MATCH p = ANY SHORTEST (a {name: 'Ann'})--+(a) WHERE length(p) > 3 RETURN length(p);
//> length(p)
//> 5
MATCH p = ANY SHORTEST (a {name: 'Ann'})-->+(a) RETURN count(p);
//> count(p)
//> 0

// A weight that only nodes have would leave the ranks unweighted.
CALL pageRank({weight: 'age'}) YIELD score RETURN score;
//> Argument error: weight: no relationship has the property `age` (line 1, column 6)
//>   CALL pageRank({weight: 'age'}) YIELD score RETURN score
//>        ^^^^^^^^

// Quantified relationships, label expressions and conditions inside patterns.
MATCH (:Person {name: 'Ann'})-[r:knows WHERE r.since > 2005]->{1,2}(p) RETURN p.name, size(r) ORDER BY p.name;
//> p.name | size(r)
//> Bo | 1
//> Cy | 2
MATCH (n:Admin|Host WHERE n.name <> 'db-1') RETURN n.name ORDER BY n.name;
//> n.name
//> Bo
//> web-1
MATCH (n:Person&!Admin) RETURN [x IN collect(n) WHERE x:Person | x.name] AS names;
//> names
//> ['Ann', 'Cy']

// Subqueries.
MATCH (p:Person) RETURN p.name, COUNT { (p)-[:knows]->() } AS knows, EXISTS { (p)-[:runs]->(:Host) } AS runs,
  COLLECT { MATCH (p)-->(x) RETURN x.name ORDER BY x.name DESC LIMIT 1 } AS last ORDER BY p.name;
//> p.name | knows | runs | last
//> Ann | 2 | false | ['Cy']
//> Bo | 1 | true | ['web-1']
//> Cy | 0 | true | ['db-1']
MATCH (p:Person) CALL (p) { MATCH (p)-[k:knows]->() WITH min(k.since) AS first RETURN p.name + ': ' + toString(first) AS line }
RETURN line ORDER BY line;
//> line
//> Ann: 2001
//> Bo: 2010
//> null
CALL { MATCH (n:Admin) RETURN n UNION MATCH (n:Person) WHERE n.age > 40 RETURN n } RETURN count(*);
//> count(*)
//> 1
MATCH (h:Host) CALL { WITH h CREATE (h)-[:has]->(:Disk) } RETURN count(*);
//> count(*)
//> 2
//> created 2 nodes, created 2 relationships, added 2 labels
MATCH (p:Admin) FOREACH (i IN range(1, 2) | MERGE (p)-[:holds]->(:Key {number: i % 1}));
//> created 1 node, created 1 relationship, set 1 property, added 1 label

// An order set by WITH lasts through OPTIONAL MATCH and into collect().
MATCH (p:Person) WITH p ORDER BY p.name DESC OPTIONAL MATCH (p)-[:runs]->(h) RETURN collect([p.name, h.name]) AS pairs;
//> pairs
//> [['Cy', 'db-1'], ['Bo', 'web-1'], ['Ann', null]]

// Each row sees what the rows before it set.
UNWIND range(1, 3) AS i MATCH (h:Host {name: 'db-1'}) SET h.visits = coalesce(h.visits, 0) + 1 RETURN max(h.visits);
//> max(h.visits)
//> 3
//> set 3 properties

// Map projections, reduce and regular expressions.
MATCH (p:Admin) WITH p, 1 AS rank RETURN p {.name, rank, older: p.age + 1}, p {.*} AS everything;
//> p | everything
//> {name: 'Bo', older: 46, rank: 1} | {age: 45, name: 'Bo'}
RETURN reduce(total = 0, x IN [1, 2, 3] | total + x * x) AS squares;
//> squares
//> 14
MATCH (h:Host) WHERE h.name =~ '(?i)WEB-\d' RETURN h.name, h.name =~ 'web' AS part;
//> h.name | part
//> web-1 | false

// The last 90 days.
MATCH (p:Person) WHERE p.seen >= date('2024-04-01') - duration({days: 90}) RETURN p.name, p.seen, p.seen.quarter;
//> p.name | p.seen | p.seen.quarter
//> Ann | 2024-03-09 | 1
RETURN date() - duration('P90D') < date() AS earlier, datetime('2024-03-31T00:30[Europe/Berlin]') + duration('PT2H') AS later;
//> earlier | later
//> true | 2024-03-31T03:30+02:00[Europe/Berlin]

// Functions that the TCK leaves out.
RETURN round(2.5), round(-2.5), round(1.005, 2), round(2.5, 0, 'HALF_EVEN'), round(1234, -2), abs(-3), sign(-0.5);
//> round(2.5) | round(-2.5) | round(1.005, 2) | round(2.5, 0, 'HALF_EVEN') | round(1234, -2) | abs(-3) | sign(-0.5)
//> 3.0 | -2.0 | 1.01 | 2.0 | 1200.0 | 3 | -1
RETURN toIntegerList(['1', 'x', 2.7]), toFloat('inf'), nullIf(1, 1), isEmpty(''), btrim('xax', 'x'), split('a,b;c', [',', ';']);
//> toIntegerList(['1', 'x', 2.7]) | toFloat('inf') | nullIf(1, 1) | isEmpty('') | btrim('xax', 'x') | split('a,b;c', [',', ';'])
//> [1, null, 2] | null | null | true | a | ['a', 'b', 'c']
UNWIND [1, 2, 3, 4] AS x RETURN stDev(x), stDevP(x), percentileCont(x, 0.5), percentileDisc(x, 0.5), avg(duration({days: x}));
//> stDev(x) | stDevP(x) | percentileCont(x, 0.5) | percentileDisc(x, 0.5) | avg(duration({days: x}))
//> 1.2909944487358056 | 1.118033988749895 | 2.5 | 2 | P2DT12H
MATCH (a:Admin) WITH elementId(a) AS element, id(a) AS number MATCH (b), (c) WHERE elementId(b) = element AND id(c) = number RETURN b = c;
//> b = c
//> true

// Indexes and constraints.
CREATE INDEX FOR (p:Person) ON (p.age);
//> added 1 index
CREATE INDEX FOR (p:Person) ON (p.age);
//> AlreadyExists error: `index_Person_age`, or the same index under another name, exists already; add IF NOT EXISTS (line 1, column 21)
//>   CREATE INDEX FOR (p:Person) ON (p.age)
//>                       ^^^^^^
CREATE CONSTRAINT host_name IF NOT EXISTS FOR (h:Host) REQUIRE h.name IS UNIQUE;
//> added 1 constraint
CREATE (:Host {name: 'db-1'});
//> Constraint error: another Host already has name "db-1"
SHOW INDEXES;
//> name | type | entityType | labelsOrTypes | properties | state | populationPercent | owningConstraint | createStatement
//> host_name | RANGE | NODE | ['Host'] | ['name'] | ONLINE | 100.0 | host_name | CREATE CONSTRAINT `host_name` FOR (n:`Host`) REQUIRE (n.`name`) IS UNIQUE
//> index_Person_age | RANGE | NODE | ['Person'] | ['age'] | ONLINE | 100.0 | null | CREATE INDEX `index_Person_age` FOR (n:`Person`) ON (n.`age`)
SHOW CONSTRAINTS YIELD name, properties WHERE name STARTS WITH 'host' RETURN properties;
//> properties
//> ['name']
DROP CONSTRAINT host_name;
//> removed 1 constraint
DROP INDEX missing IF EXISTS;
//> no changes
DROP INDEX missing;
//> Semantic error: there is no index named `missing` (line 1, column 12)
//>   DROP INDEX missing
//>              ^^^^^^^
CALL db.labels();
//> label
//> Admin
//> Disk
//> Host
//> Key
//> Person
CALL db.relationshipTypes() YIELD relationshipType RETURN collect(relationshipType) AS types;
//> types
//> ['calls', 'has', 'holds', 'knows', 'runs']

// Java's escapes in regular expressions.
RETURN '<a>' =~ '\\<a\\>' AS angles, 'a.b' =~ '\\Qa.b\\E' AS quoted, 'axb' =~ '\\Qa.b\\E' AS other, 'é' =~ '[\\w-]' AS word;
//> angles | quoted | other | word
//> true | true | false | false

// Computed keys, tests after WHEN, and ORDER BY as a clause.
MATCH (h:Host {name: 'db-1'}) SET h['o' + 's'] = 'bsd' REMOVE h['visits'] RETURN h;
//> h
//> (:Host {name: 'db-1', os: 'bsd'})
//> set 2 properties
UNWIND [1, 2, 5, null, 3] AS x RETURN collect(CASE x WHEN 1, 2 THEN 'few' WHEN > 3 THEN 'many' WHEN IS NULL THEN '?' ELSE 'some' END) AS words;
//> words
//> ['few', 'few', 'many', '?', 'some']
CYPHER 5 runtime=slotted MATCH (p:Person) ORDER BY p.name DESC LIMIT 1 RETURN p.name;
//> p.name
//> Cy

// What scripts for Neo4j call before their work.
CALL db.awaitIndexes(300);

CALL db.awaitIndexes() CALL db.ping() YIELD success RETURN success;
//> success
//> true
