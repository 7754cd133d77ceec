"""The five ways to reach a database. Each gives a function that runs a job and times it."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import neo4j
from jobs import Job

sys.path.append(str(Path(__file__).resolve().parents[2] / ".ci"))
from serving import PASSWORD, Database

__all__ = ["Database", "Interface", "interfaces"]

type Timer = Callable[[], float]
"""Runs a job once, and returns its seconds."""

SHELL_COMMANDS = {"show", "why", "lookup", "overlap", "blocklist", "report", "predict"}
SHELL_COMMANDS |= {"fix", "forget", "reindex", "ontology"}
PIPE = subprocess.PIPE


def timer(action: Callable[[], object]) -> Timer:
    def run() -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return run


@contextmanager
def library(calls: Path, database: Database, job: Job) -> Iterator[Timer]:
    """The call alone, in a process that has the database open."""
    with subprocess.Popen([calls, database.path], stdin=PIPE, stdout=PIPE, text=True) as process:

        def run() -> float:
            assert process.stdin and process.stdout
            print(json.dumps(job.call, default=str), file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{job.title} failed"))

        yield run


@contextmanager
def command(database: Database, job: Job) -> Iterator[Timer]:
    """The whole process."""

    def run() -> None:
        with open(job.stdin or os.devnull) as given:
            words = database.command(*job.words)
            done = subprocess.run(
                words, check=False, stdin=given, stdout=subprocess.DEVNULL, stderr=PIPE
            )
        if done.returncode:
            sys.exit(f"{job.title}: {done.stderr.decode()}")

    yield timer(run)


@contextmanager
def shell(database: Database, job: Job) -> Iterator[Timer]:
    """From the line to the end of its answer, through pipes."""
    with tempfile.TemporaryFile() as errors:
        words = database.command("repl")
        with subprocess.Popen(words, stdin=PIPE, stdout=PIPE, stderr=errors, bufsize=0) as process:

            def enter(line: str) -> None:
                assert process.stdin and process.stdout
                process.stdin.write(f"{line}\nRETURN 'that is' + ' all';\n".encode())
                seen = b""
                while b"that is all" not in seen:
                    seen = seen[-20:] + (process.stdout.read(1 << 20) or sys.exit("no shell"))

            enter("")
            line = f"{job.cypher};" if job.cypher else f":{shlex.join(job.words)}"
            yield timer(lambda: enter(line))
            process.communicate()
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{job.title}: {errors.read().decode()}")


@contextmanager
def bolt(database: Database, job: Job) -> Iterator[Timer]:
    """Until Neo4j's Python driver has every record."""
    with (
        database.served("--write") as server,
        neo4j.GraphDatabase.driver(f"bolt://{server.bolt}", auth=("neo4j", PASSWORD)) as driver,
        driver.session() as session,
    ):
        session.run("RETURN 1").consume()
        yield timer(lambda: list(session.run(job.cypher or "")))


@contextmanager
def explorer(database: Database, job: Job) -> Iterator[Timer]:
    """Until the page's request has its answer, which has at most 10,000 rows."""
    with database.served() as server:
        address = server.explorer.replace("?token=", "") + "/ask"
        body, headers = json.dumps(job.question).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(address, body, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        yield timer(lambda: opener.open(request).read())


@dataclass(frozen=True)
class Interface:
    has: Callable[[Job], object]
    open: Callable[[Database, Job], AbstractContextManager[Timer]]


def interfaces(calls: Path | None) -> dict[str, Interface]:
    def is_in_shell(job: Job) -> bool:
        return bool(job.cypher or (job.words and job.words[0] in SHELL_COMMANDS and not job.stdin))

    others = {
        "command": Interface(lambda job: job.words, command),
        "shell": Interface(is_in_shell, shell),
        "bolt": Interface(lambda job: job.cypher, bolt),
        "explorer": Interface(lambda job: job.question, explorer),
    }
    if calls is None:
        return others
    embedded = Interface(lambda job: job.call, lambda database, job: library(calls, database, job))
    return {"library": embedded} | others
