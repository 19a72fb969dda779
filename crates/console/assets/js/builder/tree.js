// A record as a tree whose every node can be picked as a source field.

import { h } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../parts/icons.js";

const DEEPEST = 12;
const MOST_KEYS = 300;
const MOST_ELEMENTS = 3;

/** A number as it was written: a JavaScript number would change the digits of a large one. */
class Digits {
  constructor(text) {
    this.text = text;
  }
}

function parse(text) {
  const keepDigits = (_, value, context) =>
    typeof value === "number" ? new Digits(context?.source ?? String(value)) : value;
  try {
    return JSON.parse(text, keepDigits);
  } catch {
    return undefined;
  }
}

/** The path of `key` below `parent`, as a job spells it. */
function below(parent, key) {
  if (typeof key === "number") return `${parent}[${key}]`;
  if (/^(?!__)[\p{L}\p{N}_@-]+$/u.test(key)) return parent ? `${parent}.${key}` : key;
  // A dollar sign would start a parameter.
  return `${parent}[${JSON.stringify(key).replaceAll("$", "\\u0024")}]`;
}

function childrenOf(value) {
  if (Array.isArray(value)) return [...value.slice(0, MOST_ELEMENTS).entries()];
  const isObject = value !== null && typeof value === "object" && !(value instanceof Digits);
  return isObject ? Object.entries(value).slice(0, MOST_KEYS) : [];
}

function glimpse(value) {
  if (value instanceof Digits) return h("span.toned.busy", value.text);
  if (Array.isArray(value)) return h("span.muted", `[${value.length}]`);
  if (typeof value === "string") return h("span.muted", JSON.stringify(value.slice(0, 200)));
  return h("span.muted", value !== null && typeof value === "object" ? "{…}" : String(value));
}

/**
 * The path `exploded` stands for one element of its array. `isMapped(path)` marks a node, and
 * `pick(path)` is called when one is clicked.
 */
export function recordTree(record, exploded, isMapped, pick) {
  function node(label, path, whole, depth) {
    const value = path === exploded && Array.isArray(whole) ? whole[0] : whole;
    const mapped = isMapped(path);
    const attributes = {
      class: mapped && "mapped",
      title: path,
      "aria-label": t("Map {path}", { path }),
      onclick: () => pick(path),
    };
    const self = h(
      "button",
      attributes,
      h("span", label),
      glimpse(value),
      icon(mapped ? "check" : "plus"),
    );
    return h("li", self, depth < DEEPEST && branch(path, value, depth + 1));
  }

  function branch(path, value, depth) {
    const child = ([key, inner]) =>
      node(typeof key === "number" ? `[${key}]` : key, below(path, key), inner, depth);
    const children = childrenOf(value);
    return children.length > 0 && h("ul", children.map(child));
  }

  const digits = (number) => (number === null ? null : new Digits(String(number)));
  const builtIn = Object.entries({
    __key__: record.key,
    __value__: record.value,
    __partition__: digits(record.partition),
    __offset__: digits(record.offset),
    __timestamp__: digits(record.timestamp),
    __headers__: record.headers,
  });
  const fields = branch("", parse(record.value), 0);
  return h(
    ".tree",
    fields,
    fields && h("hr"),
    h(
      "ul",
      builtIn.map(([name, value]) => node(name, name, value, DEEPEST)),
    ),
  );
}
