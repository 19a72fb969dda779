// The job being edited. Its TOML text is the only truth: the form reads a tree that the server
// parsed from the text, and changes the text by sending edits, so comments survive.

import { get, post, url } from "../api.js";
import { clickEnded } from "../dom.js";
import { field, input, select } from "../parts/controls.js";
import { toast } from "../parts/states.js";

export class Draft {
  /** The server's last answer: `text`, `tree`, `problem`, `next`, `run` and so on. */
  state = null;
  /** For previews and trials only; never published. */
  trial = { at: "", parameters: {}, holding: null };
  onchange = () => {};
  #queue = Promise.resolve();
  #fetched = new Map();

  constructor(storageKey) {
    this.storageKey = storageKey;
  }

  /** Changes go out one at a time, each on the text that the one before left. */
  #send(change) {
    const sent = this.#queue.then(async () => {
      this.state = await post("draft", { ...this.body(), ...change() });
      sessionStorage.setItem(this.storageKey, this.state.text);
    });
    const answered = sent
      .catch((error) => toast("bad", error.message))
      .then(clickEnded)
      // An answer that is already out of date would undo what has been typed since.
      .then(() => this.#queue === answered && this.onchange())
      .catch(reportError);
    this.#queue = answered;
    return answered;
  }

  setText(text) {
    return this.#send(() => ({ text }));
  }

  /** Each edit is `{ path, value }` or `{ path, rename }`; a null value removes the key. */
  edit(edits) {
    return this.#send(() => ({ edits: typeof edits === "function" ? edits() : edits }));
  }

  set(path, value) {
    return this.edit([{ path, value: value === "" ? null : value }]);
  }

  /** The body of a request about the job, once every change so far has been answered. */
  async settled() {
    await this.#queue;
    return this.body();
  }

  body() {
    return { text: this.state?.text ?? "", ...this.trial };
  }

  get(...path) {
    const child = (node, key) => (node && Object.hasOwn(node, key) ? node[key] : undefined);
    return path.reduce(child, this.state.tree);
  }

  /** A labelled input for one key. Digits become a number in the file when `numeric`. */
  input(path, label, { help, numeric, ...attributes } = {}) {
    const typed = (text) => (numeric && text !== "" && Number.isFinite(+text) ? +text : text);
    const value = this.get(...path);
    const shown = typeof value === "object" ? JSON.stringify(value) : value;
    return field(
      label,
      input(shown, (text) => this.set(path, typed(text)), attributes),
      help,
    );
  }

  /** A labelled list for one key, whose choice `""` leaves the key out. */
  select(path, label, choices, help) {
    const typed = (text) => ({ true: true, false: false })[text] ?? text;
    const change = (text) => this.set(path, typed(text));
    return field(label, select(String(this.get(...path) ?? ""), choices, change), help);
  }

  /** Asks once for each address, unless that fails. */
  fetch(path) {
    if (!this.#fetched.has(path)) {
      const answer = get(path);
      answer.catch(() => this.#fetched.delete(path));
      this.#fetched.set(path, answer);
    }
    return this.#fetched.get(path);
  }

  get store() {
    return this.get("destination", "datasource") ?? "local";
  }

  /** Recent records of the topic and the columns inferred from them, or null. */
  async sample() {
    const { datasource, topic, format } = this.get("source") ?? {};
    if (!datasource || !topic) return null;
    const sample = await this.fetch(
      url`sources/${datasource}/topics/${topic}` + (format ? url`?format=${format}` : ""),
    );
    const times = sample.records.map((record) => record.timestamp).filter((time) => time !== null);
    this.trial.holding = times.length > 0 ? Math.max(...times) : null;
    return sample;
  }

  /** The destination table's columns, or null when the job will create it. */
  async table() {
    const name = this.get("destination", "table");
    return name ? this.fetch(url`sources/${this.store}/tables/${name}`) : null;
  }
}
