#!/usr/bin/env python3
"""Fail if real reports are read worse: documents.py QUIPU [COPIES], with them in $QUIPU_SHARED.

PDFs are held against `pdftotext`; titles, dates and articles against documents.tsv. Then COPIES
truncated or mutated files (120 by default) must each be read or named, in one process.
"""

from __future__ import annotations

import csv
import io
import json
import os
import random
import re
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import unicodedata
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

Reports = dict[str, dict[str, Any]]

FLOORS = {"words": 0.99, "hashes": 0.985, "titles": 0.9, "dates": 0.9, "articles": 28 / 30}
HASH = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32})\b")
NAVIGATION = re.compile(
    r"(?im)^(?:home|menu|search|log ?in|sign (?:in|up)\b.*|subscribe|contact us|careers|follow us"
    r"|privacy(?: policy)?|related (?:posts|articles|content)|about the author|skip to .*)$"
    r"|we use cookies|all rights reserved"
)
SECONDS_A_COPY = 0.5
MEMORY_BYTES = 2 << 30


def extract(quipu: str, *paths: Path, seconds: float = 600) -> tuple[Reports, str]:
    """The reports that were read, by their path, and what was said of the others."""
    command = [quipu, "extract", *map(str, paths)]
    done = subprocess.run(
        command, check=False, capture_output=True, encoding="utf-8", timeout=seconds
    )
    assert done.returncode in (0, 1), f"exit status {done.returncode}: {done.stderr[-2000:]}"
    reports = map(json.loads, filter(None, done.stdout.split("\n")))
    return {report["source"]: report for report in reports}, done.stderr


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKC", text).lower())


def holds(text: str | None, phrase: str) -> bool:
    return "".join(words(phrase)) in "".join(words(text or ""))


def judge_pdfs(reports: Reports) -> dict[str, list[bool]]:
    marks: dict[str, list[bool]] = {"words": [], "hashes": []}
    for source, report in reports.items():
        if source.endswith(".pdf"):
            theirs = subprocess.check_output(["pdftotext", "-q", source, "-"]).decode()
            ours = set(words(report["text"]))
            names = {entity["name"] for entity in report["entities"]}
            plain = {word for word in words(theirs) if word.isalpha() and len(word) > 2}
            marks["words"] += [word in ours for word in plain]
            marks["hashes"] += [found in names for found in set(HASH.findall(theirs.lower()))]
    return marks


def judge_labelled(reports: Reports) -> dict[str, list[bool]]:
    marks: dict[str, list[bool]] = {"titles": [], "dates": [], "articles": []}
    lines = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    for label in csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"):
        (report,) = (found for source, found in reports.items() if label["file"] in source)
        title, text = report["title"], report["text"]
        verdicts = {"titles": holds(title, label["title"])}
        if label["date"]:
            verdicts["dates"] = (report["published"] or "").startswith(label["date"])
        if label["opens"]:
            is_whole = holds(text[:1500], label["opens"]) and holds(text[-1500:], label["ends"])
            verdicts["articles"] = is_whole and not NAVIGATION.search(text)
        for measure, is_right in verdicts.items():
            marks[measure].append(is_right)
            if not is_right:
                print(f"  missed in {measure}: {label['file']} ({title}, {report['published']})")
    return marks


def archives(files: list[Path]) -> dict[str, bytes]:
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with (
        zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as first,
        tarfile.open(fileobj=tarred, mode="w:gz") as second,
    ):
        for path in files:
            first.write(path, path.name)
            second.add(path, path.name)
    return {"all.zip": zipped.getvalue(), "all.tar.gz": tarred.getvalue()}


def mutate(original: bytes, rng: random.Random) -> bytes:
    data = bytearray(original)
    if rng.random() < 0.3:
        return original[: rng.randrange(len(data))]
    for _ in range(rng.choice([1, 10, 100, 1000])):
        at, source, size = rng.randrange(len(data)), rng.randrange(len(data)), rng.randint(1, 24)
        patch = rng.choice([rng.randbytes(size), b"9" * size, original[source : source + size]])
        data[at : at + len(patch)] = patch
    return bytes(data)


def survives_damage(quipu: str, folder: Path, copies: int) -> bool:
    """Whether each damaged copy is read or named, with no crash, within the time and memory."""
    chosen = {"pdf": 20, "html": 4, "text": 2, "docx": 1}
    by_size = {kind: sorted((folder / kind).iterdir(), key=os.path.getsize) for kind in chosen}
    files = [path for kind, count in chosen.items() for path in by_size[kind][:count]]
    originals = {path.name: path.read_bytes() for path in files}
    originals |= archives([by_size[kind][0] for kind in chosen])
    with tempfile.TemporaryDirectory() as scratch:
        names = list(originals)
        paths = [Path(scratch) / f"{seed}-{names[seed % len(names)]}" for seed in range(copies)]
        for seed, path in enumerate(paths):
            path.write_bytes(mutate(originals[names[seed % len(names)]], random.Random(seed)))
        started = time.monotonic()
        reports, messages = extract(quipu, Path(scratch), seconds=60 + copies * SECONDS_A_COPY)
    told = messages + "\n".join(reports)
    silent = [path.name for path in paths if str(path) not in told]
    causes = Counter(re.findall(r"(?m)^error: .*?: (\w+ \w+)", messages))
    crashes = re.findall(r".*(?:crashed its parser|was not parsed|panicked).*", messages)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(f"{copies} damaged copies: {time.monotonic() - started:.0f} s, at most {peak >> 20} MiB")
    print(f"  read: {len(reports)}; named: {dict(causes)}; silent: {silent}; crashes: {crashes}")
    return not silent and not crashes and peak < MEMORY_BYTES


def main() -> int:
    quipu, folder = sys.argv[1], Path(os.environ["QUIPU_SHARED"]) / "reports"
    reports, _ = extract(quipu, folder / "pdf", folder / "html")
    results = []
    for measure, marks in (judge_pdfs(reports) | judge_labelled(reports)).items():
        share, floor = sum(marks) / len(marks), FLOORS[measure]
        print(f"{measure}: {sum(marks)} of {len(marks)}, {share:.3f} (floor {floor:.3f})")
        results.append(share >= floor)
    results.append(survives_damage(quipu, folder, int(sys.argv[2]) if sys.argv[2:] else 120))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
