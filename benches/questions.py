#!/usr/bin/env python3
"""Time an analyst's questions and backtest the predictions, and print Markdown tables.

QUIPU is a release binary. The real reports, ATT&CK and the graph generator are in $QUIPU_SHARED.
It fails if the default method does not beat its two rivals by a fifth on ATT&CK's software; a slow
answer is only shown. Unix only.
"""

from __future__ import annotations

import argparse
import json
import os
import pty
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 7
MARGIN = 1.2
ACTORS = ("APT29", "cozy bear", "Lazarus", "turla")
REPORT_FOLDERS = ("pdf", "html", "text", "docx")


class Database:
    """One database, and the binary to ask it with."""

    def __init__(self, binary: Path, path: Path) -> None:
        self.command = [str(binary), "--db", str(path)]

    def run(self, *args: str | Path) -> str:
        done = subprocess.run([*self.command, *args], capture_output=True, text=True, check=False)
        # An archive of real reports has a few that cannot be read.
        if done.returncode != 0 and args[0] != "ingest":
            sys.exit(done.stderr)
        return done.stdout

    def time(self, *args: str, stdin: bytes = b"", status: int = 0) -> tuple[float, float]:
        """The median milliseconds of the whole process, on the clock and on the processors."""
        clock, used = [], []
        for _ in range(RUNS):
            before, started = children_seconds(), time.perf_counter()
            quiet = subprocess.DEVNULL
            done = subprocess.run(
                [*self.command, *args], input=stdin, stdout=quiet, stderr=quiet, check=False
            )
            clock.append(time.perf_counter() - started)
            used.append(children_seconds() - before)
            if done.returncode != status:
                sys.exit(f"{args} exited with {done.returncode}")
        return statistics.median(clock) * 1e3, statistics.median(used) * 1e3

    def time_tab(self, typed: str, completed: str, home: Path) -> float:
        """The median milliseconds from the first Tab of a new shell to its completion."""
        times = []
        for _ in range(RUNS):
            shell, terminal = pty.fork()
            if shell == 0:
                environment = {"HOME": str(home), "TERM": "xterm", "NO_COLOR": "1"}
                os.execve(self.command[0], [*self.command, "repl"], environment)
            read_until(terminal, "quipu> ")
            os.write(terminal, typed.encode())
            read_until(terminal, typed)
            started = time.perf_counter()
            os.write(terminal, b"\t")
            read_until(terminal, completed)
            times.append(time.perf_counter() - started)
            os.close(terminal)
            os.waitpid(shell, 0)
        return statistics.median(times) * 1e3


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_until(terminal: int, text: str) -> None:
    seen = b""
    while text.encode() not in seen:
        seen += os.read(terminal, 4096)


def backtests(database: Database, title: str, *tests: tuple[str, ...]) -> list[dict[str, float]]:
    """Prints hits@10 / mean reciprocal rank, and returns each test's ranks by method."""
    ranks: list[dict[str, float]] = []
    for options in tests:
        rows = json.loads(database.run("predict", "--backtest", "--format", "json", *options))
        if not ranks:
            print(f"\n| {title} | Asked | " + " | ".join(row["method"] for row in rows) + " |")
            print("|---" * (len(rows) + 2) + "|")
        cells = [f"{row['hits_at_10']:.2f} / {row['mean_reciprocal_rank']:.3f}" for row in rows]
        print(f"| `{' '.join(options)}` | {rows[0]['asked']:,} | {' | '.join(cells)} |")
        ranks.append({row["method"]: row["mean_reciprocal_rank"] for row in rows})
    return ranks


