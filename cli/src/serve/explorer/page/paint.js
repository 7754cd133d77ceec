// Draws nodes and edges on a canvas, for the screen and for a saved picture.

import { inert } from "./dom.js";
import { colourOfMarking, lookOf, wording } from "./look.js";

const LONGEST_CAPTION = 28;
const HASH = /^([0-9a-f]{10})[0-9a-f]{22,}$/;
const LINE = 15;
/** Captions claim squares of this size, and one that finds a square taken is left out. */
const SQUARE = 3;
/** With more nodes than this in view, only the best connected have captions. */
const CROWD = 250;
const CAPTIONS_IN_A_CROWD = 40;
/** With more edges than this in view, they are hairlines without arrows, which cost far less. */
const MOST_DETAILED_EDGES = 600;
const FADED = 0.22;

/** The colours and the font that the style sheet gives, by day or by night. */
export function readTheme() {
  const style = getComputedStyle(document.body);
  const [paper, ink, muted, edge, accent] = ["canvas", "ink", "muted", "edge", "accent"].map(
    (name) => style.getPropertyValue(`--${name}`),
  );
  return { paper, ink, muted, edge, accent, font: style.fontFamily };
}

/**
 * `view` has the canvas's `width` and `height`, its pixel `ratio`, and the `scale`, `x` and `y` that
 * place the scene on it. `focus` is a node or an edge, whose surroundings stand out.
 * Each node is left with its place on the canvas, as `left`, `top` and `size`.
 */
export function paint(context, { nodes, edges, focus, selected }, view, theme) {
  const { width, height, ratio, scale } = view;
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.globalAlpha = 1;
  context.fillStyle = theme.paper;
  context.fillRect(0, 0, width, height);

  const magnified = Math.min(scale ** 0.65, 1.4);
  for (const node of nodes) {
    node.left = node.x * scale + view.x;
    node.top = node.y * scale + view.y;
    node.size = Math.max(node.radius * magnified, 2.5);
  }
  const isOutside = (a, b, margin) =>
    Math.max(a.left, b.left) < -margin ||
    Math.min(a.left, b.left) > width + margin ||
    Math.max(a.top, b.top) < -margin ||
    Math.min(a.top, b.top) > height + margin;
  const seenNodes = nodes.filter((node) => !isOutside(node, node, 60));
  const seenEdges = edges.filter((edge) => !isOutside(edge.source, edge.target, 60));
  const litEdges = focus ? (focus.edges ?? [focus]) : [];
  const lit = new Set(focus?.edges ? [focus] : []);
  for (const edge of litEdges) lit.add(edge.source).add(edge.target);
  // A chosen edge is seen among the rest; a node's neighbours are easier to see without them.
  const rest = focus?.edges ? FADED : 1;

  context.globalAlpha = Math.max(rest, 0.4);
  drawEdges(context, seenEdges, theme.edge, 1, view);
  context.globalAlpha = 1;
  drawEdges(
    context,
    litEdges,
    focus?.edges ? theme.muted : theme.accent,
    focus?.edges ? 0.9 : 2.2,
    view,
  );
  if (selected?.source && selected !== focus)
    drawEdges(context, [selected], theme.accent, 2.2, view);

  for (const node of seenNodes) {
    const { colour, path } = lookOf(node.label);
    const size = node.size * ratio;
    context.setTransform(size, 0, 0, size, node.left * ratio, node.top * ratio);
    context.globalAlpha = lit.has(node) || node === selected ? 1 : rest;
    if (node === selected) {
      context.lineJoin = "round";
      for (const [ring, thickness] of [
        [theme.accent, 9],
        [theme.paper, 5],
      ]) {
        context.strokeStyle = ring;
        context.lineWidth = thickness / node.size;
        context.stroke(path);
      }
    }
    context.fillStyle = colour;
    context.fill(path);
  }
  context.setTransform(ratio, 0, 0, ratio, 0, 0);

  const captions = new Captions(context, view, theme);
  const captioned = (some) =>
    some.length > CROWD && !view.everyCaption ? some.slice(0, CAPTIONS_IN_A_CROWD) : some;
  for (const node of captioned(seenNodes)) captions.keepOff(node);
  if (focus?.edges) captions.ofNode(focus, 1, true);
  for (const node of captioned(seenNodes.filter((node) => lit.has(node))))
    if (node !== focus) captions.ofNode(node, 1);
  if (litEdges.length <= 100) litEdges.forEach((edge) => captions.ofEdge(edge, !focus.edges));
  for (const node of captioned(seenNodes)) if (!lit.has(node)) captions.ofNode(node, rest);
  if (!focus && seenEdges.length <= 40) seenEdges.forEach((edge) => captions.ofEdge(edge));
}

