"""The jobs that are timed, each as every interface that has it spells it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from archive import name

SAMPLES = Path(__file__).resolve().parents[2] / "examples" / "reports"
OUT = "out"
"""Where a job writes its file or folder, within the working directory."""

EXTENSION = '[[entity]]\nlabel = "Incident"\n\n[[relation]]\nname = "attributedTo"\n'
EXTENSION += 'from = ["Incident"]\nto = ["ThreatActor"]\n'


@dataclass(frozen=True)
class Job:
    title: str
    words: tuple[str, ...] = ()
    """The command line, after `quipu`."""
    call: Any = None
    """What `benches/calls.rs` is asked."""
    cypher: str | None = None
    question: Any = None
    """What the explorer is asked."""
    stdin: Path | None = None
    writes: bool = False
    start: Literal["archive", "corrected", "few", "nothing"] = "archive"
    """The database that it starts from."""


def job(title: str, *words: object, **more: Any) -> Job:
    return Job(title, tuple(map(str, words)), **more)


def change(title: str, *words: object, **more: Any) -> Job:
    return job(title, *words, writes=True, **more)


def query(title: str, cypher: str, *options: str, writes: bool = False) -> Job:
    """With options it is a job of the command alone."""
    if options:
        return job(title, "query", cypher, *options)
    question = None if writes else {"query": cypher}
    ways = {"call": {"query": cypher}, "cypher": cypher, "question": question}
    return job(title, "query", cypher, writes=writes, **ways)


def questions(values: Path, ids: dict[str, Any]) -> list[Job]:
    rare, clues = name("ThreatActor", 100), ["Mimikatz", "Emotet", "T1005", "energy", "Germany"]
    pair, fact = ["APT29", "government"], {"id": ids["fact"], "start": ids["hub"]}
    marked = {"nodes": ids["shown"], "edges": [ids["fact"]]}
    return [
        job("overview", call="census", question="overview"),
        job("show a rare actor", "show", rare, call={"profile": rare}),
        job(
            "show a hub",
            "show",
            "APT29",
            call={"profile": "APT29"},
            question={"node": fact["start"]},
        ),
        job("why, of two hubs", "why", *pair, call={"why": pair}, question={"edge": fact}),
        job("why, of one hub", "why", "government", call={"sightings": "government"}),
        job("read a report", question={"report": ids["report"]}),
        job("search", call={"search": "ka"}, question={"search": "ka"}),
        job("complete", call={"complete": "RETURN 'mimi"}, question={"complete": "RETURN 'mimi"}),
        job("marking of 100 nodes", call={"marking": marked}, question={"marking": marked}),
        job(
            "connect 100 nodes",
            question={"connect": dict.fromkeys(("added", "shown"), ids["shown"])},
        ),
        job("lookup 5 hubs", "lookup", *clues, call={"lookup": clues}),
        job(
            "lookup 20,000 values",
            "lookup",
            stdin=values,
            call={"lookup": values.read_text().split()},
        ),
        job("overlap", "overlap", *clues, call={"overlap": clues}),
        job("blocklist", "blocklist", call="blocklist"),
        job("predict", "predict", "APT29", call={"predict": "APT29"}),
        job("predict --backtest", "predict", "--backtest", "--rounds", 1, call="backtest"),
        job("report", "report", call="report"),
        job("report --since", "report", "--since", "2022"),
        job("report --html", "report", "--html", OUT, call={"html": OUT}),
        job("catalogue", call="catalogue"),
        job("ontology", "ontology", call="ontology"),
    ]


def queries() -> list[Job]:
    facts = "MATCH (a)-[f:indicates]->(b) "
    rows = facts + "RETURN a.name, b.name, f.confidence, f.last_seen"
    numbers = "UNWIND range(1, 10000) AS i "
    actor = "MATCH (a:ThreatActor {name: 'Turla'}) "
    reads = {
        "one row": "MATCH (m:Malware {name: 'Emotet'}) RETURN m.name",
        "an aggregate": "MATCH (r:Report)-[:mentions]->(m:Malware) "
        "RETURN m.name, count(r) AS reports ORDER BY reports DESC LIMIT 10",
        "a search of all text": "MATCH (t:Text) WHERE t.text CONTAINS 'PlugX ka' RETURN count(t)",
        "PageRank": "CALL pageRank({}) YIELD node, score "
        "RETURN node.name, score ORDER BY score DESC LIMIT 10",
        "Louvain": "CALL louvain({}) YIELD community RETURN count(DISTINCT community)",
        "a row for each indicator": rows,
        "3,000 paths": facts + "RETURN a, f, b LIMIT 3000",
    }
    writes = {
        "CREATE one node": "CREATE (:Domain {name: 'new.example'})",
        "SET on a hub": actor + "SET a.note = 'seen'",
        "rename a hub": actor + "SET a.name = 'Our Turla'",
        "CREATE 10,000 nodes": numbers + "CREATE (:Domain {name: 'h' + toString(i) + '.example'})",
        "MERGE 10,000 facts": actor + numbers + "MERGE (d:Domain {name: toString(i) + '.example'}) "
        "MERGE (d)-[:indicates]->(a)",
        "SET on 3,000 facts": facts + "WITH f LIMIT 3000 SET f.checked = true",
        "DELETE one fact": actor + "MATCH (a)-[f:hasTargetedField]->({name: 'energy'}) DELETE f",
        "DELETE 3,000 facts": facts + "WITH f LIMIT 3000 DELETE f",
        "DETACH DELETE 1,000 nodes": "MATCH (h:Hash) WITH h LIMIT 1000 DETACH DELETE h",
        "CREATE INDEX": "CREATE INDEX FOR (t:Technique) ON (t.title)",
    }
    return [
        *(query(title, cypher) for title, cypher in reads.items()),
        *(query(f"those rows as {kind}", rows, "--format", kind) for kind in ("csv", "jsonl")),
        *(query(title, cypher, writes=True) for title, cypher in writes.items()),
    ]


def corrections(extension: Path) -> list[Job]:
    rare = [name("ThreatActor", rank) for rank in (100, 101)]
    fixes = {
        "fix merge, rare actors": ["merge", *rare],
        "fix merge, hubs": ["merge", "FIN7", "Turla"],
        "fix split, a hub": ["split", "Cozy Bear"],
        "fix reject, a fact": ["reject", "APT29", "hasTargetedField", "government"],
        "fix reject, a hub": ["reject", "Malware:Emotet"],
        "fix relabel, a hub": ["relabel", "Malware:PlugX", "Tool"],
    }
    forgotten = {"a report": "/archive/7/7.txt", "1% of them": "/archive/7/", "ATT&CK": "attack"}
    return [
        *(change(title, "fix", *fix, call={"fix": fix}) for title, fix in fixes.items()),
        job("fix list", "fix", "list", call="corrections", start="corrected"),
        change("fix undo", "fix", "undo", call="undo", start="corrected"),
        *(
            change(f"forget {what}", "forget", x, call={"forget": x})
            for what, x in forgotten.items()
        ),
        change("ontology extend", "ontology", "extend", extension, call={"extend": str(extension)}),
        change("reindex 20 reports", "reindex", call="reindex", start="few"),
    ]


def intake(inputs: Path, shared: Path) -> list[Job]:
    def imported(title: str, *files: Path, **more: Any) -> Job:
        return change(f"import {title}", "import", *files, call={"import": files}, **more)

    archive, known = inputs / "archive.jsonl", shared / "knowledge"
    return [
        change("init", "init", start="nothing"),
        imported("the archive", archive, start="nothing"),
        imported("the archive again", archive),
        imported("one more report", inputs / "one.jsonl"),
        imported("300 more reports", inputs / "more.jsonl"),
        imported("the same after corrections", inputs / "more.jsonl", start="corrected"),
        imported("ATT&CK again", known / "enterprise-attack.json.gz"),
        imported("MISP events and STIX", known / "misp-events", known / "stix"),
        change("ingest 6 files", "ingest", SAMPLES, call={"ingest": SAMPLES}),
        change("watch them once", "watch", "--once", SAMPLES),
        job("extract them", "extract", SAMPLES),
    ]


def output_and_upkeep() -> list[Job]:
    def exported(title: str, kind: str, level: str = "green", about: str | None = None) -> Job:
        options = ["--to", kind, "--max-tlp", level, *(["--about", about] if about else [])]
        call = {"export": {"format": kind, "level": level, "about": about, "to": OUT}}
        return job(f"export {title}", "export", *options, OUT, call=call)

    formats = ("stix", "turtle", "rdfxml", "csv", "graphml")
    return [
        *(exported(f"all as {kind}", kind, "red") for kind in formats),
        exported("csv without AMBER", "csv"),
        exported("a layer without AMBER", "navigator", about="Turla"),
        job("check", "check", call="check"),
        job("backup", "backup", OUT, call={"backup": OUT}),
        change("compact", "compact", call="compact", start="corrected"),
    ]


def all_jobs(inputs: Path, shared: Path) -> list[Job]:
    ids = json.loads((inputs / "ids.json").read_text(encoding="utf-8"))
    return [
        *intake(inputs, shared),
        *questions(inputs / "values.txt", ids),
        *queries(),
        *corrections(inputs / "extension.toml"),
        *output_and_upkeep(),
    ]
