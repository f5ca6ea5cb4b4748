// Keeps a page current without a reload, and the token out of addresses. Every page works without it.
"use strict";

const root = document.documentElement;
const tabs = new BroadcastChannel("mendloop"); // Like sessionStorage, and unlike a cookie, it is bound to our port.
const address = new URL(location);
let shown = ""; // The page as the server last sent it.
let asked = 0; // Counts requests, so that a late answer never replaces a newer one.
let timer, noticeTimer, settleTimer;

if (address.searchParams.has("token")) sessionStorage.token = address.searchParams.get("token").trim();
for (const name of ["token", "done"]) address.searchParams.delete(name);
history.replaceState(null, "", address);
root.classList.add("scripted");
root.classList.toggle("keyed", Boolean(sessionStorage.token));

tabs.onmessage = ({ data }) => {
  if (!data && document.body.classList.contains("trusted")) tabs.postMessage(sessionStorage.token);
  if (data && !sessionStorage.token) {
    sessionStorage.token = data;
    refresh();
  }
};

async function request(url, options) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${encodeURIComponent(sessionStorage.token)}` } : {};
  const html = await (await fetch(url, { headers, ...options })).text();
  return [html, new DOMParser().parseFromString(html, "text/html")];
}

async function refresh() {
  const mine = ++asked;
  clearTimeout(timer);
  try {
    const [html, page] = await request(location.href);
    if (mine !== asked) return;
    if (!page.getElementById("main")) throw new Error("not one of our pages");
    if (page.body.classList.contains("locked")) {
      sessionStorage.removeItem("token"); // If there was one, it was of an earlier start.
      root.classList.remove("keyed");
    }
    const failed = page.getElementById("problem") && document.body.dataset.every > 0;
    if (failed) say(page.getElementById("problem").textContent); // Keep what is on the screen, and try again.
    else if (html !== shown) show(html, page);
    pulse(failed ? "Offline" : "Live");
  } catch {
    pulse("Offline");
  }
  const seconds = Number(document.body.dataset.every);
  if (mine === asked && seconds && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

function show(html, page) {
  const gates = () => [...document.querySelectorAll(".gate:not(.gone)")].map((gate) => gate.id).join();
  const before = gates();
  shown = html;
  document.title = page.title;
  morph(document.body, page.body);
  if (gates() === before) return;
  // A click that was aimed at one gate must not land on another that has just moved under it.
  root.classList.add("settling");
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => root.classList.remove("settling"), 700);
}

// Change a node to match the new one, touching only what differs, so that focus, scroll and typing stay.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.hasAttribute("data-own") || node.isEqualNode(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    else if (node.getAttribute(name) !== fresh.getAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
  }
  const kind = (child) => `${child.nodeName} ${child.getAttribute?.("id") ?? child.getAttribute?.("name") ?? ""}`;
  const spare = Map.groupBy(node.childNodes, kind);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(kind(child))?.shift(), child]);
  for (const old of [...spare.values()].flat()) retire(old);
  let next = null;
  for (const [old, child] of pairs.reverse()) {
    // Moving an element would take its focus, so text goes around the elements that are already in order.
    const inOrder = old?.nodeType === Node.ELEMENT_NODE && (!next || old.compareDocumentPosition(next) & Node.DOCUMENT_POSITION_FOLLOWING);
    if (!inOrder && old?.nextSibling !== next) node.insertBefore(old ?? child, next);
    if (old) morph(old, child);
    next = old ?? child;
  }
}

function retire(node) {
  if (node.querySelector?.("textarea")?.value) node.classList.add("gone"); // Half-typed words are never thrown away.
  else node.remove();
}

function pulse(state) {
  const light = document.getElementById("pulse");
  if (light.textContent !== state) light.textContent = light.dataset.state = state;
}

function say(message) {
  const notice = document.getElementById("notice");
  notice.textContent = message;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), 6000);
}

function filter(form) {
  const fields = [...new FormData(form)].filter(([name, value]) => value && name !== "token");
  history.replaceState(null, "", `?${new URLSearchParams(fields)}`);
  refresh();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const [, page] = await request(form.action, { method: "POST", body: new URLSearchParams(new FormData(form, event.submitter)) });
    const problem = page.getElementById("problem");
    say((problem ?? page.getElementById("notice")).textContent);
    if (!problem) form.closest(".gate")?.querySelector("textarea")?.form.reset();
  } catch {
    say("The board did not answer, so this may not have been done. Is it still running?");
  }
  await refresh();
  form.ariaBusy = null;
});

// A download cannot send a header by itself.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[download]");
  if (!link?.href.startsWith("http") || !sessionStorage.token) return;
  event.preventDefault();
  const response = await fetch(link.href, { headers: { Authorization: `Bearer ${sessionStorage.token}` } });
  if (!response.ok) return say("The export failed; reload the page to see why.");
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download: link.download }).click();
});

document.addEventListener("input", ({ target }) => target.form?.matches("[data-live]") && filter(target.form));

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) event.target.form.requestSubmit();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());

document.addEventListener("DOMContentLoaded", () => {
  if (!sessionStorage.token) tabs.postMessage("");
  say(document.getElementById("notice").textContent);
  if (document.body.dataset.every > 0 || document.querySelector(".asks-token")) refresh();
});
