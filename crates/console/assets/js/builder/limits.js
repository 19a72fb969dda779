// Step 4: what becomes of dirty records, and how hard a run may work.

import { h } from "../dom.js";
import { t } from "../i18n.js";
import { field, select } from "../parts/controls.js";
import { card } from "../parts/layout.js";

/** For each policy: its name, and the keys of `[dirty]` that choosing it writes. */
const POLICIES = {
  none: [t("Fail on the first one"), {}],
  count: [t("Allow up to a number"), { max_records: 100 }],
  fraction: [t("Allow up to a fraction"), { max_fraction: 0.01 }],
  unlimited: [t("Allow any number"), { max_records: "unlimited" }],
};

function policyOf({ max_records: records, max_fraction: fraction } = {}) {
  if (fraction !== undefined) return "fraction";
  if (records === "unlimited") return "unlimited";
  return records ? "count" : "none";
}

export function limitsStep(draft, reopen) {
  const policy = policyOf(draft.get("dirty"));
  const choose = (name) => {
    const edit = (key) => ({ path: ["dirty", key], value: POLICIES[name][1][key] ?? null });
    return draft.edit(["max_records", "max_fraction"].map(edit)).then(reopen);
  };
  const number = (path, label, placeholder, help) =>
    draft.input(path, label, { numeric: true, inputmode: "decimal", placeholder, help });
  const choices = Object.entries(POLICIES).map(([name, [label]]) => [name, label]);

  const dirty = h(
    ".fields.padded",
    field(
      t("Dirty record policy"),
      select(policy, choices, choose),
      t("Above the limit a run fails and changes nothing."),
    ),
    policy === "count" && number(["dirty", "max_records"], t("Records in a run")),
    policy === "fraction" &&
      number(["dirty", "max_fraction"], t("Fraction of a run"), "", t("0.01 is one in a hundred.")),
    draft.select(
      ["dirty", "keep"],
      t("What to keep"),
      [
        ["", t("The whole record")],
        ["position", t("Only its position and reason")],
      ],
      t("Kept records can be replayed after the job is mended."),
    ),
  );
  const speed = h(
    ".fields.padded",
    number(["speed", "concurrency"], t("Concurrency"), t("One for each core")),
    number(["speed", "max_mb_per_second"], t("Megabytes a second"), t("No limit")),
    number(["speed", "memory_mb"], t("Memory in megabytes"), t("Default")),
  );
  return [
    h(".stack", card(t("Records that do not fit the columns"), dirty), card(t("Speed"), speed)),
  ];
}
