// The panel beside the picture: an entity's profile, the sentences behind a fact, or a report.

import { Latest } from "./api.js";
import { count, counted, element, fill, firstOf, inert } from "./dom.js";
import { chip, icon, marking, rankOf, wording } from "./look.js";
import { reader } from "./reader.js";
import { properties } from "./table.js";

/** A node's neighbours in groups, from the answer about it. */
export function groupsOf(answer) {
  const groups = answer.groups.map(([type, outgoing, label, total, { list }]) => ({
    type,
    outgoing: outgoing === "true",
    label: label ?? "",
    total: Number(total.number),
    links: list.map(({ list: [{ node }, { edge }] }) => ({
      node: answer.nodes.get(node),
      edge: answer.edges.get(edge),
    })),
  }));
  return groups.sort((one, other) => rankOf(one.type) - rankOf(other.type));
}

const button = (text, title, onclick) => element("button.plain", { title, onclick }, text);
const heading = (label, name, tlp) => [
  element("p.kind", {}, icon(label), label, marking(tlp)),
  element("h2", {}, name),
];

export class Panel {
  #place;
  #actions;
  #questions = new Latest();
  /** What has been shown since the panel opened, and how far each was scrolled. */
  #trail = [];

  /** `actions` has `open(item, wanted)`, `expand(node)`, `hide(node)`, `add(nodes, around)` and `run(cypher)`. */
  constructor(place, actions) {
    [this.#place, this.#actions] = [place, actions];
  }

  close() {
    this.#questions.stop();
    this.#trail = [];
    this.#place.hidden = true;
  }

  /** Shows a node or an edge. In a report, `wanted` may name a `sentence` or an `entity` to go to. */
  async show(item, wanted = {}) {
    const place = this.#place;
    const { content, isWide, reveal } = await (item.type
      ? this.#edge(item)
      : this.#node(item, wanted));
    const last = this.#trail.at(-1);
    if (last) last.scrolled = place.scrollTop;
    if (last && last.item.id === item.id && last.item.type === item.type) this.#trail.pop();
    const previous = this.#trail.at(-1);
    this.#trail.push({ item, wanted });
    const goBack = async () => {
      this.#trail.length -= 2;
      await this.#actions.open(previous.item, previous.wanted);
      place.scrollTop = previous.scrolled;
    };
    const controls = [
      previous && button("← Back", "Back", goBack),
      // A report that opens at a sentence has its heading out of sight.
      wanted.sentence && element("span.name", {}, item.name),
      button("Close", "Close (Esc)", () => this.#actions.open(null)),
    ];
    fill(place, element("div.controls", {}, controls), content).hidden = false;
    place.classList.toggle("wide", Boolean(isWide));
    place.scrollTop = 0;
    reveal?.();
  }

  async #node(node, wanted) {
    const answer = await this.#questions.ask({ node: node.id });
    const values = new Map(answer.properties);
    if (node.label === "Report" && values.has("sha256") && values.has("ingested"))
      return this.#report(node, values, wanted);
    const { open, expand, hide } = this.#actions;
    const { tlp } = await this.#questions.ask({ marking: { nodes: [node.id], edges: [] } });
    const shown = answer.properties.filter(([key, value]) => key !== "name" && value?.length !== 0);
    const content = [
      heading(node.label, node.name, tlp),
      element(
        "div.actions",
        {},
        button("Expand", "Add its neighbours to the picture (double-click, E)", () => expand(node)),
        button("Hide", "Take it out of the picture (Delete)", () => hide(node)),
      ),
      properties(shown, answer, open),
      groupsOf(answer).map((group) => this.#group(node, group)),
    ];
    return { content };
  }

  #group(node, { type, outgoing, label, total, links }) {
    const { open, add } = this.#actions;
    const line = ({ node: other, edge }) => {
      const wanted = type === "mentions" ? { entity: node.id } : {};
      const support = edge.reports ? counted(edge.reports, "report") : "details";
      const why = type !== "mentions" && button(support, "Show the evidence", () => open(edge));
      return element(
        "div.line",
        {},
        chip(other, () => open(other, wanted)),
        why,
      );
    };
    const draw = button("Draw", "Add these to the picture", () =>
      add([node, ...links.map((link) => link.node)], node),
    );
    const title = element(
      "h3",
      { title: inert(type) },
      wording(type, outgoing),
      element("span.note", {}, `${label} ${count(total)}`),
      draw,
    );
    const cut =
      total > links.length && element("p.hint", {}, `Only the first ${links.length} are listed.`);
    return element("section", {}, title, firstOf(links, 6, line), cut);
  }

  async #edge(edge) {
    const { open } = this.#actions;
    const answer = await this.#questions.ask({ edge: { id: edge.id, start: edge.start } });
    const [subject, object] = [answer.nodes.get(edge.start), answer.nodes.get(edge.end)];
    if (edge.type === "mentions" && subject.label === "Report")
      return this.#node(subject, { entity: object.id });

    const { tlp } = await this.#questions.ask({ marking: { nodes: [], edges: [edge.id] } });

    const quotation = ([{ kind, name, sentence, page, published, tlp, confidence }, [cell]]) => {
      const report = cell && answer.nodes.get(cell.node);
      const source = report
        ? chip(report, () => open(report, { sentence }))
        : element(
            "span.chip",
            {},
            icon("Import"),
            element("span", {}, kind === "analyst" ? "Added by an analyst" : name),
          );
      const facts = [
        published,
        page && `page ${page}`,
        confidence && `confidence ${confidence.toFixed(2)}`,
      ];
      return element(
        "figure",
        {},
        sentence && element("blockquote", {}, sentence),
        element(
          "figcaption",
          {},
          source,
          element("span.note", {}, facts.filter(Boolean).join(" · ")),
          marking(tlp),
        ),
      );
    };
    const content = [
      element("p.kind", {}, edge.type, marking(tlp)),
      element(
        "h2.fact",
        {},
        chip(subject, () => open(subject)),
        element("span.note", {}, wording(edge.type)),
        chip(object, () => open(object)),
      ),
      properties(answer.properties, answer, open),
      answer.sources.length > 0 &&
        element(
          "section",
          {},
          element("h3", {}, "Evidence", element("span.note", {}, count(answer.sources.length))),
          firstOf(answer.sources, 20, quotation),
        ),
    ];
    return { content };
  }

  async #report(node, values, wanted) {
    const { open, run } = this.#actions;
    const answer = await this.#questions.ask({ report: node.id });
    const { article, reveal, stops } = reader(answer, wanted, open);
    const facts = `MATCH (r:Report)-[:states]->(s) WHERE id(r) = ${node.id}
MATCH (a)<-[:subject]-(s)-[:object]->(b), (a)-[f]->(b) WHERE type(f) = s.relation
RETURN DISTINCT a, f, b`;
    const content = [
      heading("Report", node.name),
      element(
        "p.about",
        {},
        element("span.note", {}, values.get("published")),
        marking(values.get("tlp")),
      ),
      element("p.hint", {}, values.get("source")),
      element(
        "div.actions",
        {},
        button("Draw its facts", "Show what this report states", () => run(facts)),
      ),
      article,
      stops > 1 &&
        element("button.primary.next", { onclick: reveal }, `Next of ${counted(stops, "mention")}`),
    ];
    return { content, isWide: true, reveal };
  }
}
