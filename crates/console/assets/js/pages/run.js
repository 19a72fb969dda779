// One run: what it read, what it changed and what it logged.

import { get, post, url } from "../api.js";
import { h } from "../dom.js";
import { count, time } from "../format.js";
import { t } from "../i18n.js";
import { button } from "../parts/controls.js";
import { card, facts, pageHead, table, textBlock } from "../parts/layout.js";
import { KINDS, coverage, hasEnded, jobOf, outcome, progress, runPill } from "../parts/runs.js";
import { failure, loaded, notice } from "../parts/states.js";

export function runPage(id) {
  const act = (verb) => () => post(url`runs/${id}/${verb}`).then(page.refresh);
  const rerun = async () => {
    location.hash = url`#/runs/${await post(url`runs/${id}/rerun`)}`;
  };
  const actions = (run) =>
    hasEnded(run)
      ? [
          run.owed && button(t("Give up this window"), act("dismiss")),
          button(t("Rerun"), rerun, { icon: "repeat" }),
        ]
      : button(t("Stop"), act("stop"), { kind: "danger", icon: "stop", disabled: run.stopping });

  const render = (run) => [
    pageHead([t("Run #{id}", run), runPill(run)], [jobOf(run), " · ", coverage(run)], actions(run)),
    run.error && failure(run.error),
    !hasEnded(run) && progress(run),
    run.status === "succeeded" && outcome(run),
    run.status === "succeeded" &&
      !run.complete &&
      notice(
        "warn",
        t("The window was still open when this run read it. Later runs fill in the rest."),
      ),
    (run.summary?.notices ?? []).map((text) => notice("idle", text)),
    h(".halves", card(t("Details"), details(run)), ranges(run.summary?.ranges ?? [])),
    card(t("Log"), run.log ? textBlock(run.log) : h("p.padded.muted", t("Nothing was logged."))),
  ];
  const page = loaded(() => get(url`runs/${id}`), render, { every: 700, until: hasEnded });
  return page;
}

function changed({ partition, rows }) {
  return [partition, " ", h("span.muted", t("{rows} rows", { rows: count(rows) }))];
}

function details(run) {
  const at = (instant) => instant !== null && time(instant, run.timezone);
  const code = (lines) => lines.length > 0 && lines.map((line) => h(".mono", line));
  return facts(
    [t("Kind"), KINDS[run.kind]],
    [t("Version"), run.version ?? t("Not published")],
    [t("Scheduled time"), at(run.scheduled_at)],
    [t("Started"), at(run.started_at)],
    [t("Finished"), at(run.finished_at)],
    [t("Time zone"), run.timezone],
    [t("Attempts"), run.attempts],
    [t("Next attempt"), run.status === "queued" && run.attempts > 0 && at(run.not_before)],
    [
      t("Parameters"),
      code(Object.entries(run.parameters).map(([name, value]) => `${name}=${value}`)),
    ],
    [t("Partitions changed"), code((run.summary?.partitions ?? []).map(changed))],
  );
}

function ranges(all) {
  const columns = [
    [t("Kafka partition"), (range) => range.partition],
    [t("From offset"), (range) => count(range.start), "number"],
    [t("To offset"), (range) => count(range.end), "number"],
    [t("Offsets"), (range) => count(range.end - range.start), "number"],
  ];
  return all.length > 0 && card(t("Ranges read"), table(columns, all, { short: true }));
}
