// Single-key shortcuts. A control names its own key in data-key. A decision's key only leads to its form.

import { move, select } from "./rows.js";

const byId = (id) => document.getElementById(id);
const OFF = "single-keys-off";
const NEEDED = "[required], [name=receipt], [name=reference], [name=confirmation]";
const TYPING = "textarea, select, input:not([type=checkbox], [type=radio], [type=hidden])";

const isUsable = (control) => !(control.control ?? control).disabled && !control.closest("[inert]");
const isAtHand = (control) => (control.closest("details:not([open])") ?? control).checkVisibility();
const controls = () => [...document.querySelectorAll("[data-key]")].filter((each) => isUsable(each) && isAtHand(each));

let ledBy; // The button whose key led to the field that has the focus.

function isMissing(field) {
  return field.checkVisibility() && (field.type === "checkbox" ? !field.checked : !field.value);
}

function goOn(form) {
  const button = form.querySelector("button:not([type=button])");
  ([...form.querySelectorAll(NEEDED)].find(isMissing) ?? button).focus();
}

function use(control) {
  control.closest("details")?.setAttribute("open", "");
  if (control.matches("a, [data-at-once]")) return control.click();
  if (control.matches("summary")) return control.parentElement.querySelector(TYPING)?.focus();
  if (control.matches("label")) {
    control.click();
    return goOn(control.form);
  }
  const own = byId(control.dataset.needs);
  const needed = [...(control.form?.querySelectorAll("[required]") ?? []), ...(own ? [own] : [])].find(isMissing);
  (needed ?? control).focus();
  if (needed === own) ledBy = control;
}

// Where a form has opposite answers, the text does not say which is meant: a reason to deny must never approve.
function send(form) {
  const answers = form?.querySelector("[data-opposed]");
  if (!answers) return form?.querySelector("button:not([type=button])")?.click();
  return ledBy ? ledBy.click() : answers.focus();
}

function fill(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function quoteTheAnswer({ reason, receipt }) {
  const fields = [...document.querySelectorAll("#item [name=reason]")];
  const field = fields.find((each) => each.checkVisibility()) ?? fields[0];
  field.closest("details")?.setAttribute("open", "");
  if (!field.value.includes(reason)) fill(field, `${field.value} ${reason}`.trim());
  const { receipt: receiptField, disposition } = field.form.elements;
  if (receipt && receiptField && !receiptField.value) fill(receiptField, receipt);
  field.form.scrollIntoView({ block: "nearest" });
  if (!disposition || disposition.value) goOn(field.form);
}

function showHelp() {
  const named = controls().filter((each) => each.closest("main") && each.dataset.key !== "/");
  const lines = named.flatMap((each) => {
    const [term, key, meaning] = ["dt", "kbd", "dd"].map((tag) => document.createElement(tag));
    key.textContent = each.dataset.key;
    term.append(key);
    meaning.textContent = (each.querySelector(".button") ?? each).firstChild.textContent;
    return [term, meaning];
  });
  byId("page-keys").replaceChildren(...lines);
  byId("page-keys").parentElement.hidden = !lines.length;
  byId("keys").showModal();
}

function commandFor(key) {
  const control = controls().find((each) => each.dataset.key === key);
  if (control) return () => use(control);
  return { j: () => move(1), k: () => move(-1), x: select, "?": showHelp }[key];
}

function onKey(event) {
  const { key, target } = event;
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches(TYPING)) {
    event.preventDefault();
    return send(target.form);
  }
  if (target.matches(TYPING)) return key === "Escape" && target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || localStorage.getItem(OFF)) return;
  const command = commandFor(key);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) command();
}

function drawSetting() {
  byId("single-keys").checked = document.body.classList.toggle("keyed", !localStorage.getItem(OFF));
}

if (byId("keys")) {
  document.addEventListener("keydown", onKey);
  document.addEventListener("focusin", () => (ledBy = undefined));
  document.addEventListener("click", ({ target }) => {
    if (target.id === "quote") quoteTheAnswer(target.dataset);
    if (target.id === "show-keys") showHelp();
  });
  byId("single-keys").addEventListener("change", ({ target }) => {
    localStorage.setItem(OFF, target.checked ? "" : "yes");
    drawSetting();
  });
  drawSetting();
}
