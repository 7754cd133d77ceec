// Puts the page together: what a query, a search and a click do to the picture, the table and the panel.

import { Latest, ask } from "./api.js";
import { byId, count, counted, element, fill, inert } from "./dom.js";
import { Editor } from "./editor.js";
import { Graph, MOST_NODES } from "./graph.js";
import { icon, marking } from "./look.js";
import { Panel, groupsOf } from "./panel.js";
import { listen } from "./pointer.js";
import { search } from "./search.js";
import { firstQuery, showSidebar } from "./sidebar.js";
import { showTable } from "./table.js";

/** How many neighbours one expansion adds. */
const EXPANSION = 36;

const actions = { open, expand, hide, add, run, isOpen: () => !byId("panel").hidden };
export const graph = new Graph(document.querySelector("canvas"));
const panel = new Panel(byId("panel"), actions);
const editor = new Editor(byId("query"), byId("colours"), () => run());
const [queries, markings] = [new Latest(), new Latest()];
/** What the status line says of the table, and whether a query is running. */
let [rowsStatus, running] = ["", null];
/** Whether the picture is still the one that the page opened with. */
let isUntouched = false;

function say(kind, messages) {
  fill(
    byId("messages"),
    messages.map((message) => element(`pre.${kind}`, {}, message)),
  );
}

function showTab(name) {
  for (const tab of ["graph", "table"]) {
    byId(tab).hidden = tab !== name;
    byId(`${tab}-tab`).ariaSelected = tab === name;
  }
  showStatus();
}

function showStatus() {
  const drawn = `${counted(graph.nodes.size, "node")}, ${counted(graph.edges.size, "edge")}`;
  const status = byId("graph").hidden ? rowsStatus : drawn;
  fill(byId("status"), running ? "Running…" : status);
  fill(byId("run"), running ? "Stop" : "Run");
}

async function run(cypher = editor.text) {
  editor.text = cypher;
  if (!cypher.trim()) return;
  editor.remember();
  say("warning", []);
  const asked = (running = queries.ask({ query: cypher }));
  showStatus();
  const answer = await asked.finally(() => {
    if (running === asked) running = null;
    showStatus();
  });
  const { rows, nodes, edges, warnings } = answer;
  if (answer.cut)
    warnings.push(
      `Only the first ${count(rows.length)} rows are shown. \`quipu query\` has no limit.`,
    );
  if (nodes.size > MOST_NODES)
    warnings.push(
      `The picture shows the first ${count(MOST_NODES)} of ${count(nodes.size)} nodes.`,
    );
  say("warning", warnings);
  rowsStatus = `${counted(rows.length, "row")} in ${answer.millis.toFixed(answer.millis < 10 ? 1 : 0)} ms`;
  showTable(byId("table"), answer, open);
  showTab(nodes.size ? "graph" : "table");
  // A result without nodes leaves the picture that the analyst has built.
  if (!nodes.size) return;
  const ids = [...nodes.keys()].slice(0, MOST_NODES);
  const joined = edges.size ? answer : await queries.ask({ connect: { added: ids, shown: ids } });
  graph.replace(nodes.values(), joined.edges.values());
}

/** Shows a node or an edge in the panel, or with none closes that. */
async function open(item, wanted) {
  graph.select(item && (item.type ? graph.edges : graph.nodes).get(item.id));
  if (item) await panel.show(item, wanted);
  else panel.close();
}

/** Adds nodes to the picture, with their edges to all that it holds. */
async function add(nodes, around) {
  const added = nodes.map((node) => node.id);
  const shown = [...new Set([...graph.nodes.keys(), ...added])];
  const { edges } = await ask({ connect: { added, shown } });
  say(
    "warning",
    shown.length > MOST_NODES ? [`The picture is full: it holds ${count(MOST_NODES)} nodes.`] : [],
  );
  showTab("graph");
  graph.add(nodes, edges.values(), graph.nodes.get(around?.id));
}

/** Adds the best attested neighbours of each kind that the picture lacks: by facts, if it has any. */
async function expand(node) {
  const groups = groupsOf(await ask({ node: node.id }));
  const facts = groups.filter(({ type }) => type !== "mentions");
  const lacking = ({ links }) => links.filter((link) => !graph.nodes.has(link.node.id));
  // The first of each group, then the second of each, and so on.
  const added = (facts.length ? facts : groups)
    .flatMap((group) => lacking(group).map((link, rank) => [rank, link.node]))
    .sort((one, other) => one[0] - other[0])
    .slice(0, EXPANSION)
    .map(([, neighbour]) => neighbour);
  await add([node, ...added], node);
  if (!added.length) say("note", [`${node.name} has no more neighbours to add.`]);
}

function hide(node) {
  graph.remove(({ id }) => id === node.id);
  open(null);
}

/** An entity that is found joins the picture with its neighbours, or takes the place of the first picture. */
async function find(node) {
  await open(node);
  if (node.label === "Report") return;
  if (isUntouched) {
    editor.text = "";
    graph.replace([node], []);
  }
  if (graph.nodes.size < 2 || !graph.nodes.has(node.id)) await expand(node);
  showTab("graph");
  graph.select(graph.nodes.get(node.id));
  graph.fit();
}

const markingQuestion = () => ({
  marking: { nodes: [...graph.nodes.keys()], edges: [...graph.edges.keys()] },
});

async function save() {
  const { tlp } = await ask(markingQuestion());
  const href = URL.createObjectURL(await graph.picture(tlp));
  element("a", { href, download: "quipu.png" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function start() {
  open(null);
  const overview = await ask("overview");
  document.title = inert(`${overview.name} · Quipu`);
  fill(byId("database"), overview.name, element("span.note", {}, "read-only"));
  showSidebar(byId("sidebar"), overview, actions);
  const cypher = firstQuery(overview);
  if (cypher) await run(cypher);
  else
    say("note", [
      "The database has no entities yet. Fill it with `quipu ingest`, then reload this page.",
    ]);
  isUntouched = true;
}

graph.addEventListener("change", async () => {
  const entry = ([label, total]) => {
    const onclick = () => graph.remove((node) => node.label === label);
    return element(
      "button",
      { onclick, title: "Hide these" },
      icon(label),
      label,
      element("span.note", {}, count(total)),
    );
  };
  isUntouched = false;
  fill(byId("legend"), graph.labels().map(entry));
  byId("empty").hidden = graph.nodes.size > 0;
  showStatus();
  const { tlp } = await markings.ask(markingQuestion());
  fill(byId("marking"), marking(tlp));
});

for (const [id, onclick] of Object.entries({
  home: start,
  run: () => (running ? queries.stop() : run()),
  "graph-tab": () => showTab("graph"),
  "table-tab": () => showTab("table"),
  "zoom-in": () => graph.zoom(1.3),
  "zoom-out": () => graph.zoom(1 / 1.3),
  fit: () => graph.fit(),
  arrange: () => graph.arrange(),
  clear: () => graph.remove(() => true),
  save,
})) {
  byId(id).onclick = onclick;
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") open(null);
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  byId("search").focus();
});

// Any question that fails ends here, unless a later one took its place.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") say("error", [event.reason.message]);
});

listen(graph, actions);
search(byId("search"), find);
showTab("graph");
start();
