// Asks the server, and turns its answers' ids into the nodes and edges that they stand for.

const ADDRESS = new URL("ask", import.meta.url);

/** Sends a question such as `{search: "apt"}`. An answer's `picture` becomes `nodes` and `edges`, by id. */
export async function ask(question, signal) {
  const response = await fetch(ADDRESS, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(question),
    signal,
  }).catch((error) => {
    throw signal?.aborted
      ? error
      : new Error("The server does not answer. Is `quipu serve` still running?");
  });
  if (!response.headers.get("Content-Type")?.includes("json"))
    throw new Error(await response.text());
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  if (answer.picture) {
    const byId = (items) => new Map(items.map((item) => [item.id, item]));
    answer.nodes = byId(answer.picture.nodes);
    answer.edges = byId(answer.picture.edges);
  }
  if (answer.named) answer.named = new Map(answer.named);
  return answer;
}

/** A line of questions in which each takes the place of the one before. */
export class Latest {
  #controller;

  /** Rejects with an `AbortError` if another question comes first. */
  ask(question) {
    this.stop();
    this.#controller = new AbortController();
    return ask(question, this.#controller.signal);
  }

  stop() {
    this.#controller?.abort();
  }
}

/** A label or type as it is written in a query. */
export function quoted(name) {
  if (/^[A-Za-z_]\w*$/.test(name)) return name;
  return "`" + name.replaceAll("`", "``") + "`";
}
