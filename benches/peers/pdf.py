#!/usr/bin/env python3
"""Compare PDF pages per CPU second with PyMuPDF's, in one run: pdf.py QUIPU [FOLDER].

QUIPU is the binary, whose worker process is timed whole, from its start to its end. The PDFs are
those of FOLDER, or of $QUIPU_SHARED/reports/pdf, that both can read. It fails under 0.6 times.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import pymupdf

FLOOR = 0.6
ROUNDS = 3


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_quipu(quipu: str, files: list[bytes]) -> tuple[float, list[bool]]:
    """The CPU seconds that a worker takes, and whether it read each file."""
    before, is_read = children_seconds(), []
    with subprocess.Popen([quipu, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdin and job.stdout
        for data in files:
            request = json.dumps({"format": "Pdf", "name": "a.pdf", "length": len(data)})
            job.stdin.write(request.encode() + b"\n" + data)
            job.stdin.flush()
            is_read.append("Read" in json.loads(job.stdout.readline()))
    return children_seconds() - before, is_read


def time_peer(files: list[bytes]) -> tuple[float, int]:
    """The CPU seconds that PyMuPDF takes once it is imported, and the pages that it reads."""
    before, pages = time.process_time(), 0
    for data in files:
        with pymupdf.open(stream=data, filetype="pdf") as document:
            pages += len([page.get_text() for page in document])
    return time.process_time() - before, pages


def main() -> int:
    quipu, *named = sys.argv[1:]
    folder = Path(named[0]) if named else Path(os.environ["QUIPU_SHARED"]) / "reports" / "pdf"
    files = [path.read_bytes() for path in sorted(folder.glob("*.pdf"))]
    files = [data for data, read in zip(files, time_quipu(quipu, files)[1], strict=True) if read]
    pymupdf.TOOLS.mupdf_display_errors(False)
    rounds = [(time_quipu(quipu, files)[0], *time_peer(files)) for _ in range(ROUNDS)]
    ours, theirs, pages = (min(column) for column in zip(*rounds, strict=True))
    print(f"{len(files)} files, {pages} pages; the best of {ROUNDS} rounds, in pages a CPU second")
    print(f"Quipu {pages / ours:.0f}, PyMuPDF {pages / theirs:.0f}: {theirs / ours:.2f} times")
    return int(theirs / ours < FLOOR)


if __name__ == "__main__":
    sys.exit(main())
