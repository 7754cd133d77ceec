"""Drives Bolt with Neo4j's drivers for Python and JavaScript.

    python .ci/bolt.py target/release/quipu [--time]

`--time` measures round trips and streaming instead. The JavaScript driver is installed with npm.
"""

import argparse
import datetime as dt
import json
import logging
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import neo4j
import pytz
from neo4j import Driver, GraphDatabase, ManagedTransaction, exceptions
from neo4j.time import Date, DateTime, Duration, Time
from serving import PASSWORD, SAMPLES, Database, Server

NPM_DRIVER = "neo4j-driver@6.3.2"
ENDLESS = "UNWIND range(1, 1000000000000) AS n RETURN sum(n % 7)"
raises = unittest.TestCase().assertRaisesRegex


def connect(server: Server, scheme: str = "bolt", password: str = PASSWORD) -> Driver:
    return GraphDatabase.driver(f"{scheme}://{server.bolt}", auth=("anyone", password))


def one(driver: Driver, cypher: str, **parameters: Any) -> Any:
    return driver.execute_query(cypher, parameters).records[0][0]


def check_values(driver: Driver) -> None:
    paris = pytz.timezone("Europe/Paris")
    for value in [
        [None, True, -17, 2**63 - 1, 1.5, float("inf"), "é😀" * 40_000, b"\0\xff"],
        {"rows": [{"n": n} for n in range(20_000)], "": {}},
        Date(1969, 7, 20),
        Time(23, 59, 59, 999_999_999),
        Time(1, 2, 3, tzinfo=pytz.FixedOffset(-330)),
        DateTime(1969, 12, 31, 23, 59, 59, 1),
        DateTime(2024, 2, 29, 12, 0, 0, tzinfo=pytz.FixedOffset(60)),
        # The clocks showed this time twice.
        DateTime.from_native(paris.localize(dt.datetime(2023, 10, 29, 2, 30), is_dst=False)),
        Duration(months=-1, days=2, seconds=-3, nanoseconds=-4),
    ]:
        assert one(driver, "RETURN $value;", value=value) == value, value
    assert one(driver, "RETURN toString($day)", day=dt.date(2021, 1, 8)) == "2021-01-08"
    moment = one(driver, "RETURN datetime('2024-07-01T12:00[Europe/Paris]')")
    assert moment.iso_format() == "2024-07-01T12:00:00.000000000+02:00"

    result = driver.execute_query(
        "CREATE p = (a:Person:Analyst {name: 'Ada'})-[r:KNOWS {since: 1833}]->(:Person)<-[:MET]-()"
        " RETURN a, r, p, elementId(a), elementId(r)"
    )
    node, edge, path, *ids = result.records[0]
    assert (node.labels, node["name"]) == ({"Person", "Analyst"}, "Ada")
    assert (edge.type, edge["since"], edge.start_node) == ("KNOWS", 1833, node)
    assert [node.element_id, edge.element_id] == ids
    assert [step.end_node for step in path] == [path.nodes[1]] * 2
    counters = result.summary.counters
    assert (counters.nodes_created, counters.relationships_created) == (3, 2)
    assert counters.contains_updates and result.summary.query_type == "rw"


def check_transactions(driver: Driver) -> None:
    count = partial(one, driver, "MATCH (n:Kept) RETURN count(n)")
    before = count()

    def create(transaction: ManagedTransaction, fail: bool = False) -> None:
        transaction.run("CREATE (:Kept)")
        if fail:
            raise KeyError("changed my mind")

    with driver.session(database="neo4j") as session:
        with session.begin_transaction() as transaction:
            transaction.run("CREATE (:Kept)")
            assert transaction.run("MATCH (n:Kept) RETURN count(n)").value() == [before + 1]
            assert count() == before
            transaction.rollback()
        with raises(KeyError, "mind"):
            session.execute_write(create, fail=True)
        with raises(exceptions.ClientError, "AccessMode"):
            session.execute_read(create)
        with raises(exceptions.ClientError, "Arithmetic"), session.begin_transaction() as failing:
            failing.run("CREATE (:Kept)")
            failing.run("RETURN 1 / 0").consume()
        assert count() == before
        session.execute_write(create)
        session.run("CREATE (:Kept)")
        assert session.last_bookmarks()
    assert count() == before + 2

    increment = "MERGE (c:Counter) SET c.n = coalesce(c.n, 0) + 1 RETURN c.n"
    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(lambda _: one(driver, increment), range(40)))
    assert len(set(counts)) == 40


