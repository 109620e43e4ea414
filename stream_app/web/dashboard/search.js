// A box that suggests items as one types.

import { ask, namer } from "./api.js";
import { html, show } from "./dom.js";
import { counted } from "./format.js";

const TYPING_PAUSE_MS = 150;
const SUGGESTIONS = 8;

async function suggestionsFor(text, signal) {
  // An item of exactly this name comes first, even if many more popular ones contain it.
  const [like, exact] = await Promise.all([
    ask("items", { q: text, k: SUGGESTIONS }, signal),
    ask("top", { item: text, k: 1 }, signal),
  ]);
  const named =
    (reply) =>
    ({ item, sessions }) => ({ item, sessions, name: namer(reply)(item) });
  const others = like.results.filter(({ item }) => item !== exact.item).map(named(like));
  return exact.sessions ? [named(exact)(exact), ...others] : others;
}

export function searchBox(id, label, choose) {
  const list = html("ul", { id, role: "listbox", "aria-label": "Suggestions", hidden: "" });
  const input = html("input", {
    type: "search",
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": "false",
  });
  let [found, foundFor, chosen, timer, request] = [[], "", 0];

  function draw(isOpen, nothing = "No item matches.") {
    const option = ({ item, name, sessions }, place) =>
      html(
        "li",
        {
          id: `${id}-${place}`,
          role: "option",
          title: item,
          "data-place": place,
          "aria-selected": `${place === chosen}`,
        },
        html("bdi", {}, name),
        html("span.note", {}, counted(sessions, "session")),
      );
    show(list, found.length ? found.map(option) : html("li.note", {}, nothing));
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    input.setAttribute("aria-activedescendant", isOpen && found.length ? `${id}-${chosen}` : "");
  }

  function cancel() {
    clearTimeout(timer);
    request?.abort();
  }

  /** False if it was overtaken. */
  async function look() {
    cancel();
    const [text, { signal }] = [input.value.trim(), (request = new AbortController())];
    const outcome = text ? await suggestionsFor(text, signal).catch((error) => error) : [];
    if (signal.aborted) return false;
    [found, foundFor, chosen] = [outcome instanceof Error ? [] : outcome, text, 0];
    draw(Boolean(text), outcome.message);
    return true;
  }

  function close() {
    cancel();
    [found, foundFor] = [[], ""];
    draw(false);
  }

  function take(item) {
    input.value = "";
    close();
    choose(item);
  }

  input.addEventListener("input", () => {
    cancel();
    timer = setTimeout(look, TYPING_PAUSE_MS);
  });
  input.addEventListener("focus", look);
  input.addEventListener("blur", close);
  input.addEventListener("keydown", async (event) => {
    const [step, text] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], input.value.trim()];
    if (event.isComposing) return;
    if (step && found.length) {
      event.preventDefault();
      chosen = (chosen + step + found.length) % found.length;
      draw(true);
    } else if (event.key === "Escape") close();
    else if (event.key === "Enter" && text && (text === foundFor || (await look()))) take(found[chosen]?.item ?? text);
  });
  list.addEventListener("mousedown", (event) => {
    event.preventDefault(); // or the box would lose focus, and close, before the click
    const option = event.target.closest("[data-place]");
    if (option) take(found[option.dataset.place].item);
  });
  return html("div.search", {}, input, list);
}