def defanged_values(database: Database, known_share: float) -> bytes:
    """100,000 values, of which a share are in the graph."""
    query = "MATCH (n:Domain|IPv4|URL|Hash|Email) RETURN n.name AS name"
    known = [row["name"] for row in json.loads(database.run("query", query, "--format", "json"))]
    draw = random.Random(1)
    values = []
    for index in range(100_000):
        address = ".".join(str(byte) for byte in draw.randbytes(4))
        unknown = (f"h{index}.example", address, draw.randbytes(32).hex(), f"http://{address}/a")
        value = draw.choice(known if draw.random() < known_share else unknown)
        values.append(value.replace(".", "[.]").replace("http", "hxxp"))
    return "\n".join(values).encode()


def timings(real: Database, large: Database, scratch: Path) -> None:
    def row(question: str, target: str, times: tuple[float, float]) -> None:
        print(f"| {question} | {target} | {times[0]:.0f} | {times[1]:.0f} |")

    print("\n| Question | Target, ms | Clock, ms | CPU, ms |\n|---|---|---|---|")
    row("`show`, the slowest of four actors", "50", max(real.time("show", a) for a in ACTORS))
    row("`show` of a misspelt name", "50", real.time("show", "cosy baer", status=1))
    row("`why` of a fact", "50", real.time("why", "APT29", "government"))
    row("`why` of the commonest target", "50", real.time("why", "government"))
    kinds = ("targets", "software", "techniques")
    slowest = max(real.time("predict", "APT29", "--kind", kind) for kind in kinds)
    row("`predict`, the slowest of three kinds", "50", slowest)
    tab = real.time_tab("RETURN 'mimika", "Mimikatz", scratch)
    print(f"| Completing a name in the shell | 50 | {tab:.0f} | |")
    for share in (0.1, 1.0):
        values = defanged_values(real, share)
        formats = ("table", "csv", "jsonl")
        slowest = max(real.time("lookup", "--format", one, stdin=values) for one in formats)
        row(f"`lookup` of 100,000 values, {share:.0%} known, slowest format", "1,000", slowest)
    page = str(scratch / "report.html")
    for options in ((), ("--min-confidence", "0.7"), ("--html", page)):
        shown = " ".join(("report", *options)).replace(page, "FILE")
        row(f"`{shown}` at 2M edges", "2,000", large.time("report", *options))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu", type=Path, metavar="QUIPU")
    parser.add_argument("--only-attack", action="store_true", help="only backtest on ATT&CK")
    parser.add_argument("--keep", type=Path, help="keep the databases here, and reuse them")
    args = parser.parse_args()
    shared = Path(os.environ["QUIPU_SHARED"])
    attack_file = shared / "knowledge" / "enterprise-attack.json.gz"
    with tempfile.TemporaryDirectory() as temporary:
        scratch = args.keep or Path(temporary)
        attack, real, large = (
            Database(args.quipu.resolve(), scratch / name) for name in ("attack", "real", "large")
        )
        attack.run("import", attack_file)
        kinds = [("--kind", kind) for kind in ("software", "malware", "tools", "techniques")]
        software = backtests(attack, "ATT&CK", *kinds)[0]
        margin = software["blend"] / max(software["popular"], software["adamic-adar"])
        print(f"\nOn software the blend has {margin:.2f} times the better rival's reciprocal rank.")
        if margin < MARGIN:
            sys.exit(f"that is below {MARGIN}")
        if args.only_attack:
            return

        if not (scratch / "real").exists():
            real.run("import", attack_file)
            real.run("ingest", *(shared / "reports" / folder for folder in REPORT_FOLDERS))
        if not (scratch / "large").exists():
            files = scratch / "csv"
            generator = shared / "graph" / "generate.py"
            subprocess.run([sys.executable, generator, "--edges", "2000000", files], check=True)
            large.run("import", "--id-type", "integer", files / "nodes.csv", files / "edges.csv")
        victims = [("--kind", kind) for kind in ("targets", "locations")]
        by_date = [(*options, "--since", "2020") for options in victims]
        backtests(real, "The real reports with ATT&CK", *victims, *by_date)
        timings(real, large, scratch)


if __name__ == "__main__":
    main()
