// The English text is the key of its translation.

import ja from "./ja.js";

export const language =
  localStorage.getItem("kakehi.language") ?? (navigator.language.startsWith("ja") ? "ja" : "en");

export function t(text, values = {}) {
  const singular = (whole, name, noun) => (String(values[name]) === "1" ? `1 ${noun}` : whole);
  const translated =
    (language === "ja" && ja[text]) || text.replace(/\{(\w+)\} (row|record|window)s/g, singular);
  return translated.replace(/(?<!\$)\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}

export function switchLanguage() {
  localStorage.setItem("kakehi.language", language === "ja" ? "en" : "ja");
  location.reload();
}
