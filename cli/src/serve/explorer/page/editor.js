// The query box: colours, completion and history. The server knows the language.

import { Latest } from "./api.js";
import { element, fill } from "./dom.js";
import { Menu } from "./menu.js";

export class Editor {
  #field;
  /** Lies under the field, whose own text is transparent. */
  #colours;
  #pieces = [];
  #menu;
  #highlights = new Latest();
  #completions = new Latest();
  #history = [];
  #recalled = 0;

  constructor(field, colours, onRun) {
    [this.#field, this.#colours, this.#menu] = [field, colours, new Menu(field)];
    field.onscroll = () => (colours.scrollTop = field.scrollTop);
    field.onclick = () => this.#dismiss();
    field.oninput = (event) => {
      this.#highlight();
      this.#dismiss();
      if (
        event.inputType === "insertText" &&
        event.data?.length === 1 &&
        /[\p{L}\d:._]/u.test(event.data)
      )
        this.#complete();
    };
    field.onkeydown = (event) => {
      if (event.isComposing || this.#menu.handles(event)) return;
      const hasControl = event.ctrlKey || event.metaKey;
      if (/^(Arrow|Home|End|Enter)/.test(event.key)) this.#dismiss();
      if (event.key === "Enter" && !event.shiftKey) onRun();
      else if (event.key === " " && hasControl) this.#complete();
      else if (event.key === "ArrowUp" && hasControl) this.#recall(-1);
      else if (event.key === "ArrowDown" && hasControl) this.#recall(1);
      else return;
      event.preventDefault();
    };
  }

  get text() {
    return this.#field.value;
  }

  set text(text) {
    this.#field.value = text;
    this.#highlight();
  }

  /** Adds the text to the history, which lasts as long as the page. */
  remember() {
    if (this.#history.at(-1) !== this.text) this.#history.push(this.text);
    this.#recalled = this.#history.length - 1;
  }

  #recall(step) {
    const isEdited = this.text !== this.#history[this.#recalled];
    const place = this.#recalled + (isEdited && step < 0 ? 0 : step);
    if (place in this.#history) this.text = this.#history[(this.#recalled = place)];
  }

  async #highlight() {
    // Until the answer comes, the pieces at both ends keep their colours.
    let middle = this.text;
    const [head, tail] = [[], []];
    while (this.#pieces.length && middle.startsWith(this.#pieces[0][0])) {
      head.push(this.#pieces.shift());
      middle = middle.slice(head.at(-1)[0].length);
    }
    while (this.#pieces.length && middle.endsWith(this.#pieces.at(-1)[0])) {
      tail.unshift(this.#pieces.pop());
      middle = middle.slice(0, middle.length - tail[0][0].length);
    }
    this.#show([...head, [middle, ""], ...tail]);
    this.#show(await this.#highlights.ask({ highlight: this.text }));
  }

  #show(pieces) {
    this.#pieces = pieces;
    fill(
      this.#colours,
      pieces.map(([text, kind]) => element("span", { className: kind }, text)),
      "\n",
    );
    this.#colours.scrollTop = this.#field.scrollTop;
  }

  #dismiss() {
    this.#completions.stop();
    this.#menu.close();
  }

  async #complete() {
    const field = this.#field;
    const end = field.selectionStart;
    const { begun, candidates } = await this.#completions.ask({
      complete: this.text.slice(0, end),
    });
    const take = (candidate) => {
      const hasQuote = /['"]$/.test(candidate) && this.text[end] === candidate.at(-1);
      field.setRangeText(candidate, end - begun.length, end + Number(hasQuote), "end");
      this.#highlight();
    };
    const choices = candidates.filter((candidate) => candidate !== begun).slice(0, 50);
    if (document.activeElement !== field) return;
    this.#menu.open(
      choices.map((candidate) => ({ content: candidate, take: () => take(candidate) })),
      -1,
    );
  }
}
