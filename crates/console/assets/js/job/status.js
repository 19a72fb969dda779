// A job's state in a word, and its times.

import { h } from "../dom.js";
import { count, duration, fromNow, time } from "../format.js";
import { t } from "../i18n.js";
import { none } from "../parts/layout.js";
import { pill } from "../parts/states.js";

export function jobPill(job) {
  if (job.paused) return pill("idle", t("Paused"));
  if (job.missing > 0) return pill("bad", t("{count} failed", { count: count(job.missing) }));
  if (job.running > 0) return pill("busy", t("Running"));
  if (job.queued > 0) return pill("warn", t("{count} queued", { count: count(job.queued) }));
  if (job.last_run?.status === "failed") return pill("warn", t("Last run failed"));
  return job.last_run ? pill("good", t("On schedule")) : pill("idle", t("Not run yet"));
}

export function freshness(job) {
  if (job.freshness_seconds === null) return none();
  const title = t("Loaded up to {time}", { time: time(job.loaded_until, job.timezone) });
  return h("span", { title }, t("{time} behind", { time: duration(job.freshness_seconds) }));
}

export function nextRun(job) {
  if (job.paused || job.next_at === null) return none();
  const text = job.next_at > Date.now() ? fromNow(job.next_at) : t("Now");
  return h("span", { title: time(job.next_at, job.timezone) }, text);
}
