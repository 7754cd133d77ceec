"""Drives the explorer in Chromium, and times its frames at 1,000 nodes.

    python .ci/explorer.py target/release/quipu [--screenshots DIR]

The browser is CHROMIUM, or `chromium` on the path. The README's picture is `evidence.png`.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, expect, sync_playwright
from serving import SAMPLES, Database

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
HOSTILE = f"""Notes {MARKUP}

Grüße 😀 世界 𝒳 come before the names. {MARKUP}
The threat actor APT29 used the SUNBURST malware against "</span><a href=//a.example>banks.
It is served from hxxps://evil[.]example[.]com/a.js and \u202etxt.exe.
"""
THOUSAND_NODES = """
UNWIND range(0, 99) AS i CREATE (:ThreatActor {name: 'Actor ' + i});
UNWIND range(0, 799) AS i CREATE (:Malware {name: 'Malware ' + i});
UNWIND range(0, 99) AS i CREATE (:Target {name: 'Target ' + i});
UNWIND range(0, 1199) AS i
MATCH (a:ThreatActor {name: 'Actor ' + (i * i / 7 % 100)}), (m:Malware {name: 'Malware ' + i % 800})
CREATE (a)-[:hasAssociatedMalware]->(m);
UNWIND range(0, 799) AS i
MATCH (m:Malware {name: 'Malware ' + i}), (t:Target {name: 'Target ' + (i * i / 11 % 100)})
CREATE (m)-[:hasTargetedField]->(t);
"""
# Playwright's own wheel waits two frames for each step.
SPIN_WHEEL = """async () => {
  for (let step = 0; step < 240; step++) {
    const turn = { deltaY: step < 120 ? -6 : 6, clientX: 800, clientY: 450 };
    document.querySelector("canvas").dispatchEvent(new WheelEvent("wheel", turn));
    await new Promise((resolve) => setTimeout(resolve, 8));
  }
}"""
NOTE_FRAMES = """() => {
  const request = window.requestAnimationFrame;
  window.frameTimes = [];
  window.requestAnimationFrame = (draw) => request((time) => (frameTimes.push(time), draw()));
}"""


@dataclass
class Explorer:
    page: Page
    screenshots: Path | None

    def graph(self, expression: str) -> Any:
        """Evaluates JavaScript in which `graph` is the page's picture."""
        module = "import(document.querySelector('script').src)"
        return self.page.evaluate(f"{module}.then(({{graph}}) => {expression})")

    def settle(self) -> None:
        expect(self.page.locator("#run")).to_have_text("Run")
        self.page.wait_for_timeout(100)
        while not self.graph("graph.isStill"):
            self.page.wait_for_timeout(100)

    def place(self, name: str, towards: str | None = None) -> tuple[float, float]:
        """Where a node is on the page, or a point of its edge to another that nothing covers."""
        self.settle()
        box = self.page.locator("canvas").bounding_box()
        assert box
        places = dict(self.graph("[...graph.nodes.values()].map(n => [n.name, [n.left, n.top]])"))
        (x, y), (far_x, far_y) = places[name], places[towards or name]
        for part in (0.5, 0.4, 0.6, 0.3, 0.7):
            left, top = x + part * (far_x - x), y + part * (far_y - y)
            hit = f"graph.at({left}, {top})"
            if self.graph(f"{hit}.name ?? {hit}.target.name") == (towards or name):
                return box["x"] + left, box["y"] + top
        raise AssertionError(f"{name} is covered")

    def run(self, cypher: str) -> None:
        self.page.fill("#query", cypher)
        self.page.press("#query", "Enter")

    def find(self, text: str) -> None:
        self.page.fill("#search", text)
        self.page.press("#search", "Enter")

    def shoot(self, name: str) -> None:
        if self.screenshots:
            self.settle()
            self.page.screenshot(path=self.screenshots / f"{name}.png")


