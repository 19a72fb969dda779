// The job as text, with the line of its first error marked.

import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";

export function tomlView(draft) {
  const numbers = h("pre", { "aria-hidden": true });
  let timer;
  let sent = draft.state.text;
  const send = () => {
    clearTimeout(timer);
    if (text.value !== sent) draft.setText((sent = text.value));
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(send, 300);
    drawNumbers();
  };
  const text = h("textarea.mono", {
    value: sent,
    spellcheck: false,
    "aria-label": "TOML",
    oninput,
    onblur: send,
  });

  function drawNumbers() {
    text.rows = Math.max(20, text.value.split("\n").length + 1);
    const number = (_, index) =>
      h("span", { class: index + 1 === draft.state.problem?.line && "bad" }, index + 1);
    redraw(numbers, Array.from({ length: text.rows }, number));
  }

  function update() {
    // Pasted JSON comes back as TOML, and Discard brings the old text back.
    if (draft.state.converted || document.activeElement !== text)
      text.value = sent = draft.state.text;
    drawNumbers();
  }

  drawNumbers();
  const hint = h(
    "p.muted.small",
    t("The form and this text are the same job. A DataWorks JSON job pasted here is converted."),
  );
  return [h(".stack", h(".card.editor", numbers, text), hint), update];
}
