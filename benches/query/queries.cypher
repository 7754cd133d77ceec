// Queries for the graphs that benches/query.rs makes. Each has a "// name:" line before it.

// name: find_by_name
MATCH (c:Campaign {name: 'Campaign-3'}) RETURN c.id;

// name: find_by_unindexed_key
MATCH (m:Malware {id: 4321}) RETURN m.name;

// name: count_edges
MATCH ()-[r]->() RETURN count(r);

// name: count_by_type
MATCH ()-[r]->() RETURN type(r) AS type, count(*) AS edges ORDER BY type;

// name: count_by_label
MATCH (n) RETURN labels(n) AS labels, count(*) AS nodes ORDER BY labels;

// name: highest_degree
MATCH (n)--() RETURN n.name AS name, count(*) AS degree ORDER BY degree DESC, name LIMIT 10;

// name: degree_subquery
MATCH (a:ThreatActor) RETURN a.name AS name, COUNT { (a)-->() } AS degree ORDER BY degree DESC, name LIMIT 10;

// name: group_by_number
MATCH (:ThreatActor)-[r:hasAssociatedMalware]->() RETURN round(r.confidence * 10) AS band, count(*) ORDER BY band;

// name: group_by_string
MATCH (m:Malware) RETURN right(m.name, 2) AS ending, count(*) AS n ORDER BY n DESC, ending LIMIT 5;

// name: group_by_pair
MATCH (c:Campaign)-[:usesMalware]->(:Malware)-[:hasTargetedField]->(t:Target)
RETURN c.name AS campaign, t.name AS target, count(*) AS n ORDER BY n DESC, campaign, target LIMIT 10;

// name: count_two_hops
MATCH (a)-[:hasAlias]->(b)-[:hasAlias]->(c) RETURN count(*);

// name: count_three_hops
MATCH (:ThreatActor)-[:hasAssociatedCampaign]->()-[:usesMalware]->()-[:hasTargetedField]->(t:Target)
RETURN t.name AS target, count(*) AS n ORDER BY n DESC, target LIMIT 10;

// name: distinct_three_hops
MATCH (:ThreatActor {name: 'ThreatActor-5'})-[:hasAssociatedMalware]->()<-[:usesMalware]-()-[:hasTargetedField]->(t)
RETURN count(DISTINCT t);

// name: rivals
MATCH (a:ThreatActor {name: 'ThreatActor-5'})-[:hasAssociatedMalware]->(m)<-[:hasAssociatedMalware]-(b)
RETURN b.name AS rival, count(m) AS shared ORDER BY shared DESC, rival LIMIT 10;

// name: shared_by_two
MATCH (:ThreatActor {name: 'ThreatActor-1'})-->(x)<--(:ThreatActor {name: 'ThreatActor-2'}) RETURN count(x);

// name: closed_triangles
MATCH (a:ThreatActor)-[:hasAssociatedMalware]->(m)-[:hasTargetedField]->(t)<-[:hasTargetedField]-(a) RETURN count(*);

// name: within_four_hops
MATCH (:ThreatActor {name: 'ThreatActor-5'})-[*1..4]-(n) RETURN count(DISTINCT n);

// name: shortest_path
MATCH p = shortestPath((:ThreatActor {name: 'ThreatActor-90'})-[*]-(:Target {name: 'Target-70'})) RETURN length(p);

// name: strongest_edges
MATCH (a)-[r:hasTargetedField]->(t) RETURN a.name AS a, t.name AS t ORDER BY r.confidence DESC, a, t LIMIT 10;

// name: sort_all_names
MATCH (a:ThreatActor) WITH a.name AS name ORDER BY name DESC RETURN collect(name)[0];

// name: collect_names
MATCH (c:Campaign)-[:usesMalware]->(m) WITH c, collect(m.name) AS names RETURN max(size(names));

// name: regular_expression
MATCH (m:Malware) WHERE m.name =~ '.*-1\\d*99' RETURN count(*);

// name: lower_case_search
MATCH (m:Malware) WHERE toLower(m.name) CONTAINS 'ware-99' RETURN count(*);

// name: either_test
MATCH (m:Malware) WHERE m.id % 1000 = 0 OR m.name ENDS WITH '999' RETURN count(*);

// name: exists_two_hops
MATCH (a:ThreatActor) WHERE EXISTS { (a)-[:hasAssociatedCampaign]->()-[:usesMalware]->() } RETURN count(*);

// name: look_up_many
UNWIND range(0, 999) AS i MATCH (m:Malware {name: 'Malware-' + i})-->(t) RETURN count(t);

// name: first_rows
MATCH (a)-[r]->(b) RETURN a.name, type(r), b.name LIMIT 25;

// name: all_rows
MATCH (a:ThreatActor)-[r:hasAlias]->(b) RETURN a.name, b.name, r.confidence;

// name: predict_links
MATCH (a:ThreatActor {name: 'ThreatActor-5'}) CALL predictLinks(a, {label: 'Target'}) YIELD node, score
RETURN node.name AS target, score ORDER BY score DESC, target LIMIT 10;

// name: page_rank
CALL pageRank({}) YIELD node, score RETURN node.name AS name, score ORDER BY score DESC, name LIMIT 10;
