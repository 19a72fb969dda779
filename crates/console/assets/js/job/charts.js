// Small bar charts of the windows in view, and of the latest runs.

import { h, svg } from "../dom.js";
import { count, duration, minute } from "../format.js";
import { t } from "../i18n.js";
import { secondsOf } from "../parts/runs.js";

/** Each point is `[time, value]`. */
function chart(title, headline, tone, points, describe, zone) {
  const highest = Math.max(0, ...points.map(([, value]) => value));
  const slots = Math.max(points.length, 12);
  const bar = ([at, value], index) => {
    const height = Math.max(2, (100 * value) / highest);
    const box = { x: index, y: 100 - height, width: slots > 80 ? 1 : 0.75, height };
    return value > 0 && svg("rect", box, svg("title", `${minute(at, zone)} · ${describe(value)}`));
  };
  const frame = {
    viewBox: `0 0 ${slots} 100`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": title,
  };
  const peak =
    highest > 0 && h("span.muted.small", t("peak {value}", { value: describe(highest) }));
  const edge = (point) => h("span", point ? minute(point[0], zone).slice(5, 16) : "–");
  return h(
    "figure.card.chart",
    { class: tone },
    h("figcaption", h("h3", title), h("strong", headline), peak),
    svg("svg", frame, points.map(bar)),
    h(".row", edge(points[0]), edge(points.at(-1))),
  );
}

export function charts(windows, runs, zone) {
  const shown = windows.filter(({ state }) => state !== "future" && state !== "unloaded");
  const ofWindows = (title, key, tone) => {
    const points = shown.map((window) => [window.window.start, window[key]]);
    const total = points.reduce((sum, [, value]) => sum + value, 0);
    return chart(title, count(total), tone, points, count, zone);
  };
  // A backfill's time is that of many windows together.
  const single = runs.filter((run) => run.kind === "scheduled" || run.kind === "manual").reverse();
  const times = single.map((run) => [run.started_at, secondsOf(run)]);
  const median = times.map(([, seconds]) => seconds).sort((a, b) => a - b)[times.length >> 1];
  return h(
    ".charts",
    ofWindows(t("Rows"), "rows", "good"),
    ofWindows(t("Dirty records"), "dirty", "warn"),
    ofWindows(t("Late records"), "late", "late"),
    chart(
      t("Median run duration"),
      times.length > 0 ? duration(median) : "–",
      "busy",
      times,
      duration,
      zone,
    ),
  );
}
