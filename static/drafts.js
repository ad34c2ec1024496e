// What a person types on an item stays in this tab until it is recorded, whatever happens to the connection, the
// login or the page.

const SENT = "draft-sent";
const prefix = `draft ${document.querySelector("[data-user]")?.dataset.user} `;
const formKey = (form) => `${prefix}${form.getAttribute("action")?.split("?")[0]} `;
const isKept = (field) => field.matches("#item form :is(textarea, input[type=text]):not([name=confirmation])");

function forget(start) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(start)) sessionStorage.removeItem(key);
}

export function restoreDrafts() {
  for (const field of document.querySelectorAll("#item form :is(textarea, input)")) {
    const draft = isKept(field) && !field.value && sessionStorage.getItem(formKey(field.form) + field.id);
    if (!draft) continue;
    field.value = draft;
    field.closest("details")?.setAttribute("open", "");
    field.closest("#item").setAttribute("data-held", "");
  }
}

document.addEventListener("input", ({ target }) => {
  if (isKept(target)) sessionStorage.setItem(formKey(target.form) + target.id, target.value);
});

document.addEventListener("submit", ({ target }) => {
  if (target.id === "sign-out") forget("draft");
  else if (target.closest("#item")) sessionStorage.setItem(SENT, formKey(target));
});

// Only the console's word that it was recorded ends a draft.
if (document.querySelector(".flash") && sessionStorage.getItem(SENT)) forget(sessionStorage.getItem(SENT));
sessionStorage.removeItem(SENT);
restoreDrafts();
