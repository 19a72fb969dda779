// Step 1: the job's name and its topic, with real records from it.

import { url } from "../api.js";
import { h, redraw } from "../dom.js";
import { time } from "../format.js";
import { t } from "../i18n.js";
import { field, select } from "../parts/controls.js";
import { card, none, table } from "../parts/layout.js";
import { empty, loaded, notice } from "../parts/states.js";
import { freeName } from "./columns.js";

const EXAMPLE = '[datasources.events]\ntype = "kafka"\nbrokers = "localhost:9092"';
const FORMATS = [
  ["", "JSON"],
  ["avro", "Avro"],
  ["protobuf", "Protobuf"],
  ["json_schema", "JSON Schema"],
  ["delimited", t("Delimited text")],
];

export function sourceStep(draft, reopen) {
  const clusters = draft.sources
    .filter((source) => source.kind === "kafka")
    .map((source) => source.name);
  if (clusters.length === 0) {
    const advice = t(
      "Jobs built here use the data sources of kakehi.toml. Add one like this, then restart kakehi serve.",
    );
    return [
      h(".card", empty("layers", t("No Kafka data source"), advice, h("pre.block", EXAMPLE))),
    ];
  }
  const datasource = draft.get("source", "datasource") ?? "";
  const chooseCluster = (value) =>
    draft
      .edit([
        { path: ["source", "datasource"], value },
        { path: ["source", "brokers"], value: null },
      ])
      .then(reopen);
  const name = draft.input(["name"], t("Job name"), {
    help: t("Letters, digits, underscores, hyphens and dots."),
    disabled: Boolean(draft.editing),
  });
  const format = draft.select(["source", "format"], t("Record format"), FORMATS);

  const isTaken = (name) => draft.jobs.some((job) => job.name === name || job.table === name);

  /** The job and its table are named after the topic until they have names of their own. */
  async function chooseTopic(topic) {
    await draft.edit(() => {
      const plain = (text) => freeName(text.toLowerCase().replace(/\W/g, "_"), isTaken);
      const follows = (path) =>
        ["", plain(draft.get("source", "topic") ?? "")].includes(draft.get(...path) ?? "");
      const paths = draft.editing ? [] : [["name"], ["destination", "table"]].filter(follows);
      const names = paths.map((path) => ({ path, value: plain(topic) }));
      return [{ path: ["source", "topic"], value: topic }, ...names, ...decodingEdits({})];
    });
    const box = name.querySelector("input");
    if (document.activeElement !== box) box.value = draft.get("name") ?? "";
    // The records below say why, if the topic cannot be sampled.
    const sample = await draft.sample().catch(() => null);
    if (sample && draft.get("source", "topic") === topic)
      await draft.edit(decodingEdits(sample.decoding));
    format.querySelector("select").value = draft.get("source", "format") ?? "";
  }

  /** Takes over how the sample was read. A published job keeps what it says. */
  function decodingEdits(decoding) {
    const isDefault = (value) =>
      [null, undefined, "json"].includes(value) || Object.keys(value).length === 0;
    const edit = (key) => ({
      path: ["source", key],
      value: isDefault(decoding[key]) ? null : decoding[key],
    });
    const keys = ["format", "delimiter", "key_format", "explode", "where"];
    return draft.editing ? [] : keys.map(edit);
  }

  const topicField = (topics) =>
    field(
      t("Topic"),
      select(
        draft.get("source", "topic") ?? "",
        [["", t("Choose a topic")], ...topics],
        chooseTopic,
      ),
    );
  const form = h(
    ".fields.three.padded",
    field(t("Data source"), select(datasource, clusters, chooseCluster)),
    datasource && loaded(() => draft.fetch(url`sources/${datasource}/topics`), topicField),
    format,
    name,
    draft.input(["timezone"], t("Time zone"), {
      suggestions: Intl.supportedValuesOf("timeZone"),
      help: t("Windows and partition names follow it."),
    }),
  );

  const records = h("div");
  let shown;
  function update() {
    const wanted = JSON.stringify([draft.get("source"), draft.state.timezone]);
    if (wanted === shown) return;
    shown = wanted;
    const waiting = t("Reading the topic…");
    redraw(
      records,
      loaded(
        () => draft.sample(),
        (sample) => recordTable(sample, draft.state.timezone),
        { waiting },
      ),
    );
  }
  update();
  return [
    h(".stack", card(t("Where the records come from"), form), card(t("Recent records"), records)),
    update,
  ];
}

function recordTable(sample, zone) {
  if (!sample) return empty("search", t("Choose a topic"), t("Its newest records appear here."));
  const columns = [
    [
      t("Time"),
      (record) => (record.timestamp === null ? none() : time(record.timestamp, zone)),
      "time",
    ],
    [t("Partition"), (record) => record.partition, "number"],
    [t("Offset"), (record) => record.offset, "number"],
    [t("Key"), (record) => record.key ?? none(), "value"],
    [t("Value"), (record) => record.value ?? none(), "value wide"],
  ];
  return [
    sample.notes.map((note) => notice("idle", note)),
    table(columns, sample.records, { short: true }),
  ];
}
