// The frame, and which page goes with which address.

import { builderPage } from "./builder/page.js";
import { h, redraw } from "./dom.js";
import { language, switchLanguage, t } from "./i18n.js";
import { jobPage } from "./job/page.js";
import { jobsPage } from "./pages/jobs.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { sqlPage } from "./pages/sql.js";
import { button, link } from "./parts/controls.js";
import { icon } from "./parts/icons.js";
import { empty, toasts } from "./parts/states.js";

const SECTIONS = [
  ["jobs", t("Jobs"), "layers"],
  ["runs", t("Runs"), "activity"],
  ["sql", t("SQL"), "terminal"],
  ["new", t("New job"), "plus"],
];

function page([section, name, tab], query) {
  if (section === "jobs" && !name) return jobsPage();
  if (section === "jobs") return tab === "edit" ? builderPage(name) : jobPage(name, tab);
  if (section === "runs") return name ? runPage(name) : runsPage();
  if (section === "sql") return sqlPage(query);
  if (section === "new") return builderPage();
  return empty("search", t("There is no such page"), "", link(t("Jobs"), "#/jobs"));
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("kakehi.theme") ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = document.documentElement.dataset.theme || system;
  localStorage.setItem("kakehi.theme", current === "dark" ? "light" : "dark");
  applyTheme();
}

const nav = h("nav");
const main = h("main", { tabindex: -1 });

function show() {
  const [path, query] = location.hash.slice(2).split("?");
  const parts = (path || "jobs").split("/").map(decodeURIComponent);
  const item = ([section, label, shape]) => {
    const current = section === parts[0] ? "page" : null;
    return h("a", { href: `#/${section}`, "aria-current": current }, icon(shape), label);
  };
  redraw(nav, SECTIONS.map(item));
  main.replaceChildren(page(parts, new URLSearchParams(query)));
  const title = parts[1] ?? SECTIONS.find(([section]) => section === parts[0])?.[1];
  document.title = title ? `${title} · kakehi` : "kakehi";
}

document.documentElement.lang = language;
applyTheme();
const logo = h("img", { src: "assets/icon.svg", alt: "", width: 28, height: 28 });
const settings = h(
  "footer",
  button(language === "ja" ? "English" : "日本語", switchLanguage, {
    kind: "quiet",
    icon: "globe",
  }),
  button(t("Light or dark"), switchTheme, { kind: "quiet", icon: "contrast", bare: true }),
);
const sidebar = h(
  "aside.sidebar",
  h("div", h("a.brand", { href: "#/jobs" }, logo, "kakehi"), nav, settings),
);
document.body.append(sidebar, main, toasts);
addEventListener("hashchange", () => {
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
show();
