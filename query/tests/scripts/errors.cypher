// Each error names its cause and points at it.
CREATE (:Person {name: 'Ann'})-[:knows]->(:Host {name: 'db'});
//> created 2 nodes, created 1 relationship, set 2 properties, added 2 labels

MATCH (n) RETRUN n;
//> Syntax error: expected a clause or the end of the query, found `RETRUN`; did you mean `RETURN`? (line 1, column 11)
//>   MATCH (n) RETRUN n
//>             ^^^^^^
MACTH (n) RETURN n;
//> Syntax error: expected a clause such as MATCH or RETURN, found `MACTH`; did you mean `MATCH`? (line 1, column 1)
//>   MACTH (n) RETURN n
//>   ^^^^^
MATCH (n)
WHERE n.name =
RETURN n;
//> Syntax error: expected an expression, found `RETURN` (line 3, column 1)
//>   RETURN n
//>   ^^^^^^
MATCH (n:Person RETURN n;
//> Syntax error: expected `)`, found `RETURN` (line 1, column 17)
//>   MATCH (n:Person RETURN n
//>                   ^^^^^^
MATCH (n)-[:knows]>(m) RETURN n;
//> Syntax error: expected `-`, found `>` (line 1, column 19)
//>   MATCH (n)-[:knows]>(m) RETURN n
//>                     ^
MATCH (n) WHERE n.name = ‘Ann’ RETURN n;
//> Syntax error: expected an expression, found `‘`; use straight quotes (line 1, column 26)
//>   MATCH (n) WHERE n.name = ‘Ann’ RETURN n
//>                            ^
MATCH (person) RETURN '世界', persn.name;
//> Syntax error: the variable `persn` is not defined; did you mean `person`? (line 1, column 29)
//>   MATCH (person) RETURN '世界', persn.name
//>                                 ^^^^^
MATCH (n);
//> Syntax error: a query must end with RETURN or with a clause that writes (line 1, column 1)
//>   MATCH (n)
//>   ^^^^^
RETURN toUper('a');
//> Syntax error: there is no function `toUper`; did you mean `toUpper`? (line 1, column 8)
//>   RETURN toUper('a')
//>          ^^^^^^
RETURN substring('a');
//> Syntax error: substring() takes 2 to 3 arguments, not 1 (line 1, column 8)
//>   RETURN substring('a')
//>          ^^^^^^^^^
RETURN pageRank({});
//> Syntax error: there is no function `pageRank`; it is a procedure: CALL pageRank(…) YIELD … (line 1, column 8)
//>   RETURN pageRank({})
//>          ^^^^^^^^
CALL pagerang({});
//> Procedure error: there is no procedure `pagerang`; did you mean `pageRank`? (line 1, column 6)
//>   CALL pagerang({})
//>        ^^^^^^^^
CALL pageRank({}) YIELD nodeId RETURN nodeId;
//> Syntax error: pageRank has no output `nodeId`; it yields node, score (line 1, column 25)
//>   CALL pageRank({}) YIELD nodeId RETURN nodeId
//>                           ^^^^^^
MATCH (n) WHERE count(n) > 1 RETURN n;
//> Syntax error: count() cannot aggregate here; compute it as an item of WITH or RETURN (line 1, column 17)
//>   MATCH (n) WHERE count(n) > 1 RETURN n
//>                   ^^^^^
MATCH (n) RETURN n.name + count(*);
//> Syntax error: `n` is used beside an aggregation, but is not a grouping key; return it as a column of its own (line 1, column 18)
//>   MATCH (n) RETURN n.name + count(*)
//>                    ^
MATCH (n) RETURN size((n)--());
//> Syntax error: a pattern is not a value; use EXISTS { … }, COUNT { … } or [pattern | value] (line 1, column 23)
//>   MATCH (n) RETURN size((n)--())
//>                         ^^^^^^^
MATCH (n) RETURN n LIMIT $count;
//> ParameterMissing error: the parameter $count has no value (line 1, column 26)
//>   MATCH (n) RETURN n LIMIT $count
//>                            ^^^^^^
LOAD CSV FROM 'file:///a.csv' AS row RETURN row;
//> File error: cannot load file:///a.csv: no folder is open to LOAD CSV (line 1, column 15)
//>   LOAD CSV FROM 'file:///a.csv' AS row RETURN row
//>                 ^^^^^^^^^^^^^^^

// Errors while running.
UNWIND [1, 0] AS x RETURN 10 / x;
//> Arithmetic error: 10 / 0 divides by zero (line 1, column 27)
//>   UNWIND [1, 0] AS x RETURN 10 / x
//>                             ^^^^^^
RETURN 9223372036854775807 + 1;
//> Arithmetic error: 9223372036854775807 + 1 overflows a 64-bit integer (line 1, column 8)
//>   RETURN 9223372036854775807 + 1
//>          ^^^^^^^^^^^^^^^^^^^^^^^
MATCH (n:Person) RETURN n.name * 2;
//> Type error: * cannot take a string and an integer (line 1, column 25)
//>   MATCH (n:Person) RETURN n.name * 2
//>                           ^^^^^^^^^^
RETURN 'a' =~ '(?=a)';
//> Argument error: not a regular expression that Quipu can run: look-around, including look-ahead and look-behind, is not supported (line 1, column 8)
//>   RETURN 'a' =~ '(?=a)'
//>          ^^^^^^^^^^^^^^
RETURN date('9 March 2024');
//> Argument error: "9 March 2024" is not a date in ISO 8601 form, such as 2024-03-09, 14:30 or P90D (line 1, column 8)
//>   RETURN date('9 March 2024')
//>          ^^^^^^^^^^^^^^^^^^^^
RETURN duration({day: 1});
//> Argument error: a duration has no unit `day`; did you mean `days`? (line 1, column 8)
//>   RETURN duration({day: 1})
//>          ^^^^^^^^^^^^^^^^^^
MATCH (n:Person) DELETE n;
//> Constraint error: the node still has relationships: delete them first, or use DETACH DELETE (line 1, column 25)
//>   MATCH (n:Person) DELETE n
//>                           ^
RETURN size(range(1, 1000000000000));
//> Limit error: the query needs more than its memory limit of 2048 MiB; narrow it, or add a LIMIT (line 1, column 13)
//>   RETURN size(range(1, 1000000000000))
//>               ^^^^^^^^^^^^^^^^^^^^^^^

// Without a schema, the data say which names and directions exist.
MATCH (n:Persn)-[:know]->(m) RETURN m.nmae;
//> warning: the graph has no label `Persn`; did you mean `Person`? (line 1, column 10)
//>   MATCH (n:Persn)-[:know]->(m) RETURN m.nmae
//>            ^^^^^
//> warning: the graph has no relationship type `know`; did you mean `knows`? (line 1, column 19)
//>   MATCH (n:Persn)-[:know]->(m) RETURN m.nmae
//>                     ^^^^
//> warning: nothing has a property `nmae`; did you mean `name`? (line 1, column 39)
//>   MATCH (n:Persn)-[:know]->(m) RETURN m.nmae
//>                                         ^^^^
//> m.nmae
MATCH (:Host)-[:knows]->(:Person) RETURN count(*);
//> warning: `knows` runs the other way; did you mean (:Host)<-[:knows]-(:Person)? (line 1, column 14)
//>   MATCH (:Host)-[:knows]->(:Person) RETURN count(*)
//>                ^^^^^^^^^^^
//> count(*)
//> 0

CREATE (:Person {born: date('1990-05-01')});
//> created 1 node, set 1 property, added 1 label
MATCH (n) WHERE n.born < '2000-01-01' RETURN count(*);
//> warning: `born` holds a date, which never compares with a string; use date(…) here (line 1, column 26)
//>   MATCH (n) WHERE n.born < '2000-01-01' RETURN count(*)
//>                            ^^^^^^^^^^^^
//> count(*)
//> 0
CALL gds.pageRank.stream('graph');
//> Procedure error: there is no procedure `gds.pageRank.stream`; did you mean `pageRank`? (line 1, column 6)
//>   CALL gds.pageRank.stream('graph')
//>        ^^^^^^^^^^^^^^^^^^^
MATCH (n) WHERE n.born < datetime() - duration('P90D') RETURN count(*);
//> warning: `born` holds a date, which never compares with a datetime; use date(…) here (line 1, column 26)
//>   MATCH (n) WHERE n.born < datetime() - duration('P90D') RETURN count(*)
//>                            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
//> count(*)
//> 0
MATCH (n) WHERE n.born < date() - duration('P90D') RETURN count(*);
//> count(*)
//> 1
RETURN date('2024-01-01') - 90;
//> Type error: - cannot take a date and an integer; give the unit, as in duration({days: 90}) (line 1, column 8)
//>   RETURN date('2024-01-01') - 90
//>          ^^^^^^^^^^^^^^^^^^^^^^^
MATCH (n) WHERE n.name NOT IN ['Ann'] RETURN n;
//> Syntax error: expected a clause or the end of the query, found `NOT`; it goes first, as in NOT x IN list (line 1, column 24)
//>   MATCH (n) WHERE n.name NOT IN ['Ann'] RETURN n
//>                          ^^^
MATCH (n) RETURN n.name, count(*) GROUP BY n.name;
//> Syntax error: expected a clause or the end of the query, found `GROUP`; rows are grouped by the columns that do not aggregate (line 1, column 35)
//>   MATCH (n) RETURN n.name, count(*) GROUP BY n.name
//>                                     ^^^^^
CALL apoc.meta.data();
//> Procedure error: there is no procedure `apoc.meta.data`; Quipu has no APOC (line 1, column 6)
//>   CALL apoc.meta.data()
//>        ^^^^^^^^^^^^^^

USE tests RETURN 1;
//> DatabaseNotFound error: there is no database `tests`: this one answers to `neo4j` (line 1, column 5)
//>   USE tests RETURN 1
//>       ^^^^^

CALL { CREATE () } IN TRANSACTIONS OF 10 ROWS;
//> Semantic error: IN TRANSACTIONS commits on its own, so it cannot run inside a transaction (line 1, column 20)
//>   CALL { CREATE () } IN TRANSACTIONS OF 10 ROWS
//>                      ^^^^^^^^^^^^^^^

CALL { CALL { CREATE () } IN TRANSACTIONS };
//> Syntax error: IN TRANSACTIONS cannot be inside a subquery or a UNION (line 1, column 27)
//>   CALL { CALL { CREATE () } IN TRANSACTIONS }
//>                             ^^^^^^^^^^^^^^^
CALL { CREATE () } IN TRANSACTIONS REPORT STATUS AS s RETURN s;
//> Syntax error: REPORT STATUS needs ON ERROR CONTINUE or ON ERROR BREAK (line 1, column 53)
//>   CALL { CREATE () } IN TRANSACTIONS REPORT STATUS AS s RETURN s
//>                                                       ^
USE system CREATE ();
//> DatabaseNotFound error: there is no database `system` to write to: this one answers to `neo4j` (line 1, column 5)
//>   USE system CREATE ()
//>       ^^^^^^
CREATE DATABASE neo4j;
//> Syntax error: a directory is one database; make another with `quipu init` (line 1, column 1)
//>   CREATE DATABASE neo4j
//>   ^^^^^^
CREATE DATABASE tests IF NOT EXISTS;
//> DatabaseNotFound error: there is no database `tests`: this one answers to `neo4j` (line 1, column 17)
//>   CREATE DATABASE tests IF NOT EXISTS
//>                   ^^^^^
CREATE CONSTRAINT FOR (n:A) REQUIRE n.key IS NODE KEY;
//> Syntax error: a constraint ends in IS UNIQUE; as in Neo4j's Community Edition, there are no others (line 1, column 43)
//>   CREATE CONSTRAINT FOR (n:A) REQUIRE n.key IS NODE KEY
//>                                             ^^
CREATE CONSTRAINT FOR ()-[r:T]-() REQUIRE r.key IS UNIQUE;
//> Syntax error: a constraint covers the nodes of one label, as in FOR (n:Label) (line 1, column 23)
//>   CREATE CONSTRAINT FOR ()-[r:T]-() REQUIRE r.key IS UNIQUE
//>                         ^
CREATE FULLTEXT INDEX words FOR (n:A) ON EACH [n.text];
//> Syntax error: there are no full-text, vector or point indexes; CONTAINS and =~ search text without one (line 1, column 8)
//>   CREATE FULLTEXT INDEX words FOR (n:A) ON EACH [n.text]
//>          ^^^^^^^^
OPTIONAL CALL { CREATE (n) RETURN n } RETURN n;
//> Syntax error: OPTIONAL CALL cannot both write and return rows (line 1, column 10)
//>   OPTIONAL CALL { CREATE (n) RETURN n } RETURN n
//>            ^^^^
FINISH RETURN 1;
//> Syntax error: nothing can follow FINISH (line 1, column 8)
//>   FINISH RETURN 1
//>          ^^^^^^
CREATE INDEX FOR (n) ON (n.key);
//> Syntax error: an index covers the nodes of one label, as in FOR (n:Label) (line 1, column 18)
//>   CREATE INDEX FOR (n) ON (n.key)
//>                    ^
