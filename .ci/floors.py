#!/usr/bin/env python3
"""Fail if extraction has got worse: floors.py QUIPU, with the material in $QUIPU_SHARED.

The corpora are scored on their dev splits, so that no change is ever steered by a test split.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# A little under today's scores, since int8 and float CPUs differ in the last digits.
CORPORA = {
    "ner/annoctr": 0.725,
    "ner/ctinexus": 0.82,
    "ner/attack": 0.93,
    "relations/ctinexus": 0.77,
}
# Two names of the smallest corpus.
NOISE = 0.02
CASES = {"entities": 0.97, "facts": 1.0}


def run(*command: object, stdin: str = "", check: bool = True) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, stdout=subprocess.PIPE, text=True, check=check).stdout


def score(quipu: str, corpus: Path, scratch: Path, *options: object) -> str:
    """The scorer's report on the dev split."""
    found = scratch / "found.jsonl"
    found.write_text(run(quipu, "extract", corpus / "dev.jsonl", *options), encoding="utf-8")
    return run(sys.executable, corpus.parent / "score.py", corpus, "dev", found)


def holds(name: str, report: str, floor: float) -> bool:
    """Whether the last figure of a scorer's report reaches the floor."""
    figure = float(report.split()[-1])
    print(f"{name}: {figure:.3f} (floor {floor})")
    if figure < floor:
        print(report)
    return figure >= floor


def catalogue_does_no_harm(quipu: str, shared: Path, scratch: Path) -> bool:
    """Whether each corpus scores at least as well with ATT&CK and the galaxies as without."""
    knowledge, database = shared / "knowledge", ("--db", scratch / "catalogue")
    galaxies = sorted((knowledge / "misp-galaxy").iterdir())
    run(quipu, "import", knowledge / "enterprise-attack.json.gz", *galaxies, *database)
    results = []
    for name in (name for name in CORPORA if name.startswith("ner/")):
        plain = float(score(quipu, shared / name, scratch).split()[-1])
        guided = score(quipu, shared / name, scratch, *database)
        results.append(holds(f"{name} with a catalogue", guided, round(plain - NOISE, 3)))
    return all(results)


def real_reports_answer(quipu: str, shared: Path, scratch: Path) -> bool:
    """Whether the real reports give a sound database and rows for every analysis."""
    folders = [shared / "reports" / kind for kind in ("pdf", "html", "text")]
    database = ("--db", scratch / "graph")
    print(run(quipu, "ingest", *folders, *database, check=False))  # Some are unreadable.
    run(quipu, "check", *database)
    analyses = json.loads(run(quipu, "report", "--format", "json", *database))
    empty = [analysis["name"] for analysis in analyses if not analysis["rows"]]
    print(f"{len(analyses)} analyses; without rows: {empty}")
    return len(analyses) == 8 and not empty


def main() -> int:
    quipu, shared = sys.argv[1], Path(os.environ["QUIPU_SHARED"])
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name, floor in CORPORA.items():
            results.append(holds(name, score(quipu, shared / name, Path(folder)), floor))
        for name, floor in CASES.items():
            cases = shared / "cases" / f"{name}.jsonl"
            answers = run(quipu, "extract", cases)
            report = run(sys.executable, cases.with_name("check.py"), cases, stdin=answers)
            results.append(holds(f"cases/{name}", report, floor))
        results.append(catalogue_does_no_harm(quipu, shared, Path(folder)))
        results.append(real_reports_answer(quipu, shared, Path(folder)))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
