// What scripts that were written for Neo4j say beyond openCypher.

CREATE DATABASE neo4j IF NOT EXISTS WAIT;
USE system SHOW DATABASES;
//> name | type | aliases | requestedStatus | currentStatus | default | home
//> neo4j | standard | [] | online | online | true | true
SHOW DEFAULT DATABASE YIELD name;
//> name
//> neo4j
SHOW DATABASE other YIELD name;
//> name
CALL dbms.components() YIELD name, edition;
//> name | edition
//> Neo4j Kernel | community
//> Quipu | community

USE neo4j CREATE CONSTRAINT ON (p:Person) ASSERT p.name IS UNIQUE;
//> added 1 constraint
CREATE INDEX ON :Person(age);
//> added 1 index
CREATE RANGE INDEX `odd name` IF NOT EXISTS FOR (h:Host) ON (h.site, h.address) OPTIONS {};
//> added 1 index
CREATE INDEX FOR (p:Person) ON p.age;
//> AlreadyExists error: `index_Person_age`, or the same index under another name, exists already; add IF NOT EXISTS (line 1, column 21)
//>   CREATE INDEX FOR (p:Person) ON p.age
//>                       ^^^^^^
CREATE INDEX since IF NOT EXISTS FOR ()-[k:KNOWS]-() ON (k.since);
//> warning: no index is made: relationships are found from their nodes or their type (line 1, column 38)
//>   CREATE INDEX since IF NOT EXISTS FOR ()-[k:KNOWS]-() ON (k.since)
//>                                        ^^^^^^^^^^^^^^^^^^
CREATE LOOKUP INDEX labels IF NOT EXISTS FOR (n) ON EACH labels(n);
CALL db.awaitIndex('odd name');
SHOW INDEXES YIELD * WHERE type <> 'LOOKUP' RETURN name, state, owningConstraint, createStatement;
//> name | state | owningConstraint | createStatement
//> constraint_Person_name | ONLINE | constraint_Person_name | CREATE CONSTRAINT `constraint_Person_name` FOR (n:`Person`) REQUIRE (n.`name`) IS UNIQUE
//> index_Person_age | ONLINE | null | CREATE INDEX `index_Person_age` FOR (n:`Person`) ON (n.`age`)
//> odd name | ONLINE | null | CREATE INDEX `odd name` FOR (n:`Host`) ON (n.`site`, n.`address`)
SHOW RANGE INDEXES YIELD type, name ORDER BY name DESC LIMIT 2 WHERE name <> 'odd name';
//> type | name
//> RANGE | index_Person_age
SHOW VECTOR INDEXES YIELD name;
//> name
SHOW UNIQUE CONSTRAINTS YIELD name, ownedIndex;
//> name | ownedIndex
//> constraint_Person_name | constraint_Person_name

CREATE (a:Person:Analyst {name: 'Ada', age: 36, tags: ['x']})-[:KNOWS {since: 1833}]->(:Person {name: 'Charles'}),
       (a)-[:RUNS]->(:Host), (:Person {name: 'Mary', age: 'unknown'}) FINISH;
//> created 4 nodes, created 2 relationships, set 7 properties, added 5 labels
MATCH (p:Person) FINISH;
MATCH (p:Person) USING INDEX p:Person(name) USING SCAN p:Person WHERE p.name = 'Ada' RETURN p.age;
//> p.age
//> 36
MATCH (p:Person) OPTIONAL CALL (p) { MATCH (p)-->(o) RETURN labels(o)[0] AS other ORDER BY other }
RETURN p.name, other ORDER BY p.name, other;
//> p.name | other
//> Ada | Host
//> Ada | Person
//> Charles | null
//> Mary | null
UNWIND ['Host', 'None'] AS wanted OPTIONAL CALL db.labels() YIELD label WHERE label = wanted RETURN wanted, label;
//> wanted | label
//> Host | Host
//> None | null

CALL db.schema.visualization() YIELD nodes UNWIND nodes AS n RETURN id(n), labels(n), n.indexes, keys(n);
//> id(n) | labels(n) | n.indexes | keys(n)
//> -1 | ['Analyst'] | [] | ['constraints', 'indexes', 'name']
//> -2 | ['Host'] | ['site,address'] | ['constraints', 'indexes', 'name']
//> -3 | ['Person'] | ['age'] | ['constraints', 'indexes', 'name']
CALL db.schema.visualization() YIELD relationships UNWIND relationships AS r
RETURN startNode(r).name, type(r), endNode(r).name, r;
//> startNode(r).name | type(r) | endNode(r).name | r
//> Analyst | KNOWS | Person | [:KNOWS {name: 'KNOWS'}]
//> Person | KNOWS | Person | [:KNOWS {name: 'KNOWS'}]
//> Analyst | RUNS | Host | [:RUNS {name: 'RUNS'}]
//> Person | RUNS | Host | [:RUNS {name: 'RUNS'}]
CALL db.schema.nodeTypeProperties();
//> nodeType | nodeLabels | propertyName | propertyTypes | mandatory
//> :`Analyst`:`Person` | ['Analyst', 'Person'] | name | ['String'] | true
//> :`Analyst`:`Person` | ['Analyst', 'Person'] | age | ['Long'] | true
//> :`Analyst`:`Person` | ['Analyst', 'Person'] | tags | ['StringArray'] | true
//> :`Host` | ['Host'] | null | null | false
//> :`Person` | ['Person'] | name | ['String'] | true
//> :`Person` | ['Person'] | age | ['String'] | false
CALL db.schema.relTypeProperties();
//> relType | propertyName | propertyTypes | mandatory
//> :`KNOWS` | since | ['Long'] | true
//> :`RUNS` | null | null | false

MATCH (p:Person {name: 'Mary'}) NODETACH DELETE p;
//> deleted 1 node
