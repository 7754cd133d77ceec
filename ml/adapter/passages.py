"""Read the model-written passages.

A file has a sentence a line, with its names marked as `[name|LETTER]`, and an empty line after each
passage. Lines of `> subject | kind | object` give a passage's facts; a kind after `?` is doubtful.
"""

from __future__ import annotations

import re
from pathlib import Path

from links import Fact, link_passage
from names import Example, mark_vulnerabilities

# The tagger learns the first five. Sectors it learns from AnnoCTR alone, whose spans differ from these;
# here they are the ends of links. The rest are marked so that training can vary them.
LABELS = {
    "A": "ThreatActor",
    "M": "Malware",
    "T": "Tool",
    "C": "Campaign",
    "L": "Location",
    "V": "Sector",
    "N": "Vendor",
    "P": "Product",
    "H": "Person",
    "I": "Identifier",
    "F": "File",
    "K": "Term",
}
MARK = re.compile(r"\[([^\[\]|]+)\|(\w)\]")


def sentence(line: str) -> Example:
    text, entities, copied = "", [], 0
    for mark in MARK.finditer(line):
        text += line[copied : mark.start()]
        start = len(text.encode())
        text += mark[1]
        entities.append({"start": start, "end": len(text.encode()), "label": LABELS[mark[2]]})
        copied = mark.end()
    example = {"text": text + line[copied:], "entities": entities}
    mark_vulnerabilities(example)
    return example


def read_passages(path: Path) -> list[list[Example]]:
    """Each passage's sentences. They have links if the file gives any facts."""
    text = path.read_text(encoding="utf-8")
    passages = []
    for block in text.strip().split("\n\n"):
        lines = block.split("\n")
        passages.append([sentence(line) for line in lines if not line.startswith("> ")])
        if "\n> " in text:
            facts = [Fact.parse(*line[2:].split(" | ")) for line in lines if line.startswith("> ")]
            link_passage(passages[-1], facts)
    return passages
