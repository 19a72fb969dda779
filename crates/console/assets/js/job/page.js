// One published job: its heading, and the tab below.

import { get, post, url } from "../api.js";
import { h } from "../dom.js";
import { count, schedule } from "../format.js";
import { t } from "../i18n.js";
import { button, confirmed, link } from "../parts/controls.js";
import { figures, pageHead } from "../parts/layout.js";
import { quoteName } from "../parts/query.js";
import { runList } from "../parts/runs.js";
import { loaded } from "../parts/states.js";
import { dirtyTab } from "./dirty.js";
import { freshness, jobPill, nextRun } from "./status.js";
import { versionsTab } from "./versions.js";
import { windowsTab } from "./windows.js";

const TABS = {
  windows: [t("Windows"), windowsTab],
  runs: [t("Runs"), (job) => runList(job.name)],
  dirty: [t("Dirty records"), dirtyTab],
  versions: [t("Versions"), versionsTab],
};

export function jobPage(name, tab) {
  const current = Object.hasOwn(TABS, tab) ? tab : "windows";
  const body = h(".stack");
  const tabLink = ([key, [label]]) =>
    h(
      "a",
      { href: url`#/jobs/${name}/${key}`, "aria-current": key === current ? "page" : null },
      label,
    );
  const render = (job) => {
    if (!body.hasChildNodes()) {
      body.append(
        h("nav.tabs", Object.entries(TABS).map(tabLink)),
        TABS[current][1](job, head.refresh),
      );
    }
    return heading(job, head.refresh);
  };
  const head = loaded(() => get(url`jobs/${name}`), render, { every: 3000 });
  return h(".stack", head, body);
}

function heading(job, refresh) {
  const act = (verb) => () => post(url`jobs/${job.name}/${verb}`).then(refresh);
  const remove = async () => {
    const consequence = t(
      "It leaves the schedule and its runs stop. Its table, ledger and history stay.",
    );
    if (!(await confirmed(t("Remove {name}?", job), consequence, t("Remove")))) return;
    await post(url`jobs/${job.name}/remove`);
    location.hash = "#/jobs";
  };
  const query = `SELECT * FROM ${quoteName(job.table)} LIMIT 20`;
  return [
    pageHead(
      [job.name, jobPill(job)],
      `${job.topic} → ${job.table} · ${schedule(job.schedule)} · ${job.timezone}`,
      job.datasource &&
        link(t("Query"), url`#/sql?datasource=${job.datasource}&query=${query}`, {
          icon: "terminal",
        }),
      link(t("Edit"), url`#/jobs/${job.name}/edit`, { icon: "edit" }),
      job.paused
        ? button(t("Resume"), act("resume"), { icon: "play" })
        : button(t("Pause"), act("pause"), { icon: "pause" }),
      button(t("Remove"), remove, { kind: "quiet", icon: "trash", bare: true }),
    ),
    figures(
      [t("Freshness"), freshness(job)],
      [t("Next run"), nextRun(job)],
      [t("Failed windows"), count(job.missing), job.missing > 0 && "bad"],
      [t("Rows loaded"), count(job.totals.rows)],
      [t("Version"), job.version],
    ),
  ];
}