def check_batches(driver: Driver) -> None:
    numbers = "UNWIND range(1, $n) AS n RETURN n"
    with driver.session(fetch_size=3) as session:
        for size in (0, 3, 10):
            assert session.run(numbers, n=size).value() == list(range(1, size + 1))
        endless = session.run(numbers, n=10**15)
        assert [record[0] for record in endless.fetch(7)] == list(range(1, 8))
        endless.consume()
        with session.begin_transaction() as transaction:
            first, second = transaction.run(numbers, n=8), transaction.run(numbers, n=20)
            assert [a[0] + b[0] for a, b in zip(first, second, strict=False)][-1] == 16
            assert transaction.run(numbers, n=5).value() == [1, 2, 3, 4, 5]
            assert second.value() == list(range(9, 21))


def check_errors(driver: Driver) -> None:
    driver.execute_query("CREATE CONSTRAINT IF NOT EXISTS FOR (n:One) REQUIRE n.key IS UNIQUE")
    for cypher, code in [
        ("RETRUN 1", "Statement.SyntaxError"),
        ("RETURN nothing", "Statement.SyntaxError"),
        ("RETURN $missing", "Statement.ParameterMissing"),
        ("UNWIND [1, 'a'] AS x RETURN x * 2", "Statement.TypeError"),
        ("CALL no.such()", "Procedure.ProcedureNotFound"),
        ("CREATE (:One {key: 1}), (:One {key: 1})", "Schema.ConstraintValidationFailed"),
    ]:
        with raises(exceptions.ClientError, f"Neo.ClientError.{code}"):
            driver.execute_query(cypher)
    with raises(exceptions.CypherTypeError, "points"):
        one(driver, "RETURN $point", point=neo4j.spatial.CartesianPoint((1, 2)))
    with raises(exceptions.ClientError, "larger than"):
        one(driver, "RETURN size($bytes)", bytes=bytes(80 << 20))
    with raises(exceptions.ClientError, "DatabaseNotFound"):
        driver.execute_query("MATCH (n) DETACH DELETE n", database_="tests")
    with driver.session() as session:
        with raises(exceptions.ClientError, "TransactionTimedOut"):
            session.run(neo4j.Query(ENDLESS, timeout=0.2)).consume()
        summary = session.run("MATCH (n:Persn) RETURN n").consume()
        assert "did you mean" in str(summary.gql_status_objects)


def check_a_script(driver: Driver) -> None:
    """What scripts for Neo4j do: make a schema, load, look around, and clear up."""
    driver.verify_connectivity()
    assert one(driver, "CALL dbms.components() YIELD versions RETURN versions[0]").startswith("5.")
    driver.execute_query("CREATE DATABASE neo4j IF NOT EXISTS", database_="system")
    databases = driver.execute_query("SHOW DATABASES", database_="system").records
    assert [(row["name"], row["currentStatus"]) for row in databases] == [("neo4j", "online")]
    for cypher, database in [("CREATE (:Item)", "system"), ("USE tests CREATE (:Item)", "neo4j")]:
        with raises(exceptions.ClientError, "DatabaseNotFound"):
            driver.execute_query(cypher, database_=database)

    unique = "CREATE CONSTRAINT item {} FOR (i:Item) REQUIRE i.id IS UNIQUE"
    for added in (1, 0):
        summary = driver.execute_query(unique.format("IF NOT EXISTS")).summary
        assert summary.counters.constraints_added == added
    with raises(exceptions.ClientError, "EquivalentSchemaRuleAlreadyExists"):
        driver.execute_query(unique.format(""))
    driver.execute_query("CREATE INDEX IF NOT EXISTS FOR ()-[r:AFTER]-() ON (r.gap)")

    rows = [{"id": n, "size": n / 2} for n in range(25)]
    load = """USE plain UNWIND $rows AS row
        CALL { WITH row MERGE (i:Item {id: row.id}) SET i += row } IN TRANSACTIONS OF 10 ROWS"""
    with raises(exceptions.ClientError, "inside a transaction"):
        driver.execute_query(load, rows=rows)
    with driver.session(database="neo4j") as session:
        with raises(exceptions.ClientError, "null"):
            session.run(load, rows=[*rows, {"id": None}]).consume()
        assert session.run(load, rows=rows).consume().counters.nodes_created == 5
        session.run("MATCH (a:Item), (b:Item {id: a.id + 1}) MERGE (b)-[:AFTER {gap: 1}]->(a)")
        bookmarks = session.last_bookmarks()

    with driver.session(bookmarks=bookmarks, default_access_mode=neo4j.READ_ACCESS) as session:
        item = session.run("MATCH (i:Item {id: 7}) RETURN i").single(strict=True)["i"]
        by_id = "MATCH (n) WHERE elementId(n) = $id RETURN n.size"
        assert session.run(by_id, id=item.element_id).value() == [3.5]
        assert "Item" in session.run("CALL db.labels()").value()
        picture = session.run("CALL db.schema.visualization()").single(strict=True)
        (after,) = (edge for edge in picture["relationships"] if edge.type == "AFTER")
        assert after.start_node["name"] == "Item" and after.end_node.labels == {"Item"}
        keys = session.run("CALL db.schema.nodeTypeProperties()").data()
        types = {k["propertyName"]: k["propertyTypes"] for k in keys if k["nodeLabels"] == ["Item"]}
        assert types == {"id": ["Long"], "size": ["Double"]}

    with driver.session() as session:
        clear = "MATCH (i:Item) CALL (i) { DETACH DELETE i } IN TRANSACTIONS OF 7 ROWS"
        counters = session.run(clear).consume().counters
        assert (counters.nodes_deleted, counters.relationships_deleted) == (25, 24)
        for constraint in session.run("SHOW CONSTRAINTS").data():
            session.run(f"DROP CONSTRAINT {constraint['name']}")
        assert session.run("SHOW INDEXES").data() == []


