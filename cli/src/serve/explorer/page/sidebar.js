// The list of what the database holds. Each line runs a query or opens a report.

import { ask, quoted } from "./api.js";
import { count, element, fill, firstOf, inert } from "./dom.js";
import { icon } from "./look.js";

export function showSidebar(place, overview, { run, open }) {
  const { labels, types, analyses, reports, reportCount, nodes } = overview;
  const line = (onclick, title, ...content) =>
    element("button.line", { onclick, title: inert(title) }, content);
  const name = (text) => element("span.name", {}, text);
  const note = (text) => element("span.note", {}, text);
  const section = (title, lines, isOpen = true) =>
    lines.length > 0 && element("details", { open: isOpen }, element("summary", {}, title), lines);

  const label = ([label, total]) => {
    const cypher = `MATCH (n:${quoted(label)})\nRETURN n, COUNT { (n)--() } AS edges ORDER BY edges DESC LIMIT 100`;
    return line(() => run(cypher), label, icon(label), name(label), note(count(total)));
  };
  const type = ([type, total]) => {
    const order = reportCount === null ? "" : " ORDER BY f.reports DESC";
    const cypher = `MATCH (a)-[f:${quoted(type)}]->(b)\nRETURN a, f, b${order} LIMIT 100`;
    return line(() => run(cypher), type, name(type), note(count(total)));
  };
  const analysis = ([key, title]) =>
    line(async () => run(await ask({ analysis: key })), title, element("span.sentence", {}, title));
  const report = ([cell, published]) => {
    const node = nodes.get(cell.node);
    return line(
      () => open(node),
      [node.name, published].filter(Boolean).join("\n"),
      icon("Report"),
      name(node.name),
    );
  };

  fill(
    place,
    section("Entities", labels.map(label)),
    section("Facts", types.map(type), false),
    section("Analyses", analyses.map(analysis), false),
    section(["Reports", note(count(reportCount ?? 0))], firstOf(reports, 12, report)),
  );
}

/** The query for the first picture. */
export function firstQuery({ labels, types }) {
  const core = ["hasAssociatedMalware", "hasAssociatedCampaign", "hasTargetedField", "usesMalware"];
  const present = core.filter((name) => types.some(([type]) => type === name));
  if (present.length) {
    return `MATCH (a)-[f:${present.join("|")}]->(b)\nRETURN a, f, b ORDER BY f.reports DESC LIMIT 80`;
  }
  const some = types.slice(0, 5).map(([type]) => quoted(type));
  if (some.length) return `MATCH (a)-[f:${some.join("|")}]->(b)\nRETURN a, f, b LIMIT 80`;
  return labels.length
    ? `MATCH (n:${labels.map(([label]) => quoted(label)).join("|")})\nRETURN n LIMIT 80`
    : "";
}
