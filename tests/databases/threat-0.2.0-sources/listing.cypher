MATCH (n) WHERE n.name IS NOT NULL AND NOT n:Report|Import RETURN id(n) AS id, labels(n) AS labels, n.name, n.aliases, n.description, n.watched, n.ticket, n.opened ORDER BY id;
MATCH (a)-[f]->(b) WHERE f.reports IS NOT NULL RETURN id(f) AS id, a.name, type(f) AS type, b.name, f.confidence, f.reports, f.imports, f.first_seen, f.last_seen ORDER BY id;
MATCH (r:Report|Import) RETURN id(r) AS id, r.name, r.source, r.sha256, r.published, r.ingested, r.tlp, r.tlp_given, r.copy_of, COLLECT { MATCH (r)-[:hasText]->(t) RETURN [size(t.text), right(t.text, 40), size(t.mentions)] } AS text, COLLECT { MATCH (r)-[m:mentions]->(n) RETURN n.name + ' ' + m.count ORDER BY n.name } AS mentions, COLLECT { MATCH (c:ReportCopy)-->(r) RETURN c.source } AS copies ORDER BY id;
MATCH (r)-[:states]->(s) RETURN id(s) AS id, id(r) AS source, s.written, left(s.sentence, 30) AS sentence, s.page, s.tlp, [(s)-[:subject]->(a) | id(a)] + [(s)-[:object]->(b) | id(b)] AS ends ORDER BY id;
MATCH (c:Correction) RETURN id(c) AS id, c.action, c.about, c.set, c.into, c.made, c.tlp ORDER BY id;
SHOW INDEXES YIELD name, labelsOrTypes, properties WHERE name = 'ticket';
