// Every page works without this. It keeps a page current, and lets a tap record without losing one's place.
"use strict";

const RENEW_MS = 15_000;
const TIMEOUT_MS = 12_000;
const TOAST_MS = 12_000;
const SETTLE_MS = 400; // the second half of a double tap must not answer the card that has moved up
const TOUCH_MS = 2_000; // nothing moves this soon after a touch, lest the next one land on another cow

const byId = (id) => document.getElementById(id);
let latestLoad = 0;
let loadsUnderWay = 0;
let touchedAt = 0;
let toastTimer;

// Gives null if a later load has begun meanwhile.
async function load(url, headers = {}) {
  const number = ++latestLoad;
  loadsUnderWay++;
  try {
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return number === latestLoad ? page : null;
  } finally {
    loadsUnderWay--;
  }
}

// What is open stays open, if it has an id.
function keepOpen(page) {
  for (const { id } of document.querySelectorAll("details[id][open]")) page.getElementById(id)?.setAttribute("open", "");
}

function isInUse(part) {
  const isTyping = part.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  return isTyping || part.querySelector("details[open]:not([id]), input:checked");
}

async function renew() {
  if (document.hidden || !byId("unreachable")) return;
  if (loadsUnderWay) return; // or it would take the place of the answer to a tap or a search
  try {
    const page = await load(location.href, { "Herdgate-Renewal": "1" });
    if (!page || Date.now() - touchedAt < TOUCH_MS) return;
    byId("unreachable").hidden = true;
    keepOpen(page);
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh && !fresh.isEqualNode(part) && !isInUse(part)) part.replaceWith(fresh);
    }
    document.dispatchEvent(new Event("herdgate:renewed"));
  } catch {
    byId("unreachable").hidden = false;
  }
}

function showToasts(...toasts) {
  byId("toasts").replaceChildren(...toasts);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toasts").replaceChildren(), TOAST_MS);
}

function complain(text) {
  const toast = Object.assign(document.createElement("div"), { className: "toast refused", textContent: text });
  showToasts(toast);
}

async function postQuickly(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const options = { method: "POST", body, headers: { "Herdgate-Quick": "1" } };
  const response = await fetch(form.getAttribute("action"), { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) return complain("That is not allowed, so nothing was changed.");
  const answer = await response.json();
  if (answer.refused) return complain(answer.refused);
  // A page with no quick form of its own, such as the map, does not expect to be swapped.
  const needsLoading = !document.querySelector("main [data-quick]");
  if (answer.to !== location.pathname + location.search) return location.assign(answer.to);
  if (needsLoading) return location.reload();
  const page = await load(answer.to);
  if (!page) return;
  keepOpen(page);
  const main = page.querySelector("main");
  main.classList.add("settling");
  setTimeout(() => main.classList.remove("settling"), SETTLE_MS);
  document.querySelector("main").replaceWith(main);
  showToasts(...page.getElementById("toasts").children);
  document.dispatchEvent(new Event("herdgate:swapped"));
}

async function applyFilter(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  const url = `${location.pathname}?${new URLSearchParams(given)}`.replace(/\?$/, "");
  const target = form.dataset.filter; // the id of what it filters; without one, the page is loaded afresh
  if (!target) return form.submit();
  const page = await load(url).catch(() => form.submit());
  if (!page) return;
  history.replaceState(null, "", url);
  byId(target).replaceWith(page.getElementById(target));
  document.dispatchEvent(new Event("herdgate:filtered"));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.matches("[data-quick], [data-undo]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    await postQuickly(form, event.submitter);
  } catch {
    complain("The gateway did not answer, so this may not have been saved. Try again.");
  }
  form.ariaBusy = null;
});

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (form?.dataset.filter) applyFilter(form);
});

document.addEventListener("change", ({ target }) => {
  const form = target.form;
  if (form?.dataset.filter === "") applyFilter(form);
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-print]")) print();
  if (target.closest("[data-back]")) history.back();
  for (const menu of document.querySelectorAll("[data-menu][open]")) menu.open = menu.contains(target);
});

document.addEventListener("pointerdown", () => (touchedAt = Date.now()));
document.addEventListener("visibilitychange", renew);
addEventListener("online", renew);
setInterval(renew, RENEW_MS);
if (byId("toasts")) showToasts(...byId("toasts").children);
