// How each label looks, and how each relation reads.

import { element, inert } from "./dom.js";

/** Outlines that reach about 1 from their centre. */
const SHAPES = {
  circle: "M-.9 0A.9 .9 0 1 0 .9 0A.9 .9 0 1 0-.9 0Z",
  dot: "M-.65 0A.65 .65 0 1 0 .65 0A.65 .65 0 1 0-.65 0Z",
  diamond: "M0-1.15L1.15 0L0 1.15L-1.15 0Z",
  square: "M-.8-.8H.8V.8H-.8Z",
  triangle: "M0-1.1L1.1 .8H-1.1Z",
  wedge: "M0 1L1-.7H-1Z",
  hexagon: "M-1 0L-.5-.87H.5L1 0L.5 .87H-.5Z",
  pin: "M0 1.1L-.64 .16A.78 .78 0 1 1 .64 .16Z",
  cross: "M-.35-1H.35V-.35H1V.35H.35V1H-.35V.35H-1V-.35H-.35Z",
  page: "M-.72-1H.25L.72-.5V1H-.72Z",
};

const KNOWN = new Map([
  ["ThreatActor", ["#e5484d", "diamond"]],
  ["Malware", ["#3b82f6", "circle"]],
  ["Target", ["#f0b90b", "square"]],
  ["Campaign", ["#30a46c", "triangle"]],
  ["Tool", ["#8e6cef", "hexagon"]],
  ["Location", ["#12a5b8", "pin"]],
  ["Technique", ["#f2802b", "wedge"]],
  ["Vulnerability", ["#d6409f", "cross"]],
  ["Report", ["#a18463", "page"]],
  ["Import", ["#7d8896", "page"]],
  ...["Domain", "IPv4", "IPv6", "URL", "Email", "Hash"].map((label) => [label, ["#8b93a1", "dot"]]),
]);
const OTHER_SHAPES = ["circle", "hexagon", "square", "wedge", "diamond"];

const looks = new Map();

/** A label's colour and outline. One of the user's own gets them from its name. */
export function lookOf(label) {
  if (!looks.has(label)) {
    const hash = [...label].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
    const own = [`oklch(.68 .13 ${(hash * 137) % 360})`, OTHER_SHAPES[hash % OTHER_SHAPES.length]];
    const [colour, shape] = KNOWN.get(label) ?? own;
    looks.set(label, { colour, outline: SHAPES[shape], path: new Path2D(SHAPES[shape]) });
  }
  return looks.get(label);
}

export function icon(label) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [image, path, { colour, outline }] = [svg("svg"), svg("path"), lookOf(label)];
  image.setAttribute("viewBox", "-1.2 -1.2 2.4 2.4");
  image.setAttribute("aria-hidden", "true");
  path.setAttribute("d", outline);
  path.setAttribute("fill", colour);
  image.append(path);
  return image;
}

/** A node as a button. */
export function chip(node, onclick) {
  const title = inert(`${node.label}: ${node.name}`);
  return element(
    "button.chip",
    { onclick, title },
    icon(node.label),
    element("span", {}, node.name),
  );
}

/** FIRST's colours for the markings, which stand on black. */
export function colourOfMarking(tlp) {
  if (tlp.startsWith("AMBER")) return "#ffc000";
  return { RED: "#ff2b2b", GREEN: "#33ff00" }[tlp] ?? "#fff";
}

/** A TLP marking as a badge, if there is one. */
export function marking(tlp) {
  if (!tlp) return null;
  const badge = element("span.tlp", {}, `TLP:${tlp}`);
  badge.style.color = colourOfMarking(tlp);
  return badge;
}

/** Each relation from its subject and from its object, in the order of a profile. */
const WORDING = new Map([
  ["hasAlias", ["also called", "also called"]],
  ["originatesFrom", ["comes from", "origin of"]],
  ["hasAssociatedMalware", ["uses", "used by"]],
  ["usesMalware", ["uses", "used by"]],
  ["usesTool", ["uses", "used by"]],
  ["hasAssociatedCampaign", ["runs", "run by"]],
  ["hasTargetedField", ["targets", "targeted by"]],
  ["targetsLocation", ["targets", "targeted by"]],
  ["exploits", ["exploits", "exploited by"]],
  ["delivers", ["delivers", "delivered by"]],
  ["usesTechnique", ["uses", "used by"]],
  ["indicates", ["indicates", "indicated by"]],
  ["mentions", ["mentions", "mentioned in"]],
]);

/** Where a relation comes in a profile. One of the user's own comes first. */
export const rankOf = (type) => [...WORDING.keys()].indexOf(type);

export function wording(type, outgoing = true) {
  return WORDING.get(type)?.[outgoing ? 0 : 1] ?? (outgoing ? type : `← ${type}`);
}
