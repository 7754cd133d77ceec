// The search field, which offers entities and reports as one types.

import { Latest } from "./api.js";
import { element } from "./dom.js";
import { icon } from "./look.js";
import { Menu } from "./menu.js";

export function search(field, onFound) {
  const [menu, questions] = [new Menu(field), new Latest()];
  let offering = null;

  const offer = async () => {
    const text = field.value.trim();
    questions.stop();
    if (!text) return menu.close();
    const { matches, nodes } = await questions.ask({ search: text });
    const choices = matches.map(([cell, note]) => {
      const node = nodes.get(cell.node);
      const [name, label] = [
        element("span.name", {}, node.name),
        element("span.label", {}, node.label),
      ];
      const take = () => {
        field.value = "";
        field.blur();
        onFound(node);
      };
      return {
        content: [icon(node.label), name, note && element("span.note", {}, note), label],
        take,
      };
    });
    const nothing = { content: element("span.note", {}, "Nothing has such a name.") };
    if (document.activeElement === field) menu.open(choices.length ? choices : [nothing], 0);
  };

  field.oninput = field.onfocus = () => (offering = offer());
  field.onkeydown = async (event) => {
    // Enter can come before the choices for what was typed.
    if (event.key === "Enter") await offering;
    menu.handles(event);
  };
}
