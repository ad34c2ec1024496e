import { packed } from "./folders.js";

const input = document.getElementById("files");

// The server refuses too large an upload unread, but a browser that is still sending may not show that answer.
function problem(files) {
  const { mostBytes, mostFiles } = input.dataset;
  if (files.length > mostFiles) return `That is more than ${mostFiles} files. Put them in a zip or tar archive.`;
  const size = files.reduce((sum, file) => sum + file.size, 0);
  return size > mostBytes ? "That is more than the limit. Compress it, or use recovery-console import." : "";
}

function say(message) {
  input.setCustomValidity(message);
  input.reportValidity();
}

input.addEventListener("change", () => say(problem([...input.files])));

input.addEventListener("drop", async (event) => {
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return;
  event.preventDefault();
  input.value = "";
  try {
    const chosen = new DataTransfer();
    chosen.items.add(await packed(entries));
    input.files = chosen.files;
    say(problem([...input.files]));
  } catch {
    say("The browser cannot read all of that folder. Put it in a zip or tar archive.");
  }
});
