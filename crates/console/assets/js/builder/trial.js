// Step 5: a run into `<table>__trial`, and a query of what it wrote.

import { get, post, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { span, time } from "../format.js";
import { t } from "../i18n.js";
import { button, field, input } from "../parts/controls.js";
import { card } from "../parts/layout.js";
import { queryPanel, quoteName } from "../parts/query.js";
import { hasEnded, outcome, progress, runLink } from "../parts/runs.js";
import { failure, loaded, notice } from "../parts/states.js";

export function parameterNames(text) {
  return [...new Set(Array.from(text.matchAll(/(?<!\$)\$\{(\w+)\}/g), (match) => match[1]))];
}

export function trialStep(draft) {
  const plan = h("span.row.muted");
  const result = h(".stack");
  const table = `${draft.get("destination", "table")}__trial`;
  const recompute = () => draft.edit([]);

  const setTime = (text) => {
    draft.trial.at = text;
    recompute();
  };
  const at = input(draft.trial.at, setTime, { class: "mono" });
  const parameter = (name) => {
    const set = (value) => {
      if (value) draft.trial.parameters[name] = value;
      else delete draft.trial.parameters[name];
      recompute();
    };
    return field(
      name,
      input(draft.trial.parameters[name], set, {
        class: "mono",
        placeholder: t("From the schedule"),
      }),
    );
  };

  function update() {
    const { run, run_problem: problem, timezone } = draft.state;
    at.placeholder = run ? time(run.at, timezone) : "2027-01-02 10:05:00";
    redraw(
      plan,
      problem
        ? h("span.toned.bad", problem)
        : run && [run.window && span(run.window, timezone), h("code", run.partition)],
    );
  }

  function follow(id, text) {
    const stop = () => post(url`runs/${id}/stop`);
    const render = (run) => {
      if (!hasEnded(run))
        return [
          progress(run),
          h(".row", button(t("Stop"), stop, { kind: "danger", icon: "stop" })),
        ];
      if (run.status !== "succeeded")
        return [failure(run.error ?? t("Stopped")), runLink(id, t("See the log"))];
      draft.triedText = text;
      const query = queryPanel("", () => draft.store, { rows: 2 });
      query.ask(`SELECT * FROM ${quoteName(table)} LIMIT 20`);
      const verdict =
        run.rows > 0
          ? notice(
              "good",
              t("The trial wrote {table}.", { table }),
              " ",
              runLink(id, t("See the log")),
            )
          : notice("warn", t("The window holds no records. Try another scheduled time."));
      return [verdict, outcome(run), run.rows > 0 && query];
    };
    redraw(
      result,
      loaded(() => get(url`runs/${id}`), render, { every: 400, until: hasEnded }),
    );
  }

  async function start() {
    const body = await draft.settled();
    await post("draft/trial", body).then(
      (id) => follow(id, body.text),
      (error) => redraw(result, failure(error.message)),
    );
  }

  const form = h(
    ".fields.padded",
    field(t("Scheduled time"), at, t("By default, that of the newest record.")),
    parameterNames(draft.state.text).map(parameter),
  );
  const footer = h(
    "footer.row",
    button(t("Run trial"), start, { kind: "primary", icon: "play" }),
    plan,
  );
  const hint = h(
    "span.muted.small",
    t("It overwrites {table} and touches nothing else.", { table }),
  );
  update();
  draft.sample().then(recompute, () => {});
  return [h(".stack", card([t("Try one window"), hint], form, footer), result), update];
}
