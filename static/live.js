// Refreshing without disturbing. Once a person starts on an item it is held: its forms, and the version that they
// name, stay as they were seen until the person asks for it afresh.

const byId = (id) => document.getElementById(id);
const lastDrawn = new WeakMap();

function hold(event) {
  const started = event.target.closest("summary, input, textarea, select, form:not([hx-post]) button");
  if (started) event.target.closest("#item")?.setAttribute("data-held", "");
}

function updateHeld(item, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("item");
  for (const part of fresh.querySelectorAll("[data-live]")) {
    byId(part.id)?.replaceWith(part);
    htmx.process(part);
  }
  item.dataset.pulse = fresh.dataset.pulse;
  if (fresh.dataset.standing !== item.dataset.standing) byId("moved").hidden = false;
}

// Ticks are not carried over, since each vouched for what was shown before.
function carryTypingOver(item) {
  const fields = [...item.querySelectorAll("textarea, input[type=text], input[type=datetime-local], [type=radio]:checked")];
  const typed = fields.filter((field) => field.value && field.name !== "confirmation");
  const restore = () => {
    for (const old of typed) {
      const field = byId(old.id);
      if (!field || field.disabled) continue;
      Object.assign(field, old.type === "radio" ? { checked: true } : { value: old.value });
      field.closest("details")?.setAttribute("open", "");
      byId("item").setAttribute("data-held", "");
    }
  };
  setTimeout(restore);
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt.id === "watch" && detail.triggeringEvent?.type !== "due") {
    detail.parameters.pulse = byId("item").dataset.pulse;
  }
  if (detail.elt.id === "list" && detail.elt.dataset.open) detail.parameters.open = detail.elt.dataset.open;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target, xhr, requestConfig } = detail;
  const signedOut = new URL(xhr.responseURL).pathname === document.documentElement.dataset.login;
  byId("signed-out").hidden = !signedOut;
  byId("offline").hidden = xhr.status < 500;
  if (xhr.status === 409) detail.shouldSwap = true;
  if (signedOut || !detail.shouldSwap) {
    detail.shouldSwap = false;
  } else if (target.inert || (target.dataset.open && requestConfig.parameters.open !== target.dataset.open)) {
    detail.shouldSwap = false; // It was asked for before the person moved to another row.
  } else if (target.id !== "item") {
    detail.shouldSwap = lastDrawn.get(target) !== xhr.response;
    lastDrawn.set(target, xhr.response);
  } else if (requestConfig.elt.id === "afresh") {
    carryTypingOver(target);
  } else if (target.hasAttribute("data-held")) {
    detail.shouldSwap = false;
    updateHeld(target, xhr.response);
  }
});

for (const trouble of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(trouble, () => (byId("offline").hidden = false));
}

// Sending now would only trade the page for an error.
document.addEventListener("submit", (event) => {
  const toast = event.target.closest("#item") && document.querySelector(".toast:not([hidden])");
  if (!toast) return;
  event.preventDefault();
  toast.animate({ opacity: [1, 0.3, 1] }, 400);
});

document.addEventListener("focusin", hold);
document.addEventListener("input", hold);

// A link to a decision opens it.
document.addEventListener("click", (event) => {
  const target = byId(event.target.closest("a[href^='#']")?.hash.slice(1));
  target?.closest("details")?.setAttribute("open", "");
});

const row = byId("list")?.querySelector("[aria-current]");
if (row) byId("list").scrollTop = row.offsetTop - innerHeight / 2;
const section = byId("sections")?.querySelector("[aria-current]");
if (section) byId("sections").scrollLeft = section.offsetLeft - innerWidth / 3;
