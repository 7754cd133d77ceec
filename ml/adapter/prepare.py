#!/usr/bin/env python3
"""Mark the names that the public corpora leave unmarked: prepare.py CORPORA OUT.

`names/CORPUS.tsv` has rows of document (or `*`), spelling and label. Square brackets single out a
name within its context. The label `O` keeps a phrase unmarked, and `?` drops its sentences.
"""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

LISTS = Path(__file__).with_name("names")
THREATS = ["ThreatActor", "Malware", "Tool", "Campaign"]
URL = re.compile(r"\S*://\S+")

Example = dict[str, Any]


class Names:
    """The rows that apply to one document."""

    def __init__(self, rows: dict[str, str]) -> None:
        self.rows = {row.replace("[", "").replace("]", ""): (row, rows[row]) for row in rows}
        longest_first = sorted(self.rows, key=len, reverse=True)
        words = "|".join(map(re.escape, longest_first))
        self.pattern = re.compile(rf"(?<![\w\\@])(?<!\w\.)(?:{words})(?![\w\\@]|\.\w)")

    def mark(self, example: Example) -> Example | None:
        text, entities = example["text"], list(example["entities"])
        urls = [found.span() for found in URL.finditer(text)]
        for found in self.pattern.finditer(text):
            row, label = self.rows[found[0]]
            first, last = found.span()
            if "[" in row:
                first, last = first + row.index("["), first + row.index("]") - 1
            start, end = len(text[:first].encode()), len(text[:last].encode())
            if label == "?":
                return None
            is_taken = any(e["start"] < end and start < e["end"] for e in entities)
            if label != "O" and not is_taken and not any(a <= first < b for a, b in urls):
                entities.append({"start": start, "end": end, "label": label})
        return {**example, "entities": sorted(entities, key=lambda entity: entity["start"])}


def marked(lines: list[str], listing: Path) -> list[str]:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for line in listing.read_text(encoding="utf-8").splitlines():
        document, spelling, label = line.split("\t")
        rows[document][spelling] = label
    names = {document: Names(rows["*"] | own) for document, own in rows.items()}
    examples = (names.get(e["doc"], names["*"]).mark(e) for e in map(json.loads, lines))
    return [json.dumps(example) for example in examples if example]


def prepare(corpus: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    labels = json.loads((corpus / "corpus.json").read_text(encoding="utf-8"))["labels"]
    listing = LISTS / f"{corpus.name}.tsv"
    for split in ("train", "dev"):
        lines = (corpus / f"{split}.jsonl").read_text(encoding="utf-8").split("\n")[:-1]
        # A dev split that marks threats keeps its authors' labels, to stay a fair judge.
        if listing.exists() and (split == "train" or "Malware" not in labels):
            lines = marked(lines, listing)
        (out / f"{split}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
    if listing.exists():
        labels = sorted({*labels, *THREATS})
    (out / "corpus.json").write_text(json.dumps({"labels": labels}), encoding="utf-8")


if __name__ == "__main__":
    for notes in sorted(Path(sys.argv[1]).glob("*/corpus.json")):
        prepare(notes.parent, Path(sys.argv[2]) / notes.parent.name)
