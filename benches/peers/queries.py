#!/usr/bin/env python3
"""Measure queries and algorithms beside the peers in one run, and print Markdown tables.

QUIPU is a release binary. The generator, the queries, the peers' runner and the comparison of rows
are in $QUIPU_SHARED/graph; run this with a Python that has the packages listed there. It fails if
any rows differ. Linux only.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

type Report = dict[str, Any]

DATABASES = ("kuzu", "ladybug", "grafeo")
EDGES = {"10k": 10_000, "2m": 2_000_000, "dense": 2_000_000}
# For each label, its nodes for 5,917 edges and its Zipf exponent, as the generator takes them.
DENSE = {"ThreatActor": (12, 0.4), "Malware": (30, 0.4), "Target": (12, 0.4), "Campaign": (4, 0.4)}
RUNS = 21

RANK = "CALL pageRank({maxIterations: 100, tolerance: 1e-10}) YIELD node, score "
PREDICT = (
    "MATCH (a:ThreatActor {name: 'ThreatActor-17'}) "
    "CALL predictLinks(a, {label: 'Target', method: '%s'}) YIELD node, score "
)
TOP = "RETURN node.name AS name, %s AS score ORDER BY score DESC, name LIMIT 10"
# By the names under which the peers' runner reports them.
ALGORITHMS = {
    "pagerank": RANK + TOP % "score",
    "common_neighbours": PREDICT % "commonNeighbors" + TOP % "score",
    "adamic_adar": PREDICT % "adamicAdar" + TOP % "floor(score * 1e6 + 0.5) / 1e6",
}


@dataclass(frozen=True)
class Quipu:
    binary: Path
    database: Path

    def command(self, *words: object) -> list[str]:
        return [str(word) for word in (self.binary, "--db", self.database, *words)]

    def run(self, *words: object, script: str = "") -> tuple[str, str]:
        """Return the output and the messages. They go to files, since a write to a pipe would
        also time waking its reader, which the peers' figures leave out."""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
            command = self.command(*words)
            done = subprocess.run(
                command, input=script, text=True, stdout=output, stderr=messages, check=False
            )
            output.seek(0)
            messages.seek(0)
            if done.returncode:
                sys.exit(messages.read()[-2000:])
            return output.read(), messages.read()

    def rows(self, query: str) -> list[list[Any]]:
        output, _ = self.run("query", "--format", "json", query)
        return [list(row.values()) for row in json.loads(output)]

    def measure(self, query: str) -> Report:
        """As for the peers, the first run is left out of the median."""
        script = f"{query};\n" * (1 + RUNS)
        _, messages = self.run("query", "--timing", "--format", "json", script=script)
        _, *times = map(float, re.findall(r"^time: ([\d.]+) ms", messages, re.MULTILINE))
        return {"median_ms": statistics.median(times), "rows": self.rows(query)}

    def peak_mb(self, queries: list[str]) -> float:
        """Return the peak memory of one process that runs every query, mapped files included."""
        pipe = subprocess.PIPE
        command = self.command("query", "--format", "jsonl")
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            assert process.stdin and process.stdout
            process.stdin.write("".join(f"{query};\n" for query in queries * 3))
            process.stdin.write("RETURN 'finished' AS state;\n")
            process.stdin.flush()
            next(line for line in process.stdout if "finished" in line)
            status = Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8")
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def generate(name: str, folder: Path) -> None:
    generator: Any = importlib.reload(importlib.import_module("generate"))
    if name == "dense":
        generator.LABELS = DENSE
    generator.generate(EDGES[name], 1, folder)


