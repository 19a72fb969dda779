// All published jobs, with how fresh their tables are.

import { get, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { count, fromNow, schedule, time } from "../format.js";
import { t } from "../i18n.js";
import { freshness, jobPill, nextRun } from "../job/status.js";
import { input, link } from "../parts/controls.js";
import { card, figures, none, pageHead, table } from "../parts/layout.js";
import { runLink } from "../parts/runs.js";
import { empty, loaded } from "../parts/states.js";

const newJob = () => link(t("New job"), "#/new", { kind: "primary", icon: "plus" });

export function jobsPage() {
  let jobs = [];
  const totals = h("div");
  const rows = h(".stack");
  const search = input("", () => {}, {
    type: "search",
    placeholder: t("Job, topic or table"),
    "aria-label": t("Filter"),
    oninput: draw,
  });
  const list = card([t("Published jobs"), search], rows);

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (job) => `${job.name} ${job.topic} ${job.table}`.toLowerCase().includes(wanted);
    // Jobs with a hole come first.
    const shown = jobs.filter(matches).sort((a, b) => (b.missing > 0) - (a.missing > 0));
    const nothing = empty("search", t("No job matches"), t("Try a shorter filter."));
    redraw(rows, shown.length > 0 ? jobTable(shown) : nothing);
  }

  const body = h(".stack");
  const status = loaded(() => get("jobs"), update, { every: 3000 });

  function update(latest) {
    jobs = latest;
    if (jobs.length === 0) {
      body.replaceChildren();
      const advice = t(
        "A job loads each time window of a Kafka topic into a table partition. Build one here, or run kakehi publish on a job file.",
      );
      return h(".card", empty("layers", t("No job is published yet"), advice, newJob()));
    }
    redraw(totals, summary(jobs));
    draw();
    if (!list.isConnected) body.append(totals, list);
  }

  return h(
    ".stack",
    pageHead(t("Jobs"), t("Kafka topics, loaded window by window."), newJob()),
    status,
    body,
  );
}

function summary(jobs) {
  const sum = (value) => jobs.reduce((total, job) => total + value(job), 0);
  const missing = sum((job) => job.missing);
  return figures(
    [t("Jobs"), count(jobs.length)],
    [t("Failed windows"), count(missing), missing > 0 && "bad"],
    [t("Running"), count(sum((job) => job.running))],
    [t("Queued"), count(sum((job) => job.queued))],
    [t("Rows loaded"), count(sum((job) => job.totals.rows))],
  );
}

function jobTable(jobs) {
  const name = (job) => [
    h("a", { href: url`#/jobs/${job.name}` }, job.name),
    h(".muted.small", `${job.topic} → ${job.table}`),
  ];
  const lastRun = ({ last_run: run, timezone }) =>
    run
      ? h(
          "span",
          { title: time(run.finished_at, timezone) },
          runLink(run.id, fromNow(run.finished_at)),
        )
      : none();
  const columns = [
    [t("Job"), name],
    [t("Status"), jobPill],
    [t("Freshness"), freshness],
    [t("Schedule"), (job) => [schedule(job.schedule), h(".muted.small", job.timezone)]],
    [t("Last run"), lastRun],
    [t("Next run"), nextRun],
    [t("Rows loaded"), (job) => count(job.totals.rows), "number"],
  ];
  return table(columns, jobs);
}
