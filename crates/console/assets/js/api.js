// Calls to the server. Addresses are relative, so the console works under a proxy's prefix.

import { t } from "./i18n.js";

/** A template tag that keeps each value inside one segment or query value of an address. */
export function url(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export async function request(method, path, body) {
  const options = { method };
  if (body !== undefined) {
    options.headers = { "content-type": "application/json" };
    options.body = JSON.stringify(body);
  }
  // The page's own address may hold a user name and token, which fetch refuses.
  const address = new URL(`api/${path}`, location.origin + location.pathname);
  const response = await fetch(address, options).catch(() => {
    throw new Error(t("The server does not answer. Check that kakehi serve is running."));
  });
  if (response.ok) return response;
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new Error((isJson && JSON.parse(text).message) || text || response.statusText);
}

export const get = async (path) => (await request("GET", path)).json();
export const post = async (path, body = {}) => (await request("POST", path, body)).json();
