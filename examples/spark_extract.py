#!/usr/bin/env python3
"""Extract a folder of reports on a Spark cluster, into shards for `quipu import`.

    spark-submit spark_extract.py /shared/reports /shared/shards
    quipu import /shared/shards/part-*

Every executor needs the `quipu` binary and must see the reports under the same path.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from pyspark.sql import SparkSession

FILES_PER_SHARD = 200


def extract(command: list[str], files: list[str]) -> Iterator[str]:
    """The evidence of some files. One that cannot be read is logged; any other fault is raised."""
    done = subprocess.run([*command, *files], check=False, capture_output=True, encoding="utf-8")
    sys.stderr.write(done.stderr)
    errors = [line[7:] for line in done.stderr.splitlines() if line.startswith("error: ")]
    only_files_failed = errors and all(error.startswith(tuple(files)) for error in errors)
    if done.returncode != 0 and not (done.returncode == 1 and only_files_failed):
        raise RuntimeError(f"quipu ended with {done.returncode}: {done.stderr}")
    return filter(None, done.stdout.split("\n"))


def files_under(folder: Path) -> Iterable[str]:
    """The files that `quipu ingest` would read, under the names that it would record."""
    folder = folder.resolve(strict=True)
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden:
            yield str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reports", type=Path, help="a folder")
    parser.add_argument("shards", help="a new folder, anywhere that Spark can write")
    parser.add_argument("--quipu", default="quipu", help="the binary on the executors")
    parser.add_argument("--db", help="a database on the executors, for its catalogue")
    parser.add_argument("--model", help="a folder from `quipu model fetch --to`")
    args = parser.parse_args()

    spark = SparkSession.builder.appName("quipu extract").getOrCreate().sparkContext
    command = [args.quipu, "extract", "--threads", spark.getConf().get("spark.task.cpus", "1")]
    command += [f"--{name}={value}" for name in ("db", "model") if (value := getattr(args, name))]
    files = list(files_under(args.reports))
    count = min(len(files), max(spark.defaultParallelism, -(-len(files) // FILES_PER_SHARD)))
    if not count:
        sys.exit(f"there are no files in {args.reports}")
    shards = spark.parallelize([files[first::count] for first in range(count)], count)
    shards.flatMap(lambda shard: extract(command, shard)).saveAsTextFile(args.shards)
    spark.stop()


if __name__ == "__main__":
    main()
