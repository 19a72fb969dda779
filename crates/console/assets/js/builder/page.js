// The job editor: six steps, or the same job as TOML.

import { get, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { button, confirmed, segments } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { pageHead } from "../parts/layout.js";
import { failure, loaded, notice } from "../parts/states.js";
import { destinationStep } from "./destination.js";
import { Draft } from "./draft.js";
import { limitsStep } from "./limits.js";
import { mappingStep } from "./mapping.js";
import { publishStep } from "./publish.js";
import { sourceStep } from "./source.js";
import { tomlView } from "./toml.js";
import { trialStep } from "./trial.js";

/** Each step returns its element and, if it follows the draft, a function that updates it. */
const STEPS = [
  [t("Source"), sourceStep, (draft) => draft.get("source", "topic")],
  [t("Destination"), destinationStep, (draft) => draft.get("destination", "table")],
  [t("Mapping"), mappingStep, (draft) => !draft.state.problem],
  [t("Limits"), limitsStep, (draft) => !draft.state.problem],
  [t("Trial"), trialStep, (draft) => draft.triedText === draft.state.text],
  [t("Schedule and publish"), publishStep, () => false],
];

function template(sources, zone) {
  const kafka = sources.find((source) => source.kind === "kafka");
  return [
    `name = ""\ntimezone = ${JSON.stringify(zone)}\n`,
    `[source]\ndatasource = ${JSON.stringify(kafka?.name ?? "")}\ntopic = ""`,
    'start = "${startTime}"\nend = "${endTime}"\n',
    '[destination]\ntable = ""\npartition = "pt=${partition}"\n',
    "[columns]\n",
    '[schedule]\nevery = "1h"\ndelay = "5m"\n',
  ].join("\n");
}

/** Edits the published job of that name, or a new one. Unpublished work survives a reload. */
export function builderPage(name) {
  async function open() {
    const [{ sources, timezone }, jobs, job] = await Promise.all([
      get("home"),
      get("jobs"),
      name && get(url`jobs/${name}`),
    ]);
    const original = job ? job.text : template(sources, timezone);
    const draft = new Draft(`kakehi.draft.${name ?? ""}.${job?.version ?? ""}`);
    Object.assign(draft, { sources, jobs, original, editing: name });
    await draft.setText(sessionStorage.getItem(draft.storageKey) ?? original);
    if (!draft.state) throw new Error(t("The job could not be opened."));
    return draft;
  }
  return loaded(open, editor);
}

function editor(draft) {
  let step = 0;
  let view = draft.state.tree ? "form" : "toml";
  let update = () => {};
  const stepper = h("nav.card.steps", { "aria-label": t("Steps") });
  const problem = h(".stack");
  const body = h(".stack", { tabindex: -1 });

  async function goTo(next) {
    await draft.settled();
    step = next;
    show();
    body.focus({ preventScroll: true });
  }

  function stepButton([label, , isDone], index) {
    const done = index < step && isDone(draft);
    const attributes = { class: done && "done", "aria-current": index === step ? "step" : null };
    const mark = h("span.mark", { "aria-hidden": true }, done ? icon("check") : index + 1);
    return h("button", { ...attributes, onclick: () => goTo(index) }, mark, label);
  }

  /** Until the mapping is made the job is unfinished, which is no news. */
  function drawFrame() {
    const isUnfinished =
      view === "form" && step <= 2 && Object.keys(draft.get("columns") ?? {}).length === 0;
    const message = draft.state.problem?.message;
    stepper.hidden = view === "toml";
    redraw(stepper, STEPS.map(stepButton));
    redraw(problem, message && !isUnfinished && failure(message));
  }

  function show() {
    let element;
    if (view === "toml") [element, update] = tomlView(draft);
    else if (draft.state.tree) [element, update] = STEPS[step][1](draft, () => goTo(step));
    else
      [element, update] = [
        notice("warn", t("The form cannot read this text. Mend it in the TOML view.")),
      ];
    const pager = h(
      ".row",
      step > 0 && button(t("Back"), () => goTo(step - 1), { icon: "left" }),
      step < STEPS.length - 1 && button(t("Next"), () => goTo(step + 1), { kind: "primary push" }),
    );
    body.replaceChildren(element, view === "form" ? pager : "");
    drawFrame();
  }

  const switcher = segments(
    view,
    [
      ["form", t("Form")],
      ["toml", "TOML"],
    ],
    (chosen) => {
      view = chosen;
      goTo(step);
    },
  );
  const discard = async () => {
    if (
      !(await confirmed(
        t("Discard the changes?"),
        t("Nothing that is published changes."),
        t("Discard"),
      ))
    )
      return;
    await draft.setText(draft.original);
    await goTo(0);
  };
  draft.onchange = () => {
    drawFrame();
    update?.();
  };
  show();
  const title = draft.editing ? t("Edit {name}", { name: draft.editing }) : t("New job");
  const head = pageHead(
    title,
    t("Nothing takes effect until you publish."),
    button(t("Discard"), discard, { kind: "quiet" }),
    switcher,
  );
  // Below the step, so that an error which comes and goes does not move the fields.
  return [head, stepper, body, h(".pinned", problem)];
}