@contextmanager
def opened(browser: Browser, database: Database, screenshots: Path | None) -> Iterator[Explorer]:
    """A page that must load nothing from elsewhere and break no rule of its policy."""
    with database.served() as server, browser.new_context() as context:
        page = context.new_page()
        page.set_viewport_size({"width": 1440, "height": 860})
        faults: list[str] = []
        origin = server.explorer.split("/?")[0]
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda note: faults.append(note.text))
        page.on("request", lambda sent: None if origin in sent.url else faults.append(sent.url))
        page.goto(server.explorer)
        expect(page.locator("#status")).not_to_have_text("0 nodes, 0 edges")
        explorer = Explorer(page, screenshots)
        explorer.settle()
        yield explorer
        assert [fault for fault in faults if "status of 400" not in fault] == []


def check_evidence(explorer: Explorer) -> None:
    page, panel = explorer.page, explorer.page.locator("#panel")
    explorer.shoot("start")
    page.mouse.click(*explorer.place("Marble Jackal", "DuskLoader"))
    expect(panel.locator("h2")).to_have_text("Marble JackalusesDuskLoader")
    sentence = panel.locator("blockquote").first.inner_text()
    assert "DuskLoader" in sentence
    page.mouse.move(0, 0)
    explorer.shoot("evidence")

    panel.locator("figcaption button").first.click()
    expect(panel.locator(".quoted").first).to_be_in_viewport()
    assert "".join(panel.locator(".quoted").all_text_contents()).split() == sentence.split()
    explorer.shoot("report")
    panel.locator("mark", has_text="DuskLoader").first.click()
    expect(panel.locator("h2")).to_have_text("DuskLoader")
    panel.get_by_text("Back").click()
    panel.get_by_text("Draw its facts").click()
    expect(page.locator("#legend")).to_contain_text("Technique")
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()


def check_picture(explorer: Explorer) -> None:
    page = explorer.page
    page.click("#clear")
    explorer.find("onyx-wea")
    expect(page.locator("#panel h2")).to_have_text("Onyx Weasel")
    explorer.shoot("entity")
    page.keyboard.press("Escape")
    before = explorer.graph("graph.nodes.size")
    page.mouse.dblclick(*explorer.place("DuskLoader"))
    expect(page.locator("#status")).not_to_contain_text(f"{before} nodes")
    assert explorer.graph("graph.nodes.size") > before

    x, y = explorer.place("Onyx Weasel")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y + 40, steps=4)
    page.mouse.up()
    moved = explorer.place("Onyx Weasel")
    assert abs(moved[0] - x - 60) + abs(moved[1] - y - 40) < 2, (x, y, moved)
    scale = explorer.graph("graph.view.scale")
    page.mouse.wheel(0, -200)
    explorer.settle()
    assert explorer.graph("graph.view.scale") > 1.2 * scale

    with page.expect_download() as download:
        page.click("#save")
    picture = Path(download.value.path()).read_bytes()
    assert picture.startswith(b"\x89PNG") and len(picture) > 20_000
    if explorer.screenshots:
        (explorer.screenshots / "saved.png").write_bytes(picture)
    page.keyboard.press("Escape")


def check_queries(explorer: Explorer) -> None:
    page, messages = explorer.page, explorer.page.locator("#messages")
    page.get_by_text("Analyses").click()
    page.get_by_text("Pairs of actors").click()
    expect(page.locator("th").first).to_have_text("actor")
    explorer.shoot("table")

    explorer.run("UNWIND range(1, 20000) AS n RETURN n, 9007199254740993 AS big")
    expect(messages).to_contain_text("first 10,000 rows")
    expect(page.locator("td").nth(1)).to_have_text("9007199254740993")
    page.locator("th button").first.dblclick()
    expect(page.locator("td").first).to_have_text("10000")
    explorer.run("MATCH (n:Malware) DETACH DELETE n")
    expect(messages).to_contain_text("only reads")
    explorer.run("MATCH (n:Malwar) RETURN n")
    expect(messages).to_contain_text("did you mean `Malware`")
    explorer.run("UNWIND range(1, 100000000000) AS n RETURN sum(n % 7)")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#run")).to_have_text("Run")

    page.emulate_media(color_scheme="dark")
    page.click("#graph-tab")
    page.fill("#query", "")
    page.locator("#query").press_sequentially("RETURN '😀' AS e, COUNT { (:Malw")
    expect(page.get_by_role("option")).to_have_text("Malware")
    explorer.shoot("dark")
    page.press("#query", "Tab")
    expect(page.locator("#query")).to_have_value("RETURN '😀' AS e, COUNT { (:Malware")


