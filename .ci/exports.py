#!/usr/bin/env python3
"""Check exports with the readers of the field: exports.py QUIPU, with the material in $QUIPU_SHARED.

The graph is some real reports, every kind of import, and awkward names. With --measure DIR, which
holds nodes.csv and edges.csv, it times imports and exports instead.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx  # type: ignore[import-untyped]
import rdflib
import stix2  # type: ignore[import-untyped]
from rdflib.compare import isomorphic
from rdflib.namespace import OWL, RDF, RDFS

TERMS = rdflib.Namespace("urn:quipu:ontology#")
REPORTS = 8
AWKWARD = """
CREATE (a:ThreatActor {name: '=HYPERLINK("x")\\u0001<&>'})-[:hasAlias]->(:ThreatActor {name: '-1;+2'}),
       (a)-[:targetsLocation]->(:Location {name: 'Atlantis'}),
       (a)-[:exploits]->(:Vulnerability {name: 'EternalRomance 2'}),
       (:URL {name: 'http://a.example/%zz b[1]#c#d'})-[:indicates]->(a),
       (:Domain {name: '_dmarc.a.example'})-[:indicates]->(a),
       (:IPv6 {name: '2001:db8::1'})-[:indicates]->(a),
       (:Email {name: 'a%b@a.example'})-[:indicates]->(a)"""

Fact = tuple[str, str, str, str, str]


@dataclass
class Quipu:
    """The binary, on one database."""

    binary: str
    db: Path

    def command(self, *arguments: object) -> list[str]:
        return [self.binary, "--db", str(self.db), *map(str, arguments)]

    def run(self, *arguments: object) -> str:
        return subprocess.run(
            self.command(*arguments), stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def rows(self, cypher: str) -> list[list[Any]]:
        return [
            list(row.values()) for row in json.loads(self.run("query", "--format", "json", cypher))
        ]

    def facts(self) -> set[Fact]:
        cypher = (
            "MATCH (a)-[f]->(b) WHERE f.confidence IS NOT NULL "
            "RETURN labels(a)[0], a.name, type(f), labels(b)[0], b.name"
        )
        return {undirected(*row) for row in self.rows(cypher)}


def undirected(label: str, name: str, relation: str, other_label: str, other: str) -> Fact:
    first, second = sorted([name, other]) if relation == "hasAlias" else [name, other]
    return (label, first, relation, other_label, second)


def expect(what: str, found: object, wanted: object) -> None:
    if isinstance(found, set) and isinstance(wanted, set) and found != wanted:
        sys.exit(
            f"{what}: extra {sorted(found - wanted)[:8]}, missing {sorted(wanted - found)[:8]}"
        )
    if found != wanted:
        sys.exit(f"{what}: {found}, not {wanted}")
    print(f"ok  {what}", flush=True)


def check_attack(quipu: Quipu, knowledge: Path) -> None:
    wanted = json.loads((knowledge / "expected.json").read_text())
    quipu.run("import", knowledge / "enterprise-attack.json.gz")
    types = {
        "ThreatActor": "intrusion-set",
        "Malware": "malware",
        "Tool": "tool",
        "Campaign": "campaign",
        "Technique": "attack-pattern",
    }
    live = {
        kind: quipu.rows(f"MATCH (n:{label}) RETURN count(n)")[0][0]
        for label, kind in types.items()
    }
    expect("ATT&CK's entities", live, wanted["live"])
    pairs = Counter(
        f"{types[a]} -> {types[b]}"
        for a, _, relation, b, _ in quipu.facts()
        if relation != "hasAlias"
    )
    attributed = pairs.pop("intrusion-set -> campaign")
    expect("ATT&CK's campaigns", attributed, wanted["attributed-to"]["campaign -> intrusion-set"])
    expect("ATT&CK's facts", dict(pairs), wanted["uses"])

    layer = json.loads(quipu.run("export", "--to", "navigator", "--actor", "Cozy Bear", "-"))
    used = quipu.rows("MATCH (:ThreatActor {name: 'APT29'})-[:usesTechnique]->(t) RETURN t.name")
    expect(
        "a layer's techniques",
        {each["techniqueID"] for each in layer["techniques"]},
        {name for [name] in used},
    )
    expect("a layer keeps to its format", layer_faults(layer), [])


def layer_faults(layer: dict[str, Any]) -> list[str]:
    """The rules of version 4.5 of the layer format that the layer breaks."""
    techniques, gradient = layer["techniques"], layer["gradient"]
    notes = [note for each in [layer, *techniques] for note in each["metadata"]]
    rules = {
        "name": isinstance(layer["name"], str),
        "domain": layer["domain"] in {"enterprise-attack", "mobile-attack", "ics-attack"},
        "layer": layer["versions"]["layer"] == "4.5",
        "navigator": [int(part) for part in layer["versions"]["navigator"].split(".")] >= [4, 9, 0],
        "layout": layer["layout"]["expandedSubtechniques"] in {"none", "all", "annotated"},
        "colors": len(gradient["colors"]) >= 2
        and all(re.fullmatch("#[0-9a-f]{6}", c) for c in gradient["colors"]),
        "score": all(
            gradient["minValue"] <= each["score"] <= gradient["maxValue"] for each in techniques
        ),
        "techniqueID": all(
            re.fullmatch(r"T\d{4}(\.\d{3})?", each["techniqueID"]) for each in techniques
        ),
        "metadata": all(
            isinstance(note["name"], str) and isinstance(note["value"], str) for note in notes
        ),
    }
    return [rule for rule, holds in rules.items() if not holds]


def check_stix(path: Path) -> None:
    validator = Path(sys.executable).with_name("stix2_validator")
    flags = ["--version", "2.1", "--strict", "--enforce-refs", "--disable", "103"]
    outcome = subprocess.run([validator, *flags, path], capture_output=True, text=True, check=False)
    expect(
        f"stix2_validator takes {path.name}",
        outcome.returncode and (outcome.stdout + outcome.stderr)[:3000],
        0,
    )
    objects = stix2.parse(path.read_text(), allow_custom=False).objects
    ids = {each.id for each in objects}
    expect("ids are distinct", len(ids), len(objects))
    cited = {
        id
        for each in objects
        for key in ("object_refs", "object_marking_refs")
        for id in each.get(key, [])
    }
    expect("references resolve", cited - ids, set())
    observables = [each for each in objects if "value" in each or "hashes" in each]
    rebuilt = {
        type(each)(**{key: each[key] for key in ("value", "hashes") if key in each}).id
        for each in observables
    }
    expect("observables have the standard's ids", rebuilt, {each.id for each in observables})


def check_readers(quipu: Quipu, out: Path) -> None:
    facts = quipu.facts()

    def export(name: str, *arguments: str) -> Path:
        quipu.run("export", "--max-tlp", "red", "--to", *arguments, out / name)
        return out / name

    exports = [export("all.json", "stix"), export("all.ttl", "turtle"), export("all.rdf", "rdfxml")]
    exports += [export("csv", "csv"), export("indicators.json", "stix", "--indicators")]
    check_stix(exports[0])
    quipu.run("export", "--to", "stix", "--indicators", "--about", "Poison Ivy", out / "part.json")
    check_stix(out / "part.json")

    turtle, xml = (rdflib.Graph().parse(path) for path in exports[1:3])
    relations = {relation for _, _, relation, _, _ in facts}
    for graph in (turtle, xml):
        expect(
            "rdflib finds the facts",
            sum(len(set(graph[: TERMS[name] :])) for name in relations),
            len(facts),
        )
    expect(
        "the ontology is OWL",
        (TERMS.isUsedBy, OWL.inverseOf, TERMS.hasAssociatedMalware) in turtle,
        True,
    )
    expect("ranges", turtle.value(TERMS.usesTool, RDFS.range), TERMS.Tool)
    folders = [export("ttl", "turtle", "--per-report"), export("rdf", "rdfxml", "--per-report")]
    graphs = [
        [rdflib.Graph().parse(path) for path in sorted(folder.iterdir())] for folder in folders
    ]
    counts = Counter(len(set(graph.subjects(RDF.type, TERMS.Report))) for graph in graphs[0])
    expect(
        "one file for each report",
        counts,
        Counter({0: 1, 1: quipu.rows("MATCH (r:Report) RETURN count(r)")[0][0]}),
    )
    expect(
        "both syntaxes agree", isomorphic(min(graphs[0], key=len), min(graphs[1], key=len)), True
    )

    network = nx.read_graphml(export("all.graphml", "graphml"))
    ends = {
        id: (node["label"], node["name"].replace("\ufffd", "\x01"))
        for id, node in network.nodes(data=True)
    }
    edges = {
        undirected(*ends[a], edge["type"], *ends[b]) for a, b, edge in network.edges(data=True)
    }
    expect("NetworkX finds the facts", edges, facts)

    cells = [
        cell
        for path in exports[3].iterdir()
        for row in csv.reader(path.open(newline=""))
        for cell in row
    ]
    expect("no formulas", {cell for cell in cells if re.match(r"\s*[=+@-]", cell)}, set())
    files = [path for path in out.rglob("*") if path.is_file()]
    expect(
        "no local paths",
        [path for path in files if os.environ["QUIPU_SHARED"] in path.read_text()],
        [],
    )

    for path in exports:
        copy = Quipu(quipu.binary, out.with_name(f"{path.name}.db"))
        copy.run("import", path)
        expect(f"{path.name} comes back", copy.facts(), facts)
        expect(
            "and changes nothing a second time", copy.run("import", path).split(":")[0], "Unchanged"
        )


def check(binary: str, shared: Path, scratch: Path, reports: int) -> None:
    knowledge = shared / "knowledge"
    check_attack(Quipu(binary, scratch / "attack.db"), knowledge)

    quipu = Quipu(binary, scratch / "mixed.db")
    found = sorted(
        path for path in (shared / "reports").rglob("*") if path.suffix in {".pdf", ".html"}
    )
    chosen = found[:: max(1, len(found) // reports)]
    subprocess.run(quipu.command("ingest", *chosen), capture_output=True, check=False)
    shard = Quipu(binary, scratch / "shard.db")
    lines = subprocess.run([binary, "extract", *chosen], capture_output=True, check=False).stdout
    subprocess.run(shard.command("import", "-"), input=lines, stdout=subprocess.DEVNULL, check=True)
    expect("the reports state facts", len(quipu.facts()) > reports, True)
    expect("importing what was extracted is ingesting", shard.facts(), quipu.facts())

    quipu.run("import", knowledge / "stix/poisonivy.json", knowledge / "misp-events")
    quipu.run("import", "--tlp", "amber+strict", knowledge / "stix/apt1.json")
    quipu.run("import", "--tlp", "green", knowledge / "misp-galaxy/country.json.gz")
    quipu.run("query", AWKWARD)
    (scratch / "out").mkdir()
    check_readers(quipu, scratch / "out")

    # The validator would take minutes over this, so only Quipu reads it.
    quipu.run("import", knowledge / "enterprise-attack.json.gz", knowledge / "misp-galaxy")
    facts = quipu.facts()
    for to in ("stix", "turtle", "csv"):
        quipu.run("export", "--max-tlp", "red", "--to", to, scratch / to)
        copy = Quipu(binary, scratch / f"whole-{to}.db")
        copy.run("import", scratch / to)
        expect(f"with the catalogue, {to} comes back", copy.facts(), facts)


def measure(binary: str, shared: Path, scratch: Path, graph: Path) -> None:
    def timed(what: str, command: list[str]) -> None:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        if status:
            sys.exit(f"{what} failed")
        print(
            f"| {what} | {seconds:.2f} s | {cpu:.2f} s | {usage.ru_maxrss // 1024} MB |", flush=True
        )

    print("| | Time | CPU time | Peak memory |")
    for name in ("enterprise-attack.json.gz", "misp-galaxy"):
        timed(name, Quipu(binary, scratch / name).command("import", shared / "knowledge" / name))
    quipu = Quipu(binary, scratch / "large.db")
    quipu.run("import", graph / "nodes.csv", graph / "edges.csv")
    for to in ("csv", "graphml", "stix", "turtle", "rdfxml"):
        timed(
            to, quipu.command("export", "--to", to, scratch / "csv" if to == "csv" else os.devnull)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu")
    parser.add_argument("--reports", type=int, default=REPORTS)
    parser.add_argument("--measure", type=Path, metavar="DIR")
    options = parser.parse_args()
    shared = Path(os.environ["QUIPU_SHARED"])
    with tempfile.TemporaryDirectory() as scratch:
        if options.measure:
            measure(options.quipu, shared, Path(scratch), options.measure)
        else:
            check(options.quipu, shared, Path(scratch), options.reports)


if __name__ == "__main__":
    main()
