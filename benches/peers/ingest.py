#!/usr/bin/env python3
"""Time `quipu ingest` of real reports beside runtimes that only tag the same text, in one run.

    ingest.py QUIPU [peers] [again] [sentence] [growth]

    peers      the whole process, beside the fastest runtime with the default encoder,
               and beside PyTorch with BERT-base
    again      a second ingest of the same reports
    sentence   `quipu extract` of one sentence
    growth     ten times as many reports: time a report apart from the model, and peak memory

QUIPU is the binary; without a part, all are run. The reports, the peers' runner and the packages
that it needs are in $QUIPU_SHARED. The peers tag a random sample of the sentences, and their time
is scaled to all of the text by its length; they are not charged for starting or loading.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
BASE = "dslim/bert-base-NER"
PEERS = ("torch", "ort", "ort-int8", "openvino")
PARTS = ("peers", "again", "sentence", "growth")
NAMED = ("ThreatActor", "Malware", "Tool", "Campaign")
GROWTH = 10
# The peers cut a line at 512 tokens, so a longer one is given to them in pieces.
LINE_CHARACTERS = 600
SENTENCE = "APT29 used SUNBURST against government agencies in the United States."
SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[A-Z])")

Report = dict[str, Any]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*command: object, stdin: Path | None = None) -> Cost:
    """Run a command of Quipu's, which may fail on some of its files and on nothing else."""
    words = [str(word) for word in command]
    with open(stdin or os.devnull) as given, tempfile.TemporaryFile() as printed:
        started = time.perf_counter()
        child = subprocess.Popen(words, stdin=given, stdout=printed, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1) or printed.tell() == 0:
            sys.exit(f"failed: {' '.join(words[:4])} ...")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6)


