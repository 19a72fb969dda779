// Headings, cards, tables and blocks of text.

import { h } from "../dom.js";
import { count } from "../format.js";

export function pageHead(title, detail, ...actions) {
  return h(
    "header.page-head",
    h("div", h("h1.row", title), h("p.muted", detail)),
    h(".row", actions),
  );
}

/** `heading` is a title, or a title followed by what stands at the right. */
export function card(heading, ...content) {
  const [title, ...tools] = [heading].flat();
  return h("section.card", h("header", h("h2", title), h(".row.push", tools)), content);
}

/** Each column is `[heading, (row) => content, class]`. */
export function table(columns, rows, { short } = {}) {
  const heading = ([title, , kind]) => h("th", { scope: "col", class: kind }, title);
  const line = (row) =>
    h(
      "tr",
      columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row))),
    );
  const body = h("table", h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line)));
  return h(".scroll", { class: short && "short" }, body);
}

/** Each figure is `[label, value, tone]`. */
export function figures(...items) {
  const figure = ([label, value, tone]) =>
    h("div", { class: tone }, h("dt", label), h("dd", value));
  return h("dl.card.figures", items.map(figure));
}

/** Pairs with no value are left out. */
export function facts(...pairs) {
  const given = pairs.filter(([, value]) => value);
  return h(
    "dl.facts.padded",
    given.map(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

export const none = () => h("span.muted", "–");

/** A count that stands out only when it is not zero. */
export function tally(number, tone) {
  return h("span", { class: number ? `toned ${tone}` : "muted" }, count(number));
}

export function textBlock(text, classOf = () => null) {
  const lines = text.trimEnd().split(/\r?\n/);
  return h(
    "pre.text",
    lines.map((line) => h("span", { class: classOf(line) }, line)),
  );
}

export function difference(unified) {
  const body = unified.replace(/^--- .*\n\+\+\+ .*\n/, "");
  return textBlock(body, (line) => ({ "+": "good", "-": "bad", "@": "muted" })[line[0]]);
}
