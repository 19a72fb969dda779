// Numbers and times as text. A job's times are shown in the job's zone, never the browser's.

import { language, t } from "./i18n.js";

const whole = new Intl.NumberFormat(language);
export const count = (number) => whole.format(number);

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

function largestUnit(seconds) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? UNITS.at(-1);
  return [seconds / size, unit];
}

export function duration(seconds) {
  const [amount, unit] = largestUnit(seconds);
  const maximumFractionDigits = unit === "second" && amount < 10 ? 2 : amount < 10 ? 1 : 0;
  return amount.toLocaleString(language, { style: "unit", unit, maximumFractionDigits });
}

const relative = new Intl.RelativeTimeFormat(language, { style: "short" });

export function fromNow(time) {
  const [amount, unit] = largestUnit((time - Date.now()) / 1000);
  return relative.format(Math.trunc(amount), unit);
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  const amount = (size / 1000 ** power).toLocaleString(language, { maximumFractionDigits: 1 });
  return `${amount} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

const clocks = new Map();

/** `2027-01-02 09:00:00`, which is how Swedish writes it. */
export function time(instant, zone = "UTC") {
  if (!clocks.has(zone)) {
    const style = { timeZone: zone, dateStyle: "short", timeStyle: "medium" };
    clocks.set(zone, new Intl.DateTimeFormat("sv-SE", style));
  }
  return clocks.get(zone).format(instant);
}

export const minute = (instant, zone) => time(instant, zone).replace(/:00$/, "");

export function span({ start, end }, zone) {
  const [from, to] = [minute(start, zone), minute(end, zone)];
  if (from.slice(0, 10) !== time(end - 1, zone).slice(0, 10)) return `${from} – ${to}`;
  return `${from} – ${to.slice(11).replace(/^00:00$/, "24:00")}`;
}

/** The server describes a cycle as `every 1h, 15m late`, or by its cron pattern. */
export function schedule(text) {
  const [, every, delay] = text.match(/^every (\w+)(?:, (.+) late)?$/) ?? [];
  if (!every) return text;
  return delay
    ? t("Every {every}, after {delay}", { every, delay })
    : t("Every {every}", { every });
}