def median(costs: list[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def output(*command: object, check: bool = True) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=check, stdout=subprocess.PIPE, encoding="utf-8").stdout


def show(what: str, result: str, target: str = "") -> None:
    print(f"{what:<46} {result}" + (f"  (target: {target})" if target else ""), flush=True)


def sentences_of(reports: list[Report]) -> Iterator[str]:
    for report in reports:
        for line in report["text"].splitlines():
            for sentence in SENTENCE_END.split(line.strip()):
                for start in range(0, len(sentence), LINE_CHARACTERS):
                    yield sentence[start : start + LINE_CHARACTERS]


def varied(report: Report, copy: int) -> tuple[str, set[tuple[str, str]]]:
    """The report with other indicators, half of its names changed, and in another order."""
    text, names, pieces, done = report["text"].encode(), set(), [], 0
    for entity in report["entities"]:
        start, end, label = entity["start"], entity["end"], entity["label"]
        if start < done:
            continue
        spelling = text[start:end].decode()
        if copy and label == "Hash":
            spelling = f"{copy:02x}{spelling[2:]}"
        elif copy and label == "Domain":
            spelling = f"n{copy}{spelling}"
        elif copy and label in NAMED and random.Random(f"{copy}{entity['name']}").random() < 0.5:
            spelling += "bcdfghklm"[copy - 1] + "ax"
        if label in NAMED and spelling.isprintable():
            names.add((label, spelling))
        pieces += [text[done:start].decode(), spelling]
        done = end
    order = random.Random(f"{copy}{report['sha256']}")
    lines = [
        SENTENCE_END.split(line) for line in "".join([*pieces, text[done:].decode()]).split("\n")
    ]
    for line in lines:
        order.shuffle(line)
    return "\n\n".join(" ".join(line) for line in lines), names


class Benchmark:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.shared = Path(os.environ["QUIPU_SHARED"])
        folders = [self.shared / "reports" / kind for kind in ("pdf", "html", "text")]
        files = sorted(file for folder in folders for file in folder.iterdir())
        self.files = files[:: args.every]
        self.threads = ("--threads", args.threads)
        # This also brings the model and the files into the caches.
        lines = output(args.quipu, "extract", *self.threads, *self.files, check=False)
        self.reports: list[Report] = [json.loads(line) for line in lines.split("\n") if line]

    def ingest(self, database: str, *paths: Path) -> Cost:
        database_option = ("--db", self.scratch / database)
        return measure(self.args.quipu, "ingest", *database_option, *self.threads, *paths)

    def peer_seconds(self, runtime: str, model: str, sample_size: int) -> float:
        """How long a runtime would take to tag all of the text."""
        sentences = list(sentences_of(self.reports))
        sample = random.Random(0).sample(sentences, min(sample_size, len(sentences)))
        file = self.scratch / "sample.txt"
        file.write_text("\n".join(sample), encoding="utf-8")
        runner = [sys.executable, self.shared / "model" / "peer.py", file, *self.threads]
        options = ["--runtime", runtime, "--model", model, "--repeats", self.args.repeats]
        result = json.loads(output(*runner, *options, "--cache", self.args.cache or self.scratch))
        share = sum(map(len, sample)) / sum(map(len, sentences))
        seconds = float(statistics.median(result["seconds"])) / share
        speed = f"{result['tokens_per_second']:,.0f} tokens/s on {result['cores_used']} cores"
        show(
            f"{runtime}, {model.split('/')[-1]}", f"{seconds:.1f} s ({speed}, {share:.1%} sampled)"
        )
        return seconds

    def peers(self) -> None:
        ours = median([self.ingest(f"peers-{n}", *self.files) for n in range(self.args.repeats)])
        cost = f"{ours.seconds:.2f} s, {ours.cpu_seconds:.1f} CPU s, {ours.megabytes:.0f} MB"
        show(f"quipu ingest of {len(self.files)} files", cost)
        fastest = min(self.peer_seconds(peer, ENCODER, self.args.sample) for peer in PEERS)
        base = self.peer_seconds("torch", BASE, self.args.sample // 4)
        show("against the fastest runtime", f"{fastest / ours.seconds:.2f}x", "2x")
        show("against PyTorch with BERT-base", f"{base / ours.seconds:.1f}x", "15x")

    def again(self) -> None:
        self.ingest("peers-0", *self.files)
        cost = median([self.ingest("peers-0", *self.files) for _ in range(5)])
        show("a second ingest", f"{cost.seconds:.3f} s, {cost.cpu_seconds:.3f} CPU s", "1 s")

    def sentence(self) -> None:
        line = self.scratch / "sentence.jsonl"
        line.write_text(json.dumps({"text": SENTENCE}) + "\n")
        command = (self.args.quipu, "extract", *self.threads, "-")
        cost = median([measure(*command, stdin=line) for _ in range(11)])
        result = f"{cost.seconds * 1e3:.0f} ms, {cost.cpu_seconds * 1e3:.0f} CPU ms"
        show("extract of one sentence", result, "150 ms")

    def growth(self) -> None:
        archive, names, listed = self.scratch / "archive", set(), self.scratch / "names.tsv"
        for copy in range(GROWTH):
            (archive / str(copy)).mkdir(parents=True)
            for number, report in enumerate(self.reports):
                text, found = varied(report, copy)
                (archive / str(copy) / f"{number}.txt").write_text(text, encoding="utf-8")
                names |= found
        lines = (f"{label}\t{name}\n" for label, name in sorted(names))
        listed.write_text("".join(lines), encoding="utf-8")

        def milliseconds(folder: Path) -> float:
            manifest = ("--manifest-path", Path(__file__).resolve().parents[2] / "Cargo.toml")
            bench = ("cargo", "bench", "--quiet", "--workspace", *manifest, "--bench", "archive")
            runs = [output(*bench, "--", folder, listed) for _ in range(self.args.repeats)]
            each = [1e3 * run["seconds"] / run["reports"] for run in map(json.loads, runs)]
            return float(statistics.median(each))

        os.environ["RAYON_NUM_THREADS"] = str(self.args.threads)
        few, many = milliseconds(archive / "0"), milliseconds(archive)
        result = f"{many:.2f} ms a report against {few:.2f}: {many / few:.2f}x"
        show(f"{GROWTH} times as many, apart from the model", result, "1.2x")
        cost = self.ingest("growth", archive)
        result = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
        show(f"{GROWTH} times as many, whole process", result, "1,500 MB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("quipu", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part")
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--repeats", type=int, default=3, help="runs, of which the median counts")
    parser.add_argument(
        "--sample", type=int, default=2000, help="sentences; a quarter for BERT-base"
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth report")
    parser.add_argument("--cache", type=Path, help="keep the peers' converted models here")
    args = parser.parse_intermixed_args()
    if not set(args.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(args, Path(scratch))
        for part in args.parts or PARTS:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
