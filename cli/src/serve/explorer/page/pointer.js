// What the mouse, fingers and keys do on the picture.

import { inert } from "./dom.js";

/** A press that moves less than this is a click. */
const SLACK = 4;
/** In milliseconds. */
const SECOND_CLICK = 250;

/** `actions` has `open(item)`, `isOpen()`, `expand(node)` and `hide(node)`. */
export function listen(graph, actions) {
  const { canvas } = graph;
  const presses = new Map();
  const itemAt = (event) => graph.at(event.offsetX, event.offsetY);
  let [held, travelled, clicked] = [null, 0, null];

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    presses.set(event.pointerId, [event.clientX, event.clientY]);
    [held, travelled] = [itemAt(event), 0];
  };

  canvas.onpointermove = (event) => {
    const before = presses.get(event.pointerId);
    if (!before) {
      const item = itemAt(event);
      graph.hover(item);
      canvas.classList.toggle("pointing", Boolean(item));
      canvas.title = item ? inert(item.type ?? `${item.label}: ${item.name}`) : "";
      return;
    }
    const now = [event.clientX, event.clientY];
    const [dx, dy] = [now[0] - before[0], now[1] - before[1]];
    travelled = Math.max(travelled, Math.hypot(dx, dy));
    if (travelled < SLACK) return;
    presses.set(event.pointerId, now);
    const other = [...presses.values()].find((press) => press !== now);
    const spread = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
    if (other) graph.zoom(spread(now) / spread(before));
    else if (held?.edges) graph.drag(held, dx, dy);
    else graph.pan(dx, dy);
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => presses.delete(event.pointerId);
  canvas.onpointerleave = () => graph.hover(null);

  // The panel takes room from the picture, so it waits in case a second click is on its way.
  canvas.onclick = (event) => {
    if (travelled >= SLACK || event.detail > 1) return;
    graph.select((clicked = held));
    setTimeout(actions.open, held?.edges && !actions.isOpen() ? SECOND_CLICK : 0, held);
  };
  canvas.ondblclick = () => clicked?.edges && actions.expand(clicked);

  const onWheel = (event) => {
    event.preventDefault();
    // A pinch on a touchpad comes as small steps with Ctrl; some wheels count lines.
    const step = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
    graph.zoom(Math.exp(-Math.min(Math.max(step, -200), 200) / 500), event.offsetX, event.offsetY);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  const onChosen = (act) => () => graph.selected?.edges && act(graph.selected);
  const keys = new Map([
    ["+", () => graph.zoom(1.3)],
    ["=", () => graph.zoom(1.3)],
    ["-", () => graph.zoom(1 / 1.3)],
    ["f", () => graph.fit()],
    ["ArrowLeft", () => graph.pan(60, 0)],
    ["ArrowRight", () => graph.pan(-60, 0)],
    ["ArrowUp", () => graph.pan(0, 60)],
    ["ArrowDown", () => graph.pan(0, -60)],
    ["e", onChosen(actions.expand)],
    ["Delete", onChosen(actions.hide)],
    ["Backspace", onChosen(actions.hide)],
  ]);
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !keys.has(event.key)) return;
    event.preventDefault();
    keys.get(event.key)();
  };
}
