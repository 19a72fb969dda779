// The calendar, what can be done with the windows that are selected in it, and the charts.

import { get, post, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { count, span } from "../format.js";
import { t } from "../i18n.js";
import { button, confirmed } from "../parts/controls.js";
import { runLink } from "../parts/runs.js";
import { empty, failure, loaded, notice, pill, toast } from "../parts/states.js";
import { STATES, calendar, legend } from "./calendar.js";
import { charts } from "./charts.js";

const isLoaded = ({ state }) => ["loaded", "empty", "incomplete"].includes(state);
const isActive = ({ state }) => state === "running" || state === "queued";

export function windowsTab(job) {
  const selection = {};
  const bar = h(".row.selection");
  const verdicts = h(".stack");
  let until = "";

  const load = () =>
    Promise.all([
      get(url`jobs/${job.name}/calendar` + until),
      get(url`runs?job=${job.name}&status=succeeded&limit=100`),
    ]);
  const turn = (label, icon, time) => {
    const go = () => {
      until = url`?time=${time}`;
      return tab.refresh();
    };
    return button(label, go, { icon, kind: "quiet", bare: true, disabled: time === null });
  };
  const describe = (windows) =>
    redraw(
      bar,
      selected(job, windows, verdicts, () => tab.refresh()),
    );

  function render([view, runs]) {
    const windows = view.rows.flatMap((row) => row.windows);
    if (windows.length === 0) {
      const advice = t(
        "This job is not bounded by times, or has no cycle in this period. The Runs tab shows what it loaded.",
      );
      return h(".card", empty("table", t("No windows"), advice));
    }
    markHoles(windows, job.published_at);
    const pager = h(
      ".row.push",
      turn(t("Earlier"), "left", view.earlier),
      turn(t("Later"), "right", view.later),
    );
    const grid = calendar(view, job.timezone, selection, describe);
    return [
      h("section.card", h("header", legend(), pager), grid, h("footer", bar)),
      verdicts,
      charts(windows, runs, job.timezone),
    ];
  }

  const tab = loaded(load, render, { every: 3000 });
  return tab;
}

/** A window that is not loaded is a hole once the job has begun; before that it is only history. */
function markHoles(windows, publishedAt) {
  let hasBegun = false;
  for (const window of windows) {
    hasBegun ||= window.state !== "unloaded" || window.at > publishedAt;
    if (hasBegun && window.state === "unloaded") window.state = "hole";
  }
}

function selected(job, windows, verdicts, refresh) {
  if (windows.length === 0) {
    return h(
      "span.muted",
      t("Select a window to rerun or verify it. Drag, or hold Shift, to backfill several."),
    );
  }
  const [first, last] = [windows[0], windows.at(-1)];
  const extent = { start: first.window.start, end: last.window.end };
  const isOne = windows.length === 1;
  const sum = (key) => count(windows.reduce((total, window) => total + window[key], 0));

  const start = (verb, body) => async () => {
    const again = windows.filter(isLoaded).length;
    const consequence = t(
      "{count} of these windows are loaded, and will be read from Kafka again.",
      { count: again },
    );
    if (
      !isOne &&
      again > 0 &&
      !(await confirmed(span(extent, job.timezone), consequence, t("Backfill")))
    )
      return;
    const id = await post(url`jobs/${job.name}/${verb}`, body);
    toast("good", t("The run is queued:"), " ", runLink(id));
    await refresh();
  };
  const stop = async () => {
    const runs = new Set(windows.filter(isActive).map((window) => window.run));
    await Promise.all([...runs].map((id) => post(url`runs/${id}/stop`)));
    await refresh();
  };
  const verify = () => verifyAll(job, windows.filter(isLoaded), verdicts);

  const [, tone, state] = STATES[first.state];
  return [
    h("strong.time", span(extent, job.timezone)),
    isOne
      ? pill(tone, state)
      : pill("idle", t("{count} windows", { count: count(windows.length) })),
    isOne && h("code.muted", first.partition),
    windows.some(isLoaded) &&
      h(
        "span.muted",
        t("{rows} rows, {dirty} dirty, {late} late", {
          rows: sum("rows"),
          dirty: sum("dirty"),
          late: sum("late"),
        }),
      ),
    isOne && first.run !== null && runLink(first.run, t("Run #{id}", { id: first.run })),
    h(
      ".row.push",
      windows.some(isActive) && button(t("Stop"), stop, { kind: "danger", icon: "stop" }),
      windows.some(isLoaded) && button(t("Verify"), verify, { icon: "check" }),
      isOne
        ? button(isLoaded(first) ? t("Rerun") : t("Load"), start("run", { at: first.at }), {
            kind: "primary",
            icon: "play",
            disabled: isActive(first),
          })
        : button(t("Backfill"), start("backfill", extent), { kind: "primary", icon: "play" }),
    ),
    isOne && first.problem && h("p.problem.toned", { class: tone }, first.problem.split("\n")[0]),
  ];
}

/** One after another, so that leaving the page ends it. */
async function verifyAll(job, windows, shown) {
  const faults = [];
  let agreed = 0;
  redraw(shown, notice("busy", t("Recounting in Kafka…")));
  for (const { at, window } of windows) {
    if (!shown.isConnected) return;
    const problem = await post(url`jobs/${job.name}/verify`, { at }).then(
      disagreement,
      (error) => error.message,
    );
    if (problem) faults.push(failure(`${span(window, job.timezone)}: ${problem}`));
    else agreed += 1;
    const text = t("Kafka and the table agree on {agreed} of {count} windows.", {
      agreed,
      count: windows.length,
    });
    redraw(shown, notice(agreed === windows.length ? "good" : "idle", text), faults);
  }
}

function disagreement({ status, rows, expected_rows: expected, missing, repeated, extra }) {
  const values = {
    rows,
    expected,
    missing: missing.count,
    repeated: repeated.count,
    extra: extra.count,
  };
  const text = t(
    "The table has {rows} rows where Kafka gives {expected}: {missing} missing, {repeated} repeated, {extra} extra. Rerun the window.",
    values,
  );
  return status !== "succeeded" && text;
}
