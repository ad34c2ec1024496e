// Keeps relative times and countdowns current, by the server's clock and not the browser's.

// The server draws exact times in this zone.
document.cookie = `recovery_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

const skew = Date.parse(document.documentElement.dataset.now) - Date.now();
const UNITS = [[172800, 86400, "d"], [7200, 3600, "h"], [60, 60, "min"], [0, 1, "s"]];

function duration(seconds) {
  const [, size, unit] = UNITS.find(([least]) => seconds >= least);
  return `${Math.floor(seconds / size)} ${unit}`;
}

function countdown(time, left) {
  if (left >= 7200) return `in ${duration(left)}`;
  if (left > 0) return `in ${left >= 60 ? `${Math.floor(left / 60)} min ` : ""}${Math.floor(left % 60)} s`;
  // The server has the last word; this only spares a reload that would lose what was typed.
  time.closest(".choice")?.querySelector("input").removeAttribute("disabled");
  time.dataset.style = "ago";
  time.dispatchEvent(new Event("due", { bubbles: true }));
  return "now";
}

function tick() {
  for (const time of document.querySelectorAll("time[data-style]")) {
    const left = (Date.parse(time.dateTime) - Date.now() - skew) / 1000;
    const span = duration(Math.abs(left));
    let text = left > 1 ? `in ${span}` : left > -5 ? "just now" : `${span} ago`;
    if (time.dataset.style === "age") text = span;
    if (time.dataset.style === "countdown") text = countdown(time, left);
    if (time.textContent !== text) time.textContent = text;
  }
}

tick();
setInterval(tick, 1000);
document.addEventListener("htmx:afterSwap", tick);
