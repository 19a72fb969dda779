// Line icons on a grid of 24.

import { svg } from "../dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const SHAPES = {
  activity: "M3 12h4l3-8 4 16 3-8h4",
  alert: `${RING}M12 7.5v5.5M12 16.5v.01`,
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  contrast: `${RING}M12 3v18M12 8h7.5M12 12h9M12 16h7.5`,
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18`,
  info: `${RING}M12 11v5.5M12 7.5v.01`,
  layers: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  left: "M14.5 6l-6 6 6 6",
  pause: "M8.5 5v14M15.5 5v14",
  play: "M7 4.5v15L19 12z",
  plus: "M12 5v14M5 12h14",
  repeat: "M20 12a8 8 0 1 1-2.5-5.8M18.5 2.5v4.5H14",
  right: "M9.5 6l6 6-6 6",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4.5 4.5",
  stop: "M6 6h12v12H6z",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
  terminal: "M5 7l5 5-5 5M13 18h6",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
};

export function icon(name) {
  const frame = { viewBox: "0 0 24 24", "aria-hidden": true };
  return svg("svg.icon", frame, svg("path", { d: SHAPES[name] }));
}
