// Step 2: the table, found or to be created, and its partition.

import { url } from "../api.js";
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { field, select } from "../parts/controls.js";
import { card, table } from "../parts/layout.js";
import { empty, loaded, pill } from "../parts/states.js";

const MODES = [
  ["", t("Rebuild: a rerun replaces the window's rows")],
  ["append", t("Append: only add what is new")],
  ["overwrite", t("Overwrite: replace the whole partition")],
];

export function destinationStep(draft, reopen) {
  const stores = draft.sources.filter((source) => source.kind !== "kafka");
  const chooseStore = (name) => draft.set(["destination", "datasource"], name).then(reopen);
  const labelled = stores.map(({ name, kind }) => [
    name,
    `${name} (${kind === "delta" ? "Delta Lake" : "MaxCompute"})`,
  ]);
  const form = h(
    ".fields.two.padded",
    field(t("Data source"), select(draft.store, labelled, chooseStore)),
    draft.input(["destination", "table"], t("Table"), {
      suggestions: draft.fetch(url`sources/${draft.store}/tables`),
      help: t("Pick a table, or type a new name to create one."),
    }),
    draft.input(["destination", "partition"], t("Partition"), {
      class: "mono",
      suggestions: ["pt=${partition}", "ds=${startDate}", "ds=${startDate},hh=${startHour}"],
      help: t(
        "The schedule fills ${partition} with each window's start. Leave it blank for no partitions.",
      ),
    }),
    draft.select(["destination", "mode"], t("Write mode"), MODES),
    draft.select(["destination", "add_columns"], t("Mapped columns that the table lacks"), [
      ["", t("Refuse the job")],
      ["true", t("Add them to the table")],
    ]),
  );

  const columns = h("div");
  let shown;
  function update() {
    const name = draft.get("destination", "table") ?? "";
    if (name === shown) return;
    shown = name;
    redraw(
      columns,
      loaded(
        () => draft.table(),
        (schema) => describe(name, schema),
      ),
    );
  }
  update();
  return [
    h(".stack", card(t("Where the rows go"), form), card(t("Columns of the table"), columns)),
    update,
  ];
}

function describe(name, schema) {
  if (!name) return empty("table", t("Name a table"), t("Its columns appear here."));
  if (!schema) {
    return empty(
      "plus",
      t("{name} will be created", { name }),
      t("Its columns are those that you map in the next step."),
    );
  }
  const role = (column) =>
    schema.partition_columns.includes(column)
      ? pill("busy", t("Partition"))
      : !column.nullable && "NOT NULL";
  const columns = [
    [t("Column"), (column) => column.name, "mono"],
    [t("Type"), (column) => column.column_type, "mono muted"],
    [t("Role"), role],
  ];
  return table(columns, [...schema.columns, ...schema.partition_columns], { short: true });
}
