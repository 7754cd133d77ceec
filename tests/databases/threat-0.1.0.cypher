CREATE (:ThreatActor {name: 'Paper Heron', ticket: 'IR-7'})-[:hasAssociatedMalware]->(:Malware {name: 'INKWELL'});
MATCH (a:ThreatActor {name: 'Granite Fox'}) SET a.watched = true;
MATCH (:ThreatActor {name: 'Granite Fox'})-[f:hasAlias]-() SET f.checked = true;
MATCH (:ThreatActor {name: 'Onyx Weasel'})-[f:usesTool]->(:Tool {name: 'AnyDesk'}) SET f.confidence = 0.25;
MATCH (:ThreatActor {name: 'Tundra Magpie'})-[f:hasAssociatedMalware]->(:Malware {name: 'NettleDoor'}) DELETE f;
MATCH (a:ThreatActor {name: 'Tundra Magpie'}) SET a.name = 'Arctic Magpie';
MATCH (t:Target {name: 'insurance'}) DETACH DELETE t;
MATCH (m:Malware {name: 'Cobalt Strike'}) DETACH DELETE m CREATE (:Tool {name: 'Cobalt Strike'});
