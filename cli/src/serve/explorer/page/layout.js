// Lays nodes out by forces: all repel, edges pull, and a weak pull keeps the parts together.

const REPULSION = 420;
const EDGE_LENGTH = 55;
const GRAVITY = 0.06;
/** The room that is kept around a node: in a small picture, enough for its caption. */
const marginAmong = (count) => 9 + 22 / (1 + (count / 100) ** 2);
const FRICTION = 0.8;
const COOLING = 0.975;
/** Above this heat edges are short and nodes pass through each other, which untangles them. */
const UNTANGLED = 0.3;
/** How far a node keeps from the edges of others, while there are few such pairs. */
const CLEARANCE = 22;
const MOST_PAIRS = 50_000;
const COLD = 0.01;

export class Layout {
  #nodes = [];
  #edges = [];
  #heat = 0;
  #margin = 0;
  #columns;

  /** Takes nodes with `x`, `y`, `radius` and `edges`, and edges with `source` and `target`. */
  load(nodes, edges) {
    this.#nodes = nodes;
    this.#edges = edges.filter((edge) => edge.source !== edge.target);
    this.#margin = marginAmong(nodes.length);
    this.#columns = Array.from({ length: 5 }, () => new Float64Array(nodes.length));
  }

  /** At 1 the nodes move freely, and at 0.1 they only adjust. */
  warm(heat) {
    this.#heat = Math.max(this.#heat, heat);
  }

  get isMoving() {
    return this.#heat > COLD;
  }

  /** Moves every node that is not pinned. `aspect` is the picture's width over its height. */
  step(aspect) {
    const heat = (this.#heat *= COOLING);
    this.#pull(heat);
    this.#repel(heat);
    const pairs = this.#nodes.length * this.#edges.length;
    if (heat < UNTANGLED && pairs < MOST_PAIRS) this.#clearEdges(heat);
    const stretch = Math.min(Math.max(aspect, 0.7), 1.35);
    for (const node of this.#nodes) {
      const gravity = GRAVITY * Math.min(heat, 0.2) * (node.edges.length ? 1 : 2);
      node.vx = node.pinned ? 0 : (node.vx - (node.x * gravity) / stretch) * FRICTION;
      node.vy = node.pinned ? 0 : (node.vy - node.y * gravity * stretch) * FRICTION;
      node.x += node.vx;
      node.y += node.vy;
    }
  }

  /** Of an edge's ends, the one with fewer edges gives way. */
  #pull(heat) {
    const slack = Math.min(UNTANGLED / heat, 1) ** 2;
    for (const { source, target } of this.#edges) {
      const dx = target.x + target.vx - source.x - source.vx;
      const dy = target.y + target.vy - source.y - source.vy;
      const distance = Math.sqrt(dx * dx + dy * dy) || 1;
      const [here, there] = [source.edges.length, target.edges.length];
      // Longer edges let a node's leaves stand in one ring, and not behind each other.
      const ring = (Math.min(Math.max(here, there), 24) * this.#margin) / 5 / Math.min(here, there);
      const rest = (EDGE_LENGTH + ring + source.radius + target.radius) * slack;
      const pull = (((distance - rest) / distance) * heat) / Math.min(here, there);
      const share = here / (here + there);
      target.vx -= dx * pull * share;
      target.vy -= dy * pull * share;
      source.vx += dx * pull * (1 - share);
      source.vy += dy * pull * (1 - share);
    }
  }

  /** A node that lay on an edge would seem to be one of its ends. */
  #clearEdges(heat) {
    for (const { source, target } of this.#edges) {
      const length = Math.hypot(target.x - source.x, target.y - source.y) || 1;
      const [alongX, alongY] = [(target.x - source.x) / length, (target.y - source.y) / length];
      for (const node of this.#nodes) {
        const along = (node.x - source.x) * alongX + (node.y - source.y) * alongY;
        const aside = (node.y - source.y) * alongX - (node.x - source.x) * alongY;
        const lacking = node.radius + CLEARANCE - Math.abs(aside);
        if (lacking < 0 || along < 1 || along > length - 1) continue;
        const push = Math.sign(aside) * lacking * Math.min(3 * heat, 0.2);
        node.vx -= alongY * push;
        node.vy += alongX * push;
      }
    }
  }

  /** Every pair, in flat arrays: at the sizes that a picture holds, a tree would gain little. */
  #repel(heat) {
    const nodes = this.#nodes;
    const [xs, ys, room, pushX, pushY] = this.#columns;
    nodes.forEach((node, index) => {
      xs[index] = node.x;
      ys[index] = node.y;
      room[index] = heat < UNTANGLED ? node.radius + this.#margin : node.radius;
      pushX[index] = pushY[index] = 0;
    });
    const strength = REPULSION * heat;
    for (let one = 0; one < xs.length; one++) {
      const x = xs[one];
      const y = ys[one];
      let sumX = pushX[one];
      let sumY = pushY[one];
      for (let other = one + 1; other < xs.length; other++) {
        const dx = x - xs[other];
        const dy = y - ys[other];
        const square = dx * dx + dy * dy + 1;
        const least = room[one] + room[other];
        let push = strength / square;
        if (square < least * least)
          push = strength / (least * least) + 0.3 * (least / Math.sqrt(square) - 1);
        sumX += dx * push;
        sumY += dy * push;
        pushX[other] -= dx * push;
        pushY[other] -= dy * push;
      }
      nodes[one].vx += sumX;
      nodes[one].vy += sumY;
    }
  }
}
