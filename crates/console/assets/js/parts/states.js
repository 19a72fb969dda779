// What a part of a page shows while it waits, when it is empty and when it fails.

import { clickEnded, h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "./icons.js";

export const pill = (tone, text) => h("span.pill", { class: tone }, text);

export const loading = (text = t("Loading…")) => h(".loading", { role: "status" }, text);

export function empty(shape, title, advice, ...more) {
  return h(".empty", icon(shape), h("h2", title), h("p", advice), more);
}

export function notice(tone, ...content) {
  const shape = { good: "check", bad: "alert", warn: "alert" }[tone] ?? "info";
  const role = tone === "bad" ? "alert" : "status";
  return h(".notice", { class: tone, role }, icon(shape), h("div", content));
}

/** Lines after the first quote a file or list records, and need their columns kept. */
export function failure(message) {
  const [first, ...rest] = message.split("\n");
  return notice("bad", first, rest.length > 0 && h("pre", rest.join("\n")));
}

export const toasts = h(".toasts", { "aria-live": "polite" });

/** A failure stays until it is closed. */
export function toast(tone, ...content) {
  const shown = notice(tone, content);
  const close = { "aria-label": t("Close"), onclick: () => shown.remove() };
  shown.append(h("button.button.quiet", close, icon("close")));
  toasts.replaceChildren(shown);
  if (tone !== "bad") setTimeout(() => shown.remove(), 6000);
}

/**
 * An element that shows `render(await load())`. With `every` (milliseconds) it loads again for as
 * long as it is on the page and `until(value)` is false. `element.refresh()` loads at once.
 */
export function loaded(load, render, { every, until = () => false, waiting } = {}) {
  const element = h(".stack", loading(waiting));
  let [shown, timer, latest] = [];

  async function refresh() {
    const ticket = (latest = Symbol());
    clearTimeout(timer);
    const { value, error } = await load().then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    await clickEnded();
    if (ticket !== latest) return;
    const text = error ? error.message : JSON.stringify(value);
    if (text !== shown) redraw(element, error ? retryable(error) : render(value));
    shown = text;
    if (every && (error || !until(value))) timer = setTimeout(poll, every);
  }

  function poll() {
    if (!element.isConnected) return;
    const isSelecting = !getSelection().isCollapsed && element.contains(getSelection().anchorNode);
    if (document.hidden || isSelecting) timer = setTimeout(poll, every);
    else refresh();
  }

  function retryable(error) {
    const shown = failure(error.message);
    shown.append(h("button.button", { onclick: refresh }, t("Try again")));
    return shown;
  }

  refresh();
  return Object.assign(element, { refresh });
}
