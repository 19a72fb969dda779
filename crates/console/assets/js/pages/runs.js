// The runs of all jobs.

import { h } from "../dom.js";
import { t } from "../i18n.js";
import { pageHead } from "../parts/layout.js";
import { runList } from "../parts/runs.js";

export function runsPage() {
  return h(
    ".stack",
    pageHead(t("Runs"), t("Newest first. Each window is in its job's time zone.")),
    runList(),
  );
}
