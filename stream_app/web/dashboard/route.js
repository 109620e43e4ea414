// All that a page shows follows from the address after #, so every view can be linked to.

import { queryString } from "./api.js";

export function here() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const search = new URLSearchParams(query);
  return { page: page || "overview", given: Object.fromEntries(search), all: (name) => search.getAll(name) };
}

export const to = (page, parameters = {}) => `#/${page === "overview" ? "" : page}${queryString(parameters)}`;

/** This page, with some parameters changed. */
export function amended(changes) {
  const { page, given, all } = here();
  return to(page, { ...Object.fromEntries(Object.keys(given).map((name) => [name, all(name)])), ...changes });
}

/** An item's page. The chosen score carries over from one item to the next. */
export function toItem(item) {
  const { page, given } = here();
  return to("item", page === "item" ? { ...given, item } : { item });
}
