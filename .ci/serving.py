"""Runs `quipu serve` for the checks that drive it from outside."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent.parent / "examples" / "reports"
PASSWORD = "a password for these checks"


@dataclass
class Server:
    explorer: str
    bolt: str
    """The host and port, without a scheme."""
    pid: int


@dataclass
class Database:
    quipu: str
    path: Path

    def command(self, *arguments: str | Path) -> list[str]:
        return [self.quipu, "--db", str(self.path), *map(str, arguments)]

    def run(self, *arguments: str | Path) -> None:
        done = subprocess.run(self.command(*arguments), check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    @contextmanager
    def served(self, *options: str) -> Iterator[Server]:
        command = self.command("serve", "--port", "0", "--bolt-port", "0", *options)
        environment = os.environ | {"QUIPU_PASSWORD": PASSWORD}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            assert process.stdout and process.stderr
            try:
                printed = process.stdout.readline() + process.stdout.readline()
                found = re.search(r"(http://\S+).*bolt://(\S+)", printed, re.DOTALL)
                assert found, process.stderr.read()
                yield Server(found[1], found[2], process.pid)
                assert process.poll() is None, "the server has ended"
            finally:
                process.kill()
            assert "panicked" not in (errors := process.stderr.read()), errors
