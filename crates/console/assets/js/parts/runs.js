// Runs as the pages show them: their states, their list and their progress.

import { get, url } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, fromNow, minute, span, time } from "../format.js";
import { t } from "../i18n.js";
import { button, segments } from "./controls.js";
import { figures, none, table, tally } from "./layout.js";
import { empty, loaded, pill } from "./states.js";

const STATUSES = {
  queued: ["idle", t("Queued")],
  running: ["busy", t("Running")],
  succeeded: ["good", t("Succeeded")],
  failed: ["bad", t("Failed")],
  stopped: ["warn", t("Stopped")],
};

export const KINDS = {
  scheduled: t("Scheduled"),
  manual: t("Manual"),
  trial: t("Trial"),
  backfill: t("Backfill"),
  backfilled: t("Backfilled"),
};

const PAGE = 50;

export const runPill = (run) => pill(...STATUSES[run.status]);
export const runLink = (id, label = `#${id}`) => h("a", { href: url`#/runs/${id}` }, label);
export const hasEnded = (run) => run.finished_at !== null;
export const secondsOf = (run) => (run.finished_at - run.started_at) / 1000;

/** A link, unless the run's text is not published. */
export function jobOf(run) {
  return run.version === null ? run.job : h("a", { href: url`#/jobs/${run.job}` }, run.job);
}

export function coverage(run) {
  if (run.window) return span(run.window, run.timezone);
  return run.scheduled_at === null ? none() : minute(run.scheduled_at, run.timezone);
}

/** The runs of one job, or of all. */
export function runList(job) {
  let status = "";
  let pages = [];
  const load = () => {
    const filter = Object.entries({ job, status, before: pages.at(-1), limit: PAGE });
    return get(`runs?${new URLSearchParams(filter.filter(([, value]) => value))}`);
  };
  const turnTo = (cursors) => {
    pages = cursors;
    return list.refresh();
  };
  const pager = (runs) =>
    h(
      "footer.row.padded",
      button(t("Newer"), () => turnTo(pages.slice(0, -1)), {
        icon: "left",
        disabled: pages.length === 0,
      }),
      button(t("Older"), () => turnTo([...pages, runs.at(-1).id]), {
        icon: "right",
        disabled: runs.length < PAGE,
      }),
    );
  const render = (runs) => [
    runs.length > 0
      ? runTable(runs, !job)
      : empty(
          "activity",
          t("No runs"),
          t("Runs appear here when a published job comes due, or when you start one."),
        ),
    (pages.length > 0 || runs.length === PAGE) && pager(runs),
  ];
  const list = loaded(load, render, { every: 3000 });
  const choices = [
    ["", t("All")],
    ...Object.entries(STATUSES).map(([name, [, label]]) => [name, label]),
  ];
  const filter = segments(status, choices, (chosen) => {
    status = chosen;
    turnTo([]);
  });
  return h("section.card", h("header", filter), list);
}

function runTable(runs, withJob) {
  const loadedOnly = (cell) => (run) => (run.status === "succeeded" ? cell(run) : none());
  const started = ({ started_at: at, timezone }) =>
    at === null ? none() : h("span", { title: time(at, timezone) }, fromNow(at));
  const columns = [
    [t("Run"), (run) => runLink(run.id)],
    withJob && [t("Job"), jobOf],
    [t("Status"), (run) => h("span", { title: run.error }, runPill(run))],
    [t("Window"), coverage, "time"],
    [t("Kind"), (run) => KINDS[run.kind], "muted"],
    [t("Rows"), loadedOnly((run) => count(run.rows)), "number"],
    [t("Dirty"), loadedOnly((run) => tally(run.dirty, "warn")), "number"],
    [t("Late"), loadedOnly((run) => tally(run.late, "late")), "number"],
    [
      t("Duration"),
      (run) => (hasEnded(run) && run.started_at ? duration(secondsOf(run)) : none()),
      "number",
    ],
    [t("Started"), started, "number muted"],
  ];
  return table(columns.filter(Boolean), runs);
}

export function progress(run) {
  const { total = 0, records = 0, bytes: size = 0 } = run.progress ?? {};
  const values = { records: count(records), total: count(total), size: bytes(size) };
  const text = total > 0 ? t("{records} of about {total} records, {size}", values) : t("Planning…");
  return h(
    ".card.padded.stack",
    h(
      ".row",
      runPill(run),
      h("span.muted", run.status === "queued" ? t("Waiting for its turn…") : text),
    ),
    h("progress", { max: Math.max(total, 1), value: records, "aria-label": t("Progress") }),
  );
}

export function outcome(run) {
  return figures(
    [t("Rows"), count(run.rows)],
    [t("Dirty"), count(run.dirty), run.dirty > 0 && "warn"],
    [t("Late"), count(run.late), run.late > 0 && "late"],
    [t("Records read"), count(run.summary?.records_read ?? 0)],
    [t("Data read"), bytes(run.summary?.bytes_read ?? 0)],
    [t("Duration"), duration(run.summary?.seconds ?? secondsOf(run))],
  );
}
