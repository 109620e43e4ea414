// A part of a page that keeps itself up to date, without becoming a load on the server.

import { Refused } from "./api.js";
import { html, show } from "./dom.js";

const REST = 25; // It rests this many times as long as its last answer took.
const IDLE = 15; // And this many times longer again while the totals stand still, as a new catalog moves none.
const RETRY_MS = 2000;

export class Panel {
  element = html("div.panel");
  #load;
  #draw;
  #leastRestMs;
  #question;
  #answer;
  #request = null;
  #restMs = 0;
  #answeredAt = 0;
  #version;
  #hasFailed = false;

  /** `load(question, signal)` asks the server, and `draw(answer, question)` gives the nodes. */
  constructor(load, draw, leastRestMs = 2000) {
    [this.#load, this.#draw, this.#leastRestMs] = [load, draw, leastRestMs];
  }

  ask(question) {
    if (JSON.stringify(question) === JSON.stringify(this.#question)) return;
    [this.#question, this.#answer] = [question, undefined];
    this.element.setAttribute("aria-busy", "true");
    this.#refresh();
  }

  /** Called with each status. `version` changes when the totals do. */
  tick(version) {
    const rest = this.#restMs * (version !== this.#version || this.#hasFailed ? 1 : IDLE);
    if (this.#request || performance.now() < this.#answeredAt + rest) return;
    this.#version = version;
    this.#refresh();
  }

  redraw() {
    if (this.#answer !== undefined) show(this.element, this.#draw(this.#answer, this.#question));
  }

  stop() {
    this.#request?.abort();
  }

  async #refresh() {
    this.stop();
    const { signal } = (this.#request = new AbortController());
    const started = performance.now();
    const { answer, error } = await this.#load(this.#question, signal).then(
      (answer) => ({ answer }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    if (error && !(error instanceof Refused)) throw error;
    [this.#request, this.#answeredAt, this.#hasFailed] = [null, performance.now(), Boolean(error?.isPassing)];
    this.#restMs = this.#hasFailed ? RETRY_MS : Math.max(this.#leastRestMs, REST * (this.#answeredAt - started));
    this.element.removeAttribute("aria-busy");
    if (!this.#hasFailed) this.#answer = answer;
    if (this.#answer !== undefined) this.redraw();
    else show(this.element, html(error.isPassing ? "p.empty" : "p.notice", {}, sentence(error)));
  }
}

export function sentence(error) {
  const cause = error.message.replace(/\.$/, "");
  return error.isPassing && error.status !== 403 ? `Waiting: ${cause}.` : `Refused: ${cause}.`;
}
