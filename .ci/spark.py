#!/usr/bin/env python3
"""Fail unless the Spark job's shards import as the graph that `ingest` gives: spark.py QUIPU.

It runs the job in PySpark's local mode, which needs Java 17 or later.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
EDGES = """
    MATCH (a)-[r]->(b)
    RETURN labels(a) AS start, properties(a) AS from, type(r) AS type, properties(r) AS how,
           labels(b) AS end, properties(b) AS to"""


def run(*command: object, status: int = 0) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, check=False, capture_output=True, encoding="utf-8")
    if done.returncode != status:
        sys.exit(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def make_reports(folder: Path) -> None:
    """The samples, and what sharding could get wrong: a copy, an archive, lines and a bad file."""
    shutil.copytree(EXAMPLES / "reports", folder)
    shutil.copy(folder / "onyx-weasel-banks.txt", folder / "a copy.txt")
    with zipfile.ZipFile(folder / "notes.zip", "w") as archive:
        archive.writestr("note.txt", "TLP:AMBER\nOnyx Weasel exploited CVE-2021-44228.")
    texts = ["Cinder Moth targeted banks in Japan.\u2028", "Cinder Moth used Cobalt Strike."]
    lines = (json.dumps({"text": text}) + "\n" for text in texts)
    (folder / "lines.jsonl").write_text("".join(lines))
    (folder / "broken.pdf").write_text("%PDF-1.7\nnothing more")


def graph(quipu: Path, database: Path) -> list[str]:
    """Every relationship with its two ends, but for the time at which they were stored."""
    rows = json.loads(run(quipu, "query", "--db", database, "--format", "json", EDGES))
    for row in rows:
        for end in ("from", "to"):
            row[end].pop("ingested", None)
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def main() -> int:
    quipu = Path(sys.argv[1]).resolve()
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_SUBMIT_ARGS"] = (
        "--master local[3] --conf spark.ui.enabled=false pyspark-shell"
    )
    with tempfile.TemporaryDirectory() as folder:
        reports, shards, whole, joined = (Path(folder) / name for name in "abcd")
        make_reports(reports)
        run(sys.executable, EXAMPLES / "spark_extract.py", reports, shards, "--quipu", quipu)
        parts = sorted(shards.glob("part-*"), reverse=True)
        run(quipu, "import", "--db", joined, *parts)
        run(quipu, "ingest", "--db", whole, reports, status=1)
        expected, found = graph(quipu, whole), graph(quipu, joined)
    print(f"{len(parts)} shards give {len(found)} relationships, and ingest {len(expected)}")
    for row in sorted(set(expected) ^ set(found))[:10]:
        print("only from", "ingest:" if row in expected else "the shards:", row[:600])
    return int(found != expected or not expected or len(parts) < 2)


if __name__ == "__main__":
    sys.exit(main())
