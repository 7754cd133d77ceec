"""Mark the names that a public corpus leaves unmarked.

`names/CORPUS.tsv` has rows of document (or `*`), spelling and label. Square brackets single out a
name within its context. The label `O` keeps a phrase unmarked, and `?` drops its sentences.
"""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

URL = re.compile(r"\S*://\S+")
CVE = re.compile(rb"(?i)\bCVE-\d{4}-\d{4,}\b")

Example = dict[str, Any]


def add_entity(example: Example, start: int, end: int, label: str) -> None:
    """Mark these bytes, unless some of them are marked already."""
    entities = example["entities"]
    if not any(entity["start"] < end and start < entity["end"] for entity in entities):
        entities.append({"start": start, "end": end, "label": label})
        entities.sort(key=lambda entity: entity["start"])


def mark_vulnerabilities(example: Example) -> None:
    for found in CVE.finditer(example["text"].encode()):
        add_entity(example, *found.span(), "Vulnerability")


class Names:
    """The rows that apply to one document."""

    def __init__(self, rows: dict[str, str]) -> None:
        self.rows = {row.replace("[", "").replace("]", ""): (row, rows[row]) for row in rows}
        longest_first = sorted(self.rows, key=len, reverse=True)
        words = "|".join(map(re.escape, longest_first))
        self.pattern = re.compile(rf"(?<![\w\\@])(?<!\w\.)(?:{words})(?![\w\\@]|\.\w)")

    def mark(self, example: Example) -> bool:
        """Mark the example's names, and say whether to keep it."""
        text = example["text"]
        urls = [found.span() for found in URL.finditer(text)]
        for found in self.pattern.finditer(text):
            row, label = self.rows[found[0]]
            first, last = found.span()
            if "[" in row:
                first, last = first + row.index("["), first + row.index("]") - 1
            if label == "?":
                return False
            if label != "O" and not any(a <= first < b for a, b in urls):
                add_entity(example, len(text[:first].encode()), len(text[:last].encode()), label)
        return True


def with_names(examples: list[Example], listing: Path) -> list[Example]:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for line in listing.read_text(encoding="utf-8").splitlines():
        document, spelling, label = line.split("\t")
        rows[document][spelling] = label
    names = {document: Names(rows["*"] | own) for document, own in rows.items()}
    return [example for example in examples if names.get(example["doc"], names["*"]).mark(example)]
