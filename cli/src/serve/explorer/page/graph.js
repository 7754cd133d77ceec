// The picture: which nodes and edges it holds, how it is placed on the canvas, and its frames.

import { Layout } from "./layout.js";
import { middleOf, paint, paintLegend, paintMarking, readTheme } from "./paint.js";

export const MOST_NODES = 2000;
const MOST_EDGES = 10000;
/** How long a new picture is laid out before its first frame, in milliseconds. */
const HEAD_START = 120;
const GOLDEN_ANGLE = 2.399963;

export class Graph extends EventTarget {
  nodes = new Map();
  edges = new Map();
  view = { x: 0, y: 0, scale: 1, width: 0, height: 0, ratio: 1 };
  selected = null;
  hovered = null;
  #layout = new Layout();
  /** The nodes, those with most edges first, and the edges. */
  #scene = { nodes: [], edges: [] };
  #theme = readTheme();
  /** Whether the view keeps everything in sight, as it does until the analyst moves it. */
  #follows = true;
  #frame = 0;

  constructor(canvas) {
    super();
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => {
      this.#theme = readTheme();
      this.redraw();
    };
  }

  get isStill() {
    return !this.#frame;
  }

  /** Shows these nodes and edges in place of the others. */
  replace(nodes, edges) {
    this.nodes.clear();
    this.edges.clear();
    this.selected = this.hovered = null;
    this.#measure();
    this.add(nodes, edges);
    this.arrange();
  }

  /** Adds what it lacks, as far as there is room, around a node if one is given. */
  add(nodes, edges, around = { x: 0, y: 0 }) {
    let turn = 0;
    for (const { id, label, name } of nodes) {
      if (this.nodes.has(id) || this.nodes.size >= MOST_NODES) continue;
      const [distance, angle] = [
        30 * Math.sqrt(++turn + 1),
        (turn + this.nodes.size / 7) * GOLDEN_ANGLE,
      ];
      const [x, y] = [around.x + distance * Math.cos(angle), around.y + distance * Math.sin(angle)];
      this.nodes.set(id, { id, label, name, x, y, vx: 0, vy: 0 });
    }
    const edgesBefore = this.edges.size;
    for (const edge of edges) {
      const [source, target] = [this.nodes.get(edge.start), this.nodes.get(edge.end)];
      if (!source || !target || this.edges.has(edge.id) || this.edges.size >= MOST_EDGES) continue;
      this.edges.set(edge.id, { ...edge, source, target });
    }
    if (turn) this.#follows = true;
    this.#changed(turn || this.edges.size > edgesBefore ? 0.4 : 0);
  }

  remove(isGone) {
    for (const node of this.nodes.values()) if (isGone(node)) this.nodes.delete(node.id);
    for (const edge of this.edges.values()) {
      if (!this.nodes.has(edge.start) || !this.nodes.has(edge.end)) this.edges.delete(edge.id);
    }
    this.selected = this.hovered = null;
    this.#changed(0.15);
  }

