// Inverse, synonym and symmetric names, provenance, and the algorithms.
MATCH (bear:Actor {name: 'Bear'})
CREATE (cat:Actor {name: 'Cat'}), (dog:Actor {name: 'Dog'}), (worm:Malware {name: 'Worm'}), (rat:Malware {name: 'Rat'}),
       (energy:Target {name: 'energy'}), (banks:Target {name: 'banks'}),
       (bear)-[:uses {confidence: 0.9}]->(worm), (rat)-[:usedBy]->(bear), (cat)-[:deploys]->(worm), (bear)-[:alias]->(dog),
       (worm)-[:hits]->(energy), (rat)-[:hits]->(energy), (rat)-[:hits]->(banks), (cat)-[:hits]->(banks);
//> created 6 nodes, created 8 relationships, set 7 properties, added 6 labels

// Every name is the one stored edge.
MATCH (m)-[r:usedBy]->(a) RETURN m.name, type(r), startNode(r).name ORDER BY m.name, a.name;
//> m.name | type(r) | startNode(r).name
//> Rat | uses | Bear
//> Worm | uses | Bear
//> Worm | uses | Cat
MATCH (:Actor)-[r:uses|deploys|usedBy]-(:Malware) RETURN count(r);
//> count(r)
//> 3
MATCH (a:Actor {name: 'Cat'}), (m:Malware {name: 'Worm'}) MERGE (m)-[:usedBy]->(a);
//> no changes
MATCH (a {name: 'Dog'})-[:alias]->(b) MERGE (a)-[:alias]->(b) RETURN b.name;
//> b.name
//> Bear
//> no changes
MATCH (a {name: 'Dog'})-[:alias*1..3]->(b) RETURN DISTINCT b.name;
//> b.name
//> Bear

// Patterns that can match nothing are pointed out.
MATCH (a:Actors)-[:USES]->(m) RETURN m;
//> warning: the ontology has no label `Actors`; did you mean `Actor`? (line 1, column 10)
//>   MATCH (a:Actors)-[:USES]->(m) RETURN m
//>            ^^^^^^
//> warning: the ontology has no relationship type `USES`; did you mean `uses`? (line 1, column 20)
//>   MATCH (a:Actors)-[:USES]->(m) RETURN m
//>                      ^^^^
//> m
MATCH (m:Malware)-[:uses]->(a:Actor) RETURN m;
//> warning: `uses` runs the other way; did you mean (:Malware)<-[:uses]-(:Actor)? (line 1, column 18)
//>   MATCH (m:Malware)-[:uses]->(a:Actor) RETURN m
//>                    ^^^^^^^^^^
//> m
MATCH (a:Actor) MATCH (a)-[:usedBy]->(m) RETURN m;
//> warning: `usedBy` runs the other way; did you mean (:Actor)<-[:usedBy]-()? (line 1, column 26)
//>   MATCH (a:Actor) MATCH (a)-[:usedBy]->(m) RETURN m
//>                            ^^^^^^^^^^^^
//> m
MATCH (:Target)-[:uses]-(:Malware) RETURN count(*);
//> warning: `uses` never joins (:Target) and (:Malware); it runs from Actor to Malware (line 1, column 16)
//>   MATCH (:Target)-[:uses]-(:Malware) RETURN count(*)
//>                  ^^^^^^^^^
//> count(*)
//> 0

// Writes that the schema forbids leave nothing behind.
MATCH (t:Target {name: 'banks'}) CREATE (a:Actor {name: 'Elk'}), (t)-[:uses]->(a);
//> Constraint error: the schema does not allow (:Target)-[:uses]->(:Actor); it allows: (:Actor)-[:uses]->(:Malware) (line 1, column 69)
//>   MATCH (t:Target {name: 'banks'}) CREATE (a:Actor {name: 'Elk'}), (t)-[:uses]->(a)
//>                                                                       ^^^^^^^^^^
CREATE (:Actor {name: 'Cat'});
//> Constraint error: another Actor already has name "Cat"
CREATE (:Actor);
//> Constraint error: every Actor needs the property name
CREATE (a:Actor) SET a.name = 'Fox';
//> created 1 node, set 1 property, added 1 label
MATCH (a:Actor) RETURN count(*);
//> count(*)
//> 4
CREATE (:Report {name: 'forged.pdf'});
//> Constraint error: Report is provenance, which only ingesting, importing and correcting can change (line 1, column 8)
//>   CREATE (:Report {name: 'forged.pdf'})
//>          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
MATCH (r:Report) SET r.name = 'other.pdf';
//> Constraint error: Report is provenance, which only ingesting, importing and correcting can change (line 1, column 22)
//>   MATCH (r:Report) SET r.name = 'other.pdf'
//>                        ^
MATCH (:Report)-[m:mentions]->() DELETE m;
//> Constraint error: Report is provenance, which only ingesting, importing and correcting can change (line 1, column 41)
//>   MATCH (:Report)-[m:mentions]->() DELETE m
//>                                           ^

// PageRank leaves provenance out, and follows an inverse name backwards.
CALL pageRank({}) YIELD node, score RETURN node.name, round(score, 4) AS score ORDER BY score DESC, node.name;
//> node.name | score
//> energy | 0.4496
//> banks | 0.2956
//> Worm | 0.2563
//> Dog | 0.1925
//> Rat | 0.1925
//> Bear | 0.15
//> Cat | 0.15
//> Fox | 0.15
CALL pageRank({labels: ['Actor', 'Malware'], types: ['usedBy'], dampingFactor: 0.5}) YIELD node, score
RETURN node.name, score ORDER BY score DESC LIMIT 2;
//> node.name | score
//> Bear | 0.875
//> Cat | 0.625
MATCH (a {name: 'Cat'}) CALL pageRank({sourceNodes: [a], weight: 'confidence'}) YIELD node, score WHERE score > 0
RETURN node.name, round(score, 4) ORDER BY node.name;
//> node.name | round(score, 4)
//> Cat | 0.15
//> Worm | 0.0638
//> banks | 0.0638
//> energy | 0.0542

