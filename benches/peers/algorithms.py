#!/usr/bin/env python3
"""Check Quipu's graph algorithms against NetworkX, on random graphs.

QUIPU is the binary. Needs the packages networkx, numpy and scipy. Fails at the first disagreement.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import networkx as nx  # type: ignore[import-untyped]

CONVERGED = "maxIterations: 1000, tolerance: 0.0"
# Louvain's result depends on the order of nodes, so only its quality can be compared.
MODULARITY_SLACK = 0.02


class Database:
    def __init__(self, quipu: Path, directory: Path, graph: Any) -> None:
        self.prefix = [str(quipu), "--db", str(directory / "db")]
        nodes, edges = directory / "nodes.csv", directory / "edges.csv"
        nodes.write_text("id:ID,:LABEL\n" + "".join(f"{node},N\n" for node in graph))
        rows = (f"{a},{b},{'rs'[a % 2]},{weight}\n" for a, b, weight in graph.edges(data="weight"))
        edges.write_text(":START_ID,:END_ID,:TYPE,weight:float\n" + "".join(rows))
        self.run("init", "--ontology", "none")
        self.run("import", "--id-type", "integer", str(nodes), str(edges))

    def run(self, *words: str) -> bytes:
        return subprocess.run([*self.prefix, *words], check=True, capture_output=True).stdout

    def by_node(self, call: str, column: str) -> dict[int, Any]:
        query = f"{call} YIELD node, {column} RETURN node.id AS id, {column} AS value"
        rows = json.loads(self.run("query", "--format", "json", query))
        return {row["id"]: row["value"] for row in rows}

    def groups(self, call: str, column: str) -> set[frozenset[int]]:
        members = defaultdict(list)
        for node, group in self.by_node(call, column).items():
            members[group].append(node)
        return set(map(frozenset, members.values()))


def random_graph(seed: int) -> Any:
    """Return a directed graph that is also simple when undirected, as NetworkX's scores need."""
    rng = random.Random(seed)
    size = rng.randrange(60, 400)
    shapes = (
        lambda: nx.gnm_random_graph(size, size, seed),
        lambda: nx.gnm_random_graph(size, 12 * size, seed),
        lambda: nx.barabasi_albert_graph(size, 2, seed),
        lambda: nx.planted_partition_graph(size // 20, 20, 0.4, 0.01, seed),
    )
    shape = shapes[seed % len(shapes)]()
    graph = nx.DiGraph()
    graph.add_nodes_from(shape)
    for ends in shape.edges:
        graph.add_edge(*rng.sample(ends, 2), weight=rng.randrange(1, 40) / 4)
    return graph


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"{what} disagrees with NetworkX")


def agree(ours: dict[int, float], theirs: dict[int, float]) -> bool:
    close = (math.isclose(ours[node], theirs[node], abs_tol=1e-9) for node in ours)
    return ours.keys() == theirs.keys() and all(close)


def check_page_rank(database: Database, graph: Any) -> None:
    cases: list[tuple[str, Any, dict[str, Any]]] = [
        ("dampingFactor: 0.6", graph, {"alpha": 0.6}),
        ("direction: 'INCOMING'", graph.reverse(), {}),
        ("direction: 'BOTH'", graph.to_undirected(), {}),
        ("weight: 'weight'", graph, {"weight": "weight"}),
        ("sourceNodes: [a]", graph, {"personalization": {1: 1}}),
    ]
    for option, seen, arguments in cases:
        call = f"MATCH (a {{id: 1}}) CALL pageRank({{{option}, {CONVERGED}}})"
        scores = database.by_node(call, "score")
        total = sum(scores.values())
        theirs = nx.pagerank(seen, **({"weight": None} | arguments), tol=1e-14, max_iter=1000)
        require(agree({node: score / total for node, score in scores.items()}, theirs), call)


def check_links(database: Database, graph: Any) -> None:
    def count(graph: Any, pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int, int]]:
        return [(a, b, len(nx.common_neighbors(graph, a, b))) for a, b in pairs]

    methods = {
        "commonNeighbors": count,
        "adamicAdar": nx.adamic_adar_index,
        "jaccard": nx.jaccard_coefficient,
        "resourceAllocation": nx.resource_allocation_index,
    }
    hub = max(graph, key=graph.degree)
    others = {"predictLinks": nx.non_neighbors(graph, hub), "similarNodes": set(graph) - {hub}}
    for method, score in methods.items():
        for procedure, nodes in others.items():
            call = f"MATCH (a {{id: {hub}}}) CALL {procedure}(a, {{method: '{method}'}})"
            scored = score(graph, [(hub, node) for node in nodes])
            theirs = {node: value for _, node, value in scored if value}
            require(agree(database.by_node(call, "score"), theirs), call)


def check_groups(database: Database, graph: Any) -> None:
    components = database.groups("CALL connectedComponents({})", "component")
    require(components == set(map(frozenset, nx.connected_components(graph))), "components")
    for options, weight in (("{}", None), ("{weight: 'weight'}", "weight")):
        ours = database.groups(f"CALL louvain({options})", "community")
        theirs = nx.community.louvain_communities(graph, weight, seed=1)
        quality = [nx.community.modularity(graph, groups, weight) for groups in (ours, theirs)]
        require(quality[0] >= quality[1] - MODULARITY_SLACK, f"Louvain's modularity {quality}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu", type=Path, metavar="QUIPU")
    parser.add_argument("--graphs", type=int, default=20)
    args = parser.parse_args()
    for seed in range(args.graphs):
        graph = random_graph(seed)
        with tempfile.TemporaryDirectory() as scratch:
            database = Database(args.quipu.resolve(), Path(scratch), graph)
            check_page_rank(database, graph)
            check_links(database, graph.to_undirected())
            check_groups(database, graph.to_undirected())
    print(f"algorithms: {args.graphs} random graphs agree with NetworkX")


if __name__ == "__main__":
    main()
