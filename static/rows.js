// Moving through a list. Only the item is fetched, so the list keeps its place and its ticks.

import { restoreDrafts } from "./drafts.js";

const byId = (id) => document.getElementById(id);
const isBesideItem = () => byId("list")?.checkVisibility() && byId("item")?.checkVisibility();
let lastIndex = 0;
let loading;
let shown; // The row of the item that is on the page.

function rows() {
  return [...document.querySelectorAll(".rows > li > a")];
}

function currentRow() {
  const focused = document.activeElement.closest(".rows > li")?.querySelector("a");
  const open = byId("list")?.querySelector("a[aria-current]");
  return isBesideItem() || !byId("list")?.checkVisibility() ? (open ?? focused) : focused;
}

function pointAt(id = "") {
  byId("list").querySelector("a[aria-current]")?.removeAttribute("aria-current");
  byId(id)?.setAttribute("aria-current", "true");
  byId("list").dataset.open = id.replace("row-", "");
}

async function show(link) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  if (!byId("item").inert) shown = byId("list").querySelector("a[aria-current]")?.id;
  byId("item").inert = true; // No key may reach the old item while the list points at the new one.
  pointAt(link.id);
  try {
    const response = await fetch(link.href, { headers: { "HX-Target": "item" }, signal });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("item");
    if (!fresh) return location.assign(link.href);
    byId("item").replaceWith(fresh);
    htmx.process(fresh);
    restoreDrafts();
    document.querySelector(".flash")?.remove();
    byId("main").scrollTop = 0;
    history.replaceState(null, "", link.href);
    document.title = `${fresh.querySelector("h1").textContent} · Recovery Console`;
  } catch {
    if (signal.aborted) return;
    byId("offline").hidden = false;
    byId("item").inert = false;
    pointAt(shown);
    byId(shown)?.focus();
  }
}

export function move(step) {
  const all = rows();
  const index = all.indexOf(currentRow());
  // A row that has left the list gave its place to the next one.
  const link = all[index < 0 ? Math.min(Math.max(lastIndex + Math.min(step, 0), 0), all.length - 1) : index + step];
  if (!link) return byId("list")?.querySelector(`a[rel=${step > 0 ? "next" : "prev"}]`)?.click();
  lastIndex = all.indexOf(link);
  if (!link.checkVisibility()) return link.click();
  link.focus();
  if (isBesideItem()) show(link);
}

export function select() {
  currentRow()?.closest("li").querySelector("input[name=selected]")?.click();
}

lastIndex = Math.max(rows().indexOf(currentRow()), 0);
