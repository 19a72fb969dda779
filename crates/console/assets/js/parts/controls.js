// Buttons, fields and the one dialog.

import { h } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "./icons.js";
import { toast } from "./states.js";

/** Busy while `action` runs; what it throws is shown. A `bare` button shows only its icon. */
export function button(label, action, { kind, icon: shape, bare, disabled } = {}) {
  async function onclick() {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast("bad", error.message);
    } finally {
      element.ariaBusy = null;
    }
  }
  const named = bare ? { "aria-label": label, title: label } : {};
  const attributes = { type: "button", class: kind, disabled, onclick, ...named };
  const element = h("button.button", attributes, shape && icon(shape), !bare && label);
  return element;
}

export function link(label, href, { kind, icon: shape } = {}) {
  return h("a.button", { href, class: kind }, shape && icon(shape), label);
}

let fields = 0;

export function field(label, control, help) {
  control.id = `field-${++fields}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  const hint = help && h("p", { id: `${control.id}-help` }, help);
  return h(".field", h("label", { for: control.id }, label), control, control.choices, hint);
}

/** `suggestions` may be a promise. They appear once the input is in a `field`. */
export function input(value, change, { suggestions, ...attributes } = {}) {
  const onchange = (event) => change(event.target.value.trim());
  const plain = { autocomplete: "off", spellcheck: false };
  const element = h("input", { value: value ?? "", onchange, ...plain, ...attributes });
  if (suggestions) {
    element.choices = h("datalist", { id: `choices-${++fields}` });
    element.setAttribute("list", element.choices.id);
    const offer = (values) =>
      element.choices.append(...values.map((value) => h("option", { value })));
    Promise.resolve(suggestions).then(offer, () => {});
  }
  return element;
}

/** `choices` are values, or `[value, label]` pairs. A value that is not among them is added. */
export function select(value, choices, change, attributes = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (!pairs.some(([choice]) => choice === value)) pairs.unshift([value, value]);
  const onchange = (event) => change(event.target.value);
  const options = pairs.map(([value, label]) => h("option", { value }, label));
  return h("select", { value, onchange, ...attributes }, options);
}

export function segments(value, choices, change) {
  const segment = ([choice, label]) => {
    const onclick = (event) => {
      for (const other of group.children) other.ariaPressed = other === event.currentTarget;
      change(choice);
    };
    return h("button", { type: "button", "aria-pressed": choice === value, onclick }, label);
  };
  const group = h(".segments", { role: "group" }, choices.map(segment));
  return group;
}

/** Resolves to whether the user went ahead. */
export function confirmed(title, consequence, verb) {
  return new Promise((resolve) => {
    const onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const buttons = h(
      ".row",
      h("button.button.push", t("Cancel")),
      h("button.button.primary", { value: "yes" }, verb),
    );
    const form = h(
      "form.stack",
      { method: "dialog" },
      h("h2", title),
      h("p.muted", consequence),
      buttons,
    );
    const dialog = h("dialog", { onclose, "aria-label": title }, form);
    document.body.append(dialog);
    dialog.showModal();
  });
}
