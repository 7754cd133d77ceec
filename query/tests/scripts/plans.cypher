// Each of the planner's rules, seen in the plan that it gives.
UNWIND range(0, 19) AS i CREATE (:Team {name: 'team' + i, rank: i});
//> created 20 nodes, set 40 properties, added 20 labels
UNWIND range(0, 399) AS i MATCH (t:Team {rank: i % 20}) CREATE (:Player {name: 'player' + i, age: i % 30})-[:playsFor]->(t);
//> created 400 nodes, created 400 relationships, set 800 properties, added 400 labels
MATCH (a:Player), (b:Player) WHERE a.age = 1 AND b.age = 2 CREATE (a)-[:knows]->(b);
//> created 196 relationships

// It starts at the most selective node, even across clauses.
EXPLAIN MATCH (p:Player) MATCH (p)-[:playsFor]->(t:Team) WHERE t.name = 'team3' RETURN p.age;
//> operator | details
//> Lookup | (t:Team) by name = 'team3'
//> Expand | (t)<-[:playsFor]-(p:Player)
//> Project | p.age

// It counts from degrees, groups by node, and reads names only for the rows that are kept.
PROFILE MATCH (p:Player)-[:playsFor]->(t:Team) RETURN t.name AS team, count(p) AS size ORDER BY size DESC LIMIT 3;
//> operator | details | rows
//> Scan | (t:Team) | 20
//> CountEdges | (t)<-[:playsFor]-(p:Player) | 20
//> Aggregate | count(p) by t | 20
//> Top | count(p) DESC | 3
//> Slice | LIMIT 3 | 3
//> Project | t.name AS team | 3
//> Project | count(p) AS size | 3
EXPLAIN MATCH (p:Player) RETURN count(*);
//> operator | details
//> CountNodes | (p:Player)
//> Aggregate | count(*)
//> Project | count(*)
EXPLAIN MATCH (t:Team) OPTIONAL MATCH (t)<-[:playsFor]-(p) RETURN t, count(p);
//> operator | details
//> Scan | (t:Team)
//> Optional |
//> · CountEdges | (t)<-[:playsFor]-(p)
//> Aggregate | count(p) by t
//> Project | count(p)

// A pattern as a condition stops at the degree.
EXPLAIN MATCH (p:Player) WHERE NOT (p)-[:knows]->() RETURN p.name;
//> operator | details
//> Scan | (p:Player)
//> Filter | NOT (p)-[:knows]->()
//> · CountEdges | (p)-[:knows]->(_2)
//> Project | p.name

// A cycle is closed by intersecting sorted lists.
EXPLAIN MATCH (a)-[:knows]->(b)-[:playsFor]->(t)<-[:playsFor]-(a) RETURN a, b, t;
//> operator | details
//> Scan | (a)
//> Expand | (a)-[:knows]->(b)
//> Intersect | (b)-[:playsFor]->(t), (a)-[:playsFor]->(t)
//> Filter | disjoint(_3, _5)

// When repeats make no difference, a variable-length hop is a breadth-first search.
EXPLAIN MATCH (:Player {name: 'player1'})-[r:knows*1..4]-(b) WHERE all(k IN r WHERE k.rank IS NULL) RETURN DISTINCT b;
//> operator | details
//> Lookup | (_0:Player) by name = 'player1'
//> Reach | (_0)-[r:knows*1..4]-(b) WHERE k.rank IS NULL
//> Distinct | b
EXPLAIN MATCH (:Player {name: 'player1'})-[:knows*1..4]-(b) RETURN b;
//> operator | details
//> Lookup | (_0:Player) by name = 'player1'
//> Paths | (_0)-[:knows*1..4]-(b)

// Equal properties join by look-ups.
EXPLAIN MATCH (t:Team), (p:Player) WHERE p.age = t.rank RETURN t, p;
//> operator | details
//> Scan | (t:Team)
//> Lookup | (p:Player) by age = t.rank

// EXPLAIN runs nothing.
EXPLAIN MATCH (t:Team) MERGE (t)-[:in]->(:League {name: $league}) SET t.seen = true;
//> operator | details
//> Scan | (t:Team)
//> Merge | (_1:League), (t)-[:in]->(_1)
//> · Expand | (t)-[:in]->(_1:League) WHERE _1.name = $league
//> Set | t
MATCH (t:Team) WHERE t.rank = 0 RETURN t;
//> t
//> (:Team {name: 'team0', rank: 0})

// Rows that have come to the same node are merged before the next hop.
EXPLAIN MATCH (:Team {name: 'team1'})<-[:playsFor]-()-[:knows]->(b) MATCH (b)-[:playsFor]->(t) RETURN t, count(*);
//> operator | details
//> Lookup | (_0:Team) by name = 'team1'
//> Expand | (_0)<-[:playsFor]-(_2)
//> Expand | (_2)-[:knows]->(b)
//> CountRepeats | b
//> Expand | (b)-[:playsFor]->(t)
//> Aggregate | count(*) by t
//> Project | count(*)

// Paths are enumerated from the known end, and not once for each possible far end.
EXPLAIN MATCH ({name: 'player1'})-[:knows*1..3]->(b) RETURN count(*);
//> operator | details
//> Lookup | (_0) by name = 'player1'
//> Paths | (_0)-[:knows*1..3]->(b)
//> Aggregate | count(*)
//> Project | count(*)
