// Show the page that the address names, and follow the model's status.

import { ask, hasToken, keepToken } from "./api.js";
import { basketPage } from "./basket.js";
import { show } from "./dom.js";
import { itemPage, overviewPage } from "./explore.js";
import { sentence } from "./panel.js";
import { here, toItem } from "./route.js";
import { rulesPage } from "./rules.js";
import { searchBox } from "./search.js";
import { concern, pulse, statusPage } from "./status.js";

const PAGES = { overview: overviewPage, item: itemPage, basket: basketPage, rules: rulesPage, status: statusPage };
const POLL_MS = 1000;
const PATIENCE_MS = 30_000;

const [main, trouble, unlock, totals] = ["main", "#trouble", "#unlock", "#pulse"].map((at) =>
  document.querySelector(at),
);
let page, pageName, status;

function navigate() {
  const name = Object.hasOwn(PAGES, here().page) ? here().page : "overview";
  if (name !== pageName) {
    page?.panels.forEach((panel) => panel.stop());
    [page, pageName, document.title] = [PAGES[name](), name, "cooccur"];
    main.replaceChildren(...page.nodes);
    scrollTo(0, 0);
    for (const tab of document.querySelectorAll("[data-pages]")) {
      tab.ariaCurrent = tab.dataset.pages.split(" ").includes(name) ? "page" : null;
    }
  }
  page.update();
  if (status) page.onStatus?.(status);
}

function say(text) {
  show(trouble, text);
  trouble.hidden = !text;
}

async function poll() {
  try {
    status = await ask("status", { pairs: false }, AbortSignal.timeout(PATIENCE_MS)); // Distinct pairs cost a scan.
  } catch (error) {
    document.body.dataset.state = error.status === 401 ? "locked" : "stale";
    if (error.status === 401) askForToken();
    return say(error.status === 401 ? "" : sentence(error));
  }
  document.body.dataset.state = "live";
  show(totals, pulse(status));
  say(concern(status));
  page.onStatus?.(status);
  const version = [status.sessions, status.items, status.cooccurrences, status.hidden].join();
  page.panels.forEach((panel) => panel.tick(version));
}

function askForToken() {
  unlock.hidden = false;
  unlock.querySelector(".notice").hidden = !hasToken();
  unlock.token.focus();
}

async function follow() {
  const started = performance.now();
  if (!document.hidden && unlock.hidden) await poll();
  setTimeout(follow, Math.min(10 * POLL_MS, Math.max(POLL_MS, 5 * (performance.now() - started))));
}

unlock.addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(unlock.token.value);
  location.reload();
});

const search = searchBox("suggestions", "Find an item", (item) => {
  location.hash = toItem(item);
  document.activeElement.blur();
});
document.querySelector("#search").append(search);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  search.querySelector("input").focus();
});
addEventListener("hashchange", navigate);
addEventListener("resize", () => page.panels.forEach((panel) => panel.redraw()));
navigate();
follow();
