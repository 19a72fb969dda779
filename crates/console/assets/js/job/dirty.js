// A job's dirty records, by reason, and their replay.

import { get, post, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { count, time } from "../format.js";
import { t } from "../i18n.js";
import { button, link } from "../parts/controls.js";
import { card, none, table } from "../parts/layout.js";
import { empty, failure, loaded, notice } from "../parts/states.js";

export function dirtyTab(job) {
  const outcome = h(".stack");

  async function replay() {
    redraw(
      outcome,
      await post(url`jobs/${job.name}/replay`).then(replayed, (error) => failure(error.message)),
    );
    await list.refresh();
  }

  function render({ total, reasons, records }) {
    if (total === 0) {
      return h(
        ".card",
        empty(
          "check",
          t("No dirty records"),
          t("A record that does not fit the columns is kept here with its reason."),
        ),
      );
    }
    const share = (reason) =>
      h("progress", { max: total, value: reason.records, "aria-hidden": true });
    const byReason = [
      [t("Column"), (reason) => reason.column ?? none(), "mono"],
      [t("Reason"), (reason) => reason.reason, "wrap"],
      [t("Records"), (reason) => count(reason.records), "number"],
      [t("Share"), share],
    ];
    const tools = [
      h("span.muted.small", t("Mend the job, publish it, then replay.")),
      link(t("Edit the job"), url`#/jobs/${job.name}/edit`, { icon: "edit" }),
      button(t("Replay"), replay, { kind: "primary", icon: "repeat" }),
    ];
    const newest = t("The newest {shown} of {total}", {
      shown: count(records.length),
      total: count(total),
    });
    return [
      card([t("By reason"), ...tools], table(byReason, reasons)),
      card([t("Records"), h("span.muted.small", newest)], recordTable(records, job.timezone)),
    ];
  }

  const list = loaded(() => get(url`jobs/${job.name}/dirty`), render);
  return h(".stack", outcome, list);
}

function replayed({ replayed, rows, dirty, skipped }) {
  const values = {
    replayed: count(replayed),
    rows: count(rows),
    dirty: count(dirty),
    skipped: count(skipped),
  };
  const text = t(
    "{replayed} records gave {rows} rows. {dirty} are still dirty, and {skipped} have nowhere to go.",
    values,
  );
  return notice(dirty + skipped === 0 ? "good" : "warn", text);
}

function recordTable(records, zone) {
  const value = (record) => {
    if (!record.whole) return h("span.null", t("Not kept"));
    const text = record.value ?? (record.value_base64 && `Base64: ${record.value_base64}`);
    if (!text) return none();
    return h(
      "details",
      h("summary", text.slice(0, 300)),
      h("p.toned.warn", record.reason),
      h("p", text),
    );
  };
  const columns = [
    [
      t("Time"),
      (record) => (record.timestamp === null ? none() : time(record.timestamp, zone)),
      "time",
    ],
    [t("Partition"), (record) => record.kafka_partition, "number"],
    [t("Offset"), (record) => record.kafka_offset, "number"],
    [t("Column"), (record) => record.column ?? none(), "value"],
    [t("Key"), (record) => record.key ?? record.key_base64 ?? none(), "value"],
    [t("Value"), value, "value wide"],
  ];
  return table(columns, records);
}