def peer(engine: str, data: Path, names: list[str], recorded: Report | None) -> Report:
    if recorded:
        return next(dict(report) for report in recorded["reports"] if report["engine"] == engine)
    runner = importlib.import_module("peer").__file__
    command = [sys.executable, runner, "--engine", engine, "--only", ",".join(names), data]
    return dict(json.loads(subprocess.check_output([str(word) for word in command])))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def ratio_row(title: str, name: str, ours: Report, peers: dict[str, Report]) -> tuple[float, bool]:
    """Print a row against the fastest peer. Return the ratio, and whether all rows are equal."""
    answers = {engine: report["queries"][name] for engine, report in peers.items()}
    answers = {engine: answer for engine, answer in answers.items() if "rows" in answer}
    same = importlib.import_module("compare").same
    equal = all(same(ours["rows"], answer["rows"]) for answer in answers.values())
    if not answers:
        row(title, f"{ours['median_ms']:.3f}", "none finished", "", "")
        return float("nan"), equal
    fastest = min(answers, key=lambda engine: answers[engine]["median_ms"])
    theirs = answers[fastest]["median_ms"]
    ratio = theirs / ours["median_ms"]
    verdict = "equal" if equal else "DIFFER"
    row(title, f"{ours['median_ms']:.3f}", f"{theirs:.3f} ({fastest})", f"{ratio:.1f}×", verdict)
    return ratio, equal


def measure(quipu: Quipu, size: str, data: Path, recorded: Report | None) -> bool:
    quipu.run("init", "--ontology", "none")
    quipu.run("import", "--id-type", "integer", data / "nodes.csv", data / "edges.csv")
    queries: dict[str, str] = importlib.import_module("peer").read_queries()
    peers = {engine: peer(engine, data, list(queries), recorded) for engine in DATABASES}
    library = {"networkit": peer("networkit", data, list(ALGORITHMS), recorded)}

    print(f"\n### {size}\n")
    row("Query", "Quipu, ms", "Fastest peer, ms", "Ratio", "Rows")
    row(*["---"] * 5)
    results = [ratio_row(name, name, quipu.measure(text), peers) for name, text in queries.items()]
    ratios = [ratio for ratio, _ in results if ratio > 0]
    mean = statistics.geometric_mean(ratios)
    row("Geometric mean; least", "", "", f"{mean:.1f}×; {min(ratios):.1f}×", "")
    for name, text in ALGORITHMS.items():
        ours = quipu.measure(text)
        if name == "pagerank":
            [[total]] = quipu.rows(RANK + "RETURN sum(score)")
            ours["rows"] = [[node, score / total] for node, score in ours["rows"]]
        title = "`pageRank` to convergence" if name == "pagerank" else f"`predictLinks`, {name}"
        results.append(ratio_row(title, name, ours, library))
    memory, theirs = quipu.peak_mb(list(queries.values())), peers["ladybug"]["query_peak_rss_mb"]
    row(
        "Peak memory, MB",
        f"{memory:.0f}",
        f"{theirs} (ladybug)",
        f"{memory / theirs:.2f} of it",
        "",
    )
    return all(equal for _, equal in results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu", type=Path, metavar="QUIPU")
    parser.add_argument("--data", type=Path, help="a folder that keeps the graphs between runs")
    parser.add_argument("--graphs", nargs="+", choices=EDGES, default=["10k", "2m"])
    parser.add_argument(
        "--recorded",
        action="store_true",
        help="take the peers' figures from measured.json: quick, and not from this machine",
    )
    args = parser.parse_args()
    shared = Path(os.environ["QUIPU_SHARED"], "graph")
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(shared))
    measured = json.loads((shared / "measured.json").read_text(encoding="utf-8"))["datasets"]
    all_equal = True
    with tempfile.TemporaryDirectory() as scratch:
        for size in args.graphs:
            data = Path(args.data or scratch, size)
            if not (data / "edges.csv").exists():
                generate(size, data)
            quipu = Quipu(args.quipu.resolve(), Path(scratch, f"{size}.db"))
            all_equal &= measure(quipu, size, data, measured.get(size) if args.recorded else None)
    return int(not all_equal)


if __name__ == "__main__":
    raise SystemExit(main())
