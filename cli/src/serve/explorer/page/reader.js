// A report's text, with its entities marked.

import { element, inert } from "./dom.js";
import { lookOf } from "./look.js";

/** Paragraphs come in blocks of about this many characters, which are laid out only when in sight. */
const BLOCK = 3000;

/**
 * Returns the text as an element, and `reveal()`, which scrolls to the wanted `sentence`, or on each
 * call to the next mention of the wanted `entity`.
 */
export function reader({ pieces, nodes }, wanted, open) {
  const textOf = (piece) => (typeof piece === "string" ? piece : piece[0]);
  const from = wanted.sentence ? pieces.map(textOf).join("").indexOf(wanted.sentence) : -1;
  const to = from < 0 ? -1 : from + wanted.sentence.length;

  const article = element("article");
  const stops = [];
  let [block, paragraph, blockStart, done, page] = [null, null, -Infinity, 0, 1];
  const startParagraph = () => {
    if (done - blockStart > BLOCK)
      [block, blockStart] = [article.appendChild(element("div")), done];
    paragraph = block.appendChild(element("p"));
  };
  const add = (text, entity) => {
    const isQuoted = done >= from && done < to;
    done += text.length;
    if (!entity && !isQuoted) return paragraph.append(inert(text));
    const part = element(entity ? "mark" : "span", { className: isQuoted ? "quoted" : "" }, text);
    if (entity) {
      Object.assign(part, { entity, title: inert(`${entity.label}: ${entity.name}`) });
      part.style.setProperty("--colour", lookOf(entity.label).colour);
      part.classList.toggle("wanted", entity.id === wanted.entity);
    }
    if (part.matches(".wanted") || (isQuoted && !stops.length)) stops.push(part);
    paragraph.append(part);
  };
  const addPlain = (text) => {
    for (let line of text.split(/([\n\f])/)) {
      if (line === "\f") block.append(element("p.page", {}, `Page ${++page}`));
      if (line === "\n" || line === "\f") {
        done += 1;
        startParagraph();
        continue;
      }
      while (line) {
        const length = Math.min(...[from - done, to - done, line.length].filter((cut) => cut > 0));
        add(line.slice(0, length));
        line = line.slice(length);
      }
    }
  };
  startParagraph();
  for (const piece of pieces) {
    if (typeof piece === "string") addPlain(piece);
    else add(piece[0], nodes.get(piece[1]));
  }
  article.onclick = ({ target }) => target.entity && open(target.entity);

  let next = 0;
  const reveal = () => stops[next++ % stops.length]?.scrollIntoView({ block: "center" });
  return { article, reveal, stops: stops.length };
}