  /** Lets go of the pinned nodes and lays all out again. */
  arrange() {
    for (const node of this.nodes.values()) node.pinned = false;
    this.#layout.warm(1);
    const until = performance.now() + HEAD_START;
    while (this.#layout.isMoving && performance.now() < until) this.#step();
    Object.assign(this.view, this.#fitting(this.view));
    this.fit();
  }

  select(item) {
    this.selected = item ?? null;
    this.redraw();
  }

  hover(item) {
    if (item === this.hovered) return;
    this.hovered = item;
    this.redraw();
  }

  fit() {
    this.#follows = true;
    this.redraw();
  }

  pan(dx, dy) {
    this.view.x += dx;
    this.view.y += dy;
    this.#follows = false;
    this.redraw();
  }

  /** Zooms about a point of the canvas, by default its middle. */
  zoom(factor, left = this.view.width / 2, top = this.view.height / 2) {
    const { x, y, scale } = this.view;
    this.view.scale = Math.min(Math.max(scale * factor, 0.02), 6);
    const grown = this.view.scale / scale - 1;
    this.pan((x - left) * grown, (y - top) * grown);
  }

  /** Moves a node across the canvas, and keeps it there. */
  drag(node, dx, dy) {
    node.x += dx / this.view.scale;
    node.y += dy / this.view.scale;
    node.pinned = true;
    this.#follows = false;
    this.#layout.warm(0.08);
    this.redraw();
  }

  /** The node at a point of the canvas, or else the edge. */
  at(left, top) {
    const nearest = (items, distanceTo, reach) => {
      let best = null;
      for (const item of items) {
        const distance = distanceTo(item);
        if (distance < reach) [best, reach] = [item, distance];
      }
      return best;
    };
    const toLine = (node, [x, y]) => {
      const [dx, dy] = [x - node.left, y - node.top];
      const along = ((left - node.left) * dx + (top - node.top) * dy) / (dx * dx + dy * dy || 1);
      const part = Math.min(Math.max(along, 0), 1);
      return Math.hypot(node.left + part * dx - left, node.top + part * dy - top);
    };
    const toNode = (node) => Math.hypot(node.left - left, node.top - top) - node.size;
    const toEdge = (edge) => {
      const middle = middleOf(edge);
      return Math.min(toLine(edge.source, middle), toLine(edge.target, middle));
    };
    return nearest(this.#scene.nodes, toNode, 3) ?? nearest(this.#scene.edges, toEdge, 6);
  }

  /** How many nodes each label has, commonest first. */
  labels() {
    const counts = new Map();
    for (const { label } of this.#scene.nodes) counts.set(label, (counts.get(label) ?? 0) + 1);
    return [...counts].sort((one, other) => other[1] - one[1]);
  }

  /** The whole picture with a legend and any marking, as PNG. A large one gets more room than the screen has. */
  picture(tlp) {
    const width = Math.min(Math.max(1200, 110 * Math.sqrt(this.nodes.size)), 3000);
    const size = {
      width: Math.round(width),
      height: Math.round(width * 0.66),
      ratio: 2,
      everyCaption: true,
    };
    const view = { ...size, ...this.#fitting(size) };
    const canvas = new OffscreenCanvas(view.width * view.ratio, view.height * view.ratio);
    const context = canvas.getContext("2d", { alpha: false });
    paint(context, this.#scene, view, this.#theme);
    paintLegend(
      context,
      this.labels().map(([label]) => label),
      view,
      this.#theme,
    );
    if (tlp) paintMarking(context, tlp, view);
    this.redraw();
    return canvas.convertToBlob({ type: "image/png" });
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = 0;
    if (!this.canvas.clientWidth) return;
    if (this.#layout.isMoving) {
      this.#step();
      this.redraw();
    }
    if (this.#follows) {
      const { view } = this;
      const goal = this.#fitting(view);
      const gap = Math.hypot(
        goal.x - view.x,
        goal.y - view.y,
        500 * Math.log(goal.scale / view.scale),
      );
      for (const key in goal) view[key] += (goal[key] - view[key]) * 0.25;
      if (gap > 0.5) this.redraw();
    }
    this.#paint();
  }

  #paint() {
    const { selected, hovered } = this;
    // Passing over an edge must not take the light from a chosen node.
    const focus = selected?.edges && hovered?.source ? selected : (hovered ?? selected);
    paint(this.context, { ...this.#scene, focus, selected }, this.view, this.#theme);
  }

  #step() {
    this.#layout.step(this.view.width / this.view.height || 1);
  }

  #measure() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (width) Object.assign(this.view, { width, height, ratio: devicePixelRatio });
  }

  /** A new size clears the canvas, so it is painted at once. */
  #resize() {
    this.#measure();
    const { width, height, ratio } = this.view;
    if (!width) return;
    Object.assign(this.canvas, {
      width: Math.round(width * ratio),
      height: Math.round(height * ratio),
    });
    this.#paint();
    this.redraw();
  }

  /** The view that shows every node, with room for captions and the legend. */
  #fitting({ width, height }) {
    const { nodes } = this.#scene;
    if (!nodes.length || !width) return { x: width / 2, y: height / 2, scale: 1 };
    const [xs, ys] = [nodes.map((node) => node.x), nodes.map((node) => node.y)];
    const [left, right, top, bottom] = [
      Math.min(...xs),
      Math.max(...xs),
      Math.min(...ys),
      Math.max(...ys),
    ];
    const room = Math.min(
      (width - 150) / (right - left || 1),
      (height - 150) / (bottom - top || 1),
    );
    const scale = Math.min(Math.max(room, 0.02), 2);
    return {
      x: (width - (left + right) * scale) / 2,
      y: (height - 10 - (top + bottom) * scale) / 2,
      scale,
    };
  }

  #changed(heat) {
    const [nodes, edges] = [[...this.nodes.values()], [...this.edges.values()]];
    for (const node of nodes) node.edges = [];
    const bundles = new Map();
    for (const edge of edges) {
      new Set([edge.source, edge.target]).forEach((end) => end.edges.push(edge));
      const ends = `${Math.min(edge.start, edge.end)} ${Math.max(edge.start, edge.end)}`;
      if (!bundles.has(ends)) bundles.set(ends, []);
      bundles.get(ends).push(edge);
    }
    for (const bundle of bundles.values()) {
      bundle.forEach((edge, place) => {
        edge.bend = (place - (bundle.length - 1) / 2) * (edge.start <= edge.end ? 1 : -1);
      });
    }
    for (const node of nodes) node.radius = 7 + Math.min(2.2 * Math.sqrt(node.edges.length), 14);
    nodes.sort((one, other) => other.edges.length - one.edges.length);
    this.#scene = { nodes, edges };
    this.#layout.load(nodes, edges);
    this.#layout.warm(heat);
    this.redraw();
    this.dispatchEvent(new Event("change"));
  }
}