/** The middle of an edge on the canvas. Edges between the same two nodes bend apart. */
export function middleOf({ source, target, bend }) {
  if (source === target)
    return [source.left + source.size + 14 + 8 * Math.abs(bend), source.top - source.size];
  const [dx, dy] = [target.left - source.left, target.top - source.top];
  const aside = (bend * 18) / (Math.hypot(dx, dy) || 1);
  return [source.left + dx / 2 - dy * aside, source.top + dy / 2 + dx * aside];
}

function drawEdges(context, edges, colour, thickness, { ratio }) {
  const isDetailed = edges.length <= MOST_DETAILED_EDGES;
  context.strokeStyle = context.fillStyle = colour;
  context.lineWidth = 1 / ratio;
  // One path for each: a single path of many crossing lines is slower to fill in.
  for (const edge of edges) {
    const { source, target } = edge;
    let [fromX, fromY] = [source.left, source.top];
    if (isDetailed) context.lineWidth = thickness + Math.min(Math.log2(edge.reports || 1) * 0.6, 2);
    context.beginPath();
    if (source === target) {
      const [x, y] = middleOf(edge);
      context.arc((x + fromX) / 2, (y + fromY) / 2, Math.hypot(x - fromX, y - fromY) / 2, 0, 7);
      context.stroke();
      continue;
    }
    context.moveTo(fromX, fromY);
    if (edge.bend) {
      const [x, y] = middleOf(edge);
      [fromX, fromY] = [2 * x - (fromX + target.left) / 2, 2 * y - (fromY + target.top) / 2];
    }
    const [dx, dy] = [target.left - fromX, target.top - fromY];
    const length = Math.sqrt(dx * dx + dy * dy) || 1;
    const head = isDetailed && length > target.size + 16 ? 5 + context.lineWidth * 1.5 : 0;
    const [alongX, alongY, short] = [dx / length, dy / length, head && target.size + 3 + head];
    const [endX, endY] = [target.left - alongX * short, target.top - alongY * short];
    if (edge.bend) context.quadraticCurveTo(fromX, fromY, endX, endY);
    else context.lineTo(endX, endY);
    context.stroke();
    if (!head) continue;
    context.beginPath();
    context.moveTo(endX + alongX * head, endY + alongY * head);
    context.lineTo(endX - alongY * head * 0.42, endY + alongX * head * 0.42);
    context.lineTo(endX + alongY * head * 0.42, endY - alongX * head * 0.42);
    context.fill();
  }
}

/** Writes captions where there is room, first come first served. */
class Captions {
  constructor(context, { width, height }, theme) {
    Object.assign(this, { context, theme, width });
    this.columns = Math.ceil(width / SQUARE);
    this.rows = Math.ceil(height / SQUARE);
    this.taken = new Uint8Array(this.columns * this.rows);
    context.font = `12px ${theme.font}`;
    context.textAlign = "center";
    context.textBaseline = "middle";
  }

  keepOff({ left, top, size }) {
    this.#claim(left, top, size * 2, size * 2, true);
  }

