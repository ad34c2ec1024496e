// The link to a wrong line selects that line in the editor.

document.querySelector("[data-line]").addEventListener("click", (event) => {
  const editor = document.getElementById("policy-text");
  const lines = editor.value.split("\n");
  const index = event.currentTarget.dataset.line - 1;
  const start = lines.slice(0, index).reduce((length, line) => length + line.length + 1, 0);
  event.preventDefault();
  editor.focus();
  editor.setSelectionRange(start, start + (lines[index] ?? "").length);
  editor.scrollTop = (editor.scrollHeight * index) / lines.length - editor.clientHeight / 2;
});
