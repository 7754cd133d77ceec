"""Mark the links of sentences, from lists by sentence or from the facts of a whole passage.

`links/CORPUS.tsv` has rows of a sentence's CRC-32, subject, kind and object. The subject `_` is only
implied, and a kind that starts with `?` is doubtful. A sentence with no row states no link.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from names import Example


class Fact(NamedTuple):
    subject: str
    kind: str
    object: str
    doubtful: bool

    @staticmethod
    def parse(subject: str, kind: str, object_: str) -> Fact:
        return Fact(subject, kind.lstrip("?"), object_, kind.startswith("?"))


def starts(example: Example, *names: str) -> list[int]:
    """Where the example marks one of these names."""
    text, wanted = example["text"].encode(), {name.casefold() for name in names}
    entities = example["entities"]
    return [
        e["start"] for e in entities if text[e["start"] : e["end"]].decode().casefold() in wanted
    ]


def tie(example: Example, fact: Fact, subjects: list[int], doubtful: bool) -> None:
    """Link the nearest mentions of the two ends. Their other mentions may be linked too."""
    objects = starts(example, fact.object)
    pairs = sorted(((a, b) for a in subjects for b in objects), key=lambda ab: abs(ab[0] - ab[1]))
    for rank, (first, second) in enumerate(pairs or [(None, b) for b in objects]):
        link = {"from": first, "to": second, "kind": fact.kind}
        example["links"].append(link | {"doubtful": doubtful or fact.doubtful or rank > 0})


def link_sentences(examples: list[Example], listing: Path) -> None:
    facts = defaultdict(list)
    for line in listing.read_text(encoding="utf-8").splitlines():
        checksum, *fields = line.split("\t")
        facts[int(checksum, 16)].append(Fact.parse(*fields))
    for example in examples:
        example["links"] = []
        for fact in facts[zlib.crc32(example["text"].encode())]:
            subjects = starts(example, fact.subject)
            tie(example, fact, subjects, doubtful=not subjects and fact.subject != "_")


def link_passage(sentences: list[Example], facts: list[Fact]) -> None:
    """Give each fact to the first sentence with both its ends, or else with its object alone."""
    for sentence in sentences:
        sentence["links"] = []
    for fact in facts:
        aliases = [f.object for f in facts if f.kind == "alias" and f.subject == fact.subject]
        names = [fact.subject] if fact.kind == "alias" else [fact.subject, *aliases]
        subjects = [starts(s, fact.subject) or starts(s, *names) for s in sentences]
        with_object = [at for at, s in enumerate(sentences) if starts(s, fact.object)]
        with_both = [at for at in with_object if subjects[at]]
        # An object that comes before its subject is tied to it by some later sentence.
        stating = with_both[:1] or [at for at in with_object[:1] if any(subjects[:at])]
        for at in with_object:
            tie(sentences[at], fact, subjects[at], doubtful=at not in stating)