def check_loading(server: Server, folder: Path) -> None:
    (folder / "hosts.csv").write_text("name,port\nweb,443\nmail,25\n")
    with connect(server) as driver, driver.session() as session:
        load = """LOAD CSV WITH HEADERS FROM $url AS row
            CALL (row) { CREATE (:Loaded {port: toInteger(row.port)}) } IN TRANSACTIONS"""
        session.run(load, url="file:///hosts.csv").consume()
        assert one(driver, "MATCH (n:Loaded) RETURN sum(n.port)") == 468
        with raises(exceptions.ClientError, "ExternalResourceFailed"):
            session.run(load, url="file:///missing.csv").consume()


def check_a_killed_client(server: Server) -> None:
    client = f"""if True:
        import os, neo4j
        driver = neo4j.GraphDatabase.driver("bolt://{server.bolt}", auth=("me", {PASSWORD!r}))
        transaction = driver.session().begin_transaction()
        os._exit(transaction.run("CREATE (:Orphan)").consume().counters.nodes_created + 40)"""
    assert subprocess.run([sys.executable, "-c", client], check=False).returncode == 41
    with connect(server) as driver:
        assert one(driver, "CREATE (:Orphan) WITH 1 AS one MATCH (n:Orphan) RETURN count(n)") == 1


def check_refusals(server: Server) -> None:
    for scheme in ("bolt", "neo4j"):
        with connect(server, scheme, "a guess") as driver, raises(exceptions.AuthError, "password"):
            driver.verify_connectivity()
        with connect(server, scheme) as driver:
            with raises(exceptions.Forbidden, "--write"):
                driver.execute_query("CREATE (:Malware {name: 'x'})")
            with raises(exceptions.Forbidden, "--write"), driver.session() as session:
                session.run("CALL { CREATE (:Malware {name: 'x'}) } IN TRANSACTIONS").consume()
            with raises(exceptions.ClientError, "--import-dir"):
                driver.execute_query("LOAD CSV FROM 'file:///hosts.csv' AS row RETURN row")
            assert one(driver, "MATCH (r:Report) RETURN count(r)") == 6
            assert driver.verify_authentication(("another", PASSWORD))
            assert not driver.verify_authentication(("another", "a guess"))


def check_idle_writer(server: Server, database: Database) -> None:
    with connect(server) as driver, driver.session() as session:
        idle = session.begin_transaction()
        idle.run("CREATE (:Idle)").consume()
        database.run("query", "CREATE (:Patient)")
        with raises(exceptions.ClientError, "idle"):
            idle.commit()
        assert one(driver, "MATCH (n:Idle|Patient) RETURN collect(labels(n))") == [["Patient"]]


