// The grid of a job's windows. A run of them is selected by dragging, or with Shift.

import { h } from "../dom.js";
import { count, span, time } from "../format.js";
import { t } from "../i18n.js";

/** For each state: the class of its cell, the tone of its pill, and its name. */
export const STATES = {
  loaded: ["loaded", "good", t("Loaded")],
  empty: ["empty-window", "idle", t("Empty")],
  incomplete: ["incomplete", "warn", t("Incomplete")],
  hole: ["hole", "warn", t("Missing")],
  failed: ["failed", "bad", t("Failed")],
  running: ["running", "busy", t("Running")],
  queued: ["queued", "idle", t("Queued")],
  unloaded: ["unloaded", "idle", t("Not loaded")],
  future: ["future", "idle", t("Not due")],
};

/** Where in `2027-01-02 09:05:00` a row's label ends, and where a column's label is. */
const LABELS = { hour: [16, 13, 16], day: [10, 11, 16], month: [7, 8, 10], year: [4, 5, 7] };

export function legend() {
  const item = (kind, label) => h("span", h("span.cell", { class: kind }), label);
  const states = Object.values(STATES).map(([kind, , label]) => item(kind, label));
  return h(".legend", states, item("loaded has-dirty", t("Has dirty records")));
}

/**
 * `selection` is `{ anchor, head }`, two scheduled times, and outlives the grid, which is drawn
 * anew whenever a window changes.
 */
export function calendar({ unit, rows }, zone, selection, onselect) {
  const [rowEnd, ...columnLabel] = LABELS[unit];
  const widest = rows.reduce((a, b) => (b.windows.length > a.windows.length ? b : a)).windows;
  const all = rows.flatMap((row) => row.windows);
  const cells = all.map(cell);
  const cellOf = new Map(all.map((window, index) => [window, cells[index]]));

  function cell(window, index) {
    const [kind, , state] = STATES[window.state];
    const rowCount = window.rows > 0 && t("{rows} rows", { rows: count(window.rows) });
    const label = [span(window.window, zone), state, rowCount].filter(Boolean).join(" · ");
    return h("button.cell", {
      class: window.dirty > 0 ? `${kind} has-dirty` : kind,
      title: label,
      "aria-label": label,
      onpointerdown: (event) => choose(index, event.shiftKey),
      onpointerenter: (event) => event.buttons === 1 && selection.anchor && choose(index, true),
      onclick: (event) => event.detail === 0 && choose(index, event.shiftKey),
      onkeydown: (event) => move(event, index),
    });
  }

  function move(event, index) {
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -widest.length,
      ArrowDown: widest.length,
    };
    if (!steps[event.key]) return;
    event.preventDefault();
    const next = index + steps[event.key];
    if (!cells[next]) return;
    choose(next, event.shiftKey);
    cells[next].focus();
  }

  function choose(index, extend) {
    selection.head = all[index].at;
    if (!extend || !selection.anchor) selection.anchor = selection.head;
    mark();
  }

  function mark() {
    const ends = [selection.anchor, selection.head];
    const isChosen = ({ at }) => at >= Math.min(...ends) && at <= Math.max(...ends);
    const newest = all.findLast((window) => window.state !== "future") ?? all[0];
    const stop = all.find((window) => window.at === selection.head) ?? newest;
    for (const [window, element] of cellOf) {
      element.ariaPressed = isChosen(window);
      element.tabIndex = window === stop ? 0 : -1;
    }
    onselect(all.filter(isChosen));
  }

  const labelEvery = Math.ceil(widest.length / 12);
  const tick = ({ window }, index) =>
    h("span", index % labelEvery === 0 && time(window.start, zone).slice(...columnLabel));
  const line = ({ start, windows }) => {
    const fillers = widest.slice(windows.length).map(() => h("span.cell.filler"));
    return [
      h("span", time(start, zone).slice(0, rowEnd)),
      h(
        "div",
        windows.map((window) => cellOf.get(window)),
        fillers,
      ),
    ];
  };
  mark();
  const attributes = {
    class: widest.length > 31 && "dense",
    role: "group",
    "aria-label": t("Windows"),
  };
  return h(
    ".scroll",
    h(".calendar", attributes, h("span"), h(".ruler", widest.map(tick)), rows.map(line)),
  );
}
