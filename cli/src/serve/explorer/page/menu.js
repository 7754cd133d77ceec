// A list of choices under a text field, worked with the arrow keys or the mouse.

import { element, fill } from "./dom.js";

export class Menu {
  #list = element("div.menu", { role: "listbox", hidden: true });
  #choices = [];
  /** The choice that Enter takes; -1 for none. */
  #current = -1;

  constructor(field) {
    field.parentElement.append(this.#list);
    field.addEventListener("blur", () => this.close());
    // Keeps the focus in the field.
    this.#list.onmousedown = (event) => event.preventDefault();
  }

  /** Each choice has `content`, and `take()` if it can be taken. */
  open(choices, current) {
    this.#choices = choices;
    const option = (choice, place) =>
      element("div", { role: "option", onclick: () => this.#take(place) }, choice.content);
    fill(this.#list, choices.map(option)).hidden = !choices.length;
    this.#move(current);
  }

  close() {
    this.open([], -1);
  }

  /** Acts on a key if it is the menu's, and says whether it was. */
  handles(event) {
    const count = this.#choices.length;
    if (!count || event.ctrlKey || event.metaKey || event.shiftKey) return false;
    if (event.key === "ArrowDown") this.#move((this.#current + 1) % count);
    else if (event.key === "ArrowUp") this.#move(this.#current < 1 ? count - 1 : this.#current - 1);
    else if (event.key === "Escape") this.close();
    else if (event.key === "Tab") this.#take(Math.max(this.#current, 0));
    else if (event.key === "Enter" && this.#current >= 0) this.#take(this.#current);
    else return false;
    event.preventDefault();
    event.stopPropagation();
    return true;
  }

  #move(current) {
    this.#current = current;
    [...this.#list.children].forEach((option, place) => (option.ariaSelected = place === current));
    this.#list.children[current]?.scrollIntoView({ block: "nearest" });
  }

  #take(place) {
    const choice = this.#choices[place];
    this.close();
    choice.take?.();
  }
}
