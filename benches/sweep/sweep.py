#!/usr/bin/env python3
"""Time every command and library call, through each interface, on a small and a large archive.

QUIPU is a release binary, and --calls the built `benches/calls.rs`. ATT&CK and the galaxies are in
$QUIPU_SHARED. Needs the package neo4j. Prints a Markdown table. Unix only.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from archive import Author, name
from interfaces import Database, Interface, interfaces
from jobs import EXTENSION, OUT, Job, all_jobs

MOST_RUNS = 5
# A job is not run again once it has taken this many seconds in all.
PATIENCE = 0.3
# What an analyst has done to the "corrected" database. The last is what `fix undo` takes back.
CORRECTIONS = (
    ("query", "UNWIND range(1, 5000) AS i CREATE (:Domain {name: toString(i) + '.example'})"),
    ("query", "MATCH ()-[f:indicates]->() WITH f LIMIT 1000 DELETE f"),
    ("fix", "merge", "Kimsuky", "Lazarus Group"),
)


def copy(source: Path, target: Path) -> None:
    """Segments never change, so the copy shares them."""
    target.mkdir()
    for file in source.iterdir():
        if file.is_file():
            (os.link if file.suffix == ".seg" else shutil.copy)(file, target / file.name)


def prepare(quipu: str, folder: Path, reports: int, seed: int, shared: Path) -> None:
    """Write the inputs of one size, and the databases that jobs start from."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    author = Author(reports, seed)
    for stem, count in (("archive", reports), ("more", 300), ("few", 20), ("one", 1)):
        author.write(folder / f"{stem}.jsonl", count)
    values = (name(label, rank) for rank in range(10_000) for label in ("Domain", "Hash"))
    (folder / "values.txt").write_text("\n".join(values), encoding="utf-8")
    (folder / "extension.toml").write_text(EXTENSION, encoding="utf-8")

    archive, corrected, few = (Database(quipu, folder / x) for x in ("archive", "corrected", "few"))
    known = shared / "knowledge"
    archive.run("import", known / "enterprise-attack.json.gz", known / "misp-galaxy")
    copy(archive.path, few.path)
    few.run("import", folder / "few.jsonl")
    archive.run("import", folder / "archive.jsonl")
    copy(archive.path, corrected.path)
    for words in CORRECTIONS:
        corrected.run(*words)
    ids = """
        MATCH (a:ThreatActor {name: 'APT29'})-[f:hasTargetedField]->({name: 'government'})
        MATCH (r:Report {title: 'archive 7'}), (a)-[:hasAssociatedMalware]->(m)
        RETURN id(a) AS hub, id(f) AS fact, id(r) AS report, collect(id(m))[..100] AS shown"""
    printed = subprocess.check_output(archive.command("query", "--format", "jsonl", ids))
    (folder / "ids.json").write_text(json.dumps(json.loads(printed)), encoding="utf-8")


def measure(quipu: str, inputs: Path, job: Job, interface: Interface) -> float:
    """The median seconds of a few runs. One that writes starts from a new copy each time."""
    times: list[float] = []

    def wants_more() -> bool:
        return len(times) < MOST_RUNS and sum(times) < PATIENCE

    while wants_more():
        with tempfile.TemporaryDirectory(dir=inputs) as scratch:
            os.chdir(scratch)
            database = Database(quipu, Path(scratch, "database"))
            if job.start != "nothing":
                copy(inputs / job.start, database.path)
            with interface.open(database, job) as run:
                times.append(run())
                while wants_more() and not job.writes and not Path(OUT).exists():
                    times.append(run())
            os.chdir(inputs)
    return statistics.median(times)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds >= 0.01 else 1 if seconds >= 1e-4 else 3}f}"


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def sweep(
    quipu: str, sizes: list[Path], ways: dict[str, Interface], only: str, shared: Path
) -> None:
    row("Job", *ways, "Growth")
    row(*["---"] * (len(ways) + 2))
    for jobs in zip(*(all_jobs(inputs, shared) for inputs in sizes), strict=True):
        job = jobs[0]
        if not re.search(only, job.title) or not any(way.has(job) for way in ways.values()):
            continue
        cases = list(zip(sizes, jobs, strict=True))
        times = [
            [measure(quipu, *case, way) for case in cases if way.has(job)] for way in ways.values()
        ]
        first = next(filter(None, times))
        growth = f"{first[-1] / first[0]:.1f}×" if len(first) > 1 else ""
        row(job.title, *(" → ".join(map(milliseconds, each)) for each in times), growth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu", type=Path, metavar="QUIPU")
    parser.add_argument("--calls", type=Path, help="without it, the library is left out")
    parser.add_argument("--reports", type=int, nargs="+", default=[1000, 20_000], metavar="N")
    parser.add_argument("--seed", type=int, default=1, help="another seed gives another archive")
    parser.add_argument("--only", default="", metavar="PATTERN", help="jobs with such a title")
    parser.add_argument("--through", nargs="+", choices=interfaces(Path()), metavar="INTERFACE")
    parser.add_argument("--data", type=Path, help="a folder that keeps the archives between runs")
    args = parser.parse_args()
    quipu, shared = str(args.quipu.resolve()), Path(os.environ["QUIPU_SHARED"]).resolve()
    ways = interfaces(args.calls and args.calls.resolve())
    ways = {way: ways[way] for way in args.through or ways}
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(args.data or scratch).resolve()
        sizes = [data / f"archive-{reports}-{args.seed}" for reports in args.reports]
        for inputs, reports in zip(sizes, args.reports, strict=True):
            if not (inputs / "ids.json").exists():
                prepare(quipu, inputs, reports, args.seed, shared)
        counts = " → ".join(f"{reports:,}" for reports in args.reports)
        print(f"Milliseconds with {counts} reports. The growth is that of the first column.\n")
        sweep(quipu, sizes, ways, args.only, shared)


if __name__ == "__main__":
    main()
