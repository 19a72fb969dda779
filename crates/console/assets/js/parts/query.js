// A SQL editor with its results.

import { post, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { count, duration } from "../format.js";
import { t } from "../i18n.js";
import { button } from "./controls.js";
import { card, table } from "./layout.js";
import { empty, failure, loading } from "./states.js";

const NUMERIC = /^((tiny|small|big)?int$|float|double|decimal)/;

/** A query's columns come with Arrow's type names; jobs and tables use these. */
const TYPE_NAMES = [
  [/^Dictionary\(\w+, (.*)\)$/, "$1"],
  [/^(Large)?Utf8.*/, "string"],
  [/^U?Int64$/, "bigint"],
  [/^U?Int\d+$/, "int"],
  [/^Float64$/, "double"],
  [/^Decimal\d+\((\d+), (\d+)\)$/, "decimal($1,$2)"],
  [/^(Large)?List.*/, "array"],
  [/^([A-Z][a-z]+).*/, (_, word) => word.toLowerCase()],
];

function named({ name, type }) {
  return { name, type: TYPE_NAMES.reduce((text, rule) => text.replace(...rule), type) };
}

/** Both Delta Lake's engine and MaxCompute take backticks. */
export function quoteName(name) {
  return /^[a-z_][a-z0-9_]*$/.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;
}

/** `columns` have a name and a type; each row is a list of strings and nulls. */
export function grid(columns, rows) {
  const column = ({ name, type }, index) => [
    [name, h("span.type", type)],
    (row) =>
      row[index] === null ? h("span.null", "NULL") : h("span", { title: row[index] }, row[index]),
    NUMERIC.test(type) ? "value number" : "value",
  ];
  return table(columns.map(column), rows, { short: true });
}

async function download(body) {
  const file = await (await request("POST", "sql/csv", body)).blob();
  const href = URL.createObjectURL(file);
  h("a", { href, download: "query.csv" }).click();
  URL.revokeObjectURL(href);
}

/** `datasource()` names where queries go. `element.ask(query)` fills the editor and runs it. */
export function queryPanel(text, datasource, { rows = 6, oninput } = {}) {
  const results = h(".stack");
  const onkeydown = (event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && run.click();
  const attributes = {
    value: text,
    rows,
    spellcheck: false,
    "aria-label": t("Query"),
    onkeydown,
    oninput,
  };
  const editor = h("textarea.mono", {
    placeholder: "SELECT * FROM orders LIMIT 20",
    ...attributes,
  });
  let latest;

  async function execute() {
    const body = (latest = { query: editor.value, datasource: datasource() });
    const began = performance.now();
    redraw(results, h(".card", loading(t("Running the query…"))));
    const shown = await post("sql", body).then(
      (page) => result(page, body, (performance.now() - began) / 1000),
      (error) => failure(error.message),
    );
    if (body === latest) redraw(results, shown);
  }

  const run = button(t("Run query"), execute, { kind: "primary", icon: "play" });
  const footer = h(
    "footer.row",
    run,
    h("span.muted.small", t("Ctrl+Enter runs it. Queries can only read.")),
  );
  const ask = (query) => {
    editor.value = query;
    return execute();
  };
  return Object.assign(h(".stack", h(".card", editor, footer), results), { ask });
}

function result(page, body, seconds) {
  const values = { rows: count(page.rows.length), time: duration(seconds) };
  const size = page.truncated
    ? t("The first {rows} rows; the CSV has them all", values)
    : t("{rows} rows in {time}", values);
  const save = button(t("Download CSV"), () => download(body), { icon: "download" });
  return card(
    [t("Result"), h("span.muted.small", size), save],
    page.rows.length > 0
      ? grid(page.columns.map(named), page.rows)
      : empty("search", t("No rows"), t("Check the partition and the conditions.")),
  );
}