def check_readers_during_an_ingest(server: Server, database: Database, folder: Path) -> None:
    """Each client must see whole reports only, and one state within a transaction."""
    reports, clients = 300, 64
    lines = (
        json.dumps({"text": f"Case {n}: APT29 exploited CVE-2020-{1000 + n} from h{n}.evil.com."})
        for n in range(reports)
    )
    (folder / "feed.jsonl").write_text("\n".join(lines))
    connected, done = threading.Barrier(clients + 1), threading.Event()

    def look(transaction: ManagedTransaction) -> int:
        seen = transaction.run("MATCH (r:Report) RETURN count(r)").value()
        time.sleep(random.random() / 10)
        whole = "MATCH (r:Report) WHERE (r)-[:mentions]->(:Vulnerability|Malware) RETURN count(r)"
        assert transaction.run(whole).value() == seen
        return int(seen[0])

    def client() -> list[int]:
        with connect(server, "neo4j") as driver, driver.session() as session:
            seen = [session.execute_read(look)]
            connected.wait(60)
            while not done.is_set():
                seen.append(session.execute_read(look))
            return [*seen, session.execute_read(look)]

    with ThreadPoolExecutor(clients) as pool:
        futures = [pool.submit(client) for _ in range(clients)]
        try:
            connected.wait(60)
            database.run("ingest", folder / "feed.jsonl")
        finally:
            done.set()
        histories = [future.result() for future in futures]
    for seen in histories:
        assert seen == sorted(seen) and (seen[0], seen[-1]) == (6, 6 + reports), seen
    states = len({count for seen in histories for count in seen})
    print(f"{clients} clients saw {states} states in {sum(map(len, histories))} transactions.")


def check_javascript(server: Server, folder: Path) -> None:
    install = ["npm", "install", "--silent", "--no-package-lock", "--prefix", str(folder)]
    subprocess.run([*install, NPM_DRIVER], check=True)
    script = shutil.copy(Path(__file__).with_suffix(".mjs"), folder)
    environment = os.environ | {"QUIPU_PASSWORD": PASSWORD}
    subprocess.run(["node", script, server.bolt], env=environment, check=True, timeout=120)


def measure(server: Server) -> None:
    """Through the driver, and as raw bytes, which leaves the server's own share."""

    def packed(tag: int, *fields: bytes) -> bytes:
        body = bytes([0xB0 + len(fields), tag]) + b"".join(fields)
        return len(body).to_bytes(2) + body + b"\0\0"

    def text(value: str) -> bytes:
        return b"\xd0" + bytes([len(value)]) + value.encode()

    host, port = server.bolt.split(":")
    raw = socket.create_connection((host, int(port)))
    raw.sendall(bytes.fromhex("6060b017 00000005") + bytes(12))
    raw.recv(4)
    login = b"".join(map(text, ["scheme", "basic", "credentials", PASSWORD]))
    raw.sendall(packed(0x01, b"\xa2" + login))
    raw.recv(1000)

    def exchange(cypher: str) -> None:
        run, pull = packed(0x10, text(cypher), b"\xa0", b"\xa0"), packed(0x3F, b"\xa1\x81n\xff")
        raw.sendall(run + pull)
        tail = b""
        while not (b"bookmark" in tail and tail.endswith(b"\0\0")):
            tail = tail[-100:] + raw.recv(1 << 20)[-200:]
            assert b"Neo." not in tail, tail

    def median(work: Callable[[], object], repeats: int) -> float:
        def timed() -> float:
            start = time.perf_counter()
            work()
            return time.perf_counter() - start

        return statistics.median(timed() for _ in range(repeats))

    with raw, connect(server) as driver, driver.session() as session:
        session.run("UNWIND range(1, 200000) AS n CREATE (:Host {name: 'h' + n, n: n})").consume()

        def fetch(cypher: str) -> object:
            return session.run(cypher).values()

        print("| Query | Bare socket | Python driver |\n|---|---|---|")
        for title, cypher, repeats in [
            ("A look-up by name", "MATCH (h:Host {name: 'h7'}) RETURN h.n", 3000),
            ("200,000 rows of a string and a number", "MATCH (h:Host) RETURN h.name, h.n", 3),
            ("200,000 nodes", "MATCH (h:Host) RETURN h", 3),
        ]:
            times = (median(partial(way, cypher), repeats) for way in (exchange, fetch))
            print(f"| {title} |", " | ".join(f"{1e3 * took:.3f} ms" for took in times), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu")
    parser.add_argument("--time", action="store_true")
    args = parser.parse_args()
    logging.getLogger("neo4j.notifications").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain, threats = (Database(args.quipu, folder / name) for name in ("plain", "threats"))
        plain.run("init", "--ontology", "none")
        with plain.served("--write", "--import-dir", str(folder)) as server:
            if args.time:
                return measure(server)
            for scheme in ("bolt", "neo4j"):
                with connect(server, scheme) as driver:
                    for check in (check_values, check_transactions, check_batches, check_errors):
                        check(driver)
                    check_a_script(driver)
            check_loading(server, folder)
            check_a_killed_client(server)
            check_javascript(server, folder)
            check_idle_writer(server, plain)
        threats.run("ingest", SAMPLES)
        with threats.served() as server:
            check_refusals(server)
            check_readers_during_an_ingest(server, threats, folder)
    print("Bolt passed.")


if __name__ == "__main__":
    main()
