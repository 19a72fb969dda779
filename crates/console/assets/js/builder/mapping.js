// Step 3: which field fills which column.

import { post } from "../api.js";
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { button, input } from "../parts/controls.js";
import { card, table } from "../parts/layout.js";
import { grid } from "../parts/query.js";
import { empty, failure, loaded, notice } from "../parts/states.js";
import { Columns } from "./columns.js";
import { recordTree } from "./tree.js";

const TYPES = [
  "string",
  "bigint",
  "int",
  "double",
  "decimal(38,9)",
  "boolean",
  "timestamp",
  "date",
  "json",
  "binary",
];

const signature = (rows) =>
  JSON.stringify(rows.map(({ name, from, type }) => [name, from ?? "", type ?? ""]));

export function mappingStep(draft) {
  let update = () => {};
  const load = () => Promise.all([draft.sample().catch(() => null), draft.table()]);
  const render = ([sample, schema]) => {
    const page = h(".stack");
    update = mapper(draft, sample ?? { records: [], columns: [] }, schema, page);
    update();
    return page;
  };
  return [loaded(load, render, { waiting: t("Reading the topic…") }), () => update()];
}

/** Fills `page`, and returns the function that brings it up to date. */
function mapper(draft, sample, schema, page) {
  const columns = new Columns(draft, sample.columns, schema);
  const [left, list, preview] = [h("div"), h("div"), h(".stack")];
  let shown = 0;
  /** The column whose source field has the focus, and which the next click in the tree fills. */
  let target = null;
  let layout;

  function drawTree() {
    const turn = (label, icon, by) => {
      const go = () => {
        shown += by;
        drawTree();
      };
      return button(label, go, {
        icon,
        kind: "quiet",
        bare: true,
        disabled: !sample.records[shown + by],
      });
    };
    const pick = (path) => {
      const into = target;
      target = null;
      draft.edit(() => columns.pick(path, into));
    };
    const mapped = new Set(columns.rows().map((row) => row.from));
    const record = sample.records[shown];
    const position = record && h("span.muted.small", `${shown + 1} / ${sample.records.length}`);
    const content = record
      ? recordTree(record, draft.get("source", "explode"), (path) => mapped.has(path), pick)
      : empty(
          "search",
          t("No record to show"),
          t("Choose a topic that has records, or type the fields by hand."),
        );
    redraw(
      left,
      card(
        [
          t("Sample record"),
          turn(t("Previous record"), "left", -1),
          position,
          turn(t("Next record"), "right", 1),
        ],
        content,
      ),
    );
  }

  /** Inputs are made anew only when the rows differ from what they show, so typing is not lost. */
  function drawRows() {
    const rows = columns.rows();
    const wanted = signature(rows);
    if (wanted === layout) return;
    layout = wanted;
    const advice = t("Click fields in the record, or take them all with Same name.");
    redraw(
      list,
      rows.length > 0 ? rowTable(rows) : empty("table", t("No column is mapped"), advice),
    );
  }

  function rowTable(rows) {
    const typed = (row, key, edit) => (value) => {
      const name = row.name;
      row[key] = value;
      layout = signature(rows);
      draft.edit(() => [edit(name, value)]);
    };
    const aim = (row) => (event) => {
      target = row.fixed || !row.from ? row.name : null;
      list.querySelector(".target")?.classList.remove("target");
      event.target.closest("tr").classList.toggle("target", target !== null);
    };
    const source = (row) => {
      const edit = (name, from) =>
        from || !row.fixed ? columns.change(name, { from }) : columns.remove(name);
      const label = t("Source field of {name}", row);
      return input(row.from, typed(row, "from", edit), {
        class: "mono",
        placeholder: "NULL",
        "aria-label": label,
        onfocus: aim(row),
      });
    };
    const name = (row) => {
      const rename = typed(row, "name", (old, rename) => ({ path: ["columns", old], rename }));
      return row.fixed
        ? h("code", row.name)
        : input(row.name, rename, { class: "mono", "aria-label": t("Name of {name}", row) });
    };
    const type = (row) => {
      const retype = typed(row, "type", (name, type) => columns.change(name, { type }));
      if (row.fixed) return h("code.muted", row.type);
      const box = input(row.type, retype, {
        class: "mono",
        placeholder: "string",
        suggestions: TYPES,
        "aria-label": t("Type of {name}", row),
      });
      return [box, box.choices];
    };
    const remove = (row) =>
      button(t("Unmap {name}", row), () => draft.edit(() => [columns.remove(row.name)]), {
        icon: "close",
        kind: "quiet",
        bare: true,
        disabled: row.fixed && !row.from,
      });
    return table(
      [
        [t("Source field"), source],
        [t("Column"), name],
        [t("Type"), type],
        [h("span.unseen", t("Remove")), remove],
      ],
      rows,
    );
  }

  const tool = (label, edits, options) => button(label, () => draft.edit(edits), options);
  const tools = [
    tool(t("Same name"), () => columns.bySameName()),
    tool(t("Same row"), () => columns.bySameRow()),
    tool(t("Clear"), () => columns.clear()),
  ];
  const showPreview = async () => {
    const answer = post("draft/preview", await draft.settled());
    redraw(preview, await answer.then(previewOf, (error) => failure(error.message)));
  };
  const footer = h(
    "footer.row",
    tool(t("Add a column"), () => [columns.change(columns.freeName("column"), { from: "" })], {
      icon: "plus",
      kind: "quiet",
    }),
    button(t("Preview rows"), showPreview, { icon: "table", kind: "push" }),
  );
  page.append(h(".mapping", left, card([t("Columns"), ...tools], list, footer)), preview);
  return () => {
    drawTree();
    drawRows();
  };
}

function previewOf({ columns, rows, dirty }) {
  const reason = (record) =>
    h(
      "div",
      `${record.partition}:${record.offset} `,
      record.column && h("code", `${record.column} `),
      record.message,
    );
  return [
    dirty.length > 0 &&
      notice("warn", h("strong", t("These records would be dirty")), dirty.slice(0, 5).map(reason)),
    card(
      t("Preview"),
      rows.length > 0
        ? grid(
            columns.map(({ name, column_type: type }) => ({ name, type })),
            rows,
          )
        : empty("search", t("No rows"), t("The newest records are all dirty or filtered out.")),
    ),
  ];
}