  /** Above or below the node, away from its edges if it can, or else beside it. */
  ofNode(node, alpha, insist = false) {
    node.caption ??= this.#measured(node.name);
    const { left, top, size, caption } = node;
    const lean = node.edges.reduce(
      (sum, { source, target }) => sum + source.y + target.y - 2 * node.y,
      0,
    );
    const [away, across] = [
      (size + LINE / 2 + 4) * (lean > 0 ? -1 : 1),
      size + caption.width / 2 + 5,
    ];
    if (left < 0 || left > this.width) return;
    const inSight = Math.min(Math.max(left, caption.width / 2), this.width - caption.width / 2);
    for (const [dx, dy] of [
      [0, away],
      [0, -away],
      [across, 0],
      [-across, 0],
    ]) {
      const isCutOff = dx && (left + 2 * dx < 0 || left + 2 * dx > this.width);
      if (isCutOff) continue;
      if (this.#write(caption, dx ? left + dx : inSight, top + dy, this.theme.ink, alpha, insist))
        return;
    }
  }

  ofEdge(edge, insist = false) {
    edge.caption ??= this.#measured(wording(edge.type));
    this.#write(
      edge.caption,
      ...middleOf(edge),
      insist ? this.theme.accent : this.theme.muted,
      1,
      insist,
    );
  }

  #measured(name) {
    const letters = [...inert(name).replace(/\s+/g, " ").replace(HASH, "$1…")];
    const text =
      letters.length > LONGEST_CAPTION
        ? letters.slice(0, LONGEST_CAPTION - 1).join("") + "…"
        : letters.join("");
    return { text, width: this.context.measureText(text).width + 4 };
  }

  #write({ text, width }, x, y, colour, alpha, insist) {
    if (!this.#claim(x, y, width, LINE - 1, insist)) return false;
    const { context } = this;
    [x, y] = [Math.round(x), Math.round(y)];
    context.globalAlpha = alpha * 0.8;
    context.fillStyle = this.theme.paper;
    context.fillRect(x - width / 2, y - LINE / 2, width, LINE);
    context.globalAlpha = Math.max(alpha, 0.3);
    context.fillStyle = colour;
    context.fillText(text, x, y);
    return true;
  }

  #claim(x, y, width, height, insist) {
    const span = (middle, size, end) =>
      [middle - size / 2, middle + size / 2].map((edge) =>
        Math.min(Math.max(Math.round(edge / SQUARE), 0), end),
      );
    const [[left, right], [top, bottom]] = [
      span(x, width, this.columns),
      span(y, height, this.rows),
    ];
    for (let row = top; row < bottom && !insist; row++) {
      for (let column = left; column < right; column++)
        if (this.taken[row * this.columns + column]) return false;
    }
    for (let row = top; row < bottom; row++)
      this.taken.fill(1, row * this.columns + left, row * this.columns + right);
    return true;
  }
}

/** A row of labels with their shapes, along the bottom of a saved picture. */
export function paintLegend(context, labels, { height, ratio }, theme) {
  let x = 24;
  context.globalAlpha = 1;
  context.textAlign = "left";
  for (const label of labels) {
    const { colour, path } = lookOf(label);
    context.setTransform(6 * ratio, 0, 0, 6 * ratio, x * ratio, (height - 20) * ratio);
    context.fillStyle = colour;
    context.fill(path);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.fillStyle = theme.muted;
    context.fillText(inert(label), x + 12, height - 20);
    x += context.measureText(label).width + 36;
  }
}

/** A TLP marking, in the top right corner of a saved picture. */
export function paintMarking(context, tlp, { width }) {
  const text = `TLP:${tlp}`;
  context.font = "bold 16px monospace";
  context.textAlign = "right";
  const length = context.measureText(text).width;
  context.fillStyle = "#000";
  context.fillRect(width - length - 28, 12, length + 16, 26);
  context.fillStyle = colourOfMarking(tlp);
  context.fillText(text, width - 20, 26);
}
