#!/usr/bin/env python3
"""Measure the store beside LadybugDB in one run, and print a Markdown table.

QUIPU is a release binary. The generator, the queries and the peer's runner are in
$QUIPU_SHARED/graph; run this with a Python that has the packages listed there. Databases are
written under $TMPDIR, which must be on the disk to be measured. Linux only.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

SIZES = {"2m": 2_000_000, "20m": 20_000_000}
LOOKUP = "MATCH (m:Malware {name: 'Malware-123'}) RETURN m.id AS id"
FULL_LOG_BYTES = 124 << 10  # The log is folded at 128 KiB.
LOADS = 3
QUERY_RUNS = 21


@dataclass(frozen=True)
class Store:
    quipu: Path
    path: Path

    def command(self, *words: object) -> list[str]:
        return [str(word) for word in (self.quipu, "--db", self.path, *words)]

    def timed(self, *words: object, script: str = "") -> float:
        """Return the seconds that a whole process takes."""
        start = time.perf_counter()
        command = self.command(*words)
        done = subprocess.run(command, input=script, text=True, capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        return seconds

    def load(self, data: Path, *, ontology: bool) -> tuple[float, int]:
        """Return the seconds and the peak bytes of memory of an import into a new database."""
        shutil.rmtree(self.path, ignore_errors=True)
        self.timed("init", *([] if ontology else ["--ontology", "none"]))
        files = (data / "nodes.csv", data / "edges.csv")
        start = time.perf_counter()
        command = self.command("import", "--id-type", "integer", *files)
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("the import failed")
        return time.perf_counter() - start, usage.ru_maxrss * 1024

    def median_load(self, data: Path, *, ontology: bool = False) -> tuple[float, int]:
        return statistics.median_low(self.load(data, ontology=ontology) for _ in range(LOADS))

    def size(self, pattern: str = "*") -> int:
        return sum(file.stat().st_size for file in self.path.glob(pattern))

    def lookup_with_full_log(self, writes: Iterator[str]) -> float:
        while self.size("*.log") < FULL_LOG_BYTES:
            self.timed("query", script="".join(islice(writes, 30)))
        return statistics.median(self.timed("query", LOOKUP) for _ in range(QUERY_RUNS))

    def query_times(self, query: str) -> tuple[float, float]:
        """Return the first time in a new process and the median of the rest, in milliseconds."""
        script = f"{query};\n" * (1 + QUERY_RUNS)
        command = self.command("query", "--timing")
        done = subprocess.run(command, input=script, text=True, capture_output=True, check=True)
        first, *rest = map(float, re.findall(r"^time: ([\d.]+) ms", done.stderr, re.MULTILINE))
        return first, statistics.median(rest)


def small_writes() -> Iterator[str]:
    """Yield statements: six in ten add a node and two edges, three update and one deletes."""
    rng = random.Random(1)
    for number in range(10**8, 10**9):
        actor = f"(a:ThreatActor {{name: 'ThreatActor-{rng.randrange(100_000)}'}})"
        target = f"(t:Target {{name: 'Target-{rng.randrange(100_000)}'}})"
        malware = f"(m:Malware {{name: 'Malware-{rng.randrange(1000, 1_000_000)}'}})"
        confidence = rng.randrange(500, 1000) / 1000
        if number % 10 < 6:
            yield (
                f"MATCH {actor}, {target} "
                f"CREATE (a)-[:hasAssociatedMalware {{confidence: {confidence}}}]->"
                f"(:Malware {{id: {number}, name: 'Malware-{number}'}})"
                f"-[:hasTargetedField {{confidence: {confidence}}}]->(t);\n"
            )
        elif number % 10 < 9:
            yield (
                f"MATCH {malware} SET m.seen = {number} WITH m "
                f"MATCH (m)-[r:hasTargetedField]->() SET r.confidence = {confidence};\n"
            )
        else:
            yield f"MATCH {malware} DETACH DELETE m;\n"


def bare_syncs_per_second(path: Path, count: int = 5000) -> float:
    with path.open("wb", buffering=0) as file:
        start = time.perf_counter()
        for _ in range(count):
            file.write(bytes(64))
            os.fdatasync(file.fileno())
        return count / (time.perf_counter() - start)


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compare_reads(fresh: Store, changed: Store, shared: Path, commits: int) -> None:
    text = (shared / "queries.cypher").read_text(encoding="utf-8")
    queries = re.findall(r"^// name: (\w+)\n(?://[^\n]*\n)*([^;]+);", text, re.MULTILINE)
    times = {name: (changed.query_times(q), fresh.query_times(q)) for name, q in queries}
    for name, (after, before) in times.items():
        print(f"{name}: first and median ms {before} fresh, {after} changed", file=sys.stderr)
    for index, kind in ((1, "repeated"), (0, "first in a process")):
        ratios = {name: after[index] / before[index] for name, (after, before) in times.items()}
        worst = max(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        result = f"{mean:.2f}×; worst {ratios[worst]:.2f}× ({worst})"
        row(f"Reads after {commits:,} commits, {kind}", "", "a fresh load", result, "1.5×")


def measure(
    quipu: Path, shared: Path, data: Path, sizes: list[str], commits: int, scratch: Path
) -> None:
    peer_command = [sys.executable, shared / "peer.py", "--engine", "ladybug"]
    output = subprocess.check_output(
        [*map(str, peer_command), "--only", "point_lookup", data / "2m"]
    )
    peer: dict[str, Any] = json.loads(output)
    fresh, changed, large = (Store(quipu, scratch / name) for name in ("fresh", "changed", "large"))
    writes = small_writes()

    def lookup_row(size: str, store: Store) -> None:
        ours, theirs = store.lookup_with_full_log(writes) * 1e3, peer["reopen_ms"]
        title = f"Whole process for one look-up, {size} edges, full log"
        row(title, f"{ours:.1f} ms", f"{theirs} ms to reopen at 2M", f"{ours / theirs:.2f}", "0.25")

    row("Benchmark", "Quipu", "Compared with", "Ratio", "Target")
    row(*["---"] * 5)
    for ontology in (True, False):
        seconds, _ = fresh.median_load(data / "2m", ontology=ontology)
        title = f"Load 2M edges, {'threat' if ontology else 'no'} ontology"
        theirs = peer["load_seconds"]
        row(
            title, f"{seconds:.2f} s", f"LadybugDB {theirs:.2f} s", f"{theirs / seconds:.1f}×", "5×"
        )
    size, theirs = fresh.size() / 1e6, peer["disk_bytes"] / 1e6
    row(
        "Size on disk",
        f"{size:.1f} MB",
        f"LadybugDB {theirs:.1f} MB",
        f"{size / theirs:.2f}",
        "0.5",
    )

    if "20m" in sizes:
        large_seconds, peak = large.median_load(data / "20m")
        ours, growth = f"{large_seconds:.1f} s, {peak / 1e9:.2f} GB", large_seconds / seconds
        row("Load 20M edges", ours, "our load of 2M", f"{growth:.1f}×", "12×, 3 GB")
        lookup_row("20M", large)

    shutil.copytree(fresh.path, changed.path)
    os.sync()
    bare = bare_syncs_per_second(scratch / "bare")
    rate = commits / changed.timed("query", script="".join(islice(writes, commits)))
    bare = (bare + bare_syncs_per_second(scratch / "bare")) / 2
    title = "Small durable commits a second, in Cypher"
    row(title, f"{rate:,.0f}", f"bare append and sync {bare:,.0f}", f"{rate / bare:.2f}", "0.5")
    compare_reads(fresh, changed, shared, commits)
    lookup_row("2M", changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu", type=Path, metavar="QUIPU")
    parser.add_argument("--data", type=Path, help="keeps the generated graphs, in 2m/ and 20m/")
    parser.add_argument("--commits", type=int, default=100_000)
    parser.add_argument("--without-20m", action="store_true", help="leave out the larger graph")
    args = parser.parse_args()
    sizes = ["2m"] if args.without_20m else list(SIZES)
    shared = Path(os.environ["QUIPU_SHARED"], "graph")
    with tempfile.TemporaryDirectory() as scratch:
        data = args.data or Path(scratch, "data")
        for name in sizes:
            if not (data / name / "edges.csv").exists():
                generate = [
                    sys.executable,
                    shared / "generate.py",
                    "--edges",
                    SIZES[name],
                    data / name,
                ]
                subprocess.run([str(word) for word in generate], check=True)
        measure(args.quipu.resolve(), shared, data, sizes, args.commits, Path(scratch))


if __name__ == "__main__":
    main()
