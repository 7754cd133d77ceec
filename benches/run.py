#!/usr/bin/env python3
"""Build Quipu, install its peers, and run the benchmarks beside them. Linux only.

The inputs and the peers' runners are in $QUIPU_SHARED. The peers, their converted models and the
generated graphs are kept in the cache folder. It fails if a suite does, as when rows differ.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
OLDEST_PYTHON = (3, 12)
CRITERION = "--bench library --bench store --bench query --bench tagger --bench ingest"


@dataclass(frozen=True)
class Suite:
    about: str
    peers: str | None
    """The Python environment that runs its scripts. Without one its commands are cargo's."""
    full: list[str]
    quick: list[str]


QUERIES = "peers/queries.py {quipu} --data {cache}/graphs"
STORE = "peers/store.py {quipu} --data {cache}/graphs"
TAGGER = "peers/tagger.py speed {quipu} --cache {cache}/models"
INGEST = "peers/ingest.py {quipu} --cache {cache}/models"
SWEEP = "sweep/sweep.py {quipu} --calls {calls}"
SUITES = {
    "queries": Suite(
        "queries and algorithms, beside Kuzu, LadybugDB, Grafeo and NetworKit",
        "graph",
        full=[QUERIES],
        quick=[f"{QUERIES} --graphs 10k"],
    ),
    "store": Suite(
        "loading, size, opening and small commits, beside LadybugDB",
        "graph",
        full=[STORE],
        quick=[f"{STORE} --commits 5000 --without-20m"],
    ),
    "tagger": Suite(
        "tagging and training, beside PyTorch, ONNX Runtime and OpenVINO",
        "model",
        full=[
            f"{TAGGER} --model {ENCODER}",
            TAGGER,
            f"peers/tagger.py train {{quipu}} --model {ENCODER}",
        ],
        quick=[f"{TAGGER} --model {ENCODER}"],
    ),
    "ingest": Suite(
        "ingesting real reports, beside the same runtimes",
        "model",
        full=[INGEST],
        quick=[f"{INGEST} --every 10 --repeats 1 --sample 200 peers again sentence"],
    ),
    "pdf": Suite(
        "reading PDFs, beside PyMuPDF",
        "clients",
        full=["peers/pdf.py {quipu}"],
        quick=["peers/pdf.py {quipu}"],
    ),
    "questions": Suite(
        "an analyst's questions, and the predictions beside their rivals",
        "clients",
        full=["questions.py {quipu}"],
        quick=["questions.py {quipu} --only-attack"],
    ),
    "sweep": Suite(
        "every command and library call, through each interface",
        "clients",
        full=[SWEEP],
        quick=[f"{SWEEP} --reports 1000"],
    ),
    "rust": Suite(
        "the criterion benchmarks of the library's own calls",
        None,
        full=[f"bench --workspace {CRITERION}"],
        quick=["bench --workspace --bench library -- --quick"],
    ),
}


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, cwd=ROOT)


def build(target: str, *arguments: str) -> str:
    """Return the path of the executable that cargo builds for a target."""
    command = ["cargo", *arguments, "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    built = (message for message in messages if message.get("executable"))
    return str(next(one["executable"] for one in built if one["target"]["name"] == target))


def base_python(cache: Path) -> Path:
    """This Python if it is new enough, and else one that micromamba installs."""
    if sys.version_info >= OLDEST_PYTHON:
        return Path(sys.executable)
    python, version = cache / "python" / "bin" / "python", ".".join(map(str, OLDEST_PYTHON))
    if not python.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"run this with Python {version} or later, or install micromamba")
        run(
            "micromamba",
            "create",
            "-qyp",
            cache / "python",
            "-c",
            "conda-forge",
            f"python={version}",
        )
    return python


def install(peers: str, shared: Path, cache: Path) -> Path:
    """Return a Python that has these peers."""
    python = cache / peers / "bin" / "python"
    if not python.exists():
        run(base_python(cache), "-m", "venv", cache / peers)
    if peers == "clients":
        packages = ["--constraint", ROOT / ".ci" / "requirements.txt", "neo4j", "pymupdf"]
    else:
        packages = ["--requirement", shared / peers / "requirements.txt"]
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages)
    return python


def passes(command: str, python: Path | None, paths: dict[str, object]) -> bool:
    first, *rest = (word.format(**paths) for word in command.split())
    try:
        run(*([python, "-B", ROOT / "benches" / first] if python else ["cargo", first]), *rest)
    except subprocess.CalledProcessError:
        return False
    return True


def arguments() -> argparse.Namespace:
    listed = "\n".join(f"  {name:<10} {suite.about}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"suites:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all")
    parser.add_argument("--quick", action="store_true", help="small inputs and fewer runs")
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser.add_argument("--cache", type=Path, default=caches / "quipu-bench", metavar="DIR")
    parser.add_argument("--quipu", type=Path, metavar="FILE", help="time this binary instead")
    args = parser.parse_intermixed_args()
    if not set(args.suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    return args


def main() -> int:
    args = arguments()
    names, cache = args.suites or list(SUITES), args.cache.resolve()
    shared = Path(os.environ.get("QUIPU_SHARED") or ROOT.parent / "shared").resolve()
    peers = {suite.peers for name, suite in SUITES.items() if name in names and suite.peers}
    if shared.is_dir():
        os.environ["QUIPU_SHARED"] = str(shared)
    elif peers:
        sys.exit(f"there is no {shared}: set QUIPU_SHARED, or run only the suite rust")

    # All building and installing comes first, so that none of it disturbs a measurement.
    pythons: dict[str | None, Path] = {one: install(one, shared, cache) for one in sorted(peers)}
    paths: dict[str, object] = {"cache": cache}
    if peers:
        paths["quipu"] = (
            args.quipu.resolve() if args.quipu else build("quipu", "build", "--release")
        )
    if "sweep" in names:
        paths["calls"] = build("calls", "bench", "--workspace", "--no-run", "--bench", "calls")

    outcomes = []
    for name in names:
        suite, started = SUITES[name], time.monotonic()
        print(f"\n## {name}: {suite.about}\n", flush=True)
        commands = suite.quick if args.quick else suite.full
        failures = sum(not passes(command, pythons.get(suite.peers), paths) for command in commands)
        outcomes.append((name, time.monotonic() - started, failures))
    print()
    for name, seconds, failures in outcomes:
        print(f"{name:<10} {seconds:>6.0f} s{'  FAILED' if failures else ''}")
    return int(any(failures for _, _, failures in outcomes))


if __name__ == "__main__":
    sys.exit(main())
