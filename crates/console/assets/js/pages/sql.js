// The SQL page: a data source's tables beside an editor.

import { get, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { card, pageHead } from "../parts/layout.js";
import { queryPanel, quoteName } from "../parts/query.js";
import { empty, loaded } from "../parts/states.js";

const REMEMBERED = "kakehi.query";

/** A query in the address is shown but not run: on MaxCompute a link could cost money. */
export function sqlPage(address) {
  let datasource = address.get("datasource") ?? "local";
  const text = address.get("query") ?? sessionStorage.getItem(REMEMBERED) ?? "";
  const oninput = (event) => sessionStorage.setItem(REMEMBERED, event.target.value);
  const panel = queryPanel(text, () => datasource, { oninput });
  const tables = h("div");
  const listTables = () => redraw(tables, tableList(datasource, panel));

  const chooser = loaded(
    () => get("home"),
    ({ sources }) => {
      const names = sources
        .filter((source) => source.kind !== "kafka")
        .map((source) => source.name);
      const choose = (name) => {
        datasource = name;
        listTables();
      };
      return select(datasource, names, choose, { "aria-label": t("Data source") });
    },
  );
  listTables();
  return h(
    ".stack",
    pageHead(t("SQL"), t("Pick a table to see its first rows, or write a query."), chooser),
    h(".split", card(t("Tables"), tables), panel),
  );
}

function tableList(datasource, panel) {
  const schema = h("div");
  const list = h(".picks");
  const entry = (name) => {
    const onclick = () => {
      for (const other of list.querySelectorAll(".pick")) other.ariaPressed = other === pick;
      pick.after(
        redraw(
          schema,
          loaded(() => get(url`sources/${datasource}/tables/${name}`), columnList),
        ),
      );
      panel.ask(`SELECT * FROM ${quoteName(name)} LIMIT 20`);
    };
    const pick = h("button.pick", { onclick }, h("span.row", icon("table"), name));
    return pick;
  };
  return loaded(
    () => get(url`sources/${datasource}/tables`),
    (names) =>
      names.length > 0
        ? redraw(list, names.map(entry))
        : empty("table", t("No tables"), t("A job's first run creates its table.")),
  );
}

function columnList(schema) {
  const columns = schema ? [...schema.columns, ...schema.partition_columns] : [];
  return h(
    ".schema",
    columns.map((column) => h("div", column.name, h("span.type", column.column_type))),
  );
}
