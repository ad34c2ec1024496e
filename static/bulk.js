// Ticks in a list outlive its refreshes, and a page that was left open past a deadline says so.

const byId = (id) => document.getElementById(id);
const ticked = (selector) => [...document.querySelectorAll(`${selector}:checked`)];
let kept = [];

function count() {
  const selected = ticked("input[name=selected]").length;
  if (byId("bulk-selected")) byId("bulk-selected").textContent = selected ? `${selected} selected…` : "Selected…";
  const items = document.querySelectorAll("#preview input[name=item]").length;
  if (items) byId("ticked").textContent = `${ticked("#preview input[name=item]").length} of ${items} ticked`;
}

// The server has the last word. This tells the person even when it cannot be reached.
function lapse(scope) {
  for (const each of scope.querySelectorAll("[data-once-late]")) each.hidden = false;
  for (const each of scope.querySelectorAll("[data-while-open]")) each.hidden = true;
  for (const each of scope.querySelectorAll("[data-in-time]")) Object.assign(each, { disabled: true, checked: false });
  count();
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id === "list") kept = ticked("input[name=selected]").map((each) => each.id);
});

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.target.id !== "list") return;
  for (const id of kept) if (byId(id)) byId(id).checked = true;
  count();
});

document.addEventListener("due", ({ target }) => {
  const scope = target.closest("[data-deadline]");
  if (scope) lapse(scope);
});

// Enter in one receipt must not send the rest half typed.
byId("preview")?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("[name^=receipt-]")) return;
  event.preventDefault();
  const fields = [...byId("preview").querySelectorAll("[name^=receipt-], [name=reason]")];
  fields[fields.indexOf(event.target) + 1].focus();
});

document.addEventListener("change", count);
addEventListener("pageshow", count);
count();