def check_hostile_text(explorer: Explorer) -> None:
    page, panel = explorer.page, explorer.page.locator("#panel")

    def check_inert() -> None:
        assert page.locator("body :is(a, script, iframe, img:not(#home img))").count() == 0
        assert "\u202e" not in page.inner_text("body")
        assert page.title().endswith("Quipu")

    page.locator("nav .line").last.click()
    expect(panel.locator("article")).to_contain_text(MARKUP)
    marked = panel.locator("mark").all_text_contents()
    assert {"APT29", "SUNBURST", "hxxps://evil[.]example[.]com/a.js"} <= set(marked), marked
    check_inert()
    explorer.shoot("hostile")
    expect(page.locator("#marking")).to_have_text("TLP:RED")
    panel.locator("mark", has_text="APT29").click()
    expect(panel.locator(".kind")).to_have_text("ThreatActorTLP:RED")
    explorer.find("<img")
    expect(panel.locator("h2")).to_contain_text(MARKUP)
    check_inert()
    explorer.run("MATCH p = (n)-[f]->() RETURN p, n.name AS `<b>`, properties(n), {node: 1}")
    page.click("#table-tab")
    expect(page.locator("th").nth(1)).to_have_text("<b>")
    check_inert()


def time_frames(explorer: Explorer) -> None:
    page = explorer.page
    page.evaluate(NOTE_FRAMES)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu_seconds() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return float(next(one["value"] for one in metrics if one["name"] == "TaskDuration"))

    @contextmanager
    def timed(what: str) -> Iterator[None]:
        explorer.settle()
        page.evaluate("frameTimes = []")
        before = cpu_seconds()
        yield
        explorer.settle()
        work, times = 1e3 * (cpu_seconds() - before), page.evaluate("frameTimes")
        gap = statistics.median(after - time for time, after in pairwise(times))
        print(f"{what}: {work / len(times):.1f} ms of CPU a frame, frames {gap:.1f} ms apart")

    with timed("Loading and laying out"):
        explorer.run("MATCH (a) OPTIONAL MATCH (a)-[f]->() RETURN a, f")
        expect(page.locator("#status")).to_have_text("1,000 nodes, 2,000 edges")
    explorer.shoot("thousand")
    x, y = explorer.place("Actor 0")
    with timed("Dragging a node"):
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 200, y + 100, steps=60)
        page.mouse.up()
    with timed("Zooming"):
        page.evaluate(SPIN_WHEEL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quipu")
    parser.add_argument("--screenshots", type=Path)
    args = parser.parse_args()
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or name it in CHROMIUM"
    expect.set_options(timeout=20_000)

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        samples, hostile, large = (
            Database(args.quipu, Path(folder, name)) for name in ("quipu.db", "<i>.db", "large.db")
        )
        samples.run("ingest", SAMPLES)
        with opened(browser, samples, args.screenshots) as explorer:
            check_evidence(explorer)
            check_picture(explorer)
            check_queries(explorer)

        Path(folder, "hostile.txt").write_text(HOSTILE, encoding="utf-8")
        hostile.run("ingest", "--tlp", "red", Path(folder, "hostile.txt"))
        create = "CREATE (:ThreatActor {name: $n, link: $n})-[:usesTool]->(:Tool {name: 'x'})"
        hostile.run("query", create, "--param", f"n={json.dumps(MARKUP + chr(0x202E))}")
        with opened(browser, hostile, args.screenshots) as explorer:
            check_hostile_text(explorer)

        large.run("init", "--ontology", "none")
        large.run("query", THOUSAND_NODES)
        with opened(browser, large, args.screenshots) as explorer:
            time_frames(explorer)
    print("The explorer passed.")


if __name__ == "__main__":
    main()
