// Step 6: the cycle with its next windows, and publishing.

import { post, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { minute, span } from "../format.js";
import { t } from "../i18n.js";
import { button, confirmed, field, input, segments } from "../parts/controls.js";
import { card, difference, none, table } from "../parts/layout.js";
import { empty, failure, loaded, notice, toast } from "../parts/states.js";
import { parameterNames } from "./trial.js";

const CYCLES = [
  ["1m", t("Every minute")],
  ["5m", t("Every 5 minutes")],
  ["15m", t("Every 15 minutes")],
  ["30m", t("Every 30 minutes")],
  ["1h", t("Every hour")],
  ["2h", t("Every 2 hours")],
  ["6h", t("Every 6 hours")],
  ["1d", t("Every day")],
  ["1w", t("Every week")],
  ["1mo", t("Every month")],
];

/** What `every` gives by itself, and what an hourly cron pattern needs in its place. */
const HOURLY = {
  startTime: "$[yyyymmddhh24-1/24]0000",
  endTime: "$[yyyymmddhh24]0000",
  partition: "$[yyyymmddhh24-1/24]",
  startDate: "$[yyyymmdd-1/24]",
  startHour: "$[hh24-1/24]",
};

export function publishStep(draft, reopen) {
  const windows = h("div");
  const check = h("div");
  const note = input("", () => {}, { placeholder: t("What changed, and why") });

  function update() {
    const { next, timezone, problem } = draft.state;
    const columns = [
      [t("Runs at"), (cycle) => minute(cycle.at, timezone), "time"],
      [t("Window"), (cycle) => (cycle.window ? span(cycle.window, timezone) : none()), "time"],
      [t("Partition"), (cycle) => cycle.partition, "mono"],
    ];
    const nothing = empty(
      "search",
      t("No windows"),
      t("They appear when the cycle and its parameters are set."),
    );
    redraw(windows, next.length > 0 ? table(columns, next) : nothing);
    const rehearse = () => post("draft/publish", { text: draft.state.text, dry_run: true });
    const waiting = t("Checking the topic and the table…");
    redraw(
      check,
      problem
        ? h("p.padded.muted", t("Mend the error below first."))
        : loaded(rehearse, rehearsal, { waiting }),
    );
  }

  async function publish() {
    const { text } = await draft.settled();
    const rehearsed = await post("draft/publish", { text, dry_run: true });
    if (rehearsed.job !== draft.editing && rehearsed.difference) {
      const consequence = t("A job of this name is published. This text becomes its next version.");
      if (!(await confirmed(t("Replace {job}?", rehearsed), consequence, t("Publish")))) return;
    }
    const published = await post("draft/publish", { text, note: note.value });
    sessionStorage.removeItem(draft.storageKey);
    toast("good", t("{job} is published as version {version}.", published));
    location.hash = url`#/jobs/${published.job}`;
  }

  update();
  const submit = button(
    t("Publish"),
    () => publish().catch((error) => redraw(check, failure(error.message))),
    { kind: "primary" },
  );
  const footer = h("footer.row.publish", field(t("Note"), note), submit);
  return [
    h(
      ".stack",
      h(".halves", cycleCard(draft, reopen), card(t("Next windows"), windows)),
      card(t("Review"), check, footer),
    ),
    update,
  ];
}

function cycleCard(draft, reopen) {
  const isCron = draft.get("schedule", "cron") !== undefined;
  const names = parameterNames(draft.state.text);
  const switchTo = (kind) => {
    if ((kind === "cron") === isCron) return;
    const schedule = isCron
      ? { cron: null, every: "1h", delay: "5m" }
      : { every: null, delay: null, cron: "00 05 * * * ?" };
    const supplied = names.filter((name) => Object.hasOwn(HOURLY, name));
    const edits = [
      ...Object.entries(schedule).map(([key, value]) => ({ path: ["schedule", key], value })),
      ...supplied.map((name) => ({
        path: ["parameters", name],
        value: isCron ? null : HOURLY[name],
      })),
    ];
    draft.edit(edits).then(reopen);
  };
  const open = names.filter((name) => isCron || !Object.hasOwn(HOURLY, name));
  const cycle = isCron
    ? draft.input(["schedule", "cron"], t("Cron pattern"), {
        class: "mono",
        help: t("Five fields, or six with seconds first."),
      })
    : [
        draft.select(["schedule", "every"], t("Cycle"), CYCLES),
        draft.input(["schedule", "delay"], t("Delay"), {
          placeholder: "0s",
          help: t("After a window ends, such as 30s or 15m."),
        }),
      ];
  const form = h(
    ".fields.two.padded",
    cycle,
    open.map((name) => draft.input(["parameters", name], name, { class: "mono" })),
    draft.input(["schedule", "retries"], t("Retries"), { numeric: true, placeholder: "3" }),
    draft.input(["schedule", "timeout"], t("Timeout"), { placeholder: t("No limit") }),
  );
  const kinds = segments(
    isCron ? "cron" : "every",
    [
      ["every", t("Interval")],
      ["cron", "Cron"],
    ],
    switchTo,
  );
  return card([t("Schedule"), kinds], form);
}

function rehearsal(publication) {
  const verdict = publication.changed
    ? t("The topic and the table fit. This will be version {version} of {job}.", publication)
    : t("This is the same as version {version}.", publication);
  return h(
    "div",
    h(
      ".stack.padded",
      notice(publication.changed ? "good" : "idle", verdict),
      publication.warnings.map((text) => notice("warn", text)),
    ),
    publication.changed && publication.difference && difference(publication.difference),
  );
}
