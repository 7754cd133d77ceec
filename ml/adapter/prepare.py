#!/usr/bin/env python3
"""Write the corpora that the built-in adapter learns from: prepare.py PUBLIC_CORPORA OUT."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from links import link_sentences
from names import Example, mark_vulnerabilities, with_names
from passages import read_passages

HERE = Path(__file__).parent
THREATS = ["ThreatActor", "Malware", "Tool", "Campaign"]
# One passage in this many is kept for dev.
DEV_EVERY = 10


def write(out: Path, splits: dict[str, list[Example]], labels: Iterable[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for split, examples in splits.items():
        lines = "".join(json.dumps(example) + "\n" for example in examples)
        (out / f"{split}.jsonl").write_text(lines, encoding="utf-8")
    (out / "corpus.json").write_text(json.dumps({"labels": sorted(labels)}), encoding="utf-8")


def prepare_public(corpus: Path, out: Path) -> None:
    labels = set(json.loads((corpus / "corpus.json").read_text(encoding="utf-8"))["labels"])
    names, links = (HERE / folder / f"{corpus.name}.tsv" for folder in ("names", "links"))
    splits = {}
    for split in ("train", "dev"):
        lines = (corpus / f"{split}.jsonl").read_bytes().splitlines()
        splits[split] = [json.loads(line) for line in lines]
        # A dev split that marks threats keeps its authors' labels, to stay a fair judge.
        if names.exists() and (split == "train" or "Malware" not in labels):
            splits[split] = with_names(splits[split], names)
        for example in splits[split]:
            mark_vulnerabilities(example)
    if links.exists():
        link_sentences(splits["train"], links)
    write(out, splits, labels | set(THREATS if names.exists() else []))


def prepare_passages(path: Path, out: Path) -> None:
    splits: dict[str, list[Example]] = {"train": [], "dev": []}
    for number, passage in enumerate(read_passages(path)):
        splits["train" if number % DEV_EVERY else "dev"] += passage
    if (links := HERE / "links" / f"{path.stem}.tsv").exists():
        link_sentences(splits["train"] + splits["dev"], links)
    write(out, splits, [*THREATS, "Location"])


if __name__ == "__main__":
    public, work = map(Path, sys.argv[1:])
    for notes in sorted(public.glob("*/corpus.json")):
        prepare_public(notes.parent, work / notes.parent.name)
    for written in sorted(HERE.glob("passages/*.txt")):
        prepare_passages(written, work / written.stem)
