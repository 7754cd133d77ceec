"""Makes up an archive of reports, in the form that `quipu extract` prints."""

import datetime
import hashlib
import json
import random
from collections import deque
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

type Report = dict[str, Any]

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
# The commonest names of each label. ATT&CK and the galaxies know most of them.
FAMOUS = {
    "ThreatActor": ["APT29", "Lazarus Group", "Cozy Bear", "Turla", "FIN7", "APT 28", "Kimsuky"],
    "Malware": ["Cobalt Strike", "Emotet", "PlugX", "TrickBot", "QakBot", "SUNBURST"],
    "Tool": ["Mimikatz", "PsExec", "Impacket"],
    "Target": ["government", "financial-services", "energy", "healthcare", "defense"],
    "Location": ["United States", "Ukraine", "Germany", "Japan", "India"],
}
# For each label: the relation that leads to it, how many a report names, how many there are in an
# archive of 10,000 reports, and the power of the archive's size with which that number grows.
LABELS = {
    "ThreatActor": ("hasAlias", 0.2, 1500, 0.7),
    "Malware": ("hasAssociatedMalware", 3, 8000, 0.7),
    "Tool": ("usesTool", 1.5, 600, 0.5),
    "Campaign": ("hasAssociatedCampaign", 0.3, 1000, 1.0),
    "Target": ("hasTargetedField", 2, 1000, 0.5),
    "Location": ("targetsLocation", 2, 200, 0.0),
    "Technique": ("usesTechnique", 3, 600, 0.0),
    "Vulnerability": ("exploits", 0.5, 2000, 0.7),
    "Domain": ("indicates", 3, 200_000, 1.0),
    "Hash": ("indicates", 4, 400_000, 1.0),
}
MARKINGS = {None: 75, "CLEAR": 10, "GREEN": 10, "AMBER": 4, "RED": 1}
NEAR_COPIES = 0.02
WORDS = 20_000


def word(number: int) -> str:
    letters = ""
    while number:
        number, digit = divmod(number, len(SYLLABLES))
        letters += SYLLABLES[digit]
    return letters


def name(label: str, rank: int) -> str:
    """The name that is the `rank`th commonest of its label, from 0."""
    if rank < len(famous := FAMOUS.get(label, [])):
        return famous[rank]
    made_up = word(400_000 + rank * len(LABELS) + list(LABELS).index(label))
    forms = {
        "Technique": f"T{1001 + rank}",
        "Vulnerability": f"CVE-2021-{10_000 + rank}",
        "Domain": f"{made_up}.net",
        "Hash": hashlib.sha256(made_up.encode()).hexdigest(),
    }
    return forms.get(label, made_up.title())


class Author:
    def __init__(self, archive_size: int, seed: int) -> None:
        self.random = random.Random(seed)
        self.scale = archive_size / 10_000
        self.words = [word(number) for number in range(1, WORDS + 1)]
        self.frequencies = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))

    def filler(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.frequencies, k=words))

    def choose(self, label: str) -> str:
        """Names follow Zipf's law, so a few are in most reports. Indicators seldom recur."""
        relation, _, count, power = LABELS[label]
        choices, draw = count * self.scale**power, self.random.random()
        rank = choices * draw**2 if relation == "indicates" else (choices + 1) ** draw - 1
        return name(label, int(rank))

    def report(self) -> Report:
        text, entities, triples = "", [], []
        actor = (self.choose("ThreatActor"), "ThreatActor")
        for label, (relation, mean, _, _) in LABELS.items():
            for _ in range(int(self.random.expovariate(1 / mean) + self.random.random())):
                other, start = (self.choose(label), label), len(text)
                ends = (other, actor) if relation == "indicates" else (actor, other)
                for spelling, kind in ends:
                    place = {"start": len(text), "end": len(text) + len(spelling)}
                    entities.append(place | {"label": kind, "name": spelling, "confidence": 0.95})
                    text += f"{spelling} {self.filler(8)} "
                text = text[:-1] + ". "
                if self.random.random() < 0.7:
                    keys = ("subject", "subject_label", "object", "object_label")
                    triples.append(
                        dict(zip(keys, ends[0] + ends[1], strict=True))
                        | {"relation": relation, "sentence": text[start:-1], "page": None}
                        | {"confidence": self.random.randrange(55, 100) / 100}
                    )
        day = datetime.date(2015, 1, 1) + datetime.timedelta(self.random.randrange(4000))
        [marking] = self.random.choices(list(MARKINGS), list(MARKINGS.values()))
        text += self.filler(60)
        return {
            "published": str(day),
            "tlp": marking,
            "text": text,
            "entities": entities,
            "triples": triples,
        }

    def reports(self, folder: str, count: int) -> Iterator[Report]:
        recent = deque[Report](maxlen=1000)
        for number in range(count):
            if recent and self.random.random() < NEAR_COPIES:
                report = dict(self.random.choice(recent))
                report["text"] += " " + self.filler(12)
            else:
                recent.append(report := self.report())
            sha256 = hashlib.sha256(report["text"].encode()).hexdigest()
            source = f"/{folder}/{number % 100}/{number}.txt"
            yield report | {"source": source, "sha256": sha256, "title": f"{folder} {number}"}

    def write(self, file: Path, count: int) -> None:
        """The sources are `/STEM/0/0.txt` and so on, in a hundred folders."""
        with file.open("w", encoding="utf-8") as lines:
            lines.writelines(json.dumps(one) + "\n" for one in self.reports(file.stem, count))
