CREATE INDEX ticket FOR (i:Incident) ON (i.ticket);
MATCH (a:ThreatActor {name: 'Onyx Weasel'}) CREATE (:Incident {name: 'IR-7', ticket: 4711, opened: date('2025-06-02')})-[:attributedTo]->(a);
MATCH (a:ThreatActor {name: 'Marble Jackal'}) SET a.watched = true;
MATCH (:ThreatActor {name: 'Onyx Weasel'})-[f:usesTool]->(:Tool {name: 'AnyDesk'}) SET f.confidence = 0.25;
MATCH (m:Malware {name: 'QuillRAT'}) SET m.name = 'Quillback';
MATCH (t:Target {name: 'insurance'}) DETACH DELETE t;