// Bear shares Worm (degree 3) and Rat (degree 3) with energy, so Adamic/Adar is 2 / ln 3.
MATCH (a:Actor {name: 'Bear'}) CALL predictLinks(a, {label: 'Target', method: 'adamicAdar'}) YIELD node, score, via
RETURN node.name, round(score, 4), [n IN via | n.name] AS shared;
//> node.name | round(score, 4) | shared
//> energy | 1.8205 | ['Worm', 'Rat']
//> banks | 0.9102 | ['Rat']
MATCH (a {name: 'Bear'}), (t {name: 'energy'})
RETURN commonNeighbors(a, t), round(adamicAdar(a, t), 4), round(resourceAllocation(a, t), 4), round(jaccard(a, t), 4),
       gds.alpha.linkprediction.commonNeighbors(a, t, {relationshipQuery: 'hits'}) AS onlyHits;
//> commonNeighbors(a, t) | round(adamicAdar(a, t), 4) | round(resourceAllocation(a, t), 4) | round(jaccard(a, t), 4) | onlyHits
//> 2.0 | 1.8205 | 0.6667 | 0.6667 | 0.0
MATCH (a {name: 'Bear'}) CALL similarNodes(a, {label: 'Actor', limit: 1}) YIELD node, score RETURN node.name, score;
//> node.name | score
//> Cat | 0.25
CALL connectedComponents({types: ['alias']}) YIELD node, component
WITH component, collect(node.name) AS names WHERE size(names) > 1 RETURN names;
//> names
//> ['Bear', 'Dog']
CALL louvain() YIELD node, community RETURN community, collect(node.name) ORDER BY community;
//> community | collect(node.name)
//> 0 | ['Bear', 'Dog', 'Rat']
//> 1 | ['Cat', 'banks']
//> 2 | ['Worm', 'energy']
//> 3 | ['Fox']

// An algorithm sees the writes of its own statement.
MATCH (a {name: 'Fox'}), (m {name: 'Rat'}) CREATE (a)-[:uses]->(m)
WITH a CALL predictLinks(a, {label: 'Target', method: 'commonNeighbors'}) YIELD node, score RETURN node.name, score;
//> node.name | score
//> energy | 1.0
//> banks | 1.0
//> created 1 relationship

CALL pageRank({damping: 0.5});
//> Argument error: there is no option `damping`; did you mean `dampingFactor`? (line 1, column 6)
//>   CALL pageRank({damping: 0.5})
//>        ^^^^^^^^
CALL pageRank({labels: ['Actr']});
//> Argument error: labels: the ontology has no label `Actr`; did you mean `Actor`? (line 1, column 6)
//>   CALL pageRank({labels: ['Actr']})
//>        ^^^^^^^^
CALL pageRank({dampingFactor: 1.5});
//> Argument error: the damping factor must be at least 0 and below 1, but is 1.5 (line 1, column 6)
//>   CALL pageRank({dampingFactor: 1.5})
//>        ^^^^^^^^
MATCH (a {name: 'Bear'}) CALL predictLinks(a, {method: 'magic'}) YIELD node RETURN node;
//> Argument error: method: "magic" is not one of commonNeighbors, adamicAdar, jaccard, resourceAllocation (line 1, column 31)
//>   MATCH (a {name: 'Bear'}) CALL predictLinks(a, {method: 'magic'}) YIELD node RETURN node
//>                                 ^^^^^^^^^^^^
RETURN adamicAdar(null, null);
//> Type error: expected a node, found null (line 1, column 8)
//>   RETURN adamicAdar(null, null)
//>          ^^^^^^^^^^^^^^^^^^^^^^
CALL db.ontology() YIELD type, from, to WHERE type = 'hits' RETURN from, to;
//> from | to
//> Actor | Target
//> Malware | Target

// Direction is checked for any type and any length too.
MATCH (:Malware)-[:uses*1..2]->(:Actor) RETURN count(*);
//> warning: `uses` runs the other way; did you mean (:Malware)<-[:uses*]-(:Actor)? (line 1, column 17)
//>   MATCH (:Malware)-[:uses*1..2]->(:Actor) RETURN count(*)
//>                   ^^^^^^^^^^^^^^^
//> count(*)
//> 0
MATCH (:Malware)-->(:Actor) RETURN count(*);
//> warning: every relationship between these runs the other way; did you mean (:Malware)<-[]-(:Actor)? (line 1, column 17)
//>   MATCH (:Malware)-->(:Actor) RETURN count(*)
//>                   ^^^
//> count(*)
//> 0
MATCH (:Actor {name: 'Dog'})-[*2..3]->(:Target) RETURN count(*);
//> count(*)
//> 3
MATCH ()-[r:usedBy]->() WHERE type(r) = 'usedBy' RETURN count(*);
//> warning: type() gives the stored name, `uses`, and never `usedBy` (line 1, column 41)
//>   MATCH ()-[r:usedBy]->() WHERE type(r) = 'usedBy' RETURN count(*)
//>                                           ^^^^^^^^
//> count(*)
//> 0
