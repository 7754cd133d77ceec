// A query's rows as a table, and any value as an element.

import { element, fill, firstOf } from "./dom.js";
import { chip } from "./look.js";

/** Rows are added in steps of this many, as the table is scrolled. */
const PAGE = 100;
/** Longer text is folded until it is clicked. */
const LONG_TEXT = 400;

/** A value of an answer. `open` is called with a node or an edge that is clicked. */
export function cell(value, answer, open) {
  if (value === null) return element("span.null", {}, "null");
  const named = answer.named?.get(value);
  if (named) return chip({ ...named, name: value }, () => open(named));
  if (typeof value === "string") {
    if (value.length < LONG_TEXT) return element("span", {}, value);
    const onclick = ({ target }) => target.classList.remove("folded");
    return element("span.folded", { onclick }, value);
  }
  const inner = (item) => cell(item, answer, open);
  if ("number" in value) {
    // Long fractions are rounded for the eye; the tooltip has them whole.
    const rounded = value.number.replace(/^-?\d+\.\d{7,}$/, (long) =>
      String(Number(Number(long).toPrecision(6))),
    );
    return element("span.number", { title: value.number }, rounded);
  }
  if ("node" in value)
    return chip(answer.nodes.get(value.node), () => open(answer.nodes.get(value.node)));
  if ("edge" in value) {
    const edge = answer.edges.get(value.edge);
    return element(
      "button.edge",
      { onclick: () => open(edge) },
      value.backwards ? `← ${edge.type}` : `${edge.type} →`,
    );
  }
  if ("map" in value) return properties(value.map, answer, open);
  if ("path" in value) {
    const step = (edge, from) => inner({ edge, backwards: answer.edges.get(edge).start !== from });
    const steps = value.path.map((node, place) => [
      inner({ node }),
      place in value.edges && step(value.edges[place], node),
    ]);
    return element("span.path", {}, steps);
  }
  const cut =
    value.length > value.list.length && element("span.null", {}, `${value.length} in all`);
  return element(
    "span.list",
    {},
    value.length ? firstOf(value.list, 20, inner) : element("span.null", {}, "[]"),
    cut,
  );
}

export function properties(entries, answer, open) {
  const entry = ([key, value]) => [
    element("dt", {}, key),
    element("dd", {}, cell(value, answer, open)),
  ];
  return element("dl", {}, entries.map(entry));
}

export function showTable(place, answer, open) {
  const body = element("tbody");
  const rows = [...answer.rows];
  const isNumeric = answer.columns.map((_, column) => rows.some((row) => row[column]?.number));
  const classOf = (column) => ({ className: isNumeric[column] ? "numeric" : "" });
  const addPage = () => {
    const line = (row) =>
      element(
        "tr",
        {},
        row.map((value, column) => element("td", classOf(column), cell(value, answer, open))),
      );
    body.append(...rows.slice(body.rows.length, body.rows.length + PAGE).map(line));
  };

  const collator = new Intl.Collator("en", { numeric: true });
  const keyOf = (value) =>
    answer.nodes.get(value?.node)?.name ??
    answer.edges.get(value?.edge)?.type ??
    String(value?.list?.length ?? value ?? "");
  const compare = (one, other) =>
    one?.number && other?.number
      ? one.number - other.number
      : collator.compare(keyOf(one), keyOf(other));
  const sort = (column) => {
    const sign = heads[column].ariaSort === "ascending" ? -1 : 1;
    heads.forEach((head) => (head.ariaSort = null));
    heads[column].ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((one, other) => sign * compare(one[column], other[column]));
    fill(body);
    addPage();
  };
  const heads = answer.columns.map((name, column) =>
    element(
      "th",
      { ...classOf(column), onclick: () => sort(column), title: "Sort" },
      element("button", {}, name),
    ),
  );

  addPage();
  const none = !rows.length && element("p.hint", {}, "No rows.");
  fill(place, element("table", {}, element("thead", {}, element("tr", {}, heads)), body), none);
  place.scrollTop = 0;
  place.onscroll = () => place.scrollTop + 2 * place.clientHeight > place.scrollHeight && addPage();
}
